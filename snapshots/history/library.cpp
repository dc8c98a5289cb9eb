#include "snapshots/history/library.hpp"

#include "snapshots/bucket/archive.hpp"

namespace modrail::snapshots {

Task<Library> Library::Open(std::filesystem::path stores, std::span<const LedgerEntry> entries,
                            std::vector<std::filesystem::path> more) {
  Library library;
  std::set<std::filesystem::path> folders(more.begin(), more.end());
  for (const LedgerEntry& entry : entries) {
    if (entry.shot.place) folders.insert(stores / entry.shot.place->store);
  }
  for (const auto& [fingerprint, place] : PlacesInBuckets(entries)) {
    if (!library.fetched_) library.fetched_ = std::make_unique<ScratchFolder>(stores);
    Archive archive(Bucket::Open(place.bucket.value_or("")).value(), place);
    co_await archive.Fetch(*folders.insert(library.fetched_->path() / place.store).first);
  }
  library.objects_ =
      std::make_unique<Objects>(std::vector(folders.begin(), folders.end()), /*writes=*/false);
  co_return library;
}

Task<Library> Library::OpenFor(std::filesystem::path stores, Ledger& ledger,
                               std::vector<std::filesystem::path> more) {
  Library library = co_await Open(std::move(stores), ledger.entries, std::move(more));
  ledger.Lose([&](const std::string& tree) { return !library.objects().Find(tree); });
  co_return library;
}

std::map<std::string, Place> PlacesInBuckets(std::span<const LedgerEntry> entries) {
  std::map<std::string, Place> places;
  for (const LedgerEntry& entry : entries) {
    const std::optional<Place>& place = entry.shot.place;
    if (place && place->bucket && !entry.is_imported) places.emplace(place->fingerprint, *place);
  }
  return places;
}

}  // namespace modrail::snapshots
