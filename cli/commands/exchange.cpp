// `import` and `export`.
#include "cli/commands/flags.hpp"
#include "cli/history_places.hpp"
#include "cli/session_files.hpp"
#include "cli/terminal/progress.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "server/adoption.hpp"
#include "snapshots/upkeep/copies.hpp"

namespace modrail::cli {

namespace {

// Says where it has looked, and gives the places that have something.
Result<std::vector<HistoryPlace>> FindHistories(bool is_quiet) {
  BOOST_OUTCOME_TRY(std::vector<HistoryPlace> places, LookForHistories());
  std::string words;
  std::string folders;
  for (const HistoryPlace& place : places) {
    words += Concat(place.name, ": ", place.files == 0 ? "no" : Concat(place.files),
                    place.files == 1 ? " file in " : " files in ", place.folder.native(), "\n");
    folders += Concat(folders.empty() ? " in " : ", ", place.folder.native());
  }
  std::erase_if(places, [](const HistoryPlace& place) { return place.files == 0; });
  if (places.empty())
    return Error{ErrorCode::kNotFound,
                 Concat("there is no history of Claude Code, Codex or Gemini CLI", folders,
                        "; name a file or a folder")};
  if (!is_quiet) PrintResult(Printable(words));
  return places;
}

Json ImportToJson(const ImportReport& report, const std::vector<HistoryPlace>& places) {
  Json found = Json::array();
  for (const HistoryPlace& place : places)
    found.push_back(
        {{"program", place.program}, {"path", place.folder.native()}, {"files", place.files}});
  return {{"found", found},
          {"files", report.files},
          {"files_by_program", report.files_by_program},
          {"sessions", report.sessions.size()},
          {"session_ids", report.sessions},
          {"subagents", report.subagents.size()},
          {"records", report.records},
          {"replies", report.replies},
          {"tool_calls", report.tool_calls},
          {"refused_calls", report.refused_calls},
          {"maybe_refused_calls", report.maybe_refused_calls},
          {"usage", ToJson(report.usage)},
          {"known_lines", report.known_lines},
          {"skipped_lines", report.skipped_lines},
          {"broken_lines", report.broken_lines},
          {"problems", report.problems}};
}

std::string ImportInWords(const ImportReport& report) {
  const std::string refusals = Concat(
      "Calls refused: ", report.refused_calls,
      ". Failed or refused, which the history does not tell: ", report.maybe_refused_calls, ".\n");
  return Concat(
      "Files read: ", report.files, ". Sessions added or extended: ", report.sessions.size(),
      ", and subagents: ", report.subagents.size(), ".\nNew replies: ", report.replies,
      ", tool calls: ", report.tool_calls, ", output tokens: ", report.usage.output_tokens, ".\n",
      report.refused_calls + report.maybe_refused_calls > 0 ? refusals : "",
      "Lines imported before: ", report.known_lines, ". Lines skipped: ", report.skipped_lines,
      ", of which no JSON: ", report.broken_lines, ".\n");
}

Task<Result<void>> ImportWithProgress(EventStore& store, std::vector<std::filesystem::path> paths,
                                      ImportReport& report) {
  std::optional<ProgressBar> bar;
  report.on_progress = [&bar](std::int64_t done, std::int64_t total) {
    if (!bar) bar.emplace(total);
    bar->Show(done);
  };
  const Result<void> imported = co_await ImportAll(store, std::move(paths), report);
  report.on_progress = nullptr;
  co_return imported;
}

Task<Result<int>> ImportCommand(Arguments arguments) {
  std::vector<std::filesystem::path> paths(arguments.paths.begin(), arguments.paths.end());
  std::vector<HistoryPlace> places;
  if (paths.empty()) {
    BOOST_OUTCOME_CO_TRY(places, FindHistories(/*is_quiet=*/arguments.json));
    for (const HistoryPlace& place : places) paths.push_back(place.folder);
  }
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/true));
  ImportReport report;
  report.take_line = [stores = StoresOf(*store)](const Json& line) -> Result<bool> {
    try {
      return snapshots::ImportSnapshots(stores, line);
    } catch (const ResultError& error) {
      return Error{error.code(), Concat("its snapshots were not imported: ", error.what())};
    }
  };
  BOOST_OUTCOME_CO_TRY(co_await ImportWithProgress(*store, std::move(paths), report));
  for (const std::string& id : report.sessions) {
    BOOST_OUTCOME_CO_TRY(co_await server::AdoptOpenRun(*store, id));
  }
  for (const std::string& problem : report.problems)
    PrintDiagnostic(Printable("modrail: " + problem + "\n"));
  arguments.json ? PrintJson(ImportToJson(report, places)) : PrintResult(ImportInWords(report));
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
  CLI::App& import =
      AddCommand(app, arguments, "import", ImportCommand,
                 "Add the histories of Claude Code, Codex and Gemini CLI, or an export, to the log",
                 "Examples:\n  modrail import\n  modrail import fix.jsonl");
  import.add_option("paths", arguments.paths,
                    "Files or folders; by default, where the three keep their histories");
  import.add_flag("--json", arguments.json, "Print JSON");
  const auto lacks_files = std::make_shared<bool>(false);
  AddSessionCommand(app, arguments, "export", std::bind_front(ExportCommand, lacks_files),
                    "Print a session and its subagents as JSON Lines", "export fix > fix.jsonl")
      .add_flag("--no-files", *lacks_files, "Leave out the snapshots of the project's files");
}

}  // namespace modrail::cli
