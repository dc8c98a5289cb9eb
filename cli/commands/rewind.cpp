#include "snapshots/history/rewind.hpp"

#include <absl/strings/str_format.h>

#include "cli/commands/flags.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

using snapshots::Obstacle;
using snapshots::RewindReport;

constexpr std::size_t kObstacleBytesMax = 10'000;

struct RewindFlags {
  std::optional<std::string> before_call;
  std::optional<std::int64_t> to_seq;
  bool is_undo = false;
  bool is_forced = false;
};

// A folder is worth a line only if nothing in it has one.
Json FilesOf(const RewindReport& report) {
  Json files = Json::array();
  const auto& changes = report.plan.changes;
  for (auto change = changes.begin(); report.plan.conflicts.empty() && change != changes.end();
       ++change) {
    const std::string beneath = change->path + "/";
    const auto next =
        std::ranges::lower_bound(change, changes.end(), beneath, {}, &snapshots::FileChange::path);
    if (!change->before.has_content() && !change->after.has_content() && next != changes.end() &&
        next->path.starts_with(beneath))
      continue;
    files.push_back({{"path", ValidUtf8(change->path)},
                     {"status", change->after.is_absent()    ? "removed"
                                : change->before.is_absent() ? "recreated"
                                                             : "restored"}});
  }
  return files;
}

Json ObstaclesToJson(const std::vector<Obstacle>& obstacles) {
  Json list = Json::array();
  for (const auto& [path, reason] : obstacles)
    list.push_back({{"path", ValidUtf8(path)}, {"reason", ValidUtf8(reason)}});
  return list;
}

std::string ObstaclesInWords(const char* title, const std::vector<Obstacle>& obstacles) {
  std::string text;
  for (const auto& [path, reason] : obstacles)
    text += absl::StrFormat(
        "%-10s %s\n", title,
        OneLine(ValidUtf8(Concat(path, path.empty() ? "" : ": ", reason)), kObstacleBytesMax));
  return text;
}

void PrintRewind(const Arguments& arguments, const RewindFlags& flags, const RewindReport& report) {
  const snapshots::UndoPlan& plan = report.plan;
  const Json files = FilesOf(report);
  if (arguments.json) {
    return PrintJson({{"status", !plan.conflicts.empty() ? "refused"
                                 : report.has_failed     ? "partial"
                                 : files.empty()         ? "unchanged"
                                                         : "rewound"},
                      {"dry_run", arguments.dry_run},
                      {"files", files},
                      {"conflicts", ObstaclesToJson(plan.conflicts)},
                      {"left", ObstaclesToJson(plan.left)},
                      {"notes", report.notes}});
  }
  std::string text;
  for (const Json& file : files)
    text += absl::StrFormat("%-10s %s\n", StringMember(file, "status"),
                            OneLine(StringMember(file, "path"), kObstacleBytesMax));
  text += ObstaclesInWords("left", plan.left) + ObstaclesInWords("conflict", plan.conflicts);
  for (const std::string& note : report.notes) text += Printable(note) + "\n";
  if (!plan.conflicts.empty()) {
    text += "Nothing was changed. --force goes ahead all the same, and can be undone.\n";
  } else if (report.has_failed) {
    text +=
        "Some files could not be written. Once the cause is gone, the same command does the rest; "
        "--undo takes back what is done.\n";
  } else if (files.empty()) {
    const bool was_last_run = !flags.before_call && !flags.to_seq && !flags.is_undo;
    text += Concat("There is nothing to undo",
                   was_last_run ? " in the last run; --to 0 undoes the whole session" : "", ".\n");
  } else {
    const std::string undo = Concat(arguments.open_log ? "/rewind --undo, or later " : "",
                                    "modrail rewind ", arguments.session_id, " --undo");
    text += arguments.dry_run ? "Nothing was changed, since this is a dry run.\n"
                              : Printable(Concat("To take this back: ", undo, "\n"));
  }
  PrintResult(text);
}

Task<> RewindHeld(EventStore& store, const Arguments& arguments, const RewindFlags& flags,
                  Amendment& amendment, RewindReport& report) {
  const std::string& id = arguments.session_id;
  snapshots::RewindOrder order{
      .is_undo = flags.is_undo, .is_forced = flags.is_forced, .is_dry_run = arguments.dry_run};
  if (flags.to_seq) order.after = co_await snapshots::PositionOf(store, id, *flags.to_seq);
  if (flags.before_call) {
    const auto [session_id, call] = (co_await ExplainCall(store, id, *flags.before_call)).value();
    order.after = PositionBefore(session_id, call);
  }
  auto ledger = co_await ReadLedger(store, id, snapshots::Depth::kCalls);
  const auto files = co_await SessionFiles::Open(store, arguments, id, /*runs_commands=*/false);
  order.secrets = files->secrets;
  const auto rewind = [&]() -> Task<> {
    report = co_await Rewind(store, amendment, std::move(ledger), files->site, StoresOf(store),
                             std::move(order));
  };
  co_await Finally(rewind(),
                   [&] { return files->Close(!arguments.dry_run && !FilesOf(report).empty()); });
}

Task<Result<int>> RewindCommand(std::shared_ptr<const RewindFlags> flags, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  if (const std::string root = co_await RootOf(*store, arguments.session_id);
      root != arguments.session_id)
    co_return Error{
        ErrorCode::kInvalidArgument,
        Concat("a subagent's changes are rewound with its parent's; rewind \"", root, "\"")};
  BOOST_OUTCOME_CO_TRY(Amendment amendment,
                       co_await Amendment::Begin(*store, arguments.session_id));
  RewindReport report;
  co_await Finally(RewindHeld(*store, arguments, *flags, amendment, report),
                   [&]() -> Task<> { (co_await amendment.End()).value(); });
  PrintRewind(arguments, *flags, report);
  co_return report.plan.conflicts.empty() && !report.has_failed ? kExitDone : kExitFailed;
}

}  // namespace

void DefineRewind(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<RewindFlags>();
  CLI::App& rewind = AddSessionCommand(
      app, arguments, "rewind", std::bind_front(RewindCommand, flags),
      "Undo the agent's changes to the files, by default the last run's", "rewind fix --dry-run");
  CLI::Option* before =
      rewind.add_option("--before", flags->before_call, "Undo this call and all after it")
          ->type_name("CALL");
  CLI::Option* to = rewind.add_option("--to", flags->to_seq, "Undo all after this record")
                        ->type_name("SEQ")
                        ->excludes(before);
  rewind.add_flag("--undo", flags->is_undo, "Take the last rewind back")->excludes(before, to);
  rewind.add_flag("--dry-run", arguments.dry_run, "Only say what would be done");
  rewind.add_flag("--force", flags->is_forced,
                  "Also undo what may be someone else's, or conflicts with that");
  rewind.add_flag("--trust", arguments.trust, "Trust the project's settings of the environment");
}

}  // namespace modrail::cli
