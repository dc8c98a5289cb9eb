#include "snapshots/history/ledger.hpp"

#include <re2/re2.h>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/inspect.hpp"
#include "snapshots/sorting.hpp"
#include "snapshots/store.hpp"

namespace modrail::snapshots {
namespace {

// An erasure may have changed it, and an export may come from anyone.
void Mend(Shot& shot) {
  static const RE2 id("[0-9a-f]{40}");
  static const RE2 fingerprint("[0-9a-f]+");
  if (shot.place &&
      (!IsStoreName(shot.place->store) || !RE2::FullMatch(shot.place->fingerprint, fingerprint)))
    shot.place.reset();
  if (shot.tree && shot.place && RE2::FullMatch(*shot.tree, id)) return;
  shot.tree.reset();
  if (!shot.missing) shot.missing = "its record was erased";
}

// Empty if it has none.
std::string LastTreeOf(const CallStory& call) {
  std::string tree;
  for (const Record& record : call.records) {
    const auto* effect = record.As<EffectFinished>();
    if (effect != nullptr && effect->kind == kTakeEffect && effect->value.contains("tree"))
      tree = StringMember(effect->value, "tree");
  }
  return tree;
}

// Takes one session's records in order.
class SessionReader {
 public:
  SessionReader(std::string id, std::int64_t imported_seq, Depth depth, Ledger& ledger)
      : id_(std::move(id)),
        owner_(id_),
        imported_seq_(imported_seq),
        depth_(depth),
        ledger_(ledger) {}

  Task<Result<void>> Read(EventStore& store) {
    RecordQuery query;
    if (depth_ == Depth::kShots) {
      for (const std::string_view type :
           {SessionOpened::kType, EffectFinished::kType, ModRecorded::kType, AgentSpawned::kType,
            AgentFinished::kType})
        query.types.emplace_back(type);
    }
    for (;;) {
      BOOST_OUTCOME_CO_TRY(const auto page, co_await store.Read(id_, query));
      if (page.empty()) break;
      for (const StoredRecord& stored : page) {
        BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
        Add(record);
      }
      query.after_seq = page.back().seq;
    }
    for (const CallStory& call : tracker_.Take(/*all=*/true)) AddCall(call);
    co_return Ok();
  }

  std::vector<AgentSpawned> agents;

 private:
  void Add(const Record& record) {
    const Position here{id_, record.seq, record.time_ms};
    const bool is_root = id_ == ledger_.session_id;
    if (const auto* opened = record.As<SessionOpened>()) {
      if (!opened->session_id.empty()) owner_ = opened->session_id;
      if (is_root) ledger_.root = opened->settings.root;
    }
    if (const auto* started = record.As<RunStarted>(); started != nullptr && is_root)
      ledger_.runs.push_back({here, started->prompt});
    if (const auto* finished = record.As<ToolFinished>()) ends_[finished->tool_use_id] = here;
    AddAgent(record);
    AddShot(record, here);
    if (depth_ == Depth::kShots) return;
    tracker_.Add(record);
    for (const CallStory& call : tracker_.Take()) AddCall(call);
  }

  // What a parent's subagent did after the fork is not the fork's.
  void AddAgent(const Record& record) {
    if (const auto* spawned = record.As<AgentSpawned>()) {
      if (spawned->parent_id == id_) agents.push_back(*spawned);
      if (spawned->parent_id != id_) inherited_[spawned->key] = *spawned;
    } else if (const auto* finished = record.As<AgentFinished>()) {
      if (auto inherited = inherited_.extract(finished->key)) agents.push_back(inherited.mapped());
    }
  }

  void AddShot(const Record& record, const Position& here) {
    LedgerEntry entry{here, owner_};
    entry.is_imported = record.seq <= imported_seq_;
    const auto* effect = record.As<EffectFinished>();
    const auto* own = record.As<ModRecorded>();
    const Json* shot = nullptr;
    if (effect != nullptr && effect->mod == kSnapshotsMod && effect->kind == kTakeEffect) {
      shot = &effect->value;
    } else if (own != nullptr && own->mod == kSnapshotsMod) {
      entry.ends_rewind = own->name == kRewoundRecord;
      shot = entry.ends_rewind ? &own->data : &Member(own->data, "before");
      if (auto intent = FromJson<RewindIntent>(own->data);
          intent && !entry.ends_rewind && !record.erased_ms)
        entry.rewind = std::move(intent).value();
    }
    if (shot == nullptr) return;
    const auto decoded = FromJson<Shot>(*shot);
    entry.shot = decoded ? decoded.value() : Shot{.at_us = record.time_ms * 1000};
    if (!entry.shot.place) entry.shot.place = place_;
    Mend(entry.shot);
    if (entry.shot.place) place_ = entry.shot.place;
    const auto end = ends_.extract(entry.shot.call.value_or(""));
    if (end && entry.shot.is_after) entry.position = end.mapped();
    ledger_.entries.push_back(std::move(entry));
  }

  void AddCall(const CallStory& call) {
    for (const CallStory& nested : call.calls) AddCall(nested);
    ends_.erase(call.tool_use_id);
    const bool edits = call.tool == "Write" || call.tool == "Edit" || call.tool == "MultiEdit";
    if (!call.outcome || !call.outcome->result || call.records.empty() ||
        !(edits ? call.outcome->ok() : call.tool == "Bash"))
      return;
    // A call that the hook has seen may be in an imported transcript too.
    const bool is_hooked = call.records.front().As<EventRaised>() != nullptr;
    if (was_hooked_.emplace(call.tool_use_id, is_hooked).first->second != is_hooked) return;
    const auto end = std::ranges::find_if(call.records, &Record::As<ToolFinished>);
    const Record& last = end == call.records.end() ? call.records.back() : *end;
    RecordedEdit edit{{id_, last.seq, last.time_ms}, owner_, call.tool_use_id, call.tool};
    if (edits) {
      edit.input = call.final_input.value_or(call.input);
      edit.path = (std::filesystem::path(call.cwd) / StringMember(edit.input, "file_path"))
                      .lexically_normal();
      edit.result = *call.outcome->result;
    }
    ledger_.covered_edits.emplace_back(LastTreeOf(call), std::move(edit));
  }

  std::string id_;
  std::string owner_;
  std::int64_t imported_seq_;
  Depth depth_;
  Ledger& ledger_;
  CallTracker tracker_;
  std::map<std::string, bool> was_hooked_;  // By call: whether its first story was the hook's.
  std::optional<Place> place_;
  std::map<std::string, Position> ends_;           // By call.
  std::map<std::string, AgentSpawned> inherited_;  // By key.
};

}  // namespace

std::vector<std::string> TreesOf(const LedgerEntry& entry) {
  if (!entry.shot.tree) return {};
  if (entry.rewind) return {*entry.shot.tree, entry.rewind->planned};
  return {*entry.shot.tree};
}

std::size_t Ledger::uncovered_commands() const {
  return std::ranges::count(edits, "Bash", &RecordedEdit::tool);
}

void Ledger::Lose(const std::function<bool(const std::string&)>& is_lost) {
  std::set<std::string> kept;
  for (LedgerEntry& entry : entries) {
    if (entry.shot.tree && std::ranges::any_of(TreesOf(entry), is_lost)) {
      entry.shot.tree.reset();
      entry.shot.missing = "it is not in the store";
    }
    if (entry.shot.tree) kept.insert(*entry.shot.tree);
  }
  for (auto& [tree, edit] : std::exchange(covered_edits, {})) {
    if (kept.contains(tree))
      covered_edits.emplace_back(tree, std::move(edit));
    else
      edits.push_back(std::move(edit));
  }
  SortStably(edits, [](const RecordedEdit& each) { return each.position.time_ms; });
}

const RunStart* Ledger::RunAt(const Position& position) const {
  const auto after = std::ranges::find_if(
      runs, [&](const RunStart& run) { return !run.position.IsUpTo(position); });
  return after == runs.begin() ? nullptr : &*std::prev(after);
}

const LedgerEntry& Ledger::EntryAt(const Position& position) const {
  const auto is_past = [&](const LedgerEntry& each) { return each.position.IsUpTo(position); };
  const auto next = std::ranges::find_if(entries.rbegin(), entries.rend(), is_past).base();
  const LedgerEntry* chosen = next == entries.begin() ? nullptr : &*std::prev(next);
  // What a person has changed before a run is first seen at that run's first shot.
  const bool is_in_later_run = chosen != nullptr && next != entries.end() && !next->shot.is_after &&
                               RunAt(position) != RunAt(chosen->position) &&
                               RunAt(position) == RunAt(next->position);
  if (next != entries.end() && (chosen == nullptr || is_in_later_run)) chosen = &*next;
  const auto lies_between = [&](const RecordedEdit& edit) {
    return edit.position.IsUpTo(position) != edit.position.IsUpTo(chosen->position);
  };
  if (chosen != nullptr && chosen->shot.tree && std::ranges::none_of(edits, lies_between))
    return *chosen;
  throw ResultError(
      {ErrorCode::kIo,
       Concat("the session has no snapshot of its files at record ", position.seq,
              chosen != nullptr && chosen->shot.missing ? ": " + *chosen->shot.missing : "")});
}

Task<Ledger> ReadLedger(EventStore& store, std::string session_id, Depth depth) {
  Ledger ledger{session_id};
  for (std::vector ids{session_id}; !ids.empty();) {
    const std::string id = std::move(ids.back());
    ids.pop_back();
    const Result<std::int64_t> imported_seq = co_await store.ImportedSeq(id);
    // A subagent that never began has no session, and that of a fork's parent may be erased.
    if (!imported_seq && imported_seq.error().code == ErrorCode::kNotFound && id != session_id)
      continue;
    SessionReader reader(id, imported_seq.value(), depth, ledger);
    const Result<void> read = co_await reader.Read(store);
    if (!read && (read.error().code != ErrorCode::kNotFound || id == session_id)) read.value();
    for (const AgentSpawned& agent : reader.agents) {
      if (agent.agent_id != session_id && ledger.agents.emplace(agent.agent_id, agent).second)
        ids.push_back(agent.agent_id);
    }
  }
  SortStably(ledger.entries, [](const LedgerEntry& each) { return each.shot.at_us; });
  ledger.Lose([](const std::string&) { return false; });
  // A server's workspace or a folder over SSH is not where the session began.
  if (!ledger.entries.empty()) {
    const std::optional<Place>& place = ledger.entries.back().shot.place;
    if (place && place->kind != "local") ledger.root = place->root;
  }
  co_return ledger;
}

Task<std::vector<LedgerEntry>> ReadOwnEntries(EventStore& store, std::string session_id) {
  Ledger ledger;
  const Result<std::int64_t> imported_seq = co_await store.ImportedSeq(session_id);
  SessionReader reader(session_id, imported_seq ? imported_seq.value() : 0, Depth::kShots, ledger);
  const Result<void> read = imported_seq ? co_await reader.Read(store) : imported_seq.error();
  if (!read && read.error().code != ErrorCode::kNotFound &&
      read.error().code != ErrorCode::kLogDamaged)
    read.value();
  co_return std::move(ledger.entries);
}

Task<Position> PositionOf(EventStore& store, std::string session_id, std::int64_t seq) {
  if (seq == 0) co_return Position{session_id};
  const auto page =
      (co_await store.Read(session_id, {std::max<std::int64_t>(seq, 1) - 1, 1})).value();
  if (page.empty() || page[0].seq != seq)
    throw ResultError({ErrorCode::kInvalidArgument,
                       Concat("the session \"", session_id, "\" has no record ", seq)});
  co_return Position{session_id, seq, page[0].time_ms};
}

}  // namespace modrail::snapshots
