#include "snapshots/history/neighbours.hpp"

#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::snapshots {
namespace {

namespace fs = std::filesystem;

// Null if nobody else can reach its files.
const Place* SharedPlaceOf(const Ledger& ledger) {
  if (ledger.entries.empty()) return nullptr;
  const std::optional<Place>& place = ledger.entries.back().shot.place;
  return place && !place->is_a_copy() ? &*place : nullptr;
}

// The sessions at the top that were at work within that time, and whether each is open.
Task<std::map<std::string, bool>> SessionsAtWork(EventStore& store, std::int64_t first_ms,
                                                 std::int64_t last_ms) {
  std::map<std::string, bool> is_open;
  const auto sessions = (co_await store.List()).value();
  for (const SessionEntry& session : sessions) {
    if (!session.locked && session.updated_ms < first_ms) continue;
    const auto start = co_await store.Read(session.id, {.limit = 1});
    if (!start || start.value().empty() || start.value()[0].time_ms > last_ms) continue;
    const auto agent = co_await LoadAgentIdentity(store, session.id);
    is_open[agent && agent.value() ? agent.value()->root_id : session.id] |= session.locked;
  }
  co_return is_open;
}

// One step of another session, whose root may lie above or beneath this one's.
struct Rival {
  const std::string& session_id;
  const Step& step;
  fs::path root;
  bool is_running;

  bool Overlaps(const Step& own) const {
    // A fork has its parent's steps too, and a crash may have left a call open for days.
    if (step.author == Author::kPerson || step.is_unsure || step.at_us == own.at_us) return false;
    return (is_running || step.at_us > own.began_us) &&
           (step.rewind ? step.at_us : step.began_us) < own.at_us;
  }

  void Contest(const fs::path& own_root, Step& own) const {
    std::map<fs::path, const FileChange*> theirs;
    for (const FileChange& change : step.changes) theirs[root / change.path] = &change;
    std::erase_if(own.changes, [&](const FileChange& change) {
      const auto found = theirs.find(own_root / change.path);
      if (found == theirs.end() && !(is_running && IsWithin(own_root / change.path, root)))
        return false;
      if (found != theirs.end() && !step.is_command() && found->second->before == change.before &&
          found->second->after == change.after)
        return true;
      own.doubts.emplace(change.path,
                         Concat("it changed while the session ", session_id, " was at work too"));
      return false;
    });
  }
};

Task<> MindNeighbour(EventStore& store, const fs::path& stores, const std::string& id, bool is_open,
                     const Place& place, std::vector<Step>& steps) {
  Ledger ledger = co_await ReadLedger(store, id, Depth::kShots);
  const Place* other = SharedPlaceOf(ledger);
  if (other == nullptr || !(IsWithin(other->root, place.root) || IsWithin(place.root, other->root)))
    co_return;
  const Library library = co_await Library::OpenFor(stores, ledger);
  for (const Step& step : StepsOf(library.objects(), ledger)) {
    const Rival rival{id, step, other->root, is_open && step.is_unfinished && !step.rewind};
    for (Step& own : steps) {
      if (own.is_command() && !own.tree.empty() && rival.Overlaps(own))
        rival.Contest(place.root, own);
    }
  }
}

}  // namespace

Task<std::vector<std::string>> MindNeighbours(EventStore& store, fs::path stores,
                                              const Ledger& ledger, std::vector<Step>& steps) {
  std::vector<std::string> notes;
  std::set<std::int64_t> times_ms;
  for (const Step& step : steps) {
    if (step.is_command() && !step.tree.empty() && !step.changes.empty())
      times_ms.insert({step.began_us / 1000, step.at_us / 1000});
  }
  const Place* place = SharedPlaceOf(ledger);
  if (place == nullptr || times_ms.empty()) co_return notes;
  for (const auto& [id, is_open] :
       co_await SessionsAtWork(store, *times_ms.begin(), *times_ms.rbegin())) {
    try {
      if (id != ledger.session_id)
        co_await MindNeighbour(store, stores, id, is_open, *place, steps);
    } catch (const ResultError& error) {
      notes.push_back(
          Concat("Whether the session ", id, " worked here too is not known: ", error.what(), "."));
    }
  }
  co_return notes;
}

}  // namespace modrail::snapshots
