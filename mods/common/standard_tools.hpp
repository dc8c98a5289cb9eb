#pragma once

// Built-in tools whose place any other mod's tool of the same name takes, wherever that mod stands.
// What their mods do about a call by its name must then leave that tool alone.

#include <set>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

void AddStandardTool(Registrar& on, Tool tool);

// Whether the session's tool of this name is such a one.
bool IsStandardTool(const SessionInfo& session, const std::string& name);
// Those that have given way.
std::set<std::string> ReplacedTools(const SessionInfo& session);

// A handler that has `function` handle the events about standard tools, and passes the others on.
template <class E, class F>
auto IfStandard(F function) {
  return [function](Host& host, const E& event, Next<E> next) -> Task<typename E::Answer> {
    if (!IsStandardTool(host.session(), event.tool)) co_return co_await next(event);
    co_return co_await function(host, event, std::move(next));
  };
}

}  // namespace modrail::mods
