#include "debugger/file_changes.hpp"

#include <absl/strings/str_format.h>

#include "modrail/base/text.hpp"
#include "snapshots/history/changes.hpp"

namespace modrail::debugger {
namespace {

using snapshots::FileChange;
using snapshots::FileState;

constexpr std::size_t kPathsListedMax = 20;  // Of a deed, in the list of all.
constexpr std::size_t kChangedFilesMax = 500;
constexpr std::size_t kComparedBytesMax = 2 << 20;  // Of one version of a file.
constexpr std::size_t kHunkBytesMax = 256 << 10;    // Of one file.
constexpr std::size_t kAllHunkBytesMax = 2 << 20;

const char* StatusOfChange(const FileChange& change) {
  if (change.before.is_absent()) return "added";
  return change.after.is_absent() ? "deleted" : "modified";
}

std::optional<std::string> WhyNotCompared(const snapshots::Objects& objects,
                                          const FileChange& change) {
  for (const FileState* side : {&change.after, &change.before}) {
    if (side->is_left_out()) return std::string(EnumName(side->kind));
    if (!side->has_content()) continue;
    const std::optional<std::size_t> size = objects.SizeOf(side->id);
    if (!size) return objects.WasErased(side->id) ? "erased" : "missing";
    if (*size > kComparedBytesMax) return "long";
  }
  return std::nullopt;
}

// `room` is what is left for hunks.
Json PatchedFileAsJson(const snapshots::PatchedFile& file, std::size_t& room) {
  Json json{{"path", TokenOfPath(file.path)},
            {"status", file.status},
            {"added", file.insertions},
            {"removed", file.deletions}};
  if (file.old_path) json["old_path"] = TokenOfPath(*file.old_path);
  if (file.is_binary) {
    json["omitted"] = "binary";
  } else if (file.hunks.size() > std::min(room, kHunkBytesMax)) {
    json["omitted"] = "long";
  } else {
    room -= file.hunks.size();
    json["hunks"] = ValidUtf8(file.hunks);
  }
  return json;
}

Json PatchAsJson(const snapshots::Patch& patch, const std::vector<std::string>& notes) {
  const std::size_t shown = std::min(patch.files.size(), kChangedFilesMax);
  Json files = Json::array();
  std::size_t room = kAllHunkBytesMax;
  for (const snapshots::PatchedFile& file : std::span(patch.files).first(shown))
    files.push_back(PatchedFileAsJson(file, room));
  return {{"files", std::move(files)}, {"more", patch.files.size() - shown}, {"notes", notes}};
}

void AddModeChanges(std::span<const FileChange> changes, Json& files) {
  for (Json& file : files) {
    const auto change = std::ranges::find(changes, PathOfToken(file["path"]), &FileChange::path);
    if (change != changes.end() && change->before.kind == FileState::Kind::kFile &&
        change->after.kind == FileState::Kind::kFile && change->before.mode != change->after.mode)
      file["modes"] = {absl::StrFormat("%03o", change->before.mode),
                       absl::StrFormat("%03o", change->after.mode)};
  }
}

// Those that git sees no difference in, or that are not compared.
void AddUnpatched(const snapshots::Objects& objects, std::span<const FileChange> changes,
                  Json& files) {
  std::set<std::string> patched;
  for (const Json& file : files) patched.insert({file["path"], StringMember(file, "old_path")});
  for (const FileChange& change : changes) {
    const std::string path = TokenOfPath(change.path);
    if (patched.contains(path)) continue;
    Json& file = files.emplace_back(Json{{"path", path}, {"status", StatusOfChange(change)}});
    if (const auto reason = WhyNotCompared(objects, change)) file["omitted"] = *reason;
  }
}

bool IsOfSession(const FileHistory& history, const snapshots::Step& step,
                 const std::string& session_id) {
  return session_id == history.ledger.session_id || IsBeneath(history.ledger, step, session_id);
}

}  // namespace

Json DeedsAsJson(const FileHistory& history, const std::string& session_id) {
  Json deeds = Json::array();
  for (std::size_t index = 0; index < history.deeds.size(); ++index) {
    const Deed& deed = history.deeds[index];
    if (!IsOfSession(history, deed.steps.back(), session_id)) continue;
    Json paths = Json::array();
    for (const FileChange& change :
         std::span(deed.changes).first(std::min(deed.changes.size(), kPathsListedMax)))
      paths.push_back(TokenOfPath(change.path));
    deeds.emplace_back(AuthorAsJson(history.ledger, deed.steps.back()))
        .update({{"index", index}, {"paths", std::move(paths)}, {"count", deed.changes.size()}});
  }
  return {{"stamp", history.stamp},
          {"top_session_id", history.ledger.session_id},
          {"has_snapshots", history.has_snapshots()},
          {"unseen_commands", history.ledger.uncovered_commands()},
          {"notes", history.notes},
          {"deeds", std::move(deeds)}};
}

Json DeedAsJson(const FileHistory& history, const Deed& deed) {
  snapshots::Objects& objects = history.library.objects();
  const auto shown = std::span(deed.changes).first(std::min(deed.changes.size(), kChangedFilesMax));
  std::vector<FileChange> compared;
  std::ranges::copy_if(shown, std::back_inserter(compared),
                       [&](const FileChange& each) { return !WhyNotCompared(objects, each); });
  Json json = PatchAsJson(PatchOf(objects, compared), snapshots::NotesOn(deed.steps));
  AddUnpatched(objects, shown, json["files"]);
  AddModeChanges(shown, json["files"]);
  json["more"] = deed.changes.size() - shown.size();
  return json;
}

Json NetChangeAsJson(const FileHistory& history, const std::string& session_id) {
  std::vector<snapshots::Step> steps;
  std::ranges::copy_if(history.steps, std::back_inserter(steps), [&](const snapshots::Step& step) {
    return IsOfSession(history, step, session_id);
  });
  const snapshots::Changes changes = ChangesOf(history.library.objects(), steps, /*after_us=*/0);
  return PatchAsJson(changes.patch, changes.notes);
}

}  // namespace modrail::debugger
