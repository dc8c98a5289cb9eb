#include "mods/common/spelling.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "mods/common/names.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods {
namespace {

std::size_t EditDistance(const std::string& left, const std::string& right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == right[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> NearMiss(const std::string& text,
                                    std::span<const std::string_view> names) {
  if (std::ranges::count(names, text) != 0 || text.size() > 100) return std::nullopt;
  std::string typed = absl::AsciiStrToLower(text);
  std::erase_if(typed, [](char c) { return !absl::ascii_isalnum(c); });
  std::optional<std::string> best;
  std::size_t least = 4;
  for (const std::string_view name : names) {
    const std::string lower = absl::AsciiStrToLower(std::string(name));
    const std::size_t distance =
        std::ranges::is_permutation(typed, lower) ? 0 : EditDistance(typed, lower);
    if (distance < least && distance <= name.size() / 4) {
      least = distance;
      best = name;
    }
  }
  return best;
}

std::vector<std::string_view> BuiltinTools() {
  return std::apply([](auto... tools) { return std::vector{tools.name...}; }, rules::kBuiltinTools);
}

std::optional<std::string> MisspeltTool(const std::string& name) {
  return NearMiss(name, BuiltinTools());
}

}  // namespace modrail::mods
