#include "environments/files/sighting.hpp"

#include <sys/stat.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

// By its ctime, which unlike the mtime also moves when an older file is put in its place.
bool WasChangedAfter(const std::filesystem::path& path, std::int64_t time_ms) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 &&
         status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1'000'000 > time_ms;
}

}  // namespace

Sighting SightingOf(std::string_view content) { return {ShortDigest({content})}; }

Sighting AfterReading(const std::optional<Sighting>& before, std::string_view content,
                      std::int64_t first, std::optional<std::int64_t> next) {
  Sighting now = SightingOf(content);
  if (!before) return now;
  if (before->digest == now.digest && !before->unread_line) return *before;
  const std::int64_t unread = before->digest == now.digest ? before->unread_line.value_or(1) : 1;
  if (first > unread) {
    now.unread_line = unread;
  } else if (next) {
    now.unread_line = std::max(unread, *next);
  }
  return now;
}

std::optional<std::string> Knowledge::WhyStale(const std::filesystem::path& path,
                                               std::string_view content) const {
  if (!sighting) {
    if (content.empty() || !session_start_ms || !WasChangedAfter(path, *session_start_ms))
      return std::nullopt;
    return "it has changed during this session, and has not been read since. Read it first";
  }
  if (sighting->digest != SightingOf(content).digest)
    return "it has changed since it was last read or written. Read it again first";
  if (is_on_its_way)
    return "it has changed, and this call was made before that was seen. Look at the Read's result "
           "first";
  if (!sighting->unread_line) return std::nullopt;
  return Concat("it has changed, and only a part has been read again. Read it from line ",
                *sighting->unread_line, " on first");
}

}  // namespace modrail::environments
