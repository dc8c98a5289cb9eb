#include "engine/src/tools/dry_run.hpp"

#include "engine/src/tools/approval.hpp"
#include "engine/src/tools/judging.hpp"

namespace modrail::engine {
namespace {

// A call whose tool takes any input, and is never run.
SharedCall StandIn(const Leg& leg, const Script& script) {
  static const InputSchema any_object = InputSchema::Compile(Tool().input_schema).value();
  const auto known = leg.wiring().FindTool(script.use.name);
  Tool tool{.name = script.use.name,
            .read_only = script.read_only.value_or(known && known->tool.read_only)};
  if (known) tool.normalize = known->tool.normalize;
  auto call = std::make_shared<CallContext>(CallContext{
      std::make_shared<const RegisteredTool>(RegisteredTool{std::move(tool), any_object}),
      script.use, script.requested_by});
  call->check_beneath = script.beneath.check;
  (void)Prepare(leg, *call->registered, call->use.input);
  return call;
}

struct Stage {
  Script script;
  SharedCall call;
  DryRun dry_run;

  // The outcome, if what lies beneath refuses at `source`. With `early`, only if it was outermost.
  std::optional<ToolOutcome> Refusal(DenialSource source, bool early = false) const {
    const std::optional<CallDenied>& refusal = script.beneath.refusal;
    if (!refusal || refusal->source != source || (early && !script.beneath.is_outermost))
      return std::nullopt;
    return call->Deny({refusal->reason, source, std::string(kernel::kEngine)});
  }
};

// Gives the outcome if a handler refuses.
Task<std::optional<ToolOutcome>> DryRunAsk(kernel::Scope scope, Stage& stage,
                                           const ApprovalRequested& request) {
  stage.dry_run.was_asked = true;
  kernel::Raised<PermissionRequest::Answer> raised;
  if (stage.script.asks_handlers) raised = co_await kernel::Ask(scope, QuestionOf(request));
  if (raised.answer.allow == false)
    co_return stage.call->Deny(
        {raised.answer.reason.value_or(""), DenialSource::kApproval, AnsweredBy(raised.trace)});
  if (!raised.answer.allow) stage.dry_run.say = {Verdict::kAsk, request.asked_by, request.reason};
  if (raised.answer.allow) stage.dry_run.approved_by = AnsweredBy(raised.trace);
  co_return std::nullopt;
}

// The bottom of tool.run.
Task<ToolOutcome> DryRunTool(std::shared_ptr<Stage> stage, kernel::Scope, const ToolRun&) {
  if (auto refusal = stage->Refusal(DenialSource::kToolRun)) co_return std::move(*refusal);
  if (stage->script.while_running) co_await stage->script.while_running();
  co_return ToolOutcome{stage->script.result};
}

Task<ToolOutcome> DryRunGates(kernel::Scope scope, std::shared_ptr<Stage> shared, Json input,
                              kernel::Raised<PreToolUse::Answer>& hooks) {
  Stage& stage = *shared;
  if (auto refusal = stage.Refusal(DenialSource::kToolCheck, /*early=*/true))
    co_return std::move(*refusal);
  const ToolUse& use = stage.call->use;
  const std::optional<Json>& rewritten = stage.script.rewritten;
  if (!hooks.answer.updated_input && input == use.input) hooks.answer.updated_input = rewritten;
  const Judgement judgement = co_await Judge(scope, stage.call, input, hooks);
  if (const auto* outcome = std::get_if<ToolOutcome>(&judgement)) co_return *outcome;
  stage.dry_run.say = {input == rewritten.value_or(use.input) ? Verdict::kAllow
                                                              : Verdict::kRewrite};
  stage.dry_run.input.emplace(input);
  if (const auto* request = std::get_if<ApprovalRequested>(&judgement)) {
    if (auto refusal = co_await DryRunAsk(scope, stage, *request)) co_return std::move(*refusal);
  }
  if (auto refusal = stage.Refusal(DenialSource::kApproval)) co_return std::move(*refusal);
  const auto [outcome, trace] = co_await kernel::Raise(
      scope, ToolRun{use.name, use.id, input, stage.call->registered->tool.read_only},
      std::bind_front(DryRunTool, shared));
  if (const auto late = AskAboutDoubts(scope, *stage.call, input); late && !outcome.deny) {
    if (auto refusal = co_await DryRunAsk(scope, stage, *late)) co_return std::move(*refusal);
  }
  co_return outcome.deny
      ? stage.call->Deny({*outcome.deny, DenialSource::kToolRun, AnsweredBy(trace)})
      : outcome;
}

// The bottom of tool.call.
Task<ToolOutcome> DryRunBeneath(std::shared_ptr<Stage> stage, kernel::Scope scope,
                                const ToolCall& event) {
  if (auto refusal = stage->Refusal(DenialSource::kToolCall)) co_return std::move(*refusal);
  if (auto refusal = stage->Refusal(DenialSource::kPreToolUse, /*early=*/true))
    co_return std::move(*refusal);
  auto hooks = co_await kernel::Ask(scope, PreToolUse{event.tool, event.tool_use_id, event.input},
                                    stage->script.beneath.hooks);
  ToolOutcome outcome = co_await DryRunGates(scope, stage, event.input, hooks);
  outcome.context.insert(outcome.context.begin(), hooks.answer.context.begin(),
                         hooks.answer.context.end());
  if (hooks.answer.halt) outcome.halt = hooks.answer.halt;
  co_return outcome;
}

}  // namespace

Task<DryRun> DryRunCall(kernel::Scope scope, Script script) {
  const SharedCall call = StandIn(Leg::Of(scope), script);
  const auto stage = std::make_shared<Stage>(Stage{std::move(script), call});
  if (stage->Refusal(DenialSource::kToolCall, /*early=*/true)) co_return DryRun{Say()};
  auto [outcome, trace] = co_await kernel::Raise(
      scope, ToolCall{call->use.name, call->use.id, call->use.input, call->requested_by},
      std::bind_front(DryRunBeneath, stage));
  DoubtsOf(scope).TakeOfCall(scope);
  DryRun dry_run = stage->dry_run;
  if (outcome.deny) {
    const Denial denial = call->Behind(*outcome.deny, DenialSource::kToolCall, trace);
    dry_run.say = {Verdict::kDeny, denial.by, denial.reason};
  }
  dry_run.allowed_by = call->allowed_by;
  dry_run.outcome = std::move(outcome);
  co_return dry_run;
}

Task<ToolCheck::Answer> QueryCheck(kernel::Scope scope, ToolCheck check) {
  const SharedCall call =
      StandIn(Leg::Of(scope), {{check.tool_use_id, check.tool, check.input}, check.requested_by});
  ToolCheck asked = CheckOf(scope, *call, call->use.input);
  asked.read_only = asked.read_only || check.read_only;
  asked.hook = check.hook;
  auto [verdict, trace] =
      co_await kernel::Ask(scope, std::move(asked), {check.hook.value_or(Decision::kAllow)});
  if (verdict.decision == Decision::kDeny) co_return verdict;
  for (const kernel::TraceEntry& entry : trace) {
    if (const auto doubt = DoubtOf(entry); doubt && verdict.decision == Decision::kAllow)
      verdict = ToolCheck::Ask(doubt->reason);
  }
  const auto denial = AskVetoes(scope, *call, call->use.input);
  co_return denial ? ToolCheck::Deny(denial->reason) : verdict;
}

}  // namespace modrail::engine
