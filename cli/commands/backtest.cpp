#include <absl/strings/str_join.h>

#include "cli/backtest/expectations.hpp"
#include "cli/backtest/hits.hpp"
#include "cli/backtest/report.hpp"
#include "cli/backtest/subjects.hpp"
#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/recorded_files.hpp"
#include "cli/terminal/progress.hpp"
#include "cli/watch.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

struct BacktestFlags {
  std::optional<std::string> save;
  std::optional<std::string> expect;
  std::optional<std::string> junit;
  bool respells = false;
  bool is_full = false;
};

// Names as `--event` takes them.
std::vector<std::string> EventNames() {
  std::vector<std::string> names;
  for (const EventDescription& event : DescribeEvents()) {
    if (event.of_the_host) continue;
    names.emplace_back(event.name.starts_with("classic.") ? event.name.substr(8) : event.name);
  }
  return names;
}

// One run of the command. Its tasks throw ResultError.
class BacktestRun {
 public:
  BacktestRun(const Arguments& arguments, const BacktestFlags& flags)
      : arguments_(arguments), flags_(flags) {}

  Task<int> OverLog() {
    const auto store = OpenLog(arguments_, /*create=*/false).value();
    const auto all = (co_await store->List()).value();
    Subjects subjects = co_await ChooseSubjects(*store, all, arguments_);
    co_await ChooseCandidates(store.get());
    BacktestResult result = co_await Test(store, std::move(subjects.sessions), subjects.records);
    const Prober prober(options_);
    if (flags_.save || flags_.respells) co_await UseHits(prober, result);
    if (flags_.junit) WriteJunit(*flags_.junit, "backtest", ResultAsJunit(result)).value();
    co_await Print(result, prober);
    co_return result.passes() ? kExitDone : kExitFailed;
  }

  Task<int> OverCases() {
    const std::string& file = *flags_.expect;
    std::vector<Case> cases = ReadCases(file).value();
    RefuseIfIdle(cases);
    for (Case& each : cases)
      each.root =
          std::filesystem::current_path() / each.root.value_or(std::filesystem::current_path());
    co_await ChooseCandidates(nullptr);
    const Prober prober(options_);
    const std::vector<CheckedCase> checks = co_await CheckInTheirModes(prober, cases);
    Json json = ChecksAsJson(checks);
    std::string text = ChecksInWords(checks, file, flags_.is_full);
    std::vector<JunitCase> junit = ChecksAsJunit(checks);
    if (flags_.respells) {
      const Escapes found = co_await FindEscapes(prober, cases);
      json.update(EscapesAsJson(found));
      text += EscapesInWords(found, flags_.is_full);
      std::ranges::move(EscapesAsJunit(found), std::back_inserter(junit));
    }
    if (flags_.junit) WriteJunit(*flags_.junit, file, junit).value();
    arguments_.json ? PrintJson(json) : PrintResult(text);
    const auto fails = [](const JunitCase& each) { return each.failure.has_value(); };
    co_return std::ranges::any_of(junit, fails) ? kExitFailed : kExitDone;
  }

 private:
  // A hit that was marked tests the guard whatever its verdict, if there is a guard.
  void RefuseIfIdle(const std::vector<Case>& cases) const {
    const auto objects = [](const Case& each) { return each.verdict != Verdict::kAllow; };
    const auto is_marked = [](const Case& each) { return each.marked.has_value(); };
    if (std::ranges::any_of(cases, objects) ||
        (std::ranges::any_of(cases, is_marked) && HasAGuard()))
      return;
    throw ResultError(
        {ErrorCode::kInvalidArgument,
         *flags_.expect + " has no cases that a guard objects to, so it would pass without one"});
  }

  bool HasAGuard() const {
    const mods::ConfigurationFlags flags = Override({}, arguments_).flags;
    const auto guards = [](const mods::ActiveEntry& each) {
      return std::set<std::string>{"allow", "ask", "deny", "hook", "mod"}.contains(each.kind);
    };
    return mods::NamesAGuard(flags) || !arguments_.linked_mods.empty() ||
           std::ranges::any_of(LoadQuietly(std::filesystem::current_path(), flags).Active(),
                               guards);
  }

  // `prober` is for the cases that name no mode.
  Task<std::vector<CheckedCase>> CheckInTheirModes(const Prober& prober,
                                                   const std::vector<Case>& cases) {
    std::map<std::optional<std::string>, std::vector<Case>> by_mode;
    for (const Case& each : cases) by_mode[each.mode].push_back(each);
    std::vector<CheckedCase> checks;
    for (const auto& [mode, own] : by_mode) {
      if (mode) co_await ChooseCandidates(nullptr, mode);
      const Prober in_mode = mode ? Prober(options_) : prober;
      std::ranges::move(co_await CheckCases(in_mode, own, *flags_.expect),
                        std::back_inserter(checks));
    }
    std::ranges::sort(checks, {}, [](const CheckedCase& each) { return each.expected.line; });
    co_return checks;
  }

  // Cases must hold on any machine, and other guards would hide the gaps of the one that is named.
  // So would a project that is not trusted stand in its way, as after `hook install`.
  mods::ConfigurationFlags FlagsFor(const std::filesystem::path& root) const {
    mods::ConfigurationFlags flags = Override({}, arguments_).flags;
    if (!mods::NamesAGuard(flags)) return flags;
    if (!flags_.save && !flags_.expect && !flags_.respells) {
      if (arguments_.trust || WasTrusted(root) || LoadQuietly(root, flags).needs_trust().empty())
        return flags;
      PrintWarning(
          "this project is not trusted, so only what the flags name is tried; --trust adds the "
          "settings");
    }
    flags.outer_agent = Json::object();
    return flags;
  }

  // With a `mode` they are chosen once more, so their problems are not printed again.
  Task<> ChooseCandidates(EventStore* store, std::optional<std::string> mode = {}) {
    const std::filesystem::path root = std::filesystem::current_path();
    mods::ConfigurationFlags flags = FlagsFor(root);
    if (mode) flags.permission_mode = mode;
    configuration_ = (mode ? LoadQuietly : LoadConfiguration)(root, flags);
    std::vector<std::string> replaced = arguments_.without;
    for (const Mod& mod : arguments_.linked_mods) replaced.push_back(mod.name);
    const auto files = arguments_.shows_recorded_files
                           ? std::make_shared<RecordedFiles>(*store, configuration_, root)
                           : nullptr;
    const bool is_trusted = co_await IsTrusted(root, configuration_, arguments_.trust);
    options_ = configuration_
                   .AsCandidate(is_trusted, replaced, files ? files->stand_in() : nullptr,
                                /*spares_hooks=*/arguments_.events.empty())
                   .value();
    if (files) options_.prepare = std::bind_front(&RecordedFiles::Show, files);
    options_.mods_for = [this, own = options_.mods_for](
                            const std::string& session_root) -> Result<std::vector<Mod>> {
      BOOST_OUTCOME_TRY(std::vector<Mod> mods, own(session_root));
      return WithLinkedMods(arguments_, std::move(mods));
    };
    for (const std::string& event : arguments_.events)
      options_.more_events.push_back(event.find('.') == std::string::npos ? "classic." + event
                                                                          : event);
    options_.jobs = arguments_.jobs;
  }

  Task<BacktestResult> Test(std::shared_ptr<EventStore> store,
                            std::vector<BacktestSubject> subjects, std::int64_t records) {
    BacktestOptions options = options_;
    bool has_dropped = false;
    options.replaces = [&](const Say& say, std::span<const Record> of_call) {
      const bool is_gone = options_.replaces(say, of_call);
      has_dropped = has_dropped || is_gone;
      return is_gone;
    };
    if (flags_.save || flags_.respells) options.on_steps = std::bind_front(&Hits::Take, &hits_);
    BacktestResult result;
    {
      ProgressBar bar(records);
      options.on_progress = std::bind_front(&ProgressBar::Show, &bar);
      (co_await Backtest(std::move(store), std::move(subjects), options, result.report)).value();
    }
    for (const Error& damage : result.report.damage) PrintWarning(damage.message);
    if (!arguments_.without.empty() && !has_dropped)
      PrintWarning("what --without names has refused, asked or rewritten nothing here");
    result.untested = WhatIsUntested(result.report, has_dropped, [this](const std::string& owner) {
      return configuration_.IsNamedByFlag(owner) ||
             std::ranges::count(arguments_.linked_mods, owner, &Mod::name) != 0;
    });
    co_return result;
  }

  Task<> UseHits(const Prober& prober, BacktestResult& result) {
    std::vector<Case> cases = co_await hits_.AsCases(prober);
    if (hits_.unrepeatable > 0)
      PrintWarning(Concat(hits_.unrepeatable,
                          " of the hits are left out, since they do not repeat without the log. "
                          "They rest on a transcript, a store, a parent's state or chance"));
    if (hits_.rest_on_variables)
      PrintWarning(
          "some hits rest on a mod's variables, which modrail hook does not keep from one event to "
          "the next; keep them in the mod's state");
    if (flags_.respells) {
      result.escapes = co_await FindEscapes(prober, cases);
      if (result.escapes->commands == 0)
        result.untested.emplace_back("no Bash call was refused, so none was respelt");
    }
    if (!flags_.save) co_return;
    if (cases.empty())
      co_return void(result.untested.emplace_back("there was no hit, so nothing was saved"));
    std::ranges::move(co_await hits_.NearMisses(prober, cases), std::back_inserter(cases));
    saved_ = AddCases(*flags_.save, cases).value();
  }

  Task<> Print(const BacktestResult& result, const Prober& prober) const {
    if (arguments_.json) {
      Json json = ResultAsJson(result);
      if (saved_) json["saved"] = saved_->added;
      PrintJson(json);
    } else {
      // The recorded files are those of the last call by now.
      PrintResult(
          co_await ResultInWords(result, options_.prepare ? nullptr : &prober, flags_.is_full));
      if (saved_)
        PrintResult(Concat(
            "Cases saved in ", Printable(*flags_.save), ": ", saved_->added,
            saved_->kept > 0 ? Concat(", beside the ", saved_->kept, " that it had") : "", ".\n"));
      if (saved_ && saved_->added > 0)
        PrintDiagnostic(
            "They hold commands and paths from your history. Read them before you share them.\n");
      if (!result.report.changes.empty())
        PrintDiagnostic(
            "After its first change a session would have gone another way. modrail why CALL "
            "tells what happened then.\n");
    }
    if (saved_ && !saved_->contradicted_lines.empty())
      PrintWarning(
          Concat("the candidates now give another verdict than these lines of ", *flags_.save,
                 ", which stay as they are: ", absl::StrJoin(saved_->contradicted_lines, ", ")));
    for (const std::string& reason : result.untested)
      PrintDiagnostic(Printable(Concat("modrail: this is no pass: ", reason, "\n")));
  }

  const Arguments& arguments_;
  const BacktestFlags& flags_;
  mods::Configuration configuration_;
  BacktestOptions options_;
  Hits hits_;
  std::optional<SavedCases> saved_;
};

Task<Result<int>> BacktestOnce(const Arguments& arguments, const BacktestFlags& flags) {
  if (arguments.shows_recorded_files && (flags.save || flags.expect || flags.respells))
    co_return Error{ErrorCode::kInvalidArgument,
                    "cases hold no files, so --files recorded does not go with --save, --expect "
                    "or --respell"};
  for (const auto& cases : {flags.save, flags.expect}) {
    if (cases && flags.junit &&
        RealPath(std::filesystem::absolute(*cases)) ==
            RealPath(std::filesystem::absolute(*flags.junit)))
      co_return Error{ErrorCode::kInvalidArgument, "--junit would overwrite the file of cases"};
  }
  try {
    BacktestRun run(arguments, flags);
    co_return co_await (flags.expect ? run.OverCases() : run.OverLog());
  } catch (const ResultError& error) {
    co_return Error{error.code(), error.what()};
  }
}

Task<Result<int>> BacktestCommand(std::shared_ptr<const BacktestFlags> flags, Arguments arguments) {
  if (!arguments.watch) co_return co_await BacktestOnce(arguments, *flags);
  const Watch watch(arguments);
  // A candidate that does not load is about to be mended.
  if (const Result<int> status = co_await BacktestOnce(arguments, *flags); !status)
    Report(status.error());
  PrintDiagnostic("Watching for changes. Ctrl-C leaves.\n");
  co_return co_await watch.StartAgainOnChange();
}

void AddCaseFlags(CLI::App& backtest, BacktestFlags& flags) {
  backtest.add_flag(
      "--respell", flags.respells,
      "Try each refused Bash call in other spellings, and list those that get through");
  backtest.add_option("--save", flags.save, "Add the hits and some near misses to a file of cases")
      ->type_name("FILE");
  backtest.add_option("--expect", flags.expect, "Check a file of cases, with no log")
      ->type_name("FILE")
      ->excludes("--save", "--since", "--without", "sessions");
  backtest.add_option("--junit", flags.junit, "Write the result as JUnit XML too")
      ->type_name("FILE");
  backtest.add_flag("--full", flags.is_full, "Show every finding, and cut nothing");
}

}  // namespace

void DefineBacktest(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<BacktestFlags>();
  CLI::App& backtest =
      AddCommand(app, arguments, "backtest", std::bind_front(BacktestCommand, flags),
                 "List the past decisions that mods, hooks and rules would change",
                 "Examples:\n  modrail backtest --mod guard.ts --since 30d --save cases.jsonl\n"
                 "  modrail backtest --mod guard.ts --expect cases.jsonl");
  backtest.add_option("sessions", arguments.session_ids, "With their subagents; by default all");
  AddConfigurationFlags(backtest, arguments);
  backtest
      .add_option("--since", arguments.since,
                  "Only sessions written since a date, or within a span such as 30d")
      ->type_name("WHEN");
  AddRepeatable(backtest, "--without", arguments.without,
                "Drop what this mod, settings file or plugin decided")
      ->type_name("NAME");
  AddRepeatable(backtest, "--event", arguments.events,
                "Raise only this beside the gates, such as Stop; by default all are raised")
      ->check(CLI::IsMember(EventNames()).description(""))
      ->type_name("NAME");
  LimitTo({"current", "recorded"},
          backtest.add_option_function<std::string>(
              "--files",
              [&arguments](const std::string& which) {
                arguments.shows_recorded_files = which == "recorded";
              },
              "Which the candidates see: today's (the default), or those of each decision"));
  AddCaseFlags(backtest, *flags);
  backtest.add_option("--jobs,-j", arguments.jobs, "Sessions at once; 8 by default")
      ->check(CLI::Range(1, 256).description(""))
      ->type_name("N");
  backtest.add_flag("--watch", arguments.watch, "Run again whenever a candidate's file is saved");
  backtest.add_flag("--json", arguments.json, "Print JSON");
}

}  // namespace modrail::cli
