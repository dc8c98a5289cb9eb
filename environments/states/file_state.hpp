#pragma once

// What a snapshot knows of one path, and how that is read. Each function blocks.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "modrail/base/fields.hpp"

namespace modrail::environments {

inline constexpr std::int64_t kKeptFileBytesMax = 50 << 20;

// A rewind prepares each file under this name. A snapshot passes over one that a kill has left.
inline constexpr const char* kRestoringName = ".modrail-restoring";

struct FileState {
  // Snapshots store these numbers, so they are permanent. From kIgnored on, the path exists and was
  // left out for that reason, and nothing is known of what it holds.
  enum class Kind {
    kAbsent,
    kFile,
    kLink,
    kFolder,
    kIgnored,
    kDenied,
    kSecret,
    kTooLarge,
    kUnreadable
  };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, kAbsent, kFile, kLink, kFolder, kIgnored, kDenied, kSecret,
                             kTooLarge, kUnreadable)

  Kind kind = Kind::kAbsent;
  int mode = 0;    // The permissions of a file or a folder.
  std::string id;  // Git's name for a file's content, or for a link's target.
  MODRAIL_FIELDS(FileState, kind, mode, id)

  bool is_absent() const { return kind == Kind::kAbsent; }
  bool is_folder() const { return kind == Kind::kFolder; }
  bool has_content() const { return kind == Kind::kFile || kind == Kind::kLink; }
  bool is_left_out() const { return kind >= Kind::kIgnored; }
};

std::string IdOfContent(std::string_view content);

// A file's content or a link's target; nothing if it is neither, cannot be read or is too large.
// `path` is absolute, and no link is followed on the way, since a contained program may place one.
std::optional<std::string> ReadContent(const std::filesystem::path& path);

// A path may be any bytes, so a request carries it escaped as in C.
std::string EscapedPath(const std::string& path);
std::string UnescapedPath(const std::string& text);

// Calls `work` with each number below `count`, on several threads if they are many. The first
// exception is thrown on.
void ForEachInParallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace modrail::environments
