#include "engine/src/replay/backtest/candidates.hpp"

#include <absl/strings/ascii.h>

#include "engine/src/loop/stations.hpp"
#include "engine/src/replay/detached.hpp"
#include "engine/src/session/listeners.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::array kAlwaysRaised{
    SessionOpen::kName, PromptSubmit::kName, UserPromptSubmit::kName, ToolCall::kName,
    PreToolUse::kName,  ToolCheck::kName,    ToolRun::kName,          PermissionRequest::kName};

bool Waits(const Listener& listener, std::string_view event) {
  return !listener.pattern.empty() && Covers(listener.pattern, event);
}

// Says whether the listener takes the tool, and notes it if only the letters' case is in the way.
bool TakesCallsOf(const Listener& listener, const std::string& tool, ListenerUse& use) {
  if (!listener.takes_tool || listener.takes_tool(tool)) return true;
  if (!use.flaw && (listener.takes_tool(absl::AsciiStrToLower(tool)) ||
                    listener.takes_tool(absl::AsciiStrToUpper(tool))))
    use.flaw = "names no tool; write " + tool;
  return false;
}

// A mod that only rewrote the call is named by the trace alone.
std::string WhoActed(std::span<const Record> trace) {
  for (const Record& record : trace) {
    const auto* acted = record.As<HandlerActed>();
    if (acted != nullptr && !acted->after.empty()) return acted->mod;
  }
  return "";
}

}  // namespace

bool Candidates::Heard::is_sound() const {
  return !need && std::ranges::all_of(failures, [this](const HandlerFailed& failed) {
    return failed.outcome() != FailureOutcome::kRefused &&
           failed.outcome() != FailureOutcome::kAsked && say.verdict != Verdict::kAllow;
  });
}

Task<Result<void>> Candidates::Open(const SessionState& recorded) {
  if (options_.on_session) options_.on_session(recorded);
  BOOST_OUTCOME_CO_TRY(auto mods, options_.mods_for(recorded.settings.root));
  runner_ = std::make_shared<const RunnerOptions>(RunnerOptions{store_, std::move(mods)});
  co_return co_await Load(
      {.settings = recorded.settings, .agent = recorded.agent, .cwd = recorded.settings.root});
}

Task<Result<void>> Candidates::Load(SessionState state) {
  const std::string root = state.settings.root;
  leg_ =
      std::make_shared<Leg>(co_await asio::this_coro::executor, LegOptions{runner_, session_id_});
  warmth_ = leg_->jobs().KeepWarm();
  driver_ = &Detach<DryRunDriver>(*leg_, std::move(state));
  StandInForHost(leg_->wiring());
  BOOST_OUTCOME_CO_TRY(co_await RegisterDetached(*leg_, root, /*principal=*/""));
  listeners_ = ListenersOf(*leg_);
  for (std::size_t index = uses_.size(); index < listeners_.size(); ++index) {
    const Listener& listener = listeners_[index];
    uses_.push_back({listener.owner, listener.description, 0, 0, listener.flaw});
  }
  co_return Ok();
}

Task<Result<void>> Candidates::Reopen() {
  SessionState state = leg_->state();
  co_await Close();
  co_return co_await Load(std::move(state));
}

Task<> Candidates::Close() {
  for (std::size_t index = 0; index < listeners_.size(); ++index) {
    const auto& firings = listeners_[index].firings;
    uses_[index].firings = firings ? uses_[index].firings + *firings : uses_[index].offers;
  }
  listeners_.clear();
  if (leg_) co_await DropDetached(leg_);
  warmth_.reset();
  leg_.reset();
}

bool Candidates::MayRaise(std::string_view event) const {
  return options_.more_events.empty() || std::ranges::count(options_.more_events, event) != 0 ||
         std::ranges::count(kAlwaysRaised, event) != 0;
}

bool Candidates::Hears(std::string_view event) const {
  return MayRaise(event) &&
         std::ranges::any_of(listeners_, [&](const Listener& each) { return Waits(each, event); });
}

bool Candidates::Listens(const std::string& mod, std::string_view event) const {
  return std::ranges::any_of(
      listeners_, [&](const Listener& each) { return each.owner == mod && Waits(each, event); });
}

std::int64_t Candidates::Firings() const {
  std::int64_t all = 0;
  for (const Listener& listener : listeners_) all += listener.firings ? *listener.firings : 0;
  return all;
}

kernel::Scope Candidates::Begin(const std::string& key, const Cue& cue) {
  SessionState& scratch = leg_->journal().state_for_driver();
  scratch.seq = std::max(scratch.seq, cue.seq);
  scratch.cwd = cue.cwd.empty() ? scratch.settings.root : cue.cwd;
  driver_->Begin(key, {cue.time_ms, *cue.records});
  return leg_->Station(key).About(cue.call ? cue.call->use.id : "");
}

Task<Candidates::Heard> Candidates::PutCall(std::string key, const Cue& cue, Script script) {
  const kernel::Scope scope = Begin(key, cue);
  const std::int64_t firings = Firings();
  const DryRun dry_run = co_await DryRunCall(scope, std::move(script));
  Heard heard{dry_run.say, dry_run.approved_by, dry_run.was_asked};
  // A rewrite has a reason only if the tool would get something other than it did.
  if (heard.say.verdict == Verdict::kRewrite && dry_run.input &&
      *dry_run.input != cue.call->final_input.value_or(cue.call->use.input))
    heard.say.reason = "the input becomes " + DumpJson(*dry_run.input);
  Conclude(scope, cue, firings, heard);
  co_return heard;
}

Task<> Candidates::RaiseEnd(kernel::Scope scope, const PastCall& call) const {
  const ToolUse& use = call.use;
  ToolResult result = *call.result;
  const bool failed = result.is_error;
  if (Hears(ToolOutput::kName)) {
    auto output = co_await kernel::Raise(
        scope, ToolOutput{use.name, use.id, std::move(result)},
        [](kernel::Scope, const ToolOutput& event) -> Task<ToolResult> { co_return event.result; });
    result = std::move(output.answer);
  }
  Json input = call.final_input.value_or(use.input);
  if (failed && Hears(PostToolUseFailure::kName)) {
    co_await kernel::Ask(scope, PostToolUseFailure{use.name, use.id, std::move(input),
                                                   result.text(), call.duration_ms});
  } else if (!failed && Hears(PostToolUse::kName)) {
    co_await kernel::Ask(scope, PostToolUse{use.name, use.id, std::move(input), std::move(result),
                                            call.duration_ms});
  }
}

Task<Candidates::Heard> Candidates::PutEvent(std::string key, const Cue& cue) {
  const kernel::Scope scope = Begin(key, cue);
  const std::int64_t firings = Firings();
  if (cue.kind == Cue::Kind::kEnd) {
    co_await RaiseEnd(scope, *cue.call);
  } else if (cue.event == SessionOpen::kName) {
    if (leg_->IsAskedFor(EngineCreate::kName)) co_await kernel::Ask(scope, EngineCreate());
    co_await kernel::Ask(scope, SessionOpen{leg_->state().cwd});
  } else if (cue.input && cue.event == UserPromptSubmit::kName) {
    co_await kernel::Raise(scope, *static_cast<const PromptSubmit*>(cue.input.get()),
                           AskPromptHooks);
  } else if (cue.input) {
    co_await kernel::RaiseErased(scope, cue.event, cue.input, kernel::Always(cue.answer));
  }
  Heard heard;
  Conclude(scope, cue, firings, heard);
  co_return heard;
}

void Candidates::Conclude(const kernel::Scope& scope, const Cue& cue, std::int64_t firings,
                          Heard& heard) {
  // A backtest reports a failure itself, and asks nobody about it.
  leg_->doubts().TakeOfCall(scope);
  leg_->doubts().TakeOfPrompt();
  const std::vector<Record> trace = driver_->TakeTrace(scope.key());
  heard.need = driver_->TakeNeed(scope.key());
  heard.has_fired = Firings() != firings;
  for (const Record& record : trace) {
    if (const auto* failed = record.As<HandlerFailed>()) heard.failures.push_back(*failed);
  }
  if (cue.kind == Cue::Kind::kEvent || cue.kind == Cue::Kind::kEnd) {
    for (Say& say : SaysOn(trace, EventsOf(cue))) {
      if (say.verdict >= heard.say.verdict) heard.say = std::move(say);
    }
  } else if (heard.say.by.empty() && heard.say.verdict != Verdict::kAllow) {
    heard.say.by = WhoActed(trace);
  }
  if (!heard.need) CountOffers(cue, heard.was_asked);
}

void Candidates::CountOffers(const Cue& cue, bool was_asked) {
  if (!cue.counts || !IsDecision(cue)) return;
  for (std::size_t index = 0; index < listeners_.size(); ++index) {
    const Listener& listener = listeners_[index];
    const auto waits = [&](std::string_view event) {
      return Waits(listener, event) && MayRaise(event);
    };
    if ((std::ranges::any_of(EventsOf(cue), waits) ||
         (was_asked && waits(PermissionRequest::kName))) &&
        (!cue.call || TakesCallsOf(listener, cue.call->use.name, uses_[index])))
      ++uses_[index].offers;
  }
}

}  // namespace modrail::engine
