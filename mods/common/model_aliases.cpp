#include "mods/common/model_aliases.hpp"

#include <re2/re2.h>

namespace modrail::mods {

bool IsModelAlias(const std::string& name) {
  static const RE2 alias(R"((?i)(haiku|sonnet|opus|opusplan|best|fable|default)(\[1m\])?)");
  return RE2::FullMatch(name, alias);
}

}  // namespace modrail::mods
