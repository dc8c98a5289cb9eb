// Reads --fallback-model, or else the setting.

#include <absl/strings/str_split.h>

#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {

void ReadFallbackModels(Loaded& loaded) {
  std::vector<std::string> lists;
  for (const Source& source : loaded.settings) {
    const Node given = loaded.NodeOf(source)["fallbackModel"];
    if (!given) continue;
    if (source.is_claudes && source.layer != Layer::kManaged) {
      given.Warn("is ignored, like this file's \"model\"; put it in modrail's own settings");
    } else {
      lists = given.json().is_array() ? given.Strings() : std::vector{given.String().value_or("")};
    }
  }
  if (loaded.flags.fallback_model) lists = {*loaded.flags.fallback_model};
  for (const std::string& list : lists) {
    for (const auto name : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      if (name != "none") loaded.fallback_models.emplace_back(absl::StripAsciiWhitespace(name));
    }
  }
}

}  // namespace modrail::mods::config
