#include <algorithm>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "mods/support/glob.hpp"
#include "mods/workspace/tools.hpp"
#include "mods/workspace/walk.hpp"

namespace modrail::mods::workspace {
namespace {

constexpr std::size_t kGlobFilesMax = 200;

Result<ToolResult> FindByName(const FileCall& call) {
  namespace fs = std::filesystem;
  const auto start = std::chrono::steady_clock::now();
  // The folders before the first wildcard say where to look, and may be absolute or hold "..".
  const std::string& pattern = StringMember(call.input, "pattern");
  const std::size_t fixed = pattern.rfind('/', pattern.find_first_of("*?[{\\")) + 1;
  const fs::path root = (call.PathAt("path") / pattern.substr(0, fixed)).lexically_normal();
  BOOST_OUTCOME_TRY(const Glob glob,
                    Glob::Compile(pattern.substr(fixed), Glob::Braces::kAlternatives));

  std::vector<std::pair<fs::file_time_type, std::string>> found;
  BOOST_OUTCOME_TRY(WalkFiles(
      root, call.log_files, call.stop, [&](const fs::path& path, const std::string& relative) {
        std::error_code ignored;
        if (glob.Matches(relative))
          found.emplace_back(fs::last_write_time(path, ignored), DisplayPath(path, call.cwd));
        return true;
      }));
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
  return ToolResult::Success(
      std::move(text), {{"filenames", names},
                        {"numFiles", names.size()},
                        {"truncated", truncated},
                        {"durationMs", Milliseconds(std::chrono::steady_clock::now() - start)}});
}

}  // namespace

Tool GlobTool() {
  return FileTool({.name = "Glob",
                   .description = "Finds files by a pattern such as src/**/*.{cpp,hpp}, the newest "
                                  "first. It leaves out what .gitignore ignores.",
                   .input_schema = ObjectSchema(R"json({
                     "pattern": {"type": "string", "minLength": 1},
                     "path": {"type": "string", "description": "Where to look; by default the current directory."}})json",
                                                {"pattern"}),
                   .read_only = true},
                  "path", FindByName);
}

}  // namespace modrail::mods::workspace
