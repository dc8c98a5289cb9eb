#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "environments/files/file_call.hpp"
#include "modrail/base/result.hpp"

namespace modrail::environments {

// Things of one kind that a search has passed over.
struct Tally {
  std::size_t count = 0;
  std::string examples;

  void Add(const std::string& example);
  // A line such as "(WHAT: 5, such as a, b, c)"; nothing if there are none.
  std::string Note(std::string_view what) const;
};

struct Omissions {
  std::size_t screened = 0;  // A folder counts as one, so this tells nothing of what is in it.
  Tally unreadable;
  Tally ignored;
  Tally linked;

  // Lines for the model. What is left out as a rule is named only if nothing was found.
  std::string Notes(bool found_any) const;
};

struct Walk {
  std::filesystem::path root;
  // Whether a file is wanted, by its path from `root`.
  std::function<bool(const std::string& relative)> wants;
  // Says whether to go on.
  std::function<bool(const std::filesystem::path& path)> visit;
};

// Visits the wanted files in order of name. It leaves out `.git`, what `screen` hides, and what
// .gitignore files and .git/info/exclude ignore, from the repository's top down, and enters no
// linked directory. The root itself is entered even if it is ignored, since it was asked for.
Result<void> WalkFiles(const Walk& walk, const FileCall& call, const rules::Screen& screen,
                       Omissions& omissions);

// `path` as the model should see it: from `cwd` if it lies beneath it.
std::string DisplayPath(const std::filesystem::path& path, const std::filesystem::path& cwd);

}  // namespace modrail::environments
