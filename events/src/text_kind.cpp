#include <set>
#include <string_view>

#include "modrail/events/secrets.hpp"

namespace modrail::engine {

TextKind KindOfField(const std::string& name) {
  static const std::set<std::string_view> structure{"action",
                                                    "agent_id",
                                                    "asked_by",
                                                    "by",
                                                    "code",
                                                    "command",
                                                    "contentOrigin",
                                                    "cwd",
                                                    "decision",
                                                    "digest",
                                                    "disallowed_tools",
                                                    "effort",
                                                    "errno_name",
                                                    "event",
                                                    "file",
                                                    "from",
                                                    "id",
                                                    "key",
                                                    "kind",
                                                    "lines",
                                                    "media_type",
                                                    "mod",
                                                    "model",
                                                    "mods",
                                                    "name",
                                                    "origin",
                                                    "parent_id",
                                                    "principal",
                                                    "provider",
                                                    "provider_stop",
                                                    "recorded_digest",
                                                    "requestedBy",
                                                    "required_mods",
                                                    "role",
                                                    "root",
                                                    "root_id",
                                                    "scope",
                                                    "sender",
                                                    "sequel",
                                                    "session_id",
                                                    "severity",
                                                    "source",
                                                    "spawned_by",
                                                    "status",
                                                    "stop",
                                                    "surface",
                                                    "token",
                                                    "tool",
                                                    "tool_use_id",
                                                    "tools",
                                                    "type",
                                                    "verdict"};
  static const std::set<std::string_view> data{"data",       "embedder",      "input", "opaque",
                                               "structured", "updated_input", "value"};
  if (structure.contains(name)) return TextKind::kStructure;
  return data.contains(name) ? TextKind::kData : TextKind::kProse;
}

}  // namespace modrail::engine
