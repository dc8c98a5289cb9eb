#pragma once

// What the prompt loop takes from the log. It keeps no file of its own, so what is masked or erased
// there is gone here too.

#include <optional>
#include <string>
#include <vector>

#include "modrail/runner.hpp"

namespace modrail::cli {

struct PastSession {
  SessionSummary summary;
  std::string root;
};

// Nothing unless a person could go on with it: it has a run, and is neither damaged, a subagent's
// nor another agent's.
Task<std::optional<PastSession>> LookAtSession(EventStore& store, SessionEntry entry);

// The id of the latest such session that began in `root`.
Task<Result<std::string>> LatestSessionIn(EventStore& store, std::string root);

struct PastPrompt {
  std::int64_t seq = 0;  // Of its run's start.
  std::string text;
};

// The session's last `count` prompts, the newest first.
Task<Result<std::vector<PastPrompt>>> LatestPrompts(EventStore& store, std::string session_id,
                                                    std::int64_t count);

// The prompts of the latest sessions in `root` and then those of `session_id`, the oldest first.
Task<std::vector<std::string>> PromptHistory(EventStore& store, std::string root,
                                             std::string session_id);

// Whole lines, safe to print, on where a session stands: its last prompts, and its last reply.
Task<std::string> Recap(EventStore& store, const Session& session);

// Such as "3 hours ago".
std::string AgeInWords(std::int64_t time_ms);

}  // namespace modrail::cli
