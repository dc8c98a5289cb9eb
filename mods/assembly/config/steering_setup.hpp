#pragma once

// Where the steering variables come from, who may set them, and the subagents' model.

#include "mods/assembly/config/loaded.hpp"
#include "mods/common/steering.hpp"

namespace modrail::mods::config {

struct SteeringSetup {
  Steering steering;
  std::set<std::string> managed;  // No mod may change these.
};

SteeringSetup SteeringOf(const Loaded& loaded);

// Call it before the providers register.
void RegisterSteering(Registrar& on, const SteeringSetup& setup);

}  // namespace modrail::mods::config
