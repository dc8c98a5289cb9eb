#include "environments/files/checkout.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::environments {

std::string TextOfGitFile(const std::filesystem::path& file) {
  constexpr std::size_t kBytesMax = 64 * 1024 * 1024;
  const auto text = ReadFile(file, kBytesMax, {});
  return text ? std::string(absl::StripAsciiWhitespace(text.value())) : "";
}

std::filesystem::path PointerIn(const std::filesystem::path& file, std::string_view prefix) {
  const std::string text = TextOfGitFile(file);
  if (text.empty() || !text.starts_with(prefix)) return {};
  return RealPath(file.parent_path() / text.substr(prefix.size()));
}

GitFolders GitFoldersOf(const std::filesystem::path& top) {
  GitFolders folders{PointerIn(top / ".git", "gitdir: ")};
  if (folders.own.empty()) folders.own = top / ".git";
  folders.common = PointerIn(folders.own / "commondir");
  if (folders.common.empty()) folders.common = folders.own;
  return folders;
}

std::string HeadCommit(const std::filesystem::path& top) {
  static const RE2 commit("[0-9a-f]{40}|[0-9a-f]{64}");
  constexpr std::string_view kReference = "ref: ";
  const GitFolders folders = GitFoldersOf(top);
  std::string head = TextOfGitFile(folders.own / "HEAD");
  if (head.starts_with(kReference)) {
    const std::string branch = head.substr(kReference.size());
    head = TextOfGitFile(folders.common / branch);
    if (head.empty())
      RE2::PartialMatch(TextOfGitFile(folders.common / "packed-refs"),
                        RE2(Concat("(?m)^(\\w+) ", RE2::QuoteMeta(branch), "$"), RE2::Latin1),
                        &head);
  }
  return RE2::FullMatch(head, commit) ? head : "";
}

}  // namespace modrail::environments
