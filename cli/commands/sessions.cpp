#include <absl/time/time.h>

#include "cli/commands/flags.hpp"
#include "cli/terminal/table.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/engine/history.hpp"
#include "platform/terminal.hpp"
#include "views/listings.hpp"

namespace modrail::cli {

namespace {

std::string StatusInWords(const SessionSummary& summary) {
  if (summary.damage) return "damaged";
  if (!summary.status) return "new";
  if (summary.status == RunStatus::kRunning && !summary.entry.locked) return "interrupted";
  return std::string(EnumName(*summary.status));
}

void PrintTable(const std::vector<SessionSummary>& summaries) {
  Table table{{{"id", "SESSION"},
               {"status", "STATUS"},
               {"updated", "UPDATED"},
               {"prompt", "TITLE OR FIRST PROMPT"}}};
  for (const SessionSummary& summary : summaries) {
    table.rows.push_back(
        {{"id", summary.entry.id},
         {"status", StatusInWords(summary)},
         {"updated",
          absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixMillis(summary.entry.updated_ms),
                           absl::LocalTimeZone())},
         {"prompt", OneLine((summary.agent ? "(for " + summary.agent->parent_id + ") " : "") +
                                summary.title.value_or(summary.prompt),
                            60)}});
  }
  PrintResult(table.InWords());
}

Task<Result<int>> SessionsCommand(Arguments arguments) {
  std::vector<SessionSummary> summaries;
  const auto store = OpenLog(arguments, /*create=*/false);
  if (store) {
    BOOST_OUTCOME_CO_TRY(summaries, co_await ListSessions(*store.value()));
  } else if (store.error().code != ErrorCode::kNotFound) {
    co_return store.error();
  }
  if (summaries.empty()) {
    const std::string why = store ? "" : " (" + Printable(store.error().message) + ")";
    PrintDiagnostic("No sessions yet" + why + ". Start one with modrail run.\n");
  }
  if (arguments.json) {
    Json all = Json::array();
    for (const SessionSummary& summary : summaries) all.push_back(SummaryToJson(summary));
    PrintJson(all);
  } else if (!summaries.empty()) {
    PrintTable(summaries);
  }
  co_return kExitDone;
}

}  // namespace

void DefineSessions(CLI::App& app, Arguments& arguments) {
  CLI::App& sessions =
      AddCommand(app, arguments, "sessions", SessionsCommand, "List the sessions, the latest first",
                 "Example:\n  modrail sessions --json | jq -r '.[0].session_id'");
  sessions.add_flag("--json", arguments.json, "Print a JSON array");
}

}  // namespace modrail::cli
