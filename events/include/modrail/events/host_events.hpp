#pragma once

// What a mod asks of the host is an event too, so that other mods can watch or refuse it.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "modrail/events/classic.hpp"
#include "modrail/events/message.hpp"

namespace modrail {

template <class T>
struct HostAnswer {
  std::optional<T> value;
  std::optional<std::string> deny;
  MODRAIL_FIELDS(HostAnswer, value, deny)
  std::string_view Flaw() const {
    return value.has_value() == deny.has_value() ? "it needs either a value or a deny" : "";
  }
};

// What the events below have in common. Each also has `origin`, the mod that asks.
#define MODRAIL_HOST_EVENT(event_name, Value)                                  \
  static constexpr std::string_view kName = event_name;                        \
  using Answer = HostAnswer<Value>;                                            \
  static Answer Deny(std::string reason) { return {{}, std::move(reason)}; }   \
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); } \
  std::string origin

struct AgentInfo {
  std::string id;      // Its session's.
  std::string type;    // "main" for the session's own agent.
  std::string status;  // "idle", or as a run's.
  std::string model;
  std::optional<std::string> description;  // These two are for a subagent.
  std::optional<std::string> parent_id;
  MODRAIL_FIELDS(AgentInfo, id, type, status, model, description, parent_id)
};

struct SpawnedAgent {
  std::string agent_id;
  std::string model;
  MODRAIL_FIELDS(SpawnedAgent, agent_id, model)
};

// Null, at version 0, until it is first written.
struct StateValue {
  Json value;
  std::int64_t version = 0;
  MODRAIL_FIELDS(StateValue, value, version)
};

struct StateChange {
  bool is_set = false;       // False if the version was not the expected one.
  std::int64_t version = 0;  // The version now.
  MODRAIL_FIELDS(StateChange, is_set, version)
};

enum class Severity { kDebug, kInfo, kWarning };
BOOST_DESCRIBE_ENUM(Severity, kDebug, kInfo, kWarning)

struct ToolList {
  MODRAIL_HOST_EVENT("tool.list", std::vector<ToolDefinition>);
  MODRAIL_FIELDS(ToolList, origin)
};

struct AgentList {
  MODRAIL_HOST_EVENT("agent.list", std::vector<AgentInfo>);
  MODRAIL_FIELDS(AgentList, origin)
};

// A subagent is about to start. It does once the answer names it; `next` does not wait for it.
struct AgentSpawn {
  MODRAIL_HOST_EVENT("agent.spawn", SpawnedAgent);
  static constexpr std::array kRewritable{"subagent_type", "prompt", "description", "model"};
  std::string subagent_type;
  std::string prompt;
  std::string description;
  std::optional<std::string> model;  // A role or "PROVIDER/NAME", in the place of the type's own.
  std::string parent_model;
  std::string tool_use_id;  // Of the call that it comes under, if any.
  MODRAIL_FIELDS(AgentSpawn, origin, subagent_type, prompt, description, model, parent_model,
                 tool_use_id)
};

struct StateGet {
  MODRAIL_HOST_EVENT("state.get", StateValue);
  std::string mod;  // The owner.
  std::string key;
  MODRAIL_FIELDS(StateGet, origin, mod, key)
};

struct StateSet {
  MODRAIL_HOST_EVENT("state.set", StateChange);
  static constexpr std::array kRewritable{"value"};
  std::string key;
  Json value;
  std::optional<std::int64_t> if_version;
  MODRAIL_FIELDS(StateSet, origin, key, value, if_version)
};

// The value is in milliseconds since the Unix epoch.
struct ClockNow {
  MODRAIL_HOST_EVENT("clock.now", std::int64_t);
  MODRAIL_FIELDS(ClockNow, origin)
};

struct ClockSleep {
  MODRAIL_HOST_EVENT("clock.sleep", Observed);
  static constexpr std::array kRewritable{"duration_ms"};
  std::int64_t duration_ms = 0;
  MODRAIL_FIELDS(ClockSleep, origin, duration_ms)
};

struct UiLog {
  MODRAIL_HOST_EVENT("ui.log", Observed);
  static constexpr std::array kRewritable{"text", "severity"};
  std::string text;
  Severity severity = Severity::kInfo;
  MODRAIL_FIELDS(UiLog, origin, text, severity)
};

// The agent's current directory changes, as after a shell's `cd`.
struct SessionChangeDirectory {
  MODRAIL_HOST_EVENT("session.cd", Observed);
  std::string cwd;
  MODRAIL_FIELDS(SessionChangeDirectory, origin, cwd)
};

// A mod adds a record of its own to the log.
struct SessionRecord {
  MODRAIL_HOST_EVENT("session.record", Observed);
  static constexpr std::array kRewritable{"data"};
  std::string name;
  std::int64_t version = 1;
  Json data;
  MODRAIL_FIELDS(SessionRecord, origin, name, version, data)
};

// One question to a model, outside the conversation and without tools.
struct ModelComplete {
  MODRAIL_HOST_EVENT("model.complete", Reply);
  static constexpr std::array kRewritable{"model", "effort", "system", "prompt"};
  std::string model;
  std::optional<std::string> effort;
  std::string system;
  std::string prompt;
  MODRAIL_FIELDS(ModelComplete, origin, model, effort, system, prompt)
};

#undef MODRAIL_HOST_EVENT

}  // namespace modrail
