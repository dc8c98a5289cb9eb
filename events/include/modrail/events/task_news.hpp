#pragma once

// What a model is told of the work and the agents beside its run. Mods look for the tags in these
// texts, which are Claude Code's.

#include <optional>
#include <string>
#include <string_view>

#include "modrail/base/fields.hpp"

namespace modrail {

// The end of a subagent in the background, or news of other work there.
struct TaskNews {
  static constexpr const char* kRunning = "running";  // It has not ended, and more will follow.
  static constexpr const char* kCompleted = "completed";
  static constexpr const char* kFailed = "failed";
  static constexpr const char* kKilled = "killed";

  std::string id;
  std::string tool_use_id;  // Of the call that began it.
  std::string status;       // One of the four above.
  std::string summary;
  std::optional<std::string> output_file;
  std::optional<std::string> result;  // A subagent's answer.
  std::optional<std::string> event;   // What a watched command has printed since the last news.
  MODRAIL_FIELDS(TaskNews, id, tool_use_id, status, summary, output_file, result, event)
};

// No part of these can close its tag, and go on as if it were the user's.
std::string TextOfNews(const TaskNews& news);
std::string TextFromAgent(const std::string& agent, const std::string& text);

// Where a record or an event names the mod that a text comes from, this and an agent's name stand
// for that agent's model. No mod's name has a slash.
inline constexpr std::string_view kAgentSenderPrefix = "agent/";

}  // namespace modrail
