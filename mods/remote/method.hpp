#pragma once

// How one method of `$` is served. Most raise the host event of their name.

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// Each member is optional. A function throws std::invalid_argument for what does not fit.
struct Method {
  std::vector<const char*> parameters;  // An object may follow them, with more fields.
  std::vector<const char*> ignored;     // Those of its members that only a screen would use.
  void (*adapt)(Json& fields, const Surroundings&);
  std::string_view event;  // Unless it has the method's name.
  // What it gives, where that is more than its event's value.
  Result<Json> (*show)(const Json& asked, const Result<Json>& value);
  // Serves it in the place of all the above: from its first argument or, if it has `parameters`,
  // from the fields that those give.
  Task<Result<Json>> (*call)(Host&, const Surroundings&, Json first);
};
using MethodTable = std::map<std::string_view, Method>;

// Those on the conversation, its turns and its agents.
MethodTable SessionMethods();
// Those on the line that the user types, and on their attention.
MethodTable TerminalMethods();
// Those that ask a model outside the conversation.
MethodTable ModelMethods();
// Those on files.
MethodTable FileMethods();
// Those on programs, requests, variables and the machine.
MethodTable SystemMethods();
// Those on the system prompt, the settings and the MCP servers.
MethodTable PromptMethods();

// A Method::show that passes a failure on.
template <Json (*Show)(const Json& asked, const Json& value)>
Result<Json> OnSuccess(const Json& asked, const Result<Json>& value) {
  if (!value) return value.error();
  return Show(asked, value.value());
}

}  // namespace modrail::mods::remote
