#pragma once

// Who changed which file, from a ledger and its snapshots. Each function blocks, and throws
// ResultError.

#include <set>

#include "snapshots/git/trees.hpp"
#include "snapshots/history/ledger.hpp"

namespace modrail::snapshots {

// kPerson stands for all that is not the session's: another session and a background command too.
enum class Author { kAgent, kPerson, kRewind };
BOOST_DESCRIBE_ENUM(Author, kAgent, kPerson, kRewind)

struct Step {
  Author author = Author::kPerson;
  Position position;
  std::string owner;
  std::int64_t at_us = 0;
  std::vector<FileChange> changes;
  std::string tree_before;  // Both are empty if it was worked out from a recorded edit.
  std::string tree;

  // Of the agent's.
  std::string tool_use_id;
  std::string tool;
  std::int64_t began_us = 0;
  bool names_its_file = false;
  // A crash or a missing snapshot lies within it, so a person may have had a part.
  bool is_unsure = false;
  bool is_fragment = false;                   // Only the lines around the change are the file's.
  bool is_shared = false;                     // A parallel subagent's command was running too.
  std::map<std::string, std::string> doubts;  // By path, why its change may be someone else's.
  std::optional<std::string> unknown;         // Why some or all of what it did is not known.
  std::optional<std::string> aside;  // A file that it wrote, and that snapshots do not cover.
  std::optional<std::string>
      moved_head;  // In words, if it committed, checked out or removed a .git.

  // Whether it got all that changed while it ran.
  bool is_command() const { return author == Author::kAgent && !names_its_file; }

  std::optional<RewindIntent> rewind;
  bool is_unfinished = false;  // A call or a rewind whose end is not recorded.
};

// In order.
std::vector<Step> StepsOf(Objects& objects, const Ledger& ledger);

// The ledger's edits alone. It is in recorded_edits.cpp.
std::vector<Step> StepsOfEdits(Objects& objects, const Ledger& ledger);

// Whether the step was made in `session_id` by one of `calls`, or by any if those are empty, or by
// a subagent beneath.
bool IsBeneath(const Ledger& ledger, const Step& step, const std::string& session_id,
               const std::set<std::string>& calls = {});

struct Touch {
  const Step* step;
  FileChange change;
  bool is_bridged = false;  // It spans a time in which the agent had the path left out.
};

// By path, the changes of the agent and of rewinds among `steps`, in order. A rewind is left out
// together with what it undid, if all that is among them.
std::map<std::string, std::vector<Touch>> StandingTouches(const Objects& objects,
                                                          std::span<const Step> steps,
                                                          std::int64_t after_us);

}  // namespace modrail::snapshots
