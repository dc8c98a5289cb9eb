#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::mcp {

// Keeps a great number of tools out of one agent's requests until it has searched for them. They
// stay registered, so a call of one is judged as ever. What is loaded is the mod's state.
class ToolSearch : public std::enable_shared_from_this<ToolSearch> {
 public:
  struct Candidate {
    std::string name;
    std::string server;  // Empty if it is no server's.
    std::string description;
    std::optional<bool> loads_on_demand;  // Unless it is set, the number of such tools decides.
  };

  // Decides which of all the servers' tools wait, and which others do by the wish of a mod. If any
  // does, it gives the tool that finds them.
  Task<std::optional<Tool>> Arrange(Host& host, const std::vector<Candidate>& candidates);
  // Whether mods have placed tools otherwise since.
  bool IsStale(const Host& host) const { return host.session().roster->Deferrals() != deferrals_; }
  bool Waits(const std::string& tool) const { return waiting_.contains(tool); }
  // Loads what the batch has found or called. If that is anything new, the tools must be set again.
  Task<bool> Learn(Host& host, const PostToolBatch& batch);
  // Call it for each `tool.offer`. That is not raised here for a tool that the agent may not use or
  // that a rule denies, so no search finds those, and if the search is one, no tool waits.
  bool Withholds(const std::string& tool);

 private:
  ToolResult Search(const Json& input) const;
  std::vector<const Candidate*> Matches(const std::string& query) const;

  std::map<std::string, Candidate> waiting_;  // The loaded ones too.
  std::map<std::string, bool> deferrals_;     // See Roster.
  std::set<std::string> loaded_;
  std::set<std::string> usable_;
};

}  // namespace modrail::mods::mcp
