#include "platform/glob.hpp"

#include <algorithm>

#include "environments/files/file_call.hpp"
#include "environments/files/walk.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kGlobFilesMax = 200;

// The length of the folders before the first wildcard, which say where to look.
std::size_t FixedLength(const std::string& pattern) {
  return pattern.rfind('/', pattern.find_first_of("*?[{\\")) + 1;
}

}  // namespace

void MoveEscapeToPath(Json& input) {
  const std::string pattern = input["pattern"];
  const std::string fixed = pattern.substr(0, FixedLength(pattern));
  if (!fixed.starts_with('/') && fixed.find("..") == std::string::npos) return;
  input["path"] = (std::filesystem::path(StringMember(input, "path")) / fixed).string();
  input["pattern"] = fixed == pattern ? "*" : pattern.substr(fixed.size());
}

Result<ToolResult> FindByName(const FileCall& call, const rules::Screen& screen) {
  namespace fs = std::filesystem;
  const auto start = std::chrono::steady_clock::now();
  const std::string& pattern = StringMember(call.input, "pattern");
  const std::size_t fixed = FixedLength(pattern);
  const fs::path root = (call.PathAt("path") / pattern.substr(0, fixed)).lexically_normal();
  BOOST_OUTCOME_TRY(const Glob glob,
                    Glob::Compile(pattern.substr(fixed), Glob::Braces::kAlternatives));

  std::vector<std::pair<fs::file_time_type, std::string>> found;
  const Walk walk{root, [&](const std::string& relative) { return glob.Matches(relative); },
                  [&](const fs::path& path) {
                    std::error_code ignored;
                    found.emplace_back(fs::last_write_time(path, ignored),
                                       DisplayPath(path, call.cwd));
                    return true;
                  }};
  Omissions omissions;
  BOOST_OUTCOME_TRY(WalkFiles(walk, call, screen, omissions));
  std::ranges::sort(found, [](const auto& left, const auto& right) {
    return std::tie(right.first, left.second) < std::tie(left.first, right.second);
  });

  std::vector<std::string> names;
  std::string text = found.empty() ? "No files found" : "";
  for (std::size_t i = 0; i < std::min(found.size(), kGlobFilesMax); ++i) {
    text += names.emplace_back(found[i].second) + "\n";
  }
  const bool truncated = names.size() < found.size();
  if (truncated)
    text += Concat("(the newest ", names.size(), " of ", found.size(), "; narrow the pattern)");
  if (const std::string notes = omissions.Notes(!found.empty()); !notes.empty())
    text += (text.ends_with('\n') ? "" : "\n") + notes;
  return ToolResult::Success(
      std::move(text), {{"filenames", names},
                        {"numFiles", names.size()},
                        {"truncated", truncated},
                        {"totalMatches", found.size()},
                        {"countIsComplete", true},
                        {"durationMs", Milliseconds(std::chrono::steady_clock::now() - start)}});
}

}  // namespace modrail::environments
