#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/kernel/handler.hpp"

namespace modrail {

// Whose a session's tool is.
struct ToolStanding {
  std::string mod;
  bool gives_way = false;  // As in Tool.
  bool read_only = false;
  bool is_of_session = false;
};

// What the mods of one opening have registered by now. Asking is no event and leaves no record. Ask
// on the runner's executor. Once the session has closed, it knows of nothing.
class Roster {
 public:
  virtual ~Roster() = default;

  virtual std::optional<Tier> TierOf(const std::string& /*mod*/) const { return std::nullopt; }
  virtual std::optional<ToolStanding> FindTool(const std::string& /*name*/) const {
    return std::nullopt;
  }
  // Whether a subagent's `disallowed_tools`, or those of one above it, name this tool.
  virtual bool Disallows(const std::string& /*tool*/) const { return false; }
  // The tools of which a handler of tool.describe has said whether they are deferred.
  virtual std::map<std::string, bool> Deferrals() const { return {}; }
  // A tool's own description, or an empty one.
  virtual std::string DescriptionOf(const std::string& /*tool*/) const { return {}; }
  // The names of the providers of models.
  virtual std::vector<std::string> Providers() const { return {}; }
};

}  // namespace modrail
