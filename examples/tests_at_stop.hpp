#pragma once

#include <modrail/mod.hpp>

// Keeps the agent at work until the shell command in the option `command` succeeds.
void TestsAtStop(modrail::Registrar& on, const modrail::Json& options);
