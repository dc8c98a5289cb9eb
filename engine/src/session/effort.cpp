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

std::string VariableOfMods(const SessionState& state, std::string_view name) {
  const auto own = state.mod_state.find(std::string(kernel::kEngine));
  if (own == state.mod_state.end()) return "";
  const auto stored = own->second.find(Concat(kVariableKeyPrefix, name));
  if (stored == own->second.end() || !stored->second.value.is_string()) return "";
  return stored->second.value.get<std::string>();
}

std::optional<std::string> EffortOf(const SessionState& state) {
  if (state.agent) return state.settings.effort;
  const std::string level = absl::AsciiStrToLower(VariableOfMods(state, kEffortVariable));
  if (level == "auto") return std::nullopt;
  return IsLevelOfEffort(level) ? std::optional(level) : state.settings.effort;
}

}  // namespace modrail::engine
