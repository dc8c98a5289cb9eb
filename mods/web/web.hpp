#pragma once

#include "modrail/mod.hpp"
#include "platform/variables.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::web {

struct Setup {
  rules::Policy policy;                                 // As it is configured.
  std::function<Task<rules::Policy>(Host&)> policy_of;  // As it is by now.
  Variables env;                                        // The settings', which may name a proxy.
  std::string sandbox_proxy;  // The user's own for the sandbox, if there is one.
  bool is_cut_off = false;    // Whether the environment has no network.
  bool has_reader = false;    // Whether the role "fetch" is set.
};

// The tools WebFetch and WebSearch. Put it beneath the mod `permissions`.
Mod MakeMod(Setup setup);

}  // namespace modrail::mods::web
