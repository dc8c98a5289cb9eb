// `import` and `export`.
#include "cli/commands/flags.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "server/adoption.hpp"
#include "snapshots/upkeep/copies.hpp"

namespace modrail::cli {

namespace {

Task<Result<int>> ImportCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/true));
  ImportReport report;
  report.take_line = [stores = StoresOf(*store)](const Json& line) -> Result<bool> {
    try {
      return snapshots::ImportSnapshots(stores, line);
    } catch (const ResultError& error) {
      return Error{error.code(), Concat("its snapshots were not imported: ", error.what())};
    }
  };
  for (const std::string& path : arguments.paths) {
    BOOST_OUTCOME_CO_TRY(co_await Import(*store, path, report));
  }
  for (const std::string& id : report.sessions) {
    BOOST_OUTCOME_CO_TRY(co_await server::AdoptOpenRun(*store, id));
  }
  for (const std::string& problem : report.problems)
    PrintDiagnostic(Printable("modrail: " + problem + "\n"));
  if (arguments.json) {
    PrintJson({{"files", report.files},
               {"sessions", report.sessions.size()},
               {"session_ids", report.sessions},
               {"subagents", report.subagents.size()},
               {"records", report.records},
               {"replies", report.replies},
               {"tool_calls", report.tool_calls},
               {"usage", ToJson(report.usage)},
               {"known_lines", report.known_lines},
               {"skipped_lines", report.skipped_lines},
               {"broken_lines", report.broken_lines},
               {"problems", report.problems}});
  } else {
    PrintResult(Concat(
        "Files read: ", report.files, ". Sessions added or extended: ", report.sessions.size(),
        ", and subagents: ", report.subagents.size(), ".\nNew replies: ", report.replies,
        ", tool calls: ", report.tool_calls, ", output tokens: ", report.usage.output_tokens,
        ".\nLines imported before: ", report.known_lines, ". Lines skipped: ", report.skipped_lines,
        ", of which no JSON: ", report.broken_lines, ".\n"));
  }
  co_return report.problems.empty() ? kExitDone : kExitFailed;
}

Task<Result<int>> ExportCommand(std::shared_ptr<const bool> lacks_files, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  // The snapshots go before the closing line.
  std::optional<Json> last;
  BOOST_OUTCOME_CO_TRY(co_await ExportSession(*store, arguments.session_id, [&](const Json& line) {
    if (const auto earlier = std::exchange(last, line)) PrintJson(*earlier);
  }));
  if (!*lacks_files && co_await snapshots::ExportSnapshots(*store, StoresOf(*store),
                                                           arguments.session_id, PrintJson))
    PrintDiagnostic("The export holds the project's files too. --no-files leaves them out.\n");
  PrintJson(*last);
  co_return kExitDone;
}

}  // namespace

void DefineExchange(CLI::App& app, Arguments& arguments) {
  CLI::App& import = AddCommand(app, arguments, "import", ImportCommand,
                                "Add Claude Code's transcripts, or an export, to the log",
                                "Example:\n  modrail import ~/.claude/projects");
  import.add_option("paths", arguments.paths, "Files or folders")->required();
  import.add_flag("--json", arguments.json, "Print JSON");
  const auto lacks_files = std::make_shared<bool>(false);
  AddSessionCommand(app, arguments, "export", std::bind_front(ExportCommand, lacks_files),
                    "Print a session and its subagents as JSON Lines", "export fix > fix.jsonl")
      .add_flag("--no-files", *lacks_files, "Leave out the snapshots of the project's files");
}

}  // namespace modrail::cli
