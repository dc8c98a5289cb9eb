#pragma once

// Which paths a snapshot leaves out by rule. It blocks.

#include <sys/stat.h>

#include <map>
#include <set>

#include "environments/files/ignore_rules.hpp"
#include "environments/states/file_state.hpp"
#include "rules/rule.hpp"

namespace modrail::environments {

// The ignore rules that hold in one folder. It refers to those of the folder above.
struct IgnoreScope {
  const IgnoreScope* outer = nullptr;
  std::shared_ptr<const std::vector<IgnoreRule>> rules;
  std::uint64_t digest = 1;  // Changes with any rule of its own or from above.
  bool is_ignored = false;   // The folder is entered only for files that the repository tracks.
};

class Exclusions {
 public:
  // `hidden` are absolute, and `tracked` are measured from `top`, which is a real path. The rules
  // `ignored_everywhere` hold in each repository.
  Exclusions(std::filesystem::path top, const std::vector<std::string>& hidden,
             const std::vector<rules::Rule>& denied, std::vector<std::string> tracked,
             std::string ignored_everywhere);

  // What holds in `top` from the repository around it. It is read again at each call, and so
  // are the worktrees.
  IgnoreScope AroundTop();
  // `outer` with the rules of `file`, which hold beneath `folder`.
  IgnoreScope With(const IgnoreScope& outer, const std::filesystem::path& folder,
                   const std::filesystem::path& file, const std::string& earlier_rules = "");
  // A repository takes no rule from those around it.
  IgnoreScope OfRepository(const std::filesystem::path& folder);

  bool Denies(const std::string& path, const struct stat& status) const;
  static bool Ignores(const IgnoreScope& scope, std::string_view path, bool is_folder);
  // Whether the repository tracks the path, or one beneath it.
  bool IsTracked(std::string_view path, bool is_folder) const;

 private:
  struct Parsed {
    std::uint64_t digest = 0;
    std::shared_ptr<const std::vector<IgnoreRule>> rules;
  };

  std::filesystem::path top_;
  rules::Worktrees worktrees_;
  std::vector<std::filesystem::path> hidden_;
  std::set<std::pair<dev_t, ino_t>> hidden_files_;  // Under any other name too.
  std::vector<std::pair<rules::Rule, std::vector<std::filesystem::path>>>
      denied_;                        // With its tops.
  std::vector<std::string> tracked_;  // In order.
  std::string ignored_everywhere_;
  std::map<std::string, Parsed> parsed_;  // By folder and file.
};

}  // namespace modrail::environments
