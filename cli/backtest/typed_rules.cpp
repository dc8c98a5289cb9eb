#include "cli/backtest/typed_rules.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "cli/backtest/hits.hpp"
#include "cli/backtest/subjects.hpp"
#include "cli/project.hpp"
#include "modrail/base/text.hpp"
#include "views/calls.hpp"

namespace modrail::cli {
namespace {

using debugger::Mark;
using debugger::RuleHit;
using debugger::TypedRules;

// Allow rules change nothing unless something would ask.
std::optional<std::string> ModeFor(const TypedRules& typed) {
  return typed.verdict == Verdict::kAllow ? std::optional("default") : std::nullopt;
}

// With an outer agent no file of settings is read, so there is no hook, plugin or mod.
Result<BacktestOptions> RulesAlone(const TypedRules& typed) {
  const Json settings{{"permissions", {{EnumName(typed.verdict), typed.rules}}}};
  const mods::Configuration configuration =
      LoadQuietly(std::filesystem::current_path(), {.settings = {DumpJson(settings)},
                                                    .permission_mode = ModeFor(typed),
                                                    .outer_agent = Json::object()});
  std::vector<std::string> problems;
  for (const mods::Problem& problem : configuration.problems()) problems.push_back(problem.message);
  if (!problems.empty()) return Error{ErrorCode::kInvalidArgument, absl::StrJoin(problems, "\n")};
  return configuration.AsCandidate(/*trusted=*/false);
}

// A call, by its session, the record that asks for it, and its id.
using CallPlace = std::tuple<std::string, std::int64_t, std::string>;

CallPlace PlaceOfHit(const RuleHit& hit) { return {hit.session_id, hit.seq, hit.tool_use_id}; }

// One trial. Its tasks throw ResultError.
class TypedRulesRun {
 public:
  TypedRulesRun(std::shared_ptr<EventStore> store, debugger::RuleTrial& trial)
      : store_(std::move(store)), trial_(trial) {}

  Task<debugger::RuleReport> Run() {
    Arguments named;
    if (!trial_.session_id.empty()) named.session_ids = {trial_.session_id};
    subjects_ = co_await ChooseSubjects(*store_, trial_.sessions, named);
    const bool allows = trial_.typed.verdict == Verdict::kAllow;
    trial_.records = subjects_.records * (allows ? 2 : 1);
    co_await (allows ? FindSparedQuestions() : FindObjections());
    found_.report.changes.clear();
    co_return std::move(found_);
  }

 private:
  Task<> FindObjections() {
    found_.report = co_await Pass(trial_.typed, [this](RuleHit hit, Verdict verdict) {
      if (verdict != Verdict::kAllow) Keep(std::move(hit));
    });
    NoteRecordedVerdicts(found_.report);
  }

  // A transcript does not tell what was asked about, so the default mode is put to each call first.
  Task<> FindSparedQuestions() {
    const TypedRules none{Verdict::kAllow};
    std::set<CallPlace> asked;
    const BacktestReport without = co_await Pass(none, [&](const RuleHit& hit, Verdict verdict) {
      if (verdict != Verdict::kAllow) asked.insert(PlaceOfHit(hit));
    });
    found_.report = co_await Pass(trial_.typed, [&](RuleHit hit, Verdict verdict) {
      if (verdict == Verdict::kAllow && asked.contains(PlaceOfHit(hit))) Keep(std::move(hit));
    });
    NoteRecordedVerdicts(without);
    NoteRecordedVerdicts(found_.report);
    co_await FindSparedRefusals(Prober(RulesAlone(none).value()),
                                Prober(RulesAlone(trial_.typed).value()));
  }

  // In a backtest a recorded refusal stands, and hides what the rules say. Yet a call that a person
  // has refused is the one that an allow rule must not cover unnoticed.
  Task<> FindSparedRefusals(Prober without, Prober with) {
    std::set<std::string> ids;
    for (const BacktestSubject& subject : subjects_.sessions) ids.insert(subject.session_id);
    std::erase_if(trial_.sessions,
                  [&](const SessionEntry& each) { return !ids.contains(each.id); });
    std::set<CallPlace> known;
    for (const RuleHit& hit : found_.hits) known.insert(PlaceOfHit(hit));
    const CallListing listing = co_await ListCalls(*store_, std::move(trial_.sessions), {});
    for (const LoggedCall& each : listing.calls) {
      if (each.outcome != LoggedCall::Outcome::kRefused ||
          known.contains({each.session_id, each.seq, each.tool_use_id}))
        continue;
      PastEvent call{.tool = each.tool, .input = each.input, .time_ms = each.time_ms};
      if (!each.cwd.empty() && each.cwd != each.project) call.cwd = each.cwd;
      if ((co_await with.Try(each.project, {}, call)).say.verdict == Verdict::kAllow &&
          (co_await without.Try(each.project, {}, call)).say.verdict != Verdict::kAllow)
        Keep({each.session_id, each.seq, each.tool_use_id, each.project, std::move(call), "",
              Verdict::kDeny});
    }
  }

  // The report has those of the calls that it changes.
  void NoteRecordedVerdicts(const BacktestReport& report) {
    std::map<CallPlace, Verdict> recorded;
    for (const Finding& each : report.changes)
      recorded[{each.session_id, each.seq, each.tool_use_id.value_or("")}] = each.before;
    for (RuleHit& hit : found_.hits) {
      if (recorded.contains(PlaceOfHit(hit))) hit.before = recorded.at(PlaceOfHit(hit));
    }
  }

  void Keep(RuleHit hit) {
    ++found_.hit_count;
    found_.hits.push_back(std::move(hit));
    if (found_.hits.size() > debugger::kRuleHitsMax) found_.hits.pop_front();
  }

  // Tells `visit` of each call that the rules could decide.
  Task<BacktestReport> Pass(TypedRules typed, std::function<void(RuleHit, Verdict)> visit) {
    BacktestOptions options = RulesAlone(typed).value();
    options.mods_for = [this, own = options.mods_for](const std::string& root) {
      return trial_.is_stopped ? Error{ErrorCode::kCancelled, "the backtest was stopped"}
                               : own(root);
    };
    options.on_progress = [this, start = trial_.records_done.load()](std::int64_t records) {
      trial_.records_done = start + records;
    };
    options.on_steps = [&](const std::string& id, const std::string& root,
                           std::vector<BacktestStep> steps) {
      for (BacktestStep& step : steps) {
        if (step.is_decision && !step.event.event)
          visit(HitOfStep(id, root, step), step.say.verdict);
      }
    };
    BacktestReport report;
    (co_await Backtest(store_, subjects_.sessions, options, report)).value();
    co_return report;
  }

  static RuleHit HitOfStep(const std::string& session_id, const std::string& root,
                           BacktestStep& step) {
    PastEvent call{.tool = step.event.tool,
                   .input = std::move(step.event.input),
                   .time_ms = step.event.time_ms};
    if (step.event.cwd != root) call.cwd = step.event.cwd;
    return {session_id,
            step.seq,
            step.tool_use_id.value_or(""),
            root,
            std::move(call),
            absl::StrReplaceAll(step.say.reason, {{" in --settings", ""}})};
  }

  std::shared_ptr<EventStore> store_;
  debugger::RuleTrial& trial_;
  Subjects subjects_;
  debugger::RuleReport found_;
};

Case CaseOfHit(const TypedRules& typed, const RuleHit& hit) {
  return {.verdict = typed.verdict,
          .event = hit.call,
          .root = hit.root,
          .session_id = hit.session_id,
          .tool_use_id = hit.tool_use_id,
          .mode = ModeFor(typed)};
}

}  // namespace

Result<void> CheckTypedRules(const TypedRules& typed) {
  BOOST_OUTCOME_TRY(RulesAlone(typed));
  return Ok();
}

Task<debugger::RuleReport> TryTypedRules(std::shared_ptr<EventStore> store,
                                         debugger::RuleTrial& trial) {
  TypedRulesRun run(std::move(store), trial);
  co_return co_await run.Run();
}

Result<std::vector<Mark>> ReadMarks(const std::filesystem::path& file, const TypedRules& typed,
                                    const std::deque<RuleHit>& hits) {
  std::map<std::string, Mark> saved;
  if (std::error_code unknown; std::filesystem::exists(file, unknown)) {
    BOOST_OUTCOME_TRY(const std::vector<Case> cases, ReadCases(file));
    for (const Case& each : cases) {
      if (each.marked)
        saved[IdentityOf(each)] = each.verdict == typed.verdict ? Mark::kRight : Mark::kWrong;
    }
  }
  std::vector<Mark> marks;
  marks.reserve(hits.size());
  for (const RuleHit& hit : hits) marks.push_back(saved[IdentityOf(CaseOfHit(typed, hit))]);
  return marks;
}

Task<> SaveMark(std::filesystem::path file, TypedRules typed, RuleHit hit, Mark mark) {
  const Case found = CaseOfHit(typed, hit);
  std::optional<Case> saved;
  if (mark != Mark::kNone) {
    const Prober prober(RulesAlone(typed).value());
    saved = co_await Isolate(prober, found, {});
    if (!saved)
      throw ResultError(
          {ErrorCode::kConflict,
           "this hit cannot be saved, since it does not repeat without the log. A hook "
           "or a mod may have rewritten its call"});
    if (mark == Mark::kWrong)
      saved->verdict = typed.verdict == Verdict::kAllow ? Verdict::kAsk : Verdict::kAllow;
    saved->marked = EnumName(mark);
  }
  ReplaceCase(file, IdentityOf(found), saved).value();
}

}  // namespace modrail::cli
