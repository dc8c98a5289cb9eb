#include "platform/files.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <random>
#include <tuple>

#include <linux/openat2.h>

#include "modrail/base/text.hpp"

namespace modrail {
namespace {

namespace fs = std::filesystem;

// Judges by device and inode, before any open, so that no link gets past.
Result<void> CheckOpenable(const fs::path& path, const struct stat& status,
                           ForbiddenFiles forbidden) {
  if (S_ISDIR(status.st_mode))
    return Error{ErrorCode::kInvalidArgument, path.string() + " is a directory, not a file",
                 "EISDIR"};
  if (!S_ISREG(status.st_mode))
    return Error{ErrorCode::kInvalidArgument, path.string() + " is not a regular file"};
  for (const fs::path& other : forbidden) {
    struct stat against{};
    if (stat(other.c_str(), &against) == 0 && against.st_dev == status.st_dev &&
        against.st_ino == status.st_ino) {
      return Error{ErrorCode::kRefused,
                   path.string() + " belongs to modrail's own log, which tools do not open"};
    }
  }
  return Ok();
}

bool IsLink(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
}

// Access control lists are among them. Those that only root may set are passed over.
void CopyAttributes(const fs::path& from, int descriptor) {
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(listxattr(from.c_str(), names.data(), names.size()), 0));
  std::string value(names.empty() ? 0 : XATTR_SIZE_MAX, '\0');
  for (const char* name = names.c_str(); *name != '\0'; name += std::strlen(name) + 1) {
    const ssize_t size = getxattr(from.c_str(), name, value.data(), value.size());
    // These vouch for the old content.
    const bool carries_over = !std::string_view(name).starts_with("security.") ||
                              std::string_view(name) == "security.selinux";
    if (size >= 0 && carries_over) fsetxattr(descriptor, name, value.data(), size, 0);
  }
}

bool CopyOwnership(int descriptor, const fs::path& from, const struct stat& original) {
  // Only root may give a file away, but a member may keep its group. The mode is kept in any case.
  if (fchown(descriptor, original.st_uid, original.st_gid) != 0)
    std::ignore = fchown(descriptor, -1, original.st_gid);
  CopyAttributes(from, descriptor);
  return fchmod(descriptor, original.st_mode & 07777) == 0;
}

}  // namespace

fs::path RealPath(const fs::path& path) {
  std::string real = path.root_path();
  const fs::path relative = path.relative_path();
  std::deque<fs::path> rest(relative.begin(), relative.end());
  std::error_code error;
  for (int hops = 0; !rest.empty();) {
    const std::string name = rest.front();
    rest.pop_front();
    if (name.empty() || name == ".") continue;
    const std::size_t before = real.size();
    if (name == "/") {
      real = name;  // A link's target is absolute.
    } else if (name == "..") {
      const std::size_t slash = real.rfind('/');
      real.resize(slash == std::string::npos ? 0 : std::max<std::size_t>(slash, 1));
    } else {
      real.append(real.empty() || real == "/" ? "" : "/").append(name);
      if (hops == 40 || real.size() >= PATH_MAX || !IsLink(real)) continue;
      ++hops;
      const fs::path target = fs::read_symlink(real, error);
      rest.insert(rest.begin(), target.begin(), target.end());
      real.resize(before);
    }
  }
  return real;
}

bool IsWithin(const fs::path& path, const fs::path& directory) {
  std::string_view top = directory.native();
  if (top.empty()) return true;
  if (top.ends_with('/')) top.remove_suffix(1);
  const std::string& text = path.native();
  return !text.empty() && text.starts_with(top) &&
         (text.size() == top.size() || text[top.size()] == '/');
}

bool WriteAll(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

Descriptor OpenWithoutLinks(const fs::path& path) {
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  Descriptor place(
      static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  // Linux has that from 5.6 on, and an older container engine forbids it.
  if (place.get() >= 0 || (errno != ENOSYS && errno != EPERM)) return place;
  place = Descriptor(open("/", O_PATH | O_CLOEXEC));
  for (const fs::path& name : path.relative_path()) {
    place = Descriptor(openat(place.get(), name.c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW));
    struct stat status{};
    if (place.get() < 0) return place;
    if (fstat(place.get(), &status) == 0 && !S_ISLNK(status.st_mode)) continue;
    errno = ELOOP;
    return Descriptor();
  }
  return place;
}

Result<void> MakePrivateFolder(const fs::path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST) return Ok();
  if (errno == ENOENT && folder.has_relative_path()) {
    BOOST_OUTCOME_TRY(MakePrivateFolder(folder.parent_path()));
    if (mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST) return Ok();
  }
  return SystemError("cannot make " + folder.string(), errno);
}

Result<void> RemoveTree(const fs::path& top) {
  std::error_code error;
  fs::remove_all(top, error);
  if (error == std::errc::permission_denied) {
    chmod(top.c_str(), S_IRWXU);
    for (fs::recursive_directory_iterator each(top, error), end; !error && each != end;
         each.increment(error)) {
      if (!each->is_symlink(error) && each->is_directory(error))
        chmod(each->path().c_str(), S_IRWXU);
    }
    fs::remove_all(top, error);
  }
  return error ? SystemError("cannot remove " + top.string(), error.value()) : Ok();
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Result<std::string> ReadFile(const fs::path& path, std::size_t bytes_max,
                             ForbiddenFiles forbidden) {
  const auto failure = [&] { return SystemError("cannot read " + path.string(), errno); };
  const auto too_large = [&] {
    return Error{ErrorCode::kTooLarge,
                 Concat(path.string(), " is larger than the limit of ", bytes_max, " bytes")};
  };
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return failure();
  BOOST_OUTCOME_TRY(CheckOpenable(path, status, forbidden));
  if (std::cmp_greater(status.st_size, bytes_max)) return too_large();
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) return failure();
  std::string content;
  content.reserve(status.st_size);
  for (std::array<char, 65536> buffer; content.size() <= bytes_max;) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) return failure();
    if (count > 0) content.append(buffer.data(), count);
  }
  return too_large();
}

Result<void> ReplaceFile(const fs::path& path, std::string_view content, ForbiddenFiles forbidden,
                         const std::function<Result<void>()>& last_check) {
  const std::string action = "cannot write " + path.string();
  if (!path.has_filename()) return SystemError(action, EISDIR);
  const fs::path target = RealPath(path);
  struct stat original{};
  const bool exists = stat(target.c_str(), &original) == 0;
  if (exists) {
    BOOST_OUTCOME_TRY(CheckOpenable(path, original, forbidden));
    if (access(target.c_str(), W_OK) != 0) return SystemError(action, errno);
  } else if (errno != ENOENT) {
    return SystemError(action, errno);
  }
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (error) return SystemError(action, error.value());

  const fs::path temporary = target.parent_path() / Concat(".modrail-", std::random_device()());
  const Descriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666));
  if (file.get() < 0) return SystemError(action, errno);
  absl::Cleanup discard = [&] { unlink(temporary.c_str()); };
  if (!WriteAll(file.get(), content) || (exists && !CopyOwnership(file.get(), target, original)) ||
      fsync(file.get()) != 0)
    return SystemError(action, errno);
  BOOST_OUTCOME_TRY(last_check ? last_check() : Ok());
  if (rename(temporary.c_str(), target.c_str()) != 0) return SystemError(action, errno);
  std::move(discard).Cancel();
  fsync(Descriptor(open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
  return Ok();
}

}  // namespace modrail
