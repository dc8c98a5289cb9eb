// What the definitions of the commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/command.hpp"

namespace modrail::cli {

// Adds a command that takes --log, and that `perform` carries out.
CLI::App& AddCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                     Performer perform, const std::string& description, const std::string& footer);
// One that takes --json too.
CLI::App& AddJsonCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                         Performer perform, const std::string& description,
                         const std::string& example);
// One that takes a session and --json.
CLI::App& AddSessionCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                            Performer perform, const std::string& description,
                            const std::string& example, bool needs_session = true);

// Settings, mods, rules and trust.
void AddConfigurationFlags(CLI::App& command, Arguments& arguments);
void AddEnvironmentFlag(CLI::App& command, Arguments& arguments);
// Those, and the model, the limits and the output.
void AddRunFlags(CLI::App& command, Arguments& arguments);
void AddSettings(CLI::App& command, Arguments& arguments);
void AddPrincipal(CLI::App& command, Arguments& arguments);
// The flag `--FORMAT`, in the place of --json.
void AddFormat(CLI::App& command, Arguments& arguments, const std::string& format,
               const std::string& description);
void AddSeconds(CLI::App& command, const std::string& flag,
                std::optional<std::int64_t>& milliseconds, const std::string& description);

// An option that takes one value each time, so that it does not swallow the sessions that follow.
CLI::Option* AddRepeatable(CLI::App& command, const std::string& flag,
                           std::vector<std::string>& values, const std::string& description);

// Makes `option` take only one of `words`, which the help and the completions then list.
void LimitTo(const std::vector<std::string>& words, CLI::Option* option);

// Adds all the commands, which put what they are given into `arguments`. It is in table.cpp.
void DefineCommandLine(CLI::App& app, Arguments& arguments);

}  // namespace modrail::cli
