#include "cli/terminal/mod_watch.hpp"

#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/base/clock.hpp"
#include "platform/files.hpp"

namespace modrail::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kWatchedFilesMax = 500;  // Of one mod.
constexpr std::size_t kSourceBytesMax = 1 << 20;
constexpr std::chrono::milliseconds kWatchInterval{300};
// An editor may write a file in several steps, or save several files.
constexpr std::chrono::milliseconds kSavingPause{100};

fs::file_time_type StampOf(const fs::path& file) {
  std::error_code missing;
  return fs::last_write_time(file, missing);
}

// What the imports in `text` may stand for. Most of these do not exist.
std::vector<fs::path> CandidatesIn(const fs::path& file, const std::string& text) {
  static const RE2 of_script(R"((?:from|import|require)\s*\(?\s*["'](\.\.?/[^"'\n]*)["'])");
  static const RE2 of_python(R"((?m)^\s*(?:from|import)\s+\.*([\w.]+))");
  const bool is_python = file.extension() == ".py";
  std::vector<fs::path> paths;
  re2::StringPiece rest(text);
  for (std::string name; RE2::FindAndConsume(&rest, is_python ? of_python : of_script, &name);) {
    if (is_python) name = absl::StrReplaceAll(name, {{".", "/"}});
    const fs::path base = (file.parent_path() / name).lexically_normal();
    for (const char* ending : {"", ".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".json", ".py",
                               "/index.ts", "/index.js", "/__init__.py"})
      paths.emplace_back(base.native() + ending);
    if (base.extension() == ".js") paths.push_back(fs::path(base).replace_extension(".ts"));
  }
  return paths;
}

}  // namespace

void ModWatch::Reset(const std::vector<mods::ModFile>& files) {
  watched_.clear();
  for (const mods::ModFile& file : files) {
    if (file.path.extension() == ".so") continue;
    Stamps stamps{{file.path, StampOf(file.path)}};
    for (std::vector<fs::path> unread{file.path}; !unread.empty();) {
      const fs::path source = std::move(unread.back());
      unread.pop_back();
      const Result<std::string> text = ReadFile(source, kSourceBytesMax, {});
      for (const fs::path& each : CandidatesIn(source, text ? text.value() : "")) {
        std::error_code missing;
        if (stamps.size() < kWatchedFilesMax && fs::is_regular_file(each, missing) &&
            stamps.emplace(each, StampOf(each)).second)
          unread.push_back(each);
      }
    }
    watched_.emplace_back(file, std::move(stamps));
  }
}

std::vector<mods::ModFile> ModWatch::Changed() const {
  std::vector<mods::ModFile> changed;
  const auto differs = [](const auto& stamp) { return StampOf(stamp.first) != stamp.second; };
  for (const auto& [file, stamps] : watched_) {
    if (std::ranges::any_of(stamps, differs)) changed.push_back(file);
  }
  return changed;
}

Task<> ModWatch::AwaitChange() const {
  while (Changed().empty()) co_await Clock::System()->Sleep(kWatchInterval);
  co_await Clock::System()->Sleep(kSavingPause);
}

}  // namespace modrail::cli
