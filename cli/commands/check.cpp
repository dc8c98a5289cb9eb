#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/mcp_servers.hpp"
#include "modrail/persistence/sqlite_store.hpp"
#include "modrail/runner.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

void PrintByFile(const std::vector<mods::ActiveEntry>& active) {
  std::vector<std::string> files;
  for (const mods::ActiveEntry& entry : active) {
    if (std::ranges::count(files, entry.file) == 0) files.push_back(entry.file);
  }
  for (const std::string& file : files) {
    PrintResult("From " + OneLine(file, 1000) + ":\n");
    for (const mods::ActiveEntry& entry : active) {
      if (entry.file == file)
        PrintResult(absl::StrFormat("  %-8s %s\n", entry.kind, OneLine(entry.text, 300)));
    }
  }
}

struct Findings {
  std::vector<mods::ActiveEntry> active;
  std::vector<mods::Problem> problems;
  std::int64_t handlers = 0;
};

// The mod registers, in a session that is thrown away, and is told of no event.
Task<> TryMod(Mod mod, std::string file, Findings& findings) {
  const Mod silencer{"check", [](Registrar& on, const Json&) {
                       on.Event<SessionOpen>([](const SessionOpen&) { return Observed(); });
                     }};
  const Runner runner(co_await asio::this_coro::executor,
                      {OpenSqliteStore(":memory:").value(), {silencer, std::move(mod)}});
  Result<Session> session = co_await runner.Open({.settings = {.external = true}});
  if (session) {
    (void)co_await session.value().Close();
  } else {
    findings.problems.push_back(
        {std::move(file), "", mods::Problem::Level::kError, session.error().message});
  }
}

// For a mod in C++, whose handlers nobody else tells of.
RegisterFunction Counting(RegisterFunction function, Findings& findings) {
  return [function = std::move(function), &findings](Registrar& on, const Json& options) {
    function(on, options);
    findings.handlers += on.handlers();
  };
}

// The configuration has that warning already, with its line, unless the event's name is computed.
bool WasFoundInText(const mods::HandlerNote& note, const Findings& findings) {
  const std::string message =
      Concat(note.text.substr(0, note.text.find(' ')), " ", note.warning.value_or(""));
  return std::ranges::count(findings.problems, message, &mods::Problem::message) != 0;
}

Task<> TryModFile(mods::ModFile file, Findings& findings) {
  const std::string path = file.path;
  file.on_handler = [&](const mods::HandlerNote& note) {
    ++findings.handlers;
    findings.active.push_back({"handler", note.text, path});
    if (note.warning && !WasFoundInText(note, findings))
      findings.problems.push_back({path, note.text, mods::Problem::Level::kWarning, *note.warning});
  };
  Mod mod = mods::LoadMod(std::move(file));
  if (path.ends_with(".so")) {
    mod.load = [load = mod.load, &findings](const SessionInfo& session,
                                            const Json& options) -> Task<Result<RegisterFunction>> {
      BOOST_OUTCOME_CO_TRY(RegisterFunction function, co_await load(session, options));
      co_return Counting(std::move(function), findings);
    };
  }
  co_await TryMod(std::move(mod), path, findings);
}

// Loading a mod runs its code, so those of an untrusted project are only listed.
Task<Findings> Examine(const Arguments& arguments, const mods::Configuration& configuration,
                       bool trusted) {
  Findings findings{configuration.Active(), configuration.problems()};
  findings.handlers = std::ranges::count(findings.active, "hook", &mods::ActiveEntry::kind);
  configuration.Examine(findings.active, findings.problems);
  mods::McpServers(configuration).CheckLogins(findings.active, findings.problems);
  for (Mod mod : arguments.linked_mods) {
    findings.active.push_back({"mod", mod.name, "this program"});
    if (mod.register_function) mod.register_function = Counting(mod.register_function, findings);
    co_await TryMod(std::move(mod), "this program", findings);
  }
  for (const mods::ModFile& file : configuration.mod_files()) {
    if (trusted) {
      co_await TryModFile(file, findings);
    } else {
      findings.problems.push_back({file.path, "", mods::Problem::Level::kWarning,
                                   "was not loaded, as the project is not trusted; pass --trust"});
    }
  }
  co_return findings;
}

std::string Counted(std::int64_t count, const char* noun) {
  return Concat(count, " ", noun, count == 1 ? "" : "s");
}

Task<Result<int>> CheckCommand(Arguments arguments) {
  const std::filesystem::path root = std::filesystem::current_path();
  const auto configuration = LoadQuietly(root, Override({}, arguments).flags);

  const auto untrusted = arguments.trust || WasTrusted(root) ? std::vector<std::string>()
                                                             : configuration.needs_trust();
  const auto [active, problems, hooks] =
      co_await Examine(arguments, configuration, untrusted.empty());
  const auto errors =
      std::ranges::count(problems, mods::Problem::Level::kError, &mods::Problem::severity);
  if (arguments.json) {
    PrintJson({{"handlers", hooks},
               {"problems", ToJson(problems)},
               {"active", ToJson(active)},
               {"needs_trust", untrusted}});
  } else {
    PrintByFile(active);
    for (const mods::Problem& problem : problems) PrintResult(ProblemInWords(problem));
    if (!untrusted.empty())
      PrintResult(Printable(
          "Needs --trust, or a yes on a terminal, for: " + absl::StrJoin(untrusted, "; ") + "\n"));
    PrintResult(Concat(
        Counted(hooks, "hook"), ", ", Counted(std::ssize(problems) - errors, "warning"), ", ",
        Counted(errors, "error"), errors > 0 ? "; run would refuse to start\n" : "\n"));
  }
  co_return errors > 0 ? kExitUsage : kExitDone;
}

}  // namespace

void DefineCheck(CLI::App& app, Arguments& arguments) {
  CLI::App& check =
      AddCommand(app, arguments, "check", CheckCommand,
                 "List the mods, hooks, rules and servers in force here, and what can never work",
                 "Example:\n  modrail check --plugin-dir my-plugin");
  AddConfigurationFlags(check, arguments);
  AddEnvironmentFlag(check, arguments);
  check.add_flag("--json", arguments.json, "Print one JSON object");
}

}  // namespace modrail::cli
