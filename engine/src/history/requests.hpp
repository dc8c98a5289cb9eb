#pragma once

// What a request is made of. The loop sends it by these, and `show --request` rebuilds it by them.

#include <optional>
#include <span>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/state.hpp"

namespace modrail::engine {

// What a step's request shows the model: the session's tools and conversation, less `omissions`.
// It copies only what differs from `state`, which must outlive it.
class StepView {
 public:
  StepView(const SessionState& state, std::span<const Omission> omissions) : state_(state) {
    if (!omissions.empty()) reduced_ = state.conversation;
    for (const Omission& omission : omissions) Omit(*reduced_, omission);
    if (!conversation().omitted_tools.empty())
      tools_ = OfferedTools(state.configuration, conversation());
  }

  const Conversation& conversation() const { return reduced_ ? *reduced_ : state_.conversation; }
  const std::vector<ToolDefinition>& tools() const {
    return tools_ ? *tools_ : state_.configuration.tools;
  }
  std::string Digest(const std::string& model, const std::optional<std::string>& effort) const {
    return Concat(QuickDigest({conversation().digest, model, effort.value_or(""),
                               Concat(state_.settings.max_output_tokens.value_or(0))}));
  }

 private:
  const SessionState& state_;
  std::optional<Conversation> reduced_;
  std::optional<std::vector<ToolDefinition>> tools_;
};

// The digest of a request outside the conversation.
std::string AsideDigest(const ModelRequested& requested, const std::string& prompt);

// How many of `messages` can be sent: all but a last reply whose calls are not all answered.
std::int64_t CountSettledMessages(std::span<const Message> messages);
// What a request that `forks` the conversation shows the model.
std::vector<Message> ForkedMessages(std::span<const Message> messages,
                                    const ModelRequested& requested);

// What the model is asked to sum up. Each attempt after the first has half the text of the one
// before.
inline constexpr int kSummaryAttemptsMax = 10;
std::string SummaryInput(std::span<const Message> messages, int attempt);

}  // namespace modrail::engine
