#include "mods/commands/mentions.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::commands {
namespace {

// Each look is a record, and a pasted text may have any number of such words.
constexpr std::size_t kMentionsMax = 50;
constexpr std::size_t kMentionBytesMax = 1000;
// One Read may give half of this, and fifty of them would fit in no model's window.
constexpr std::size_t kAttachedBytesMax = 200'000;

// Code and logs that are quoted have words of this form too, and their author is someone else.
std::string WithoutCode(std::string text) {
  static const RE2 code(R"((?ms)^[ \t]*```[^`\n]*$.*?(?:^[ \t]*```|\z)|`+[^`\n]*`+)");
  RE2::GlobalReplace(&text, code, "`");
  return text;
}

// It stops just past the limit.
std::vector<std::string> MentionsIn(const std::string& text) {
  static const RE2 mention(R"re([\s(]@(?:"([^"\n]+)"|((?:\\.|[^\s\\@"])(?:\\.|[^\s\\])*)))re");
  const std::string padded = " " + WithoutCode(text);
  re2::StringPiece rest(padded);
  std::vector<std::string> paths;
  for (std::string quoted, plain;
       paths.size() <= kMentionsMax && RE2::FindAndConsume(&rest, mention, &quoted, &plain);) {
    const std::string path = quoted + absl::StrReplaceAll(plain, {{"\\\\", "\\"}, {"\\ ", " "}});
    if (path.size() <= kMentionBytesMax && std::ranges::count(paths, path) == 0)
      paths.push_back(path);
  }
  return paths;
}

// It takes from `path` the punctuation that follows it in a sentence, unless the name has that too.
Task<Result<FileInfo>> FindMentioned(Host& host, std::string& path) {
  const auto workplace = Workplace::Of(host.session());
  FsStat look{.path = path};
  if (!workplace->is_local()) look.in_environment = true;
  if (path.starts_with("~/"))
    look.path.replace(0, 1,
                      workplace->is_local() ? ProcessVariable("HOME") : workplace->layout.home);
  Result<FileInfo> found = co_await host.Request(look);
  const std::size_t bare_size = path.find_last_not_of(".,;:!?)'") + 1;
  if (found || bare_size == 0 || bare_size == path.size()) co_return found;
  look.path.resize(look.path.size() - (path.size() - bare_size));
  path.resize(bare_size);
  co_return co_await host.Request(look);
}

Task<std::string> NoteOnMention(Host& host, std::string mention, Json input, bool is_folder) {
  const ToolOutcome outcome = co_await host.CallTool(is_folder ? "Glob" : "Read", input);
  const std::string start = Concat("The user named @", mention);
  if (!outcome.ok())
    co_return Concat(start, ", which could not be read: ", outcome.deny.value_or(outcome.text()));
  if (std::ranges::any_of(outcome.result->content,
                          [](const Content& each) { return std::holds_alternative<Image>(each); }))
    co_return start + ", which is an image. Use Read to see it.";
  co_return Concat(start, is_folder ? ", a folder with these files:\n" : ". Read gave:\n",
                   outcome.text());
}

// Mods may have another file read, or none, and may add notes.
Task<std::vector<std::string>> NotesOnFile(Host& host, std::string path, PromptMention lines) {
  const std::string mention = lines.mention = path + lines.mention;
  lines.path = path.starts_with("~/") ? path : (host.cwd() / path).lexically_normal().string();
  auto file = co_await host.Request(std::move(lines));
  if (!file) co_return std::vector<std::string>();
  std::vector<std::string> notes = std::move(file.value().context);
  if (!file.value().path) co_return notes;
  Json input{{"file_path", *file.value().path}};
  if (file.value().offset) input["offset"] = *file.value().offset;
  if (file.value().limit) input["limit"] = *file.value().limit;
  std::string note = co_await NoteOnMention(host, mention, std::move(input), false);
  notes.insert(notes.begin(), std::move(note));
  co_return notes;
}

// Takes an ending such as "#L10-20" from `path`, and gives it as a mention with those lines.
PromptMention TakeLines(std::string& path) {
  static const RE2 with_lines(R"((.+)(#L([1-9]\d{0,8})(?:-L?(\d{1,9}))?)[.,;:!?)']*)");
  PromptMention lines;
  std::string file;
  std::int64_t first = 0;
  std::string last;
  if (!RE2::FullMatch(path, with_lines, &file, &lines.mention, &first, &last)) return {};
  path = std::move(file);
  lines.offset = first;
  lines.limit = last.empty() ? 1 : std::max<std::int64_t>(std::stoll(last) - first + 1, 1);
  return lines;
}

}  // namespace

Task<std::vector<std::string>> AttachMentions(Host& host, std::string text) {
  std::vector<std::string> paths = MentionsIn(text);
  if (paths.size() > kMentionsMax) {
    paths.pop_back();
    (void)co_await host.Log(
        Concat("only the first ", kMentionsMax, " words with an @ are taken for files"),
        Severity::kWarning);
  }
  std::vector<std::string> notes;
  std::set<std::string> attached{"/"};  // In JavaScript, @/ stands for a project's sources.
  std::size_t bytes = 0;
  for (std::string& path : paths) {
    PromptMention lines = TakeLines(path);
    const Result<FileInfo> found = co_await FindMentioned(host, path);
    if (!found || found.value().kind == FileKind::kOther ||
        !attached.insert(path + lines.mention).second)
      continue;
    const std::size_t before = notes.size();
    if (bytes >= kAttachedBytesMax) {
      notes.push_back(Concat("The user named @", path, ", for which there was no room here."));
    } else if (found.value().kind == FileKind::kDir) {
      const Json everything{{"pattern", "*"}, {"path", path}};
      notes.push_back(co_await NoteOnMention(host, path, everything, true));
    } else {
      std::ranges::move(co_await NotesOnFile(host, path, std::move(lines)),
                        std::back_inserter(notes));
    }
    for (const std::string& note : std::span(notes).subspan(before)) bytes += note.size();
  }
  co_return notes;
}

}  // namespace modrail::mods::commands
