#pragma once

// The files that a script has named in `watchPaths`.

#include <filesystem>
#include <map>

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

class FileWatch {
 public:
  // They take the place of the earlier ones. Throws std::invalid_argument for what is no list of
  // paths, or too long a one.
  void Set(const Json& paths, const std::filesystem::path& cwd);

  // Waits for some to change, as an effect, and gives a `{file_path, event}` for each. The event is
  // "add", "change" or "unlink".
  Task<Json> AwaitChanges(Host& host);

 private:
  using Stamp = std::optional<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

  static Stamp StampOf(const std::string& path);
  Json TakeChanges();

  std::map<std::string, Stamp> stamps_;
};

}  // namespace modrail::mods::remote
