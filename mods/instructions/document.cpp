#include "mods/instructions/document.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::instructions {
namespace {

// Parts a text into what the model reads, and the prose within that, which alone can import.
class LineSorter {
 public:
  void Add(std::string line) {
    static const RE2 fence(R"(^[ \t]*(```+|~~~+)([^`]*)$)");
    static const RE2 comment(R"(^ {0,3}<!--)");
    static const RE2 code("``.*?``|`[^`]*`");
    if (fence_.empty() && (!comment_.empty() || RE2::PartialMatch(line, comment))) {
      comment_ += line + "\n";
      const std::size_t end = line.find("-->");
      if (end == std::string::npos) return;
      comment_.clear();
      if (line.erase(0, end + 3).empty()) return;
    }
    body_ += line + "\n";
    if (std::string mark, rest; RE2::PartialMatch(line, fence, &mark, &rest)) {
      if (fence_.empty()) {
        fence_ = mark;
      } else if (mark.starts_with(fence_) && absl::StripAsciiWhitespace(rest).empty()) {
        fence_.clear();
      }
    } else if (fence_.empty()) {
      RE2::GlobalReplace(&line, code, "`");
      prose_ += " " + line;
    }
  }

  // A comment that never ends is text.
  std::string body() const { return std::string(absl::StripAsciiWhitespace(body_ + comment_)); }
  const std::string& prose() const { return prose_; }

 private:
  std::string body_;
  std::string prose_;
  std::string fence_;
  std::string comment_;
};

std::vector<std::filesystem::path> ImportsIn(const std::string& prose,
                                             const std::filesystem::path& folder,
                                             const std::filesystem::path& home) {
  static const RE2 import_word(R"([\s(*]@((?:\\ |[^\s\\#@])+))");
  std::vector<std::filesystem::path> imports;
  std::set<std::string> seen;
  re2::StringPiece rest(prose);
  for (std::string word; RE2::FindAndConsume(&rest, import_word, &word);) {
    word = absl::StrReplaceAll(word, {{"\\ ", " "}});
    word.resize(word.find_last_not_of(".,;:!?)*") + 1);
    if (word.empty() || !seen.insert(word).second) continue;
    imports.push_back(
        (word.starts_with("~/") ? home / word.substr(2) : folder / word).lexically_normal());
  }
  return imports;
}

}  // namespace

Result<Document> ParseDocument(const Setup& setup, const std::string& bytes,
                               const std::filesystem::path& folder) {
  static const RE2 front_matter(
      R"(\s*---[ \t]*\n((?:#.*\n|\n)*[\w"'-]+[ \t]*:(?s:.*?)\n)---[ \t]*(?:\n|$))");
  if (bytes.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument, "it is not UTF-8 text; save it as UTF-8"};
  const std::string text = absl::StrReplaceAll(ValidUtf8(std::string(WithoutBom(bytes))),
                                               {{"\r\n", "\n"}, {"\r", "\n"}});
  Document document;
  re2::StringPiece rest(text);
  if (std::string front; RE2::Consume(&rest, front_matter, &front)) {
    BOOST_OUTCOME_TRY(document.paths, setup.paths_in(front));
  }
  LineSorter sorter;
  std::vector<std::string> lines = absl::StrSplit(std::string(rest.data(), rest.size()), '\n');
  for (std::string& line : lines) sorter.Add(std::move(line));
  document.body = sorter.body();
  document.imports = ImportsIn(sorter.prose(), folder, setup.policy.home);
  return document;
}

}  // namespace modrail::mods::instructions
