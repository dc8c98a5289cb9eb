#include "mods/settings/changes.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/file_watch.hpp"

namespace modrail::mods::settings {
namespace {

using SourcesByPath = std::map<std::string, std::string>;

Task<> TellOfChange(const SourcesByPath& sources, Host& host, FileChanged change) {
  const auto source = sources.find(change.file_path);
  if (source == sources.end()) co_return;
  const Blockable verdict = co_await host.Announce(ConfigChange{source->second, source->first});
  if (!verdict.block) co_return;
  (void)co_await host.Log(Concat("a hook objects to the change of ", source->first,
                                 ", which holds from the next opening on: ", *verdict.block),
                          Severity::kWarning);
}

Task<Observed> BeginWatching(const SourcesByPath& sources, Host& host, const SessionOpen& event,
                             Next<SessionOpen> next) {
  std::vector<std::string> paths;
  for (const auto& [path, source] : sources) paths.push_back(path);
  WatchOwnFiles(host, std::move(paths), std::bind_front(TellOfChange, sources));
  co_return co_await next(event);
}

}  // namespace

void WatchForChanges(Registrar& on, std::map<std::string, std::string> sources) {
  if (!sources.empty() && !on.session().agent)
    on.Event<SessionOpen>(std::bind_front(BeginWatching, std::move(sources)));
}

}  // namespace modrail::mods::settings
