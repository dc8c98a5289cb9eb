#pragma once

// What the log holds of snapshots. The names and the fields are permanent.

#include <optional>
#include <string>
#include <vector>

#include "modrail/base/fields.hpp"

namespace modrail::snapshots {

inline constexpr const char* kSnapshotsMod = "builtin-snapshots";
inline constexpr const char* kTakeEffect = "snapshots.take";  // Its value is a Shot.
inline constexpr const char* kRewindRecord = "rewind";        // A RewindIntent.
inline constexpr const char* kRewoundRecord = "rewound";      // The Shot after it.
// The mod's state: what the model has yet to be told.
inline constexpr const char* kUntoldKey = "untold";

// Where the files were, and where their snapshots went.
struct Place {
  std::string root;
  std::string kind;  // Of the environment.
  std::string fingerprint;
  std::string store;
  std::optional<std::string> bucket;
  MODRAIL_FIELDS(Place, root, kind, fingerprint, store, bucket)

  // Whether nobody but the agent works on those files while its session is open.
  bool is_a_copy() const { return kind != "local" && kind != "sandbox" && kind != "ssh"; }
};

// One snapshot, or one attempt at it. Its paths are measured from the root, and escaped.
struct Shot {
  std::int64_t at_us = 0;  // Orders the shots of a session and its subagents.
  std::string opening;     // The same in all that one process has taken for them.
  std::optional<std::string> tree;
  std::optional<std::string> missing;  // Why there is none.
  std::optional<std::string> call;     // Which it was taken before or after.
  std::optional<std::string> tool;
  std::optional<bool> is_after;
  std::optional<std::string> file;     // The one that the call's tool changes, if that is known.
  std::optional<std::string> outside;  // The same in full, if it lies outside the root.
  std::optional<bool> has_hooks;       // Which may change any other file.
  std::vector<std::string> moved_in;   // See ScannedPath.
  std::optional<std::string> head;     // The commit that is checked out, if that was looked at.
  std::optional<std::string> nested_heads;  // A digest of those of the repositories within.
  std::optional<Place> place;               // One after a call has that of the one before it.
  MODRAIL_FIELDS(Shot, at_us, opening, tree, missing, call, tool, is_after, file, outside,
                 has_hooks, moved_in, head, nested_heads, place)
};

// What a rewind is about to do. It is recorded before any file is touched.
struct RewindIntent {
  Shot before;
  std::string planned;        // The tree that it means to leave.
  std::int64_t after_us = 0;  // It undoes what came later.
  bool is_undo = false;
  bool is_forced = false;
  MODRAIL_FIELDS(RewindIntent, before, planned, after_us, is_undo, is_forced)
};

}  // namespace modrail::snapshots
