#pragma once

#include "snapshots/bucket/bucket.hpp"
#include "snapshots/git/objects.hpp"
#include "snapshots/records.hpp"

namespace modrail::snapshots {

// The key of a pack is "STORE/FINGERPRINT/OPENING-TIME-PART-TREE.pack", which is permanent.
struct ArchivedPack {
  std::string key;
  // Counts the openings that have uploaded, so a worker that has lost its session, and does not
  // know it yet, cannot overtake the next.
  std::int64_t opening = 0;
  std::int64_t at_us = 0;
  std::string tree;  // If it completes a snapshot of the files as they are; otherwise empty.
};

// One session's snapshots in a bucket, as packs of what each has added. It lives on one executor,
// and its tasks throw ResultError.
class Archive {
 public:
  Archive(Bucket bucket, const Place& place)
      : bucket_(std::move(bucket)), prefix_(place.store + "/" + place.fingerprint + "/") {}

  // Adds all its packs to the local `store`, and gives them, the oldest first.
  Task<std::vector<ArchivedPack>> Fetch(std::filesystem::path store);
  // After Fetch, prepares for uploads. The file `mark` is to hold the number of their opening.
  Task<> GoOn(std::filesystem::path mark);
  // `is_present` says that the files are as in `tree`.
  Task<> Upload(const Objects& objects, std::string tree, std::int64_t at_us, bool is_present);

  Task<> RemoveAfter(std::int64_t at_us);
  // Puts a tombstone in the place of each of the blobs `ids`. The local `store` has been fetched.
  Task<> Erase(std::filesystem::path store, IdSet ids);

 private:
  Task<std::vector<ArchivedPack>> List();

  Bucket bucket_;
  std::string prefix_;
  std::vector<ArchivedPack> fetched_;
  std::vector<std::filesystem::path> indexes_;  // Of those.
  std::filesystem::path mark_;                  // Empty once it is written.
  std::string present_;
  IdSet uploaded_;
};

}  // namespace modrail::snapshots
