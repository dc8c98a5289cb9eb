#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "environments/environment.hpp"
#include "modrail/mod.hpp"
#include "mods/common/stand_in.hpp"

namespace modrail::mods {

// The mod `workspace` keeps the layout that it has told the model of under this key of its state.
inline constexpr const char* kWorkspaceMod = "workspace";
inline constexpr const char* kLayoutKey = "layout";

// Where a session's tools act, as all its mods and its subagents' see it. The mod `workspace` sets
// it up. Until then, and without that mod, all is local.
struct Workplace {
  static std::shared_ptr<Workplace> Of(const SessionInfo& session) {
    return session.Shared<Workplace>();
  }

  bool is_local() const { return kind == environments::kLocal; }
  std::filesystem::path RootFor(const SessionInfo& session) const {
    return layout.root.empty() ? session.root : std::filesystem::path(layout.root);
  }
  // Where a program of the runner's starts if the agent is in `cwd`.
  std::filesystem::path DirectoryHere(const std::filesystem::path& cwd) const;

  // Where the call is carried out: here, if it leaves the sandbox or is about the session's memory.
  environments::Environment& For(const std::string& tool, const Json& input) const;
  // As Environment::Ask. If the request goes outside the sandbox, that is told.
  template <class Request>
  Task<Result<typename Request::Answer>> Change(environments::Environment& where, Request request,
                                                environments::Once once,
                                                std::filesystem::path path = {}) const {
    const bool goes_outside = containment && &where == here.get();
    if (goes_outside) co_await environment->BeginOutsideWork(std::move(path));
    auto answer = co_await where.Ask(std::move(request), std::move(once));
    if (goes_outside) co_await environment->EndOutsideWork();
    co_return answer;
  }
  // Unless all is local, the providers' keys stay behind even if the settings pass them on.
  environments::Launch LaunchOf(const std::string& session_id, Command command,
                                std::vector<std::string> secrets = {}) const;

  // What the environment's files say about the call's paths, and about `more`. That is an effect if
  // the call names any path.
  Task<Result<rules::FileView>> Look(Host& host, const ToolCheck& call,
                                     const std::filesystem::path& home,
                                     const std::function<std::set<std::string>()>& more) const;
  Task<Result<rules::FileView>> Look(Host& host, const ToolCheck& call,
                                     const rules::Policy& policy) const;

  std::string kind = environments::kLocal;
  std::shared_ptr<environments::Environment> here =
      std::make_shared<environments::LocalEnvironment>();
  std::shared_ptr<environments::Environment> environment = here;
  environments::Layout layout;    // Empty until the session is open.
  bool is_in_repository = false;  // As it was then.
  std::filesystem::path project;
  std::optional<rules::Containment> containment;
  std::vector<std::filesystem::path> memory_folders;  // Those that the environment does not show.
  std::map<std::string, std::int64_t> runs;  // How many each session has begun in this opening.

  // For the maps below.
  static std::string KeyOf(const Host& host, const std::string& tool_use_id) {
    return host.session().id + "/" + tool_use_id;
  }

  // A call of Write or Edit that a snapshot covers has an entry while it runs. What a large file
  // held before is kept there for the hooks, and not in the log.
  std::map<std::string, std::string> originals;

  // In a backtest, it may stand for the project. It is never null.
  std::shared_ptr<const StandIn> stand_in = std::make_shared<StandIn>();

  // See rules::Ruling.
  struct Vouched {
    std::string named;
    std::filesystem::path real;
  };
  std::map<std::string, Vouched> vouched;
};

// `policy`, for the place that `layout` describes.
rules::Policy Placed(const rules::Policy& policy, const environments::Layout& layout);

// The path that the call of a file tool names; empty if it names none.
const std::string& PathOfCall(const Json& input);

}  // namespace modrail::mods
