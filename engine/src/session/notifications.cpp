#include "engine/src/session/notifications.hpp"

#include "engine/src/journal/effects.hpp"
#include "engine/src/session/attachments.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Texts are matched by position, and the last takes any that are left over. None may become empty,
// since providers refuse that.
void TakeEdits(std::vector<Block>& content, const std::vector<Block>& edited) {
  std::vector<Text*> texts;
  for (Block& block : content) {
    if (auto* text = std::get_if<Text>(&block)) texts.push_back(text);
  }
  std::vector<std::string> new_texts(texts.size());
  std::size_t count = 0;
  for (const Block& block : edited) {
    if (const auto* text = std::get_if<Text>(&block); text != nullptr && !texts.empty()) {
      std::string& target = new_texts[std::min(count++, texts.size() - 1)];
      target += (target.empty() ? "" : "\n") + text->text;
    }
    const auto* reply = std::get_if<ToolReply>(&block);
    auto* own = content.empty() ? nullptr : std::get_if<ToolReply>(content.data());
    if (reply != nullptr && own != nullptr && own->tool_use_id == reply->tool_use_id) *own = *reply;
  }
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (new_texts[i] != texts[i]->text)
      texts[i]->text = CheckPrompt(new_texts[i]) ? new_texts[i] : "[removed]";
  }
}

PromptCache CacheAfter(const Usage& usage, std::int64_t replied_ms, std::int64_t now_ms) {
  constexpr std::int64_t kMinuteMs = 60'000;
  PromptCache cache{.ttl_ms = (usage.cache_creation_1h_input_tokens > 0 ? 60 : 5) * kMinuteMs};
  if (usage.cache_read_input_tokens + usage.cache_creation_input_tokens == 0) return cache;
  cache.expires_ms = replied_ms + cache.ttl_ms;
  cache.is_warm = now_ms < *cache.expires_ms;
  return cache;
}

std::vector<std::string> UnitsThatMoved(const Gauges& before, const Gauges& now) {
  std::vector<std::string> units;
  if (now.tokens != before.tokens || now.last_usage != before.last_usage)
    units.emplace_back("context");
  if (now.rate_limits != before.rate_limits) units.emplace_back("rateLimits");
  if (now.cost_usd != before.cost_usd) units.emplace_back("cost");
  if (now.prompt_cache != before.prompt_cache) units.emplace_back("promptCache");
  return units;
}

// The time is an effect, which is spared where nothing has been cached.
Task<> Measure(kernel::Scope scope, Usage usage) {
  Leg& leg = Leg::Of(scope);
  SessionMeasure event{GaugesOf(leg)};
  if (usage.total() > 0) event.gauges.tokens = usage.total();
  if (leg.info().edition >= 2) {
    Json cache = ToJson(CacheAfter(usage, leg.clock().NowMs(), leg.clock().NowMs()));
    if (cache.contains("expires_ms"))
      cache = (co_await Remember(leg.journal(), scope.Extended("/cache"), "prompt.cache", nullptr,
                                 cache))
                  .value();
    event.gauges.prompt_cache = FromJson<PromptCache>(cache).value();
    event.gauges.last_usage = usage;
    event.changed = UnitsThatMoved(leg.last_measure().value_or(Gauges()), event.gauges);
    leg.last_measure() = event.gauges;
  }
  co_await kernel::Ask(scope, std::move(event));
}

}  // namespace

std::string UuidOf(const kernel::Scope& scope) {
  const std::string hex = Sha256({Leg::Of(scope).info().id, scope.key()});
  return Concat(hex.substr(0, 8), "-", hex.substr(8, 4), "-8", hex.substr(13, 3), "-8",
                hex.substr(17, 3), "-", hex.substr(20, 12));
}

Task<> AppendBlocks(kernel::Scope scope, std::string door, Role role, std::vector<Block>& content) {
  if (!WatchesAppends(Leg::Of(scope))) co_return;
  scope = scope.Extended("/append:" + door);
  const auto raised = co_await kernel::Raise(
      scope, SessionAppend{std::move(door), UuidOf(scope), role, content},
      [](kernel::Scope, const SessionAppend& event) -> Task<SessionAppend::Answer> {
        co_return SessionAppend::Answer{event.content};
      });
  TakeEdits(content, raised.answer.content);
}

Task<> AppendText(kernel::Scope scope, std::string door, std::string& text) {
  if (!WatchesAppends(Leg::Of(scope))) co_return;
  std::vector<Block> content{Text{text}};
  co_await AppendBlocks(std::move(scope), std::move(door), Role::kUser, content);
  text = TextOf(content);
}

Task<> AppendContext(kernel::Scope scope, std::vector<std::string>& context) {
  co_await Attach(scope, context);
  for (std::size_t i = 0; i < context.size(); ++i)
    co_await AppendText(scope.Extended(Concat("/context", i)), "hook-context", context[i]);
}

Task<> AppendOutcome(kernel::Scope scope, std::string tool_use_id, ToolOutcome& outcome) {
  std::vector<Block> content{ReplyFor(tool_use_id, outcome)};
  co_await AppendBlocks(scope, "tool-result", Role::kUser, content);
  if (auto& reply = std::get<ToolReply>(content[0]); outcome.result) {
    outcome.result->content = std::move(reply.content);
    outcome.result->is_error = reply.is_error;
  }
  co_await AppendContext(scope, outcome.context);
}

Gauges GaugesOf(const Leg& leg) {
  const SessionState& state = leg.state();
  Gauges gauges{state.created_ms, state.runs, state.conversation.tokens, {}, state.usage};
  if (leg.wiring().window) gauges.window = leg.wiring().window(state.settings.model);
  if (state.cost_known) gauges.cost_usd = state.cost_usd;
  gauges.saw_external = state.saw_external;
  if (leg.info().edition < 2) return gauges;
  gauges.started_ms = state.cleared_ms.value_or(state.created_ms);
  gauges.prompts = state.prompts.value_or(0) + (leg.has_entering_prompt() ? 1 : 0);
  gauges.last_usage = state.last_usage;
  gauges.rate_limits = state.rate_limits;
  if (state.last_usage && state.replied_ms)
    gauges.prompt_cache = CacheAfter(*state.last_usage, *state.replied_ms, leg.clock().NowMs());
  return gauges;
}

std::optional<double> CostOfCaching(const Leg& leg, const std::string& model) {
  const ModelPrice* price = FindPrice(leg.wiring().prices, model);
  if (price == nullptr) return std::nullopt;
  return price->CostOf({.cache_creation_input_tokens = leg.state().conversation.tokens});
}

Task<std::optional<std::string>> TellOfReply(kernel::Scope scope, const Reply& reply) {
  Leg& leg = Leg::Of(scope);
  std::optional<std::string> shown;
  if (const std::string text = TextOf(reply.content); leg.info().edition >= 2 &&
                                                      !leg.state().agent && !text.empty() &&
                                                      leg.HasHandlers(MessageDisplay::kName)) {
    shown = (co_await kernel::Ask(scope, MessageDisplay{leg.TurnId(), UuidOf(scope), text}))
                .answer.display_content;
    if (shown == text) shown.reset();
    if (leg.HoldsBackReplies() && reply.stop != StopReason::kRefusal)
      leg.ShowText({leg.journal().Masked(shown.value_or(text)), false});
  }
  if (leg.HasHandlers(SessionMeasure::kName))
    co_await Measure(scope, reply.usage.value_or(Usage()));
  co_return shown;
}

Task<> TellOfActivity(kernel::Scope scope, SessionActivity activity) {
  const Leg& leg = Leg::Of(scope);
  if (leg.info().edition < 2 || leg.state().agent || !leg.HasHandlers(SessionActivity::kName))
    co_return;
  co_await kernel::Ask(scope.Extended("/" + activity.status), activity);
}

}  // namespace modrail::engine
