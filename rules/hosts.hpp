#pragma once

// Lists of hosts. An entry is a name, `*.` and a name, an address, or `*`, and may end in `:PORT`.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/base/fields.hpp"

namespace modrail::rules {

struct HostAndPort {
  std::string host;        // In lower case, without brackets or a last dot.
  std::uint16_t port = 0;  // 0 for any.
};

// Nothing if `entry` has any character that a host's name or a wildcard cannot have.
std::optional<HostAndPort> ParseHost(std::string_view entry);

// `*.` in front stands for any subdomains, and any other `*` stays within a label.
bool FitsHost(const std::string& pattern, const std::string& host);

bool ListsHost(const std::vector<std::string>& entries, const HostAndPort& wanted);

struct HostRules {
  std::vector<std::string> allowed;
  std::vector<std::string> denied;  // These go first.
  bool is_closed = false;           // Whether nobody may approve another.
  MODRAIL_FIELDS(HostRules, allowed, denied, is_closed)
};

}  // namespace modrail::rules
