#pragma once

// The title of a session, which a person, a hook or a mod gives it.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// The title as it was before any that was given at `scope`.
std::optional<std::string> TitleBefore(const kernel::Scope& scope);

// One place gives one title. A blank one changes nothing, and a long one is cut.
void GiveTitle(const kernel::Scope& scope, const std::optional<std::string>& title);

// Raises SessionStart or UserPromptSubmit with the title, and takes the one that is answered.
template <class E>
Task<typename E::Answer> AskWithTitle(kernel::Scope scope, E event) {
  event.session_title = TitleBefore(scope);
  typename E::Answer answer = (co_await kernel::Ask(scope, std::move(event))).answer;
  GiveTitle(scope, answer.session_title);
  co_return answer;
}

}  // namespace modrail::engine
