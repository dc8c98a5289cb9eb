#include "snapshots/upkeep/copies.hpp"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <unistd.h>

#include "modrail/base/text.hpp"
#include "snapshots/git/packs.hpp"
#include "snapshots/history/library.hpp"

namespace modrail::snapshots {
namespace {

namespace fs = std::filesystem;

// The line is `{type, store, pack}`, with a git pack in base64. This form is permanent.
constexpr const char* kFilesLineType = "modrail.export.files";

}  // namespace

Task<bool> ExportSnapshots(EventStore& store, fs::path stores, std::string session_id,
                           std::function<void(const Json&)> write) {
  const Ledger ledger = co_await ReadLedger(store, std::move(session_id), Depth::kShots);
  if (ledger.entries.empty()) co_return false;
  const Library library = co_await Library::Open(stores, ledger.entries);
  std::map<std::string, std::pair<IdSet, std::vector<NamedObject>>> by_store;
  for (const LedgerEntry& entry : ledger.entries) {
    for (const std::string& tree : TreesOf(entry)) {
      auto& [seen, objects] = by_store[entry.shot.place->store];
      library.objects().Walk(tree, seen,
                             [&](const NamedObject& each, bool) { objects.push_back(each); });
    }
  }
  bool has_any = false;
  for (auto& [name, found] : by_store) {
    for (const auto& batch : InBatches(library.objects(), std::move(found.second))) {
      write({{"type", kFilesLineType},
             {"store", name},
             {"pack", absl::Base64Escape(PackOf(library.objects(), batch))}});
      has_any = true;
    }
  }
  co_return has_any;
}

bool ImportSnapshots(const fs::path& stores, const Json& line) {
  if (StringMember(line, "type") != kFilesLineType || stores.empty()) return false;
  std::string pack;
  if (!IsStoreName(StringMember(line, "store")) ||
      !absl::Base64Unescape(StringMember(line, "pack"), &pack))
    throw ResultError({ErrorCode::kInvalidArgument, "a line with snapshots is broken"});
  const fs::path store = stores / StringMember(line, "store");
  const StoreLock lock(store, StoreLock::Use::kShared);
  AddPack(store, pack);
  return true;
}

std::uintmax_t BackUpStores(const fs::path& stores, const fs::path& copy) {
  std::uintmax_t bytes = 0;
  for (const fs::path& store : StoresIn(stores)) {
    const fs::path twin = copy / store.filename();
    const StoreLock making(twin, StoreLock::Use::kAlone);
    // A writer may be moving loose objects into a pack.
    const StoreLock lock(store, StoreLock::Use::kAlone);
    for (const auto& file : fs::recursive_directory_iterator(store / "objects")) {
      if (!file.is_regular_file()) continue;
      const fs::path target = twin / file.path().lexically_relative(store);
      MakePrivateFolder(target.parent_path()).value();
      if (std::error_code error;
          !fs::copy_file(file, target, fs::copy_options::skip_existing, error) && error)
        throw ResultError(SystemError("cannot write " + target.string(), error.value()));
      bytes += file.file_size();
    }
  }
  if (bytes > 0 && syncfs(Descriptor(open(copy.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
    throw ResultError(SystemError("cannot write " + copy.string(), errno));
  return bytes;
}

}  // namespace modrail::snapshots
