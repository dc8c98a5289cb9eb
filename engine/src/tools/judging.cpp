#include "engine/src/tools/judging.hpp"

#include "engine/src/tools/coercion.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {

using kernel::Ask;
using kernel::Scope;

namespace {

constexpr std::string_view kInvalidInput = "Invalid input for ";

// A replay checks what the mods decide. Input that the engine of the time took for invalid never
// reached them, whatever today's would make of it.
std::optional<std::string> RecordedRejection(const Leg& leg, const std::string& id) {
  const Record* record = leg.driver().Upcoming(CallAnswered::kType, id);
  if (record == nullptr || !record->As<CallAnswered>()->result) return std::nullopt;
  std::string text = record->As<CallAnswered>()->result->text();
  return text.starts_with(kInvalidInput) ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

ToolOutcome Failed(std::string text) { return {ToolResult::Failure(std::move(text))}; }

std::optional<std::string> Prepare(const Leg& leg, const RegisteredTool& registered, Json& input) {
  try {
    CheckJson(input).value();
    CoerceToSchema(registered.tool.input_schema, input);
    if (const Result<void> valid = registered.schema.Validate(input); !valid) {
      const std::string wrong_type = FindWrongType(registered.tool.input_schema, input);
      throw std::invalid_argument(wrong_type.empty() ? valid.error().message : wrong_type);
    }
    if (registered.tool.normalize) registered.tool.normalize(input, leg.state().cwd);
    return std::nullopt;
  } catch (const std::exception& error) {
    return Concat(kInvalidInput, registered.tool.name, ": ", error.what());
  }
}

std::optional<std::string> FindMask(const CallContext& call, const Json& input,
                                    bool may_be_a_secret) {
  if (!may_be_a_secret || call.registered->tool.read_only ||
      DumpJson(input).find(kSecretMask) == std::string::npos)
    return std::nullopt;
  return Concat("The call was not run: ", kSecretMask,
                " stands for a secret that is kept from you, and is no value to use. Name its "
                "environment variable, or change only the text around it.");
}

std::optional<std::string> Reject(const Leg& leg, const CallContext& call, Json& input) {
  if (!call.registered || (!call.requested_by && !leg.MayUse(call.registered->tool))) {
    std::string names;
    for (const auto& [name, each] : leg.wiring().tools) {
      if (leg.MayUse(each->tool)) names += (names.empty() ? "" : ", ") + name;
    }
    return Concat("There is no tool called \"", Abbreviate(call.use.name, 100),
                  "\". The tools are: ", names.empty() ? "none" : names, ".");
  }
  if (call.use.broken_input == kSecretMask)
    return "The call was not run: its input spells out a secret, which cannot be recorded. Name "
           "its environment variable instead.";
  if (auto problem = FindMask(call, input, leg.state().saw_mask == true)) return problem;
  if (call.use.broken_input == kErasedMark) return "The call was not run: its input was erased.";
  if (call.use.broken_input) {
    const auto parsed = ParseJson(*call.use.broken_input);
    return Concat("The call was not run: its arguments were cut short or are not valid JSON",
                  parsed ? "" : " (" + parsed.error().message + ")",
                  ". Send it again, in smaller parts if it was long.");
  }
  if (auto recorded = RecordedRejection(leg, call.use.id);
      recorded && !call.registered->schema.Validate(input))
    return recorded;
  return Prepare(leg, *call.registered, input);
}

ToolCheck CheckOf(const Scope& scope, const CallContext& call, const Json& input) {
  return {call.use.name,
          call.use.id,
          input,
          call.registered->tool.read_only,
          StateOf(scope).cwd,
          {},
          call.requested_by,
          call.by_mcp_call};
}

std::optional<Denial> AskVetoes(const Scope& scope, const CallContext& call, const Json& input) {
  Leg& leg = Leg::Of(scope);
  if (leg.wiring().vetoes.empty()) return std::nullopt;
  const ToolCheck check = CheckOf(scope, call, input);
  for (const RegisteredVeto& veto : leg.wiring().vetoes) {
    std::optional<std::string> reason;
    try {
      reason = veto.function(check);
    } catch (...) {
      const std::string message = ExceptionMessage(std::current_exception());
      leg.OnTrace(scope, {.key = scope.key() + "/veto:" + veto.mod,
                          .event = "veto",
                          .mod = veto.mod,
                          .action = kernel::Action::kFailed,
                          .message = message});
      reason = Concat("mod \"", veto.mod, "\" failed: ", message);
    }
    if (reason) return Denial{std::move(*reason), DenialSource::kVeto, veto.mod, input};
  }
  return std::nullopt;
}

std::optional<std::string> Replace(const Scope& scope, const CallContext& call, Json& input,
                                   std::optional<Json>& updated) {
  if (!updated) return std::nullopt;
  input = std::move(*updated);
  auto problem = Prepare(Leg::Of(scope), *call.registered, input);
  return problem ? "A mod rewrote the call. " + *problem : problem;
}

std::optional<ApprovalRequested> AskAboutDoubts(const Scope& scope, CallContext& call,
                                                const Json& input) {
  std::vector<Doubt> doubts = DoubtsOf(scope).TakeOfCall(scope);
  std::erase_if(doubts, [&](const Doubt& doubt) { return call.doubted_by.contains(doubt.mod); });
  if (doubts.empty()) return std::nullopt;
  for (const Doubt& doubt : doubts) call.doubted_by.insert(doubt.mod);
  return ApprovalRequested{.tool_use_id = call.use.id,
                           .tool = call.use.name,
                           .input = input,
                           .reason = ReasonsOf(doubts),
                           .asked_by = doubts.front().mod,
                           .requested_by = call.requested_by};
}

Task<Judgement> Judge(Scope scope, SharedCall call, Json& input,
                      kernel::Raised<PreToolUse::Answer>& hooks) {
  PreToolUse::Answer& hook = hooks.answer;
  call->doubted_by.clear();
  if (hook.decision == Decision::kDeny || hook.halt) {
    co_return call->Deny({hook.reason.value_or(hook.halt.value_or("a hook denied it")),
                          DenialSource::kPreToolUse, AnsweredBy(hooks.trace), input});
  }
  if (auto problem = Replace(scope, *call, input, hook.updated_input)) co_return Failed(*problem);

  ToolCheck check = CheckOf(scope, *call, input);
  check.hook = hook.decision;
  ToolCheck::Answer bottom{hook.decision.value_or(Decision::kAllow), hook.reason};
  if (call->check_beneath && call->check_beneath->decision > bottom.decision)
    bottom = *call->check_beneath;
  const auto [verdict, trace] = co_await Ask(scope, std::move(check), std::move(bottom));
  if (verdict.decision == Decision::kDeny) {
    co_return call->Deny({verdict.reason.value_or("it is not permitted"), DenialSource::kToolCheck,
                          AnsweredBy(trace), input});
  }
  if (auto denial = AskVetoes(scope, *call, input)) co_return call->Deny(std::move(*denial));
  std::optional<ApprovalRequested> doubted = AskAboutDoubts(scope, *call, input);
  if (verdict.decision == Decision::kAllow) {
    if (doubted) co_return std::move(*doubted);
    kernel::Trace said = hook.decision == Decision::kAllow ? hooks.trace : trace;
    // One that only changed the reason has not allowed it.
    std::erase_if(
        said, [](const kernel::TraceEntry& entry) { return !entry.after.contains("decision"); });
    if (std::string by = AnsweredBy(said); by != kernel::kEngine) call->allowed_by = std::move(by);
    co_return Judgement();
  }
  const bool hook_asked = hook.decision.value_or(Decision::kAllow) != Decision::kAllow;
  co_return ApprovalRequested{
      .tool_use_id = call->use.id,
      .tool = call->use.name,
      .input = input,
      .reason = (doubted ? doubted->reason + "\n" : "") + verdict.reason.value_or("a mod asked"),
      .asked_by = AnsweredBy(hook_asked ? hooks.trace : trace),
      .deferred = verdict.decision == Decision::kDefer,
      .requested_by = call->requested_by};
}

}  // namespace modrail::engine
