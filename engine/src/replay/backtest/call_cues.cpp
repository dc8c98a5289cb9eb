#include "engine/src/replay/backtest/call_cues.hpp"

#include "engine/src/journal/record_fields.hpp"

namespace modrail::engine {
namespace {

template <class T>
const Record* LastOf(const CallStory& story) {
  const auto found = std::find_if(story.records.rbegin(), story.records.rend(), IsAnyOf<T>);
  return found == story.records.rend() ? nullptr : &*found;
}

// The mod that gave a result at `event`, if one did.
std::optional<std::string> WhoAnswered(const CallStory& story, std::string_view event) {
  for (const Record& record : story.records) {
    const auto* acted = record.As<HandlerActed>();
    if (acted != nullptr && acted->event == event && acted->after.contains("result"))
      return acted->mod;
  }
  return std::nullopt;
}

// The mod that answered before the call had met the other gates, if one did.
std::optional<std::string> WhoTookItsPlace(const CallStory& story) {
  for (const Record& record : story.records) {
    const auto* answered = record.As<EventAnswered>();
    const bool went_on = answered != nullptr && answered->event == ToolCall::kName &&
                         (answered->verdict != Verdict::kRewrite || answered->input);
    if (went_on || IsAnyOf<ToolStarted, ApprovalRequested>(record)) return std::nullopt;
  }
  return WhoAnswered(story, ToolRun::kName) ? std::nullopt : WhoAnswered(story, ToolCall::kName);
}

PastCall CallOfStory(const CallStory& story, const CallSetting& setting) {
  PastCall call{{story.tool_use_id, story.tool, story.input}, story.requested_by};
  call.final_input = story.final_input;
  const auto& tools = setting.state.configuration.tools;
  if (const auto offered = std::ranges::find(tools, story.tool, &ToolDefinition::name);
      offered != tools.end())
    call.read_only = offered->read_only;
  for (const Record& record : story.records) {
    if (const auto* finished = record.As<ToolFinished>()) {
      call.result = finished->result;
      call.duration_ms = finished->duration_ms;
    } else if (const auto* denied = record.As<CallDenied>(); denied != nullptr && !call.result) {
      call.refusal = *denied;
    } else if (const auto* answer = record.As<ApprovalAnswered>()) {
      call.approved_by = answer->allow ? std::optional(answer->by) : std::nullopt;
    } else if (const auto* answered = record.As<EventAnswered>();
               answered != nullptr && answered->event == ToolCall::kName &&
               answered->verdict == Verdict::kDeny) {
      call.refusal = {.reason = answered->reason.value_or(""),
                      .source = DenialSource::kToolRun,
                      .by = answered->by.value_or("")};
    }
  }
  const bool has_other_result = story.is_from_outside() || WhoAnswered(story, ToolRun::kName);
  if (!call.result && has_other_result && story.outcome) call.result = story.outcome->result;
  call.was_refused_outside =
      call.refusal && std::ranges::count(setting.outer_mods, call.refusal->by) != 0;
  return call;
}

// The record that its gates led to. Its own asks for a whole batch, whose earlier calls came first.
const Record& GateRecord(const CallStory& story) {
  const auto found = std::ranges::find_if(
      story.records, IsAnyOf<EventRaised, ToolStarted, CallDenied, CallAnswered>);
  return found != story.records.end() ? *found : story.records.back();
}

// The record at which its tool's result was there.
const Record* EndRecord(const CallStory& story) {
  if (const Record* finished = LastOf<ToolFinished>(story)) return finished;
  return &story.records.back();
}

Cue At(Cue cue, Cue::Kind kind, std::string_view event, const Record& record) {
  cue.kind = kind;
  cue.event = event;
  cue.position = record.seq;
  cue.time_ms = record.time_ms;
  return cue;
}

Cue RefusalCue(const Cue& common, const Record& record) {
  const CallDenied& denied = *record.As<CallDenied>();
  Cue cue = At(common, Cue::Kind::kEvent, PermissionDenied::kName, record);
  cue.input = std::make_shared<const PermissionDenied>(
      PermissionDenied{denied.tool, denied.tool_use_id, common.call->use.input, denied.reason,
                       denied.source, denied.by});
  cue.answer = Observed();
  return cue;
}

}  // namespace

void AddCallCues(CallStory story, const CallSetting& setting, std::vector<Cue>& cues) {
  for (CallStory& nested : std::exchange(story.calls, {}))
    AddCallCues(std::move(nested), setting, cues);
  const std::optional<std::string> stand_in = WhoTookItsPlace(story);
  if (story.records.empty() || (!story.was_judged() && !stand_in && !setting.is_imported)) return;
  const auto records = std::make_shared<std::vector<Record>>();
  const Cue common{.seq = story.seq,
                   .cwd = story.cwd,
                   .call = std::make_shared<PastCall>(CallOfStory(story, setting)),
                   .records = records,
                   .subject = story.tool_use_id};
  Cue gates = At(common, Cue::Kind::kCall, PreToolUse::kName, GateRecord(story));
  gates.says = story.says();
  if (stand_in) gates.says.push_back({Verdict::kRewrite, *stand_in});
  if (const Record* asked = LastOf<ApprovalRequested>(story))
    cues.push_back(At(gates, Cue::Kind::kFirstTry, PreToolUse::kName, *asked));
  cues.push_back(std::move(gates));
  // Another agent tells of a call's end in a firing of its own.
  if (const auto& result = common.call->result; result && !story.is_from_outside()) {
    const std::string_view event =
        result->is_error ? PostToolUseFailure::kName : PostToolUse::kName;
    Cue& end = cues.emplace_back(At(common, Cue::Kind::kEnd, event, *EndRecord(story)));
    end.seq = story.records.back().seq;
    end.says = SaysOn(story.records, EventsOf(end));
  }
  if (const Record* denied = LastOf<CallDenied>(story)) cues.push_back(RefusalCue(common, *denied));
  std::erase_if(story.records, IsAnyOf<ToolFinished, EventRaised>);  // `call` has their bulk.
  *records = std::move(story.records);
}

}  // namespace modrail::engine
