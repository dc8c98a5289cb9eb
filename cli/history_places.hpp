#pragma once

// Where the programs that `import` reads keep their histories.

#include <filesystem>
#include <string>
#include <vector>

#include "modrail/base/result.hpp"

namespace modrail::cli {

struct HistoryPlace {
  std::string program;  // As in ImportReport::files_by_program.
  std::string name;     // For people.
  std::filesystem::path folder;
  std::size_t files = 0;
};

// Each usual place, by the environment, with how many files it has. One that is missing has none.
Result<std::vector<HistoryPlace>> LookForHistories();

}  // namespace modrail::cli
