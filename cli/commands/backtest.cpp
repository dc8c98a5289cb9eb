#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/recorded_files.hpp"
#include "cli/selection.hpp"
#include "cli/terminal/progress.hpp"
#include "cli/watch.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kFindingsShownMax = 20;  // Of one group.
constexpr std::size_t kFindingBytesMax = 160;

// How much of a fork is tested as part of a session that it comes from, however remotely.
std::int64_t SharedSeq(const SessionEntry& entry, const std::vector<SessionEntry>& all,
                       const std::vector<SessionEntry>& chosen) {
  if (!entry.parent) return 0;
  const auto& [id, seq] = *entry.parent;
  if (std::ranges::count(chosen, id, &SessionEntry::id) != 0) return seq;
  const auto parent = std::ranges::find(all, id, &SessionEntry::id);
  return parent == all.end() ? 0 : std::min(seq, SharedSeq(*parent, all, chosen));
}

Task<Result<BacktestOptions>> ChooseCandidates(EventStore& store, const Arguments& arguments) {
  const std::filesystem::path root = std::filesystem::current_path();
  const auto configuration = LoadConfiguration(root, Override({}, arguments).flags);
  std::vector<std::string> replaced = arguments.without;
  for (const Mod& mod : arguments.linked_mods) replaced.push_back(mod.name);
  const auto files = arguments.shows_recorded_files
                         ? std::make_shared<RecordedFiles>(store, configuration, root)
                         : nullptr;
  BOOST_OUTCOME_CO_TRY(
      BacktestOptions options,
      configuration.AsCandidate(co_await IsTrusted(root, configuration, arguments.trust), replaced,
                                files ? files->stand_in() : nullptr));
  if (files) options.prepare = std::bind_front(&RecordedFiles::Show, files);
  options.mods_for = [&arguments, own = options.mods_for](
                         const std::string& session_root) -> Result<std::vector<Mod>> {
    BOOST_OUTCOME_TRY(std::vector<Mod> mods, own(session_root));
    return WithLinkedMods(arguments, std::move(mods));
  };
  for (const std::string& event : arguments.events)
    options.more_events.push_back("classic." + event);
  options.jobs = arguments.jobs;
  co_return options;
}

std::string FindingInWords(const Finding& finding) {
  const Json& input = finding.input;
  const std::string& main =
      input.contains("command") ? StringMember(input, "command") : StringMember(input, "file_path");
  const std::string what = Concat(finding.tool.value_or(finding.event), " ",
                                  main.empty() && !input.is_null() ? DumpJson(input) : main);
  return Concat("    ", OneLine(what, kFindingBytesMax), "\n      ",
                OneLine(Concat(finding.session_id, " ",
                               finding.tool_use_id.value_or(Concat("record ", finding.seq))),
                        2 * kFindingBytesMax),
                finding.first ? " (the session's first change)" : "", "\n");
}

std::string GroupsInWords(const char* title, const std::vector<Finding>& findings,
                          bool with_verdicts) {
  std::map<std::string, std::vector<const Finding*>> groups;
  for (const Finding& each : findings) {
    const std::string verdicts =
        with_verdicts ? Concat(EnumName(each.before), " -> ", EnumName(each.after), ", ") : "";
    groups[Concat(each.by, ": ", verdicts, OneLine(each.reason, 2 * kFindingBytesMax))].push_back(
        &each);
  }
  std::string text = groups.empty() ? "" : Concat(title, "\n");
  for (const auto& [heading, members] : groups) {
    text += Concat("  ", Printable(heading), " (", members.size(), ")\n");
    for (const Finding* each :
         std::span(members).first(std::min(members.size(), kFindingsShownMax)))
      text += FindingInWords(*each);
    if (members.size() > kFindingsShownMax)
      text +=
          Concat("    and ", members.size() - kFindingsShownMax, " more; --json lists them all\n");
  }
  return text;
}

void PrintReport(const BacktestReport& report, bool json) {
  if (json) {
    return PrintJson({{"sessions", report.sessions},
                      {"decisions", report.decisions},
                      {"changes", ToJson(report.changes)},
                      {"failures", ToJson(report.failures)},
                      {"undetermined", ToJson(report.undetermined)}});
  }
  PrintResult(Concat(GroupsInWords("Changes", report.changes, true),
                     GroupsInWords("Candidates that failed", report.failures, false),
                     GroupsInWords("Undetermined", report.undetermined, false),
                     "Sessions: ", report.sessions, ", decisions: ", report.decisions,
                     ", changes: ", report.changes.size(), ", failures: ", report.failures.size(),
                     ", undetermined: ", report.undetermined.size(), ".\n"));
  if (!report.changes.empty())
    PrintDiagnostic(
        "After its first change a session would have gone another way. modrail why SESSION CALL "
        "tells what happened then.\n");
}

Task<Result<int>> BacktestOnce(const Arguments& arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(const auto all, co_await store->List());
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await ChooseSessions(*store, all, arguments));
  BOOST_OUTCOME_CO_TRY(BacktestOptions options, co_await ChooseCandidates(*store, arguments));
  BacktestReport report;
  bool whole = true;
  bool dropped = false;
  options.replaces = [&dropped, replaces = options.replaces](const Say& say, auto records) {
    const bool gone = replaces(say, records);
    dropped = dropped || gone;
    return gone;
  };
  {
    std::int64_t total = 0;
    for (const SessionEntry& entry : entries) total += entry.last_seq;
    ProgressBar bar(total);
    std::int64_t done = 0;
    options.on_progress = [&](std::int64_t seq) { bar.Show(done + seq); };
    for (const SessionEntry& entry : entries) {
      const Result<void> tested =
          co_await Backtest(store, entry.id, options, report, SharedSeq(entry, all, entries));
      if (!tested && tested.error().code != ErrorCode::kLogDamaged) co_return tested.error();
      if (!tested) PrintWarning(tested.error().message);
      whole = whole && tested;
      done += entry.last_seq;
    }
  }
  if (!arguments.without.empty() && !dropped)
    PrintWarning("what --without names has refused, asked or rewritten nothing here");
  PrintReport(report, arguments.json);
  const bool clean = whole && report.changes.empty() && report.failures.empty();
  co_return clean ? kExitDone : kExitFailed;
}

Task<Result<int>> BacktestCommand(Arguments arguments) {
  if (!arguments.watch) co_return co_await BacktestOnce(arguments);
  const Watch watch(arguments);
  // A candidate that does not load is about to be mended.
  if (const Result<int> status = co_await BacktestOnce(arguments); !status) Report(status.error());
  PrintDiagnostic("Watching for changes. Ctrl-C leaves.\n");
  co_return co_await watch.StartAgainOnChange();
}

}  // namespace

void DefineBacktest(CLI::App& app, Arguments& arguments) {
  CLI::App& backtest =
      AddCommand(app, arguments, "backtest", BacktestCommand,
                 "List the past decisions that mods, hooks and rules would change",
                 "Example:\n  modrail backtest --settings new-guard.json --since 30d");
  backtest.add_option("sessions", arguments.session_ids, "With their subagents; by default all");
  AddConfigurationFlags(backtest, arguments);
  backtest
      .add_option("--since", arguments.since,
                  "Only sessions written since a date, or within a span such as 30d")
      ->type_name("WHEN");
  AddRepeatable(backtest, "--without", arguments.without,
                "Drop what this mod, settings file or plugin decided")
      ->type_name("NAME");
  LimitTo({"PostToolUse", "Stop"},
          AddRepeatable(backtest, "--event", arguments.events, "Raise this beside the gates"));
  LimitTo({"current", "recorded"},
          backtest.add_option_function<std::string>(
              "--files",
              [&arguments](const std::string& which) {
                arguments.shows_recorded_files = which == "recorded";
              },
              "Which the candidates see: today's (the default), or those of each decision"));
  backtest.add_option("--jobs,-j", arguments.jobs, "Decisions at once; 8 by default")
      ->check(CLI::Range(1, 256).description(""))
      ->type_name("N");
  backtest.add_flag("--watch", arguments.watch, "Run again whenever a candidate's file is saved");
  backtest.add_flag("--json", arguments.json, "Print JSON");
}

}  // namespace modrail::cli
