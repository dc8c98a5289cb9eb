#include "environments/files/tree.hpp"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "environments/states/file_state.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;
using EntryKind = TreeEntry::Kind;

constexpr std::int64_t kNanosecondsInSecond = 1'000'000'000;

// It may not block on a pipe that has taken a file's place.
Descriptor OpenToRead(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

bool ReadPiece(const Descriptor& file, std::int64_t offset, std::int64_t size, std::string& bytes) {
  bytes.resize(std::clamp<std::int64_t>(size - offset, 0, kPieceBytes));
  const ssize_t count = pread(file.get(), bytes.data(), bytes.size(), offset);
  bytes.resize(std::max<ssize_t>(count, 0));
  return count >= 0;
}

// Times cannot tell a change, since many programs set them.
std::optional<std::string> DigestOfFile(const fs::path& path, std::int64_t size) {
  const Descriptor file = OpenToRead(path);
  if (file.get() < 0) return std::nullopt;
  std::string digest = "0";
  std::string bytes;
  for (std::int64_t offset = 0; offset < size; offset += kPieceBytes) {
    if (!ReadPiece(file, offset, size, bytes)) return std::nullopt;
    digest = std::to_string(QuickDigest({digest, bytes}));
  }
  return digest;
}

class Lister {
 public:
  Lister(const fs::path& top, const std::function<bool(const fs::path&)>& leaves_out, bool opens_up)
      : top_(top), leaves_out_(leaves_out), opens_up_(opens_up) {}

  Result<TreeListing> List() {
    while (!folders_.empty()) {
      const fs::path folder = std::move(folders_.back());
      folders_.pop_back();
      std::error_code error;
      for (fs::directory_iterator each(top_ / folder, error), end; !error && each != end;
           each.increment(error)) {
        if (!leaves_out_ || !leaves_out_(each->path())) {
          BOOST_OUTCOME_TRY(Add(folder / each->path().filename()));
        }
      }
      if (error && error != std::errc::no_such_file_or_directory)
        listing_.unreadable.push_back(ValidUtf8(top_ / folder));
    }
    std::ranges::sort(listing_.entries, {}, &TreeEntry::path);
    return std::move(listing_);
  }

 private:
  Result<void> Add(const fs::path& relative) {
    const fs::path path = top_ / relative;
    struct stat status{};
    TreeEntry entry{EscapedPath(relative)};
    std::error_code ignored;
    if (lstat(path.c_str(), &status) != 0) return errno == ENOENT ? Ok() : NoteUnreadable(path);
    const mode_t needed = S_ISDIR(status.st_mode)   ? S_IRUSR | S_IXUSR
                          : S_ISREG(status.st_mode) ? S_IRUSR
                                                    : 0;
    if (opens_up_ && (status.st_mode & needed) != needed)
      chmod(path.c_str(), (status.st_mode |= needed) & ALLPERMS);
    if (S_ISDIR(status.st_mode)) {
      entry.kind = EntryKind::kFolder;
      entry.mode = static_cast<int>((status.st_mode & ACCESSPERMS) | S_IRWXU);
      folders_.push_back(relative);
    } else if (S_ISLNK(status.st_mode)) {
      entry.kind = EntryKind::kLink;
      entry.content = EscapedPath(fs::read_symlink(path, ignored));
    } else if (!S_ISREG(status.st_mode)) {
      return Ok();
    }
    if (entry.kind == EntryKind::kFile) entry.size = status.st_size;
    if (opens_up_ &&
        (bytes_ + entry.size > kTreeBytesMax || listing_.entries.size() == kTreeEntriesMax))
      return NoteUnreadable(path);
    bytes_ += entry.size;
    if (bytes_ > kTreeBytesMax || listing_.entries.size() == kTreeEntriesMax) {
      return Error{ErrorCode::kTooLarge,
                   Concat(top_.native(), " holds more than ", kTreeEntriesMax, " files or ",
                          kTreeBytesMax >> 30, " GiB, which is too much to copy")};
    }
    if (entry.kind == EntryKind::kFile) {
      const auto digest = DigestOfFile(path, entry.size);
      if (!digest) return NoteUnreadable(path);
      entry.content = *digest;
      entry.mode = static_cast<int>(status.st_mode & ACCESSPERMS);
      entry.modified_ns = status.st_mtim.tv_sec * kNanosecondsInSecond + status.st_mtim.tv_nsec;
    }
    listing_.entries.push_back(std::move(entry));
    return Ok();
  }

  Result<void> NoteUnreadable(const fs::path& path) {
    listing_.unreadable.push_back(ValidUtf8(path));
    return Ok();
  }

  const fs::path& top_;
  const std::function<bool(const fs::path&)>& leaves_out_;
  bool opens_up_;
  std::vector<fs::path> folders_{""};
  TreeListing listing_;
  std::int64_t bytes_ = 0;
};

// An entry comes from where the agent rules, so it may try to lead out by name or by a link.
Result<fs::path> PlaceOf(const fs::path& real_top, const std::string& escaped) {
  const fs::path relative = UnescapedPath(escaped);
  const fs::path path = real_top / relative;
  if (!relative.has_filename() || relative.is_absolute() || relative == "." ||
      *relative.begin() == ".." || relative.native().find('\0') != std::string::npos ||
      relative.lexically_normal() != relative || RealPath(path.parent_path()) != path.parent_path())
    return Error{ErrorCode::kRefused,
                 Concat("the name ", escaped, " leads out of ", real_top.native())};
  return path;
}

bool WriteFilePiece(const fs::path& path, const TreePiece& piece) {
  std::string bytes;
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (file.get() < 0 || !absl::Base64Unescape(piece.base64, &bytes)) return false;
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(file.get(), &bytes[done], bytes.size() - done,
                                 piece.offset + static_cast<off_t>(done));
    if (count < 0) return false;
    done += count;
  }
  if (piece.offset + kPieceBytes < piece.entry.size) return true;
  const std::int64_t time = std::max<std::int64_t>(piece.entry.modified_ns, 0);
  const timespec modified{time / kNanosecondsInSecond, time % kNanosecondsInSecond};
  return futimens(file.get(), std::array{modified, modified}.data()) == 0 &&
         fchmod(file.get(), piece.entry.mode & ACCESSPERMS) == 0;
}

bool WritePiece(const fs::path& path, const TreePiece& piece) {
  std::error_code ignored;
  const TreeEntry& entry = piece.entry;
  const bool is_folder = entry.kind == EntryKind::kFolder;
  const bool stays = is_folder && fs::is_directory(fs::symlink_status(path, ignored));
  if (!stays && piece.offset == 0) fs::remove_all(path, ignored);
  if (is_folder && !stays && mkdir(path.c_str(), S_IRWXU) != 0) return false;
  // One that the image brought may be another user's.
  if (is_folder) return chmod(path.c_str(), (entry.mode & ACCESSPERMS) | S_IRWXU) == 0 || stays;
  if (entry.kind == EntryKind::kLink)
    return symlink(UnescapedPath(entry.content).c_str(), path.c_str()) == 0;
  return WriteFilePiece(path, piece);
}

}  // namespace

Result<TreeListing> ListEntries(const fs::path& top,
                                const std::function<bool(const fs::path&)>& leaves_out) {
  return Lister(top, leaves_out, /*opens_up=*/false).List();
}

Result<TreeListing> ListAllEntries(const fs::path& top) {
  return Lister(top, nullptr, /*opens_up=*/true).List();
}

Result<std::vector<TreePiece>> ReadPieces(const fs::path& top, std::vector<TreePiece> pieces) {
  std::string bytes;
  for (TreePiece& piece : pieces) {
    if (piece.entry.kind != EntryKind::kFile) continue;
    const fs::path path = top / UnescapedPath(piece.entry.path);
    if (!ReadPiece(OpenToRead(path), piece.offset, piece.entry.size, bytes))
      return Error{ErrorCode::kIo,
                   Concat("cannot read ", ValidUtf8(path), ", which has changed meanwhile")};
    piece.base64 = absl::Base64Escape(bytes);
  }
  return pieces;
}

Result<void> WritePieces(const fs::path& top, const std::vector<TreePiece>& pieces) {
  std::error_code ignored;
  fs::create_directories(top, ignored);
  const fs::path real_top = RealPath(top);
  for (const TreePiece& piece : pieces) {
    BOOST_OUTCOME_TRY(const fs::path path, PlaceOf(real_top, piece.entry.path));
    if (!WritePiece(path, piece)) return SystemError("cannot write " + ValidUtf8(path), errno);
  }
  return Ok();
}

Result<void> RemoveEntries(const fs::path& top, const std::vector<std::string>& paths) {
  const fs::path real_top = RealPath(top);
  for (const std::string& each : paths) {
    BOOST_OUTCOME_TRY(const fs::path path, PlaceOf(real_top, each));
    std::error_code error;
    fs::remove_all(path, error);
    if (error) return SystemError("cannot remove " + ValidUtf8(path), error.value());
  }
  return Ok();
}

}  // namespace modrail::environments
