#include "engine/src/session/notifications.hpp"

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
  return gauges;
}

}  // namespace modrail::engine
