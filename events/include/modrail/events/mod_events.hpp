#pragma once

// The events by which mods add to the host, and judge each other's plugins.
//
// All are plain values, which own their contents and belong to no thread.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/events/host_events.hpp"

namespace modrail {

// The mods have registered, and may now add methods to the host, which they serve on `method.run`.
// It is raised before `session.start`, if a handler names it.
struct EngineCreate {
  static constexpr std::string_view kName = "engine.create";
  std::vector<std::string> plugins;  // The session's mods, from the outermost.
  MODRAIL_FIELDS(EngineCreate, plugins)

  struct Answer {
    std::vector<std::string> methods;  // Each is "NOUN.VERB".
    MODRAIL_FIELDS(Answer, methods)
  };
};

struct MethodValue {
  Json value;
  MODRAIL_FIELDS(MethodValue, value)
};

// A method is called that has no event of its own, such as one that a mod has added. Its bottom is
// `method.run`.
struct MethodCall {
  MODRAIL_HOST_EVENT("method.call", MethodValue);
  static constexpr std::array kRewritable{"input"};
  std::string method;  // "NOUN.VERB".
  Json input;
  std::optional<MethodValue> otherwise;  // What it gives if no mod serves it.
  MODRAIL_FIELDS(MethodCall, origin, method, input, otherwise)
};

// The mod that has added the method answers here. The bottom gives `otherwise`, or else fails with
// kNotFound.
struct MethodRun {
  MODRAIL_HOST_EVENT("method.run", MethodValue);
  std::string method;
  Json input;
  std::optional<MethodValue> otherwise;
  MODRAIL_FIELDS(MethodRun, origin, method, input, otherwise)
};

// A plugin's scripts are about to join the session. If it is denied, they hear no event.
struct PluginRegister {
  MODRAIL_HOST_EVENT("plugin.register", Observed);
  std::string name;
  std::string tier;
  std::string root;
  std::optional<std::string> version;
  std::string provenance;           // "NAME@MARKETPLACE".
  Json uses;                        // The `events` and the `calls` that its scripts' text names.
  std::vector<std::string> judges;  // The scripts that are asked: those admitted before it.
  Json provides;  // Its modules, hooks, servers and other parts, as a list for each kind.
  MODRAIL_FIELDS(PluginRegister, origin, name, tier, root, version, provenance, uses, judges,
                 provides)
  static Observed Echo() { return {}; }
};

// A subagent that `next` of `agent.spawn` had named was refused afterwards, and does not start.
struct AgentWithdraw {
  static constexpr std::string_view kName = "agent.withdraw";
  std::string agent_id;
  MODRAIL_FIELDS(AgentWithdraw, agent_id)
  using Answer = Observed;
};

using ModEvents =
    boost::mp11::mp_list<AgentWithdraw, EngineCreate, MethodCall, MethodRun, PluginRegister>;

}  // namespace modrail
