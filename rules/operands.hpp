#pragma once

// What the programs that modrail knows do with the paths among their words. It touches no file.

#include <optional>
#include <string>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::rules {

enum class Use {
  kRead,
  kList,   // Only its name and size, or the names within it.
  kMatch,  // The folder in which the shell looks for a pattern's matches.
  kWrite,
  kEnter,
  kRemove,
};

// How a program goes through all that lies beneath a folder.
struct FolderWalk {
  struct Filter {
    std::string glob;
    bool includes = false;
  };
  bool follows_links = false;
  bool prints_binary = false;
  std::vector<Filter> files;  // As grep's --include and --exclude, in their order.
  std::vector<std::string> skipped_folders;

  bool ReadsFile(const std::string& name) const;
  bool EntersFolder(const std::string& name) const;
};

struct Operand {
  shell::Word word;
  Use use = Use::kRead;
  std::optional<FolderWalk> walk;
  std::optional<shell::Word> arrives_in;  // If that is a folder, under its own name.
};

struct Operands {
  std::vector<Operand> paths;
  bool is_open = false;  // Whether it may read more than these, as by a list in a file.
};

// `words` are expanded, and not empty.
Operands OperandsOf(shell::Words words);

}  // namespace modrail::rules
