// What mods are told of a command line.

#include <algorithm>
#include <set>

#include "modrail/base/text.hpp"
#include "modrail/mods/shell.hpp"
#include "rules/shell/flags.hpp"
#include "rules/shell/flow.hpp"
#include "rules/shell/knowledge.hpp"
#include "rules/shell/subcommands.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::mods {
namespace {

std::string ShownWord(const shell::Word& word) {
  return ValidUtf8(word.dynamic() ? word.raw : word.text);
}

std::vector<std::string> NamesOfFlags(const shell::Arguments& read) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const shell::Flag& flag : FlagsInEffect(read)) {
    for (const std::string& name : NamesOf(flag)) {
      if (name.find(shell::kUnknown) == std::string::npos && seen.insert(name).second)
        names.push_back(ValidUtf8(name));
    }
  }
  return names;
}

// The flags in `sudo rm -r x` are not those of sudo.
std::size_t CountOwnWords(shell::Words words) {
  const std::vector<shell::Words> inner = shell::InnerCommands(words);
  if (inner.empty() || shell::ProgramOf(words) == "find") return words.size();
  return words.size() - inner.back().size();
}

void DescribeWords(shell::Words words, ShellCommand& command) {
  const std::string program = shell::ProgramOf(words);
  command.program =
      program.find(shell::kUnknown) == std::string::npos ? ValidUtf8(program) : ShownWord(words[0]);
  std::ranges::transform(words.subspan(1), std::back_inserter(command.args), ShownWord);
  const std::size_t own = CountOwnWords(words);
  const shell::Arguments read = shell::ReadArguments(words.first(own));
  if (read.subcommand != 0) command.subcommand = ShownWord(words[read.subcommand]);
  command.flags = NamesOfFlags(read);
  for (const std::size_t index : read.operands) command.operands.push_back(ShownWord(words[index]));
  std::ranges::transform(words.subspan(own), std::back_inserter(command.operands), ShownWord);
  // With `git -c alias.x=push x`, one reading is any subcommand.
  const auto is_open = [](const shell::Reading& reading) { return reading.words[1].dynamic(); };
  command.is_known = std::ranges::none_of(words, &shell::Word::dynamic) &&
                     std::ranges::none_of(shell::WithoutGlobalOptions(words), is_open);
}

void AddCommand(shell::Words words, const std::vector<shell::Redirect>& redirects,
                ShellLine& line) {
  if (words.empty() && redirects.empty()) return;
  ShellCommand& command = line.commands.emplace_back();
  if (!words.empty()) DescribeWords(words, command);
  for (const shell::Redirect& redirect : redirects) {
    command.redirects.push_back({ShownWord(redirect.target), redirect.writes});
    command.is_known = command.is_known && !redirect.target.dynamic();
  }
  line.is_known = line.is_known && command.is_known;
}

// One command that cannot be followed does not hide the others.
ShellLine AsWritten(const shell::Script& script) {
  constexpr std::size_t kListedMax = 10'000;
  constexpr int kWrappersMax = 4;
  ShellLine line{.is_complete = false, .is_known = false};
  for (const shell::SimpleCommand& command : script.commands) {
    if (line.commands.size() >= kListedMax) break;
    shell::Words words = command.words;
    AddCommand(words, command.redirects, line);
    for (int depth = 0; depth < kWrappersMax && !words.empty(); ++depth) {
      const std::vector<shell::Words> inner = shell::InnerCommands(words);
      words = inner.empty() ? shell::Words() : inner.back();
      AddCommand(words, {}, line);
    }
  }
  return line;
}

}  // namespace

bool ShellCommand::HasFlag(std::string_view flag) const {
  return std::ranges::find(flags, flag) != flags.end();
}

ShellLine ParseShell(std::string_view command) {
  const std::optional<shell::Script> script = shell::Parse(command);
  if (!script) return {.is_complete = false, .is_known = false};
  const auto invocations = shell::Follow(*script, {shell::Knowledge::kLost, "~"});
  if (!invocations) return AsWritten(*script);
  ShellLine line;
  for (const shell::Invocation& each : *invocations) AddCommand(each.words, each.redirects, line);
  return line;
}

}  // namespace modrail::mods
