#pragma once

// A snapshot is a git tree with two members. `files` is the project as git would have it. `notes`
// has what git does not keep: folders, unusual modes, and what was left out. There the note on NAME
// is the gitlink "nNAME", whose id spells a kind and a mode, and those of its members are in
// "dNAME". This form is permanent.
//
// Paths are measured from the project's root. The id "" stands for a snapshot of nothing. Each
// function blocks, and throws ResultError.

#include <map>

#include "environments/states/file_state.hpp"
#include "snapshots/git/objects.hpp"

namespace modrail::snapshots {

using environments::FileState;
using States = std::map<std::string, FileState>;

struct FileChange {
  std::string path;
  FileState before;
  FileState after;

  bool touches_left_out() const { return before.is_left_out() || after.is_left_out(); }
};

// The snapshot `base` with `changes`. A path that stops being a folder loses all beneath it.
std::string WriteSnapshot(Objects& objects, const std::string& base, const States& changes);

// A path beneath a folder that was left out counts as left out too, here and below.
FileState StateAt(const Objects& objects, const std::string& snapshot, const std::string& path);

// The names in a folder.
std::vector<std::string> MembersOf(const Objects& objects, const std::string& snapshot,
                                   const std::string& folder);

// The same with their states.
States StatesIn(const Objects& objects, const std::string& snapshot, const std::string& folder);

// Each folder comes before what it holds.
std::vector<FileChange> Compare(const Objects& objects, const std::string& before,
                                const std::string& after);

States AllOf(const Objects& objects, const std::string& snapshot);

// A list for a sentence, which is cut if it is long.
std::string PathsInWords(const std::vector<std::string>& paths);

// Whether `path` is `folder` or lies beneath it.
bool IsAtOrBeneath(std::string_view path, std::string_view folder);

}  // namespace modrail::snapshots
