// Run by the build: writes the man page and the shell completions, from the program's own flags.
// Usage: write_manual FOLDER

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "cli/commands/flags.hpp"
#include "modrail/base/text.hpp"
#include "modrail/version.hpp"

namespace modrail::cli {
namespace {

struct FlagHelp {
  std::vector<std::string> names;  // With their dashes; an operand has one, without any.
  std::string value;               // What it takes, such as FILE or {a,b}; empty for a switch.
  std::string description;
  bool required = false;
};

struct CommandHelp {
  std::string name;
  std::string description;
  std::string footer;
  std::vector<FlagHelp> operands;
  std::vector<FlagHelp> flags;
  std::vector<CommandHelp> commands;
};

FlagHelp HelpOf(const CLI::Option& option) {
  FlagHelp help{.description = option.get_description(), .required = option.get_required()};
  if (option.get_positional()) help.names.push_back(option.get_name(true));
  for (const std::string& name : option.get_lnames()) help.names.push_back("--" + name);
  for (const std::string& name : option.get_snames()) help.names.push_back("-" + name);
  if (option.get_expected_max() == 0) return help;
  const std::string type = option.get_type_name();  // CLI11 writes "TYPE:CHECK".
  help.value = type.substr(0, type.find(':'));
  if (option.get_positional() && option.get_expected_max() > 1) help.names[0] += "...";
  return help;
}

CommandHelp HelpOf(const CLI::App& command) {
  CommandHelp help{command.get_name(), command.get_description(), command.get_footer()};
  for (const CLI::Option* option : command.get_options())
    (option->get_positional() ? help.operands : help.flags).push_back(HelpOf(*option));
  for (const CLI::App* each : command.get_subcommands(nullptr)) {
    if (!each->get_group().empty()) help.commands.push_back(HelpOf(*each));
  }
  return help;
}

CommandHelp DescribeCommandLine() {
  Arguments unused;
  CLI::App app;
  DefineCommandLine(app, unused);
  return HelpOf(app);
}

constexpr const char* kManualEnd = R"(.SH ENVIRONMENT
.TP
.B MODRAIL_LOG
The log, unless \-\-log names one. By default it is $XDG_STATE_HOME/modrail/log.db.
.TP
.B ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, OPENAI_API_KEY, OPENAI_BASE_URL
Where the models are, and the keys to them.
.SH SEE ALSO
The manual is in share/doc/modrail, beneath the prefix at which the program is installed.
)";

// `path` is the words that lead to the command, such as "modrail mod new".
using Visit = std::function<void(const std::string& path, const CommandHelp& command)>;

void ForEachCommand(const std::string& path, const CommandHelp& command, const Visit& visit) {
  visit(path, command);
  for (const CommandHelp& each : command.commands)
    ForEachCommand(Concat(path, " ", each.name), each, visit);
}

std::string Roff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}}) +
         "\n";
}

std::string ManualSection(std::string usage, const CommandHelp& command) {
  for (const FlagHelp& operand : command.operands) {
    const std::string name = absl::AsciiStrToUpper(operand.names[0]);
    usage += operand.required ? Concat(" ", name) : Concat(" [", name, "]");
  }
  std::string text = Concat(".SS ", Roff(usage), Roff(command.description));
  for (const FlagHelp& operand : command.operands)
    text += Concat(".TP\n.I ", Roff(absl::AsciiStrToUpper(operand.names[0])),
                   Roff(operand.description));
  for (const FlagHelp& flag : command.flags) {
    if (flag.names[0] != "--help")
      text += Concat(".TP\n.B ", Roff(Concat(absl::StrJoin(flag.names, ", "), " ", flag.value)),
                     Roff(flag.description));
  }
  return command.footer.empty() ? text : Concat(text, ".PP\n.EX\n", Roff(command.footer), ".EE\n");
}

std::string ManPage(const CommandHelp& program) {
  std::string page = ".TH MODRAIL 1 \"\" \"modrail " MODRAIL_VERSION
                     "\"\n.SH NAME\nmodrail \\- run an AI agent, and keep every step in a log\n"
                     ".SH SYNOPSIS\n.B modrail\n.I COMMAND\n[FLAG...]\n.SH COMMANDS\n";
  ForEachCommand(program.name, program, [&](const std::string& path, const CommandHelp& command) {
    page += ManualSection(path, command);
  });
  return page + kManualEnd;
}

// Empty unless the flag takes one of a few words.
std::string ChoicesOf(const FlagHelp& flag) {
  return flag.value.starts_with('{')
             ? absl::StrReplaceAll(flag.value, {{"{", ""}, {"}", ""}, {",", " "}})
             : "";
}

// A shell function, in words that bash and zsh share, which sets `offers` for the words before the
// cursor. If that is empty, files are offered.
std::string OffersFunction(const CommandHelp& program) {
  std::string paths;
  std::string choices;
  std::string commands;
  ForEachCommand(program.name, program, [&](const std::string& path, const CommandHelp& command) {
    std::string flags;
    for (const FlagHelp& flag : command.flags) {
      flags += flag.names[0] + " ";
      if (!flag.value.empty())
        choices += Concat("    '", path, " ", flag.names[0], "') offers='", ChoicesOf(flag),
                          "'; return ;;\n");
    }
    std::string names;
    for (const CommandHelp& each : command.commands) names += each.name + " ";
    paths += Concat(paths.empty() ? "'" : "|'", path, "'");
    commands += Concat("    '", path, "') offers='", names, "' flags='", flags, "' ;;\n");
  });
  return Concat(
      "_modrail_offers() {\n  local typed=$1 found=modrail word flags\n  shift\n"
      "  for word in \"$@\"; do\n    case \"$found $word\" in ",
      paths,
      ") found=\"$found $word\" ;; esac\n  done\n"
      "  case \"$found $word\" in\n",
      choices, "  esac\n  case $found in\n", commands,
      "  esac\n  if [[ $typed == -* ]]; then offers=$flags; fi\n}\n");
}

constexpr const char* kBashEnd = R"sh(
_modrail() {
  local offers typed=${COMP_WORDS[COMP_CWORD]}
  _modrail_offers "$typed" "${COMP_WORDS[@]:1:COMP_CWORD-1}"
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$typed")
}
complete -o default -F _modrail modrail
)sh";

constexpr const char* kZshEnd = R"sh(
local offers
_modrail_offers "${words[CURRENT]}" "${(@)words[2,CURRENT-1]}"
compadd -- ${=offers} || _files
)sh";

std::string FishCompletions(const CommandHelp& program) {
  std::string paths;
  std::string text;
  ForEachCommand(program.name, program, [&](const std::string& path, const CommandHelp& command) {
    paths += Concat(" '", path, "'");
    const auto add = [&](const std::string& what, const std::string& description) {
      text += Concat("complete -c modrail -n '__modrail_is ", path, "' ", what, " -d '",
                     absl::StrReplaceAll(description, {{"\\", "\\\\"}, {"'", "\\'"}}), "'\n");
    };
    for (const CommandHelp& each : command.commands) add("-f -a " + each.name, each.description);
    for (const FlagHelp& flag : command.flags) {
      const std::string takes = flag.value.empty() ? ""
                                : ChoicesOf(flag).empty()
                                    ? " -r"
                                    : Concat(" -x -a '", ChoicesOf(flag), "'");
      add(Concat("-l ", flag.names[0].substr(2), takes), flag.description);
    }
  });
  return Concat(
      "function __modrail_is\n  set -l found modrail\n  for word in (commandline -opc)\n"
      "    contains -- \"$found $word\"",
      paths, "; and set found \"$found $word\"\n  end\n  test $found = \"$argv\"\nend\n", text);
}

}  // namespace
}  // namespace modrail::cli

int main(int count, char** words) {
  using namespace modrail::cli;
  const CommandHelp program = DescribeCommandLine();
  const auto write = [&](const char* name, const std::string& text) {
    return (std::ofstream(modrail::Concat(words[1], "/", name)) << text << std::flush).good();
  };
  const bool written =
      count == 2 && write("modrail.1", ManPage(program)) &&
      write("modrail.bash", OffersFunction(program) + kBashEnd) &&
      write("modrail.zsh", "#compdef modrail\n" + OffersFunction(program) + kZshEnd) &&
      write("modrail.fish", FishCompletions(program));
  return written ? 0 : 1;
}
