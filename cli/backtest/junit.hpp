#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "modrail/base/result.hpp"

namespace modrail::cli {

struct JunitCase {
  std::string name;
  std::optional<std::string> failure;
};

// Writes the report that CI services show, as one suite.
Result<void> WriteJunit(const std::filesystem::path& file, const std::string& suite,
                        const std::vector<JunitCase>& cases);

}  // namespace modrail::cli
