#pragma once

// What the words of a git command that only looks say about the files that it may print.

#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::rules {

struct GitCall {
  std::string subcommand;          // Empty unless it is one that can print files.
  std::vector<shell::Word> files;  // The words that may name one, from the current directory.

  bool prints_changes = false;
  bool ignores_index = false;
  bool has_unknown_option = false;     // Which may bring any file of any commit into view.
  std::vector<std::string> selection;  // The options that choose commits.
  std::vector<std::string> operands;   // Revisions, and paths that no "--" sets apart.
  std::vector<std::string> paths;      // With the "--" before them.

  // Whether only the repository can tell what it prints.
  bool needs_look() const { return prints_changes || subcommand == "show" || subcommand == "diff"; }
};

// `words` are expanded, and begin with git's name.
GitCall ReadGitCall(shell::Words words);

}  // namespace modrail::rules
