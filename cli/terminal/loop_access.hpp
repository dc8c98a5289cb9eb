#pragma once

#include <functional>

#include "cli/terminal/conversation.hpp"
#include "cli/terminal/editor.hpp"
#include "cli/terminal/mod_watch.hpp"

namespace modrail::cli {

// What a command may use of the prompt loop. The session is open when it begins. If it leaves none
// open, the loop opens the last one again.
struct LoopAccess {
  Conversation& conversation;
  Editor& editor;
  // Sees a run to its end, and shows the result. What is typed meanwhile steers it, or else waits.
  std::function<Task<Result<void>>(Task<Result<RunResult>> run, bool steers)> attend;
  bool is_leaving = false;
  // The session whose files last went back. The conversation may have gone on in a fork since.
  std::optional<std::string> rewound_id;
  ModWatch watch;
};

}  // namespace modrail::cli
