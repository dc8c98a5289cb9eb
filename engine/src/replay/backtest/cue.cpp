#include "engine/src/replay/backtest/cue.hpp"

#include "engine/src/session/event_types.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::array kCallEvents{ToolCall::kName, PreToolUse::kName, ToolCheck::kName,
                                 ToolRun::kName};
constexpr std::array kSuccessEvents{ToolOutput::kName, PostToolUse::kName};
constexpr std::array kFailureEvents{ToolOutput::kName, PostToolUseFailure::kName};
constexpr std::array kPromptEvents{PromptSubmit::kName, UserPromptSubmit::kName};
constexpr std::array kOnlyObserved{
    SessionOpen::kName,    SessionStart::kName,     SessionEnd::kName,    SessionClose::kName,
    TurnStart::kName,      TurnComplete::kName,     SubagentStart::kName, StopFailure::kName,
    SessionMeasure::kName, PermissionDenied::kName, PostCompact::kName,   CommandRun::kName};

const kernel::EventType* FindEventType(std::string_view event) {
  const auto found = std::ranges::find(EventTypes(), event, &kernel::EventType::name);
  return found == EventTypes().end() ? nullptr : &*found;
}

bool Rewrites(const HandlerActed& acted) {
  // The traces of these two keep no values.
  if (acted.event == ToolOutput::kName || acted.event == SessionAppend::kName) return true;
  if (acted.event == PromptSubmit::kName) return acted.after.contains("text");
  return acted.after.contains("updated_output") ||
         (acted.action == "rewrote" && acted.after.contains("model"));
}

void NoteObjections(const HandlerActed& acted, std::vector<Say>& says) {
  for (const char* field : {"block", "drop", "halt", "deny", "skip"}) {
    const Json& lifted = Member(acted.before, field);
    if (acted.action == "answered" && lifted.is_string())
      std::erase_if(
          says, [&](const Say& say) { return say.reason == lifted.get_ref<const std::string&>(); });
    if (Member(acted.after, field).is_string())
      says.push_back({Verdict::kDeny, acted.mod, acted.after[field]});
  }
  if (acted.event == TurnStep::kName && Member(acted.after, "error").is_object())
    says.push_back({Verdict::kDeny, acted.mod, StringMember(acted.after["error"], "message")});
}

Json PlainestAnswer(std::string_view event, const Json& fields) {
  if (event == TurnStep::kName) return {{"reply", ToJson(Reply())}};
  if (event == AgentSpawn::kName) return {{"value", ToJson(SpawnedAgent())}};
  if (event == SessionAppend::kName) return {{"content", fields.value("content", Json::array())}};
  if (event == SessionCompact::kName)
    return {{"messages", fields.value("messages", Json::array())}};
  return Json::object();
}

Result<Cue> CueOfCall(const PastEvent& past, std::size_t number) {
  if (!past.tool || !past.input.is_object())
    return Error{ErrorCode::kInvalidArgument, R"(a call needs a "tool", and an object as "input")"};
  const bool failed = past.event ? past.event == PostToolUseFailure::kName : past.failed == true;
  Cue cue{Cue::Kind::kCall, PreToolUse::kName};
  if (past.event) cue = {Cue::Kind::kEnd, failed ? PostToolUseFailure::kName : PostToolUse::kName};
  cue.call = std::make_shared<PastCall>(
      PastCall{.use = {Concat("call_", number), *past.tool, past.input},
               .result = ToolResult{{Text{past.output.value_or("")}}, failed, past.structured}});
  return cue;
}

Result<Cue> CueOfEvent(const PastEvent& past) {
  BOOST_OUTCOME_TRY(Cue cue, CueOfFields(*past.event, past.fields));
  if (!past.answer.is_null()) {
    BOOST_OUTCOME_TRY(cue.answer, FindEventType(cue.event)->AnswerFromJson(past.answer));
  }
  return cue;
}

}  // namespace

std::span<const std::string_view> EventsOf(const Cue& cue) {
  if (cue.kind == Cue::Kind::kEnd)
    return cue.event == PostToolUse::kName ? kSuccessEvents : kFailureEvents;
  if (cue.kind != Cue::Kind::kEvent) return kCallEvents;
  if (cue.event == UserPromptSubmit::kName) return kPromptEvents;
  return {&cue.event, 1};
}

bool IsDecision(const Cue& cue) {
  return cue.kind != Cue::Kind::kFirstTry && std::ranges::count(kOnlyObserved, cue.event) == 0;
}

std::vector<Say> SaysOn(std::span<const Record> records, std::span<const std::string_view> events) {
  std::vector<Say> says;
  for (const Record& record : records) {
    const auto* acted = record.As<HandlerActed>();
    if (acted == nullptr || std::ranges::count(events, acted->event) == 0) continue;
    NoteObjections(*acted, says);
    if (Rewrites(*acted)) says.push_back({Verdict::kRewrite, acted->mod});
  }
  return says;
}

Result<Cue> CueOfFields(std::string_view event, const Json& fields) {
  if (event == UserPromptSubmit::kName && fields.contains("prompt"))
    return CueOfFields(PromptSubmit::kName, {{"text", fields["prompt"]}});
  if (event == UserPromptSubmit::kName) event = PromptSubmit::kName;
  const auto known = std::ranges::find(DescribeEvents(), event, &EventDescription::name);
  if (known == DescribeEvents().end() || (known->of_the_host && event != AgentSpawn::kName))
    return Error{ErrorCode::kInvalidArgument,
                 Concat("a backtest cannot raise the event \"", Abbreviate(event, 100), "\"")};
  if (!fields.is_null() && !fields.is_object())
    return Error{ErrorCode::kInvalidArgument, R"("fields" must be an object)"};
  Json all = known->fields;
  if (fields.is_object()) all.update(fields, /*merge_objects=*/true);
  const kernel::EventType& type = *FindEventType(event);
  Cue cue{.event = event == PromptSubmit::kName ? UserPromptSubmit::kName : type.name};
  BOOST_OUTCOME_TRY(cue.input, type.InputFromJson(all));
  BOOST_OUTCOME_TRY(cue.answer, type.AnswerFromJson(PlainestAnswer(event, all)));
  return cue;
}

PastEvent PastEventOf(const Cue& cue) {
  PastEvent past{.cwd = cue.cwd, .time_ms = cue.time_ms};
  if (cue.reopens) past.reopens = true;
  if (cue.kind == Cue::Kind::kEvent) {
    past.event = EventsOf(cue).front();
    if (!cue.input) return past;
    const kernel::EventType& type = *FindEventType(*past.event);
    past.fields = type.InputToJson(cue.input.get());
    if (cue.event == TurnStep::kName) past.answer = type.AnswerToJson(cue.answer);
    return past;
  }
  const PastCall& call = *cue.call;
  const bool is_end = cue.kind == Cue::Kind::kEnd;
  if (is_end) past.event = cue.event;
  past.tool = call.use.name;
  past.input = is_end ? call.final_input.value_or(call.use.input) : call.use.input;
  if (!call.result || (cue.is_firing && !is_end)) return past;
  past.output = call.result->text();
  past.structured = call.result->structured;
  if (call.result->is_error && !is_end) past.failed = true;
  return past;
}

Result<Cue> CueOf(const PastEvent& past, std::size_t number) {
  PastEvent plain = past;
  if (plain.event && plain.event->find('.') == std::string::npos)
    plain.event->insert(0, "classic.");
  if (plain.event == ToolCall::kName || plain.event == PreToolUse::kName) plain.event.reset();
  const bool of_a_call =
      !plain.event || plain.event == PostToolUse::kName || plain.event == PostToolUseFailure::kName;
  if (!of_a_call && past.tool && FindEventType(*plain.event) != nullptr)
    return Error{ErrorCode::kInvalidArgument,
                 Concat(*past.event, R"( takes "fields", and no "tool")")};
  BOOST_OUTCOME_TRY(Cue cue, of_a_call ? CueOfCall(plain, number) : CueOfEvent(plain));
  cue.cwd = past.cwd.value_or("");
  cue.time_ms = past.time_ms.value_or(0);
  cue.reopens = past.reopens == true;
  return cue;
}

}  // namespace modrail::engine
