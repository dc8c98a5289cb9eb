#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "modrail/mods/mod_file.hpp"

namespace modrail::cli {

// Notices that a script mod was saved, or a file that it imports by a relative name.
class ModWatch {
 public:
  // From now on it watches these, as they are now. Shared objects cannot be loaded again.
  void Reset(const std::vector<mods::ModFile>& files);

  bool empty() const { return watched_.empty(); }
  // The mods that have changed since Reset.
  std::vector<mods::ModFile> Changed() const;
  // Returns once one has, and the saving has paused.
  Task<> AwaitChange() const;

 private:
  using Stamps = std::map<std::filesystem::path, std::filesystem::file_time_type>;

  std::vector<std::pair<mods::ModFile, Stamps>> watched_;
};

}  // namespace modrail::cli
