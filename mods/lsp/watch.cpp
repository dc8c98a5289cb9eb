#include "mods/lsp/watch.hpp"

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods::lsp {
namespace {

constexpr std::chrono::seconds kWatchPatience{10};

}  // namespace

Task<std::vector<FileChange>> ProjectWatch::Look(environments::Environment& environment,
                                                 std::string root) {
  using Kind = environments::FileState::Kind;
  const auto turn = co_await turn_.Lock();
  std::vector<FileChange> changes;
  if (has_given_up_ || !std::exchange(is_in_doubt_, false)) co_return changes;
  // An environment keeps one scanner for each spelling of a folder, and the snapshots have theirs.
  environments::ScanFiles request{Concat(root, "/."), RandomToken(), std::exchange(last_scan_, "")};
  if (request.since.empty()) request.setup.emplace();
  const auto scan = co_await Clock::System()->Within(kWatchPatience, environment.Ask(request));
  has_given_up_ = !scan || (!*scan && scan->error().code == ErrorCode::kTooLarge);
  if (!scan || !*scan) co_return changes;
  last_scan_ = request.id;
  if (request.setup) co_return changes;
  for (const environments::ScannedPath& each : scan->value().changes) {
    if (each.state.kind != Kind::kFolder)
      changes.push_back({std::filesystem::path(root) / environments::UnescapedPath(each.path),
                         each.state.is_absent()});
  }
  co_return changes;
}

}  // namespace modrail::mods::lsp
