#include "engine/src/replay/backtest/precedence.hpp"

namespace modrail::engine {
namespace {

Say Strongest(const std::vector<Say>& says) {
  const auto strongest = std::ranges::max_element(says, {}, &Say::verdict);
  return strongest == says.end() ? Say() : *strongest;
}

bool IsOfAPerson(const Say& say) { return say.by == "user" || say.by == "transcript"; }

bool IsAsk(const Say& say) { return say.verdict == Verdict::kAsk; }

// Hooks see what the call was when it reached them, not what other hooks made of it.
Json InputAtHooks(const Cue& cue) {
  for (const Record& record : *cue.records) {
    const auto* acted = record.As<HandlerActed>();
    if (acted != nullptr && acted->event == ToolCall::kName && acted->after.contains("input"))
      return cue.call->final_input.value_or(cue.call->use.input);
  }
  return cue.call->use.input;
}

// The log has these only as their handlers left them, so the same handlers find nothing to change.
bool HasEditedForGood(const Cue& cue, const Say& say) {
  return say.verdict == Verdict::kRewrite &&
         std::ranges::any_of(*cue.records, [&](const Record& record) {
           const auto* acted = record.As<HandlerActed>();
           return acted != nullptr && acted->mod == say.by &&
                  (acted->event == ToolOutput::kName || acted->event == SessionAppend::kName) &&
                  std::ranges::count(EventsOf(cue), acted->event) != 0;
         });
}

}  // namespace

Precedence::Precedence(const Cue& cue, const Candidates& candidates, const BacktestOptions& options)
    : cue_(cue), candidates_(candidates), options_(options), standing_(cue.says) {
  std::erase_if(standing_, [this](const Say& say) {
    return !say.answers_ask && !HasEditedForGood(cue_, say) && IsGone(say);
  });
}

bool Precedence::IsGone(const Say& say) const {
  if (IsOfAPerson(say) || !candidates_.MayRaise(cue_.event)) return false;
  return options_.replaces ? options_.replaces(say, *cue_.records) : candidates_.Has(say.by);
}

// The outermost answer to `event` by a mod that still counts.
std::optional<ToolCheck::Answer> Precedence::Decided(std::string_view event) const {
  std::optional<ToolCheck::Answer> answer;
  for (const Record& record : *cue_.records) {
    const auto* acted = record.As<HandlerActed>();
    if (acted == nullptr || acted->event != event || Key(acted->key).is_ahead()) continue;
    const auto decision = FromJson<Decision>(Member(acted->after, "decision"));
    if (!decision) continue;
    const std::string& reason = StringMember(acted->after, "reason");
    const Verdict verdict = decision.value() == Decision::kDeny ? Verdict::kDeny : Verdict::kAsk;
    if (!IsGone({verdict, acted->mod, reason})) answer = {decision.value(), reason};
  }
  return answer && answer->decision != Decision::kAllow ? answer : std::nullopt;
}

SaidBeneath Precedence::Beneath() const {
  SaidBeneath beneath{.check = Decided(ToolCheck::kName)};
  if (const auto hooks = Decided(PreToolUse::kName))
    beneath.hooks = {hooks->decision, hooks->reason};
  const auto ask = std::ranges::find_if(standing_, IsAsk);
  if (!beneath.check && ask != standing_.end()) beneath.check = ToolCheck::Ask(ask->reason);
  const std::optional<CallDenied>& refusal = cue_.call->refusal;
  if (!refusal || Strongest(standing_).verdict != Verdict::kDeny) return beneath;
  beneath.refusal = refusal;
  beneath.is_outermost = cue_.call->was_refused_outside;
  if (refusal->source == DenialSource::kPreToolUse)
    beneath.hooks = PreToolUse::Deny(refusal->reason);
  if (refusal->source == DenialSource::kToolCheck) beneath.check = ToolCheck::Deny(refusal->reason);
  if (refusal->source == DenialSource::kVeto) beneath.refusal->source = DenialSource::kApproval;
  return beneath;
}

Script Precedence::ScriptOfCall() const {
  const PastCall& call = *cue_.call;
  Script script{call.use, call.requested_by, call.read_only};
  if (std::ranges::count(standing_, Verdict::kRewrite, &Say::verdict) != 0) {
    script.use.input = InputAtHooks(cue_);
    script.rewritten = call.final_input;
  }
  if (call.result && !cue_.is_firing) script.result = *call.result;
  script.asks_handlers = !cue_.is_firing;
  if (!cue_.says.empty() || !cue_.records->empty()) script.beneath = Beneath();
  return script;
}

// An ask that a candidate answered with a yes was as good as none.
std::vector<Say> Precedence::Recorded(bool is_approved_now) const {
  std::vector<Say> says = cue_.says;
  const auto& approver = cue_.kind == Cue::Kind::kCall ? cue_.call->approved_by : std::nullopt;
  if (approver && candidates_.Has(*approver) &&
      (is_approved_now || candidates_.Listens(*approver, PermissionRequest::kName)))
    std::erase_if(says, IsAsk);
  return says;
}

Verdict Precedence::before() const { return Strongest(Recorded(false)).verdict; }

std::optional<Precedence::Change> Precedence::Compare(const Candidates::Heard& heard) const {
  const Say& own = heard.say;
  std::vector<Say> says = standing_;
  if (heard.approved_by) std::erase_if(says, IsAsk);
  says.insert(says.begin(), own);
  // A refusal from beneath is among the recorded ones, if it counts at all.
  if (own.by == kernel::kEngine && own.verdict == Verdict::kDeny &&
      Strongest(standing_).verdict == Verdict::kDeny)
    says.erase(says.begin());
  if (heard.was_asked && !heard.approved_by) says.push_back({Verdict::kAsk, own.by, own.reason});
  // An answer that no person gave stands only as long as something asks.
  if (std::ranges::none_of(says, IsAsk))
    std::erase_if(says, [](const Say& say) { return say.answers_ask && !IsOfAPerson(say); });
  const Say gone = Strongest(Recorded(heard.approved_by.has_value()));
  const Verdict after = Strongest(says).verdict;
  if (after < gone.verdict && heard.approved_by)
    return Change{after, *heard.approved_by, "it approves: " + gone.reason};
  if (after < gone.verdict) return Change{after, gone.by, "no longer: " + gone.reason};
  const bool rewrites_otherwise = after == Verdict::kRewrite && !own.reason.empty();
  if (after == gone.verdict && !rewrites_otherwise) return std::nullopt;
  return Change{after, own.by, own.reason};
}

}  // namespace modrail::engine
