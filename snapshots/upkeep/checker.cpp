#include "snapshots/upkeep/checker.hpp"

#include "modrail/base/text.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::snapshots {

Task<std::vector<RecordDamage>> Checker::Check(EventStore& store, std::string session_id) {
  constexpr std::size_t kFindingsMax = 100;
  std::vector<RecordDamage> findings;
  std::vector<LedgerEntry> entries = co_await ReadOwnEntries(store, std::move(session_id));
  std::erase_if(entries, [](const LedgerEntry& each) { return !each.shot.tree; });
  if (entries.empty()) co_return findings;
  const Library library = co_await Library::Open(stores_, entries);
  const Objects& objects = library.objects();
  std::vector<std::pair<IdSet*, std::string>> read;
  for (const LedgerEntry& entry : entries) {
    const Place& place = *entry.shot.place;
    const bool may_be_elsewhere = entry.is_imported || (is_shared_ && !place.bucket);
    if (may_be_elsewhere && !objects.SizeOf(*entry.shot.tree)) continue;
    ++snapshots_;
    IdSet& sound = sound_[place.bucket ? place.fingerprint : place.store];
    for (const std::string& tree : TreesOf(entry)) {
      objects.Walk(tree, sound, [&](const NamedObject& object, bool is_blob) {
        read.emplace_back(&sound, object.id);
        if (findings.size() == kFindingsMax || objects.Find(object.id)) return;
        findings.push_back(
            {entry.position.seq,
             Concat("its snapshot's ", is_blob ? "file " : "tree ", ValidUtf8(object.name),
                    object.name.empty() ? "" : " ", "(", object.id, ") is missing or damaged")});
      });
    }
  }
  // Another session may share the damage, and must be told of it too.
  if (!findings.empty()) {
    for (const auto& [sound, id] : read) sound->erase(id);
  }
  co_return findings;
}

}  // namespace modrail::snapshots
