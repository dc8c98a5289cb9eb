#pragma once

#include <string>
#include <vector>

#include "environments/environment.hpp"
#include "modrail/base/async.hpp"

namespace modrail::mods::lsp {

struct FileChange {
  std::string path;
  bool is_gone = false;
};

// Finds the project's files that have changed behind the servers' backs. It passes over what git
// ignores, and gives up for good on a project that is too large to look through quickly.
class ProjectWatch {
 public:
  // Says that a command, or the user, may have changed any file.
  void Doubt() { is_in_doubt_ = true; }
  // What has changed since the last look, if there is a doubt. The first look finds nothing.
  Task<std::vector<FileChange>> Look(environments::Environment& environment, std::string root);

 private:
  Mutex turn_;
  std::string last_scan_;
  bool is_in_doubt_ = true;
  bool has_given_up_ = false;
};

}  // namespace modrail::mods::lsp
