// `hook install` and `hook uninstall`.

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "cli/commands/hook.hpp"
#include "cli/hook_entries.hpp"
#include "cli/hook_needs.hpp"
#include "cli/project.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/resident.hpp"
#include "platform/files.hpp"
#include "platform/terminal.hpp"
#include "platform/variables.hpp"

namespace modrail::cli {
namespace {

const std::vector<std::string> kSettingsScopes{"project", "local", "user"};

struct InstallFlags {
  std::string scope = "project";
  HookFlags hook;
};

std::string AsShellWord(const std::string& text) {
  static const RE2 plain(R"([\w@%+=:,./-]+)");
  if (RE2::FullMatch(text, plain)) return text;
  return Concat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

// Claude Code may have another PATH. A link on this one is preferred, as it outlasts an upgrade.
std::filesystem::path OwnProgramPath() {
  std::error_code ignored;
  std::filesystem::path own = std::filesystem::canonical("/proc/self/exe", ignored);
  const std::string search = ProcessVariable("PATH");
  for (const auto folder : absl::StrSplit(search, ':')) {
    std::filesystem::path found = std::string(folder) / own.filename();
    if (found.is_absolute() && std::filesystem::equivalent(found, own, ignored)) return found;
  }
  return own;
}

Result<HookEntries> EntriesOfScope(const std::string& scope) {
  const std::filesystem::path folder = scope == "user"
                                           ? mods::Places::FromEnvironment().claude
                                           : std::filesystem::current_path() / ".claude";
  if (folder.empty())
    return Error{ErrorCode::kInvalidArgument, "HOME is not set, so there are no user's settings"};
  return HookEntries::Read(folder / (scope == "local" ? "settings.local.json" : "settings.json"),
                           AsShellWord(OwnProgramPath()));
}

// A shared file names the project's files by the project, so that it holds in every checkout. The
// other files may apply where Claude Code was started in another folder.
std::string PathAsShellWord(const std::string& given, bool is_shared) {
  const std::size_t first = given.find_first_not_of(" \t\r\n");
  if (first == std::string::npos || given[first] == '{') return AsShellWord(given);
  const std::filesystem::path root = std::filesystem::current_path();
  const std::filesystem::path path = (root / given).lexically_normal();
  // In the home folder, the project's file is the user's.
  if (!is_shared || !IsWithin(path, root) ||
      RealPath(root / ".claude") == RealPath(mods::Places::FromEnvironment().claude))
    return AsShellWord(path);
  return R"("$CLAUDE_PROJECT_DIR"/)" + AsShellWord(path.lexically_relative(root));
}

Result<void> CheckHoldsNoSecret(const Arguments& arguments) {
  static const RE2 password(R"(^postgres(?:ql)?://(?:[^/@]*:[^/]*@|.*[?&]password=))");
  if (RE2::PartialMatch(arguments.log.value_or(""), password))
    return Error{ErrorCode::kInvalidArgument,
                 "the log's password would be written to the settings; put it in ~/.pgpass, or set "
                 "MODRAIL_LOG where Claude Code runs"};
  if (mods::WithoutSecrets(arguments.flags) == arguments.flags) return Ok();
  return Error{ErrorCode::kInvalidArgument,
               "a secret in a flag's JSON would be written to the settings; name a file instead"};
}

Result<std::string> CommandOfHook(const Arguments& arguments, const InstallFlags& install) {
  BOOST_OUTCOME_TRY(CheckHoldsNoSecret(arguments));
  const mods::ConfigurationFlags& flags = arguments.flags;
  const bool is_shared = install.scope == "project";
  std::string command = AsShellWord(OwnProgramPath()) + " hook";
  const auto add = [&](const char* flag, const std::string& word) {
    command += Concat(" --", flag, " ", word);
  };
  for (const auto& [flag, paths] : {std::pair{"mod", &flags.mods},
                                    {"plugin-dir", &flags.plugin_dirs},
                                    {"settings", &flags.settings},
                                    {"mcp-config", &flags.mcp_configs}}) {
    for (const std::string& path : *paths) add(flag, PathAsShellWord(path, is_shared));
  }
  for (const std::string& rules : flags.allowed_tools) add("allowedTools", AsShellWord(rules));
  for (const std::string& rules : flags.disallowed_tools)
    add("disallowedTools", AsShellWord(rules));
  if (flags.permission_mode) add("permission-mode", AsShellWord(*flags.permission_mode));
  if (const std::string& model = arguments.settings.model; !model.empty())
    add("model", AsShellWord(model));
  if (const auto& log = arguments.log) {
    const bool is_file = log->find("://") == std::string::npos && *log != ":memory:";
    add("log", is_file ? PathAsShellWord(*log, is_shared) : AsShellWord(*log));
  }
  if (install.hook.idle_seconds) add("idle", Concat(*install.hook.idle_seconds));
  if (flags.fail_closed) command += " --fail-closed";
  if (IsUtf8(command)) return command;
  return Error{ErrorCode::kInvalidArgument, "settings are UTF-8, and this is not: " + command};
}

void WarnOfOtherScopes(const HookEntries& own) {
  for (const std::string& scope : kSettingsScopes) {
    const auto other = EntriesOfScope(scope);
    if (!other || RealPath(other.value().file()) == RealPath(own.file()) ||
        other.value().Events().empty())
      continue;
    PrintWarning(Concat(other.value().file().string(),
                        " also runs modrail hook; to end that, use modrail hook uninstall --scope ",
                        scope));
  }
}

void WarnOfSurprises(const HookEntries& entries, const std::string& scope) {
  if (entries.AreSwitchedOff())
    PrintWarning("this file has disableAllHooks, so Claude Code runs none of its hooks");
  if (scope == "project" && !IsWithin(OwnProgramPath(), "/usr"))
    PrintDiagnostic(
        "The entries name this machine's copy of modrail. If others share the file, use --scope "
        "local.\n");
  WarnOfOtherScopes(entries);
}

Task<Result<int>> InstallHookCommand(std::shared_ptr<InstallFlags> install, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const std::string command, CommandOfHook(arguments, *install));
  BOOST_OUTCOME_CO_TRY(HookEntries entries, EntriesOfScope(install->scope));
  BOOST_OUTCOME_CO_TRY(const HookNeeds needs,
                       co_await NeedsOfHook(arguments, std::filesystem::current_path()));
  for (const std::string& each : needs.unserved) PrintWarning(each);
  if (needs.events.empty())
    co_return Error{ErrorCode::kInvalidArgument,
                    "nothing listens to an event that a hook can raise, so nothing was installed; "
                    "name a guard, as with --mod FILE"};
  std::set<std::string> replaced = entries.Commands();
  replaced.erase(command);
  entries.Set(needs.events, command);
  BOOST_OUTCOME_CO_TRY(const bool changed, entries.Save());
  for (const std::string& each : replaced) PrintWarning("this replaces " + each);
  if (arguments.json) {
    PrintJson({{"file", entries.file()},
               {"events", needs.events},
               {"command", command},
               {"changed", changed},
               {"unserved", needs.unserved}});
  } else {
    PrintResult(Printable(Concat(changed ? "Installed in " : "Already installed in ",
                                 entries.file().string(), " for ",
                                 absl::StrJoin(needs.events, ", "), ":\n  ", command, "\n")));
  }
  WarnOfSurprises(entries, install->scope);
  co_return kExitDone;
}

// The file that a word of an entry names when Claude Code runs in the current directory.
std::filesystem::path FileOfShellWord(const std::string& word) {
  static const RE2 piece(R"re('([^']*)'|\\(.)|"((?:[^"\\]|\\.)*)"|([^'"\\]+))re");
  const std::string root = std::filesystem::current_path();
  const std::string home = ProcessVariable("HOME");
  const bool is_at_home = word.starts_with("~/");
  std::string path = is_at_home ? home : "";
  re2::StringPiece rest = word;
  rest.remove_prefix(is_at_home ? 1 : 0);
  for (std::string single, escaped, quoted, bare;
       RE2::Consume(&rest, piece, &single, &escaped, &quoted, &bare);) {
    path += Concat(single, escaped,
                   absl::StrReplaceAll(quoted + bare, {{"$CLAUDE_PROJECT_DIR", root},
                                                       {"${CLAUDE_PROJECT_DIR}", root},
                                                       {"$HOME", home},
                                                       {"${HOME}", home}}));
  }
  return RealPath(std::filesystem::path(root) / path);
}

// Whether `command` runs only mods of `named`. If it runs some of them among others, it cannot go.
Result<bool> RunsJustThese(const std::string& command, const std::vector<std::string>& named) {
  static const RE2 flag(R"(\s--mod[\s=]+((?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+))");
  const auto file_of = [](const std::string& given) { return FileOfShellWord(AsShellWord(given)); };
  int wanted = 0;
  int others = 0;
  re2::StringPiece rest = command;
  for (std::string word; RE2::FindAndConsume(&rest, flag, &word);)
    ++(std::ranges::count(named, FileOfShellWord(word), file_of) != 0 ? wanted : others);
  if (wanted == 0 || others == 0) return wanted > 0;
  return Error{ErrorCode::kInvalidArgument,
               Concat("other mods would go too; install again with those that stay: ", command)};
}

Task<Result<int>> UninstallHookCommand(std::shared_ptr<InstallFlags> install, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(HookEntries entries, EntriesOfScope(install->scope));
  const std::set<std::string> events = entries.Events();
  const std::vector<std::string>& named = arguments.flags.mods;
  for (const std::string& command : entries.Commands()) {
    BOOST_OUTCOME_CO_TRY(const bool goes,
                         named.empty() ? Result<bool>(true) : RunsJustThese(command, named));
    if (goes) entries.Remove(command);
  }
  BOOST_OUTCOME_CO_TRY(const bool changed, entries.Save());
  if (changed) mods::EndResidents(mods::Places::FromEnvironment().cache);
  std::vector<std::string> removed;
  std::ranges::set_difference(events, entries.Events(), std::back_inserter(removed));
  if (arguments.json) {
    PrintJson({{"file", entries.file()}, {"events", removed}, {"changed", changed}});
  } else {
    PrintResult(Printable(Concat(changed ? "Removed from " : "Nothing to remove from ",
                                 entries.file().string(), "\n")));
  }
  WarnOfOtherScopes(entries);
  co_return kExitDone;
}

// Before the subcommand they are a firing's flags, and would be dropped or overwritten.
void RefuseFlagsBefore(CLI::App& command) {
  command.preparse_callback([&command](std::size_t) {
    for (const CLI::Option* option : command.get_parent()->get_options()) {
      const std::string name = option->get_name();
      if (option->count() > 0 && name != "--json" && name != "--log" && name != "--help")
        throw CLI::ValidationError(Concat(name, " must come after the word ", command.get_name()));
    }
  });
}

}  // namespace

void DefineHookInstall(CLI::App& hook, Arguments& arguments) {
  const auto flags = std::make_shared<InstallFlags>();
  CLI::App& install =
      AddJsonCommand(hook, arguments, "install", std::bind_front(InstallHookCommand, flags),
                     "Have Claude Code run the mods, for the events that they listen to",
                     "hook install --mod guard.ts");
  AddHookFlags(install, arguments, flags->hook);
  CLI::App& uninstall =
      AddJsonCommand(hook, arguments, "uninstall", std::bind_front(UninstallHookCommand, flags),
                     "Remove modrail hook from Claude Code's settings", "hook uninstall");
  AddRepeatable(uninstall, "--mod", arguments.flags.mods, "Only the entries that run this mod")
      ->type_name("FILE");
  for (CLI::App* command : {&install, &uninstall}) {
    RefuseFlagsBefore(*command);
    LimitTo(kSettingsScopes,
            command->add_option("--scope", flags->scope,
                                "The file: .claude/settings.json (the default), "
                                ".claude/settings.local.json, or ~/.claude/settings.json"));
  }
}

}  // namespace modrail::cli
