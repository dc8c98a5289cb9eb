#pragma once

// What a script does outside its hooks: in a timer, or after a sleep that has outlasted the hook.
// As in Claude Code, none of the script's own hooks hears such a call, while all of them hear what
// the engine then does of itself. Guards of tools and subagents are the exception: they still
// judge.

#include <optional>
#include <set>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

// One script's, for one opening of a session.
class LaterWork {
 public:
  // Told of each of the script's calls before it is made.
  void NoteCall(const std::string& method, const Json& arguments, bool is_later);

  // The OwnHearing of a host that does such work.
  std::optional<bool> Hears(const JsonEvent& event) const;

  // Whether `event` is the entry of a prompt that such work of `mod` has submitted. A prompt enters
  // at a station of its own, which is under no call.
  bool HasSubmitted(const JsonEvent& event, const std::string& mod) const;

 private:
  std::set<std::string> commands_;  // Those that it has registered.
  std::set<std::string> prompts_;   // Their digests.
};

}  // namespace modrail::mods::remote
