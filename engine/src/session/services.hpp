#pragma once

// The events that mods serve, as effects. Each function gives the event's value as JSON.

#include "engine/src/session/leg.hpp"
#include "modrail/events/settings_events.hpp"

namespace modrail::engine {

// `event` must outlive the task. `request` is what its digest is of.
Task<Result<Json>> CallService(kernel::Scope scope, std::string_view name, const void* event,
                               Json request, bool safe_to_repeat);

// These two keep secrets out of the log.
Task<Result<Json>> GetVariable(kernel::Scope scope, EnvGet event);
Task<Result<Json>> Fetch(kernel::Scope scope, HttpFetch event);
Task<Result<Json>> ReadSettings(kernel::Scope scope, SettingsRead event);

// Has the journal mask again what the session's mods read at earlier openings, and what its
// parent's did.
Task<> RecallSecrets(Leg& leg, const SessionSettings& settings);

}  // namespace modrail::engine
