#pragma once

// The host events on what the user has configured: the settings, and the MCP servers. The mods that
// come from a Configuration serve them.
//
// All are plain values, which own their contents and belong to no thread.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/events/host_events.hpp"
#include "modrail/events/message.hpp"

namespace modrail {

// The settings of all layers merged, or those of one `source`: "user", "project", "local", "flag"
// or "policy". The log keeps none of their secrets.
struct SettingsRead {
  MODRAIL_HOST_EVENT("settings.read", Json);
  static constexpr bool kBulky = true;
  std::optional<std::string> source;
  MODRAIL_FIELDS(SettingsRead, origin, source)
};

// One setting that has a single value.
struct ConfigRow {
  std::string key;  // "PLUGIN.OPTION" for a plugin's.
  std::string label;
  std::optional<std::string> description;
  std::string kind;  // "boolean", "choice", "text" or "number".
  Json value;
  std::vector<std::string> options;  // Of a choice.
  std::string provider;              // The plugin, or "engine".
  bool is_locked = false;            // No mod can change it.
  bool is_hidden = false;
  MODRAIL_FIELDS(ConfigRow, key, label, description, kind, value, options, provider, is_locked,
                 is_hidden)
};

// The settings that have a single value, with the options of the plugins.
struct ConfigList {
  MODRAIL_HOST_EVENT("config.list", std::vector<ConfigRow>);
  MODRAIL_FIELDS(ConfigList, origin)
};

struct RowDescription {
  std::string label;
  std::optional<std::string> description;
  bool is_hidden = false;
  MODRAIL_FIELDS(RowDescription, label, description, is_hidden)
};

// How one row of `config.list` is shown.
struct ConfigDescribe {
  MODRAIL_HOST_EVENT("config.describe", RowDescription);
  static constexpr std::array kRewritable{"label", "description", "is_hidden"};
  std::string key;
  std::string label;
  std::optional<std::string> description;
  bool is_hidden = false;
  std::string provider;
  MODRAIL_FIELDS(ConfigDescribe, origin, key, label, description, is_hidden, provider)
  RowDescription Echo() const { return {label, description, is_hidden}; }
};

// Writes one row of `config.list` to the user's settings, and gives its value. `previous` and
// `provider` are the row's, for other mods to read.
struct ConfigSet {
  MODRAIL_HOST_EVENT("config.set", Json);
  static constexpr std::array kRewritable{"value"};
  std::string key;
  Json value;
  Json previous;
  std::optional<std::string> provider;
  MODRAIL_FIELDS(ConfigSet, origin, key, value, previous, provider)
  static bool IsSafeToRepeat() { return false; }
};

struct McpStatus {
  bool is_connected = false;
  std::optional<std::string> server;  // Its whole name, if it is connected.
  std::optional<std::string> reason;  // If not: "unlisted", "auth" or "failed".
  std::optional<std::string> message;
  MODRAIL_FIELDS(McpStatus, is_connected, server, reason, message)
};

// Starts an MCP server, if it has not started, and says whether it can be used. The engine asks for
// each at an opening. A plugin's mod may name the plugin's servers by their keys.
struct McpConnect {
  MODRAIL_HOST_EVENT("mcp.connect", McpStatus);
  static constexpr bool kGate = true;
  std::string server;
  MODRAIL_FIELDS(McpConnect, origin, server)
  McpStatus Echo() const {
    return {.reason = "unlisted", .message = "there is no MCP server \"" + server + "\""};
  }
};

// Calls a tool of an MCP server, as an extension call that all guards see. The mod for MCP sets
// `runs`, which is the tool's name in the session.
struct McpCall {
  MODRAIL_HOST_EVENT("mcp.call", ToolResult);
  static constexpr std::array kRewritable{"server", "tool", "args", "runs"};
  std::string server;
  std::string tool;
  Json args;
  std::optional<std::string> runs;
  MODRAIL_FIELDS(McpCall, origin, server, tool, args, runs)
};

using SettingsEvents =
    boost::mp11::mp_list<SettingsRead, ConfigList, ConfigDescribe, ConfigSet, McpConnect, McpCall>;

}  // namespace modrail
