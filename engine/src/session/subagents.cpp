#include "engine/src/session/subagents.hpp"

#include "modrail/base/codec.hpp"

namespace modrail::engine {
namespace {

constexpr std::chrono::milliseconds kStartTick{5};
// The one who waits may be a handler that the subagent's start waits for in turn.
constexpr int kStartTicksMax = 1000;

std::optional<double> Sum(std::optional<double> left, std::optional<double> right) {
  return left && right ? std::optional(*left + *right) : std::nullopt;
}

std::optional<double> OwnCost(const SessionState& state) {
  if (!state.run) return 0.0;
  return state.run->cost_known ? std::optional(state.run->cost_usd) : std::nullopt;
}

// A tool that starts one does so for the model.
std::optional<std::string> SpawnerOf(const AgentSpawned& spawned) {
  if (spawned.spawned_by) return spawned.spawned_by;
  const Key key(spawned.key);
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

// One that was to go on may still stand at the end of its last run, which has been counted.
Task<bool> HasBegun(EventStore& store, AgentSpawned spawned) {
  if (!spawned.run) co_return true;
  const Result<SessionState> state = co_await LoadSession(store, spawned.agent_id);
  co_return !state || state.value().runs >= *spawned.run;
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

std::shared_ptr<void> Subagents::Expect(AgentSpawned planned) {
  const std::string id = planned.agent_id;
  expected_[id] = std::move(planned);
  return {this, [this, id](void*) { expected_.erase(id); }};
}

std::shared_ptr<void> Subagents::KeepRun(std::function<void()> on_release) {
  ++keepers_;
  return {this, [this, on_release = std::move(on_release)](void*) {
            --keepers_;
            on_release();
          }};
}

bool Subagents::HasWorkInBackground() const {
  return keepers_ > 0 ||
         std::ranges::any_of(background_, [](const auto& each) { return each.second.is_at_work; });
}

std::string Subagents::IdOf(const std::string& name) const {
  AgentInfo latest{name};
  for (AgentInfo& agent : Describe()) {
    if (agent.id == name) return name;  // No name can take an id's place.
    if (agent.name == name && agent.started_ms >= latest.started_ms) latest = std::move(agent);
  }
  return latest.id;
}

const Subagents* Subagents::Find(const std::string& id) const {
  for (const auto& [own, child] : at_work_) {
    if (own == id) return child;
    if (const Subagents* beneath = child == nullptr ? nullptr : child->Find(id)) return beneath;
  }
  return nullptr;
}

bool Subagents::IsStarting(const std::string& id) const {
  return std::ranges::any_of(at_work_, [&id](const auto& each) {
    const Subagents* child = each.second;
    if (each.first == id) return child == nullptr || !child->state_.run;
    return child != nullptr && child->IsStarting(id);
  });
}

Task<> Subagents::AwaitStored(std::string id) const {
  for (int tick = 0; tick < kStartTicksMax && IsStarting(id); ++tick)
    co_await journal_.clock().Sleep(kStartTick);
  const Subagents* child = Find(id);
  if (child == nullptr) co_return;
  const std::shared_ptr<Journal> journal = child->journal_.shared_from_this();
  (void)co_await journal->Commit();
}

// A leg that is null may be closing.
bool Subagents::IsEnding(const std::string& id) const {
  return std::ranges::any_of(at_work_, [&id](const auto& each) {
    const Subagents* child = each.second;
    if (each.first != id) return child != nullptr && child->IsEnding(id);
    return child == nullptr || (child->ending && !child->reads_on) || !child->state_.run_open() ||
           child->state_.run->progress.cancelling;
  });
}

Task<bool> Subagents::AwaitSettled(std::string id) const {
  for (int tick = 0; tick < kStartTicksMax && IsEnding(id); ++tick)
    co_await journal_.clock().Sleep(kStartTick);
  co_await AwaitStored(id);
  co_return Find(id) != nullptr || at_work_.contains(id);
}

AgentInfo Subagents::InfoOf(const AgentState& agent) const {
  const AgentSpawned& spawned = agent.spawned;
  const auto live = at_work_.find(spawned.agent_id);
  const auto job = background_.find(spawned.key);
  RunStatus status = RunStatus::kSuspended;
  if (live != at_work_.end() || expected_.contains(spawned.agent_id) ||
      (job != background_.end() && job->second.is_at_work))
    status = RunStatus::kRunning;
  if (live != at_work_.end() && live->second != nullptr && live->second->ending)
    status = live->second->ending->status;
  AgentInfo info{.id = spawned.agent_id,
                 .type = spawned.type,
                 .status = std::string(EnumName(agent.result ? agent.result->status : status)),
                 .model = spawned.model,
                 .description = spawned.description,
                 .parent_id = id_,
                 .started_ms = agent.started_ms,
                 .spawned_by = SpawnerOf(spawned),
                 .effort = spawned.effort,
                 .name = spawned.name,
                 .cwd = spawned.cwd};
  if (spawned.guards) info.guards = true;
  if (!agent.result) return info;
  info.usage = agent.result->usage;
  info.cost_usd = agent.result->cost_usd;
  return info;
}

std::vector<AgentInfo> Subagents::Describe() const {
  std::vector<AgentInfo> agents{{id_, state_.agent ? state_.agent->type : "main",
                                 state_.run_open() ? "running" : "idle", state_.settings.model}};
  if (state_.agent) agents.front().parent_id = state_.agent->parent_id;
  // One that has gone on after its end is listed by its latest run alone.
  std::map<std::string, std::optional<std::int64_t>> latest;
  for (const auto& [key, agent] : state_.agents)
    latest[agent.spawned.agent_id] = std::max(latest[agent.spawned.agent_id], agent.spawned.run);
  for (const auto& [id, planned] : expected_) latest[id] = planned.run;
  for (const auto& [key, agent] : state_.agents) {
    if (agent.spawned.run == latest[agent.spawned.agent_id]) agents.push_back(InfoOf(agent));
  }
  for (const auto& [id, planned] : expected_) {
    agents.push_back(InfoOf({planned}));
    agents.back().started_ms = journal_.clock().NowMs();
  }
  for (const auto& [id, child] : at_work_) {
    if (child == nullptr) continue;
    const std::vector<AgentInfo> beneath = child->Describe();
    agents.insert(agents.end(), beneath.begin() + 1, beneath.end());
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
    const auto job = background_.find(key);
    if (job != background_.end() && job->second.is_at_work) continue;
    if (!agent.result && !at_work_.contains(agent.spawned.agent_id) &&
        (run_ends || agent.spawned.background != true))
      orphans.push_back(agent.spawned);
  }
  for (const AgentSpawned& orphan : orphans) {
    RunResult result = Lost(orphan.agent_id, RunStatus::kCancelled,
                            {ErrorCode::kCancelled, "its parent went on without it"});
    // A fork leaves its parent's subagents alone.
    if (orphan.parent_id == id_ && !journal_.failure() &&
        co_await HasBegun(journal_.store(), orphan)) {
      if (auto ended = co_await cancel_(orphan.agent_id)) result = std::move(ended).value();
    }
    journal_.Write(AgentFinished{orphan.key, std::move(result), true});
  }
}

}  // namespace modrail::engine
