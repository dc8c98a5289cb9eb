#include "views/call_reader.hpp"

#include <cstring>

#include "modrail/base/text.hpp"
#include "modrail/events/stations.hpp"

namespace modrail {
namespace {

using CallOutcome = LoggedCall::Outcome;

// Several times as fast as `find`, which stops at each first letter.
bool HoldsText(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

std::string AsInJson(const std::string& text) {
  const std::string quoted = DumpJson(text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

CallReader::CallReader(const SessionEntry& session, const CallSearch& search)
    : session_id_(session.id),
      inherited_seq_(session.parent ? session.parent->seq : 0),
      search_(search),
      sought_(AsInJson(search.text.empty() ? search.id_prefix : search.text)) {}

SkimQuery CallReader::Query() {
  return {
      .types = {ModelReplied::kType, StepFinished::kType, ToolFinished::kType, CallAnswered::kType,
                CallDenied::kType, CallRequested::kType, ApprovalRequested::kType,
                EventRaised::kType, EventAnswered::kType, DirectoryChanged::kType,
                SessionOpened::kType, SessionDescended::kType, TranscriptImported::kType},
      .abridged_types = {ToolFinished::kType, CallAnswered::kType, ApprovalRequested::kType,
                         SessionDescended::kType},
      .visit = [this](const SkimmedRecord& skimmed) {
        if (skimmed.type == TranscriptImported::kType) is_transcript_ = true;
        if (!Needs(skimmed)) return;
        Record record = skimmed.Decode().value();
        std::visit([&](auto& body) { Note(record, body); }, record.body);
      }};
}

// A record's text has one form, so what it lacks can be told without parsing it.
bool CallReader::Needs(const SkimmedRecord& record) const {
  const std::string_view type = record.type;
  if (type == ModelReplied::kType || type == CallRequested::kType)
    return HoldsText(record.json, sought_) && HoldsText(record.json, "\"tool_use");
  if (type == StepFinished::kType) return !replies_.empty() || HoldsText(record.json, "\"reply\":");
  if (type == ToolFinished::kType)
    return !open_.empty() && HoldsText(record.json, "\"isError\":true");
  if (type == CallAnswered::kType || type == CallDenied::kType || type == ApprovalRequested::kType)
    return !open_.empty();
  if (type == EventAnswered::kType) return HoldsText(record.json, R"("verdict":"deny")");
  return type != TranscriptImported::kType;
}

CallSighting& CallReader::Add(const Record& record, std::string id, std::string tool, Json input) {
  // Within modrail, the hook has a session beside the one that it reports on.
  std::string family = top_session_id.empty() ? session_id_ : top_session_id;
  if (family.ends_with(".hook")) family.resize(family.rfind('.'));
  return sightings.emplace_back(
      CallSighting{{session_id_, std::move(id), std::move(tool), std::move(input), record.seq,
                    record.time_ms, project_, cwd_},
                   "",
                   std::move(family),
                   record.seq <= inherited_seq_ || (!is_transcript_ && owner_ != session_id_)});
}

void CallReader::AddAsked(const Record& record, ToolUse use,
                          const std::optional<std::string>& reply_id) {
  open_.erase(use.id);
  if (!use.id.starts_with(search_.id_prefix) ||
      (!search_.text.empty() && FindInInput(use.input, search_.text) == nullptr))
    return;
  open_[use.id] = sightings.size();
  CallSighting& added = Add(record, std::move(use.id), std::move(use.name), std::move(use.input));
  LoggedCall& call = added.call;
  if (is_transcript_) call.source = LoggedCall::Source::kTranscript;
  // A scripted model gives the same ids in every session.
  added.identity =
      is_transcript_
          ? Concat("transcript ", reply_id.value_or(Concat(call.time_ms)), " ", call.tool_use_id)
          : Concat("run ", owner_, " ", call.seq, " ", call.time_ms, " ", call.tool_use_id);
}

LoggedCall* CallReader::FindOpen(const std::string& id) {
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : &sightings[found->second].call;
}

LoggedCall* CallReader::Close(const std::string& id) {
  LoggedCall* call = FindOpen(id);
  open_.erase(id);
  return call;
}

void CallReader::Note(const Record&, SessionDescended& descended) {
  top_session_id = descended.agent.root_id;
  cwd_ = descended.cwd;
}

void CallReader::Note(const Record&, SessionOpened& opened) {
  owner_ = opened.session_id;
  is_transcript_ = owner_.empty();
  if (opened.settings.root != project_ && top_session_id.empty()) cwd_ = opened.settings.root;
  project_ = opened.settings.root;
  if (first_project.empty()) first_project = project_;
}

void CallReader::Note(const Record&, DirectoryChanged& changed) { cwd_ = changed.cwd; }

void CallReader::Note(const Record&, ModelReplied& replied) {
  replies_[replied.key] = std::move(replied.reply);
}

// The calls of a reply that the conversation did not take were never made.
void CallReader::Note(const Record& record, StepFinished& finished) {
  const auto taken = replies_.find(finished.from.value_or(""));
  if (!finished.reply && taken != replies_.end()) finished.reply = std::move(taken->second);
  replies_.clear();
  if (!finished.reply || finished.reply->stop == StopReason::kRefusal) return;
  for (Block& block : finished.reply->content) {
    if (auto* use = std::get_if<ToolUse>(&block))
      AddAsked(record, std::move(*use), finished.reply->id);
  }
}

void CallReader::Note(const Record& record, CallRequested& requested) {
  AddAsked(record, {requested.tool_use_id, requested.tool, std::move(requested.input)}, {});
  if (LoggedCall* call = FindOpen(requested.tool_use_id))
    call->requested_by = requested.requested_by;
}

void CallReader::Note(const Record&, ApprovalRequested& requested) {
  if (LoggedCall* call = FindOpen(requested.tool_use_id)) call->was_asked_about = true;
}

void CallReader::Note(const Record&, ToolFinished& finished) {
  if (finished.result.is_error) failed_runs_.insert(finished.key);
}

void CallReader::Note(const Record&, CallAnswered& answered) {
  LoggedCall* call = Close(answered.tool_use_id);
  if (call == nullptr) return;
  const bool failed = answered.result ? answered.result->is_error
                                      : failed_runs_.contains(answered.from.value_or(""));
  call->may_be_refused = answered.may_be_refused == true;
  if (!call->may_be_refused) call->outcome = failed ? CallOutcome::kFailed : CallOutcome::kOk;
}

void CallReader::Note(const Record&, CallDenied& denied) {
  LoggedCall* call = Close(denied.tool_use_id);
  if (call == nullptr) return;
  call->outcome = CallOutcome::kRefused;
  call->refused_by = denied.by;
  call->reason = denied.reason;
}

// A hook is installed only for the events that its mods listen to, so any of these may be the
// first.
void CallReader::Note(const Record& record, EventRaised& raised) {
  const std::string& event = raised.event;
  const bool has_ended = event == PostToolUse::kName || event == PostToolUseFailure::kName;
  if (!has_ended && event != ToolCall::kName && event != PermissionRequest::kName) return;
  const std::string& tool = StringMember(raised.fields, "tool");
  const Json& input = Member(raised.fields, "input");
  const std::string id = raised.tool_use_id.value_or("");
  const std::string asked = has_ended ? "" : tool + DumpJson(input);
  if (event == PermissionRequest::kName) {
    // Claude Code does not say which call it asks about.
    if (by_input_.contains(asked)) by_gate_key_[raised.key] = by_input_[asked];
    return;
  }
  if (id.empty()) return;
  const auto [known, is_new] = hooked_.try_emplace(id, sightings.size());
  if (is_new) {
    CallSighting& added = Add(record, id, tool, input);
    added.identity = Concat("hook ", owner_, " ", id);
    added.call.source = LoggedCall::Source::kHook;
    added.call.cwd = raised.cwd;
  }
  LoggedCall& call = sightings[known->second].call;
  if (!has_ended) {
    by_gate_key_[raised.key] = by_input_[asked] = known->second;
  } else if (call.outcome != CallOutcome::kRefused) {
    call.outcome = event == PostToolUse::kName ? CallOutcome::kOk : CallOutcome::kFailed;
  }
}

void CallReader::Note(const Record&, EventAnswered& answered) {
  const auto found = by_gate_key_.find(answered.key);
  if (found == by_gate_key_.end() || answered.verdict != Verdict::kDeny) return;
  LoggedCall& call = sightings[found->second].call;
  call.outcome = CallOutcome::kRefused;
  call.refused_by = answered.by.value_or("");
  call.reason = answered.reason.value_or("");
}

}  // namespace modrail
