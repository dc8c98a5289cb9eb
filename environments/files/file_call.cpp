#include "environments/files/file_call.hpp"

#include <algorithm>

namespace modrail::environments {

std::filesystem::path FileCall::PathAt(std::string_view key) const {
  const std::string& path = StringMember(input, key);
  return path.empty() ? cwd : std::filesystem::path(path);
}

std::size_t FileCall::CountAt(std::string_view key, std::size_t fallback) const {
  constexpr double kCountMax = 1e12;  // Keeps sums far from overflow.
  const Json& value = Member(input, key);
  return value.is_number() ? static_cast<std::size_t>(std::min(value.get<double>(), kCountMax))
                           : fallback;
}

}  // namespace modrail::environments
