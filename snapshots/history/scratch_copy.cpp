#include "snapshots/history/scratch_copy.hpp"

namespace modrail::snapshots {

Task<> ScratchCopy::Show(std::string snapshot) {
  if (!todays_) todays_ = co_await LeftOutToday();
  environments::CopyPaths copy{site_.layout.root, folder_};
  for (const std::string& path : *todays_) {
    const FileState then = StateAt(objects_, snapshot, path);
    if (then.is_absent() || then.is_left_out())
      copy.paths.push_back(environments::EscapedPath(path));
  }
  // The sources come second, so that a build takes what was built today for out of date.
  (co_await site_.commands->Ask(std::move(copy))).value();
  co_await ApplyToCopy(*site_.commands, site_.layout.root, folder_, objects_,
                       ChangesOfKept(objects_, "", snapshot));
}

Task<> ScratchCopy::Empty() {
  (co_await site_.commands->Ask(environments::CopyPaths{site_.layout.root, folder_})).value();
}

Task<std::vector<std::string>> ScratchCopy::LeftOutToday() const {
  const std::string& root = site_.layout.root;
  environments::ScanFiles look{root};
  look.setup = SetupFor(site_);
  std::vector<std::string> paths;
  for (const auto& [path, state] : StatesOf((co_await site_.files->Ask(look)).value())) {
    // The log, and so the copy itself, may lie in the project.
    const auto is_in_it = [whole = std::filesystem::path(root) / path](const std::string& hidden) {
      return IsWithin(hidden, whole);
    };
    if (state.is_left_out() && std::ranges::none_of(site_.hidden, is_in_it)) paths.push_back(path);
  }
  co_return paths;
}

}  // namespace modrail::snapshots
