#pragma once

#include <filesystem>

#include "modrail/mods/configuration.hpp"
#include "platform/json_text.hpp"

namespace modrail::cli {

// JsonText::Read, for a file that must also be sound as settings.
inline Result<JsonText> ReadSettingsToEdit(const std::filesystem::path& file) {
  if (std::error_code error; std::filesystem::exists(file, error) || error) {
    BOOST_OUTCOME_TRY(mods::ReadSettingsFile(file));
  }
  return JsonText::Read(file);
}

}  // namespace modrail::cli
