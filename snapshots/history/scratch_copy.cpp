#include "snapshots/history/scratch_copy.hpp"

namespace modrail::snapshots {

Task<> ScratchCopy::Make() {
  environments::ScanFiles look{site_.layout.root};
  look.setup = SetupFor(site_);
  environments::CopyPaths copy{site_.layout.root, folder_};
  for (const auto& [path, state] : StatesOf((co_await site_.files->Ask(look)).value())) {
    // The log and the snapshots themselves may lie in the project.
    const auto is_it = [&](const std::string& hidden) {
      return IsWithin(site_.layout.root + "/" + path, hidden) &&
             IsWithin(hidden, site_.layout.root);
    };
    if (!state.is_left_out() || std::ranges::any_of(site_.hidden, is_it)) continue;
    todays_.insert(path);
    copy.paths.push_back(environments::EscapedPath(path));
  }
  (co_await site_.commands->Ask(std::move(copy))).value();
}

Task<> ScratchCopy::Show(std::string snapshot) {
  States wanted = AllOf(objects_, snapshot);
  environments::ScanFiles look{folder_, "", "", environments::ScanSetup()};
  for (const auto& [path, state] : wanted) {
    if (state.has_content()) look.setup->tracked.push_back(environments::EscapedPath(path));
  }
  States present = StatesOf((co_await site_.commands->Ask(std::move(look))).value());
  for (const auto& [path, state] : present) {
    if (!IsTodays(path)) wanted.try_emplace(path);
  }
  std::vector<FileChange> changes;
  for (const auto& [path, state] : wanted) {
    const FileChange change{path, present[path], state};
    const bool was_erased = state.has_content() && objects_.WasErased(state.id);
    if (change.before != change.after && !change.touches_left_out() && !was_erased)
      changes.push_back(change);
  }
  co_await Apply(*site_.commands, folder_, objects_, std::move(changes), /*durably=*/false);
}

Task<> ScratchCopy::Empty() {
  (co_await site_.commands->Ask(environments::CopyPaths{site_.layout.root, folder_})).value();
}

bool ScratchCopy::IsTodays(const std::filesystem::path& path) const {
  return todays_.contains(path) || (path.has_parent_path() && IsTodays(path.parent_path()));
}

}  // namespace modrail::snapshots
