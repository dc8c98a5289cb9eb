#pragma once

// What a judgement learns from the file system. It can be learned where the files are, recorded,
// and judged from elsewhere and later.

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/base/fields.hpp"
#include "rules/matches.hpp"
#include "rules/worktrees.hpp"

namespace modrail::rules {

// Logs hold these, so their fields are permanent. A path that is not listed passes through no link.
struct PathFacts {
  struct Link {
    std::string path;
    std::string real;
    MODRAIL_FIELDS(Link, path, real)
  };
  struct Expansion {
    std::string pattern;
    std::vector<std::string> matches;
    bool is_whole = true;
    MODRAIL_FIELDS(Expansion, pattern, matches, is_whole)
  };
  std::vector<Link> links;
  std::vector<std::string> links_to_files;
  std::vector<Expansion> expansions;   // A pattern that is not listed matches nothing.
  std::optional<Worktrees> worktrees;  // With only those copies that hold one of the paths.
  MODRAIL_FIELDS(PathFacts, links, links_to_files, expansions, worktrees)
};

// One that looks may block briefly. One that takes notes is for one thread.
class FileView {
 public:
  // Looks at this process's files.
  static const FileView& Direct();
  // The same, and keeps what it has seen, for Facts.
  static FileView TakingNotes() { return FileView(Source::kNotedFiles); }
  // Touches no file.
  explicit FileView(const PathFacts& facts);

  PathFacts Facts() const;

  // As RealPath.
  std::filesystem::path Real(const std::filesystem::path& path) const;
  // Whether `path` is itself a link, and leads to no folder.
  bool IsLinkToFile(const std::filesystem::path& path) const;
  // Facts have those of the project that was looked at, whatever `root` is.
  Worktrees WorktreesOf(const std::filesystem::path& root) const;
  // As in matches.hpp. It says whether it has given all matches.
  bool ForEachMatch(const std::filesystem::path& directory, const Pattern& pattern,
                    Allowance& allowance, const MatchVisitor& visit) const;

 private:
  enum class Source { kFiles, kNotedFiles, kFacts };
  explicit FileView(Source source) : source_(source) {}

  Source source_;
  Worktrees worktrees_;
  mutable std::map<std::string, std::string> links_;
  mutable std::set<std::string> links_to_files_;
  mutable std::map<std::string, PathFacts::Expansion> expansions_;
};

}  // namespace modrail::rules
