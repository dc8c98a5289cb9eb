#pragma once

// Codex's calls under modrail's names, and what became of them. The ids are left to the caller.

#include "engine/src/history/import/transcript.hpp"

namespace modrail::engine {

struct CodexCall {
  std::vector<ToolUse> uses;  // One, but for a patch of several files.
  std::string folder;
  bool is_patch = false;
};

// `item` is a call of the model's, and `cwd` the session's folder.
CodexCall CodexCallOfItem(const Json& item, const std::string& cwd);
// `output` is what the model was told of a call.
CallResult CodexResultOfOutput(const Json& output, bool is_patch);

// A command that outlasts its call is left running, and later calls of `write_stdin` follow it.
struct CodexProcess {
  std::string running_as;  // Its id, if it has not ended.
  std::int64_t exit_code = 0;
};
CodexProcess CodexProcessOfOutput(const Json& output);

// The same from the event at a call's end, which is all that is kept of a call that a script made.
// The call has no uses if `event` is of another kind.
CodexCall CodexCallOfEvent(const Json& event, const std::string& cwd);
CallResult CodexResultOfEvent(const Json& event);

}  // namespace modrail::engine
