// Which files of a folder are imported, and in what order.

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

}  // namespace

Result<std::vector<std::filesystem::path>> ListHistoryFiles(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::exists(path, error))
    return Error{ErrorCode::kNotFound, "there is no file or folder " + path.string()};
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator
           each(path, fs::directory_options::skip_permission_denied, error),
       end;
       each != end; each.increment(error)) {
    if (std::error_code ignored; IsNamedAsHistory(each->path()) && each->is_regular_file(ignored))
      files.push_back(each->path());
  }
  if (error) return SystemError("cannot read " + path.string(), error.value());
  std::ranges::sort(files, {}, &fs::path::native);
  return files;
}

}  // namespace modrail
