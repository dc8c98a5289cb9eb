#pragma once

// The tool LSP, and diagnostics after Write and Edit. See docs/language-servers.md.

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "platform/spawn.hpp"
#include "platform/variables.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::lsp {

struct Server {
  std::string name;
  std::string file;  // Where it is configured.
  Command command;
  Variables languages;  // By extension, with its dot.
  std::string folder;   // Its workspace, from the project.
  Json initialization_options;
  Json settings;
  std::chrono::milliseconds start_timeout{30'000};
  std::chrono::milliseconds request_timeout{30'000};
  std::chrono::milliseconds diagnostics_timeout{5'000};
  int restarts_max = 3;
  bool gives_diagnostics = true;
};

struct Setup {
  std::vector<Server> servers;  // No two have the same extension.
  Variables env;                // These two are for WithholdCredentials.
  Variables client_keys;
  std::function<Task<rules::Policy>(Host&)> policy_of;
};

Mod MakeMod(Setup setup);

}  // namespace modrail::mods::lsp
