#include "engine/src/control/outside.hpp"

#include "engine/src/host/host_events.hpp"
#include "engine/src/loop/commands.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/attachments.hpp"
#include "engine/src/tools/dry_run.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

Result<kernel::Input> DecodeEvent(const Leg& leg, const EventRaised& raised) {
  const auto all = DescribeEvents();
  const auto known = std::ranges::find(all, raised.event, &EventDescription::name);
  if (known == all.end())
    return Error{ErrorCode::kInvalidArgument,
                 Concat("there is no event \"", Abbreviate(raised.event, 100), "\"")};
  if (!raised.fields.is_object())
    return Error{ErrorCode::kInvalidArgument, "an event's fields are one JSON object"};
  BOOST_OUTCOME_TRY(CheckJson(raised.fields));
  Json fields = known->fields;
  fields.update(raised.fields, /*merge_objects=*/true);
  auto input = leg.type(raised.event).InputFromJson(fields);
  if (!input)
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the fields of ", raised.event, ": ", input.error().message)};
  return input;
}

// What the loop would have at the event's bottom, short of a tool or a model.
Task<std::any> OutsideBottom(const kernel::EventType* type, kernel::Scope scope,
                             kernel::Input input) {
  const auto as = [&]<class E>(const E& /*tag*/) -> const E& {
    return *static_cast<const E*>(input.get());
  };
  if (type->name == PromptSubmit::kName)
    co_return co_await AskPromptHooks(scope, as(PromptSubmit()));
  if (type->name == ToolOutput::kName) co_return as(ToolOutput()).result;
  if (type->name == SessionAppend::kName)
    co_return SessionAppend::Answer{as(SessionAppend()).content};
  if (type->name == ToolRun::kName) co_return ToolOutcome{ToolResult()};
  if (type->name == CommandRun::kName) co_return UnservedCommand(as(CommandRun()));
  if (auto wording = WordingAtBottom(type->name, input.get()); wording.has_value())
    co_return wording;
  if (HasBottom(type->name)) co_return co_await ServeHostEvent(type, nullptr, scope, input);
  const auto empty = type->AnswerFromJson(Json::object());
  if (empty && type->flaw(empty.value()).empty()) co_return empty.value();
  co_return type->name == ToolOffer::kName
      ? std::any(ToolOffer::Answer())
      : type->refuse("nothing runs beneath an event from outside");
}

void ReadVerdict(EventAnswered& answered, const kernel::Trace& trace) {
  const Json& answer = answered.answer;
  const std::string& decision = StringMember(answer, "decision");
  if (answer.contains("updated_input") || answer.contains("updated_output"))
    answered.verdict = Verdict::kRewrite;
  if (decision == "ask" || decision == "defer") answered.verdict = Verdict::kAsk;
  if (decision == "deny" || Member(answer, "allow") == false) answered.verdict = Verdict::kDeny;
  if (answer.contains("reason")) answered.reason = StringMember(answer, "reason");
  for (const char* refusal : {"halt", "block", "drop", "deny"}) {
    if (!answer.contains(refusal)) continue;
    answered.verdict = Verdict::kDeny;
    answered.reason = StringMember(answer, refusal);
  }
  if (std::string by = AnsweredBy(trace); by != kernel::kEngine) answered.by = std::move(by);
}

// Whoever raised the event can ask a person about a call, but not about a prompt.
void ReadDoubts(const kernel::Scope& scope, EventAnswered& answered) {
  const std::vector<Doubt> of_call = DoubtsOf(scope).TakeOfCall(scope);
  const std::vector<Doubt> of_prompt = DoubtsOf(scope).TakeOfPrompt();
  const std::vector<Doubt>& doubts = of_prompt.empty() ? of_call : of_prompt;
  if (doubts.empty() || answered.verdict == Verdict::kDeny) return;
  answered.verdict = of_prompt.empty() ? Verdict::kAsk : Verdict::kDeny;
  answered.by = doubts.front().mod;
  answered.reason = ReasonsOf(doubts);
  if (answered.event == PromptSubmit::kName) answered.answer = {{"drop", *answered.reason}};
  if (answered.event == UserPromptSubmit::kName) answered.answer["block"] = *answered.reason;
  if (answered.event == PermissionRequest::kName) answered.answer.erase("allow");
  if (answered.event == PreToolUse::kName)
    answered.answer.update({{"decision", ToJson(Decision::kAsk)}, {"reason", *answered.reason}});
}

Task<> AnswerCall(kernel::Scope scope, const ToolCall& call, EventAnswered& answered) {
  const DryRun dry_run = co_await DryRunCall(
      scope, {.use = {call.tool_use_id, call.tool, call.input}, .asks_handlers = false});
  answered.answer = ToJson(dry_run.outcome);
  answered.verdict = dry_run.say.verdict;
  answered.by = dry_run.say.by.empty() ? dry_run.allowed_by : dry_run.say.by;
  if (!dry_run.say.reason.empty()) answered.reason = dry_run.say.reason;
  if (answered.verdict != Verdict::kAllow && dry_run.input && *dry_run.input != call.input)
    answered.input = dry_run.input;
}

Task<> Answer(kernel::Scope scope, kernel::Input input, EventAnswered& answered) {
  const kernel::EventType& type = scope.bus().type(answered.event);
  if (type.name == ToolCall::kName)
    co_return co_await AnswerCall(scope, *static_cast<const ToolCall*>(input.get()), answered);
  kernel::Raised<std::any> raised;
  if (type.name == ToolCheck::kName) {
    raised.answer = co_await QueryCheck(scope, *static_cast<const ToolCheck*>(input.get()));
  } else {
    raised = co_await kernel::RaiseErased(scope, type.name, input,
                                          std::bind_front(OutsideBottom, &type));
  }
  answered.answer = type.AnswerToJson(raised.answer);
  ReadVerdict(answered, raised.trace);
  ReadDoubts(scope, answered);
}

}  // namespace

Task<Result<EventAnswered>> RaiseFromOutside(std::shared_ptr<Leg> leg, EventRaised raised) {
  // Another agent's run is open here if its transcript was imported in the middle of it.
  if (leg->run().is_closing() || (leg->state().run_open() && !leg->state().settings.external))
    co_return Error{ErrorCode::kConflict,
                    Concat("the session \"", leg->info().id, "\" ",
                           leg->run().is_closing() ? "is closed" : "has an open run")};
  BOOST_OUTCOME_CO_TRY(const kernel::Input input, DecodeEvent(*leg, raised));
  // One that carries secrets leaves only its trace, so a replay must not miss it in the count.
  const bool sealed = leg->type(raised.event).sealed;
  raised.key = Key::OfOutside(leg->state().openings,
                              sealed ? leg->state().seq : leg->CountOutsideEvent(), sealed);
  if (raised.cwd.empty()) raised.cwd = leg->state().cwd;
  if (raised.fields.contains("tool_use_id"))
    raised.tool_use_id = StringMember(raised.fields, "tool_use_id");
  if (!sealed) leg->journal().Write(raised);
  EventAnswered answered{
      .key = raised.key, .event = raised.event, .tool_use_id = raised.tool_use_id};
  co_await Answer(leg->Station(raised.key).About(raised.tool_use_id.value_or("")), input, answered);
  if (!sealed) leg->journal().Write(answered);
  BOOST_OUTCOME_CO_TRY(co_await leg->journal().Commit());
  co_return answered;
}

}  // namespace modrail::engine
