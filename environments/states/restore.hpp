#pragma once

#include <vector>

#include "environments/states/file_state.hpp"
#include "modrail/base/result.hpp"

namespace modrail::environments {

struct Restoration {
  std::string path;  // From the top, and escaped.
  FileState expected;
  FileState wanted;
  std::string base64;  // Its content.
  MODRAIL_FIELDS(Restoration, path, expected, wanted, base64)
};

// Makes each path what is wanted, at once, and in the order given. Gives those that it has passed
// over, since they were not what was expected, or are folders that still hold something. It follows
// no link, and changes nothing outside `top` or within a `.git`. It blocks.
Result<std::vector<std::string>> Restore(const std::filesystem::path& top,
                                         const std::vector<Restoration>& files, bool durably);

}  // namespace modrail::environments
