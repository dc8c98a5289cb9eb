#include "environments/files/host_files.hpp"

#include <absl/strings/escaping.h>
#include <sys/stat.h>

#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSlicedFileBytesMax = 256 * 1024 * 1024;
constexpr std::size_t kListedEntriesMax = 50'000;

Result<fs::path> Resolve(const fs::path& cwd, const std::string& path) {
  if (path.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument, "the path holds a NUL character"};
  return cwd / path;
}

Result<FileInfo> Describe(const fs::path& path, bool follows_links) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0)
    return SystemError("cannot look at " + path.string(), errno);
  FileInfo info{.name = path.filename(), .is_link = S_ISLNK(status.st_mode)};
  if (follows_links && stat(path.c_str(), &status) != 0)
    return SystemError("cannot follow " + path.string(), errno);
  if (S_ISDIR(status.st_mode)) info.kind = FileKind::kDir;
  if (S_ISREG(status.st_mode)) {
    info.kind = FileKind::kFile;
    info.size = status.st_size;
  }
  if (follows_links || info.kind == FileKind::kFile)
    info.mtime_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000;
  if (follows_links) info.real_path = RealPath(path);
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
  if (write.text.size() > kValueBytesMax) return TooLarge("the text");
  BOOST_OUTCOME_TRY(const fs::path path, Resolve(cwd, write.path));
  // As when it was read before the run was resumed.
  if (write.text.find(kSecretMask) != std::string::npos) {
    const auto original = ReadFile(path, kValueBytesMax, forbidden);
    if (original && original.value().find(kSecretMask) == std::string::npos)
      return Error{ErrorCode::kRefused, Concat(kSecretMask, " may stand for a secret in ",
                                               path.string(), ", which this would destroy")};
  }
  BOOST_OUTCOME_TRY(ReplaceFile(path, write.text, forbidden));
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
