#pragma once

#include "modrail/base/async.hpp"
#include "snapshots/bucket/archive.hpp"
#include "snapshots/records.hpp"
#include "snapshots/site.hpp"
#include "snapshots/store.hpp"

namespace modrail::snapshots {

struct ShotOrder {
  std::optional<std::string> file;  // Absolute, if the call's tool changes no other.
  bool has_hooks = false;
  bool is_after = false;
  std::vector<std::string> secrets;
  std::set<std::string> secret_paths;  // They are left out whatever they hold.
  bool is_thorough = false;  // As the first shot, it takes no file for stored without a look.
};

// Takes the snapshots of one site, for one opening of a session and its subagents. It lives on one
// executor, and must outlive its tasks, which take turns.
class Recorder {
 public:
  // `stores` is the log's folder of them.
  Recorder(Site site, Place place, std::filesystem::path stores)
      : site_(std::move(site)), place_(std::move(place)), stores_(std::move(stores)) {}

  // With a bucket, call it first. It brings the files that the session has changed on another
  // machine here, and gives what the model should be told of that. It throws ResultError.
  Task<std::vector<std::string>> CatchUp(std::vector<std::string> secrets);

  // A failure is given as the shot's `missing`.
  Task<Shot> Take(ShotOrder order);
  // The next shot looks at everything, even if its call names a file.
  void LookAtAllNext();
  void StampAfter(std::int64_t at_us) { last_us_ = std::max(last_us_, at_us); }

  // Stores the latest snapshot with `changes`, durably, and gives its id. Their content is read
  // from `from`. It throws ResultError.
  Task<std::string> Foresee(const Objects& from, States changes);

  Task<> Finish();

  // Where its objects are. With a bucket that is known only after CatchUp.
  std::filesystem::path store() const;

 private:
  // A file whose content the store lacks.
  struct Lacking {
    const std::string* path;
    FileState* state;
    std::int64_t size;
  };

  std::vector<Lacking> FindLacking(const environments::Scan& scan, States& changes,
                                   std::span<const std::string> secrets);
  Task<> Capture(const ShotOrder& order, Shot& shot);
  Task<environments::Scan> Look(const ShotOrder& order, bool& is_whole);
  Task<> StoreContents(const environments::Scan& scan, States& changes,
                       std::span<const std::string> secrets);
  // Turns a listing of everything into changes to the last snapshot of this folder, and gives that.
  std::string StartFromHint(const std::filesystem::path& file, States& listing);
  std::filesystem::path HintPath(const std::string& ending) const;
  std::int64_t Stamp();

  Site site_;
  Place place_;
  std::filesystem::path stores_;
  Mutex mutex_;
  std::optional<ScratchFolder> scratch_;  // Holds the store, if the snapshots go to a bucket.
  std::optional<StoreWriter> writer_;
  std::optional<Archive> archive_;
  std::string opening_;
  std::string scan_id_;  // Of the scan that `tree_` stands for. Empty if there is none.
  std::string tree_;
  std::int64_t scans_ = 0;
  std::int64_t last_us_ = 0;
  std::optional<std::string> refusal_;
  bool looks_at_all_ = true;
};

}  // namespace modrail::snapshots
