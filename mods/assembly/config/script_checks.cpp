// Finds the reasons why a command hook cannot start, without starting it.

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/hook_checks.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::size_t kScriptBytesMax = 1024 * 1024;  // A larger file is taken for a program.

using Words = std::vector<std::string>;
using Flaw = std::optional<std::string>;

bool IsShellName(const std::string& program) {
  static const RE2 shell_name("(.*/)?(ba|da|z|k)?sh");
  return RE2::FullMatch(program, shell_name);
}

// The words of the command, if it is one simple command with nothing left to expand that matters.
std::vector<std::string> WordsOf(const Loaded& loaded, const hooks::Hook& hook) {
  if (hook.arguments) return *hook.arguments;
  static const RE2 bare(R"(\$(CLAUDE_\w+|HOME)\b)");
  std::string text = hook.command;
  RE2::GlobalReplace(&text, bare, R"(${\1})");
  Variables variables = hook.environment;
  variables["HOME"] = loaded.places.home;
  variables.emplace("CLAUDE_PLUGIN_ROOT", "");  // As the shell would have it.
  const auto script = shell::Parse(Expand(text, variables, false));
  std::vector<std::string> words;
  if (!script || script->commands.size() != 1) return words;
  for (const shell::Word& word : script->commands[0].words) {
    if (word.dynamic() || word.pattern) break;
    words.push_back(word.raw.starts_with("~/") ? loaded.places.home.string() + word.text.substr(1)
                                               : word.text);
  }
  return words;
}

Flaw FlawOfInterpreter(const Loaded& loaded, const std::string& first_line) {
  if (first_line.ends_with('\r')) return "it has CRLF line ends; save it with LF";
  const Words words =
      absl::StrSplit(first_line.substr(2), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.empty()) return std::nullopt;
  if (access((loaded.root / words[0]).c_str(), X_OK) != 0)
    return Concat("its interpreter ", words[0], " is not there; mend its first line");
  const bool splits = words.size() > 2 && words[1] == "-S";
  if (!words[0].ends_with("/env") || words.size() == 1) return std::nullopt;
  if (words.size() > 2 && !words[1].starts_with('-'))
    return "env takes the rest of its first line for one name; write env -S";
  const std::string& program = words[splits ? 2 : 1];
  if (program.starts_with('-') || program.find('=') != std::string::npos ||
      IsOnPath(loaded, program))
    return std::nullopt;
  return Concat("its interpreter ", program, " is not on PATH; install it");
}

// `interpreter` is empty for a script that is started by its own name.
Flaw FlawOfText(const Loaded& loaded, const hooks::Hook& hook, const std::string& text,
                const std::string& interpreter) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return "it is UTF-16; save it as UTF-8";
  if (text.find('\0') != std::string::npos || (!interpreter.empty() && !IsShellName(interpreter)))
    return std::nullopt;
  if (interpreter.empty() && WithoutBom(text).size() < text.size())
    return "it begins with a byte-order mark; save it without";
  const std::string first_line = text.substr(0, text.find('\n'));
  const bool names_interpreter = interpreter.empty() && text.starts_with("#!");
  if (Flaw flaw = names_interpreter ? FlawOfInterpreter(loaded, first_line) : std::nullopt)
    return flaw;
  if (interpreter.empty() && !names_interpreter && hook.arguments)
    return "its first line names no interpreter; add one such as #!/bin/sh";
  // A shell takes the carriage return for a part of the line's last word, even in "exit 2".
  if ((!names_interpreter || IsShellName(first_line.substr(first_line.find_last_of("/ ") + 1))) &&
      text.find("\r\n") != std::string::npos)
    return "it has CRLF line ends; save it with LF";
  return std::nullopt;
}

Flaw FlawOfScript(const Loaded& loaded, const hooks::Hook& hook, const std::string& name,
                  const std::string& interpreter) {
  const fs::path file = loaded.root / name;
  std::error_code ignored;
  if (!fs::exists(file, ignored)) {
    const bool split =
        !hook.arguments && std::ranges::any_of(hook.environment, [&](const auto& each) {
          return each.second.starts_with(name + " ");
        });
    return Concat(
        "the script ", name, " does not exist; ",
        split ? "its path has a space, so put the variable in double quotes" : "mend the path");
  }
  if (interpreter.empty() && access(file.c_str(), X_OK) != 0)
    return Concat("the script ", name, " is not executable; chmod +x it");
  Flaw flaw;
  if (interpreter.empty() && fs::is_directory(file, ignored)) flaw = "it is a folder";
  if (access(file.c_str(), R_OK) != 0) flaw = "it cannot be read; chmod +r it";
  if (const auto text = ReadFile(file, kScriptBytesMax, {}))
    flaw = FlawOfText(loaded, hook, text.value(), interpreter);
  return flaw ? Flaw(Concat("the script ", name, " cannot start: ", *flaw)) : std::nullopt;
}

Flaw FlawOfCommand(const Loaded& loaded, const hooks::Hook& hook, const Words& words) {
  static const RE2 interpreter(
      R"((ba|da|z|k)?sh|python[\d.]*|node|bun|deno|tsx|ruby|perl|uvx?|npx)");
  static const RE2 script_name(R"([^-].*\.((ba)?sh|py|[mc]?[jt]s|rb|pl))");
  const std::string& program = words[0];
  const bool sources = !hook.arguments && (program == "." || program == "source");
  if (program.find('/') != std::string::npos) {
    if (Flaw flaw = FlawOfScript(loaded, hook, program, "")) return flaw;
  } else if ((hook.arguments || !IsShellBuiltin(program)) && !IsOnPath(loaded, program)) {
    return Concat("the program ", program, " is not on PATH; install it, or give its path");
  }
  if (!sources && !RE2::FullMatch(fs::path(program).filename().string(), interpreter))
    return std::nullopt;
  const auto script = std::find_if(words.begin() + 1, words.end(), [&](const std::string& word) {
    return word == "-c" || word == "-e" || word.starts_with('/') ||
           RE2::FullMatch(word, script_name);
  });
  if (script == words.end() || script->starts_with('-')) return std::nullopt;
  return FlawOfScript(loaded, hook, *script, sources ? "bash" : program);
}

}  // namespace

bool IsOnPath(const Loaded& loaded, const std::string& program) {
  const Words folders = absl::StrSplit(loaded.Variable("PATH"), ':');
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return access((loaded.root / folder / program).c_str(), X_OK) == 0;
  });
}

bool IsShellBuiltin(const std::string& program) {
  static const RE2 builtin(
      R"([:.[]|\[\[|alias|builtin|cd|command|declare|echo|eval|exec|exit|export|false|hash|kill|let|)"
      "local|mapfile|printf|pwd|read|return|set|shift|shopt|source|test|time|trap|true|type|ulimit|"
      "umask|unset|wait|break|continue|disown|getopts|jobs|popd|pushd|readarray|readonly|typeset");
  return RE2::FullMatch(program, builtin);
}

Flaw FlawOfArguments(const Loaded& loaded, const Words& arguments) {
  return FlawOfCommand(loaded, {.arguments = arguments}, arguments);
}

void CheckScript(const Loaded& loaded, const hooks::Hook& hook, const Node& node) {
  static const RE2 single_quoted(R"(^[^']*('[^']*'[^']*)*'\$\{CLAUDE_\w+\}/)");
  if (!hook.arguments && RE2::PartialMatch(hook.command, single_quoted) &&
      hook.command.find('"') == std::string::npos) {
    return node.Warn("the shell does not expand a variable in single quotes; use double quotes");
  }
  const Words words = WordsOf(loaded, hook);
  if (Flaw flaw = words.empty() ? std::nullopt : FlawOfCommand(loaded, hook, words))
    node.Warn(std::move(*flaw));
}

}  // namespace modrail::mods::config
