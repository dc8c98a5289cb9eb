#include "engine/src/agents/messages.hpp"

#include "engine/src/agents/agents.hpp"
#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/commands.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr const char* kTopAgent = "main";

// What came of a message. That goes by timing, so it is an effect's result.
struct Posting {
  std::optional<std::string> refusal;
  std::optional<AgentInfo> ended;  // The reader, if it must go on to read it.
  std::int64_t next_run = 0;
  bool is_in_inbox = false;  // It came too late for the reader's last run.
  MODRAIL_FIELDS(Posting, refusal, ended, next_run, is_in_inbox)
};

std::string NameOfSpeaker(const Leg& leg) {
  return leg.parent() ? leg.parent()->spawned.name.value_or(leg.info().id) : kTopAgent;
}

// It is a prompt there, and not an entry of the inbox, since it may have to begin a run.
Task<Result<Posting>> PostToTheTop(kernel::Scope scope, std::string text) {
  Leg& leg = Leg::Of(scope);
  const std::string speaker = NameOfSpeaker(leg);
  const kernel::Scope place = leg.root().Station(Key::OfSubagent(leg.info().id, scope.key(), ""));
  BOOST_OUTCOME_CO_TRY(
      QueuePrompt(place, Concat(kAgentSenderPrefix, speaker), TextFromAgent(speaker, text)));
  BOOST_OUTCOME_CO_TRY(co_await leg.root().journal().Commit());
  co_return Posting();
}

// The latest of the session's own subagents that has this id or name. The state has only those of
// one run. A fork leaves its parent's alone.
Task<Result<AgentInfo>> FindOwnAgent(Leg& leg, std::string name) {
  AgentInfo found;
  for (RecordQuery query{.types = {std::string(AgentSpawned::kType)}};;) {
    BOOST_OUTCOME_CO_TRY(const std::vector<Record> page, co_await leg.journal().Read(query));
    if (page.empty()) co_return found;
    query.after_seq = page.back().seq;
    for (const Record& record : page) {
      const AgentSpawned* spawned = record.As<AgentSpawned>();
      if (spawned == nullptr || spawned->parent_id != leg.info().id || spawned->guards) continue;
      if (spawned->agent_id != name && (spawned->name != name || found.id == name)) continue;
      found = {.id = spawned->agent_id,
               .type = spawned->type,
               .model = spawned->model,
               .description = spawned->description,
               .effort = spawned->effort,
               .name = spawned->name,
               .cwd = spawned->cwd};
    }
  }
}

// Empty if the family has no such agent that the model may reach.
std::string IdInFamily(Leg& leg, const std::string& name) {
  const Subagents& family = leg.root().subagents();
  const std::string id = family.IdOf(name);
  const auto is_meant = [&id](const AgentInfo& each) { return each.id == id && !each.guards; };
  return std::ranges::any_of(family.Describe(), is_meant) ? id : "";
}

// For a subagent that is not at work. `posting` says whether its inbox has the message.
Task<Result<Posting>> PlanContinuation(Leg& leg, AgentInfo own, Posting posting) {
  BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadSession(leg.store(), own.id));
  if (posting.is_in_inbox) {
    BOOST_OUTCOME_CO_TRY(const auto unread, co_await leg.store().ReadInbox(own.id, state.inbox_id));
    // One that is suspended reads it when it is taken up.
    if (state.run_open() || (unread.empty() && state.steering.empty())) co_return Posting();
  }
  posting.ended = std::move(own);
  posting.next_run = state.runs + 1;
  co_return posting;
}

Task<Result<Posting>> PostToAgent(kernel::Scope scope, std::string to, std::string text) {
  Leg& leg = Leg::Of(scope);
  const std::string quoted = Concat("\"", Abbreviate(to, 140), "\"");
  const std::string& top_id = leg.root().info().id;
  if (to == kTopAgent) to = top_id;
  if (to == top_id && leg.parent()) co_return co_await PostToTheTop(scope, std::move(text));
  BOOST_OUTCOME_CO_TRY(AgentInfo own, co_await FindOwnAgent(leg, to));
  const std::string id = own.id.empty() ? IdInFamily(leg, to) : own.id;
  if (id.empty()) co_return Posting{"there is no agent " + quoted};
  if (id == leg.info().id) co_return Posting{quoted + " is the sender itself"};

  const Subagents& family = leg.root().subagents();
  (void)co_await family.AwaitSettled(id);
  const Result<void> steered = co_await SteerRun(leg.store(), id, std::move(text),
                                                 Concat(kAgentSenderPrefix, NameOfSpeaker(leg)));
  if (!steered && steered.error().code != ErrorCode::kConflict) co_return steered.error();
  if (own.id.empty())
    co_return steered ? Posting()
                      : Posting{quoted + " has ended, and only its parent can have it go on"};
  // It may have ended meanwhile, with no further look at its inbox.
  if (co_await family.AwaitSettled(id))
    co_return steered ? Posting() : Posting{quoted + " is just ending; send it again"};
  co_return co_await PlanContinuation(leg, std::move(own), {.is_in_inbox = steered.has_value()});
}

AgentRequest RequestToGoOn(const Posting& posting, const std::string& text) {
  const AgentInfo& agent = *posting.ended;
  return {.type = agent.type,
          .prompt = posting.is_in_inbox ? "A message has come for you." : text,
          .description = agent.description.value_or(""),
          .model = agent.model,
          .effort = agent.effort,
          .name = agent.name,
          .cwd = agent.cwd};
}

}  // namespace

Task<Result<Json>> SendForModel(kernel::Scope scope, SessionSend event) {
  Journal& journal = JournalOf(scope);
  BOOST_OUTCOME_CO_TRY(CheckPrompt(event.text));
  // It may wait in an inbox, which is not masked.
  const std::string text = journal.Masked(event.text);
  const auto post = [&]() -> Task<Result<Json>> {
    BOOST_OUTCOME_CO_TRY(const Posting made, co_await PostToAgent(scope, event.to, text));
    co_return ToJson(made);
  };
  BOOST_OUTCOME_CO_TRY(const Json recorded, co_await PerformEffect(journal, scope,
                                                                   {std::string(SessionSend::kName),
                                                                    ToJson(event), false, post}));
  BOOST_OUTCOME_CO_TRY(const Posting posting, FromJson<Posting>(recorded));
  if (!posting.ended) co_return ToJson(Delivery{!posting.refusal, posting.refusal});
  const Continuation continuation{posting.ended->id, posting.next_run};
  const Result<void> continued =
      co_await ContinueAgent(scope.Extended("/resume"), RequestToGoOn(posting, text), continuation);
  if (!continued)
    co_return ToJson(
        Delivery{false, "it has ended, and cannot go on: " + continued.error().message});
  co_return ToJson(Delivery{true, std::nullopt, continuation.agent_id});
}

}  // namespace modrail::engine
