#include <set>

#include "engine/src/history/requests.hpp"
#include "engine/src/journal/names.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/loop/endings.hpp"
#include "engine/src/loop/piece_feeder.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/effort.hpp"
#include "engine/src/session/notifications.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

// Gives each call an id that is unique in the session, and input within the limits.
void MendCalls(const SessionState& state, Reply& reply) {
  std::set<std::string> taken;
  // Ids that begin with "ext_" are those of extension calls.
  const auto is_free = [&](const std::string& id) {
    return IsName(id, "_-.:", 128) && !id.starts_with("ext_") &&
           !state.conversation.tool_use_ids.contains(id) && !taken.contains(id);
  };
  for (Block& block : reply.content) {
    auto* use = std::get_if<ToolUse>(&block);
    if (use == nullptr) continue;
    for (auto n = taken.size() + 1; !is_free(use->id); ++n) {
      use->id = Concat("call_", state.steps + 1, "_", n);
    }
    taken.insert(use->id);
    if (!CheckJson(use->input)) {
      use->input = nullptr;
      use->broken_input = "";
    }
  }
}

// Ids and names are not masked in records, and a call runs as it is recorded.
void KeepSecretsOutOfCalls(const Journal& journal, Reply& reply) {
  for (Block& block : reply.content) {
    auto* use = std::get_if<ToolUse>(&block);
    if (use == nullptr) continue;
    use->id = journal.Masked(use->id);
    use->name = journal.Masked(use->name);
    if (CheckJson(use->input) && journal.HasSecret(use->input)) use->broken_input = kSecretMask;
  }
}

// Who hears of a reply while it arrives, and how long it may take.
struct Delivery {
  bool streams = false;
  Outlet* outlet = nullptr;
  std::optional<std::int64_t> timeout_ms;
};

// `request.model` is still "PROVIDER/NAME".
Task<ModelResponse> CallProvider(Leg& leg, ModelRequest request, Delivery delivery) {
  const auto provider = leg.wiring().FindProvider(request.model);
  if (!provider) co_return ModelError{ErrorCode::kModelNotFound, provider.error().message};
  if (request.web_search && !provider.value()->abilities.searches_web)
    co_return ModelError{ErrorCode::kInvalidArgument,
                         Concat(request.model, " cannot search the web")};
  request.model.erase(0, request.model.find('/') + 1);
  request.replies = leg.state().replies;
  request.session_id = leg.info().id;
  PieceFeeder stream(leg, delivery.outlet);
  const TextSink sink = [&](const TextDelta& delta) {
    if (delivery.streams) stream.Take(delta);
  };
  if (delivery.outlet != nullptr)
    request.on_call = [&](const CallDelta& delta) { stream.Take(delta); };
  std::exception_ptr exception;
  try {
    ModelResponse response = co_await provider.value()->request(request, sink);
    // After a failure, what was kept back may be the start of a secret that was cut off.
    if (std::holds_alternative<Reply>(response)) stream.Flush();
    co_return response;
  } catch (...) {
    exception = std::current_exception();
  }
  const asio::cancellation_state cancellation = co_await asio::this_coro::cancellation_state;
  if (cancellation.cancelled() != asio::cancellation_type::none) ThrowCancelled();
  co_return ModelError{ErrorCode::kInternal, Concat("the provider \"", provider.value()->name,
                                                    "\" threw: ", ExceptionMessage(exception))};
}

std::optional<double> CostOf(const Wiring& wiring, const std::string& model,
                             const std::optional<Usage>& usage) {
  const ModelPrice* price = FindPrice(wiring.prices, model);
  if (price == nullptr || !usage) return std::nullopt;
  return price->CostOf(*usage);
}

Task<ModelResponse> CallProviderInTime(Leg& leg, ModelRequest request, Delivery delivery) {
  auto response = co_await leg.clock().Within(std::chrono::milliseconds(*delivery.timeout_ms),
                                              CallProvider(leg, std::move(request), delivery));
  if (response) co_return std::move(*response);
  co_return ModelError{ErrorCode::kTimeout,
                       Concat("no reply came within ", *delivery.timeout_ms, " ms")};
}

Task<> PerformRequest(Leg& leg, std::string key, ModelRequest request, Delivery delivery) {
  const std::string model = request.model;
  const auto call = delivery.timeout_ms ? CallProviderInTime : CallProvider;
  ModelResponse response = co_await leg.work().Supervise(call(leg, std::move(request), delivery));
  if (auto* reply = std::get_if<Reply>(&response)) {
    // In this order, since an id with a mask in it is not valid, and needs another.
    KeepSecretsOutOfCalls(leg.journal(), *reply);
    MendCalls(leg.state(), *reply);
    ModelReplied replied{std::move(key), std::move(*reply)};
    replied.cost_usd = CostOf(leg.wiring(), model, replied.reply.usage);
    if (delivery.streams && replied.reply.stop == StopReason::kRefusal) replied.withdraws = true;
    leg.journal().Write(std::move(replied));
  } else {
    ModelFailed failed{std::move(key), std::get<ModelError>(std::move(response))};
    failed.cost_usd = CostOf(leg.wiring(), model, failed.error.usage);
    leg.journal().Write(std::move(failed));
  }
}

// One request as an effect of the journal.
Task<TurnStep::Answer> Request(Leg& leg, ModelRequested requested, ModelRequest request,
                               Delivery delivery) {
  Journal& journal = leg.journal();
  const std::string key = requested.key;
  if (journal.Consult(key, requested.digest, /*safe_to_repeat=*/true).course == Course::kPerform) {
    if (delivery.streams) leg.run().TakeAbort();
    const Result<void> performed = co_await journal.Perform(
        key, std::move(requested), PerformRequest(leg, key, std::move(request), delivery));
    if (!performed) co_return TurnStep::Refuse(performed.error().message);
  }
  if (const auto* reply = journal.Recorded<Reply>(key)) co_return TurnStep::Answer{*reply};
  if (const auto* error = journal.Recorded<ModelError>(key)) co_return TurnStep::Answer{{}, *error};
  co_return TurnStep::Refuse("the log takes no more records");
}

// The bottom of turn.step.
Task<TurnStep::Answer> RequestReply(kernel::Scope scope, const TurnStep& step) {
  Leg& leg = Leg::Of(scope);
  const SessionState& state = leg.state();
  const StepView view(state, step.omissions);
  co_return co_await Request(leg,
                             {.key = scope.key(),
                              .digest = view.Digest(step.model, step.effort),
                              .model = step.model,
                              .effort = step.effort,
                              .omissions = step.omissions},
                             {.model = step.model,
                              .system = state.configuration.system,
                              .tools = view.tools(),
                              .messages = view.conversation().messages,
                              .prefix_changed_at = view.conversation().prefix_changed_at,
                              .effort = step.effort,
                              .max_output_tokens = state.settings.max_output_tokens},
                             {.streams = true, .outlet = scope.outlet()});
}

// Refers to the recorded reply, unless a mod changed it or gave its own.
StepFinished FinishWith(const SessionState& state, Reply reply) {
  StepFinished finished;
  for (const auto& [key, effect] : state.effects) {
    const auto* recorded = std::get_if<Reply>(&effect.result);
    if (recorded == nullptr || effect.subject.empty()) continue;
    finished.from = key;
    if (*recorded == reply) return finished;
  }
  MendCalls(state, reply);
  finished.reply = std::move(reply);
  return finished;
}

// Makes one reply of the two that a fork has had.
void PutInFront(const Reply& first, Reply& second) {
  if (const std::string text = TextOf(first.content); !text.empty()) {
    const std::string more = TextOf(second.content);
    second.content = {Text{Concat(text, more.empty() ? "" : "\n", more)}};
  }
  if (first.usage && second.usage) *second.usage += *first.usage;
}

}  // namespace

Task<TurnStep::Answer> RequestAside(kernel::Scope scope, ModelRequested requested,
                                    std::string prompt, std::optional<std::int64_t> timeout_ms) {
  const std::vector<ToolDefinition> no_tools;
  const std::string system = requested.system.value_or("");
  requested.key = scope.key();
  requested.digest = AsideDigest(requested, JournalOf(scope).Masked(prompt));
  const std::vector<Message> messages{{Role::kUser, {Text{std::move(prompt)}}}};
  const ModelRequest request{.model = requested.model,
                             .system = system,
                             .tools = no_tools,
                             .messages = messages,
                             .effort = requested.effort,
                             .max_output_tokens = requested.max_tokens,
                             .web_search = requested.web_search};
  co_return co_await Request(Leg::Of(scope), std::move(requested), request,
                             {.timeout_ms = timeout_ms});
}

Task<TurnStep::Answer> RequestFork(kernel::Scope scope, ModelFork fork) {
  const SessionState& state = StateOf(scope);
  const std::int64_t count = CountSettledMessages(state.conversation.messages);
  if (state.replies == 0 || count == 0)
    co_return TurnStep::Answer{{},
                               ModelError{ErrorCode::kNotFound, "there is nothing to fork yet"}};
  ModelRequested requested{
      .key = scope.key(),
      .model = state.settings.model,
      .effort = fork.effort ? fork.effort : EffortOf(state),
      .requested_by = fork.origin,
      .prompt = fork.prompt,
      .max_tokens = fork.max_tokens ? fork.max_tokens : state.settings.max_output_tokens,
      .forks = count};
  requested.digest = AsideDigest(requested, JournalOf(scope).Masked(fork.prompt));
  // These are copies, since the session goes on meanwhile. It offers the tools for the cache's
  // sake.
  const std::string system = state.configuration.system;
  const std::vector<ToolDefinition> tools = StepView(state, {}).tools();
  const std::vector<Message> past(state.conversation.messages.begin(),
                                  state.conversation.messages.begin() + count);
  const std::size_t prefix_changed_at = state.conversation.prefix_changed_at;
  const auto ask = [&]() -> Task<TurnStep::Answer> {
    const std::vector<Message> messages = ForkedMessages(past, requested);
    const ModelRequest request{.model = requested.model,
                               .system = system,
                               .tools = tools,
                               .messages = messages,
                               .prefix_changed_at = prefix_changed_at,
                               .effort = requested.effort,
                               .max_output_tokens = requested.max_tokens};
    co_return co_await Request(Leg::Of(scope), requested, request, {.timeout_ms = fork.timeout_ms});
  };
  TurnStep::Answer first = co_await ask();
  if (!first.reply || ToolUsesOf(first.reply->content).empty()) co_return first;
  requested.key += "/again";
  requested.first_answer = first.reply->content;
  TurnStep::Answer second = co_await ask();
  if (second.reply) PutInFront(*first.reply, *second.reply);
  co_return second;
}

Task<std::optional<ModelError>> AskModel(Leg& leg) {
  const SessionState& state = leg.state();
  if (NeedsConfiguring(leg)) co_await Reconfigure(leg);
  auto raised = co_await kernel::Raise(leg.RunStation("step"),
                                       TurnStep{state.settings.model,
                                                EffortOf(state),
                                                state.run->steps - EarlierTurnsOf(state).steps,
                                                std::ssize(state.conversation.messages),
                                                {},
                                                leg.TurnId()},
                                       RequestReply);
  if (raised.answer.error) co_return std::move(raised.answer.error);
  Reply& reply = *raised.answer.reply;
  if (WatchesAppends(leg))
    co_await AppendBlocks(leg.RunStation("step"), "response", Role::kAssistant, reply.content);
  std::optional<std::string> shown;
  if (leg.HasHandlers(SessionMeasure::kName) || leg.HasHandlers(MessageDisplay::kName))
    shown = co_await TellOfReply(leg.RunStation("step"), reply);
  StepFinished finished = FinishWith(state, std::move(reply));
  finished.shown = std::move(shown);
  const bool made_no_request = !finished.from;
  co_await CloseStation(leg, std::move(finished));
  // Otherwise a mod that always answers by itself would never let other sessions run.
  if (made_no_request) (void)co_await leg.journal().Commit();
  co_return std::nullopt;
}

}  // namespace modrail::engine
