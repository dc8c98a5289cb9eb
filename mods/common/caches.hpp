// Where files that are derived from a session are kept, so that an erasure finds them all.
#pragma once

#include <unistd.h>

#include <filesystem>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mod.hpp"

namespace modrail::mods {

// Sessions of different logs may share an id.
inline std::filesystem::path SessionCache(const std::filesystem::path& cache,
                                          const std::string& log_name,
                                          const std::string& session_id) {
  const std::string log = log_name.empty() ? Concat(":memory:", getpid()) : log_name;
  return cache / "sessions" / ShortDigest({log}) / session_id;
}

// The folder that holds the scratch folder of a session and its subagents. Empty if there can be
// none.
inline std::filesystem::path FolderOfTools(const std::filesystem::path& cache,
                                           const SessionInfo& session) {
  if (cache.empty() || !session.is_recorded) return {};
  return SessionCache(cache, session.log_name, session.agent ? session.agent->root_id : session.id);
}

// A place that is this process's own, and that its owner removes.
inline std::filesystem::path ScratchCache(const std::filesystem::path& cache,
                                          const std::string& session_id, const std::string& owner) {
  return cache / "backtests" / Concat(getpid(), "-", ShortDigest({session_id, owner}));
}

}  // namespace modrail::mods
