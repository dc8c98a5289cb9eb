#include "mods/remote/working_copy.hpp"

#include <absl/strings/strip.h>

#include "mods/common/ask_git.hpp"
#include "mods/common/workplace.hpp"

namespace modrail::mods::remote {
namespace {

Json NullIfEmpty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Task<Result<Json>> DescribeWorkingCopy(std::filesystem::path path) {
  std::error_code ignored;
  // It may be a file, and one that is yet to be written.
  while (path.has_relative_path() && !std::filesystem::is_directory(path, ignored))
    path = path.parent_path();
  const std::string root = co_await AskGit(path, {"rev-parse", "--show-toplevel"});
  if (root.empty()) co_return Json();
  Json copy{{"vcs", "git"}, {"root", root}, {"mainRoot", root}};
  const std::filesystem::path common =
      co_await AskGit(path, {"rev-parse", "--path-format=absolute", "--git-common-dir"});
  if (common.filename() == ".git") copy["mainRoot"] = common.parent_path().string();
  copy["revision"] =
      NullIfEmpty(co_await AskGit(path, {"rev-parse", "--verify", "--quiet", "HEAD"}));
  copy["branch"] = NullIfEmpty(co_await AskGit(path, {"branch", "--show-current"}));
  const std::string head =
      co_await AskGit(path, {"symbolic-ref", "--short", "refs/remotes/origin/HEAD"});
  copy["defaultBranch"] = NullIfEmpty(std::string(absl::StripPrefix(head, "origin/")));
  copy["remote"] = NullIfEmpty(co_await OriginOfRepository(path));
  co_return copy;
}

}  // namespace

Task<Result<Json>> DetectWorkingCopy(Host& host, const Surroundings& /*surroundings*/, Json asked) {
  if (!Member(asked, "path").is_string()) throw std::invalid_argument("it needs {path}");
  const std::string path = StringMember(asked, "path");
  const auto here = Workplace::Of(host.session())->DirectoryHere(host.cwd()) / path;
  co_return co_await host.Perform(
      {"vcs.detect", path, true, std::bind_front(DescribeWorkingCopy, here)});
}

}  // namespace modrail::mods::remote
