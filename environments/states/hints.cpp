#include "environments/states/hints.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::environments {

Hints LoadHints(const std::filesystem::path& file) {
  constexpr std::size_t kBytesMax = 64 * 1024 * 1024;
  constexpr std::size_t kIdLength = 40;
  Hints hints;
  const auto text = ReadFile(file, kBytesMax, {});
  if (!text) return hints;
  for (const absl::string_view line : absl::StrSplit(text.value(), '\n')) {
    if (std::uint64_t stamp = 0;
        line.size() > kIdLength && absl::SimpleAtoi(line.substr(kIdLength), &stamp))
      hints.emplace(stamp, line.substr(0, kIdLength));
  }
  return hints;
}

void SaveHints(const std::filesystem::path& file, const Hints& hints) {
  std::string text;
  for (const auto& [stamp, id] : hints) text += Concat(id, " ", stamp, "\n");
  (void)ReplaceFile(file, text, {});
}

}  // namespace modrail::environments
