#pragma once

// The agent's work as a patch. Each function blocks, and throws ResultError.

#include "snapshots/git/texts.hpp"
#include "snapshots/history/steps.hpp"

namespace modrail::snapshots {

struct Changes {
  Patch patch;
  std::vector<std::string> notes;  // What it cannot know, or leaves out.
};

// Those of the agent and of rewinds among `steps`, which came after `after_us`.
Changes ChangesOf(Objects& objects, std::span<const Step> steps, std::int64_t after_us);

// What the steps say besides their changes, in sentences. Many of a kind become one.
std::vector<std::string> NotesOn(std::span<const Step> steps);

// What a reader of the ledger's recorded edits should know; nothing if snapshots cover all.
std::optional<std::string> NoteOnCoverage(const Ledger& ledger);

}  // namespace modrail::snapshots
