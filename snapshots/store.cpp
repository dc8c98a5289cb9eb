#include "snapshots/store.hpp"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <re2/re2.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "snapshots/git/loose.hpp"
#include "snapshots/git/packs.hpp"

namespace modrail::snapshots {
namespace {

namespace fs = std::filesystem;

Descriptor OpenOwn(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.get() < 0) throw ResultError(SystemError("cannot open " + path.string(), errno));
  return file;
}

void LockOwn(const Descriptor& file, int how) {
  while (flock(file.get(), how) != 0) {
    if (errno != EINTR) throw ResultError(SystemError("cannot lock the snapshots", errno));
  }
}

void WriteOwn(const fs::path& path, std::string_view text, int flags = O_TRUNC) {
  if (!WriteAll(OpenOwn(path, O_WRONLY | O_CREAT | flags).get(), text))
    throw ResultError(SystemError("cannot write " + path.string(), errno));
}

bool IsAbandoned(const fs::path& path) {
  return flock(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get(), LOCK_SH | LOCK_NB) == 0;
}

// The lock comes last, so a store that has one is whole.
void MakeStore(const fs::path& store) {
  MakeFolderOfStores(store.parent_path());
  for (const char* folder : {"objects/pack", "refs", "pins"})
    MakePrivateFolder(store / folder).value();
  WriteOwn(store / "HEAD", "ref: refs/heads/main\n");
  WriteOwn(store / "lock", RandomToken(), O_APPEND);
}

}  // namespace

fs::path FolderOfStores(std::span<const fs::path> log_files, const std::string& log_name,
                        const fs::path& state) {
  if (!log_files.empty()) return log_files[0].native() + ".trees";
  return log_name.empty() || state.empty() ? "" : state / "trees" / ShortDigest({log_name});
}

// The log may lie in a repository, whose `git add` must not take these.
void MakeFolderOfStores(const fs::path& stores) {
  MakePrivateFolder(stores).value();
  if (std::error_code ignored; !fs::exists(stores / ".gitignore", ignored))
    WriteOwn(stores / ".gitignore", "*\n");
}

std::string StoreOf(const std::string& principal) {
  return principal.empty() ? "own" : Sha256({principal}).substr(0, 32);
}

bool IsStoreName(const std::string& name) { return RE2::FullMatch(name, "own|[0-9a-f]{32}"); }

std::vector<fs::path> StoresIn(const fs::path& stores) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::path& each : fs::directory_iterator(stores, ignored)) {
    if (IsStoreName(each.filename())) found.push_back(each);
  }
  std::ranges::sort(found);
  return found;
}

std::string PeekAtGeneration(const fs::path& store) {
  const Descriptor lock(open((store / "lock").c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_SH | LOCK_NB) != 0) return "";
  const auto generation = ReadFile(store / "lock", 4096, {});
  return generation ? generation.value() : "";
}

StoreLock::StoreLock(fs::path store) : store_(std::move(store)) {
  if (std::error_code ignored; !fs::exists(store_ / "lock", ignored)) MakeStore(store_);
  lock_ = OpenOwn(store_ / "lock", O_RDONLY);
}

StoreLock::StoreLock(fs::path store, Use use) : StoreLock(std::move(store)) {
  LockOwn(lock_, use == Use::kShared ? LOCK_SH : LOCK_EX);
}

Task<StoreLock> StoreLock::Await(fs::path store, Use use) {
  StoreLock lock(std::move(store));
  while (flock(lock.lock_.get(), (use == Use::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw ResultError(SystemError("cannot lock the snapshots", errno));
    co_await Clock::System()->Sleep(std::chrono::milliseconds(2));
  }
  co_return lock;
}

std::string StoreLock::Generation() const { return ReadFile(store_ / "lock", 4096, {}).value(); }

void StoreLock::BeginGeneration() const {
  // In place, which works on a full disk too.
  WriteOwn(store_ / "lock", RandomToken(), 0);
  for (const char* derived : {"hints", "tmp"}) RemoveTree(store_ / derived).value();
}

std::vector<std::string> StoreLock::Pinned() const {
  constexpr std::size_t kPinBytesMax = 256 * 1024 * 1024;
  std::vector<std::string> snapshots;
  std::error_code ignored;
  for (const fs::path& pin : fs::directory_iterator(store_ / "pins", ignored)) {
    if (IsAbandoned(pin)) fs::remove(pin, ignored);
    const auto text = ReadFile(pin, kPinBytesMax, {});
    if (!text) continue;
    for (const absl::string_view id : absl::StrSplit(text.value(), '\n', absl::SkipEmpty()))
      snapshots.emplace_back(id);
  }
  return snapshots;
}

ScratchFolder::ScratchFolder(const fs::path& stores) : path_(stores / "scratch" / RandomToken()) {
  MakeFolderOfStores(stores);
  MakePrivateFolder(path_.parent_path()).value();
  RemoveAbandoned(stores);
  // Until it is locked, it would pass for abandoned.
  const Descriptor all = OpenOwn(path_.parent_path(), O_RDONLY);
  LockOwn(all, LOCK_SH);
  MakePrivateFolder(path_).value();
  lock_ = OpenOwn(path_, O_RDONLY);
  LockOwn(lock_, LOCK_EX);
}

ScratchFolder::~ScratchFolder() { (void)RemoveTree(path_); }

void ScratchFolder::RemoveAbandoned(const fs::path& stores) {
  const Descriptor all(open((stores / "scratch").c_str(), O_RDONLY | O_CLOEXEC));
  if (all.get() < 0) return;
  LockOwn(all, LOCK_EX);
  std::error_code ignored;
  for (const fs::path& each : fs::directory_iterator(stores / "scratch", ignored)) {
    if (IsAbandoned(each)) (void)RemoveTree(each);
  }
}

StoreWriter::~StoreWriter() {
  if (!pin_path_.empty()) unlink(pin_path_.c_str());
}

bool StoreWriter::Begin(const StoreLock& lock) {
  std::string generation = lock.Generation();
  if (objects_ && generation == generation_) return false;
  objects_ = std::make_unique<Objects>(std::vector{store_}, /*writes=*/true);
  if (std::error_code ignored; !fs::exists(pin_path_, ignored)) {
    pin_path_ = store_ / "pins" / RandomToken();
    pin_ = OpenOwn(pin_path_, O_WRONLY | O_CREAT | O_APPEND);
    LockOwn(pin_, LOCK_EX);
  }
  generation_ = std::move(generation);
  return true;
}

bool StoreWriter::Has(const std::string& id) const {
  const fs::path loose = LoosePath(store_, id);
  if (std::error_code ignored; IsCutShort(loose)) fs::remove(loose, ignored);
  return objects_->SizeOf(id).has_value();
}

void StoreWriter::Keep(const std::string& snapshot, bool is_first, bool durably) {
  constexpr std::size_t kBlockBytes = 4096;  // The least that a loose object takes.
  std::vector<NamedObject> written = objects_->TakeWritten();
  if ((is_first || !written.empty()) && !WriteAll(pin_.get(), snapshot + "\n"))
    throw ResultError(SystemError("cannot write " + pin_path_.string(), errno));
  if (durably) Sync(written);
  if (is_first) return;
  for (NamedObject& object : written) {
    loose_bytes_ += std::max(object.size, kBlockBytes);
    loose_.push_back(std::move(object));
  }
  const bool is_idle =
      !packing_.valid() || packing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  if (loose_bytes_ >= kPackedBytesMax && is_idle) StartPacking();
}

void StoreWriter::Finish() {
  constexpr std::size_t kBytesWorthPacking = 256 * 1024;
  if (packing_.valid()) packing_.wait();
  if (loose_bytes_ >= kBytesWorthPacking) StartPacking();
  if (packing_.valid()) packing_.wait();
}

void StoreWriter::Sync(const std::vector<NamedObject>& objects) const {
  constexpr std::size_t kSingleSyncsMax = 64;
  const auto sync = [this](const NamedObject& object) {
    // One that is not loose is in a pack, which is synced.
    const Descriptor file(open(LoosePath(store_, object.id).c_str(), O_RDONLY | O_CLOEXEC));
    return file.get() < 0 || fsync(file.get()) == 0;
  };
  if (objects.size() > kSingleSyncsMax || !std::ranges::all_of(objects, sync)) SyncAll();
}

void StoreWriter::SyncAll() const {
  if (syncfs(pin_.get()) != 0)
    throw ResultError(SystemError("cannot write " + store_.string(), errno));
}

// If it fails, the objects stay loose, which costs only room.
void StoreWriter::StartPacking() {
  loose_bytes_ = 0;
  packing_ = std::async(std::launch::async, [store = store_, loose = std::exchange(loose_, {})] {
    const StoreLock lock(store, StoreLock::Use::kShared);
    PackLoose(store, loose);
  });
}

}  // namespace modrail::snapshots
