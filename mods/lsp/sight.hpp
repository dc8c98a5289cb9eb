#pragma once

#include <map>
#include <set>
#include <string>

#include "modrail/mod.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::lsp {

// How much of a file an answer may show.
enum class Sight {
  kNone,   // A deny or an ask rule keeps it from Read.
  kName,   // Read would ask, as for a file outside the working directories.
  kWhole,  // Read would show it unasked.
};
using Sights = std::map<std::string, Sight>;

// Judges absolute paths as the session's environment resolves them, in one request.
Task<Result<Sights>> SightsOf(const SessionInfo& session, const rules::Policy& policy,
                              std::string cwd, std::set<std::string> paths);

// From `cwd`, if it is within that.
std::string ShortPath(const std::string& path, const std::filesystem::path& cwd);

}  // namespace modrail::mods::lsp
