#pragma once

#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <sqlite3.h>

namespace modrail::test {

// While it lives, SQLite reaches files through it. It counts each write, sync and truncation, fails
// the chosen ones, and knows what a loss of power would leave. It does no real syncs.
class FaultyDisk {
 public:
  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // Counts from here, and fails operation number `first`, alone or with all that follow.
  void FailAt(int first, int code, bool from_then_on);
  // Stops failing, and says whether it did fail.
  bool Heal();

  // Makes each file what it was at its last sync before the failure, with a seeded choice of the
  // writes that followed. Call it once the log is closed.
  void LosePower(std::mt19937& random);

 private:
  struct Change {
    std::int64_t offset;
    std::optional<std::string> bytes;  // A truncation has none.
  };
  struct Image {
    std::string synced;
    std::vector<Change> unsynced;
  };

  static int Open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* out_flags);
  static int Write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset);
  static int Truncate(sqlite3_file* file, sqlite3_int64 size);
  static int Sync(sqlite3_file* file, int flags);
  static void Apply(const Change& change, std::string& content);
  int NextFault();

  sqlite3_vfs* real_vfs_;
  sqlite3_vfs vfs_;
  const sqlite3_io_methods* real_methods_ = nullptr;
  std::map<const sqlite3_io_methods*, sqlite3_io_methods> methods_;
  std::map<sqlite3_file*, std::string> paths_;
  std::map<std::string, Image> images_;
  int count_ = 0;
  int first_ = 0;
  int code_ = SQLITE_OK;
  bool from_then_on_ = false;
  std::optional<std::map<std::string, Image>> at_failure_;
};

}  // namespace modrail::test
