#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "rules/shell/expansion.hpp"

namespace modrail::shell {

// All that a variable may hold. Never empty.
using Choices = std::shared_ptr<const std::vector<Value>>;

// What is known of a shell at one place in a script, however that place was reached.
struct Knowledge {
  // Among the directories, for one that is not known.
  static constexpr const char* kLost = "";

  std::map<std::string, Choices> variables;  // Any other may hold anything.
  std::set<std::string> directories;         // Where the shell may be.
  // Set once an assignment may not mean what it says, as after `declare -n` or a change of IFS.
  bool blind = false;

  // Takes note of what the variable may hold, or forgets it if that cannot be relied on.
  void Set(const std::string& name, std::vector<Value> values);
  void Forget(const std::string& name);
  // Forgets all variables but HOME.
  void ForgetAll();
  void GoBlind();
  void AddDirectory(std::string directory);

  // Makes this hold for the place where its own way meets that of `other`.
  void Merge(const Knowledge& other);
  // The same for the start of a loop, whose body led to `end`. It gives up on whatever changed, so
  // that a few rounds settle it, and says whether there was any such thing.
  bool Widen(const Knowledge& end);

  std::size_t size() const { return variables.size() + directories.size(); }
};

}  // namespace modrail::shell
