#include <algorithm>

#include "cli/commands/flags.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/upkeep/checker.hpp"

namespace modrail::cli {
namespace {

struct LogReport {
  std::vector<std::string> file_problems;
  std::vector<SessionReport> sessions;
  std::map<std::string, std::vector<RecordDamage>> damaged_snapshots;  // By session.
  std::int64_t snapshots = 0;

  std::int64_t damaged_sessions() const {
    return std::ranges::count_if(sessions,
                                 [](const SessionReport& each) { return !each.damaged.empty(); });
  }
  bool ok() const {
    return file_problems.empty() && damaged_sessions() == 0 && damaged_snapshots.empty();
  }
};

// Fails with kLogDamaged if the file is too damaged to go on.
Task<Result<void>> Examine(const Arguments& arguments, LogReport& report) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(report.file_problems, co_await store->CheckIntegrity());
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await store->List());
  const std::string& only = arguments.session_id;
  snapshots::Checker checker(StoresOf(*store), /*is_shared=*/store->Files().empty());
  for (const SessionEntry& entry : entries) {
    if (!only.empty() && entry.id != only) continue;
    BOOST_OUTCOME_CO_TRY(SessionReport session, co_await VerifySession(*store, entry));
    report.sessions.push_back(std::move(session));
    if (auto damage = co_await checker.Check(*store, entry.id); !damage.empty())
      report.damaged_snapshots[entry.id] = std::move(damage);
    report.snapshots = checker.snapshots();
  }
  if (only.empty() || !report.sessions.empty()) co_return Ok();
  co_return Error{ErrorCode::kNotFound, Concat("the log has no session \"", only, "\"")};
}

Json ReportToJson(const LogReport& report) {
  Json sessions = Json::array();
  for (const SessionReport& each : report.sessions) {
    sessions.push_back({{"session_id", each.session_id},
                        {"ok", each.damaged.empty()},
                        {"kept", each.kept},
                        {"dropped", ToJson(each.dropped)},
                        {"damaged", ToJson(each.damaged)}});
  }
  return {{"ok", report.ok()},
          {"file", {{"ok", report.file_problems.empty()}, {"problems", report.file_problems}}},
          {"snapshots",
           {{"ok", report.damaged_snapshots.empty()},
            {"checked", report.snapshots},
            {"damaged", ToJson(report.damaged_snapshots)}}},
          {"sessions", std::move(sessions)}};
}

std::string SessionInWords(const SessionReport& session) {
  std::string text =
      Concat("session ", session.session_id, ": damaged; records kept: ", session.kept,
             ", dropped: ", session.dropped ? Concat(*session.dropped) : "all others", "\n");
  for (const RecordDamage& record : session.damaged)
    text += Concat("  record ", record.seq, ": ", record.problem, "\n");
  if (session.dropped == 0)
    text += "  A snapshot stands in for these, so the session can go on as it is.\n";
  else if (session.kept > 0)
    text += Concat("  Go on from there with: modrail fork ", session.session_id, " --at ",
                   session.kept, "\n");
  return text;
}

std::string ReportInWords(const LogReport& report) {
  std::string text;
  std::int64_t records = 0;
  for (const SessionReport& session : report.sessions) {
    records += session.kept - std::ranges::count_if(session.damaged, [&](const RecordDamage& each) {
                 return each.seq <= session.kept;
               });
    if (!session.damaged.empty()) text += SessionInWords(session);
  }
  for (const auto& [id, damage] : report.damaged_snapshots) {
    text += Concat("session ", id,
                   ": its snapshots are damaged, so some changes cannot be shown or rewound\n");
    for (const RecordDamage& each : damage)
      text += Concat("  record ", each.seq, ": ", OneLine(each.problem, 500), "\n");
  }
  for (const std::string& problem : report.file_problems)
    text += Concat("file: ", OneLine(problem, 500), "\n");
  if (!report.file_problems.empty())
    text += "  Keep a copy of the file and its -wal, and start a new log.\n";
  return Concat(text, "The file is ", report.file_problems.empty() ? "sound" : "damaged",
                ". Sessions checked: ", report.sessions.size(),
                ", damaged: ", report.damaged_sessions(), ". Good records: ", records,
                report.snapshots == 0 ? "" : Concat(". Snapshots checked: ", report.snapshots),
                ".\n");
}

Task<Result<int>> VerifyCommand(Arguments arguments) {
  LogReport report;
  if (const Result<void> examined = co_await Examine(arguments, report); !examined) {
    if (examined.error().code != ErrorCode::kLogDamaged) co_return examined.error();
    report.file_problems.push_back(examined.error().message);
  }
  if (arguments.json) {
    PrintJson(ReportToJson(report));
  } else {
    PrintResult(Printable(ReportInWords(report)));
  }
  co_return report.ok() ? kExitDone : kExitFailed;
}

}  // namespace

void DefineVerify(CLI::App& app, Arguments& arguments) {
  AddSessionCommand(app, arguments, "verify", VerifyCommand,
                    "Check the log, and every record in it, for damage", "verify --log copy.db",
                    false);
}

}  // namespace modrail::cli
