// One tool call: validation, then tool.call, whose bottom is PreToolUse, tool.check, the vetoes,
// approval, tool.run, the tool, tool.output, and PostToolUse or PostToolUseFailure.

#include "engine/src/tools/pipeline.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/session/notifications.hpp"
#include "engine/src/session/suspension.hpp"
#include "engine/src/tools/approval.hpp"
#include "engine/src/tools/judging.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

using kernel::Ask;
using kernel::Raise;
using kernel::Scope;

ToolOutcome OutcomeUnknown() {
  return Failed(
      "Outcome unknown: the run was interrupted after this call had started, so it may or may "
      "not have taken effect. Check before you repeat it.");
}

// Runs the tool itself, and has its output redacted before anything else sees it.
Task<ToolResult> Invoke(Scope scope, SharedCall call, Json input, bool is_reattached) {
  Leg& leg = Leg::Of(scope);
  const RegisteredTool& registered = *call->registered;
  Host host(std::make_shared<kernel::Frame>(scope, registered.identity, "tool"));
  const ToolInvocation invocation{call->use.id, std::move(input), leg.IdempotencyKey(scope.key()),
                                  is_reattached, call->made_under};
  const Duration start = leg.clock().Elapsed();
  ToolResult result;
  try {
    result = co_await registered.tool.run(host, invocation);
    CheckJson(result.structured).value();
  } catch (...) {
    // If this is the run's cancellation, the co_await below throws it on.
    result = ToolResult::Failure(ExceptionMessage(std::current_exception()));
  }
  call->duration_ms = Milliseconds(leg.clock().Elapsed() - start);
  auto output = co_await Raise(
      scope, ToolOutput{call->use.name, call->use.id, std::move(result)},
      [](Scope, const ToolOutput& event) -> Task<ToolResult> { co_return event.result; });
  co_return std::move(output.answer);
}

Task<> PerformTool(Scope scope, SharedCall call, Json input, bool safe, bool is_reattached) {
  Leg& leg = Leg::Of(scope);
  const auto running = safe ? nullptr : leg.calls().EnterUnsafeTool(scope.key());
  ToolResult result =
      co_await leg.work().Supervise(Invoke(scope, call, std::move(input), is_reattached));
  leg.journal().Write(ToolFinished{call->use.id, scope.key(), std::move(result), call->duration_ms,
                                   call->requested_by});
}

Task<> RetraceTool(Scope scope, SharedCall call, Json input) {
  Host host(std::make_shared<kernel::Frame>(scope, call->registered->identity, "tool"));
  const ToolInvocation invocation{call->use.id, std::move(input),
                                  Leg::Of(scope).IdempotencyKey(scope.key()), false,
                                  call->made_under};
  try {
    (void)co_await call->registered->tool.run(host, invocation);
  } catch (...) {
    if (IsCancellation(std::current_exception())) throw;
  }
}

// Records the tool's start, and has its result produced.
Task<Result<void>> StartTool(Scope scope, SharedCall call, Json input, ToolStarted started,
                             bool safe) {
  Leg& leg = Leg::Of(scope);
  const bool reattaches = started.reattached == true;
  const Record* recorded = leg.driver().Upcoming(ToolStarted::kType, scope.key());
  const Tool& tool = call->registered->tool;
  const bool is_retraced =
      tool.only_asks_host &&
      (recorded != nullptr ? recorded->As<ToolStarted>()->retraced == true
                           : leg.SharesMods() || (tool.leaves_work && tool.leaves_work(input)));
  if (is_retraced) started.retraced = true;
  leg.journal().Write(std::move(started));
  BOOST_OUTCOME_CO_TRY(co_await leg.journal().Commit());
  if (is_retraced) co_await leg.driver().Retrace(RetraceTool(scope, call, input));
  co_return co_await leg.journal().Perform(
      scope.key(), {}, PerformTool(scope, call, std::move(input), safe, reattaches));
}

// Gives the call's outcome if it may not run.
Task<std::optional<ToolOutcome>> SeekApproval(Scope scope, SharedCall call, Json& input,
                                              ApprovalRequested request) {
  request.input = input;
  ApprovalAnswered answer = co_await AwaitApproval(scope, std::move(request));
  if (answer.updated_input)
    answer.updated_input =
        JournalOf(scope).Unmasked(std::move(*answer.updated_input), answer.secrets);
  if (answer.allow) {
    if (auto problem = Replace(scope, *call, input, answer.updated_input))
      co_return Failed(*problem);
    // Whoever approved may have changed the input that the vetoes saw.
    if (auto denial = AskVetoes(scope, *call, input)) co_return call->Deny(std::move(*denial));
    co_return std::nullopt;
  }
  const std::string fallback = answer.inbox_id ? kUserSaidNo : "approval was refused";
  ToolOutcome outcome = call->Deny({answer.reason.value_or(answer.halt.value_or(fallback)),
                                    DenialSource::kApproval, answer.by, input});
  outcome.halt = answer.halt;
  co_return outcome;
}

// A guard of tool.run fails after the call was judged, so it has a question of its own.
Task<std::optional<ToolOutcome>> SettleLateDoubts(Scope scope, SharedCall call, Json input,
                                                  ApprovalRequested request) {
  const Json asked = input;
  auto refusal = co_await SeekApproval(scope, call, input, std::move(request));
  // The input of tool.run is pinned, so a new one could not be used, and the old one was not what
  // was approved.
  if (refusal || input == asked) co_return refusal;
  co_return call->Deny({"its input was changed after it had been judged", DenialSource::kApproval,
                        std::string(kernel::kEngine), input});
}

std::optional<ApprovalRequested> LateQuestion(const Scope& scope, CallContext& call,
                                              const Json& input) {
  auto request = AskAboutDoubts(scope, call, input);
  if (request || StateOf(scope).approvals.empty()) return request;
  const ApprovalState* owed = FindApproval(scope.Extended(Key::kDoubt));
  return owed != nullptr ? std::optional(owed->request) : std::nullopt;
}

// A replay may lack a key that the run had.
bool HasLostASecret(const Scope& scope) {
  const Journal& journal = JournalOf(scope);
  return journal.has_lost_a_secret() &&
         journal.driver().Upcoming(ToolStarted::kType, scope.key()) == nullptr;
}

// Gives the call's outcome if it may not start after all.
Task<std::optional<ToolOutcome>> AskOnceMore(Scope scope, SharedCall call, Json input) {
  if (auto problem = FindMask(*call, input, HasLostASecret(scope))) co_return Failed(*problem);
  if (auto question = LateQuestion(scope, *call, input)) {
    if (auto refusal =
            co_await SettleLateDoubts(scope.Extended(Key::kDoubt), call, input, *question))
      co_return refusal;
  }
  if (auto denial = AskVetoes(scope, *call, input)) co_return call->Deny(std::move(*denial));
  co_return std::nullopt;
}

// The bottom of tool.run: the tool as an effect of the journal.
Task<ToolOutcome> RunEffect(Scope scope, SharedCall call, Json input) {
  Journal& journal = JournalOf(scope);
  const Tool& tool = call->registered->tool;
  const std::string& key = scope.key();
  const std::string digest = journal.DigestOf(tool.name, input);
  const bool safe = tool.read_only || tool.safe_to_repeat;
  const auto [course, recorded_at] = journal.Consult(key, digest, safe, call->use.id);
  const bool reattaches =
      course == Course::kOutcomeUnknown && tool.reattaches && recorded_at == key;
  if (course == Course::kPerform) {
    Leg::Of(scope).run().TakeAbort();
    if (auto refusal = co_await AskOnceMore(scope, call, input)) co_return std::move(*refusal);
  }
  if (course == Course::kPerform || reattaches) {
    ToolStarted started{call->use.id, key, digest, tool.name, {}, safe, call->requested_by};
    if (input != call->use.input) started.input.emplace(input);
    if (reattaches) started.reattached = true;
    const Result<void> performed =
        co_await StartTool(scope, call, std::move(input), std::move(started), safe);
    if (!performed) co_return ToolRun::Deny(performed.error().message);
  }
  // A mod that now asks for something else must not be handed the old call's result.
  const auto* recorded = journal.Recorded<ToolResult>(recorded_at);
  if (recorded == nullptr || (course == Course::kMismatch && call->requested_by)) {
    co_return OutcomeUnknown();
  }
  call->duration_ms = journal.state().effects.at(recorded_at).duration_ms;
  co_return ToolOutcome{*recorded};
}

// Everything between PreToolUse and tool.run. Gives the call's outcome if it may not run.
Task<std::optional<ToolOutcome>> Authorize(Scope scope, SharedCall call, Json& input,
                                           kernel::Raised<PreToolUse::Answer>& hooks) {
  Judgement judgement = co_await Judge(scope, call, input, hooks);
  if (auto* outcome = std::get_if<ToolOutcome>(&judgement)) co_return std::move(*outcome);
  const ApprovalRequested* request = std::get_if<ApprovalRequested>(&judgement);
  if (const ApprovalState* owed = FindApproval(scope); owed != nullptr && request == nullptr)
    request = &owed->request;
  if (request == nullptr) co_return std::nullopt;
  co_return co_await SeekApproval(scope, call, input, *request);
}

void TakeFeedback(ToolOutcome& outcome, const auto& feedback) {
  if (feedback.block) outcome.context.push_back(*feedback.block);
  outcome.context.insert(outcome.context.end(), feedback.context.begin(), feedback.context.end());
  if (feedback.halt) outcome.halt = feedback.halt;
}

// From tool.run to PostToolUse.
Task<ToolOutcome> Execute(Scope scope, SharedCall call, Json input) {
  const ToolUse& use = call->use;
  auto [outcome, trace] =
      co_await Raise(scope, ToolRun{use.name, use.id, input, call->registered->tool.read_only},
                     [call](Scope beneath, const ToolRun& event) {
                       return RunEffect(std::move(beneath), call, event.input);
                     });
  if (outcome.deny) {
    call->denial = call->Behind(*outcome.deny, DenialSource::kToolRun, trace, input);
  } else if (outcome.ok()) {
    auto post = co_await Ask(
        scope, PostToolUse{use.name, use.id, std::move(input), *outcome.result, call->duration_ms});
    if (post.answer.updated_output) outcome.result = std::move(post.answer.updated_output);
    TakeFeedback(outcome, post.answer);
  } else {
    const auto post = co_await Ask(scope, PostToolUseFailure{use.name, use.id, std::move(input),
                                                             outcome.text(), call->duration_ms});
    TakeFeedback(outcome, post.answer);
  }
  co_return std::move(outcome);
}

// The bottom of tool.call.
Task<ToolOutcome> RunBeneathToolCall(Scope scope, SharedCall call, Json input) {
  if (input != call->use.input) {
    std::optional<Json> rewritten(std::in_place, std::move(input));
    if (auto problem = Replace(scope, *call, input, rewritten)) co_return Failed(*problem);
  }
  auto hooks = co_await Ask(scope, PreToolUse{call->use.name, call->use.id, input});
  std::optional<ToolOutcome> outcome = co_await Authorize(scope, call, input, hooks);
  if (!outcome) outcome = co_await Execute(scope, call, std::move(input));
  outcome->context.insert(outcome->context.begin(), hooks.answer.context.begin(),
                          hooks.answer.context.end());
  if (hooks.answer.halt) outcome->halt = hooks.answer.halt;
  co_return std::move(*outcome);
}

const CallState* FindCall(const Leg& leg, const std::string& id) {
  const auto found = leg.state().calls.find(id);
  return found == leg.state().calls.end() ? nullptr : &found->second;
}

// The result of the call's latest tool run, if that finished.
const ToolResult* LastResult(const Leg& leg, const CallState* call) {
  if (call == nullptr || !call->last_run) return nullptr;
  return leg.journal().Recorded<ToolResult>(*call->last_run);
}

void WriteAnswer(Leg& leg, const CallContext& call, const ToolOutcome& outcome) {
  CallAnswered answered{call.use.id, {}, {}, outcome.context, outcome.halt, call.requested_by};
  const CallState* state = FindCall(leg, call.use.id);
  if (const ToolResult* last = LastResult(leg, state); last != nullptr && *last == outcome.result) {
    answered.from = state->last_run;
  } else {
    answered.result = outcome.result;
  }
  leg.journal().Write(std::move(answered));
}

Task<> WriteDenial(Scope scope, const CallContext& call, Denial denial, ToolOutcome& outcome) {
  Leg& leg = Leg::Of(scope);
  const ToolUse& use = call.use;
  if (const CallState* state = FindCall(leg, use.id); state != nullptr && state->last_run) {
    *outcome.deny += " (The tool had already run; its result is withheld.)";
  }
  co_await Ask(scope, PermissionDenied{use.name, use.id, std::move(denial.input), *outcome.deny,
                                       denial.source, denial.by});
  leg.journal().Write(CallDenied{use.id, use.name, *outcome.deny, denial.source, denial.by,
                                 outcome.context, outcome.halt, call.requested_by});
}

Task<ToolOutcome> RunPipeline(Scope scope, SharedCall call) {
  Leg& leg = Leg::Of(scope);
  Json input = call->use.input;
  kernel::Raised<ToolOutcome> raised;
  if (auto problem = Reject(leg, *call, input)) {
    raised.answer = Failed(std::move(*problem));
  } else {
    raised =
        co_await Raise(scope, ToolCall{call->use.name, call->use.id, input, call->requested_by},
                       [call](Scope beneath, const ToolCall& event) {
                         return RunBeneathToolCall(std::move(beneath), call, event.input);
                       });
  }
  ToolOutcome& outcome = raised.answer;
  // Whatever the mods say now, a tool that had started before a crash did start.
  if (!call->requested_by && leg.journal().ReportUnclaimed(call->use.id)) {
    const ToolResult* last = LastResult(leg, FindCall(leg, call->use.id));
    outcome = last != nullptr ? ToolOutcome{*last} : OutcomeUnknown();
  }
  if (!call->requested_by && (WatchesAppends(leg) || leg.HasHandlers(PromptAttachment::kName)))
    co_await AppendOutcome(scope, call->use.id, outcome);
  if (!outcome.deny) {
    WriteAnswer(leg, *call, outcome);
  } else {
    const Denial denial = call->Behind(*outcome.deny, DenialSource::kToolCall, raised.trace, input);
    co_await WriteDenial(scope, *call, denial, outcome);
  }
  co_return std::move(outcome);
}

}  // namespace

Task<ToolOutcome> RunCall(Scope scope, ToolUse use, std::optional<std::string> requested_by,
                          std::string made_under, std::optional<bool> by_mcp_call) {
  Leg& leg = Leg::Of(scope);
  const auto call = std::make_shared<CallContext>(CallContext{
      leg.wiring().FindTool(use.name), std::move(use), std::move(requested_by), by_mcp_call});
  call->made_under = std::move(made_under);
  const absl::Cleanup forget = [&] { leg.doubts().TakeOfCall(scope); };
  try {
    co_return co_await RunPipeline(scope, call);
  } catch (...) {
    // The model's calls are answered at the run's end.
    if (call->requested_by && FindCall(leg, call->use.id) != nullptr) {
      AnswerInterrupted(leg, call->use.id, "the call was cancelled");
    }
    throw;
  }
}

Task<> LookAhead(Scope scope, ToolUse use) {
  const Scope ahead = scope.Extended(Key::kAhead);
  const auto call = std::make_shared<CallContext>(
      CallContext{WiringOf(scope).FindTool(use.name), std::move(use)});
  Json input = call->use.input;
  if (Reject(Leg::Of(scope), *call, input)) co_return;
  const absl::Cleanup forget = [&] { DoubtsOf(scope).TakeOfCall(scope); };
  auto hooks = co_await Ask(ahead, PreToolUse{call->use.name, call->use.id, input});
  Judgement judgement = co_await Judge(ahead, call, input, hooks);
  if (auto* request = std::get_if<ApprovalRequested>(&judgement))
    co_await AskAhead(scope, std::move(*request));
}

std::string ExtensionCallId(const std::string& key) { return "ext_" + ShortDigest({key}); }

Task<ToolOutcome> RunExtensionCall(Scope scope, std::string tool, Json input,
                                   std::optional<bool> by_mcp_call) {
  Leg& leg = Leg::Of(scope);
  if (auto reason = scope.Refusal(ToolCall::kName)) co_return ToolCall::Deny(std::move(*reason));
  if (const auto refusal = leg.driver().RefuseInBacktest(scope, "the tool " + tool))
    co_return ToolCall::Deny(refusal->message);
  if (const auto fits = CheckJson(input); !fits) co_return Failed(fits.error().message);
  if (const auto registered = leg.wiring().FindTool(tool);
      IsAhead(scope) && registered && !registered->tool.only_looks())
    co_await Abandon();
  const std::string id = ExtensionCallId(scope.key());
  const std::string digest = leg.journal().DigestOf(tool, input);
  const std::string mod(scope.origin());
  const CallState* earlier = FindCall(leg, id);
  if (earlier == nullptr || earlier->digest != digest) {
    leg.journal().Write(CallRequested{id, scope.key(), digest, tool, input, mod});
  } else if (earlier->outcome) {
    leg.journal().Claim(scope.key());
    co_return *earlier->outcome;
  }
  const kernel::Call live(scope, id);
  const auto open = leg.calls().EnterExtensionCall(id);
  ToolOutcome outcome = co_await RunCall(live.scope(), {id, std::move(tool), std::move(input)}, mod,
                                         scope.subject(), by_mcp_call);
  // The recorded form has secrets masked, and is what a resumed handler will get.
  const CallState* recorded = FindCall(leg, id);
  co_return recorded != nullptr && recorded->outcome ? *recorded->outcome : outcome;
}

void AnswerInterrupted(Leg& leg, const std::string& id, std::string_view cause) {
  const CallState* call = FindCall(leg, id);
  if (call != nullptr && call->outcome) return;
  std::string text = Concat("Not started: ", cause, ".");
  if (LastResult(leg, call) != nullptr) {
    // The mods that would have judged the result did not finish, so it is not passed on.
    text = Concat("The tool ran, but ", cause, " before its result was delivered.");
  } else if (call != nullptr && call->last_run) {
    text = Concat("Interrupted: ", cause, " while the tool was running. It may have taken effect.");
  }
  leg.journal().Write(
      CallAnswered{.tool_use_id = id,
                   .result = ToolResult::Failure(std::move(text)),
                   .requested_by = call != nullptr ? call->requested_by : std::nullopt});
}

}  // namespace modrail::engine
