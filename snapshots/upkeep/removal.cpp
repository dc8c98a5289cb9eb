#include "snapshots/upkeep/removal.hpp"

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "snapshots/bucket/handover.hpp"
#include "snapshots/git/packs.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::snapshots {
namespace {

namespace fs = std::filesystem;

// What an erasure has yet to remove. It lasts only until then.
struct Debt {
  std::map<std::string, std::vector<Place>> buckets;  // By session.
  std::vector<std::string> stores;
  std::vector<std::string> sessions;
  MODRAIL_FIELDS(Debt, buckets, stores, sessions)
};

// What the log's records name.
class Roots {
 public:
  // It reads again only the sessions that have moved since the last call.
  Task<> Update(EventStore& store) {
    const auto sessions = (co_await store.List()).value();
    for (const SessionEntry& session : sessions) {
      if (last_seqs_.contains(session.id) && last_seqs_[session.id] == session.last_seq) continue;
      for (const LedgerEntry& entry : co_await ReadOwnEntries(store, session.id)) Add(entry);
      last_seqs_[session.id] = session.last_seq;
    }
  }

  bool HadSession(const std::string& id) const { return last_seqs_.contains(id); }

  std::map<std::string, std::set<std::string>> trees;  // By store.
  std::map<std::string, std::int64_t> last_us;         // By fingerprint.

 private:
  void Add(const LedgerEntry& entry) {
    if (!entry.shot.place) return;
    for (std::string& tree : TreesOf(entry)) trees[entry.shot.place->store].insert(std::move(tree));
    std::int64_t& last = last_us[entry.shot.place->fingerprint];
    last = std::max(last, entry.shot.at_us);
  }

  std::map<std::string, std::int64_t> last_seqs_;
};

void KeepOnly(const fs::path& store, const StoreLock& lock, const std::set<std::string>& trees) {
  IdSet used;
  const Objects objects({store}, /*writes=*/false);
  for (const std::string& tree : trees) objects.Walk(tree, used, [](const NamedObject&, bool) {});
  lock.BeginGeneration();
  RemoveObjects(store, [&](const std::string& id) { return !used.contains(id); });
}

// Another erasure may have settled it meanwhile.
Debt ReadDebt(const fs::path& file) {
  constexpr std::size_t kDebtBytesMax = 256 << 20;
  const auto text = ReadFile(file, kDebtBytesMax, {});
  if (!text && text.error().code == ErrorCode::kNotFound) return {};
  return FromJson<Debt>(ParseJson(text.value()).value()).value();
}

Task<> Settle(const fs::path& file, const fs::path& stores, Roots& roots) {
  const Debt debt = ReadDebt(file);
  // An erasure that has failed, or is still under way, leaves its debt for the next.
  if (std::ranges::any_of(debt.sessions, std::bind_front(&Roots::HadSession, &roots))) co_return;
  for (const auto& [id, places] : debt.buckets) {
    // It may be the parent of a fork that was erased.
    for (const Place& place : roots.HadSession(id) ? std::vector<Place>() : places) {
      Archive archive(Bucket::Open(place.bucket.value_or("")).value(), place);
      co_await archive.RemoveAfter(roots.last_us[place.fingerprint]);
      RemoveMarks(stores, place);
    }
  }
  RemoveTree(file).value();
}

IdSet CopiesAmong(const Objects& objects, std::span<const LedgerEntry> entries, IdSet& seen,
                  const std::function<bool(const std::string& id)>& is_copy) {
  IdSet copies;
  for (const LedgerEntry& entry : entries) {
    for (const std::string& tree : TreesOf(entry)) {
      objects.Walk(tree, seen, [&](const NamedObject& object, bool is_blob) {
        if (is_blob && is_copy(object.id)) copies.insert(object.id);
      });
    }
  }
  return copies;
}

void EraseFromStore(const fs::path& store, const IdSet& ids) {
  const StoreLock lock(store, StoreLock::Use::kAlone);
  Objects objects({store}, /*writes=*/true);
  for (const std::string& id : ids) {
    if (objects.SizeOf(id)) objects.Put(Objects::TombstoneOf(id));
  }
  lock.BeginGeneration();
  RemoveObjects(store, [&](const std::string& id) { return ids.contains(id); });
}

// A store's sessions share their content, so one on hold keeps it for all.
Task<> RefuseIfInUse(EventStore& store, const fs::path& stores, const SessionEntry& session,
                     const IdSet& copies) {
  const auto entries = co_await ReadOwnEntries(store, session.id);
  const Library library = co_await Library::Open(stores, entries);
  if (IdSet seen; CopiesAmong(library.objects(), entries, seen, [&](const std::string& id) {
                    return copies.contains(id);
                  }).empty())
    co_return;
  throw ResultError(
      {session.on_hold ? ErrorCode::kRefused : ErrorCode::kBusy,
       Concat("nothing was erased: the snapshots of the session \"", session.id,
              "\" have that text, and it is ", session.on_hold ? "on hold" : "open in a process")});
}

}  // namespace

Task<bool> NoteDebt(EventStore& store, fs::path stores, std::vector<std::string> session_ids) {
  Debt debt{.sessions = session_ids};
  const auto add = [](auto& list, const auto& item) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  };
  for (const std::string& id : session_ids) {
    for (const LedgerEntry& entry : co_await ReadOwnEntries(store, id)) {
      if (!entry.shot.place) continue;
      add(debt.stores, entry.shot.place->store);
      if (entry.shot.place->bucket && !entry.is_imported)
        add(debt.buckets[entry.owner], *entry.shot.place);
    }
  }
  if (debt.stores.empty() || stores.empty()) co_return false;
  const Result<void> noted = co_await RunBlocking([&]() -> Result<void> {
    BOOST_OUTCOME_TRY(MakePrivateFolder(stores / "debts"));
    return ReplaceFile(stores / "debts" / (RandomToken() + ".json"), DumpJson(ToJson(debt)), {});
  });
  // Nothing else tells what is owed to a bucket.
  if (!debt.buckets.empty()) noted.value();
  co_return !noted;
}

Task<> RemoveUnused(EventStore& store, fs::path stores, bool always) {
  std::error_code ignored;
  std::vector<fs::path> debts{fs::directory_iterator(stores / "debts", ignored), {}};
  std::erase_if(debts, [](const fs::path& file) { return file.extension() != ".json"; });
  if (stores.empty() || !fs::exists(stores, ignored) || (debts.empty() && !always)) co_return;
  ScratchFolder::RemoveAbandoned(stores);
  std::set<std::string> owing;
  for (const fs::path& debt : debts) {
    for (const std::string& name : ReadDebt(debt).stores) owing.insert(name);
  }
  Roots roots;
  co_await roots.Update(store);
  for (const fs::path& each : StoresIn(stores)) {
    if (!always && !owing.contains(each.filename())) continue;
    const StoreLock lock = co_await StoreLock::Await(each, StoreLock::Use::kAlone);
    // A pin goes only once its snapshots are recorded, so in this order none is missed.
    const std::vector<std::string> pinned = lock.Pinned();
    co_await roots.Update(store);
    std::set<std::string>& trees = roots.trees[each.filename()];
    trees.insert(pinned.begin(), pinned.end());
    co_await Offload([&] { KeepOnly(each, lock, trees); });
  }
  for (const fs::path& debt : debts) co_await Settle(debt, stores, roots);
}

Task<std::size_t> EraseContent(EventStore& store, fs::path stores,
                               std::vector<std::string> session_ids,
                               ErasureOptions::CopyTest is_copy, bool is_dry_run) {
  const auto sessions = (co_await store.List()).value();
  const auto is_named = [&](const SessionEntry& each) {
    return session_ids.empty() || std::ranges::count(session_ids, each.id) != 0;
  };
  std::vector<LedgerEntry> entries;
  for (const SessionEntry& session : sessions) {
    if (is_named(session))
      std::ranges::move(co_await ReadOwnEntries(store, session.id), std::back_inserter(entries));
  }
  if (entries.empty()) co_return 0;
  const Library library = co_await Library::Open(stores, entries);
  IdSet seen;
  const IdSet copies = CopiesAmong(library.objects(), entries, seen, [&](const std::string& id) {
    const std::string content = library.objects().Find(id).value_or("");
    return !Objects::IsTombstone(content) && is_copy(content);
  });
  for (const SessionEntry& session : sessions) {
    if (!copies.empty() && (session.on_hold || (session.locked && is_named(session))))
      co_await RefuseIfInUse(store, stores, session, copies);
  }
  if (is_dry_run || copies.empty()) co_return copies.size();
  std::set<std::string> names;
  for (const LedgerEntry& entry : entries) {
    if (entry.shot.place && names.insert(entry.shot.place->store).second)
      EraseFromStore(stores / entry.shot.place->store, copies);
  }
  for (const auto& [fingerprint, place] : PlacesInBuckets(entries)) {
    const ScratchFolder scratch(stores);
    Archive archive(Bucket::Open(place.bucket.value_or("")).value(), place);
    co_await archive.Fetch(scratch.path() / place.store);
    co_await archive.Erase(scratch.path() / place.store, copies);
  }
  co_return copies.size();
}

}  // namespace modrail::snapshots
