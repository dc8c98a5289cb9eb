#include "tests/durability/faulty_disk.hpp"

#include <filesystem>
#include <fstream>
#include <utility>

namespace modrail::test {
namespace {

FaultyDisk* the_disk = nullptr;

}  // namespace

FaultyDisk::FaultyDisk() : real_vfs_(sqlite3_vfs_find(nullptr)), vfs_(*real_vfs_) {
  the_disk = this;
  vfs_.zName = "faulty";
  vfs_.xOpen = Open;
  sqlite3_vfs_register(&vfs_, /*makeDflt=*/1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&vfs_);
  sqlite3_vfs_register(real_vfs_, /*makeDflt=*/1);
}

void FaultyDisk::FailAt(int first, int code, bool from_then_on) {
  count_ = 0;
  first_ = first;
  code_ = code;
  from_then_on_ = from_then_on;
}

bool FaultyDisk::Heal() { return count_ >= std::exchange(first_, 0); }

int FaultyDisk::NextFault() {
  if (++count_ == first_) at_failure_ = images_;
  return first_ != 0 && (count_ == first_ || (count_ > first_ && from_then_on_)) ? code_
                                                                                 : SQLITE_OK;
}

int FaultyDisk::Open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags,
                     int* out_flags) {
  FaultyDisk& disk = *the_disk;
  const int code = disk.real_vfs_->xOpen(disk.real_vfs_, name, file, flags, out_flags);
  if (code != SQLITE_OK || (flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) == 0) return code;
  // The two kinds of file differ only in how they lock.
  disk.real_methods_ = file->pMethods;
  sqlite3_io_methods& methods = disk.methods_[file->pMethods] = *file->pMethods;
  methods.xWrite = Write;
  methods.xTruncate = Truncate;
  methods.xSync = Sync;
  file->pMethods = &methods;
  disk.paths_[file] = name;
  if (std::filesystem::file_size(name) == 0) disk.images_[name] = {};
  return code;
}

int FaultyDisk::Write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
  FaultyDisk& disk = *the_disk;
  if (const int fault = disk.NextFault()) return fault;
  disk.images_[disk.paths_[file]].unsynced.push_back(
      {offset, std::string(static_cast<const char*>(bytes), size)});
  return disk.real_methods_->xWrite(file, bytes, size, offset);
}

int FaultyDisk::Truncate(sqlite3_file* file, sqlite3_int64 size) {
  FaultyDisk& disk = *the_disk;
  if (const int fault = disk.NextFault()) return fault;
  disk.images_[disk.paths_[file]].unsynced.push_back({size});
  return disk.real_methods_->xTruncate(file, size);
}

int FaultyDisk::Sync(sqlite3_file* file, int) {
  FaultyDisk& disk = *the_disk;
  if (const int fault = disk.NextFault()) return fault;
  Image& image = disk.images_[disk.paths_[file]];
  for (const Change& change : std::exchange(image.unsynced, {})) Apply(change, image.synced);
  return SQLITE_OK;
}

void FaultyDisk::Apply(const Change& change, std::string& content) {
  const auto offset = static_cast<std::size_t>(change.offset);
  content.resize(change.bytes ? std::max(content.size(), offset + change.bytes->size()) : offset);
  if (change.bytes) content.replace(offset, change.bytes->size(), *change.bytes);
}

void FaultyDisk::LosePower(std::mt19937& random) {
  images_ = std::exchange(at_failure_, std::nullopt).value();
  for (auto& [path, image] : images_) {
    for (const Change& change : std::exchange(image.unsynced, {})) {
      if (random() % 3 != 0) Apply(change, image.synced);
    }
    std::ofstream(path, std::ios::binary) << image.synced;
    std::filesystem::remove(path + "-shm");
  }
}

}  // namespace modrail::test
