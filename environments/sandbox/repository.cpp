#include "environments/sandbox/repository.hpp"

#include <re2/re2.h>

#include "environments/files/checkout.hpp"
#include "platform/files.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> FoldersIn(const fs::path& folder) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.is_symlink(ignored) && entry.is_directory(ignored)) folders.push_back(entry);
  }
  return folders;
}

// Empty if the configuration lacks it.
std::string ValueInConfiguration(const fs::path& git, const char* key) {
  std::string value;
  RE2::PartialMatch(TextOfGitFile(git / "config"),
                    RE2(std::string("(?im)^\\s*") + key + R"re(\s*=\s*"?([^"\n]*?)"?\s*$)re"),
                    &value);
  return value;
}

void GuardGitFolder(const fs::path& git, RepositoryGuards& guards) {
  std::error_code ignored;
  if (!fs::exists(git / "HEAD", ignored)) {
    // A submodule's name may have several parts.
    for (const fs::path& each : FoldersIn(git)) GuardGitFolder(each, guards);
    return;
  }
  fs::create_directory(git / "hooks", ignored);
  for (const char* name : {"hooks", "config", "config.worktree", "commondir", "modrail"})
    guards.read_only.insert(git / name);
  for (const fs::path& tree : FoldersIn(git / "worktrees")) {
    if (!fs::exists(tree / "commondir", ignored)) continue;  // Git is just making it.
    for (const char* name : {"commondir", "gitdir", "config.worktree"})
      guards.read_only.insert(tree / name);
  }
  for (const fs::path& each : FoldersIn(git / "modules")) GuardGitFolder(each, guards);
}

// The folder that `entry`, a file, stands for. A command may have written that file in an earlier
// session, so the folder must point back at it.
fs::path SharedGitFolder(const fs::path& entry) {
  const fs::path own = PointerIn(entry, "gitdir: ");
  if (own.empty()) return {};
  if (PointerIn(own / "gitdir") == entry && own.parent_path().filename() == "worktrees")
    return own.parent_path().parent_path();
  const std::string tree = ValueInConfiguration(own, "worktree");
  return !tree.empty() && RealPath(own / tree) == entry.parent_path() ? own : fs::path();
}

// As `git init`, `git clone` and a name to commit under leave it.
bool IsPlainConfiguration(const std::string& text) {
  static const RE2 plain(
      R"re((?i)(\s*(\[(core|user|init|extensions|(remote|branch) "[^"\\\n]*")\]|)re"
      R"re((repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|precomposeunicode|)re"
      R"re(objectformat|refstorage|defaultbranch|name|email|url|fetch|remote|merge) = [^\\\n]*)\n)*)re");
  return RE2::FullMatch(text + "\n", plain);
}

}  // namespace

void GuardRepository(const fs::path& entry, RepositoryGuards& guards) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(entry, ignored))) guards.read_only.insert(entry);
  const fs::path git = fs::is_directory(entry, ignored) ? RealPath(entry) : SharedGitFolder(entry);
  if (git.empty()) return;
  if (!fs::is_symlink(entry, ignored)) guards.writable.insert(git);
  GuardGitFolder(git, guards);
  if (const std::string hooks = ValueInConfiguration(git, "hookspath");
      !hooks.empty() && RealPath(entry.parent_path() / hooks) != entry.parent_path())
    guards.read_only.insert((entry.parent_path() / hooks).lexically_normal());
}

// Git writes the index last.
bool IsBeingCheckedOut(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(folder / ".git", ignored)))
    return fs::is_empty(folder, ignored);
  return !fs::is_directory(folder / ".git", ignored) &&
         !fs::exists(GitFoldersOf(folder).own / "index", ignored);
}

std::vector<fs::path> DangersOfNewRepository(const fs::path& entry) {
  std::error_code ignored;
  const auto exists = [&](const fs::path& path) {
    return fs::exists(fs::symlink_status(path, ignored));
  };
  if (!fs::is_directory(fs::symlink_status(entry, ignored)) ||
      fs::is_symlink(entry / "hooks", ignored))
    return {entry};
  std::vector<fs::path> dangers;
  for (const char* name : {"commondir", "config.worktree"}) {
    if (exists(entry / name)) dangers.push_back(entry / name);
  }
  if (exists(entry / "config") && (fs::is_symlink(entry / "config", ignored) ||
                                   !IsPlainConfiguration(TextOfGitFile(entry / "config"))))
    dangers.push_back(entry / "config");
  std::error_code unlisted;
  for (const auto& hook : fs::directory_iterator(entry / "hooks", unlisted)) {
    if (hook.path().extension() != ".sample" && hook.path().stem().extension().empty())
      dangers.push_back(hook);
  }
  if (unlisted == std::errc::permission_denied) dangers.push_back(entry / "hooks");
  return dangers;
}

}  // namespace modrail::environments
