#pragma once

#include <boost/mp11/list.hpp>

#include "modrail/events/classic.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/mod_events.hpp"
#include "modrail/events/prompt_events.hpp"
#include "modrail/events/settings_events.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/events/system_events.hpp"

namespace modrail {

// Every event, from the list that ends each header. The bus, the JSON forms and docs/events.md
// follow from this list. It is only a list of types, with no state and nothing that can fail.
using EventTable =
    boost::mp11::mp_append<ClassicEvents, StationEvents, PromptEvents, SettingsEvents,
                           EngineHostEvents, SystemEvents, ModEvents>;

}  // namespace modrail
