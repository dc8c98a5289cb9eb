#include "engine/src/session/effort.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "engine/src/session/leg.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {

bool IsLevelOfEffort(const std::string& word) {
  static const RE2 levels("none|minimal|low|medium|high|xhigh|max");
  return RE2::FullMatch(word, levels);
}

std::optional<std::string> EffortOf(const SessionState& state) {
  const auto own = state.mod_state.find(std::string(kernel::kEngine));
  if (state.agent || own == state.mod_state.end()) return state.settings.effort;
  const auto stored = own->second.find(Concat(kVariableKeyPrefix, kEffortVariable));
  if (stored == own->second.end() || !stored->second.value.is_string())
    return state.settings.effort;
  const std::string level = absl::AsciiStrToLower(stored->second.value.get<std::string>());
  if (level == "auto") return std::nullopt;
  return IsLevelOfEffort(level) ? std::optional(level) : state.settings.effort;
}

}  // namespace modrail::engine
