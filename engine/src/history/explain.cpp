// Finds one call's story, and joins what a hook logged of it to what a transcript tells.

#include "engine/src/journal/record_fields.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail {
namespace {

// What one session has of a call: the latest story of each kind.
struct CallAccounts {
  std::optional<CallStory> own;  // From a run or a transcript.
  std::optional<CallStory> hooked;
  std::vector<Record> strays;  // The hook's, which came while it had no story open.
  bool has_transcript = false;

  void Take(std::vector<CallStory>& calls, const std::string& id) {
    for (CallStory& call : calls) {
      Take(call.calls, id);
      if (call.tool_use_id != id) continue;
      const bool is_hooked =
          !call.records.empty() && engine::IsAnyOf<EventRaised>(call.records.front());
      (is_hooked ? hooked : own) = call;
    }
  }
};

Task<Result<CallAccounts>> ReadAccounts(EventStore& store, std::string session_id,
                                        const std::string& id) {
  CallTracker tracker;
  CallAccounts found;
  const auto take = [&](bool all) {
    std::vector<CallStory> calls = tracker.Take(all);
    found.Take(calls, id);
  };
  const Result<void> read =
      co_await ForEachRecord(store, std::move(session_id), 0, [&](const Record& record) {
        found.has_transcript = found.has_transcript || engine::IsAnyOf<TranscriptImported>(record);
        if (tracker.Add(record) == nullptr && engine::CallOf(record) == id) {
          // These two come after the call's station.
          if (found.own && engine::IsAnyOf<ResultMoved, AgentSpawned>(record))
            found.own->records.push_back(record);
          if (tracker.state().settings.external) found.strays.push_back(record);
        }
        take(/*all=*/false);
      });
  take(/*all=*/true);
  if (!read && !found.own && !found.hooked) co_return read.error();
  co_return found;
}

bool BeginsAfterTheTool(const Record& record) {
  const auto* raised = record.As<EventRaised>();
  return raised != nullptr && raised->event != ToolCall::kName &&
         raised->event != PermissionRequest::kName;
}

// The hook knows what a transcript may leave open: that it refused, or that the tool failed.
void SettleDoubt(CallStory& call, const CallAccounts& hook, bool has_run) {
  const auto is_doubt = [](const Record& record) {
    return record.As<CallAnswered>() != nullptr && record.As<CallAnswered>()->may_be_refused;
  };
  const auto doubt = std::ranges::find_if(call.records, is_doubt);
  if (doubt == call.records.end() && call.outcome) return;
  if (hook.hooked && hook.hooked->outcome) call.outcome = hook.hooked->outcome;
  if (call.outcome && call.outcome->deny) {
    std::erase_if(call.records, engine::IsAnyOf<ToolStarted, ToolFinished, CallAnswered>);
  } else if (has_run && doubt != call.records.end()) {
    std::get<CallAnswered>(doubt->body).may_be_refused.reset();
  }
}

// The records come in the order in which things happened, which is not that of the log.
CallStory JoinAccounts(std::optional<CallStory> own, CallAccounts hook) {
  std::vector<Record> seen;
  if (hook.hooked) seen = std::move(hook.hooked->records);
  seen.insert(seen.end(), hook.strays.begin(), hook.strays.end());
  if (!own) {
    hook.hooked->records = std::move(seen);
    return std::move(*hook.hooked);
  }
  const auto after = std::ranges::find_if(seen, BeginsAfterTheTool);
  SettleDoubt(*own, hook, /*has_run=*/after != seen.end());
  own->records.insert(own->records.begin(), seen.begin(), after);
  own->records.insert(own->records.end(), after, seen.end());
  if (hook.hooked) {
    own->final_input = std::move(hook.hooked->final_input);
    own->calls = std::move(hook.hooked->calls);
  }
  return std::move(*own);
}

// The hook logs a subagent's calls in the session at the top.
Task<Result<CallStory>> JoinOwnAccounts(EventStore& store, std::string session_id,
                                        const std::string& id, CallAccounts here) {
  std::optional<CallStory> own = std::exchange(here.own, std::nullopt);
  if (!here.has_transcript)
    co_return here.hooked&& here.hooked->seq > own->seq ? *here.hooked : *own;
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(store, session_id));
  if (agent) {
    if (auto top = co_await ReadAccounts(store, agent->root_id, id)) here = std::move(top).value();
  }
  co_return JoinAccounts(std::move(own), std::move(here));
}

}  // namespace

Task<Result<std::pair<std::string, CallStory>>> ExplainCall(EventStore& store,
                                                            std::string session_id,
                                                            std::string tool_use_id) {
  BOOST_OUTCOME_CO_TRY(CallAccounts top, co_await ReadAccounts(store, session_id, tool_use_id));
  if (top.own) {
    BOOST_OUTCOME_CO_TRY(auto story,
                         co_await JoinOwnAccounts(store, session_id, tool_use_id, std::move(top)));
    co_return std::pair(session_id, std::move(story));
  }
  BOOST_OUTCOME_CO_TRY(const auto descendants, co_await ListDescendants(store, session_id));
  for (const std::string& id : descendants) {
    BOOST_OUTCOME_CO_TRY(CallAccounts below, co_await ReadAccounts(store, id, tool_use_id));
    if (below.own && below.has_transcript)
      co_return std::pair(id, JoinAccounts(std::move(below.own), std::move(top)));
    if (below.own && !top.hooked) co_return std::pair(id, std::move(*below.own));
  }
  if (top.hooked) co_return std::pair(session_id, JoinAccounts(std::nullopt, std::move(top)));
  co_return Error{ErrorCode::kNotFound,
                  Concat("the session \"", session_id, "\" has no call \"", tool_use_id, "\"")};
}

}  // namespace modrail
