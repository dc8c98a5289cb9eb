#include "snapshots/bucket/handover.hpp"

#include <absl/strings/numbers.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "snapshots/git/texts.hpp"

namespace modrail::snapshots {

Handover::Handover(const Site& site, const Place& place, const std::filesystem::path& stores,
                   std::vector<ArchivedPack> packs)
    : site_(site),
      packs_(std::move(packs)),
      mark_(stores / "marks" / place.fingerprint / ShortDigest({place.kind, place.root})) {
  std::erase_if(packs_, [](const ArchivedPack& each) { return each.tree.empty(); });
  std::error_code ignored;
  const bool is_new = site.files->service() == nullptr
                          ? site.files->StartsAfresh()
                          : std::filesystem::is_empty(place.root, ignored);
  if (const auto text = ReadFile(mark_, 32, {});
      is_new || !text || !absl::SimpleAtoi(text.value(), &seen_opening_))
    seen_opening_ = 0;
}

// Every machine sees the same folder over SSH.
bool Handover::is_due() const {
  return !packs_.empty() && site_.layout.kind != "ssh" && seen_opening_ != packs_.back().opening;
}

std::vector<FileChange> Handover::Plan(Objects& objects, const std::string& present,
                                       std::vector<std::string>& kept) const {
  // What both places had last, or else what the session began with.
  std::string common = packs_.front().tree;
  for (const ArchivedPack& pack : packs_) {
    if (pack.opening <= seen_opening_) common = pack.tree;
  }
  std::vector<FileChange> plan;
  for (FileChange& change : Compare(objects, present, packs_.back().tree)) {
    if (change.before.is_left_out() && change.after.has_content() &&
        change.after != StateAt(objects, common, change.path))
      kept.push_back(change.path);
    if (change.touches_left_out() ||
        (change.after.has_content() && objects.WasErased(change.after.id)))
      continue;
    const bool is_only_lacking = seen_opening_ == 0 && change.before.is_absent();
    const auto merged = is_only_lacking ? change.after
                                        : Merge(objects, StateAt(objects, common, change.path),
                                                change.before, change.after);
    if (!merged) kept.push_back(change.path);
    if (merged && *merged != change.before) plan.push_back({change.path, change.before, *merged});
  }
  return plan;
}

Task<std::vector<std::string>> Handover::Run(Objects& objects, std::string present) {
  std::vector<std::string> kept;
  auto plan = co_await RunBlocking([&] { return Plan(objects, present, kept); });
  std::vector<std::string> brought;
  for (const FileChange& change : plan) {
    if (change.before.has_content() || change.after.has_content()) brought.push_back(change.path);
  }
  for (const auto& [path, error] : co_await Apply(*site_.files, site_.layout.root, objects,
                                                  std::move(plan), /*durably=*/false)) {
    if (error) throw ResultError({ErrorCode::kIo, *error});
    if (std::erase(brought, path) > 0) kept.push_back(path);
  }
  std::vector<std::string> notes;
  if (!brought.empty())
    notes.push_back(Concat(
        "The session has moved to another machine, where these files were made as it had left "
        "them: ",
        PathsInWords(brought), ". What git ignores and the .git folders were not brought along."));
  co_await Offload([this] { ReplaceFile(mark_, Concat(packs_.back().opening), {}).value(); });
  if (!kept.empty())
    notes.push_back(
        "These files were changed on this machine too, and lack the session's changes: " +
        PathsInWords(kept));
  co_return notes;
}

void RemoveMarks(const std::filesystem::path& stores, const Place& place) {
  RemoveTree(stores / "marks" / place.fingerprint).value();
}

}  // namespace modrail::snapshots
