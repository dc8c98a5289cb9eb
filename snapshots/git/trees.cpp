#include "snapshots/git/trees.hpp"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <climits>
#include <set>

#include "modrail/base/text.hpp"
#include "snapshots/git/libgit2.hpp"

namespace modrail::snapshots {
namespace {

using StateKind = FileState::Kind;

constexpr int kUsualMode = 0644;
constexpr int kUsualProgramMode = 0755;
constexpr int kOwnerMayRun = 0100;

// The two trees of one folder. An empty id stands for an empty tree.
struct Folder {
  std::string files;
  std::string notes;
  bool operator==(const Folder&) const = default;
};

struct Child {
  FileState state;
  Folder inside;
};

Owned<git_tree> OpenTree(const Objects& objects, const std::string& id) {
  if (id.empty()) return {nullptr, git_tree_free};
  const git_oid oid = OidOf(id);
  git_tree* tree = nullptr;
  if (git_tree_lookup(&tree, objects.repository(), &oid) < 0)
    throw ResultError({ErrorCode::kIo, "the snapshots lack the tree " + id + ", or it is damaged"});
  return {tree, git_tree_free};
}

std::string SubtreeOf(const git_tree_entry* entry) {
  return entry != nullptr && git_tree_entry_filemode(entry) == GIT_FILEMODE_TREE
             ? IdOf(*git_tree_entry_id(entry))
             : "";
}

const git_tree_entry* EntryOf(const Owned<git_tree>& tree, const std::string& name) {
  return tree ? git_tree_entry_byname(tree.get(), name.c_str()) : nullptr;
}

Folder TopOf(const Objects& objects, const std::string& snapshot) {
  const auto tree = OpenTree(objects, snapshot);
  return {SubtreeOf(EntryOf(tree, "files")), SubtreeOf(EntryOf(tree, "notes"))};
}

std::string NoteOn(const FileState& state) {
  return absl::StrFormat("1%033d%02x%04x", 0, static_cast<int>(state.kind), state.mode);
}

void TakeNote(const git_oid& note, FileState& state) {
  state.kind =
      static_cast<StateKind>(std::min<int>(note.id[17], static_cast<int>(StateKind::kUnreadable)));
  state.mode = note.id[18] * 256 + note.id[19];
}

class FolderReader {
 public:
  FolderReader(const Objects& objects, const Folder& folder)
      : files_(OpenTree(objects, folder.files)), notes_(OpenTree(objects, folder.notes)) {}

  void AddNames(std::set<std::string>& names) const {
    for (const git_tree* tree : {files_.get(), notes_.get()}) {
      for (std::size_t at = 0; tree != nullptr && at < git_tree_entrycount(tree); ++at)
        names.emplace(git_tree_entry_name(git_tree_entry_byindex(tree, at)) +
                      (tree == notes_.get() ? 1 : 0));
    }
  }

  Child Find(const std::string& name) const {
    const git_tree_entry* file = EntryOf(files_, name);
    Child member{.inside = {SubtreeOf(file), SubtreeOf(EntryOf(notes_, "d" + name))}};
    if (file != nullptr && member.inside.files.empty()) {
      const git_filemode_t mode = git_tree_entry_filemode(file);
      member.state = {mode == GIT_FILEMODE_LINK ? StateKind::kLink : StateKind::kFile,
                      mode == GIT_FILEMODE_LINK              ? 0
                      : mode == GIT_FILEMODE_BLOB_EXECUTABLE ? kUsualProgramMode
                                                             : kUsualMode,
                      IdOf(*git_tree_entry_id(file))};
    }
    if (const git_tree_entry* note = EntryOf(notes_, "n" + name))
      TakeNote(*git_tree_entry_id(note), member.state);
    return member;
  }

 private:
  Owned<git_tree> files_;
  Owned<git_tree> notes_;
};

Child ChildAt(const Objects& objects, const std::string& snapshot, const std::string& path) {
  Child member{{StateKind::kFolder}, TopOf(objects, snapshot)};
  for (const absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (!member.state.is_left_out())
      member = FolderReader(objects, member.inside).Find(std::string(name));
  }
  return member;
}

void CompareFolders(const Objects& objects, const std::string& path,
                    const std::array<Child, 2>& sides, std::vector<FileChange>& changes) {
  if (sides[0].inside == sides[1].inside) return;
  if (path.size() > PATH_MAX)
    throw ResultError({ErrorCode::kTooLarge, "a snapshot's path is too long"});
  const FolderReader before(objects, sides[0].inside);
  const FolderReader after(objects, sides[1].inside);
  std::set<std::string> names;
  before.AddNames(names);
  after.AddNames(names);
  for (const std::string& name : names) {
    const std::array members{sides[0].state.is_left_out() ? sides[0] : before.Find(name),
                             sides[1].state.is_left_out() ? sides[1] : after.Find(name)};
    if (members[0].state != members[1].state)
      changes.push_back({path + name, members[0].state, members[1].state});
    CompareFolders(objects, Concat(path, name, "/"), members, changes);
  }
}

class TreeWriter {
 public:
  TreeWriter(Objects& objects, const std::string& base)
      : objects_(objects),
        builder_(Own(git_treebuilder_free, git_treebuilder_new, objects.repository(),
                     OpenTree(objects, base).get())) {}

  std::string Subtree(const std::string& name) const {
    return SubtreeOf(git_treebuilder_get(builder_.get(), name.c_str()));
  }

  // An empty `id` removes it.
  void Set(const std::string& name, const std::string& id, git_filemode_t mode) {
    if (git_treebuilder_get(builder_.get(), name.c_str()) != nullptr)
      Check(git_treebuilder_remove(builder_.get(), name.c_str()));
    if (id.empty()) return;
    const git_oid oid = OidOf(id);
    Check(git_treebuilder_insert(nullptr, builder_.get(), name.c_str(), &oid, mode));
  }

  std::string Write(const std::string& name, bool even_if_empty = false) {
    constexpr std::size_t kUsualEntryBytes = 40;
    const std::size_t count = git_treebuilder_entrycount(builder_.get());
    if (count == 0 && !even_if_empty) return "";
    git_oid oid{};
    Check(git_treebuilder_write(&oid, builder_.get()));
    objects_.NoteWritten({IdOf(oid), name, count * kUsualEntryBytes});
    return IdOf(oid);
  }

 private:
  Objects& objects_;
  Owned<git_treebuilder> builder_;
};

struct Edit {
  const FileState* state = nullptr;  // Null if only what it holds changes.
  std::map<std::string, Edit> members;
};

void WriteState(const std::string& name, const FileState& state, TreeWriter& files,
                TreeWriter& notes) {
  const bool is_program = (state.mode & kOwnerMayRun) != 0;
  const bool is_link = state.kind == StateKind::kLink;
  const bool is_usual = state.is_absent() || is_link ||
                        (state.kind == StateKind::kFile &&
                         state.mode == (is_program ? kUsualProgramMode : kUsualMode));
  notes.Set("n" + name, is_usual ? "" : NoteOn(state), GIT_FILEMODE_COMMIT);
  if (state.is_folder()) return;
  notes.Set("d" + name, "", GIT_FILEMODE_TREE);
  files.Set(name, state.id,
            is_link      ? GIT_FILEMODE_LINK
            : is_program ? GIT_FILEMODE_BLOB_EXECUTABLE
                         : GIT_FILEMODE_BLOB);
}

Folder WriteFolder(Objects& objects, const std::string& own_name, const Folder& base,
                   const Edit& edit) {
  TreeWriter files(objects, base.files);
  TreeWriter notes(objects, base.notes);
  for (const auto& [name, member] : edit.members) {
    if (member.state != nullptr) WriteState(name, *member.state, files, notes);
    if (member.state != nullptr && !member.state->is_folder()) continue;
    const Folder inside =
        WriteFolder(objects, name, {files.Subtree(name), notes.Subtree("d" + name)}, member);
    files.Set(name, inside.files, GIT_FILEMODE_TREE);
    notes.Set("d" + name, inside.notes, GIT_FILEMODE_TREE);
  }
  return {files.Write(own_name), notes.Write("d" + own_name)};
}

}  // namespace

std::string WriteSnapshot(Objects& objects, const std::string& base, const States& changes) {
  if (changes.empty() && !base.empty()) return base;
  Edit top;
  for (const auto& [path, state] : changes) {
    Edit* edit = &top;
    for (const absl::string_view name : absl::StrSplit(path, '/'))
      edit = &edit->members[std::string(name)];
    edit->state = &state;
  }
  const Folder folder = WriteFolder(objects, "files", TopOf(objects, base), top);
  TreeWriter snapshot(objects, "");
  snapshot.Set("files", folder.files, GIT_FILEMODE_TREE);
  snapshot.Set("notes", folder.notes, GIT_FILEMODE_TREE);
  return snapshot.Write("", /*even_if_empty=*/true);
}

FileState StateAt(const Objects& objects, const std::string& snapshot, const std::string& path) {
  return ChildAt(objects, snapshot, path).state;
}

std::vector<std::string> MembersOf(const Objects& objects, const std::string& snapshot,
                                   const std::string& folder) {
  std::set<std::string> names;
  FolderReader(objects, ChildAt(objects, snapshot, folder).inside).AddNames(names);
  return {names.begin(), names.end()};
}

States StatesIn(const Objects& objects, const std::string& snapshot, const std::string& folder) {
  const FolderReader reader(objects, ChildAt(objects, snapshot, folder).inside);
  std::set<std::string> names;
  reader.AddNames(names);
  States states;
  for (const std::string& name : names) states.emplace(name, reader.Find(name).state);
  return states;
}

std::vector<FileChange> Compare(const Objects& objects, const std::string& before,
                                const std::string& after) {
  std::vector<FileChange> changes;
  CompareFolders(objects, "", {ChildAt(objects, before, ""), ChildAt(objects, after, "")}, changes);
  return changes;
}

States AllOf(const Objects& objects, const std::string& snapshot) {
  States states;
  for (FileChange& each : Compare(objects, "", snapshot))
    states.emplace(std::move(each.path), std::move(each.after));
  return states;
}

std::string PathsInWords(const std::vector<std::string>& paths) {
  constexpr std::size_t kBytesMax = 2000;
  return Abbreviate(ValidUtf8(absl::StrJoin(paths, ", ")), kBytesMax);
}

bool IsAtOrBeneath(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace modrail::snapshots
