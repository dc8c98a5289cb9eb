#pragma once

#include "environments/protocol.hpp"

namespace modrail::environments {

// The settings' "environmentOptions" that modrail's own kinds know.
struct Options {
  static constexpr std::array kJsonNames{
      JsonName{"time_seconds", "timeSeconds"}, JsonName{"reconnect_seconds", "reconnectSeconds"},
      JsonName{"pod_patch", "podPatch"}, JsonName{"space", "namespace"}};
  std::optional<std::string> memory;
  std::optional<double> cpus;
  std::optional<double> time_seconds;
  std::optional<double> reconnect_seconds;
  std::optional<std::string> program;
  std::optional<bool> network;
  std::optional<std::string> user;
  std::optional<std::string> context;
  std::optional<std::string> space;
  Json pod_patch;
  MODRAIL_FIELDS(Options, memory, cpus, time_seconds, reconnect_seconds, program, network, user,
                 context, space, pod_patch)
};

// Of a container or a pod that is given no other.
inline constexpr std::int64_t kDefaultMemoryBytes = std::int64_t{4} << 30;

// Fails for a limit that is out of range. Keys that it does not know are passed over.
Result<Limits> LimitsOf(const Json& json);

// The keys that mean something to one of modrail's own kinds. Empty for another.
std::vector<std::string_view> OptionsOfKind(std::string_view kind);

}  // namespace modrail::environments
