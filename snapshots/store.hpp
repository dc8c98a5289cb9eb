#pragma once

// The folders that hold snapshots, which processes share. Everything here blocks, and throws
// ResultError.

#include <future>
#include <span>

#include "modrail/base/task.hpp"
#include "platform/files.hpp"
#include "snapshots/git/objects.hpp"

namespace modrail::snapshots {

// Where a log's stores are. `state` serves a log that has no `files`. Empty if there is no place.
std::filesystem::path FolderOfStores(std::span<const std::filesystem::path> log_files,
                                     const std::string& log_name,
                                     const std::filesystem::path& state);

void MakeFolderOfStores(const std::filesystem::path& stores);

// The name of a principal's store.
std::string StoreOf(const std::string& principal);
bool IsStoreName(const std::string& name);

// The stores that exist in that folder.
std::vector<std::filesystem::path> StoresIn(const std::filesystem::path& stores);

// A text that changes whenever objects may have gone from that store, and again once their removal
// has ended. It neither waits nor writes.
std::string PeekAtGeneration(const std::filesystem::path& store);

// Writers share a store, and whoever removes objects or copies it has it alone. It is made if it
// is missing.
class StoreLock {
 public:
  enum class Use { kShared, kAlone };
  StoreLock(std::filesystem::path store, Use use);
  // The same, but no thread waits. One whose holder may be a task of this process needs that.
  static Task<StoreLock> Await(std::filesystem::path store, Use use);

  // It changes whenever objects may have gone, as when the store was deleted.
  std::string Generation() const;
  // Call it before removing any object. It also drops all that was derived from them.
  void BeginGeneration() const;
  // The snapshots that living processes have taken, and may not have recorded yet.
  std::vector<std::string> Pinned() const;

 private:
  explicit StoreLock(std::filesystem::path store);

  std::filesystem::path store_;
  Descriptor lock_;
};

// A folder beneath the stores that lasts as long as this does. One that a kill has left goes when
// the next is made.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& stores);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  static void RemoveAbandoned(const std::filesystem::path& stores);

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

// One process's use of a store for new snapshots. It is for one thread at a time.
class StoreWriter {
 public:
  explicit StoreWriter(std::filesystem::path store) : store_(std::move(store)) {}
  StoreWriter(const StoreWriter&) = delete;
  StoreWriter& operator=(const StoreWriter&) = delete;
  ~StoreWriter();

  // Call it each time the lock is taken for writing. Says whether earlier objects may be gone.
  bool Begin(const StoreLock& lock);
  Objects& objects() { return *objects_; }
  // Whether the blob is there. One that a loss of power has cut short is removed.
  bool Has(const std::string& id) const;

  // Keeps the snapshot from being removed, and has what was written for it packed in time, unless
  // it `is_first`: files that all differ gain little from that.
  void Keep(const std::string& snapshot, bool is_first, bool durably);
  void SyncAll() const;
  // Packs what is left, if that is worth it.
  void Finish();

  const std::filesystem::path& path() const { return store_; }

 private:
  void Sync(const std::vector<NamedObject>& objects) const;
  void StartPacking();

  std::filesystem::path store_;
  std::string generation_;
  std::unique_ptr<Objects> objects_;
  std::filesystem::path pin_path_;
  Descriptor pin_;
  std::vector<NamedObject> loose_;
  std::size_t loose_bytes_ = 0;
  std::future<void> packing_;
};

}  // namespace modrail::snapshots
