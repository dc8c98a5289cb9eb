#pragma once

#include <functional>
#include <optional>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// A row of `config.list` as it stands, without a host call. Get it with SessionInfo::Shared.
struct RowFinder {
  std::function<std::optional<ConfigRow>(const std::string& key)> find;  // Null without settings.
};

}  // namespace modrail::mods
