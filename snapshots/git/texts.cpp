#include "snapshots/git/texts.hpp"

#include <absl/cleanup/cleanup.h>

#include "snapshots/git/libgit2.hpp"

namespace modrail::snapshots {
namespace {

// A plain git tree of one side of the changes; null if it is empty.
Owned<git_tree> TreeOfSide(Objects& objects, const std::vector<FileChange>& changes,
                           FileState FileChange::* side) {
  States states;
  for (const FileChange& change : changes) {
    if ((change.*side).has_content()) states[change.path] = change.*side;
  }
  if (states.empty()) return {nullptr, git_tree_free};
  const git_oid oid = OidOf(WriteSnapshot(objects, "", states));
  const auto snapshot = Own(git_tree_free, git_tree_lookup, objects.repository(), &oid);
  return Own(git_tree_free, git_tree_lookup, objects.repository(),
             git_tree_entry_id(git_tree_entry_byname(snapshot.get(), "files")));
}

PatchedFile Described(const git_diff_delta& delta, const git_patch* patch) {
  PatchedFile file{delta.new_file.path, "modified"};
  if (delta.status == GIT_DELTA_ADDED) file.status = "added";
  if (delta.status == GIT_DELTA_DELETED) file.status = "deleted";
  if (delta.status == GIT_DELTA_RENAMED) file = {file.path, "renamed", delta.old_file.path};
  file.is_binary = (delta.flags & GIT_DIFF_FLAG_BINARY) != 0;
  Check(git_patch_line_stats(nullptr, &file.insertions, &file.deletions, patch));
  return file;
}

// One part of a state, merged. Nothing if both sides have changed it.
template <class T>
std::optional<T> Picked(const T& base, const T& ours, const T& theirs) {
  if (ours == theirs || base == theirs) return ours;
  return ours == base ? std::optional(theirs) : std::nullopt;
}

std::optional<std::string> MergeContent(Objects& objects, const std::array<std::string, 3>& ids,
                                        bool theirs_win) {
  std::array<std::string, 3> texts;
  std::array<git_merge_file_input, 3> inputs{};
  for (std::size_t side = 0; side < ids.size(); ++side) {
    auto text = objects.Find(ids.at(side));
    if (!text || text->find('\0') != std::string::npos) return std::nullopt;
    texts.at(side) = std::move(*text);
    inputs.at(side) = {GIT_MERGE_FILE_INPUT_VERSION, texts.at(side).data(), texts.at(side).size()};
  }
  git_merge_file_options options{GIT_MERGE_FILE_OPTIONS_VERSION};
  if (theirs_win) options.favor = GIT_MERGE_FILE_FAVOR_THEIRS;
  git_merge_file_result result{};
  const absl::Cleanup free = [&] { git_merge_file_result_free(&result); };
  Check(git_merge_file(&result, &inputs.at(0), &inputs.at(1), &inputs.at(2), &options));
  if (result.automergeable == 0) return std::nullopt;
  return objects.Put({result.ptr == nullptr ? "" : result.ptr, result.len});
}

}  // namespace

Patch PatchOf(Objects& objects, const std::vector<FileChange>& changes) {
  const auto before = TreeOfSide(objects, changes, &FileChange::before);
  const auto after = TreeOfSide(objects, changes, &FileChange::after);
  if (!before && !after) return {};
  git_diff_options options{GIT_DIFF_OPTIONS_VERSION, GIT_DIFF_SHOW_BINARY,
                           GIT_SUBMODULE_IGNORE_UNSPECIFIED};
  options.context_lines = 3;
  options.id_abbrev = GIT_OID_HEXSZ;
  const auto diff = Own(git_diff_free, git_diff_tree_to_tree, objects.repository(), before.get(),
                        after.get(), &options);
  const git_diff_find_options renames{GIT_DIFF_FIND_OPTIONS_VERSION, GIT_DIFF_FIND_RENAMES};
  Check(git_diff_find_similar(diff.get(), &renames));
  Patch whole;
  for (std::size_t index = 0; index < git_diff_num_deltas(diff.get()); ++index) {
    const auto patch = Own(git_patch_free, git_patch_from_diff, diff.get(), index);
    git_buf text{};
    Check(git_patch_to_buf(&text, patch.get()));
    const std::string part = TakeText(text);
    whole.text += part;
    PatchedFile file = Described(*git_diff_get_delta(diff.get(), index), patch.get());
    if (const std::size_t at = part.find("\n@@ "); at != std::string::npos)
      file.hunks = part.substr(at + 1);
    // A file that has become a link, or the reverse, is removed and then added.
    const bool changes_type = !whole.files.empty() && whole.files.back().path == file.path;
    if (changes_type) {
      whole.files.back().status = "modified";
      whole.files.back().hunks += file.hunks;
    } else {
      whole.files.push_back(std::move(file));
    }
  }
  return whole;
}

std::optional<FileState> Merge(Objects& objects, const FileState& base, const FileState& ours,
                               const FileState& theirs, bool theirs_win) {
  if (auto state = Picked(base, ours, theirs)) return state;
  // A folder's mode is no reason for a conflict.
  if (ours.is_folder() && (theirs.is_folder() || base.is_folder()))
    return theirs.is_folder() ? ours : theirs;
  auto conflict = theirs_win ? std::optional(theirs) : std::nullopt;
  if (base.kind != FileState::Kind::kFile || ours.kind != base.kind || theirs.kind != base.kind)
    return conflict;
  auto id = Picked(base.id, ours.id, theirs.id);
  if (!id) id = MergeContent(objects, {base.id, ours.id, theirs.id}, theirs_win);
  const auto mode = Picked(base.mode, ours.mode, theirs.mode);
  if (!id || (!mode && !theirs_win)) return conflict;
  return FileState{base.kind, mode.value_or(theirs.mode), *id};
}

std::vector<std::string_view> LinesOf(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::vector<std::optional<std::size_t>> LineOrigins(std::string_view before, std::string_view after,
                                                    bool ignores_line_ends) {
  StartLibgit2();
  git_diff_options options{GIT_DIFF_OPTIONS_VERSION,
                           GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC,
                           GIT_SUBMODULE_IGNORE_UNSPECIFIED};
  if (ignores_line_ends) options.flags |= GIT_DIFF_IGNORE_WHITESPACE_EOL;
  std::vector<git_diff_hunk> hunks;
  const auto note = [](const git_diff_delta*, const git_diff_hunk* hunk, void* all) {
    static_cast<std::vector<git_diff_hunk>*>(all)->push_back(*hunk);
    return 0;
  };
  Check(git_diff_buffers(before.data(), before.size(), nullptr, after.data(), after.size(), nullptr,
                         &options, nullptr, nullptr, note, nullptr, &hunks));
  std::vector<std::optional<std::size_t>> origins;
  std::size_t old_index = 0;
  const auto keep_up_to = [&](std::size_t count) {
    while (origins.size() < count) origins.emplace_back(old_index++);
  };
  for (const git_diff_hunk& hunk : hunks) {
    // A hunk without new lines names the line before it.
    keep_up_to(hunk.new_start - (hunk.new_lines > 0 ? 1 : 0));
    origins.resize(origins.size() + hunk.new_lines);
    old_index += hunk.old_lines;
  }
  keep_up_to(LinesOf(after).size());
  return origins;
}

}  // namespace modrail::snapshots
