#include "snapshots/site.hpp"

#include <absl/strings/escaping.h>

#include "environments/files/ignore_rules.hpp"
#include "rules/policy_form.hpp"
#include "snapshots/git/users_git.hpp"

namespace modrail::snapshots {
namespace {

// Takes changes off the end until there is enough for one request.
std::vector<environments::Restoration> NextRestorations(const Objects& objects,
                                                        std::vector<FileChange>& reversed) {
  constexpr std::size_t kBytesMax = 8 << 20;
  constexpr std::size_t kFilesMax = 2000;
  std::vector<environments::Restoration> batch;
  for (std::size_t bytes = 0; !reversed.empty() && bytes < kBytesMax && batch.size() < kFilesMax;) {
    const FileChange& change = reversed.back();
    const bool needs_content = change.after.has_content() && change.after != change.before;
    batch.push_back({environments::EscapedPath(change.path), change.before, change.after,
                     needs_content ? absl::Base64Escape(objects.Read(change.after.id)) : ""});
    bytes += batch.back().base64.size();
    reversed.pop_back();
  }
  return batch;
}

}  // namespace

environments::ScanSetup SetupFor(const Site& site) {
  environments::ScanSetup setup{site.hidden};
  if (!site.denied.deny.empty())
    setup.policy = rules::FormOf(site.denied.MovedTo(site.layout.root, site.layout.home));
  if (site.checkout.empty()) return setup;
  setup.ignored_everywhere =
      environments::EscapedPath(environments::ReadIgnoreFile(UsersIgnoreFile(), {}));
  const auto folders = environments::FoldersFromRepositoryTop(site.checkout);
  if (folders.empty()) return setup;
  const std::string within =
      (site.checkout / "").native().substr((folders[0] / "").native().size());
  for (const std::string& path : TrackedPaths(folders[0])) {
    if (path.starts_with(within))
      setup.tracked.push_back(environments::EscapedPath(path.substr(within.size())));
  }
  return setup;
}

States StatesOf(const environments::Scan& scan) {
  States states;
  for (const environments::ScannedPath& each : scan.changes)
    states[environments::UnescapedPath(each.path)] = each.state;
  return states;
}

Task<std::vector<environments::Unrestored>> Apply(environments::Environment& where, std::string top,
                                                  const Objects& objects,
                                                  std::vector<FileChange> changes, bool durably) {
  // Removals go first, from the leaves up, and then the rest from the top down.
  std::ranges::sort(changes, [](const FileChange& left, const FileChange& right) {
    if (left.after.is_absent() != right.after.is_absent()) return right.after.is_absent();
    return left.after.is_absent() ? left.path < right.path : right.path < left.path;
  });
  std::vector<environments::Unrestored> passed_over;
  while (!changes.empty()) {
    auto batch = co_await RunBlocking([&] { return NextRestorations(objects, changes); });
    const auto answer =
        co_await where.Ask(environments::RestoreFiles{top, std::move(batch), durably});
    for (const auto& [path, error] : answer.value())
      passed_over.push_back({environments::UnescapedPath(path), error});
  }
  co_return passed_over;
}

Task<> ApplyToCopy(environments::Environment& where, std::string root, std::string copy,
                   Objects& objects, std::vector<FileChange> changes) {
  for (FileChange& change : changes) {
    for (FileState* side : {&change.before, &change.after}) {
      const std::string target = side->kind == FileState::Kind::kLink ? objects.Read(side->id) : "";
      if (!target.empty() && IsAtOrBeneath(target, root))
        side->id = objects.Put(copy + target.substr(root.size()));
    }
  }
  for (const auto& [path, error] :
       co_await Apply(where, copy, objects, std::move(changes), /*durably=*/false)) {
    if (error) throw ResultError({ErrorCode::kIo, *error});
  }
}

std::vector<FileChange> ChangesOfKept(const Objects& objects, const std::string& before,
                                      const std::string& after) {
  std::vector<FileChange> changes = Compare(objects, before, after);
  for (FileChange& change : changes) {
    for (FileState* side : {&change.before, &change.after}) {
      if (side->is_left_out() || (side->has_content() && objects.WasErased(side->id))) *side = {};
    }
  }
  std::erase_if(changes, [](const FileChange& each) { return each.before == each.after; });
  return changes;
}

}  // namespace modrail::snapshots
