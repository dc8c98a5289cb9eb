#include "views/runners.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "rules/programs.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail {
namespace {

// With any folder and version, as in /usr/bin/python3.12.
const RE2& Interpreters() {
  static const RE2 names(
      R"((?i)(.*/)?()"
      "(a|ba|da|z|k|mk|pdk|c|tc|fi|rba|ya|xon|elvi)?sh|nu|pwsh|powershell|cmd|busybox|toybox|"
      "(i|b|micro)?python[dw]?|py|pypy|jython|jupyter(-.*)?|node(js|mon)?|deno|bun|tsx|ts-node|zx|"
      "vite-node|babel-node|qjs|perl|raku|j?ruby|irb|rails|php|lua(jit)?|tclsh|wish|expect|"
      "r|rscript|julia|octave|matlab|java|jshell|jbang|groovy|kotlinc?|scala(-cli)?|clj|clojure|bb|"
      "dotnet-script|mono|swift|dart|elixir|iex|erl|escript|ghci|runghc|runhaskell|ocaml|utop|"
      "sbcl|guile|racket|osascript|[gmn]?awk|g?sed|ed|ex|n?vim?|emacs(client)?|dc|m4|gnuplot|"
      "i?pdb|pudb|jiti|tsm|tsimp|tsnd|ts-node-.*|esno|esr|tcc|cling|"
      "gdb|lldb|sqlite|duckdb|psql|mysql|mariadb|mongo(sh)?|redis-cli|wasmtime|wine"
      R"()[\d.]*(\.exe)?)");
  return names;
}

// A database's client, or any other program whose name says that it takes statements.
bool TakesStatements(const std::string& program, shell::Words arguments) {
  static const RE2 names(
      R"((?i)[\w-]*(sql[\w-]*|cli|client|sh|shell|repl)|clickhouse.*|cockroach|influx|iredis|bq|)"
      "trino|presto|beeline|hive|pg_restore");
  static const RE2 statement(
      R"((?is)(-\S+=)?\s*(select|insert|update|delete|drop|alter|create|truncate|grant)\s.*)");
  return RE2::FullMatch(program, names) || rules::AnyWord(arguments, statement);
}

// A program that is given a script is taken to run it, unless it is known to move, check or test
// it.
bool IsGivenScript(const std::string& program, shell::Words arguments) {
  static const RE2 script(
      R"((?i).*\.(py|ipynb|[cm]?[jt]s|[jt]sx|rb|pl|php|lua|(ba|z)?sh|bats|ps1|[sc]ql|cmake|exs|r|)"
      "jl|tcl|scm|lisp|el|clj|groovy|kts|fsx|csx|nims?|awk|jar|wasm)");
  static const RE2 handles(
      "git|cp|mv|touch|chmod|tee|rg|file|ruff|black|isort|flake8|pylint|mypy|pyright|pytest|tsc|"
      "eslint|prettier|biome|jest|vitest|mocha|rubocop|rspec|phpunit|phpstan|shellcheck|shfmt");
  static const RE2 checks("test|lint|check|fmt|format");
  return rules::AnyWord(arguments, script) && !RE2::FullMatch(program, handles) &&
         !RE2::FullMatch(arguments[0].text, checks);
}

// Beside the wrappers that the rules see through.
bool StartsOtherPrograms(const std::string& program) {
  static const RE2 names(
      R"(eval|source|\.|exec|command|builtin|trap|alias|export|declare|typeset|local|set|let|)"
      "enable|fc|coproc|env|xargs|parallel|watch|entr|watchexec|hyperfine|perf|ltrace|time|timeout|"
      "sudo|doas|su|sg|pkexec|gosu|runuser|script|screen|tmux|at|batch|crontab|launchctl|"
      "ssh|sshpass|mosh|rsh|scp|sftp|telnet|nc|ncat|netcat|socat|ansible(-.*)?|"
      "npx|pnpx|bunx|uvx|pipx|corepack|dotenv|cross-env|concurrently|direnv|nix(-.*)?|"
      "bwrap|firejail|proot|fakeroot|xvfb-run|open|xdg-open|wsl|"
      "modrail|claude|codex|gemini|aider");
  return RE2::FullMatch(program, names);
}

bool HasRunningSubcommand(const std::string& program, shell::Words arguments) {
  static const RE2 runs(
      "run|run-script|exec(:.*)?|execute|eval|x|dlx|shell|repl|console|attach|debug|ssh|foreach|"
      "tool|sql|query");
  // Their `run` takes the name of one of the project's own scripts or checks.
  static const RE2 runs_own("npm|pnpm|yarn|vitest|cypress|golangci-lint|pre-commit");
  static const RE2 of_git("-c|-x|-u|-O.*|config|filter-branch|difftool|mergetool|ext::.*");
  static const RE2 of_forge("api|alias|extension|codespace");
  static const RE2 of_packages("create|init|explore");
  if (RE2::FullMatch(program, runs_own) && !arguments.empty() && arguments[0].text == "run")
    arguments = arguments.subspan(1);
  // With `push`, -u only sets the upstream.
  const bool pushes = !arguments.empty() && arguments[0].text == "push";
  const auto is_git_hazard = [&](const shell::Word& word) {
    return RE2::FullMatch(word.text, of_git) && !(pushes && word.text == "-u");
  };
  return rules::AnyWord(arguments, runs) ||
         (program == "git" && std::ranges::any_of(arguments, is_git_hazard)) ||
         ((program == "gh" || program == "glab") && rules::AnyWord(arguments, of_forge)) ||
         (RE2::FullMatch(program, runs_own) && rules::AnyWord(arguments, of_packages));
}

bool HasRunningOption(const std::string& program, shell::Words arguments) {
  static const RE2 runs(
      "-[ce]|-I|--?(exec|execdir|ok|okdir|toolexec|eval|command|cmd|script|shell|script-shell|pre|"
      "rsh|require|import|loader|plugin|config|config-env|upload-pack|receive-pack|exec-path|"
      "execute|query|sql|"
      "exec-batch|to-command|checkpoint-action|(use-)?compress-program|node-options)(=.*)?");
  static const RE2 of_builders("-[fE].*|--(file|makefile|justfile).*|[^-].*=.*");
  static const RE2 of_finders("-[xX]");
  static const RE2 of_cmake("-[PEC].*");
  static const RE2 of_compilers("-run");  // That of `go test` chooses tests.
  return rules::AnyWord(arguments, runs) ||
         (program == "cmake" && rules::AnyWord(arguments, of_cmake)) ||
         (program != "go" && rules::AnyWord(arguments, of_compilers)) ||
         ((program == "make" || program == "just") && rules::AnyWord(arguments, of_builders)) ||
         ((program == "fd" || program == "fdfind") && rules::AnyWord(arguments, of_finders));
}

}  // namespace

bool MayRunGivenCode(shell::Words words, bool is_fed) {
  static const RE2 filters(
      "sort|uniq|jq|column|nl|tac|rev|paste|comm|fold|xxd|base64|(md5|sha\\d+)sum");
  static const RE2 compresses("--co.*");
  const std::string program = shell::ProgramOf(words);
  if (RE2::FullMatch(program, filters))
    return program == "sort" && rules::AnyWord(words, compresses);
  // Whatever else reads its input may take that for code, and a rule on the command is none on
  // that.
  return is_fed || rules::AnyWord(words, Interpreters()) || StartsOtherPrograms(program) ||
         !shell::InnerCommands(words).empty() || !shell::InnerScripts(words).empty() ||
         rules::NeedsExactRule({words.begin(), words.end()}) ||
         TakesStatements(program, words.subspan(1)) || IsGivenScript(program, words.subspan(1)) ||
         HasRunningSubcommand(program, words.subspan(1)) ||
         HasRunningOption(program, words.subspan(1));
}

bool ToolMayRunGivenCode(const std::string& tool, const Json& input) {
  static const RE2 word_start("([a-z])([A-Z])");
  static const RE2 runs(
      "(^|[_-])(exec|execute|eval|evaluate|run|spawn|shell|bash|sh|terminal|command|cmd|process|"
      "script|repl|python|node|js|javascript|sql|ssh|agent|task|skill)($|[_-])");
  static const RE2 holds_code(
      "(?i)(command|cmd|code|script|sql|expression|function|program|argv)s?");
  std::string name = tool;
  RE2::GlobalReplace(&name, word_start, "\\1_\\2");
  if (RE2::PartialMatch(absl::AsciiStrToLower(name), runs)) return true;
  for (auto member = input.begin(); input.is_object() && member != input.end(); ++member) {
    if (RE2::FullMatch(member.key(), holds_code)) return true;
  }
  return false;
}

}  // namespace modrail
