#pragma once

// The events of Claude Code's hooks, which hooks and script mods are both given.

#include "modrail/mod.hpp"

namespace modrail::mods {

// What a hook's exit status 2, or its "decision": "block", does.
enum class Blocking {
  kDenies,     // The call is refused.
  kBlocks,     // It becomes the answer's `block`.
  kTellsUser,  // Nothing, but the user reads the message.
  kNothing,
};

struct HookEvent {
  std::string_view name;     // Without "classic.".
  std::string_view matched;  // The field that a matcher tests; empty if there is none.
  Blocking blocking;
  bool gate = false;
  bool takes_context = false;
  bool takes_halt = false;

  bool takes_title() const { return name == "SessionStart" || name == "UserPromptSubmit"; }
  // Whether a hook may name `watchPaths`, and write to CLAUDE_ENV_FILE.
  bool sets_surroundings() const {
    return name == "SessionStart" || name == "CwdChanged" || name == "FileChanged";
  }
};

std::span<const HookEvent> HookEvents();
const HookEvent* FindHookEvent(std::string_view name);

// Everything, a list of names such as "Edit|Write", or an ECMAScript regex.
class NameMatcher {
 public:
  static Result<NameMatcher> Compile(std::string text);

  // The tool Agent also answers to its older name, Task.
  bool Matches(std::string_view value) const;
  const std::string& text() const { return text_; }
  const std::vector<std::string>& names() const { return names_; }  // If it is a list.

 private:
  bool MatchesName(std::string_view value) const;

  std::string text_;
  std::vector<std::string> names_;
  std::shared_ptr<void> regex_;
};

// The event's own fields as a hook gets them.
Json PayloadOf(const HookEvent& event, const Json& fields);
// Adds the `prompt_id` and, where the event follows a reply, the `model`, the `effort` and the
// `context_window`.
void AddFactsOfSession(const Host& host, const HookEvent& event, Json& payload);
// What the event's matchers are tested against.
std::string MatchedIn(const HookEvent& event, const Json& fields);

}  // namespace modrail::mods
