#pragma once

// Legs that have no lock on their session, and that store nothing.

#include "engine/src/run/opening.hpp"

namespace modrail::engine {

// Gives the leg `state` and its driver.
template <class D, class... Arguments>
D& Detach(Leg& leg, SessionState state, Arguments&&... arguments) {
  leg.journal().state_for_driver() = std::move(state);
  leg.journal().InheritUnsafeStarts();
  return leg.journal().Drive<D>(std::forward<Arguments>(arguments)...);
}

inline Task<Result<void>> RegisterDetached(Leg& leg, std::string root, std::string principal,
                                           int edition = kEdition) {
  leg.Identify(std::move(root), std::move(principal), leg.state().agent, edition);
  SessionOpened unused;
  co_return co_await RegisterMods(leg, unused);
}

// Lets go of the mods unannounced.
inline Task<> DropDetached(std::shared_ptr<Leg> leg) {
  leg->journal().Stop({ErrorCode::kInvalidArgument, "the session is closed"});
  (void)co_await CloseLeg(leg, "other");
}

}  // namespace modrail::engine
