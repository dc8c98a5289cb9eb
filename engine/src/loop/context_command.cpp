#include "engine/src/loop/context_command.hpp"

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/session/notifications.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::int64_t TokensOfParts(const std::vector<PartSize>& parts) {
  std::int64_t sum = 0;
  for (const PartSize& part : parts) sum += part.tokens;
  return sum;
}

std::string ContextInWords(const Leg& leg) {
  const PromptSizes sizes = MeasurePrompt(leg.state().configuration);
  const Gauges gauges = GaugesOf(leg);
  const std::int64_t files = TokensOfParts(sizes.instructions);
  const std::int64_t tools = TokensOfParts(sizes.tools);
  const std::int64_t fixed = sizes.system + files + tools;
  const std::int64_t total = std::max(gauges.tokens, fixed);
  const std::int64_t window = leg.state().window_tokens.value_or(gauges.window.value_or(0));
  const std::string share =
      window > 0 ? Concat(" of ", window, " tokens (", 100 * total / window, "%)") : " tokens";
  return Concat("The context of ", leg.state().settings.model, " has about ", total, share,
                ".\n- System prompt: ", sizes.system, "\n- Instructions: ", files,
                "\n- Tools: ", tools, "\n- Messages: ", total - fixed);
}

}  // namespace

// As an effect, since what a mod is told depends on when it asks.
Task<CommandRun::Answer> RunContextCommand(kernel::Scope scope) {
  const Json now = ContextInWords(Leg::Of(scope));
  const Result<Json> told = co_await Remember(JournalOf(scope), scope.Extended("/context"),
                                              "session.context", nullptr, now);
  const Json text = told && told.value().is_string() ? told.value() : now;
  co_return CommandRun::Answer{.text = text.get<std::string>(), .is_text_display_only = true};
}

}  // namespace modrail::engine
