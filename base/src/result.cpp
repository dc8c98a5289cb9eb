#include "modrail/base/result.hpp"

#include <cerrno>
#include <system_error>

namespace modrail {

Error SystemError(std::string_view action, int number) {
  return {number == ENOENT ? ErrorCode::kNotFound : ErrorCode::kIo,
          std::string(action) + ": " + std::generic_category().message(number)};
}

}  // namespace modrail
