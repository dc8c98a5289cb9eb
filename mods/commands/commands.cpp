#include "mods/commands/commands.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::commands {
namespace {

std::vector<std::string> SplitArguments(const std::string& text) {
  static const RE2 argument(R"re(\s*(?:"([^"]*)"|'([^']*)'|(\S+)))re");
  std::vector<std::string> words;
  re2::StringPiece rest(text);
  for (std::string a, b, c; RE2::Consume(&rest, argument, &a, &b, &c);)
    words.push_back(Concat(a, b, c));
  return words;
}

std::string ShellQuoted(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

// Fills the placeholders of one use of a command.
class Filler {
 public:
  Filler(const SlashCommand& command, std::string arguments)
      : all_(std::move(arguments)),
        words_(SplitArguments(all_)),
        first_(command.body.find("$0") != std::string::npos ? 0 : 1) {}

  // In a shell command each argument stays one word of text, whatever it holds.
  std::string Fill(const std::string& text, bool for_shell) {
    static const RE2 placeholder(R"((?s)(.*?)\$(?:ARGUMENTS\[(\d{1,3})\]|ARGUMENTS|(\d)\b))");
    std::string filled;
    char quote = 0;
    re2::StringPiece rest(text);
    for (std::string before, index, digit;
         RE2::Consume(&rest, placeholder, &before, &index, &digit);) {
      used_ = true;
      for (const char c : before) {
        if (quote == 0 ? (c == '"' || c == '\'') : c == quote) quote = quote == 0 ? c : '\0';
      }
      const bool whole = index.empty() && digit.empty();
      const std::size_t at = whole           ? 0
                             : index.empty() ? std::stoul(digit) - first_
                                             : std::stoul(index);
      const std::string value = whole ? all_ : at < words_.size() ? words_[at] : "";
      filled += before + (for_shell ? ForShell(value, whole, quote) : value);
    }
    return filled.append(rest.data(), rest.size());
  }

  // Arguments that the command has no place for are not lost.
  std::string Unused() const { return used_ || all_.empty() ? "" : "\n\nARGUMENTS: " + all_; }

 private:
  std::string ForShell(const std::string& value, bool whole, char quote) const {
    if (quote != 0) return quote + ShellQuoted(value) + quote;
    if (!whole) return value.empty() ? "" : ShellQuoted(value);
    std::string line;
    for (const std::string& word : words_) line += (line.empty() ? "" : " ") + ShellQuoted(word);
    return line;
  }

  std::string all_;
  std::vector<std::string> words_;
  std::size_t first_;  // Newer commands count from $0, older ones from $1.
  bool used_ = false;
};

// Each !`command` runs as a Bash call, under the rules, and its output takes its place.
Task<Result<std::string>> Expanded(Host& host, const SlashCommand& command, std::string arguments) {
  static const RE2 inline_command(R"((?s)(|.*?\s)!`([^`\n]+)`)");
  Filler filler(command, std::move(arguments));
  std::string text;
  re2::StringPiece rest(command.body);
  for (std::string before, line; RE2::Consume(&rest, inline_command, &before, &line);) {
    text += filler.Fill(before, false);
    const ToolOutcome outcome =
        co_await host.CallTool("Bash", {{"command", filler.Fill(line, true)}});
    if (outcome.deny)
      co_return Error{ErrorCode::kRefused,
                      Concat("/", command.name, " could not run `", line, "`: ", *outcome.deny)};
    text += std::string(absl::StripTrailingAsciiWhitespace(outcome.text()));
  }
  text += filler.Fill({rest.data(), rest.size()}, false);
  co_return std::string(absl::StripAsciiWhitespace(text)) + filler.Unused();
}

Task<PromptSubmit::Answer> Submit(const std::vector<SlashCommand>& commands, Host& host,
                                  const PromptSubmit& event, Next<PromptSubmit> next) {
  static const RE2 call(R"((?s)\s*/(\S+)\s*(.*?)\s*)");
  if (!(co_await host.GetState(kGrantsKey)).value().value.empty())
    (co_await host.SetState(kGrantsKey, nullptr)).value();
  PromptSubmit::Answer answer = co_await next(event);  // Hooks see the prompt as it was typed.
  std::string name;
  std::string arguments;
  if (!answer.text || !RE2::FullMatch(*answer.text, call, &name, &arguments)) co_return answer;
  const auto command =
      std::find_if(commands.rbegin(), commands.rend(), [&](const SlashCommand& each) {
        return name == each.name || name == each.plugin + ":" + each.name;
      });
  if (command == commands.rend()) co_return answer;
  if (!command->allowed_tools.empty())
    (co_await host.SetState(kGrantsKey, command->allowed_tools)).value();
  auto text = co_await Expanded(host, *command, std::move(arguments));
  if (!text) co_return PromptSubmit::Drop(text.error().message);
  if (text.value().empty()) co_return PromptSubmit::Drop(command->file + " is empty");
  answer.text = std::move(text).value();
  co_return answer;
}

}  // namespace

Mod MakeMod(std::vector<SlashCommand> commands) {
  return {kModName, [commands = std::move(commands)](Registrar& on, const Json&) {
            on.Event<PromptSubmit>(std::bind_front(Submit, commands));
          }};
}

}  // namespace modrail::mods::commands
