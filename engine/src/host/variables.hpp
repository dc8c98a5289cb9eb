#pragma once

// The variables that mods set with env.set. They are state of the engine's own, so they hold after
// a resume, follow forks, and reach the subagents that start later.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

// One without a value is unset. One whose secret this process does not know is left out.
std::map<std::string, std::optional<std::string>> VariablesSetIn(const Journal& journal);
// See Host::variable.
std::optional<std::string> VariableSetIn(const Journal& journal, std::string_view name);

// The bottoms of env.set and env.get.
Task<Result<Json>> SetVariable(kernel::Scope scope, EnvSet event);
Task<Result<Json>> GetSetOrInheritedVariable(kernel::Scope scope, EnvGet event);

// Gives a ProcessRun or a ProcessSpawn those variables, beneath its own.
template <class E>
void AddVariablesTo(E& program, const Journal& journal) {
  for (const auto& [name, value] : VariablesSetIn(journal)) {
    if (!program.env) program.env.emplace();
    if (value) {
      program.env->emplace(name, *value);
    } else {
      program.unset.push_back(name);
    }
  }
}

}  // namespace modrail::engine
