#include "snapshots/bucket/archive.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_format.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "snapshots/git/packs.hpp"
#include "snapshots/site.hpp"
#include "snapshots/store.hpp"

namespace modrail::snapshots {

Task<std::vector<ArchivedPack>> Archive::List() {
  static const RE2 name(R"(.*/0*(\d+)-(\d+)-\d+-([0-9a-f]{40}|)\.pack)");
  std::vector<ArchivedPack> packs;
  for (const std::string& key : co_await bucket_.List(prefix_)) {
    if (ArchivedPack pack{key}; RE2::FullMatch(key, name, &pack.opening, &pack.at_us, &pack.tree))
      packs.push_back(std::move(pack));
  }
  co_return packs;
}

Task<std::vector<ArchivedPack>> Archive::Fetch(std::filesystem::path store) {
  fetched_ = co_await List();
  const StoreLock lock =
      co_await RunBlocking([&] { return StoreLock(store, StoreLock::Use::kShared); });
  for (const ArchivedPack& pack : fetched_) {
    const std::string bytes = co_await bucket_.Get(pack.key);
    indexes_.push_back(co_await RunBlocking([&] { return AddPack(store, bytes); }));
  }
  co_return fetched_;
}

Task<> Archive::GoOn(std::filesystem::path mark) {
  mark_ = std::move(mark);
  co_await Offload([this] {
    for (const std::filesystem::path& index : indexes_) {
      for (std::string& id : IdsInPack(index)) uploaded_.insert(std::move(id));
    }
  });
}

Task<> Archive::Upload(const Objects& objects, std::string tree, std::int64_t at_us,
                       bool is_present) {
  if (tree == present_) co_return;
  std::vector<NamedObject> added;
  // Until all has arrived, none of it may count as uploaded.
  absl::Cleanup forget = [&] {
    for (const NamedObject& object : added) uploaded_.erase(object.id);
  };
  const auto batches = co_await RunBlocking([&] {
    objects.Walk(tree, uploaded_,
                 [&](const NamedObject& object, bool) { added.push_back(object); });
    return InBatches(objects, added.empty() ? std::vector<NamedObject>{{tree}} : added);
  });
  const std::int64_t opening = fetched_.empty() ? 1 : fetched_.back().opening + 1;
  for (std::size_t part = 0; part < batches.size(); ++part) {
    const bool completes = is_present && part + 1 == batches.size();
    std::string pack = co_await RunBlocking([&] { return PackOf(objects, batches[part]); });
    co_await bucket_.Put(absl::StrFormat("%s%08d-%016d-%04d-%s.pack", prefix_, opening, at_us, part,
                                         completes ? tree : ""),
                         std::move(pack));
  }
  std::move(forget).Cancel();
  if (!is_present) co_return;
  present_ = tree;
  if (!mark_.empty())
    co_await Offload([&] { ReplaceFile(std::exchange(mark_, {}), Concat(opening), {}).value(); });
}

Task<> Archive::RemoveAfter(std::int64_t at_us) {
  for (const ArchivedPack& pack : co_await List()) {
    if (pack.at_us > at_us) co_await bucket_.Remove(pack.key);
  }
}

Task<> Archive::Erase(std::filesystem::path store, IdSet ids) {
  for (std::size_t at = 0; at < fetched_.size(); ++at) {
    const auto pack = co_await RunBlocking([&]() -> std::optional<std::string> {
      const std::vector<std::string> all = IdsInPack(indexes_[at]);
      if (std::ranges::none_of(all, [&](const std::string& id) { return ids.contains(id); }))
        return std::nullopt;
      Objects objects({store}, /*writes=*/false);
      std::vector<NamedObject> kept;
      kept.reserve(all.size());
      for (const std::string& id : all)
        kept.push_back({ids.contains(id) ? objects.Put(Objects::TombstoneOf(id)) : id});
      return PackOf(objects, kept);
    });
    if (pack) co_await bucket_.Put(fetched_[at].key, *pack);
  }
}

}  // namespace modrail::snapshots
