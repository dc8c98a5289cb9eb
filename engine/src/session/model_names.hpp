#pragma once

// What the names of models mean. An alias such as "haiku" is looked up when a session is opened,
// and recorded with its settings, so that a replay does not depend on which model is current.

#include "engine/src/session/wiring.hpp"
#include "modrail/events/state.hpp"

namespace modrail::engine {

// Puts "PROVIDER/NAME" in the place of a role or an alias that `settings` name as the session's
// model, and notes that provider's aliases. `last` is the model of the opening before, if any.
void ResolveSessionModel(const Wiring& wiring, const std::string& last, SessionSettings& settings);

// Does the same for the models of the roles. An alias that means nothing here is the session's.
void ResolveRoles(Wiring& wiring, const SessionSettings& settings);

// What an alias, or a name that begins with "claude-", means at the session's own provider.
std::optional<std::string> FindClaudesModel(const SessionSettings& settings,
                                            const std::string& name);

// The session's settings, with the models that mods have put behind Claude's aliases by env.set.
SessionSettings WithAliasesOfMods(const SessionState& state);

// See Host::ModelFor.
std::string ModelNamed(const Wiring& wiring, const SessionSettings& settings,
                       const std::string& name);

}  // namespace modrail::engine
