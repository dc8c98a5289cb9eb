#include "snapshots/recorder.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "snapshots/bucket/handover.hpp"

namespace modrail::snapshots {
namespace {

using environments::ScannedPath;

constexpr std::size_t kEntriesWorthHint = 500;
constexpr std::size_t kMovedInListedMax = 10'000;

void RefuseHome(const environments::Layout& layout, bool is_here) {
  const std::filesystem::path home =
      is_here ? RealPath(layout.home) : std::filesystem::path(layout.home);
  if (layout.root == "/" || (!layout.home.empty() && IsWithin(home, layout.root)))
    throw ResultError(
        {ErrorCode::kTooLarge,
         Concat(layout.root, " is a home folder, or holds one. Start in a project's folder")});
}

// The log is mostly on the same disk, and matters more.
void RefuseToFillDisk(const std::filesystem::path& store, std::int64_t bytes) {
  std::error_code unknown;
  if (std::cmp_less(std::filesystem::space(store, unknown).available / 2, bytes))
    throw ResultError(
        {ErrorCode::kTooLarge, Concat("the disk of ", store.native(), " has too little room")});
}

bool HoldsAny(std::string_view content, std::span<const std::string> secrets) {
  return std::ranges::any_of(secrets, [&](const std::string& secret) {
    return memmem(content.data(), content.size(), secret.data(), secret.size()) != nullptr;
  });
}

// The file may have changed since it was scanned, so `state` takes the id of what was read.
void StoreContent(Objects& objects, const std::string& path,
                  const std::optional<std::string>& content, std::span<const std::string> secrets,
                  FileState& state) {
  if (!content) {
    state = {FileState::Kind::kUnreadable};
  } else if (HoldsAny(*content, secrets)) {
    state = {FileState::Kind::kSecret};
  } else {
    state.id = objects.Put(*content, path);
  }
}

void NoteFindings(const environments::Scan& scan, const ShotOrder& order, Shot& shot) {
  shot.file = scan.file;
  if (!scan.file) shot.outside = order.file;
  if (order.has_hooks) shot.has_hooks = true;
  for (const ScannedPath& each : scan.changes) {
    if (each.was_moved_in && order.is_after && shot.moved_in.size() < kMovedInListedMax)
      shot.moved_in.push_back(each.path);
  }
  for (const auto& [folder, commit] : scan.heads) {
    if (folder.empty()) shot.head = commit;
    if (!folder.empty())
      shot.nested_heads = ShortDigest({shot.nested_heads.value_or(""), folder, commit});
  }
}

}  // namespace

Task<std::vector<std::string>> Recorder::CatchUp(std::vector<std::string> secrets) {
  co_await Offload([this] { scratch_.emplace(stores_); });
  Archive archive(Bucket::Open(place_.bucket.value_or("")).value(), place_);
  Handover handover(site_, place_, stores_, co_await archive.Fetch(store()));
  StampAfter(handover.last_us());
  std::vector<std::string> notes;
  if (handover.is_due()) {
    const Shot present = co_await Take({.secrets = std::move(secrets)});
    if (!present.tree) throw ResultError({ErrorCode::kIo, present.missing.value_or("")});
    notes = co_await handover.Run(writer_->objects(), *present.tree);
    LookAtAllNext();
  }
  co_await archive.GoOn(handover.MarkOfThisFolder());
  archive_.emplace(std::move(archive));
  co_return notes;
}

Task<Shot> Recorder::Take(ShotOrder order) {
  const auto turn = co_await mutex_.Lock();
  if (opening_.empty()) opening_ = RandomToken().substr(0, 8);
  // The two shots of a call span all the time in which its changes were seen.
  Shot shot{.at_us = Stamp(), .opening = opening_, .missing = refusal_};
  if (!order.is_after) shot.place = place_;
  if (refusal_) co_return shot;
  try {
    co_await Capture(order, shot);
    shot.tree = tree_;
  } catch (const ResultError& error) {
    scan_id_.clear();
    shot.missing = ValidUtf8(error.what());
    if (error.code() == ErrorCode::kTooLarge) refusal_ = shot.missing;
  } catch (const std::system_error& error) {
    scan_id_.clear();
    shot.missing = ValidUtf8(error.what());
  }
  co_return shot;
}

void Recorder::LookAtAllNext() {
  looks_at_all_ = true;
  refusal_.reset();
}

Task<> Recorder::Capture(const ShotOrder& order, Shot& shot) {
  const bool is_here = site_.files->service() != nullptr;
  if (scan_id_.empty() && !place_.is_a_copy()) RefuseHome(site_.layout, is_here);
  if (!writer_) writer_.emplace(store());
  const StoreLock lock = co_await StoreLock::Await(store(), StoreLock::Use::kShared);
  bool is_whole = co_await RunBlocking([&] { return writer_->Begin(lock); }) || scan_id_.empty();
  const environments::Scan scan = co_await Look(order, is_whole);
  // Whatever stops it from here on, the next scan must not take these changes for stored.
  const std::string scan_id = std::exchange(scan_id_, "");
  if (order.is_after) shot.at_us = Stamp();
  NoteFindings(scan, order, shot);
  // Which files a snapshot keeps depends on the secrets.
  const auto hint =
      HintPath(Concat("-", ShortDigest({absl::StrJoin(order.secrets, "\n")}), ".tree"));
  States changes = StatesOf(scan);
  for (auto& [path, state] : changes) {
    if (state.has_content() && order.secret_paths.contains(path))
      state = {FileState::Kind::kSecret};
  }
  if (is_whole)
    tree_ =
        co_await RunBlocking([&] { return order.is_thorough ? "" : StartFromHint(hint, changes); });
  const States scanned = changes;
  if (is_whole || !changes.empty()) {
    co_await StoreContents(scan, changes, order.secrets);
    co_await Offload([&] {
      tree_ = WriteSnapshot(writer_->objects(), tree_, changes);
      writer_->Keep(tree_, is_whole, /*durably=*/!order.is_after && !scratch_);
      if (is_whole && !scratch_ && scan.changes.size() >= kEntriesWorthHint && !changes.empty())
        (void)ReplaceFile(hint, tree_, {});
    });
  }
  if (archive_)
    co_await archive_->Upload(writer_->objects(), tree_, shot.at_us, /*is_present=*/true);
  const bool is_as_scanned = std::ranges::all_of(changes, [&](const auto& each) {
    return each.second.kind == FileState::Kind::kSecret || each.second == scanned.at(each.first);
  });
  if (is_as_scanned) scan_id_ = scan_id;
}

Task<environments::Scan> Recorder::Look(const ShotOrder& order, bool& is_whole) {
  environments::ScanFiles request{site_.layout.root, Concat(opening_, ++scans_),
                                  std::exchange(scan_id_, "")};
  request.file = order.file;
  request.only_file = !std::exchange(looks_at_all_, false) && order.file && !order.has_hooks;
  for (;; is_whole = true) {
    if (is_whole) request.setup = co_await RunBlocking([this] { return SetupFor(site_); });
    if (is_whole && !scratch_ && site_.files->service() != nullptr)
      request.setup->hints = HintPath(".ids");
    auto scan = co_await site_.files->Ask(request);
    // An executor that has started again knows no earlier scan.
    if (!scan && scan.error().code == ErrorCode::kNotFound && !is_whole) continue;
    scan_id_ = request.id;
    co_return std::move(scan).value();
  }
}

std::vector<Recorder::Lacking> Recorder::FindLacking(const environments::Scan& scan,
                                                     States& changes,
                                                     std::span<const std::string> secrets) {
  std::vector<Lacking> all;
  for (const ScannedPath& each : scan.changes) {
    const auto change = changes.find(environments::UnescapedPath(each.path));
    if (change != changes.end() && change->second.has_content())
      all.push_back({&change->first, &change->second, each.size});
  }
  environments::ForEachInParallel(all.size(), [&](std::size_t index) {
    FileState& state = *all[index].state;
    if (!writer_->Has(state.id)) return;
    all[index].state = nullptr;
    // A session without that key may have stored it.
    if (!secrets.empty() && HoldsAny(writer_->objects().Find(state.id).value_or(""), secrets))
      state = {FileState::Kind::kSecret};
  });
  std::erase_if(all, [](const Lacking& each) { return each.state == nullptr; });
  return all;
}

Task<> Recorder::StoreContents(const environments::Scan& scan, States& changes,
                               std::span<const std::string> secrets) {
  constexpr std::int64_t kRequestBytesMax = 8 << 20;
  constexpr std::size_t kRequestFilesMax = 2000;
  const std::vector<Lacking> lacking =
      co_await RunBlocking([&] { return FindLacking(scan, changes, secrets); });
  std::int64_t lacking_bytes = 0;
  for (const Lacking& each : lacking) lacking_bytes += each.size;
  RefuseToFillDisk(store(), lacking_bytes);
  const auto store_all = [&](std::span<const Lacking> files,
                             std::function<std::optional<std::string>(std::size_t)> read) {
    return Offload([this, files, secrets, read = std::move(read)] {
      environments::ForEachInParallel(files.size(), [&](std::size_t index) {
        StoreContent(writer_->objects(), *files[index].path, read(index), secrets,
                     *files[index].state);
      });
    });
  };
  if (site_.files->service() != nullptr) {
    const std::filesystem::path top = RealPath(site_.layout.root);
    co_return co_await store_all(lacking, [&](std::size_t index) {
      return environments::ReadContent(top / *lacking[index].path);
    });
  }
  for (std::span rest(lacking); !rest.empty();) {
    environments::ReadContents request{site_.layout.root};
    for (std::int64_t bytes = 0; request.paths.size() < std::min(rest.size(), kRequestFilesMax) &&
                                 bytes < kRequestBytesMax;) {
      const Lacking& next = rest[request.paths.size()];
      request.paths.push_back(environments::EscapedPath(*next.path));
      bytes += next.size;
    }
    auto contents = (co_await site_.files->Ask(request)).value();
    contents.resize(request.paths.size());
    co_await store_all(rest.first(contents.size()), [&](std::size_t index) {
      std::optional<std::string> content;
      if (contents[index].base64) absl::Base64Unescape(*contents[index].base64, &content.emplace());
      return content;
    });
    rest = rest.subspan(contents.size());
  }
}

std::string Recorder::StartFromHint(const std::filesystem::path& file, States& listing) {
  const auto hint = ReadFile(file, 64, {});
  if (!hint) return "";
  States known;
  try {
    known = AllOf(writer_->objects(), hint.value());
  } catch (const ResultError&) {
    return "";
  }
  for (const auto& [path, state] : known) {
    const auto found = listing.try_emplace(path).first;
    if (found->second == state) listing.erase(found);
  }
  return hint.value();
}

Task<std::string> Recorder::Foresee(const Objects& from, States changes) {
  const auto turn = co_await mutex_.Lock();
  const StoreLock lock = co_await StoreLock::Await(store(), StoreLock::Use::kShared);
  const std::string tree = co_await RunBlocking([&] {
    if (writer_->Begin(lock))
      throw ResultError(
          {ErrorCode::kBusy, "nothing was changed, since snapshots were being removed; try again"});
    for (const auto& [path, state] : changes) {
      if (state.has_content()) writer_->objects().Put(from.Read(state.id), path);
    }
    std::string id = WriteSnapshot(writer_->objects(), tree_, changes);
    writer_->Keep(id, /*is_first=*/false, /*durably=*/false);
    // What is about to be replaced may have been stored after a call, and never synced.
    writer_->SyncAll();
    return id;
  });
  if (archive_) co_await archive_->Upload(writer_->objects(), tree, Stamp(), /*is_present=*/false);
  co_return tree;
}

Task<> Recorder::Finish() {
  const auto turn = co_await mutex_.Lock();
  if (writer_ && !scratch_) co_await Offload([this] { writer_->Finish(); });
}

std::filesystem::path Recorder::store() const {
  return (scratch_ ? scratch_->path() : stores_) / place_.store;
}

std::filesystem::path Recorder::HintPath(const std::string& ending) const {
  return store() / "hints" / (ShortDigest({place_.kind, place_.root}) + ending);
}

std::int64_t Recorder::Stamp() {
  // A rewind takes the stamp after that of its shot.
  return last_us_ = std::max(last_us_ + 2, absl::ToUnixMicros(absl::Now()));
}

}  // namespace modrail::snapshots
