#include "snapshots/git/packs.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <unistd.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "snapshots/git/libgit2.hpp"
#include "snapshots/git/loose.hpp"
#include "snapshots/sorting.hpp"

namespace modrail::snapshots {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), fs::directory_iterator()};
}

void SyncPath(const fs::path& path) {
  if (fsync(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
    throw ResultError(SystemError("cannot write " + path.string(), errno));
}

void RemoveFromPack(const fs::path& store, const fs::path& index,
                    const std::function<bool(const std::string&)>& goes) {
  const std::vector<std::string> ids = IdsInPack(index);
  std::vector<NamedObject> kept;
  for (const std::string& id : ids) {
    if (!goes(id)) kept.push_back({id});
  }
  if (kept.size() == ids.size()) return;
  const Objects objects({store}, /*writes=*/false);
  for (const auto& batch : InBatches(objects, std::move(kept)))
    AddPack(store, PackOf(objects, batch));
  RemoveTree(index).value();
}

}  // namespace

std::vector<std::vector<NamedObject>> InBatches(const Objects& objects,
                                                std::vector<NamedObject> wanted) {
  SortStably(wanted, &NamedObject::name);
  std::vector<std::vector<NamedObject>> batches;
  std::size_t bytes = 0;
  for (NamedObject& object : wanted) {
    const auto size = objects.SizeOf(object.id);
    if (!size) continue;
    // The margin keeps what was gathered for one pack from being parted.
    if (batches.empty() || bytes > kPackedBytesMax + kPackedBytesMax / 4) {
      batches.emplace_back();
      bytes = 0;
    }
    bytes += *size;
    batches.back().push_back(std::move(object));
  }
  return batches;
}

std::string PackOf(const Objects& objects, std::span<const NamedObject> wanted) {
  const auto builder = Own(git_packbuilder_free, git_packbuilder_new, objects.repository());
  for (const NamedObject& object : wanted) {
    const git_oid oid = OidOf(object.id);
    Check(git_packbuilder_insert(builder.get(), &oid, object.name.c_str()));
  }
  git_buf pack{};
  Check(git_packbuilder_write_buf(&pack, builder.get()));
  return TakeText(pack);
}

fs::path AddPack(const fs::path& store, std::string_view pack) {
  StartLibgit2();
  const fs::path spare = store / "tmp" / RandomToken();
  MakePrivateFolder(spare).value();
  const absl::Cleanup tidy = [&] { (void)RemoveTree(spare); };
  const auto indexer =
      Own(git_indexer_free, git_indexer_new, spare.c_str(), 0400U, nullptr, nullptr);
  git_indexer_progress progress{};
  Check(git_indexer_append(indexer.get(), pack.data(), pack.size(), &progress));
  Check(git_indexer_commit(indexer.get(), &progress));
  const std::string name = Concat("pack-", git_indexer_name(indexer.get()));
  const fs::path packs = store / "objects/pack";
  // A reader goes by the index, so that comes last.
  for (const std::string& file : {name + ".pack", name + ".idx"}) {
    SyncPath(spare / file);
    if (rename((spare / file).c_str(), (packs / file).c_str()) != 0)
      throw ResultError(SystemError("cannot write " + packs.string(), errno));
  }
  SyncPath(packs);
  return packs / (name + ".idx");
}

std::vector<std::string> IdsInPack(const fs::path& index) {
  StartLibgit2();
  const auto database = Own(git_odb_free, git_odb_new);
  git_odb_backend* backend = nullptr;
  Check(git_odb_backend_one_pack(&backend, index.c_str()));
  Check(git_odb_add_backend(database.get(), backend, 1));
  std::vector<std::string> ids;
  const auto note = [](const git_oid* oid, void* all) {
    static_cast<std::vector<std::string>*>(all)->push_back(IdOf(*oid));
    return 0;
  };
  Check(git_odb_foreach(database.get(), note, &ids));
  return ids;
}

void PackLoose(const fs::path& store, std::vector<NamedObject> loose) {
  std::error_code ignored;
  std::erase_if(loose,
                [&](const auto& each) { return !fs::exists(LoosePath(store, each.id), ignored); });
  const Objects objects({store}, /*writes=*/false);
  for (const auto& batch : InBatches(objects, std::move(loose))) {
    AddPack(store, PackOf(objects, batch));
    for (const NamedObject& object : batch) fs::remove(LoosePath(store, object.id), ignored);
  }
}

void RemoveObjects(const fs::path& store, const std::function<bool(const std::string&)>& goes) {
  std::error_code ignored;
  // These go first, since writing a pack again takes room.
  for (const fs::path& folder : FilesIn(store / "objects")) {
    const std::string start = folder.filename();
    // A write that a kill has cut short.
    if (start.starts_with("tmp_")) RemoveTree(folder).value();
    if (start.size() != 2) continue;
    for (const fs::path& file : FilesIn(folder)) {
      if (goes(start + file.filename().native())) RemoveTree(file).value();
    }
    rmdir(folder.c_str());
  }
  for (const fs::path& index : FilesIn(store / "objects/pack")) {
    if (index.extension() == ".idx") RemoveFromPack(store, index, goes);
  }
  for (const fs::path& pack : FilesIn(store / "objects/pack")) {
    if (!fs::exists(fs::path(pack).replace_extension(".idx"), ignored)) RemoveTree(pack).value();
  }
}

}  // namespace modrail::snapshots
