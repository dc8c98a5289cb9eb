#pragma once

// The texts that go along with a message, on their way through the mods.

#include <any>

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// What lies beneath the handlers of an event that rewords a text: the text as it arrives there.
// It is empty for any other event.
std::any WordingAtBottom(std::string_view event, const void* input);

// Raises such an event.
template <class E>
Task<typename E::Answer> AskForWording(kernel::Scope scope, E event) {
  const auto bottom = [](kernel::Scope, const E& arrived) -> Task<typename E::Answer> {
    co_return std::any_cast<typename E::Answer>(WordingAtBottom(E::kName, &arrived));
  };
  co_return (co_await kernel::Raise(std::move(scope), std::move(event), bottom)).answer;
}

// The first edition raised none of the events that reword a text.
inline bool Rewords(const Leg& leg, std::string_view event) {
  return leg.info().edition >= 2 && leg.HasHandlers(event);
}

// Puts each text to prompt.attachment, and leaves what remains of them.
Task<> Attach(kernel::Scope scope, std::vector<std::string>& context);

}  // namespace modrail::engine
