#pragma once

// The model's side of skills: the tool Skill, and what the model is told and when.

#include "mods/commands/catalogue.hpp"

namespace modrail::mods::commands {

void RegisterSkills(Registrar& on, std::shared_ptr<const Setup> setup,
                    std::shared_ptr<Catalogue> catalogue);

}  // namespace modrail::mods::commands
