#include "snapshots/git/objects.hpp"

#include <re2/re2.h>

#include "environments/states/file_state.hpp"
#include "snapshots/git/libgit2.hpp"
#include "snapshots/git/loose.hpp"

namespace modrail::snapshots {

Objects::Objects(const std::vector<std::filesystem::path>& stores, bool writes) {
  constexpr int kHighestPriority = 1000;
  StartLibgit2();
  if (writes) {
    database_ = Own(git_odb_free, git_odb_open, (stores.at(0) / "objects").c_str());
  } else {
    database_ = Own(git_odb_free, git_odb_new);
    git_odb_backend* memory = nullptr;
    Check(git_mempack_new(&memory));
    Check(git_odb_add_backend(database_.get(), memory, kHighestPriority));
  }
  for (const std::filesystem::path& store : std::span(stores).subspan(writes ? 1 : 0)) {
    if (std::error_code ignored; std::filesystem::exists(store / "objects", ignored))
      Check(git_odb_add_disk_alternate(database_.get(), (store / "objects").c_str()));
  }
  GuardAgainstCutObjects(database_.get(), stores);
  repository_ = Own(git_repository_free, git_repository_wrap_odb, database_.get());
  // The user's configuration must not change a patch.
  Check(git_repository_set_config(repository(), Own(git_config_free, git_config_new).get()));
}

std::string Objects::Put(std::string_view content, const std::string& name) {
  git_oid oid{};
  Check(git_odb_write(&oid, database_.get(), content.data(), content.size(), GIT_OBJECT_BLOB));
  NoteWritten({IdOf(oid), name, content.size()});
  return IdOf(oid);
}

std::optional<std::size_t> Objects::SizeOf(const std::string& id) const {
  const git_oid oid = OidOf(id);
  std::size_t size = 0;
  git_object_t type = GIT_OBJECT_ANY;
  if (git_odb_read_header(&size, &type, database_.get(), &oid) < 0) return std::nullopt;
  return size;
}

std::optional<std::string> Objects::Find(const std::string& id) const {
  const git_oid oid = OidOf(id);
  git_odb_object* found = nullptr;
  if (git_odb_read(&found, database_.get(), &oid) < 0) return std::nullopt;
  const Owned<git_odb_object> object(found, git_odb_object_free);
  return std::string(static_cast<const char*>(git_odb_object_data(found)),
                     git_odb_object_size(found));
}

std::string Objects::Read(const std::string& id) const {
  if (auto content = Find(id)) return std::move(*content);
  throw ResultError(
      {ErrorCode::kIo, "the snapshots lack the content " + id + ", or it is damaged"});
}

std::string Objects::TombstoneOf(const std::string& id) { return "erased " + id + "\n"; }

bool Objects::IsTombstone(const std::string& content) {
  return RE2::FullMatch(content, "erased [0-9a-f]{40}\n");
}

bool Objects::WasErased(const std::string& id) const {
  return !SizeOf(id) && SizeOf(environments::IdOfContent(TombstoneOf(id)));
}

void Objects::Walk(const std::string& id, IdSet& seen,
                   const std::function<void(const NamedObject&, bool)>& visit) const {
  for (std::vector<NamedObject> trees{{id}}; !trees.empty();) {
    const NamedObject next = std::move(trees.back());
    trees.pop_back();
    if (!seen.insert(next.id).second) continue;
    visit(next, /*is_blob=*/false);
    const git_oid oid = OidOf(next.id);
    git_tree* found = nullptr;
    if (git_tree_lookup(&found, repository(), &oid) < 0) continue;
    const Owned<git_tree> tree(found, git_tree_free);
    for (std::size_t index = 0; index < git_tree_entrycount(found); ++index) {
      const git_tree_entry* entry = git_tree_entry_byindex(found, index);
      const git_filemode_t mode = git_tree_entry_filemode(entry);
      NamedObject member{IdOf(*git_tree_entry_id(entry)), git_tree_entry_name(entry)};
      if (mode == GIT_FILEMODE_TREE) {
        trees.push_back(std::move(member));
      } else if (mode != GIT_FILEMODE_COMMIT && seen.insert(member.id).second) {
        if (WasErased(member.id))
          member.id = *seen.insert(environments::IdOfContent(TombstoneOf(member.id))).first;
        visit(member, /*is_blob=*/true);
      }
    }
  }
}

void Objects::NoteWritten(NamedObject object) {
  const std::scoped_lock lock(mutex_);
  written_.push_back(std::move(object));
}

std::vector<NamedObject> Objects::TakeWritten() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(written_, {});
}

}  // namespace modrail::snapshots
