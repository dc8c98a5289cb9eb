// Reads the target of a request.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace modrail::server {

// With a byte in the place of each `%XX`.
std::string Unescaped(const std::string& text);

// The segments of `path` that stand for `{...}` in `pattern`, unescaped, if the rest are equal.
std::optional<std::vector<std::string>> MatchPath(const std::string& pattern,
                                                  const std::string& path);

}  // namespace modrail::server
