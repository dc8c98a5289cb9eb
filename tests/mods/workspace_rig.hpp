#pragma once

#include "modrail/mods/builtin.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {

class WorkspaceRig : public Rig {
 public:
  WorkspaceRig() { runner_options.builtin_mods.push_back(mods::Workspace()); }

  // What the model reads, after "error: " if the call failed.
  std::string Use(std::string tool, Json input) {
    const ToolResult result = Call(std::move(tool), std::move(input));
    return (result.is_error ? "error: " : "") + result.text();
  }
};

}  // namespace modrail::test
