#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

// The approvals for which a script's hook on PermissionRequest is running. In Claude Code its
// `next` reaches only other hooks, so the person is asked after it, in a second pass down the
// chain.
class PutOffQuestions {
 public:
  enum class Stage {
    kHooks,      // The first pass.
    kUnsettled,  // It has come to where the person would be asked.
    kPerson,     // The second pass, which no hook hears again.
  };

  // Nothing, unless the question about this call is put off.
  static std::optional<Stage> StageOf(const Host& host, const std::string& tool_use_id) {
    const auto& stages = host.session().Shared<PutOffQuestions>()->stages_;
    const auto found = stages.find({host.session().id, tool_use_id});
    return found == stages.end() ? std::nullopt : std::optional(found->second);
  }

  static void Set(const SessionInfo& session, const std::string& tool_use_id,
                  std::optional<Stage> stage) {
    auto& stages = session.Shared<PutOffQuestions>()->stages_;
    stages.erase({session.id, tool_use_id});
    session.Shared<PutOffQuestions>()->updates_.erase({session.id, tool_use_id});
    if (stage) stages[{session.id, tool_use_id}] = *stage;
  }

  // Begins a second pass that asks nobody, and only brings the rules what a script has granted.
  static void Grant(const SessionInfo& session, const std::string& tool_use_id,
                    std::vector<Json> updates) {
    Set(session, tool_use_id, Stage::kPerson);
    session.Shared<PutOffQuestions>()->updates_[{session.id, tool_use_id}] = std::move(updates);
  }

  static std::vector<Json> GrantedWith(const SessionInfo& session, const std::string& tool_use_id) {
    const auto& updates = session.Shared<PutOffQuestions>()->updates_;
    const auto found = updates.find({session.id, tool_use_id});
    return found == updates.end() ? std::vector<Json>() : found->second;
  }

 private:
  std::map<std::pair<std::string, std::string>, std::vector<Json>> updates_;
  std::map<std::pair<std::string, std::string>, Stage> stages_;
};

}  // namespace modrail::mods
