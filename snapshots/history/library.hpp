#pragma once

#include "snapshots/history/ledger.hpp"
#include "snapshots/store.hpp"

namespace modrail::snapshots {

// The objects that some entries name, for reading. What is written to them stays in memory.
class Library {
 public:
  // It fetches what lies in a bucket, and throws ResultError. `more` are further stores.
  static Task<Library> Open(std::filesystem::path stores, std::span<const LedgerEntry> entries,
                            std::vector<std::filesystem::path> more = {});

  // The same for a ledger, which then counts the snapshots that are gone as missing.
  static Task<Library> OpenFor(std::filesystem::path stores, Ledger& ledger,
                               std::vector<std::filesystem::path> more = {});

  Objects& objects() const { return *objects_; }

 private:
  std::unique_ptr<ScratchFolder> fetched_;
  std::unique_ptr<Objects> objects_;
};

// The places of `entries` whose snapshots are in a bucket, by fingerprint. An imported record may
// name anyone's, so it does not count.
std::map<std::string, Place> PlacesInBuckets(std::span<const LedgerEntry> entries);

}  // namespace modrail::snapshots
