#include "mods/remote/working_copy.hpp"

#include <absl/strings/strip.h>

#include <re2/re2.h>

#include "mods/common/workplace.hpp"
#include "platform/process.hpp"

namespace modrail::mods::remote {
namespace {

// Null if it fails, or prints nothing.
Task<Json> LineOfGit(std::filesystem::path folder, std::vector<std::string> words) {
  words.insert(words.begin(), "git");
  const auto ran =
      co_await RunProcess({std::move(words), std::move(folder)},
                          {.timeout = std::chrono::seconds(10), .output_bytes_max = 65536});
  if (!ran || ran.value().status != 0 || ran.value().output.empty()) co_return Json();
  co_return std::string(absl::StripSuffix(ran.value().output, "\n"));
}

Json WithoutMatch(const Json& line, const RE2& pattern) {
  if (!line.is_string()) return line;
  std::string text = line;
  RE2::Replace(&text, pattern, "\\1");
  return text;
}

Task<Result<Json>> DescribeWorkingCopy(std::filesystem::path path) {
  static const RE2 credentials("^(https?://)[^/]*@");
  static const RE2 of_origin("^()origin/");
  std::error_code ignored;
  // It may be a file, and one that is yet to be written.
  while (path.has_relative_path() && !std::filesystem::is_directory(path, ignored))
    path = path.parent_path();
  const auto ask = std::bind_front(LineOfGit, path);
  using Words = std::vector<std::string>;
  const Json root = co_await ask(Words{"rev-parse", "--show-toplevel"});
  if (root.is_null()) co_return Json();
  Json copy{{"vcs", "git"}, {"root", root}, {"mainRoot", root}};
  const Json common =
      co_await ask(Words{"rev-parse", "--path-format=absolute", "--git-common-dir"});
  if (const std::filesystem::path git = common.is_string() ? common.get<std::string>() : "";
      git.filename() == ".git")
    copy["mainRoot"] = git.parent_path().string();
  copy["revision"] = co_await ask(Words{"rev-parse", "--verify", "--quiet", "HEAD"});
  copy["branch"] = co_await ask(Words{"branch", "--show-current"});
  const Json head = co_await ask(Words{"symbolic-ref", "--short", "refs/remotes/origin/HEAD"});
  copy["defaultBranch"] = WithoutMatch(head, of_origin);
  const Json remote = co_await ask(Words{"config", "--get", "remote.origin.url"});
  copy["remote"] = WithoutMatch(remote, credentials);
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
