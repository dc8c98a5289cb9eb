#include "engine/src/replay/family.hpp"

#include "modrail/engine/history.hpp"

namespace modrail::engine {
namespace {

using SpawnsById = std::map<std::string, AgentSpawned>;

// Those that may have worked during `part`. A fork leaves its parent's subagents alone.
SpawnsById SubagentsOf(const TapedOpening& part) {
  SpawnsById spawns;
  const auto add = [&](const AgentSpawned& spawned) {
    if (spawned.parent_id == part.options.session_id) spawns.emplace(spawned.agent_id, spawned);
  };
  for (const auto& [key, agent] : part.truth.agents) {
    if (!agent.result) add(agent.spawned);
  }
  for (const Record& record : part.records) {
    if (const auto* spawned = record.As<AgentSpawned>()) add(*spawned);
  }
  return spawns;
}

// Each ends where an erasure has changed what it was made from.
Task<Result<std::vector<TapedOpening>>> LoadPartsOf(EventStore& store, AgentSpawned spawned,
                                                    std::int64_t root_opening) {
  std::vector<TapedOpening> parts;
  SessionState truth;
  bool is_within = false;
  std::int64_t erased_ms = 0;
  const auto take = [&](const Record& record) {
    if (const auto* opened = record.As<SessionOpened>()) {
      is_within =
          opened->root_opening == root_opening && record.family_seq && record.time_ms >= erased_ms;
      if (is_within)
        parts.push_back(
            {{.session_id = spawned.agent_id, .parent = ParentLink{nullptr, spawned}}, truth});
    }
    erased_ms = std::max(erased_ms, record.erased_ms.value_or(0));
    // A later descent belongs to no opening, as the first does.
    is_within = is_within && !record.erased_ms && record.As<SessionDescended>() == nullptr;
    if (is_within) parts.back().records.push_back(record);
    Evolve(truth, record);
  };
  const Result<void> read = co_await ForEachRecord(store, spawned.agent_id, 0, take);
  // A subagent that never began has no session.
  if (!read && read.error().code != ErrorCode::kNotFound) co_return read.error();
  std::erase_if(parts, [](const TapedOpening& part) { return part.records.empty(); });
  co_return parts;
}

}  // namespace

Task<Result<std::vector<TapedOpening>>> LoadSubagentParts(EventStore& store,
                                                          const TapedOpening& root) {
  std::vector<TapedOpening> parts;
  const auto is_numbered = [](const Record& record) { return record.family_seq.has_value(); };
  if (root.options.parent || std::ranges::none_of(root.records, is_numbered)) co_return parts;
  std::set<std::string> loaded{root.options.session_id};  // An imported file might hold a cycle.
  for (SpawnsById due = SubagentsOf(root); !due.empty();) {
    const AgentSpawned spawned = std::move(due.extract(due.begin()).mapped());
    if (!loaded.insert(spawned.agent_id).second) continue;
    BOOST_OUTCOME_CO_TRY(auto own, co_await LoadPartsOf(store, spawned, root.truth.openings + 1));
    for (TapedOpening& part : own) {
      due.merge(SubagentsOf(part));
      parts.push_back(std::move(part));
    }
  }
  std::ranges::sort(parts, {}, [](const TapedOpening& part) { return part.records[0].family_seq; });
  co_return parts;
}

std::vector<Record> CutAtFirstGap(std::vector<TapedOpening>& parts) {
  std::set<std::int64_t> numbers;
  for (const TapedOpening& part : parts) {
    for (const Record& record : part.records) {
      if (record.family_seq) numbers.insert(*record.family_seq);
    }
  }
  std::int64_t gap = 1;
  while (numbers.contains(gap)) ++gap;
  std::vector<Record> taken;
  for (TapedOpening& part : parts) {
    const auto first = std::ranges::find_if(
        part.records, [gap](const Record& record) { return record.family_seq > gap; });
    if (&part == &parts.front())
      taken.assign(std::make_move_iterator(first), std::make_move_iterator(part.records.end()));
    part.records.erase(first, part.records.end());
  }
  // They are in order, so the empty ones are the last.
  while (parts.size() > 1 && parts.back().records.empty()) parts.pop_back();
  return taken;
}

}  // namespace modrail::engine
