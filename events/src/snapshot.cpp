#include <limits>

#include "events/src/scrub.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/events/state.hpp"

namespace modrail {
namespace {

// Raise it whenever the same records come to add up to another state, or its fields change.
constexpr int kSnapshotVersion = 3;

}  // namespace

std::optional<std::string> EncodeSnapshot(const SessionState& state) {
  if (!state.effects.empty() || !state.calls.empty() || !state.approvals.empty())
    return std::nullopt;
  Json json = ToJson(state);
  json["version"] = kSnapshotVersion;
  return DumpJson(json);
}

std::optional<SessionState> DecodeSnapshot(std::string_view text) {
  constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();
  const auto json = ParseJson(text, {kNoLimit, 2 * kRecordDepthMax, kNoLimit});
  if (!json || Member(json.value(), "version") != kSnapshotVersion) return std::nullopt;
  auto state = FromJson<SessionState>(json.value());
  return state ? std::optional(std::move(state).value()) : std::nullopt;
}

}  // namespace modrail
