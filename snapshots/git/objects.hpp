#pragma once

// Git objects by their ids, in hexadecimal. Everything here blocks, and throws ResultError.

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

struct git_odb;
struct git_repository;

namespace modrail::snapshots {

struct NamedObject {
  std::string id;
  std::string name;  // Of its file or folder. Those of one name are likely to be alike.
  std::size_t size = 0;
};

using IdSet = std::unordered_set<std::string>;

// Several threads may put and read blobs at once.
class Objects {
 public:
  // It reads those of all `stores` that exist. What it writes goes to the first or, without
  // `writes`, stays in memory.
  Objects(const std::vector<std::filesystem::path>& stores, bool writes);

  std::string Put(std::string_view content, const std::string& name = "");
  // Nothing if it is missing, or its header is damaged.
  std::optional<std::size_t> SizeOf(const std::string& id) const;
  // Nothing if it is missing or damaged.
  std::optional<std::string> Find(const std::string& id) const;
  std::string Read(const std::string& id) const;

  // An erased blob leaves a small one in its place, whose id follows from its own.
  static std::string TombstoneOf(const std::string& id);
  static bool IsTombstone(const std::string& content);
  bool WasErased(const std::string& id) const;

  // Calls `visit` with the tree `id` and all beneath it that is not in `seen`, and adds those. A
  // blob that is missing is visited as its tombstone if it has one. A tree that is missing is not
  // entered.
  void Walk(const std::string& id, IdSet& seen,
            const std::function<void(const NamedObject&, bool is_blob)>& visit) const;

  void NoteWritten(NamedObject object);
  // What was written since the last call.
  std::vector<NamedObject> TakeWritten();

  git_repository* repository() const { return repository_.get(); }

 private:
  std::shared_ptr<git_odb> database_;
  std::shared_ptr<git_repository> repository_;
  std::mutex mutex_;
  std::vector<NamedObject> written_;
};

}  // namespace modrail::snapshots
