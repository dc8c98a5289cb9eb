#include "snapshots/history/neighbours.hpp"

#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::snapshots {
namespace {

Task<std::optional<Neighbour>> NeighbourAt(EventStore& store, std::string id, bool is_open,
                                           const Place& place,
                                           const std::filesystem::path& stores) {
  Ledger ledger = co_await ReadLedger(store, id, Depth::kShots);
  const auto is_there = [&](const LedgerEntry& each) {
    const std::optional<Place>& other = each.shot.place;
    return other && !other->is_a_copy() && other->root == place.root && other->store == place.store;
  };
  if (ledger.entries.empty() || !is_there(ledger.entries.back())) co_return std::nullopt;
  const Library library = co_await Library::OpenFor(stores, ledger);
  Neighbour neighbour{std::move(id), StepsOf(library.objects(), ledger)};
  for (const Step& step : neighbour.steps) {
    if (is_open && step.is_unfinished && !step.rewind && !neighbour.busy_since_us)
      neighbour.busy_since_us = step.began_us;
  }
  co_return neighbour;
}

}  // namespace

Task<std::vector<Neighbour>> NeighboursOf(EventStore& store, std::string session_id, Place place,
                                          std::filesystem::path stores, std::int64_t since_us,
                                          std::vector<std::string>& notes) {
  std::map<std::string, bool> is_open;  // By the session at the top.
  const auto entries = (co_await store.List()).value();
  for (const SessionEntry& entry : entries) {
    if (place.is_a_copy() || (!entry.locked && entry.updated_ms < since_us / 1000)) continue;
    const auto agent = co_await LoadAgentIdentity(store, entry.id);
    is_open[agent && agent.value() ? agent.value()->root_id : entry.id] |= entry.locked;
  }
  is_open.erase(session_id);
  std::vector<Neighbour> neighbours;
  for (const auto& [id, locked] : is_open) {
    try {
      if (auto neighbour = co_await NeighbourAt(store, id, locked, place, stores))
        neighbours.push_back(std::move(*neighbour));
    } catch (const ResultError& error) {
      notes.push_back(
          Concat("Whether the session ", id, " worked here too is not known: ", error.what(), "."));
    }
  }
  co_return neighbours;
}

}  // namespace modrail::snapshots
