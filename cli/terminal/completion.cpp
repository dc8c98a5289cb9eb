#include "cli/terminal/completion.hpp"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include <re2/re2.h>

#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "platform/variables.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kWordCharactersMax = 4096;
constexpr std::size_t kListedFilesMax = 60;

// Says whether it could add anything. `choices` are sorted, and all begin with `typed`.
bool InsertWhatIsCertain(Editor& editor, const std::string& typed,
                         const std::vector<std::string>& choices) {
  if (choices.empty()) return true;
  const std::string& first = choices.front();
  const std::size_t shared = std::ranges::mismatch(first, choices.back()).in1 - first.begin();
  std::string more = absl::StrReplaceAll(std::string(Head(first, shared).substr(typed.size())),
                                         {{"\\", "\\\\"}, {" ", "\\ "}});
  if (choices.size() == 1 && !first.ends_with('/')) more += " ";
  if (!more.empty()) editor.Insert(more);
  return !more.empty();
}

void CompleteCommand(Editor& editor, const std::string& typed,
                     std::vector<CommandDefinition> commands) {
  std::erase_if(commands, [&](const auto& each) { return !each.name.starts_with(typed); });
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const CommandDefinition& command : commands) names.push_back(command.name);
  std::ranges::sort(names);
  if (!InsertWhatIsCertain(editor, typed, names)) PrintDiagnostic(CommandsInWords(commands));
}

// A folder's has a slash. Hidden ones are given only for a start with a dot.
std::vector<std::string> NamesThatBegin(const std::filesystem::path& folder,
                                        const std::string& start) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(start) || (start.empty() && name.starts_with('.')) || !IsUtf8(name))
      continue;
    std::error_code ignored;
    names.push_back(entry->is_directory(ignored) ? name + "/" : name);
  }
  std::ranges::sort(names);
  return names;
}

void CompleteFile(Editor& editor, const std::string& word, const std::filesystem::path& cwd) {
  const std::string path = absl::StrReplaceAll(word, {{"\\\\", "\\"}, {"\\ ", " "}});
  const std::size_t name_start = path.rfind('/') + 1;
  const std::string typed = path.substr(name_start);
  std::string folder = path.substr(0, name_start);
  if (folder.starts_with("~/")) folder.replace(0, 1, ProcessVariable("HOME"));
  std::vector<std::string> names = NamesThatBegin(cwd / folder, typed);
  if (InsertWhatIsCertain(editor, typed, names)) return;
  if (const std::size_t count = names.size(); count > kListedFilesMax) {
    names.resize(kListedFilesMax);
    names.push_back(Concat("… and ", count - kListedFilesMax, " more"));
  }
  PrintDiagnostic(Printable(absl::StrJoin(names, "  ")) + "\n");
}

}  // namespace

void Complete(Editor& editor, const std::vector<CommandDefinition>& commands,
              const std::filesystem::path& cwd) {
  static const RE2 command(R"(/([^\s/]*))");
  static const RE2 file(R"((?:^|[\s(])@((?:\\.|[^\s\\])*)$)");
  const std::string before = editor.BeforeCursor(kWordCharactersMax);
  if (std::string word; RE2::FullMatch(before, command, &word)) {
    CompleteCommand(editor, word, commands);
  } else if (RE2::PartialMatch(before, file, &word)) {
    CompleteFile(editor, word, cwd);
  } else {
    editor.Insert("\t");
  }
}

std::string CommandsInWords(const std::vector<CommandDefinition>& commands) {
  std::string text;
  for (const CommandDefinition& command : commands) {
    const std::string usage =
        OneLine(Concat("/", command.name, " ", command.argument_hint.value_or("")), 100);
    text += Concat("  ", Styled(Style::kCyan, absl::StrFormat("%-20s", usage)), "  ",
                   OneLine(command.description, 200), "\n");
  }
  return text;
}

}  // namespace modrail::cli
