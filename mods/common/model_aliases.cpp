#include "mods/common/model_aliases.hpp"

#include <re2/re2.h>

namespace modrail::mods {

bool IsModelAlias(const std::string& name) {
  static const RE2 alias(R"((?i)(haiku|sonnet|opus|opusplan|best|fable|default)(\[1m\])?)");
  return RE2::FullMatch(name, alias);
}

bool TakesLevelsOfEffort(const std::string& model) {
  static const RE2 since_4_6(R"(anthropic/claude-[a-z]+-(4-[6-9]|[5-9])(\D.*)?)");
  return RE2::FullMatch(model, since_4_6);
}

}  // namespace modrail::mods
