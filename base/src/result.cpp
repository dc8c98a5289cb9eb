#include "modrail/base/result.hpp"

#include <cerrno>
#include <cstring>
#include <system_error>

namespace modrail {

Error SystemError(std::string_view action, int number) {
  Error error{number == ENOENT ? ErrorCode::kNotFound : ErrorCode::kIo,
              std::string(action) + ": " + std::generic_category().message(number)};
  if (const char* name = strerrorname_np(number)) error.errno_name = name;
  return error;
}

}  // namespace modrail
