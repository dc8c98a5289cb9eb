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
  std::string status;  // "running" or "idle".
  std::string model;
  MODRAIL_FIELDS(AgentInfo, id, type, status, model)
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

// One question to a model, outside the conversation and without tools.
struct ModelComplete {
  MODRAIL_HOST_EVENT("model.complete", Reply);
  static constexpr std::array kRewritable{"model", "system", "prompt"};
  std::string model;
  std::string system;
  std::string prompt;
  MODRAIL_FIELDS(ModelComplete, origin, model, system, prompt)
};

#undef MODRAIL_HOST_EVENT

}  // namespace modrail
