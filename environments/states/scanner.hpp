#pragma once

// Finds what has changed in a folder since it last looked. It blocks, and is for one thread at a
// time.

#include <map>
#include <stop_token>

#include "environments/states/exclusions.hpp"
#include "modrail/base/result.hpp"

namespace modrail::environments {

inline constexpr std::int64_t kKeptEntriesMax = 500'000;
inline constexpr std::int64_t kKeptBytesMax = std::int64_t{8} << 30;

struct ScannedPath {
  std::string path;  // From the top, and escaped.
  FileState state;
  std::int64_t size = 0;
  // Whether the file was moved here from a place that no scan covers, and so may be the only copy.
  std::optional<bool> was_moved_in;
  MODRAIL_FIELDS(ScannedPath, path, state, size, was_moved_in)
};

struct Scan {
  // Each folder comes before what it holds. What was beneath a folder that is gone is not listed.
  std::vector<ScannedPath> changes;
  std::optional<std::string> file;  // The one that was asked about, if it lies beneath the top.
  // The commit that is checked out, by the escaped folder of each repository. That of the top, or
  // of the repository around it, has no name. Only a scan of everything gives them.
  std::map<std::string, std::string> heads;
  MODRAIL_FIELDS(Scan, changes, file, heads)
};

class Scanner {
 public:
  // `top` is a real path. The ids of its files are kept in the file `hints`, unless that is empty,
  // so that another scanner need not read them all again.
  Scanner(std::filesystem::path top, Exclusions exclusions, std::filesystem::path hints);

  // The first call gives everything. With `only_file`, a later one looks only at where `file`,
  // which is absolute, leads. It fails with kTooLarge past the limits. After a failure, use another
  // scanner.
  Result<Scan> Look(const std::optional<std::string>& file, bool only_file,
                    const std::stop_token& stop);

 private:
  struct Node {
    FileState state;
    std::uint64_t stamp = 0;      // Of its status when it was read; 0 if that proves nothing.
    std::uint64_t judged_by = 0;  // The digest of the ignore rules.
    ino_t inode = 0;
    mode_t type = 0;
    FileState::Kind exclusion = FileState::Kind::kAbsent;
    bool is_only_tracked = false;  // A folder that is ignored, and holds tracked files.
    bool is_unchanged = false;     // A folder that this scan has found as it was, with its files.
    std::int64_t size = 0;         // Of a file.
    std::map<std::string, Node, std::less<>> members;
  };
  class Pass;

  std::filesystem::path top_;
  Exclusions exclusions_;
  std::filesystem::path hints_file_;
  Node root_;
  std::int64_t last_look_ns_ = 0;  // When the last scan of everything began.
};

}  // namespace modrail::environments
