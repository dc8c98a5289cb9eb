#pragma once

// The commands and skills that one session knows.

#include <deque>
#include <set>

#include "mods/commands/commands.hpp"

namespace modrail::mods::commands {

class Catalogue {
 public:
  Catalogue(std::shared_ptr<const Setup> setup, int edition);

  // They live as long as the catalogue.
  const std::vector<const SlashCommand*>& all() const { return all_; }

  // Null if there is none. A name without its plugin or folders will do while it fits only one.
  Result<const SlashCommand*> Find(const std::string& name) const;

  // Adds the skills of a folder within the project, and gives them. One whose name is taken is
  // called "FOLDER:NAME".
  std::vector<const SlashCommand*> AddFolder(const std::filesystem::path& root,
                                             const std::string& folder);

  // A line for each that the model may use. Descriptions are cut to fit the budget; names never
  // are.
  std::string Listing(const std::vector<const SlashCommand*>& chosen) const;

 private:
  std::shared_ptr<const Setup> setup_;
  std::deque<SlashCommand> nested_;
  std::vector<const SlashCommand*> all_;
};

}  // namespace modrail::mods::commands
