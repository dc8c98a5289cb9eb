#include "modrail/base/codec.hpp"

#include <absl/strings/ascii.h>

#include "modrail/base/text.hpp"

namespace modrail::detail {

std::string SnakeCase(std::string_view enumerator) {
  std::string name;
  for (const char c : enumerator.substr(1)) {
    if (absl::ascii_isupper(c) && !name.empty()) name += '_';
    name += absl::ascii_tolower(c);
  }
  return name;
}

Error WrongType(std::string_view expected, const Json& found) {
  const std::string shown =
      found.is_structured() ? std::string("an ") + found.type_name() : DumpJson(found);
  return {ErrorCode::kInvalidArgument,
          "expected " + std::string(expected) + ", found " + Abbreviate(shown, 60)};
}

Error Within(std::string_view field, const Error& error) {
  const bool has_path = error.message.starts_with('/');
  return {error.code, "/" + std::string(field) + (has_path ? "" : ": ") + error.message};
}

}  // namespace modrail::detail
