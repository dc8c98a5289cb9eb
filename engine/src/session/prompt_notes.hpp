#pragma once

// What one opening keeps in mind about the texts that mods shape for the model.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "modrail/events/state.hpp"
#include "modrail/kernel/event_type.hpp"

namespace modrail::engine {

// The state in which the engine counts how often `event` was invalidated.
std::string InvalidationKey(std::string_view event);
std::int64_t InvalidationsOf(const SessionState& state, std::string_view event);

// None of it is stored, so a new opening asks all again.
struct PromptNotes {
  struct Author {
    std::string mod;
    std::string event;
  };

  // Has the system prompt depend on this state, if it is read at `key` to compose that.
  void NoteRead(std::string_view key, const StateGet& read);
  // It grows whenever the system prompt's inputs change.
  std::int64_t VersionOfInputs(const SessionState& state) const;
  // Notes who added the texts of a `context`.
  void NoteAuthors(const kernel::TraceEntry& entry);

  std::set<std::pair<std::string, std::string>> watched;  // By mod and key.
  std::optional<std::int64_t> composed_for_run;
  std::int64_t composed_version = 0;
  std::optional<PromptParts> assembled;                // In this opening.
  std::optional<std::vector<PromptSection>> reworded;  // By prompt.section.
  // By a tool's name and its own description.
  std::map<std::pair<std::string, std::string>, std::string> descriptions;
  std::map<std::string, bool> deferrals;  // See Roster.
  std::int64_t described_version = 0;
  std::vector<std::string> mods;  // For which the system prompt was assembled.
  std::int64_t assembled_version = 0;
  std::map<std::string, Author> authors;  // By a text's digest.
};

}  // namespace modrail::engine
