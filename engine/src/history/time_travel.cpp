// The state, and the model's request, at any record.
#include "engine/src/history/requests.hpp"
#include "engine/src/journal/record_fields.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail {
namespace {

RebuiltRequest Rebuilt(const SessionState& state, const ModelRequested& requested) {
  RebuiltRequest request{state.seq, requested.model, requested.effort};
  const std::vector<Message>& messages = state.conversation.messages;
  request.max_output_tokens = requested.max_tokens;
  if (!requested.requested_by) {
    request.max_output_tokens = state.settings.max_output_tokens;
    request.system = state.configuration.system;
    const engine::StepView view(state, requested.omissions);
    request.tools = view.tools();
    request.messages = view.conversation().messages;
    request.prefix_changed_at = view.conversation().prefix_changed_at;
    request.exact = view.Digest(requested.model, requested.effort) == requested.digest;
    return request;
  }
  if (requested.forks) {
    request.system = state.configuration.system;
    request.tools = engine::StepView(state, {}).tools();
    request.messages = engine::ForkedMessages(messages, requested);
    request.prefix_changed_at = state.conversation.prefix_changed_at;
    request.exact = true;
    return request;
  }
  request.system = requested.system.value_or("");
  std::string prompt = requested.prompt.value_or("");
  request.exact = true;
  request.web_search = requested.web_search;
  if (requested.summarises) {
    const auto count = std::clamp<std::int64_t>(*requested.summarises, 0, std::ssize(messages));
    for (int attempt = 0; attempt < engine::kSummaryAttemptsMax; ++attempt) {
      prompt = engine::SummaryInput(std::span(messages).first(count), attempt);
      request.exact = engine::AsideDigest(requested, prompt) == requested.digest;
      if (request.exact) break;
    }
    if (!request.exact) prompt = engine::SummaryInput(std::span(messages).first(count), 0);
  }
  request.messages = {{Role::kUser, {Text{std::move(prompt)}}}};
  return request;
}

// Visits the records up to `seq`, and reads no further.
Task<Result<void>> ForEachUpTo(EventStore& store, const std::string& session_id, std::int64_t seq,
                               const std::function<void(const Record&)>& visit) {
  constexpr std::int64_t kPageRecords = 1000;
  for (std::int64_t reached = 0; reached < seq;) {
    BOOST_OUTCOME_CO_TRY(
        const auto page,
        co_await store.Read(session_id, {reached, std::min(seq - reached, kPageRecords)}));
    if (page.empty()) break;
    for (const StoredRecord& stored : page) {
      BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
      visit(record);
    }
    reached = page.back().seq;
  }
  co_return Ok();
}

}  // namespace

Task<Result<SessionState>> LoadSessionAt(EventStore& store, std::string session_id,
                                         std::int64_t seq) {
  SessionState state;
  BOOST_OUTCOME_CO_TRY(co_await ForEachUpTo(store, session_id, seq,
                                            [&](const Record& record) { Evolve(state, record); }));
  if (state.seq == seq && seq > 0) co_return state;
  co_return Error{ErrorCode::kInvalidArgument,
                  Concat("the session \"", session_id, "\" has no record ", seq,
                         seq > 0 ? Concat("; its last is ", state.seq) : "")};
}

Task<Result<RebuiltRequest>> RebuildRequest(EventStore& store, std::string session_id,
                                            std::int64_t seq) {
  std::optional<Record> last;
  BOOST_OUTCOME_CO_TRY(co_await ForEachUpTo(store, session_id, seq, [&](const Record& record) {
    if (engine::IsAnyOf<ModelRequested>(record)) last = record;
  }));
  if (!last)
    co_return Error{ErrorCode::kNotFound,
                    Concat("the session \"", session_id, "\" had made no request by then")};
  BOOST_OUTCOME_CO_TRY(const SessionState state,
                       co_await LoadSessionAt(store, session_id, last->seq));
  co_return Rebuilt(state, *last->As<ModelRequested>());
}

}  // namespace modrail
