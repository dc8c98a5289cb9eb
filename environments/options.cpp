#include "environments/options.hpp"

#include <cmath>

#include <re2/re2.h>

#include "modrail/base/codec.hpp"

namespace modrail::environments {
namespace {

std::optional<std::int64_t> BytesOf(const std::string& text) {
  static const RE2 form(R"((?i)(\d{1,7}(?:\.\d+)?) ?([mgt])i?b?)");
  double number = 0;
  std::string unit;
  if (!RE2::FullMatch(text, form, &number, &unit)) return std::nullopt;
  return std::llround(std::ldexp(number, 20 + 10 * static_cast<int>(std::string_view("mgt").find(
                                                       absl::ascii_tolower(unit[0])))));
}

}  // namespace

Result<Limits> LimitsOf(const Json& json) {
  constexpr std::int64_t kMemoryBytesMin = 32 << 20;
  constexpr double kNumberMax = 1e8;
  BOOST_OUTCOME_TRY(const Options options, FromJson<Options>(json));
  Limits limits{options.memory ? BytesOf(*options.memory) : std::nullopt, options.cpus};
  if (options.memory && limits.memory_bytes.value_or(0) < kMemoryBytesMin)
    return Error{ErrorCode::kInvalidArgument,
                 R"(memory is a size from "32m" up, such as "512m" or "2g")"};
  for (const auto& number : {options.cpus, options.time_seconds, options.reconnect_seconds}) {
    if (number && (*number < 0.01 || *number > kNumberMax))
      return Error{ErrorCode::kInvalidArgument,
                   "cpus, timeSeconds and reconnectSeconds are numbers above 0"};
  }
  if (options.time_seconds) limits.time_ms = std::llround(*options.time_seconds * 1000);
  return limits;
}

std::vector<std::string_view> OptionsOfKind(std::string_view kind) {
  if (kind == "sandbox") return {"memory", "cpus", "timeSeconds"};
  if (kind == "ssh") return {"memory", "cpus", "timeSeconds", "reconnectSeconds", "program"};
  if (kind == "container")
    return {"memory", "cpus", "timeSeconds", "reconnectSeconds", "program", "network", "user"};
  if (kind == "k8s")
    return {"memory",  "cpus",    "timeSeconds", "reconnectSeconds", "program",
            "network", "context", "namespace",   "podPatch"};
  return {};
}

}  // namespace modrail::environments
