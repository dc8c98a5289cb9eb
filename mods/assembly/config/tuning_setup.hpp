#pragma once

// Where the tuning variables come from, who may set them, and the subagents' model.

#include "mods/assembly/config/loaded.hpp"
#include "mods/common/tuning.hpp"

namespace modrail::mods::config {

struct TuningSetup {
  Tuning tuning;
  std::set<std::string> managed;  // No mod may change these.
};

// Warns of each value from the settings or the process that does not fit its variable.
void CheckTuning(Loaded& loaded);

TuningSetup TuningOf(const Loaded& loaded);

// Call it before the providers register.
void RegisterTuning(Registrar& on, const TuningSetup& setup);

}  // namespace modrail::mods::config
