#include "engine/src/host/conversation.hpp"

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/commands.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/gap.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/session/suspension.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kWaitingNotesMax = 1000;

Json LastMessages(std::span<const Message> all, std::optional<std::int64_t> last) {
  const std::int64_t count =
      std::clamp<std::int64_t>(last.value_or(std::ssize(all)), 0, std::ssize(all));
  return ToJson(std::vector(all.end() - count, all.end()));
}

// The message that the prompt is about to become.
Message MessageOf(const Leg& leg, const EnteringPrompt& prompt) {
  SessionState scratch;
  scratch.waiting_context = leg.state().waiting_context;
  scratch.run = RunState{.prompt = leg.journal().Masked(prompt.text)};
  PromptAccepted accepted;
  for (const std::string& text : prompt.context)
    accepted.context.push_back(leg.journal().Masked(text));
  Evolve(scratch, Record{.body = std::move(accepted)});
  return scratch.conversation.messages.back();
}

// To a handler of turn.start, they end with the turn's prompt.
Json OwnMessages(const kernel::Scope& scope, std::optional<std::int64_t> last) {
  Leg& leg = Leg::Of(scope);
  const std::vector<Message>& all = leg.state().conversation.messages;
  const std::optional<EnteringPrompt>& prompt = leg.entering_prompt();
  if (!prompt || !Key(scope.key()).IsAtOrBeneath(prompt->key) || last.value_or(1) < 1)
    return LastMessages(all, last);
  Json messages = LastMessages(all, last ? std::optional(*last - 1) : std::nullopt);
  messages.push_back(ToJson(MessageOf(leg, *prompt)));
  return messages;
}

// What runs beside the loop sees as many as there happen to be, so their number is an effect.
Task<Result<Json>> MessagesSoFar(kernel::Scope scope, std::optional<std::int64_t> last) {
  const std::vector<Message>& all = StateOf(scope).conversation.messages;
  BOOST_OUTCOME_CO_TRY(const Json count, co_await Remember(JournalOf(scope), scope,
                                                           "session.length", nullptr, all.size()));
  const std::size_t seen = count.is_number() ? std::min(count.get<std::size_t>(), all.size()) : 0;
  co_return LastMessages(std::span(all).first(seen), last);
}

Task<> AbortFromWithin(Leg& leg, std::string by) {
  leg.run().AbortSoon(std::move(by), leg.clock());
  co_return;
}

}  // namespace

Task<Result<Json>> CompactForMod(kernel::Scope scope, CompactionRun event) {
  BOOST_OUTCOME_CO_TRY(const Gap gap, co_await AwaitGap(scope, "compact", IfTurnRuns::kFail));
  auto skip = co_await CompactInGap(scope, "plugin", std::move(event.instructions));
  co_return ToJson(Compaction{std::move(skip), gap.tokens, StateOf(scope).conversation.tokens});
}

Task<Result<Json>> AddNote(kernel::Scope scope, SessionNote event) {
  Journal& journal = JournalOf(scope);
  BOOST_OUTCOME_CO_TRY(CheckPrompt(event.text));
  if (!journal.state().effects.contains(scope.key()) &&
      journal.state().waiting_context.size() >= kWaitingNotesMax)
    co_return Error{ErrorCode::kTooLarge,
                    Concat(kWaitingNotesMax, " notes wait for the model already")};
  co_await AppendText(scope, "note", event.text);
  // As an effect, so that in a replay a timer's note goes with the same message.
  BOOST_OUTCOME_CO_TRY(
      Json id, co_await Remember(journal, scope.Extended("/id"), SessionNote::kName, nullptr,
                                 UuidOf(scope.Extended("/append:note"))));
  journal.WriteOnce(scope.key(), PromptQueued{scope.key(), event.origin, event.text, true});
  co_return id;
}

Task<Result<Json>> SendToItself(kernel::Scope scope, SessionSend event) {
  BOOST_OUTCOME_CO_TRY(CheckPrompt(event.text));
  const std::string text = JournalOf(scope).Masked(event.text);
  const auto received = co_await ReceiveFromMod(scope.Extended("/receive"), event.origin, text);
  if (received.text) {
    BOOST_OUTCOME_CO_TRY(QueuePrompt(scope, event.origin, *received.text));
  }
  co_return ToJson(Delivery{true});
}

Task<Result<Json>> AbortTurn(kernel::Scope scope, TurnAbort event) {
  Leg& leg = Leg::Of(scope);
  const auto is_running = [&] {
    return leg.run().is_running() && leg.state().run_open() && !leg.run().is_ending() &&
           leg.TurnId() == event.turn_id;
  };
  BOOST_OUTCOME_CO_TRY(const Json found, co_await Remember(leg.journal(), scope, TurnAbort::kName,
                                                           nullptr, is_running()));
  if (found != true)
    co_return Error{ErrorCode::kConflict,
                    Concat("the turn \"", Abbreviate(event.turn_id, 140), "\" is not running")};
  // A replay takes the cancellation from the log.
  if (InRun(scope)) {
    co_await leg.driver().Oversee(AbortFromWithin(leg, event.origin));
    co_return Json::object();
  }
  const auto abort = [&]() -> Task<Result<Json>> {
    if (is_running()) leg.run().Cancel({}, event.origin);
    while (leg.run().is_running() && leg.TurnId() == event.turn_id)
      co_await leg.run().AwaitChange();
    co_return Json::object();
  };
  co_return co_await PerformEffect(leg.journal(), scope.Extended("/end"),
                                   {std::string(TurnAbort::kName), nullptr, true, abort});
}

// A session's own follow from its records, and so need none.
Task<Result<Json>> ReadMessages(kernel::Scope scope, SessionMessages event) {
  Leg& leg = Leg::Of(scope);
  if (event.agent_id.value_or(leg.info().id) == leg.info().id) {
    if (leg.info().edition >= 2 && Key(scope.key()).kind() == Key::Kind::kTimer)
      co_return co_await MessagesSoFar(scope, event.last);
    co_return OwnMessages(scope, event.last);
  }
  const auto load = [&]() -> Task<Result<Json>> {
    co_await leg.root().subagents().AwaitStored(*event.agent_id);
    const Result<SessionState> state = co_await LoadSession(leg.store(), *event.agent_id);
    if (!state || !state.value().agent || state.value().agent->root_id != leg.root().info().id)
      co_return Error{ErrorCode::kNotFound, Concat("the session has no subagent \"",
                                                   Abbreviate(*event.agent_id, 140), "\"")};
    co_return LastMessages(state.value().conversation.messages, event.last);
  };
  co_return co_await PerformEffect(
      leg.journal(), scope, {std::string(SessionMessages::kName), ToJson(event), true, load});
}

}  // namespace modrail::engine
