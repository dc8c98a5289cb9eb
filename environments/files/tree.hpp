#pragma once

// Folders in a form that can be copied piece by piece. Each function blocks.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "modrail/base/result.hpp"

namespace modrail::environments {

inline constexpr std::size_t kTreeEntriesMax = 500'000;
inline constexpr std::int64_t kTreeBytesMax = std::int64_t{16} << 30;

// A file, a folder or a link. Its names are escaped as in C, since they may be any bytes.
struct TreeEntry {
  enum class Kind { kFile, kFolder, kLink };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, kFile, kFolder, kLink)

  std::string path;  // From the top of its tree.
  Kind kind = Kind::kFile;
  int mode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::string content;  // A file's digest, or a link's target.
  MODRAIL_FIELDS(TreeEntry, path, kind, mode, size, modified_ns, content)

  bool IsLike(const TreeEntry& other) const {
    return kind == other.kind && mode == other.mode && content == other.content;
  }
};

struct TreeListing {
  std::vector<TreeEntry> entries;  // Each folder comes before what it holds.
  std::vector<std::string> unreadable;
  MODRAIL_FIELDS(TreeListing, entries, unreadable)
};

// An entry, and of a file the bytes from `offset` on.
struct TreePiece {
  TreeEntry entry;
  std::int64_t offset = 0;
  std::string base64;
  MODRAIL_FIELDS(TreePiece, entry, offset, base64)
};
inline constexpr std::int64_t kPieceBytes = 4 * 1024 * 1024;

// Follows no link, and leaves out sockets, pipes and devices. A `top` that is missing is empty.
Result<TreeListing> ListEntries(
    const std::filesystem::path& top,
    const std::function<bool(const std::filesystem::path&)>& leaves_out = nullptr);
// The same for a tree that is to be saved whole. Its owner is first given the right to read it all,
// and what is past the limits counts as unreadable.
Result<TreeListing> ListAllEntries(const std::filesystem::path& top);
// Fills the bytes of `pieces` in.
Result<std::vector<TreePiece>> ReadPieces(const std::filesystem::path& top,
                                          std::vector<TreePiece> pieces);
// Whatever they say, these change nothing outside `top`.
Result<void> WritePieces(const std::filesystem::path& top, const std::vector<TreePiece>& pieces);
Result<void> RemoveEntries(const std::filesystem::path& top, const std::vector<std::string>& paths);

}  // namespace modrail::environments
