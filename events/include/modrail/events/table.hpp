#pragma once

#include <boost/mp11/list.hpp>

#include "modrail/events/classic.hpp"
#include "modrail/events/host_events.hpp"
#include "modrail/events/stations.hpp"

namespace modrail {

// Every event. The bus, the JSON forms and docs/events.md follow from this list.
using EventTable =
    boost::mp11::mp_list<SessionStart, SessionEnd, UserPromptSubmit, PreToolUse, PermissionRequest,
                         PermissionDenied, PostToolUse, PostToolUseFailure, PostToolBatch, Stop,
                         StopFailure, SubagentStart, SubagentStop, PreCompact, PostCompact,
                         SessionOpen, SessionClose, PromptCompose, ToolOffer, PromptSubmit,
                         ContextCheck, SessionCompact, TurnStep, ToolCall, ToolCheck, ToolRun,
                         ToolOutput, ToolList, AgentList, AgentSpawn, StateGet, StateSet, ClockNow,
                         ClockSleep, UiLog, SessionChangeDirectory, SessionRecord, ModelComplete>;

}  // namespace modrail
