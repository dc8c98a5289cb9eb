#include "engine/src/agents/messages.hpp"

#include "engine/src/agents/agents.hpp"
#include "engine/src/journal/effects.hpp"
#include "engine/src/journal/inbox.hpp"
#include "engine/src/loop/commands.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr const char* kTopAgent = "main";

// What came of a message. That goes by timing, so it is an effect's result.
struct Posting {
  bool is_delivered = true;  // These two are as in a Delivery.
  std::optional<std::string> reason;
  std::optional<AgentInfo> ended;  // The reader, if it must go on to read it.
  std::optional<std::int64_t> next_run;
  std::optional<bool> is_in_inbox;  // It came too late for the reader's last run.
  MODRAIL_FIELDS(Posting, is_delivered, reason, ended, next_run, is_in_inbox)
};

// A message on its way. Its text is masked, since an inbox is not.
struct Letter {
  std::string to;
  std::string text;
  std::string sender;

  Posting Refused(std::string_view why) const {
    return {false, Concat("\"", Abbreviate(to, 140), "\" ", why)};
  }
};

// No subagent passes for the agent at the top, whatever it is called.
std::string NameOfSpeaker(const Leg& leg) {
  if (!leg.parent()) return kTopAgent;
  const std::optional<std::string>& name = leg.parent()->spawned.name;
  return name && *name != kTopAgent ? *name : leg.info().id;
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
  if (posting.is_in_inbox == true) {
    BOOST_OUTCOME_CO_TRY(const auto unread, co_await leg.store().ReadInbox(own.id, state.inbox_id));
    // One that is suspended reads it when it is taken up.
    if (state.run_open() || (unread.empty() && state.steering.empty())) co_return Posting();
  }
  posting.ended = std::move(own);
  posting.next_run = state.runs + 1;
  co_return posting;
}

// Says whether the reader has an open run, and so has taken it.
Task<Result<bool>> PutInInbox(Leg& leg, std::string id, Letter letter) {
  const Result<void> steered =
      co_await SteerRun(leg.store(), id, std::move(letter.text), std::move(letter.sender));
  if (!steered && steered.error().code != ErrorCode::kConflict) co_return steered.error();
  co_return steered.has_value();
}

Task<Result<Posting>> PostToOwnAgent(Leg& leg, AgentInfo own, Letter letter) {
  const Subagents& family = leg.root().subagents();
  (void)co_await family.AwaitSettled(own.id);
  BOOST_OUTCOME_CO_TRY(const bool is_taken, co_await PutInInbox(leg, own.id, letter));
  // It may have ended meanwhile, with no further look at its inbox.
  if (co_await family.AwaitSettled(own.id))
    co_return is_taken ? Posting() : letter.Refused("is just ending; send it again");
  co_return co_await PlanContinuation(leg, std::move(own), {.is_in_inbox = is_taken});
}

Task<Result<Posting>> PostForModel(kernel::Scope scope, Letter letter) {
  Leg& leg = Leg::Of(scope);
  const std::string& top_id = leg.root().info().id;
  const std::string to = letter.to == kTopAgent ? top_id : letter.to;
  if (to == top_id && leg.parent()) co_return co_await PostToTheTop(scope, std::move(letter.text));
  BOOST_OUTCOME_CO_TRY(AgentInfo own, co_await FindOwnAgent(leg, to));
  if (!own.id.empty()) co_return co_await PostToOwnAgent(leg, std::move(own), std::move(letter));
  const std::string id = IdInFamily(leg, to);
  if (id.empty()) co_return letter.Refused("is no agent of this session");
  if (id == leg.info().id) co_return letter.Refused("is the sender itself");
  (void)co_await leg.root().subagents().AwaitSettled(id);
  BOOST_OUTCOME_CO_TRY(const bool is_taken, co_await PutInInbox(leg, id, letter));
  co_return is_taken ? Posting()
                     : letter.Refused("has ended, and only its parent can have it go on");
}

// For a session without an open run. Only one that is open before a person watches its inbox then.
Task<Result<Posting>> PostToIdleSession(Leg& leg, std::string id, Letter letter) {
  const SessionFilter filter{.id = id};
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await leg.store().List(filter));
  BOOST_OUTCOME_CO_TRY(const SessionState state, co_await LoadSession(leg.store(), id));
  if (entries.empty() || !entries.front().locked || !state.settings.surface || state.agent)
    co_return letter.Refused("is not running, and waits at no prompt");
  if (state.unattended_prompts >= kQueuedPromptsMax)
    co_return letter.Refused("has had too many prompts from mods since its user last sent one");
  const Json entry = ToJson(SteerEntry{letter.text, letter.sender});
  BOOST_OUTCOME_CO_TRY(co_await leg.store().Post(id, std::string(SteerEntry::kKind), entry));
  co_return Posting();
}

// Another principal's session is spoken of as one that does not exist.
Task<Result<Posting>> PostForMod(Leg& leg, Letter letter, bool is_note) {
  if (!is_note) {
    BOOST_OUTCOME_CO_TRY(AgentInfo own, co_await FindOwnAgent(leg, letter.to));
    if (!own.id.empty()) co_return co_await PostToOwnAgent(leg, std::move(own), std::move(letter));
  }
  const std::string id = leg.root().subagents().IdOf(letter.to);
  co_await leg.root().subagents().AwaitStored(id);
  const Result<SessionSettings> settings = co_await LoadSettings(leg.store(), id);
  if (!settings || settings.value().principal.value_or("") != leg.info().principal)
    co_return Posting{false,
                      Concat("there is no agent or session \"", Abbreviate(letter.to, 140), "\"")};
  const Result<bool> is_taken = co_await PutInInbox(leg, id, letter);
  if (!is_taken) co_return Posting{false, is_taken.error().message};
  if (is_taken.value()) co_return Posting();
  if (is_note) co_return letter.Refused("has no open run that could read it");
  co_return co_await PostToIdleSession(leg, id, std::move(letter));
}

Task<Result<Json>> PostMessage(kernel::Scope scope, SessionSend event, std::string text) {
  Leg& leg = Leg::Of(scope);
  const bool is_from_model = event.is_from_model == true;
  const Letter letter{
      event.to, std::move(text),
      is_from_model ? Concat(kAgentSenderPrefix, NameOfSpeaker(leg)) : event.origin};
  BOOST_OUTCOME_CO_TRY(const Posting made,
                       co_await (is_from_model ? PostForModel(scope, letter)
                                               : PostForMod(leg, letter, event.is_note == true)));
  co_return ToJson(made);
}

AgentRequest RequestToGoOn(const Posting& posting, const std::string& text) {
  const AgentInfo& agent = *posting.ended;
  return {.type = agent.type,
          .prompt = posting.is_in_inbox == true ? "A message has come for you." : text,
          .description = agent.description.value_or(""),
          .model = agent.model,
          .effort = agent.effort,
          .name = agent.name,
          .cwd = agent.cwd};
}

}  // namespace

Task<Result<Json>> SendToAnother(kernel::Scope scope, SessionSend event) {
  Journal& journal = JournalOf(scope);
  BOOST_OUTCOME_CO_TRY(CheckPrompt(event.text));
  const std::string text = journal.Masked(event.text);
  const auto post = [&] { return PostMessage(scope, event, text); };
  BOOST_OUTCOME_CO_TRY(const Json recorded, co_await PerformEffect(journal, scope,
                                                                   {std::string(SessionSend::kName),
                                                                    ToJson(event), false, post}));
  BOOST_OUTCOME_CO_TRY(const Posting posting, FromJson<Posting>(recorded));
  if (!posting.ended) co_return ToJson(Delivery{posting.is_delivered, posting.reason});
  const Continuation continuation{posting.ended->id, posting.next_run.value_or(0)};
  const Asker asker = event.is_from_model == true ? Asker::kModel : Asker::kStartingMod;
  const Result<void> continued = co_await ContinueAgent(
      scope.Extended("/resume"), RequestToGoOn(posting, text), asker, continuation);
  if (!continued)
    co_return ToJson(
        Delivery{false, "it has ended, and cannot go on: " + continued.error().message});
  co_return ToJson(Delivery{true, std::nullopt, continuation.agent_id});
}

}  // namespace modrail::engine
