// The routes that backtest typed rules, and mark their hits.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "debugger/backtests.hpp"
#include "modrail/base/text.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kTypedRulesMax = 1000;
constexpr std::size_t kHitTextBytesMax = 2000;

struct BacktestBody {
  std::string kind;
  std::string rules;  // One on each line.
  std::optional<std::string> session_id;
  MODRAIL_FIELDS(BacktestBody, kind, rules, session_id)
};

struct MarkBody {
  std::int64_t hit = 0;  // Its index in the report.
  Mark mark = Mark::kNone;
  MODRAIL_FIELDS(MarkBody, hit, mark)
};

Result<TypedRules> TypedRulesOf(const BacktestBody& body) {
  const auto verdict = FromJson<Verdict>(body.kind);
  if (!verdict || verdict.value() == Verdict::kRewrite)
    return Error{ErrorCode::kInvalidArgument, "a rule's kind is allow, ask or deny"};
  TypedRules typed{verdict.value()};
  for (const auto line : absl::StrSplit(body.rules, '\n', absl::SkipWhitespace()))
    typed.rules.emplace_back(absl::StripAsciiWhitespace(line));
  if (typed.rules.empty())
    return Error{ErrorCode::kInvalidArgument, "type a rule, such as Bash(git push *)"};
  if (typed.rules.size() > kTypedRulesMax)
    return Error{ErrorCode::kTooLarge,
                 Concat("at most ", kTypedRulesMax, " rules are tried at once")};
  return typed;
}

Task<std::size_t> CountErasures(const Request& request) {
  co_return (co_await request.store().ReadReceipts()).value().size();
}

// A report holds copies of recorded text, which must not outlast an erasure.
Error OutdatedByErasure() {
  return {ErrorCode::kConflict,
          "something was erased from the log after this backtest, so it is no longer shown; run it "
          "again"};
}

Task<std::shared_ptr<RunningBacktest>> EndedBacktest(const Backtests& all, const Request& request) {
  auto backtest = all.Find(request.segments[0]).value();
  if (backtest->erasures() != co_await CountErasures(request))
    throw ResultError(OutdatedByErasure());
  if (backtest->outcome() == nullptr)
    throw ResultError({ErrorCode::kBusy, "that backtest has not ended"});
  co_return backtest;
}

Json WithShortTexts(Json value) {
  if (value.is_string()) return Abbreviate(value.get_ref<const std::string&>(), kHitTextBytesMax);
  if (value.is_structured()) {
    for (Json& each : value) each = WithShortTexts(std::move(each));
  }
  return value;
}

Json HitAsJson(const RuleHit& hit, Verdict verdict, Mark mark) {
  return {{"session_id", hit.session_id},
          {"seq", hit.seq},
          {"tool_use_id", hit.tool_use_id},
          {"tool", ToJson(hit.call.tool)},
          {"input", WithShortTexts(hit.call.input)},
          {"root", hit.root},
          {"before", ToJson(hit.before)},
          {"after", ToJson(verdict)},
          {"reason", hit.reason},
          {"mark", ToJson(mark)}};
}

Answer StartBacktest(std::shared_ptr<Backtests> all, const Request& request) {
  const Context& context = request.context;
  BOOST_OUTCOME_CO_TRY(const auto body, request.Body<BacktestBody>());
  auto trial = std::make_unique<RuleTrial>();
  BOOST_OUTCOME_CO_TRY(trial->typed, TypedRulesOf(body));
  BOOST_OUTCOME_CO_TRY(context.program.check_rules(trial->typed));
  trial->session_id = body.session_id.value_or("");
  if (!trial->session_id.empty()) {
    BOOST_OUTCOME_CO_TRY(co_await context.FindSession(trial->session_id));
  }
  const std::size_t erasures = co_await CountErasures(request);
  BOOST_OUTCOME_CO_TRY(trial->sessions, co_await context.ListSessions());
  BOOST_OUTCOME_CO_TRY(const std::string id,
                       all->Start(context.program, std::move(trial), erasures));
  co_return Json{{"id", id}};
}

Answer ShowBacktestProgress(std::shared_ptr<Backtests> all, const Request& request) {
  BOOST_OUTCOME_CO_TRY(const auto backtest, all->Find(request.segments[0]));
  co_return Json{{"has_ended", backtest->outcome() != nullptr},
                 {"records_done", backtest->trial().records_done.load()},
                 {"records", backtest->trial().records.load()}};
}

Answer StopBacktest(std::shared_ptr<Backtests> all, const Request& request) {
  BOOST_OUTCOME_CO_TRY(const auto backtest, all->Find(request.segments[0]));
  backtest->Stop();
  co_return Json::object();
}

// In the form of `backtest --json`, with `hits` in the place of its changes.
Answer ShowBacktestReport(std::shared_ptr<Backtests> all, const Request& request) {
  const Program& program = request.context.program;
  const auto backtest = co_await EndedBacktest(*all, request);
  const auto& [report, hits, hit_count] = backtest->outcome()->value();
  const TypedRules& typed = backtest->trial().typed;
  Json json{{"sessions", report.sessions},
            {"decisions", report.decisions},
            {"failures", WithShortTexts(ToJson(report.failures))},
            {"undetermined", WithShortTexts(ToJson(report.undetermined))},
            {"damage", ToJson(report.damage)},
            {"hits", Json::array()},
            {"hit_count", hit_count},
            {"rules", typed.rules},
            {"cases_file", program.cases_file.native()}};
  const auto marks = program.read_marks(typed, hits);
  if (!marks) json["cases_error"] = marks.error().message;
  for (std::size_t index = 0; index < hits.size(); ++index)
    json["hits"].push_back(
        HitAsJson(hits[index], typed.verdict, marks ? marks.value()[index] : Mark::kNone));
  co_return json;
}

// The page says only which hit it means. What is saved comes from the log, and where from the
// program.
Answer MarkHit(std::shared_ptr<Backtests> all, const Request& request) {
  BOOST_OUTCOME_CO_TRY(const auto body, request.Body<MarkBody>());
  const auto backtest = co_await EndedBacktest(*all, request);
  const std::deque<RuleHit>& hits = backtest->outcome()->value().hits;
  if (body.hit < 0 || body.hit >= std::ssize(hits))
    co_return Error{ErrorCode::kNotFound, "the backtest has no such hit"};
  co_await request.context.program.save_mark(backtest->trial().typed, hits[body.hit], body.mark);
  co_return Json{{"mark", ToJson(body.mark)}};
}

Answer ShowGivenReport(const Request& request) {
  const Program& program = request.context.program;
  if (program.report.is_null())
    co_return Error{ErrorCode::kNotFound, "modrail debug was given no report with --backtest"};
  if (program.erasures_at_report != co_await CountErasures(request)) co_return OutdatedByErasure();
  co_return program.report;
}

}  // namespace

Routes RuleRoutes() {
  const auto all = std::make_shared<Backtests>();
  return {
      {"POST", "backtests", std::bind_front(StartBacktest, all)},
      {"GET", "backtests/{id}", std::bind_front(ShowBacktestProgress, all)},
      {"POST", "backtests/{id}/stop", std::bind_front(StopBacktest, all)},
      {"GET", "backtests/{id}/report", std::bind_front(ShowBacktestReport, all)},
      {"POST", "backtests/{id}/marks", std::bind_front(MarkHit, all)},
      {"GET", "report", ShowGivenReport},

  };
}

}  // namespace modrail::debugger
