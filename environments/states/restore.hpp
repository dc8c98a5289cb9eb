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

struct Unrestored {
  std::string path;
  // Without one it was not what was expected, or is a folder that still holds something.
  std::optional<std::string> error;
  MODRAIL_FIELDS(Unrestored, path, error)
};

// Makes each path what is wanted, at once, and in the order given. Gives those for which it could
// not. It follows no link, and changes nothing outside `top` or within a `.git`. It blocks.
Result<std::vector<Unrestored>> Restore(const std::filesystem::path& top,
                                        const std::vector<Restoration>& files, bool durably);

}  // namespace modrail::environments
