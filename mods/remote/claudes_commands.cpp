#include "mods/remote/claudes_commands.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "modrail/base/text.hpp"

namespace modrail::mods::remote {
namespace {

// Some of them only in the prompt loop.
constexpr const char* kCommandsOfBoth =
    "clear compact config context cost effort exit goal help init model quit recap "
    "reload-plugins reload-skills rename rewind status usage ";
constexpr const char* kCommandsOfClaudeAlone =
    "add-dir agents autocompact bashes batch branch btw bug cd checkpoint code-review color "
    "continue copy debug diff doctor export fast feedback focus fork hooks ide insights "
    "keybindings login logout loop mcp memory new output-style permissions plan plugin "
    "plugins reset resume review run sandbox security-review settings simplify skills stats "
    "statusline tasks theme undo upgrade verify voice ";

std::vector<std::string> CommandsListedIn(const char* list) {
  return absl::StrSplit(list, ' ', absl::SkipEmpty());
}

Task<CommandRun::Answer> RejectLackingCommand(Host&, const CommandRun& event) {
  co_return CommandRun::Answer{.text = Concat("modrail has no /", event.command, " of its own."),
                               .is_text_display_only = true,
                               .exit_code = 1,
                               .is_rejected = true};
}

}  // namespace

bool IsClaudesCommand(const std::string& name) {
  return std::ranges::count(CommandsListedIn(kCommandsOfBoth), name) != 0 ||
         std::ranges::count(CommandsListedIn(kCommandsOfClaudeAlone), name) != 0;
}

std::vector<std::string> LackingCommandsOf(const Selection& selection) {
  if (selection.pattern() != CommandRun::kName || selection.Admits("command", "any-other"))
    return {};
  std::vector<std::string> names = CommandsListedIn(kCommandsOfClaudeAlone);
  std::erase_if(names, [&](const std::string& name) { return !selection.Admits("command", name); });
  return names;
}

void StandInForCommand(Registrar& on, const std::string& name) {
  on.BuiltinCommand({name, "A command of Claude Code that a mod hooks", "[TEXT]"},
                    RejectLackingCommand);
}

}  // namespace modrail::mods::remote
