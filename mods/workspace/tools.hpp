#pragma once

// The parts of the mod. Its tools' inputs and structured results are those of Claude Code's tools
// of the same names, so that hooks written for it can read them.

#include <filesystem>
#include <string>

#include "modrail/mod.hpp"
#include "mods/common/options.hpp"
#include "mods/common/workplace.hpp"
#include "mods/workspace/attempts.hpp"

namespace modrail::mods::workspace {

struct Options {
  Json env;  // Variables for Bash's commands.
  // A mod whose state "shell_prelude" is shell text to run before each command.
  std::optional<std::string> prelude_from;
  std::optional<std::vector<std::string>> pass_env;  // Credentials that Bash inherits after all.
  std::optional<Variables> client_keys;              // See WithholdCredentials.
  std::optional<std::string> cache;  // Where an erasure finds the files of a session.
  MODRAIL_FIELDS(Options, env, prelude_from, pass_env, client_keys, cache)
};

// Adds the tool Bash, and the handlers that look after what it leaves running.
void RegisterBash(Registrar& on, Options options, const std::shared_ptr<Attempts>& attempts);

// Adds Read, Write, Edit, NotebookEdit, Glob and Grep. The searches leave out what `policy_of`
// rules out, if it is set.
void RegisterFileTools(Registrar& on, std::function<Task<rules::Policy>(Host&)> policy_of,
                       const std::shared_ptr<Attempts>& attempts);

// Adds the handlers that open and close the environment, and that tell the model of it.
void RegisterTenancy(Registrar& on);

// An object schema, from the JSON text of its properties.
Json ObjectSchema(std::string_view properties, std::vector<std::string> required);

}  // namespace modrail::mods::workspace
