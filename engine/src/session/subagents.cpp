#include "engine/src/session/subagents.hpp"

#include "modrail/base/codec.hpp"

namespace modrail::engine {
namespace {

std::optional<double> Sum(std::optional<double> left, std::optional<double> right) {
  return left && right ? std::optional(*left + *right) : std::nullopt;
}

std::optional<double> OwnCost(const SessionState& state) {
  if (!state.run) return 0.0;
  return state.run->cost_known ? std::optional(state.run->cost_usd) : std::nullopt;
}

// A tool that starts one does so for the model.
std::optional<std::string> SpawnerOf(Key key) {
  const auto handler = key.handler();
  if (!handler || key.is_within_tool()) return std::nullopt;
  return std::string(handler->mod);
}

Task<std::optional<double>> StoredCost(EventStore& store, std::string session_id) {
  const Result<SessionState> state = co_await LoadSession(store, session_id);
  if (!state) co_return 0.0;  // It has not begun, or is damaged and will not go on.
  std::optional<double> cost = OwnCost(state.value());
  for (const std::string& child : OpenAgents(session_id, state.value()))
    cost = Sum(cost, co_await StoredCost(store, child));
  co_return cost;
}

}  // namespace

RunResult Lost(const std::string& id, RunStatus status, Error error) {
  return {.session_id = id, .status = status, .cost_usd = 0.0, .error = std::move(error)};
}

std::shared_ptr<void> Subagents::Enter(const std::string& id) {
  at_work_[id] = nullptr;
  return {nullptr, [this, id](void*) { at_work_.erase(id); }};
}

int Subagents::CountAtWork() const {
  int count = 0;
  for (const auto& [id, child] : at_work_)
    count += 1 + (child == nullptr ? 0 : child->CountAtWork());
  return count;
}

std::vector<AgentInfo> Subagents::Describe() const {
  std::vector<AgentInfo> agents{{id_, state_.agent ? state_.agent->type : "main",
                                 state_.run_open() ? "running" : "idle", state_.settings.model}};
  if (state_.agent) agents.front().parent_id = state_.agent->parent_id;
  for (const auto& [key, agent] : state_.agents) {
    const AgentSpawned& spawned = agent.spawned;
    const RunStatus open =
        at_work_.contains(spawned.agent_id) ? RunStatus::kRunning : RunStatus::kSuspended;
    agents.push_back({spawned.agent_id, spawned.type,
                      std::string(EnumName(agent.result ? agent.result->status : open)),
                      spawned.model, spawned.description, id_, agent.started_ms, SpawnerOf(key),
                      spawned.effort});
    if (!agent.result) continue;
    agents.back().usage = agent.result->usage;
    agents.back().cost_usd = agent.result->cost_usd;
  }
  return agents;
}

Task<> Subagents::LoadCosts() {
  for (const std::string& id : OpenAgents(id_, state_)) {
    const std::optional<double> cost = co_await StoredCost(journal_.store(), id);
    costs_[id] = cost;
  }
}

std::optional<double> Subagents::CostOfTree() const {
  std::optional<double> cost = OwnCost(state_);
  for (const std::string& id : OpenAgents(id_, state_)) {
    if (const auto live = at_work_.find(id); live != at_work_.end() && live->second != nullptr) {
      cost = Sum(cost, live->second->CostOfTree());
    } else if (const auto stored = costs_.find(id); stored != costs_.end()) {
      cost = Sum(cost, stored->second);
    }
  }
  return cost;
}

Task<> Subagents::EndOrphans(bool run_ends) {
  std::vector<AgentSpawned> orphans;
  for (const auto& [key, agent] : state_.agents) {
    if (!agent.result && !at_work_.contains(agent.spawned.agent_id) &&
        (run_ends || agent.spawned.background != true))
      orphans.push_back(agent.spawned);
  }
  for (const AgentSpawned& orphan : orphans) {
    RunResult result = Lost(orphan.agent_id, RunStatus::kCancelled,
                            {ErrorCode::kCancelled, "its parent went on without it"});
    // A fork leaves its parent's subagents alone.
    if (orphan.parent_id == id_ && !journal_.failure()) {
      if (auto ended = co_await cancel_(orphan.agent_id)) result = std::move(ended).value();
    }
    journal_.Write(AgentFinished{orphan.key, std::move(result), true});
  }
}

}  // namespace modrail::engine
