// Which files of a folder are imported, and in what order.

#include <deque>

#include "modrail/engine/history.hpp"

namespace modrail {
namespace {

// Only Gemini CLI's older chats are plain JSON, and much else is.
bool IsNamedAsHistory(const std::filesystem::path& file) {
  const std::string name = file.filename();
  if (name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")) return true;
  return name.ends_with(".json") &&
         (name.starts_with("session-") || file.parent_path().parent_path().filename() == "chats");
}

// Follows links, and enters each folder once: by its own name, if it has one beneath the top. What
// cannot be entered is listed as a file, so that the import names it and says why.
class HistoryWalk {
 public:
  std::vector<std::filesystem::path> From(const std::filesystem::path& top) && {
    std::error_code error;
    // A link that leads back up must not bring in all that lies beside the top.
    for (auto above = std::filesystem::canonical(top, error); above.has_relative_path();)
      entered_.insert(above = above.parent_path());
    for (waiting_.push_back(top); !waiting_.empty();) {
      const std::filesystem::path folder = std::move(waiting_.front());
      waiting_.pop_front();
      Enter(folder);
    }
    std::ranges::sort(files_, {}, &std::filesystem::path::native);
    return std::move(files_);
  }

 private:
  void Enter(const std::filesystem::path& folder) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(folder, error);
    if (!error && !entered_.insert(real).second) return;
    for (std::filesystem::directory_iterator each(folder, error), end; each != end;
         each.increment(error))
      Note(*each);
    if (error) files_.push_back(folder);
  }

  void Note(const std::filesystem::directory_entry& entry) {
    std::error_code ignored;
    const std::filesystem::path& path = entry.path();
    if (entry.is_directory(ignored))
      return entry.is_symlink(ignored) ? waiting_.push_back(path) : waiting_.push_front(path);
    const bool is_lost = entry.is_symlink(ignored) && !entry.exists(ignored);
    if (is_lost ? IsNamedAsHistory(path) || !path.has_extension()
                : IsNamedAsHistory(path) && entry.is_regular_file(ignored))
      files_.push_back(path);
  }

  std::deque<std::filesystem::path> waiting_;  // The links come last.
  std::set<std::filesystem::path> entered_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace

Result<std::vector<std::filesystem::path>> ListHistoryFiles(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::exists(path, error))
    return Error{ErrorCode::kNotFound, "there is no file or folder " + path.string()};
  if (!fs::is_directory(path, error)) return std::vector{path};
  return HistoryWalk().From(path);
}

}  // namespace modrail
