#include "environments/remote/copy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kBatchPiecesMax = 2000;

}  // namespace

Task<Result<void>> CopyEntries(const std::vector<TreeEntry>& entries, Environment& from,
                               std::string from_top, Environment& to, std::string to_top) {
  std::vector<TreePiece> batch;
  std::int64_t bytes = 0;
  const auto send = [&]() -> Task<Result<void>> {
    BOOST_OUTCOME_CO_TRY(auto pieces,
                         co_await from.Ask(ReadTree{from_top, std::exchange(batch, {})}));
    BOOST_OUTCOME_CO_TRY(co_await to.Ask(WriteTree{to_top, std::move(pieces)}));
    bytes = 0;
    co_return Ok();
  };
  for (const TreeEntry& entry : entries) {
    for (std::int64_t offset = 0; offset == 0 || offset < entry.size; offset += kPieceBytes) {
      batch.push_back({entry, offset});
      bytes += std::min(entry.size - offset, kPieceBytes);
      if (bytes < kPieceBytes && batch.size() < kBatchPiecesMax) continue;
      BOOST_OUTCOME_CO_TRY(co_await send());
    }
  }
  co_return co_await send();
}

Task<Result<void>> Mirror(const TreeListing& listing, Environment& from, std::string from_top,
                          std::filesystem::path copy) {
  LocalEnvironment here;
  BOOST_OUTCOME_CO_TRY(const TreeListing present, co_await here.Ask(ListTree{copy}));
  std::map<std::string_view, const TreeEntry*> unmatched;
  for (const TreeEntry& entry : present.entries) unmatched[entry.path] = &entry;
  std::vector<TreeEntry> changed;
  for (const TreeEntry& entry : listing.entries) {
    const auto old = unmatched.extract(entry.path);
    if (!old || !old.mapped()->IsLike(entry)) changed.push_back(entry);
  }
  std::vector<std::string> gone;
  for (const auto& [path, entry] : unmatched) {
    if (listing.unreadable.empty()) gone.emplace_back(path);
  }
  BOOST_OUTCOME_CO_TRY(co_await RunBlocking([&] { return RemoveEntries(copy, gone); }));
  BOOST_OUTCOME_CO_TRY(co_await CopyEntries(changed, from, std::move(from_top), here, copy));
  co_return co_await RunBlocking([&] {
    const Descriptor folder(open(copy.c_str(), O_RDONLY | O_CLOEXEC));
    return changed.empty() || syncfs(folder.get()) == 0
               ? Ok()
               : SystemError("cannot write " + copy.string(), errno);
  });
}

Task<Result<std::string>> DigestOfFolder(std::filesystem::path folder) {
  BOOST_OUTCOME_CO_TRY(const TreeListing listing, co_await Service::Do(ListTree{folder}));
  co_return DigestOfTree(listing);
}

std::string DigestOfTree(const TreeListing& listing) {
  std::string digest = Concat(listing.unreadable.size());
  for (const TreeEntry& entry : listing.entries) {
    // Even `git status` rewrites it.
    if (entry.path != ".git/index")
      digest = Concat(QuickDigest(
          {digest, entry.path, EnumName(entry.kind), Concat(entry.mode), entry.content}));
  }
  return digest;
}

}  // namespace modrail::environments
