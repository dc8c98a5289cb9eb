#pragma once

#include "modrail/environments/launcher.hpp"

namespace modrail::environments {

inline constexpr const char* kPodContainer = "workspace";

// An unprivileged pod that meets Kubernetes' "restricted" standard, with the user's patch added. It
// fails for a patch that could loosen or replace anything, and names the field.
Result<Json> PodFor(const std::string& name, const Order& order);

// Keeps all traffic from the pod, and unless it `has_network` all from leaving it.
Json NetworkPolicyFor(const std::string& name, bool has_network);

}  // namespace modrail::environments
