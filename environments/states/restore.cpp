#include "environments/states/restore.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

// An export may come from anyone.
bool IsPlainPath(const std::string& path) {
  const fs::path parts(path);
  return !path.empty() && path.find('\0') == std::string::npos && parts.is_relative() &&
         std::ranges::none_of(parts, [](const fs::path& part) {
           return part.empty() || part == "." || part == ".." ||
                  absl::EqualsIgnoreCase(part.native(), ".git");
         });
}

// One path, by way of its folder.
class Restorer {
 public:
  Restorer(fs::path path, Descriptor folder, bool durably)
      : path_(std::move(path)),
        name_(path_.filename()),
        folder_(std::move(folder)),
        durably_(durably) {}

  // Says whether the path is as wanted now.
  Result<bool> Run(const Restoration& item) {
    struct stat around{};
    fstat(folder_.get(), &around);
    const bool is_locked =
        (around.st_mode & S_IWUSR) == 0 && fchmod(folder_.get(), around.st_mode | S_IWUSR) == 0;
    const absl::Cleanup tidy = [&] {
      RemoveSpare();
      if (is_locked) fchmod(folder_.get(), around.st_mode);
    };
    RemoveSpare();
    const FileState present = Present();
    if (present == item.wanted || present != item.expected) return present == item.wanted;
    if (present.is_folder() && item.wanted.is_folder())
      return Done(fchmodat(folder_.get(), name_.c_str(), item.wanted.mode & ALLPERMS, 0) == 0);
    if (std::error_code ignored; present.is_folder() && !fs::is_empty(path_, ignored)) return false;
    if (!item.wanted.is_absent() && !Prepare(item)) return Done(false);
    // Reading and writing took a while, and a person may have saved it meanwhile.
    if (!IsUntouched()) return false;
    return Done(Replace(present, item.wanted));
  }

 private:
  Result<bool> Done(bool has_worked) const {
    if (has_worked && (!durably_ || fsync(folder_.get()) == 0)) return true;
    return SystemError("cannot restore " + ValidUtf8(path_), errno);
  }

  FileState Present() {
    if (fstatat(folder_.get(), name_.c_str(), &status_, AT_SYMLINK_NOFOLLOW) != 0) return {};
    if (S_ISDIR(status_.st_mode))
      return {FileState::Kind::kFolder, static_cast<int>(status_.st_mode & ALLPERMS)};
    const auto content = ReadContent(path_);
    if (!content) return {FileState::Kind::kUnreadable};
    if (S_ISLNK(status_.st_mode)) return {FileState::Kind::kLink, 0, IdOfContent(*content)};
    return {FileState::Kind::kFile, static_cast<int>(status_.st_mode & ACCESSPERMS),
            IdOfContent(*content)};
  }

  bool IsUntouched() const {
    struct stat now{};
    fstatat(folder_.get(), name_.c_str(), &now, AT_SYMLINK_NOFOLLOW);
    return now.st_ino == status_.st_ino && now.st_size == status_.st_size &&
           now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
  }

  void RemoveSpare() const {
    if (unlinkat(folder_.get(), kRestoringName, 0) != 0 && errno == EISDIR)
      unlinkat(folder_.get(), kRestoringName, AT_REMOVEDIR);
  }

  bool Prepare(const Restoration& item) const {
    std::string content;
    absl::Base64Unescape(item.base64, &content);
    if (item.wanted.kind == FileState::Kind::kLink)
      return symlinkat(content.c_str(), folder_.get(), kRestoringName) == 0;
    if (item.wanted.is_folder())
      return mkdirat(folder_.get(), kRestoringName, S_IRWXU) == 0 &&
             fchmodat(folder_.get(), kRestoringName, item.wanted.mode & ALLPERMS, 0) == 0;
    const Descriptor file(
        openat(folder_.get(), kRestoringName, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, S_IRUSR));
    if (file.get() < 0 || !WriteAll(file.get(), content)) return false;
    if (S_ISREG(status_.st_mode)) TakeOver(file);
    return fchmod(file.get(), item.wanted.mode & ACCESSPERMS) == 0 &&
           (!durably_ || fsync(file.get()) == 0);
  }

  // The new file keeps the owner, if it may. It also gets a later second than the old one had,
  // since caches such as Python's look no closer.
  void TakeOver(const Descriptor& file) const {
    constexpr std::time_t kSecondsAheadMax = 60;
    std::ignore = fchown(file.get(), status_.st_uid, status_.st_gid);
    const std::time_t ahead = status_.st_mtim.tv_sec - std::time(nullptr);
    const timespec later{status_.st_mtim.tv_sec + 1, 0};
    if (ahead >= 0 && ahead < kSecondsAheadMax)
      futimens(file.get(), std::array{later, later}.data());
  }

  bool Replace(const FileState& present, const FileState& wanted) const {
    const int folder = folder_.get();
    const auto remove = [&] {
      return unlinkat(folder, name_.c_str(), present.is_folder() ? AT_REMOVEDIR : 0) == 0;
    };
    if (wanted.is_absent()) return remove();
    // A plain rename puts no folder in the place of a file, or the reverse.
    if (!present.is_absent() && present.is_folder() != wanted.is_folder()) {
      if (renameat2(folder, kRestoringName, folder, name_.c_str(), RENAME_EXCHANGE) == 0)
        return true;
      if (!remove()) return false;
    }
    return renameat(folder, kRestoringName, folder, name_.c_str()) == 0;
  }

  fs::path path_;
  std::string name_;
  Descriptor folder_;
  bool durably_;
  struct stat status_{};
};

}  // namespace

Result<std::vector<Unrestored>> Restore(const fs::path& top, const std::vector<Restoration>& files,
                                        bool durably) {
  constexpr std::size_t kSingleSyncsMax = 32;
  const bool syncs_each = durably && files.size() <= kSingleSyncsMax;
  const fs::path real_top = RealPath(top);
  std::vector<Unrestored> passed_over;
  for (const Restoration& item : files) {
    const std::string relative = UnescapedPath(item.path);
    if (!IsPlainPath(relative))
      return Error{ErrorCode::kInvalidArgument, "a snapshot holds the path " + item.path};
    const fs::path path = real_top / relative;
    Descriptor folder(openat(OpenWithoutLinks(path.parent_path()).get(), ".",
                             O_RDONLY | O_CLOEXEC | O_DIRECTORY));
    const Result<bool> is_done = folder.get() < 0
                                     ? item.wanted.is_absent()
                                     : Restorer(path, std::move(folder), syncs_each).Run(item);
    if (!is_done) passed_over.push_back({item.path, is_done.error().message});
    if (is_done && !is_done.value()) passed_over.push_back({item.path});
  }
  if (durably && !syncs_each &&
      syncfs(Descriptor(open(real_top.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
    return SystemError("cannot write to " + ValidUtf8(real_top), errno);
  return passed_over;
}

}  // namespace modrail::environments
