#include "environments/files/host_files.hpp"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>
#include <thread>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSlicedFileBytesMax = 256 * 1024 * 1024;
constexpr std::size_t kListedEntriesMax = 50'000;
constexpr int kLockTriesMax = 1000;
constexpr std::chrono::milliseconds kLockPause{5};

Result<fs::path> Resolve(const fs::path& cwd, const std::string& path) {
  if (path.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument, "the path holds a NUL character"};
  return cwd / path;
}

// It fits a double, which is all that a script has.
std::int64_t VersionOf(const struct stat& status) {
  constexpr std::size_t kDigits = 12;
  const std::string digest = Sha256({Concat(status.st_ino, " ", status.st_size, " ",
                                            status.st_mtim.tv_sec, " ", status.st_mtim.tv_nsec)});
  return std::stoll(digest.substr(0, kDigits), nullptr, 16) + 1;
}

// That of what a link leads to, since a write changes that. 0 stands for no file.
std::int64_t VersionAt(const fs::path& path) {
  struct stat status{};
  const bool is_there = stat(path.c_str(), &status) == 0 || lstat(path.c_str(), &status) == 0;
  return is_there ? VersionOf(status) : 0;
}

// Calls that ask for a version take turns, also between processes, for as long as the result lives.
Result<Descriptor> HoldAtVersion(const fs::path& path, std::optional<std::int64_t> wanted) {
  if (!wanted) return Descriptor();
  Descriptor folder(open(RealPath(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; folder.get() >= 0 && flock(folder.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK || tries == kLockTriesMax)
      return SystemError("cannot lock the folder of " + path.string(), errno);
    std::this_thread::sleep_for(kLockPause);
  }
  if (VersionAt(path) != *wanted)
    return Error{ErrorCode::kConflict, Concat(path.string(), " is not at the version ", *wanted)};
  return folder;
}

// A link may be removed or replaced even if it leads to one of them.
Result<void> CheckIsNotForbidden(const fs::path& path, ForbiddenFiles forbidden) {
  std::error_code missing;
  const auto is_it = [&](const fs::path& other) { return fs::equivalent(path, other, missing); };
  if (fs::is_symlink(path, missing) || std::ranges::none_of(forbidden, is_it)) return Ok();
  return Error{ErrorCode::kRefused, path.string() + " belongs to modrail's own log"};
}

// Gives both paths, once the folder of the second is there.
Result<std::pair<fs::path, fs::path>> PrepareMove(const fs::path& cwd, const std::string& from,
                                                  const std::string& to, ForbiddenFiles forbidden) {
  BOOST_OUTCOME_TRY(const fs::path source, Resolve(cwd, from));
  BOOST_OUTCOME_TRY(const fs::path target, Resolve(cwd, to));
  struct stat status{};
  if (stat(source.c_str(), &status) != 0)
    return SystemError("cannot look at " + source.string(), errno);
  if (!S_ISREG(status.st_mode))
    return Error{ErrorCode::kInvalidArgument, source.string() + " is not a regular file"};
  BOOST_OUTCOME_TRY(CheckIsNotForbidden(RealPath(source), forbidden));
  BOOST_OUTCOME_TRY(CheckIsNotForbidden(RealPath(target), forbidden));
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (error) return SystemError("cannot make the folder of " + target.string(), error.value());
  return std::pair(source, target);
}

// As a mod rings the terminal's bell or sets its title. It never waits.
Result<Observed> WriteToDevice(const fs::path& path, const std::string& content) {
  const Descriptor device(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (device.get() < 0 || !WriteAll(device.get(), content))
    return SystemError("cannot write " + path.string(), errno);
  return Observed();
}

Result<FileInfo> Describe(const fs::path& path, bool follows_links) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0)
    return SystemError("cannot look at " + path.string(), errno);
  FileInfo info{.name = path.filename(), .is_link = S_ISLNK(status.st_mode)};
  // A link that leads nowhere is there all the same: a guard must not take it for a free name.
  const bool is_followed = follows_links && stat(path.c_str(), &status) == 0;
  if (follows_links) info.version = VersionOf(status);
  if (S_ISDIR(status.st_mode)) info.kind = FileKind::kDir;
  if (S_ISREG(status.st_mode)) {
    info.kind = FileKind::kFile;
    info.size = status.st_size;
  }
  if (follows_links || info.kind == FileKind::kFile)
    info.mtime_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000;
  if (is_followed) info.real_path = RealPath(path);
  return info;
}

}  // namespace

Error TooLarge(std::string_view what) {
  return {ErrorCode::kTooLarge,
          Concat(what, " is larger than the limit of ", kValueBytesMax, " bytes")};
}

Result<std::string> Access(const FsRead& read, const fs::path& cwd, ForbiddenFiles forbidden) {
  if (read.offset.value_or(0) < 0 || read.length.value_or(0) < 0)
    return Error{ErrorCode::kInvalidArgument, "an offset or a length is below 0"};
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, read.path));
  BOOST_OUTCOME_TRY(
      std::string bytes,
      ReadFile(path, read.offset || read.length ? kSlicedFileBytesMax : kValueBytesMax, forbidden));
  bytes.erase(0, read.offset.value_or(0));
  if (read.length && std::cmp_less(*read.length, bytes.size())) bytes.resize(*read.length);
  if (bytes.size() > kValueBytesMax) return TooLarge("that part of " + path.string());
  return read.base64 == true ? absl::Base64Escape(bytes) : bytes;
}

Result<Observed> Access(const FsWrite& write, const fs::path& cwd, ForbiddenFiles forbidden) {
  std::string bytes;
  if (write.base64 && !absl::Base64Unescape(*write.base64, &bytes))
    return Error{ErrorCode::kInvalidArgument, "the bytes are not in base64"};
  const std::string& content = write.base64 ? bytes : write.text;
  if (content.size() > kValueBytesMax) return TooLarge("the text");
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, write.path));
  if (std::error_code missing; !write.if_version && fs::is_character_file(path, missing))
    return WriteToDevice(path, content);
  // As when it was read before the run was resumed.
  if (write.text.find(kSecretMask) != std::string::npos) {
    const auto original = ReadFile(path, kValueBytesMax, forbidden);
    if (original && original.value().find(kSecretMask) == std::string::npos)
      return Error{ErrorCode::kRefused, Concat(kSecretMask, " may stand for a secret in ",
                                               path.string(), ", which this would destroy")};
  }
  if (std::error_code ignored; write.if_version == 0)
    fs::create_directories(path.parent_path(), ignored);
  BOOST_OUTCOME_TRY(const Descriptor turn, HoldAtVersion(path, write.if_version));
  BOOST_OUTCOME_TRY(ReplaceFile(path, content, forbidden));
  return Observed();
}

Result<Observed> Access(const FsRemove& asked, const fs::path& cwd, ForbiddenFiles forbidden) {
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, asked.path));
  BOOST_OUTCOME_TRY(CheckIsNotForbidden(path, forbidden));
  BOOST_OUTCOME_TRY(const Descriptor turn, HoldAtVersion(path, asked.if_version));
  if (asked.if_version != 0 && std::remove(path.c_str()) != 0)
    return SystemError("cannot remove " + path.string(), errno);
  return Observed();
}

Result<Observed> Access(const FsRename& asked, const fs::path& cwd, ForbiddenFiles forbidden) {
  BOOST_OUTCOME_TRY(const auto paths, PrepareMove(cwd, asked.from, asked.to, forbidden));
  if (std::rename(paths.first.c_str(), paths.second.c_str()) != 0)
    return SystemError("cannot move " + paths.first.string(), errno);
  return Observed();
}

Result<Observed> Access(const FsCopy& asked, const fs::path& cwd, ForbiddenFiles forbidden) {
  BOOST_OUTCOME_TRY(const auto paths, PrepareMove(cwd, asked.from, asked.to, forbidden));
  std::error_code error;
  const auto time = fs::last_write_time(paths.first, error);
  if (!error) fs::copy_file(paths.first, paths.second, fs::copy_options::overwrite_existing, error);
  if (!error) fs::last_write_time(paths.second, time, error);
  if (error) return SystemError("cannot copy " + paths.first.string(), error.value());
  return Observed();
}

Result<bool> Access(const FsExists& exists, const fs::path& cwd, ForbiddenFiles) {
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, exists.path));
  std::error_code missing;
  return boost::outcome_v2::success(fs::exists(path, missing));
}

Result<FileInfo> Access(const FsStat& asked, const fs::path& cwd, ForbiddenFiles) {
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, asked.path));
  return Describe(path, /*follows_links=*/true);
}

Result<std::vector<FileInfo>> Access(const FsList& list, const fs::path& cwd, ForbiddenFiles) {
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, list.path.value_or("")));
  std::vector<FileInfo> entries;
  std::error_code error;
  for (fs::directory_iterator each(path, error), end; !error && each != end;
       each.increment(error)) {
    if (auto info = Describe(each->path(), /*follows_links=*/false))
      entries.push_back(std::move(info).value());
    if (entries.size() > kListedEntriesMax)
      return Error{ErrorCode::kTooLarge,
                   Concat(path.string(), " has more than ", kListedEntriesMax, " entries")};
  }
  if (error) return SystemError("cannot list " + path.string(), error.value());
  std::ranges::sort(entries, {}, &FileInfo::name);
  return entries;
}

Result<std::vector<FoundFile>> Access(const FsAncestors& search, const fs::path& cwd,
                                      ForbiddenFiles forbidden) {
  BOOST_OUTCOME_TRY(const fs::path start, Resolve(cwd, search.of.value_or("")));
  std::vector<FoundFile> found;
  fs::path folder;
  for (const fs::path& part : RealPath(start)) {
    folder /= part;
    if (part.empty() || (search.below && IsWithin(RealPath(cwd / *search.below), folder))) continue;
    for (const std::string& name : search.names) {
      if (std::error_code missing; !fs::is_regular_file(folder / name, missing)) continue;
      BOOST_OUTCOME_TRY(std::string content, ReadFile(folder / name, kValueBytesMax, forbidden));
      found.push_back({folder, name, std::move(content)});
    }
  }
  return found;
}

}  // namespace modrail::environments
