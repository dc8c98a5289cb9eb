#include "rules/matches.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "rules/shell/expansion.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

// A place that has matched so far, and the part of the shape that is left.
struct Branch {
  std::string folder;  // Empty, or with a slash at its end.
  std::string_view rest;
  bool matches_dots = false;
};

std::size_t FixedFolderLength(std::string_view shape) {
  std::size_t length = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const char c = shape[i];
    if (c == '*' || c == '?' || c == '[' || c == shell::kUnknown) break;
    if (c == '\\') ++i;
    if (c == '/') length = i + 1;
  }
  return length;
}

// Matches the branch's next segment that has a wildcard, or else its last.
bool Advance(const fs::path& directory, const Pattern& pattern, const Branch& branch,
             Allowance& allowance, std::vector<Branch>& open, const MatchVisitor& visit) {
  const std::size_t fixed = FixedFolderLength(branch.rest);
  const std::string folder = branch.folder + shell::Spelling(branch.rest.substr(0, fixed));
  const std::string_view rest = branch.rest.substr(fixed);
  const std::size_t slash = rest.find('/');
  const std::string segment(rest.substr(0, slash));
  const bool is_last = slash == std::string_view::npos;
  if (folder.size() >= PATH_MAX) return true;
  if (is_last && segment.find_first_of("*?[") == std::string::npos)
    return visit(folder + shell::Spelling(segment));
  const bool is_deep = segment == shell::kAnyDepth && !is_last;
  if (is_deep) open.push_back({folder, rest.substr(slash + 1), true});
  const int flags = branch.matches_dots ? 0 : FNM_PERIOD;
  // Before version 5.2, bash lets a pattern that begins with a dot match "..".
  if (segment.starts_with('.') && fnmatch(segment.c_str(), "..", 0) == 0) {
    if (!is_last) open.push_back({folder + "../", rest.substr(slash + 1), branch.matches_dots});
    if (is_last && pattern.may_end_in_parent && !visit(folder + "..")) return false;
  }
  return ForEachEntry(directory / folder, allowance, [&](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    std::error_code ignored;
    if (is_deep) {
      if (!entry.is_symlink(ignored) && entry.is_directory(ignored))
        open.push_back({folder + name + "/", rest, true});
    } else if (fnmatch(segment.c_str(), name.c_str(), flags) == 0) {
      if (is_last) return visit(folder + name);
      if (entry.is_directory(ignored))
        open.push_back({folder + name + "/", rest.substr(slash + 1), branch.matches_dots});
    }
    return true;
  });
}

}  // namespace

bool Allowance::Spend(std::size_t count) {
  is_spent = is_spent || count > entries || stop.stop_requested();
  entries -= std::min(count, entries);
  return !is_spent;
}

bool ForEachEntry(const fs::path& folder, Allowance& allowance, const EntryVisitor& visit) {
  constexpr std::size_t kBytesPerEntry = 128;  // A long path costs as much as several short ones.
  const std::size_t cost = 1 + folder.native().size() / kBytesPerEntry;
  if (!allowance.Spend(cost)) return false;
  std::error_code ignored;
  for (fs::directory_iterator each(folder, ignored); each != fs::directory_iterator();
       each.increment(ignored)) {
    if (!allowance.Spend(cost) || !visit(*each)) return false;
  }
  return true;
}

bool ForEachMatch(const fs::path& directory, const Pattern& pattern, Allowance& allowance,
                  const MatchVisitor& visit) {
  std::vector<Branch> open{{"", pattern.shape, pattern.matches_dots}};
  while (!open.empty()) {
    const Branch branch = std::move(open.back());
    open.pop_back();
    if (!Advance(directory, pattern, branch, allowance, open, visit)) return false;
  }
  return true;
}

std::string FixedFolder(std::string_view shape) {
  return shell::Spelling(shape.substr(0, FixedFolderLength(shape)));
}

}  // namespace modrail::rules
