#include "modrail/engine/control.hpp"

#include <algorithm>

#include <boost/asio/strand.hpp>

#include "engine/src/journal/inbox.hpp"
#include "engine/src/journal/run_on.hpp"
#include "engine/src/run/run.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail {
namespace {

using engine::AnswerEntry;

// The state as the next leg will find it, once it has taken the inbox.
Task<Result<SessionState>> LoadWithInbox(EventStore& store, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(SessionState state, co_await LoadSession(store, session_id));
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await store.ReadInbox(session_id, state.inbox_id));
  for (const InboxEntry& entry : entries) {
    const Record record{state.seq + 1, 0, engine::RecordFor(session_id, state, entry)};
    Evolve(state, record);
  }
  co_return state;
}

// A call that was asked about in an open station.
struct Asked {
  PendingApproval approval;
  std::optional<bool> allow;  // Once that is settled.
};

PendingApproval Describe(const std::string& session_id, const SessionState& state, std::int64_t seq,
                         ApprovalRequested request) {
  if (!state.agent) return {session_id, session_id, {}, seq, std::move(request)};
  return {session_id, state.agent->root_id, state.agent->type, seq, std::move(request)};
}

// Adds those of the session and of its open subagents.
Task<Result<void>> CollectAsked(EventStore& store, std::string session_id, std::int64_t now_ms,
                                std::vector<Asked>& all) {
  BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadWithInbox(store, session_id));
  if (!state.run_open() || state.run->progress.cancelling) co_return Ok();
  std::map<std::int64_t, Asked> by_seq;
  for (const auto& [key, each] : state.approvals) {
    Asked& asked = by_seq[each.seq] = {Describe(session_id, state, each.seq, each.request)};
    if (each.request.deadline_ms && now_ms >= *each.request.deadline_ms) asked.allow = false;
    if (each.answer) asked.allow = each.answer->allow;
  }
  for (auto& [seq, asked] : by_seq) all.push_back(std::move(asked));
  // One that has not begun, or is damaged, waits for nothing.
  for (const std::string& child : OpenAgents(session_id, state))
    (void)co_await CollectAsked(store, child, now_ms, all);
  co_return Ok();
}

Task<Result<std::vector<std::string>>> SessionsWithOpenRuns(EventStore& store) {
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await store.List());
  std::vector<std::string> ids;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const auto status = co_await LoadStatus(store, entry->id);
    if (status && status.value() != RunStatus::kRunning && status.value() != RunStatus::kSuspended)
      continue;
    // A subagent is reached through its parent. A session that cannot be read stays in the list, so
    // that the caller is told of it.
    const auto agent = co_await LoadAgentIdentity(store, entry->id);
    if (!agent || !agent.value()) ids.push_back(entry->id);
  }
  co_return ids;
}

Error NoLongerWaiting(const std::string& call) {
  return {ErrorCode::kConflict,
          Concat("the call ", call, " waits no longer: it, or its run, has ended")};
}

// For a call whose station has finished: looks through the history of the session and its
// subagents.
Task<Result<ApprovalReceipt>> FindPastAnswer(EventStore& store, std::string session_id,
                                             std::string call) {
  std::optional<Record> request;
  std::optional<bool> allow;
  std::vector<std::string> children;
  BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, session_id, 0, [&](const Record& record) {
    if (const auto* asked = record.As<ApprovalRequested>();
        asked != nullptr && asked->tool_use_id == call) {
      request = record;
      allow.reset();
    }
    const auto* answered = record.As<ApprovalAnswered>();
    if (answered != nullptr && request && answered->request == request->seq)
      allow = answered->allow;
    const auto* spawned = record.As<AgentSpawned>();
    if (spawned != nullptr && spawned->parent_id == session_id)
      children.push_back(spawned->agent_id);
  }));
  if (allow) {
    BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadSession(store, session_id));
    co_return ApprovalReceipt{
        Describe(session_id, state, request->seq, *request->As<ApprovalRequested>()), *allow};
  }
  if (request) co_return NoLongerWaiting(call);
  for (const std::string& child : children) {
    auto found = co_await FindPastAnswer(store, child, call);
    if (found || found.error().code != ErrorCode::kNotFound) co_return found;
  }
  co_return Error{ErrorCode::kNotFound, Concat("no call \"", call, "\" of the session \"",
                                               session_id, "\" has asked for approval")};
}

// Leaves the attempts at the one call that is meant, the one that waits last.
Result<void> Narrow(std::vector<Asked>& all, const std::string& session_id,
                    const std::string& call) {
  std::erase_if(all, [&](const Asked& each) { return each.approval.request.tool_use_id != call; });
  if (all.empty()) return Ok();
  const std::string first = all.front().approval.session_id;
  const auto elsewhere = [&](const Asked& each) { return each.approval.session_id != first; };
  if (first != session_id && std::ranges::any_of(all, elsewhere)) {
    return Error{ErrorCode::kInvalidArgument, Concat("several subagents have a call ", call,
                                                     "; name the session of one, such as ", first)};
  }
  std::erase_if(all, elsewhere);
  std::ranges::sort(all, {},
                    [](const Asked& each) { return std::pair(!each.allow, each.approval.seq); });
  return Ok();
}

// Another process, a terminal or the deadline may be answering at the same time, so the answer that
// stands is read back.
Task<Result<ApprovalReceipt>> PostAnswer(EventStore& store, PendingApproval approval,
                                         const ApprovalAnswer& answer) {
  const std::string id = approval.session_id;
  const Json entry = ToJson(AnswerEntry{approval.seq, answer.allow, answer.reason, answer.principal,
                                        answer.allow ? answer.updated_input : std::nullopt});
  BOOST_OUTCOME_CO_TRY(CheckJson(entry));
  BOOST_OUTCOME_CO_TRY(const std::int64_t own,
                       co_await store.Post(id, std::string(AnswerEntry::kKind), entry));
  BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadWithInbox(store, id));
  std::optional<ApprovalAnswered> standing;
  for (const auto& [key, each] : state.approvals) {
    if (each.seq == approval.seq) standing = each.answer;
  }
  if (!standing) {
    BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, id, approval.seq, [&](const Record& record) {
      const auto* answered = record.As<ApprovalAnswered>();
      if (answered != nullptr && answered->request == approval.seq) standing = *answered;
    }));
  }
  if (!standing) co_return NoLongerWaiting(approval.request.tool_use_id);
  co_return ApprovalReceipt{std::move(approval), standing->allow, standing->inbox_id == own};
}

// If the run is a server's task, a worker is to look at what was posted.
Task<Result<void>> WakeItsTask(EventStore& store, std::string session_id) {
  if (store.tasks() == nullptr) co_return Ok();
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(store, session_id));
  co_return co_await store.tasks()->Wake(agent ? agent->root_id : session_id);
}

Task<Result<RunState>> LoadOpenRun(EventStore& store, const std::string& session_id) {
  BOOST_OUTCOME_CO_TRY(SessionState state, co_await LoadSession(store, session_id));
  if (state.run_open()) co_return std::move(*state.run);
  co_return Error{
      ErrorCode::kConflict,
      Concat("the session \"", session_id, "\" has no open run",
             state.run ? Concat("; its last one ended as ", EnumName(state.run->status)) : "")};
}

}  // namespace

Task<Result<std::vector<PendingApproval>>> ListApprovals(
    EventStore& store, std::optional<std::string> session_id, std::shared_ptr<Clock> clock,
    std::function<void(const Error&)> on_unreadable) {
  std::vector<Asked> all;
  if (session_id) {
    BOOST_OUTCOME_CO_TRY(co_await CollectAsked(store, *session_id, clock->NowMs(), all));
  } else {
    BOOST_OUTCOME_CO_TRY(const auto ids, co_await SessionsWithOpenRuns(store));
    for (const std::string& id : ids) {
      const Result<void> collected = co_await CollectAsked(store, id, clock->NowMs(), all);
      if (!collected && on_unreadable) on_unreadable(collected.error());
    }
  }
  std::vector<PendingApproval> pending;
  for (Asked& asked : all) {
    if (!asked.allow) pending.push_back(std::move(asked.approval));
  }
  co_return pending;
}

Task<Result<ApprovalReceipt>> AnswerApproval(EventStore& store, std::string session_id,
                                             std::string tool_use_id, ApprovalAnswer answer,
                                             std::shared_ptr<Clock> clock) {
  std::vector<Asked> all;
  BOOST_OUTCOME_CO_TRY(co_await CollectAsked(store, session_id, clock->NowMs(), all));
  BOOST_OUTCOME_CO_TRY(Narrow(all, session_id, tool_use_id));
  if (all.empty()) co_return co_await FindPastAnswer(store, session_id, tool_use_id);
  Asked& asked = all.back();
  if (answer.request.value_or(asked.approval.seq) != asked.approval.seq) {
    co_return Error{ErrorCode::kConflict,
                    Concat("the request about the call ", tool_use_id, " is now ",
                           asked.approval.seq, ", not ", *answer.request, "; look at it again")};
  }
  ApprovalReceipt receipt{asked.approval, asked.allow == true};
  if (!asked.allow) {
    BOOST_OUTCOME_CO_TRY(receipt, co_await PostAnswer(store, std::move(asked.approval), answer));
  }
  // Also for an answer that was there: whoever gave it may have died before this.
  BOOST_OUTCOME_CO_TRY(co_await WakeItsTask(store, session_id));
  co_return receipt;
}

Task<Result<bool>> CancelRun(std::shared_ptr<EventStore> store, std::string session_id,
                             std::shared_ptr<Clock> clock) {
  BOOST_OUTCOME_CO_TRY(const RunState run, co_await LoadOpenRun(*store, session_id));
  // It is posted first, so that it reaches whoever has the lock, or takes it before this does.
  BOOST_OUTCOME_CO_TRY(co_await store->Post(session_id, std::string(engine::RunEntry::kCancel),
                                            ToJson(engine::RunEntry{run.progress.seq})));
  const auto runner = std::make_shared<const RunnerOptions>(
      RunnerOptions{.store = store, .clock = std::move(clock)});
  const auto strand = asio::make_strand(co_await asio::this_coro::executor);
  const auto ended = co_await engine::RunOn(
      strand, engine::CancelUnattended(runner, session_id, run.progress.seq));
  if (!ended && ended.error().code != ErrorCode::kBusy) co_return ended.error();
  if (!ended) {
    BOOST_OUTCOME_CO_TRY(co_await WakeItsTask(*store, session_id));
  }
  co_return ended.has_value();
}

Task<Result<void>> FailRun(std::shared_ptr<EventStore> store, std::string session_id, Error error,
                           std::shared_ptr<Clock> clock) {
  BOOST_OUTCOME_CO_TRY(const RunState run, co_await LoadOpenRun(*store, session_id));
  const auto runner = std::make_shared<const RunnerOptions>(
      RunnerOptions{.store = std::move(store), .clock = std::move(clock)});
  const auto strand = asio::make_strand(co_await asio::this_coro::executor);
  BOOST_OUTCOME_CO_TRY(co_await engine::RunOn(
      strand, engine::CancelUnattended(runner, session_id, run.progress.seq, std::move(error))));
  co_return Ok();
}

Task<Result<void>> PreemptRun(EventStore& store, std::string session_id) {
  BOOST_OUTCOME_CO_TRY(const RunState run, co_await LoadOpenRun(store, session_id));
  if (run.status == RunStatus::kSuspended)
    co_return Error{ErrorCode::kConflict, "the run of \"" + session_id + "\" is suspended already"};
  BOOST_OUTCOME_CO_TRY(co_await store.Post(session_id, std::string(engine::RunEntry::kPreempt),
                                           ToJson(engine::RunEntry{run.progress.seq})));
  co_return Ok();
}

Task<Result<void>> SteerRun(EventStore& store, std::string session_id, std::string text,
                            std::optional<std::string> sender) {
  BOOST_OUTCOME_CO_TRY(CheckPrompt(text));
  BOOST_OUTCOME_CO_TRY(co_await LoadOpenRun(store, session_id));
  const Json entry = ToJson(engine::SteerEntry{std::move(text), std::move(sender)});
  BOOST_OUTCOME_CO_TRY(
      co_await store.Post(session_id, std::string(engine::SteerEntry::kKind), entry));
  co_return co_await WakeItsTask(store, session_id);
}

}  // namespace modrail
