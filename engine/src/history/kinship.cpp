#include "engine/src/history/kinship.hpp"

#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"

namespace modrail::engine {
namespace {

// Nothing if its records may not name them all, since they are damaged or come from elsewhere.
Task<std::optional<std::vector<std::string>>> SubagentsSpawnedBy(EventStore& store,
                                                                 std::string id) {
  const Result<std::int64_t> imported_seq = co_await store.ImportedSeq(id);
  if (!imported_seq || imported_seq.value() > 0) co_return std::nullopt;
  std::vector<std::string> ids;
  bool has_transcript = false;  // One that joins a hook's session is not marked as imported.
  const Result<void> read = co_await ForEachRecord(store, id, 0, [&](const Record& record) {
    has_transcript = has_transcript || record.As<TranscriptImported>() != nullptr;
    const auto* spawned = record.As<AgentSpawned>();
    if (spawned != nullptr && spawned->parent_id == id) ids.push_back(spawned->agent_id);
  });
  co_return read && !has_transcript ? std::optional(std::move(ids)) : std::nullopt;
}

}  // namespace

Task<Result<Kinship>> Kinship::Read(EventStore& store) {
  Kinship kinship;
  BOOST_OUTCOME_CO_TRY(co_await kinship.Add(store, {}));
  co_return kinship;
}

Task<Result<Kinship>> Kinship::ReadAround(EventStore& store, std::string id) {
  Kinship kinship;
  std::set<std::string> seen{id};
  for (std::vector<std::string> open{id}; !open.empty();) {
    const std::string member = std::move(open.back());
    open.pop_back();
    BOOST_OUTCOME_CO_TRY(co_await kinship.Add(store, {.id = member}));
    if (!kinship.entries.contains(member)) continue;
    BOOST_OUTCOME_CO_TRY(co_await kinship.Add(store, {.parent_id = member}));
    const auto subagents = co_await SubagentsSpawnedBy(store, member);
    if (!subagents) co_return co_await Read(store);
    for (const std::string& subagent : *subagents) {
      if (seen.insert(subagent).second) open.push_back(subagent);
    }
  }
  if (const auto agent = kinship.agents_.find(id); agent != kinship.agents_.end()) {
    BOOST_OUTCOME_CO_TRY(co_await kinship.Add(store, {.id = agent->second.parent_id}));
  }
  co_return kinship;
}

Task<Result<void>> Kinship::Add(EventStore& store, SessionFilter filter) {
  BOOST_OUTCOME_CO_TRY(auto listed, co_await store.List(std::move(filter)));
  for (SessionEntry& entry : listed) {
    const std::string id = entry.id;
    if (entries.contains(id)) continue;
    // One that is too damaged to say counts as a session of its own.
    if (const auto agent = co_await LoadAgentIdentity(store, id); agent && agent.value()) {
      agents_[id] = *agent.value();
      children_.emplace(agent.value()->parent_id, id);
      Relate(id, agent.value()->parent_id);
    }
    if (entry.parent) Relate(id, entry.parent->session_id);
    entries.emplace(id, std::move(entry));
  }
  co_return Ok();
}

Result<void> Kinship::Check(const std::string& id) const {
  if (entries.contains(id)) return Ok();
  return Error{ErrorCode::kNotFound, Concat("the log has no session \"", id, "\"")};
}

const AgentIdentity* Kinship::AgentOf(const std::string& id) const {
  const auto found = agents_.find(id);
  return found != agents_.end() && entries.contains(found->second.parent_id) ? &found->second
                                                                             : nullptr;
}

std::set<std::string> Kinship::WithSubagents(const std::string& id) const {
  return Reach({id}, children_);
}

std::set<std::string> Kinship::WithRelatives(std::set<std::string> ids) const {
  return Reach(std::move(ids), relatives_);
}

std::string Kinship::OwnerOf(const RecordPlace& place) const {
  const SessionEntry* entry = &entries.at(place.session_id);
  while (entry->parent && place.seq <= entry->parent->seq)
    entry = &entries.at(entry->parent->session_id);
  return entry->id;
}

void Kinship::Relate(const std::string& one, const std::string& other) {
  relatives_.emplace(one, other);
  relatives_.emplace(other, one);
}

std::set<std::string> Kinship::Reach(std::set<std::string> ids, const Links& links) const {
  for (std::vector<std::string> open(ids.begin(), ids.end()); !open.empty();) {
    const auto [first, last] = links.equal_range(open.back());
    open.pop_back();
    for (auto link = first; link != last; ++link) {
      if (entries.contains(link->second) && ids.insert(link->second).second)
        open.push_back(link->second);
    }
  }
  return ids;
}

}  // namespace modrail::engine
