#pragma once
// The fields that many types of record share.

#include <string_view>

#include "modrail/base/codec.hpp"
#include "modrail/engine/key.hpp"
#include "modrail/events/record.hpp"

namespace modrail::engine {

template <class... Types>
bool IsAnyOf(const Record& record) {
  return (std::holds_alternative<Types>(record.body) || ...);
}

// Empty if it has none.
inline Key KeyOf(const Record& record) {
  return std::visit(
      [](const auto& body) -> std::string_view {
        if constexpr (requires { body.key.has_value(); }) {
          if (body.key) return *body.key;
        } else if constexpr (requires { body.key; }) {
          return body.key;
        }
        return {};
      },
      record.body);
}

// The call that it is about; empty if it names none.
inline std::string_view CallOf(const Record& record) {
  return std::visit(
      [](const auto& body) -> std::string_view {
        if constexpr (requires { body.tool_use_id.has_value(); }) {
          if (body.tool_use_id) return *body.tool_use_id;
        } else if constexpr (requires { body.tool_use_id; }) {
          return body.tool_use_id;
        }
        return {};
      },
      record.body);
}

// `{type, ...fields}`.
inline Json FlatJson(const Record& record) {
  Json json = RecordToJson(record)["payload"];
  if (!json.is_object()) json = {{"payload", std::move(json)}};
  if (json.contains("type")) json["agent_type"] = json["type"];
  json.erase("family_seq");
  json["type"] = record.type();
  return json;
}

}  // namespace modrail::engine
