#include <set>

#include "engine/src/history/requests.hpp"
#include "engine/src/journal/names.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/loop/endings.hpp"
#include "engine/src/loop/stations.hpp"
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

// A reply's text on its way to the subscriber.
class MaskedStream {
 public:
  explicit MaskedStream(Leg& leg) : leg_(leg) {}

  void Take(const TextDelta& delta) {
    if (delta.thinking != thinking_) Flush();
    thinking_ = delta.thinking;
    Show(masker_.Take(delta.text, leg_.journal().secrets()));
  }
  void Flush() { Show(masker_.Finish()); }

 private:
  void Show(const std::string& text) {
    if (!text.empty()) leg_.StreamText({text, thinking_});
  }

  Leg& leg_;
  StreamMasker masker_;
  bool thinking_ = false;
};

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

// `request.model` is still "PROVIDER/NAME".
Task<ModelResponse> CallProvider(Leg& leg, ModelRequest request, bool streams) {
  const auto provider = leg.wiring().FindProvider(request.model);
  if (!provider) co_return ModelError{ErrorCode::kModelNotFound, provider.error().message};
  if (request.web_search && !provider.value()->abilities.searches_web)
    co_return ModelError{ErrorCode::kInvalidArgument,
                         Concat(request.model, " cannot search the web")};
  request.model.erase(0, request.model.find('/') + 1);
  request.replies = leg.state().replies;
  request.session_id = leg.info().id;
  MaskedStream stream(leg);
  const TextSink sink = [&](const TextDelta& delta) {
    if (streams) stream.Take(delta);
  };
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

Task<> PerformRequest(Leg& leg, std::string key, ModelRequest request, bool streams) {
  const std::string model = request.model;
  ModelResponse response =
      co_await leg.work().Supervise(CallProvider(leg, std::move(request), streams));
  if (auto* reply = std::get_if<Reply>(&response)) {
    // In this order, since an id with a mask in it is not valid, and needs another.
    KeepSecretsOutOfCalls(leg.journal(), *reply);
    MendCalls(leg.state(), *reply);
    ModelReplied replied{std::move(key), std::move(*reply)};
    replied.cost_usd = CostOf(leg.wiring(), model, replied.reply.usage);
    if (streams && replied.reply.stop == StopReason::kRefusal) replied.withdraws = true;
    leg.journal().Write(std::move(replied));
  } else {
    ModelFailed failed{std::move(key), std::get<ModelError>(std::move(response))};
    failed.cost_usd = CostOf(leg.wiring(), model, failed.error.usage);
    leg.journal().Write(std::move(failed));
  }
}

// One request as an effect of the journal.
Task<TurnStep::Answer> Request(Leg& leg, ModelRequested requested, ModelRequest request) {
  Journal& journal = leg.journal();
  const std::string key = requested.key;
  if (journal.Consult(key, requested.digest, /*safe_to_repeat=*/true).course == Course::kPerform) {
    const bool streams = !requested.requested_by;
    const Result<void> performed = co_await journal.Perform(
        key, std::move(requested), PerformRequest(leg, key, std::move(request), streams));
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
                              .max_output_tokens = state.settings.max_output_tokens});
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

}  // namespace

Task<TurnStep::Answer> RequestAside(kernel::Scope scope, ModelRequested requested,
                                    std::string prompt) {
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
  co_return co_await Request(Leg::Of(scope), std::move(requested), request);
}

Task<std::optional<ModelError>> AskModel(Leg& leg) {
  const SessionState& state = leg.state();
  if (NeedsConfiguring(leg)) co_await Reconfigure(leg);
  auto raised = co_await kernel::Raise(leg.RunStation("step"),
                                       TurnStep{state.settings.model,
                                                state.settings.effort,
                                                state.run->steps,
                                                std::ssize(state.conversation.messages),
                                                {},
                                                leg.TurnId()},
                                       RequestReply);
  if (raised.answer.error) co_return std::move(raised.answer.error);
  Reply& reply = *raised.answer.reply;
  if (WatchesAppends(leg))
    co_await AppendBlocks(leg.RunStation("step"), "response", Role::kAssistant, reply.content);
  if (leg.HasHandlers(SessionMeasure::kName)) {
    Gauges gauges = GaugesOf(leg);
    if (const std::int64_t counted = reply.usage.value_or(Usage()).total(); counted > 0)
      gauges.tokens = counted;
    co_await kernel::Ask(leg.RunStation("step"), SessionMeasure{gauges});
  }
  StepFinished finished = FinishWith(state, std::move(reply));
  const bool made_no_request = !finished.from;
  co_await CloseStation(leg, std::move(finished));
  // Otherwise a mod that always answers by itself would never let other sessions run.
  if (made_no_request) (void)co_await leg.journal().Commit();
  co_return std::nullopt;
}

}  // namespace modrail::engine
