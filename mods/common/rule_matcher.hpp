#pragma once

// Rules such as Bash(git push *), as the matcher of a mod's handler.

#include <filesystem>
#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "rules/rule.hpp"

namespace modrail::mods {

// It selects as a hook's `if` does, but by the call's text alone. So it needs no record, and says
// the same in a replay.
class RuleMatcher {
 public:
  // The error names the rule that is bad or can never match, and says how to write it.
  static Result<RuleMatcher> Parse(const std::vector<std::string>& texts,
                                   const std::filesystem::path& root);

  // Whether it selects any call of the tool.
  bool TakesTool(const std::string& tool) const;
  // The same as a test of the field "tool", which the bus makes by itself.
  FieldTest ToolTest() const;

  // `fields` are the event's, and have "tool" and "input". `session` is the one that raised it.
  bool Selects(const Json& fields, const std::filesystem::path& cwd,
               const SessionInfo& session) const;

 private:
  std::vector<rules::Rule> rules_;
};

}  // namespace modrail::mods
