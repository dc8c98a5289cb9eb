// What `check` looks for, and a run does not: it takes longer, or it is less sure.

#include <absl/strings/str_join.h>

#include <deque>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/hook_checks.hpp"
#include "platform/files.hpp"

namespace modrail::mods {
namespace config {
namespace {

constexpr std::size_t kSubfoldersMax = 20'000;
constexpr std::size_t kNeedyScriptBytesMax = 1024 * 1024;

// What the scripts of one hook or command ask of the machine.
class Needs {
 public:
  Needs(const Loaded& loaded, Variables given) : loaded_(loaded), given_(std::move(given)) {}

  void ReadShell(const std::string& text, bool is_file = false) {
    const auto script = shell::Parse(text);
    if (!script) return;
    NoteFunctions(script->steps);
    for (const shell::SimpleCommand& command : script->commands) {
      for (const auto& list : {command.assigned, command.exported}) {
        for (const shell::Assignment& each : list) provided_.insert(each.name);
      }
      if (!command.words.empty()) NoteProgram(command.words);
      for (const shell::Word& word : command.words) NoteWord(word, is_file);
    }
  }

  void Report(const std::string& file, const std::string& place, std::vector<ActiveEntry>& active,
              std::vector<Problem>& problems) const {
    const auto warn = [&](std::string message) {
      const auto is_same = [&](const Problem& each) {
        return each.file == file && each.message == message;
      };
      if (std::ranges::none_of(problems, is_same))
        problems.push_back({file, place, Problem::Level::kWarning, std::move(message)});
    };
    for (const std::string& program : programs_) {
      const std::string missing = Concat("the program ", program, " is not on PATH");
      const auto is_told = [&](const Problem& each) {
        return each.file == file && each.message.starts_with(missing);
      };
      if (!provided_.contains(program) && !IsOnPath(loaded_, program) &&
          std::ranges::none_of(problems, is_told))
        warn(missing + "; install it");
    }
    for (const std::string& script : absent_)
      warn(Concat("the script ", script, " does not exist; mend the path"));
    for (const std::string& name : variables_) {
      if (!provided_.contains(name) && !given_.contains(name) && loaded_.Variable(name).empty())
        warn(Concat("the variable ", name, " is not set; set it"));
    }
    for (const std::string& script : reaching_out_) {
      const ActiveEntry entry{"needs", "perhaps the network, for " + script, file};
      if (std::ranges::count(active, entry) == 0) active.push_back(entry);
    }
  }

 private:
  void NoteFunctions(const std::vector<shell::Step>& steps) {
    for (const shell::Step& step : steps) {
      provided_.insert(step.name);
      NoteFunctions(step.steps);
    }
  }

  // A script that looks for a program, or reads a variable in, knows what to do without it.
  void NoteProgram(const std::vector<shell::Word>& words) {
    static const RE2 plain(R"([\w][\w.+-]*)");
    static const RE2 provides("command|which|type|hash|read|local|declare|readonly");
    const std::string& program = words[0].text;
    if (RE2::FullMatch(program, plain) && !IsShellBuiltin(program)) programs_.insert(program);
    if (!RE2::FullMatch(program, provides)) return;
    for (const shell::Word& word : words)
      provided_.insert(word.text.substr(0, word.text.find('=')));
  }

  // Within a file, most variables that nothing sets are optional. A credential seldom is.
  void NoteWord(const shell::Word& word, bool is_file) {
    static const RE2 credential(R"([A-Z0-9_]*(KEY|TOKEN|SECRET|PASSWORD|URL|WEBHOOK))");
    static const RE2 of_the_shell(
        "CLAUDE_.*|BASH.*|PWD|OLDPWD|PPID|RANDOM|SECONDS|E?UID|OSTYPE|"
        "HOSTNAME|TMPDIR|USER|ARGUMENTS|[^A-Z].*");
    std::string text;
    for (const shell::Piece& piece : word.pieces) {
      const bool is_variable = piece.kind == shell::Piece::Kind::kVariable;
      text += is_variable && given_.contains(piece.text) ? given_.at(piece.text) : piece.text;
      if (is_variable && (is_file ? RE2::FullMatch(piece.text, credential)
                                  : !RE2::FullMatch(piece.text, of_the_shell)))
        variables_.insert(piece.text);
    }
    if (given_.contains("CLAUDE_PLUGIN_ROOT") && IsWithin(text, given_.at("CLAUDE_PLUGIN_ROOT")))
      ReadScript(text);
  }

  void ReadScript(const fs::path& file) {
    static const RE2 of_a_shell(R"(^#!.*\b(ba|da|z|k)?sh\b)");
    static const RE2 of_a_script(R"(\.(sh|py|[mc]?[jt]s))");
    static const RE2 reaches_out(
        R"((?m)^[^#\n]*\b((pip3?|npm|bun)\W{1,4}install\b|(curl|wget|npx|uvx) |urllib\.request|)"
        R"(requests\.(get|post)|fetch\())");
    if (!seen_.insert(file).second) return;
    const auto text = ReadFile(file, kNeedyScriptBytesMax, {});
    if (std::error_code ignored;
        RE2::FullMatch(file.extension().string(), of_a_script) && !fs::exists(file, ignored))
      absent_.insert(file);
    if (!text) return;
    if (RE2::PartialMatch(text.value(), reaches_out)) reaching_out_.insert(file.filename());
    if (file.extension() == ".sh" || RE2::PartialMatch(text.value(), of_a_shell))
      ReadShell(text.value(), true);
  }

  const Loaded& loaded_;
  Variables given_;
  std::set<fs::path> seen_;
  std::set<std::string> programs_;
  std::set<std::string> variables_;
  std::set<std::string> provided_;
  std::set<std::string> reaching_out_;
  std::set<std::string> absent_;
};

std::string ShellLineOf(const hooks::Hook& hook) {
  if (!hook.arguments) return hook.command;
  std::string line;
  for (const std::string& word : *hook.arguments) {
    if (word.find('\'') == std::string::npos) line += Concat("'", word, "' ");
  }
  return line;
}

void ExamineHook(const Loaded& loaded, const hooks::Hook& hook, std::vector<ActiveEntry>& active,
                 std::vector<Problem>& problems) {
  Needs needs(loaded, hook.type == "http" ? Variables() : hook.environment);
  if (hook.type == "command" && !hook.in_environment) needs.ReadShell(ShellLineOf(hook));
  for (const auto& [name, value] : hook.type == "http" ? hook.environment : Variables())
    needs.ReadShell(": $" + name);
  needs.Report(hook.file, Concat("hooks.", hook.event->name), active, problems);
}

void ExamineCommand(const Loaded& loaded, const commands::SlashCommand& command,
                    const Plugin& plugin, std::vector<ActiveEntry>& active,
                    std::vector<Problem>& problems) {
  Variables given = plugin.Exported();
  for (const std::string& name : command.argument_names) given[name];
  Needs needs(loaded, std::move(given));
  for (const std::string& call : commands::ShellCallsOf(command.body)) {
    needs.ReadShell(call);
    active.push_back({"runs", call, command.file});
  }
  needs.Report(command.file, "", active, problems);
}

void ExamineServer(const Loaded& loaded, const mcp::Server& server,
                   std::vector<ActiveEntry>& active, std::vector<Problem>& problems) {
  static const RE2 elsewhere(R"(^\w+://(?:[^@/]*@)?([^/?#]+))");
  static const RE2 fetches("np[mx]|bunx?|pnp[mx]|yarn|deno|uvx?|pipx|docker|podman");
  if (std::string host; RE2::PartialMatch(server.url, elsewhere, &host))
    active.push_back({"needs", Concat("to reach ", host, ", for ", server.name), server.file});
  if (server.command.arguments.empty() || server.in_environment) return;
  const std::string& program = server.command.arguments[0];
  if (RE2::FullMatch(program, fetches))
    active.push_back(
        {"needs", Concat("perhaps the network, for what ", program, " fetches for ", server.name),
         server.file});
  if (const auto flaw = FlawOfArguments(loaded, server.command.arguments))
    problems.push_back({server.file, server.name, Problem::Level::kWarning, *flaw});
}

// The nearest come first. Hidden folders, installed packages and links are left out.
void ListSubfolders(const Loaded& loaded, std::vector<ActiveEntry>& active) {
  std::deque<fs::path> folders{loaded.root};
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (i == kSubfoldersMax) {
      active.push_back(
          {"note",
           Concat("only ", kSubfoldersMax, " subfolders were searched for instructions and skills"),
           loaded.root});
      return;
    }
    std::set<fs::path> within;
    bool may_have_any = false;
    std::error_code ignored;
    for (fs::directory_iterator each(folders[i], ignored), end; each != end;
         each.increment(ignored)) {
      const std::string name = each->path().filename();
      may_have_any = may_have_any || name.starts_with('.') || name.ends_with(".md");
      if (!name.starts_with('.') && name != "node_modules" && !each->is_symlink(ignored) &&
          each->is_directory(ignored))
        within.insert(each->path());
    }
    folders.insert(folders.end(), within.begin(), within.end());
    if (i == 0 || !may_have_any) continue;
    for (const instructions::Listed& each :
         instructions::ListFilesIn(loaded.instructions, folders[i])) {
      active.push_back(each.is_left_out
                           ? ActiveEntry{"off", "these instructions, as " + each.words, each.file}
                           : ActiveEntry{"instructions",
                                         each.words + ", once a file in its folder is touched",
                                         each.file});
    }
    ListSkillsIn(loaded, folders[i], active);
  }
}

}  // namespace
}  // namespace config

void Configuration::Examine(std::vector<ActiveEntry>& active,
                            std::vector<Problem>& problems) const {
  const config::Loaded& loaded = *loaded_;
  for (const config::Plugin& plugin : loaded.plugins) {
    for (const hooks::Hook& hook : loaded.hooks.hooks) {
      if (IsWithin(hook.file, plugin.root)) config::ExamineHook(loaded, hook, active, problems);
    }
    for (const commands::SlashCommand& command : loaded.commands) {
      if (command.plugin == plugin.name && command.runs_shell)
        config::ExamineCommand(loaded, command, plugin, active, problems);
    }
    for (const mcp::Server& server : loaded.servers) {
      if (server.plugin == plugin.name) config::ExamineServer(loaded, server, active, problems);
    }
  }
  config::ListSubfolders(loaded, active);
}

}  // namespace modrail::mods
