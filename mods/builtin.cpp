#include "modrail/mods/builtin.hpp"

namespace modrail::mods {

std::vector<Mod> Providers() { return {Anthropic(), OpenAi(), Script()}; }

}  // namespace modrail::mods
