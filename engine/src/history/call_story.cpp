#include <algorithm>
#include <set>

#include "engine/src/journal/record_fields.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail {
namespace {

using engine::CallOf;
using engine::IsAnyOf;
using engine::KeyOf;

CallStory* LatestWithId(std::span<CallStory> calls, std::string_view id) {
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (call->tool_use_id == id) return &*call;
    if (CallStory* nested = LatestWithId(call->calls, id)) return nested;
  }
  return nullptr;
}

CallStory* InnermostAt(std::span<CallStory> calls, Key key) {
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (!key.IsAtOrBeneath(call->key)) continue;
    CallStory* nested = InnermostAt(call->calls, key);
    return nested != nullptr ? nested : &*call;
  }
  return nullptr;
}

bool RewritesInput(const HandlerActed& acted) {
  const bool before_the_tool = acted.event == ToolCall::kName || acted.event == PreToolUse::kName ||
                               acted.event == PermissionRequest::kName;
  return before_the_tool && !Key(acted.key).is_ahead() &&
         (acted.after.contains("input") || acted.after.contains("updated_input"));
}

std::string Refuser(const CallDenied& denied) {
  return denied.source == DenialSource::kApproval && denied.reason == kUserSaidNo ? "user"
                                                                                  : denied.by;
}

// Of a call that another agent made, only what its hooks told is known.
void NoteFromOutside(const Record& record, CallStory& call) {
  if (const auto* answered = record.As<EventAnswered>();
      answered != nullptr && answered->event == ToolCall::kName) {
    call.final_input = answered->input;
    if (answered->verdict == Verdict::kDeny) call.outcome = {.deny = answered->reason};
  }
  const auto* raised = record.As<EventRaised>();
  if (raised == nullptr) return;
  if (const auto result = FromJson<ToolResult>(Member(raised->fields, "result")))
    call.outcome = {result.value()};
  if (raised->event == PostToolUseFailure::kName)
    call.outcome = {ToolResult::Failure(StringMember(raised->fields, "error"))};
}

Task<Result<std::vector<std::string>>> SpawnedBy(EventStore& store, std::string session_id) {
  std::vector<std::string> ids;
  for (RecordQuery query{.types = {std::string(AgentSpawned::kType)}};;) {
    BOOST_OUTCOME_CO_TRY(const auto page, co_await store.Read(session_id, query));
    if (page.empty()) co_return ids;
    for (const StoredRecord& stored : page) {
      BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
      const AgentSpawned& spawned = *record.As<AgentSpawned>();
      if (!spawned.run) ids.push_back(spawned.agent_id);
    }
    query.after_seq = page.back().seq;
  }
}

}  // namespace

std::vector<Say> CallStory::says() const {
  std::vector<Say> all;
  for (const Record& record : records) {
    if (const auto* acted = record.As<HandlerActed>(); acted != nullptr && RewritesInput(*acted))
      all.push_back({Verdict::kRewrite, acted->mod});
    if (const auto* answered = record.As<EventAnswered>(); answered != nullptr &&
                                                           answered->event == ToolCall::kName &&
                                                           answered->verdict > Verdict::kRewrite)
      all.push_back({answered->verdict, answered->by.value_or(""), answered->reason.value_or("")});
    if (const auto* asked = record.As<ApprovalRequested>())
      all.push_back({Verdict::kAsk, asked->asked_by, asked->reason});
    if (const auto* denied = record.As<CallDenied>())
      all.push_back({Verdict::kDeny, Refuser(*denied), denied->reason,
                     denied->source == DenialSource::kApproval});
  }
  return all;
}

Verdict CallStory::verdict() const {
  Verdict strongest = Verdict::kAllow;
  for (const Say& say : says()) strongest = std::max(strongest, say.verdict);
  return strongest;
}

bool CallStory::is_from_outside() const {
  return !records.empty() && IsAnyOf<EventRaised>(records.front());
}

bool CallStory::was_judged() const {
  return std::ranges::any_of(records,
                             IsAnyOf<ToolStarted, CallDenied, ApprovalRequested, EventAnswered>);
}

CallStory& CallTracker::Open(CallStory call) {
  by_station_.emplace(Key(call.key).station().text(), open_.size());
  for (std::vector<const CallStory*> rest{&call}; !rest.empty();) {
    const CallStory* each = rest.back();
    rest.pop_back();
    by_id_.emplace(each->tool_use_id, open_.size());
    for (const CallStory& nested : each->calls) rest.push_back(&nested);
  }
  return open_.emplace_back(std::move(call));
}

std::vector<CallStory> CallTracker::TakeOpen() {
  by_station_.clear();
  by_id_.clear();
  return std::exchange(open_, {});
}

CallStory* CallTracker::FindByKey(std::string_view key) {
  for (auto [first, place] = by_station_.equal_range(Key(key).station().text()); place != first;) {
    if (CallStory* call = InnermostAt({&open_[(--place)->second], 1}, key)) return call;
  }
  return nullptr;
}

// Of a call that has two stories, the hook's records go to the hook's.
CallStory* CallTracker::FindById(std::string_view id) {
  CallStory* of_other_side = nullptr;
  for (auto [first, place] = by_id_.equal_range(id); place != first;) {
    CallStory& outermost = open_[(--place)->second];
    CallStory* call = LatestWithId({&outermost, 1}, id);
    if (outermost.is_from_outside() == (state_.settings.external == true)) return call;
    if (of_other_side == nullptr) of_other_side = call;
  }
  return of_other_side;
}

CallStory* CallTracker::Find(const Record& record) {
  if (const auto* raised = record.As<EventRaised>();
      raised != nullptr && raised->event == ToolCall::kName) {
    return &Open({raised->tool_use_id.value_or(""),
                  StringMember(raised->fields, "tool"),
                  Member(raised->fields, "input"),
                  {},
                  record.seq,
                  record.time_ms,
                  raised->key});
  }
  CallStory* by_key = KeyOf(record).empty() ? nullptr : FindByKey(KeyOf(record).text());
  const auto* requested = record.As<CallRequested>();
  if (requested == nullptr)
    return by_key != nullptr || CallOf(record).empty() ? by_key : FindById(CallOf(record));
  if (by_key != nullptr && by_key->key == requested->key)
    return by_key;  // A changed mod asks again.
  CallStory call{requested->tool_use_id,  requested->tool, requested->input,
                 requested->requested_by, record.seq,      record.time_ms,
                 requested->key,          state_.cwd};
  if (by_key == nullptr) return &Open(std::move(call));
  for (auto [place, end] = by_station_.equal_range(Key(call.key).station().text()); place != end;
       ++place) {
    if (Key(call.key).IsAtOrBeneath(open_[place->second].key))
      by_id_.emplace(call.tool_use_id, place->second);
  }
  return &by_key->calls.emplace_back(std::move(call));
}

const CallStory* CallTracker::Add(const Record& record) {
  CallStory* call = Find(record);
  const engine::Phase phase = state_.run ? state_.run->progress.phase : engine::Phase::kDone;
  Evolve(state_, record);
  if (call != nullptr) {
    if (call->records.empty()) call->cwd = state_.cwd;
    call->records.push_back(record);
    if (const auto* started = record.As<ToolStarted>()) call->final_input = started->input;
    NoteFromOutside(record, *call);
    if (IsAnyOf<CallAnswered, CallDenied>(record) && state_.calls.contains(call->tool_use_id))
      call->outcome = state_.calls.at(call->tool_use_id).outcome;
    return call;
  }
  if (!state_.run || state_.run->progress.phase == phase) return nullptr;
  // One that a mod runs in the background stays open.
  for (CallStory& each : TakeOpen()) {
    if (state_.calls.contains(each.tool_use_id)) {
      Open(std::move(each));
    } else {
      finished_.push_back(std::move(each));
    }
  }
  for (std::size_t index = 0; const ToolUse& use : state_.run->batch) {
    Open({use.id,
          use.name,
          use.input,
          {},
          record.seq,
          record.time_ms,
          Key::OfCall(state_.runs, state_.run->steps, 0, index++),
          state_.cwd});
  }
  return nullptr;
}

std::vector<CallStory> CallTracker::Take(bool all) {
  if (all) std::ranges::move(TakeOpen(), std::back_inserter(finished_));
  return std::exchange(finished_, {});
}

Task<Result<std::vector<std::string>>> ListDescendants(EventStore& store, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(std::vector<std::string> named, co_await SpawnedBy(store, session_id));
  std::set<std::string> seen{session_id};
  std::vector<std::string> ids;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (!seen.insert(named[i]).second) continue;
    const auto more = co_await SpawnedBy(store, named[i]);
    if (!more && more.error().code == ErrorCode::kNotFound) continue;  // It never began.
    BOOST_OUTCOME_CO_TRY(more);
    ids.push_back(named[i]);
    named.insert(named.end(), more.value().begin(), more.value().end());
  }
  co_return ids;
}

}  // namespace modrail
