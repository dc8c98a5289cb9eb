#include "snapshots/git/users_git.hpp"

#include "environments/files/checkout.hpp"
#include "platform/variables.hpp"
#include "snapshots/git/libgit2.hpp"

namespace modrail::snapshots {

std::vector<std::string> TrackedPaths(const std::filesystem::path& top) {
  StartLibgit2();
  const std::filesystem::path file = environments::GitFoldersOf(top).own / "index";
  git_index* opened = nullptr;
  if (std::error_code ignored;
      !std::filesystem::is_regular_file(file, ignored) || git_index_open(&opened, file.c_str()) < 0)
    return {};
  const Owned<git_index> index(opened, git_index_free);
  std::vector<std::string> paths(git_index_entrycount(opened));
  for (std::size_t at = 0; at < paths.size(); ++at)
    paths[at] = git_index_get_byindex(opened, at)->path;
  return paths;
}

std::filesystem::path UsersIgnoreFile() {
  StartLibgit2();
  if (git_config* opened = nullptr; git_config_open_default(&opened) == 0) {
    const Owned<git_config> configuration(opened, git_config_free);
    if (git_buf path{}; git_config_get_path(&path, opened, "core.excludesFile") == 0)
      return TakeText(path);
  }
  const std::filesystem::path folder = ProcessVariable("XDG_CONFIG_HOME");
  return (folder.empty() ? std::filesystem::path(ProcessVariable("HOME")) / ".config" : folder) /
         "git/ignore";
}

}  // namespace modrail::snapshots
