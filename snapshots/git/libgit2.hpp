#pragma once

// What is used of libgit2, which is loaded for the first snapshot. Each function here blocks, and
// throws ResultError.

#include <memory>

#include <boost/preprocessor/stringize.hpp>
#include <git2.h>
#if __has_include(<git2/sys/errors.h>)
#include <git2/sys/errors.h>
#endif
#include <git2/sys/mempack.h>
#include <git2/sys/repository.h>

#include "modrail/base/late_function.hpp"

namespace modrail::snapshots {

// Each minor release has another ABI.
inline constexpr const char* kLibgit2 =
    "libgit2.so." BOOST_PP_STRINGIZE(LIBGIT2_VER_MAJOR) "." BOOST_PP_STRINGIZE(LIBGIT2_VER_MINOR);

MODRAIL_LATE_FUNCTION(kLibgit2, git_buf_dispose);
MODRAIL_LATE_FUNCTION(kLibgit2, git_config_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_config_new);
MODRAIL_LATE_FUNCTION(kLibgit2, git_config_get_path);
MODRAIL_LATE_FUNCTION(kLibgit2, git_config_open_default);
MODRAIL_LATE_FUNCTION(kLibgit2, git_diff_buffers);
MODRAIL_LATE_FUNCTION(kLibgit2, git_diff_find_similar);
MODRAIL_LATE_FUNCTION(kLibgit2, git_diff_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_diff_get_delta);
MODRAIL_LATE_FUNCTION(kLibgit2, git_diff_num_deltas);
MODRAIL_LATE_FUNCTION(kLibgit2, git_diff_tree_to_tree);
MODRAIL_LATE_FUNCTION(kLibgit2, git_error_last);
MODRAIL_LATE_FUNCTION(kLibgit2, git_error_set_str);
MODRAIL_LATE_FUNCTION(kLibgit2, git_index_entrycount);
MODRAIL_LATE_FUNCTION(kLibgit2, git_index_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_index_get_byindex);
MODRAIL_LATE_FUNCTION(kLibgit2, git_index_open);
MODRAIL_LATE_FUNCTION(kLibgit2, git_indexer_append);
MODRAIL_LATE_FUNCTION(kLibgit2, git_indexer_commit);
MODRAIL_LATE_FUNCTION(kLibgit2, git_indexer_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_indexer_name);
MODRAIL_LATE_FUNCTION(kLibgit2, git_indexer_new);
MODRAIL_LATE_FUNCTION(kLibgit2, git_libgit2_init);
MODRAIL_LATE_FUNCTION(kLibgit2, git_mempack_new);
MODRAIL_LATE_FUNCTION(kLibgit2, git_merge_file);
MODRAIL_LATE_FUNCTION(kLibgit2, git_merge_file_result_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_add_backend);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_add_disk_alternate);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_backend_one_pack);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_foreach);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_new);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_object_data);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_object_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_object_size);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_open);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_read);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_read_header);
MODRAIL_LATE_FUNCTION(kLibgit2, git_odb_write);
MODRAIL_LATE_FUNCTION(kLibgit2, git_oid_fromstr);
MODRAIL_LATE_FUNCTION(kLibgit2, git_oid_tostr_s);
MODRAIL_LATE_FUNCTION(kLibgit2, git_packbuilder_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_packbuilder_insert);
MODRAIL_LATE_FUNCTION(kLibgit2, git_packbuilder_new);
MODRAIL_LATE_FUNCTION(kLibgit2, git_packbuilder_write_buf);
MODRAIL_LATE_FUNCTION(kLibgit2, git_patch_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_patch_from_diff);
MODRAIL_LATE_FUNCTION(kLibgit2, git_patch_line_stats);
MODRAIL_LATE_FUNCTION(kLibgit2, git_patch_to_buf);
MODRAIL_LATE_FUNCTION(kLibgit2, git_repository_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_repository_set_config);
MODRAIL_LATE_FUNCTION(kLibgit2, git_repository_wrap_odb);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_entry_byindex);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_entry_byname);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_entry_filemode);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_entry_id);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_entry_name);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_entrycount);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_tree_lookup);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_entrycount);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_free);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_get);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_insert);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_new);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_remove);
MODRAIL_LATE_FUNCTION(kLibgit2, git_treebuilder_write);

// Call it before any other.
void StartLibgit2();

// Throws libgit2's last error if `status` is one.
void Check(int status);

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Calls `make(&object, arguments...)`, and has `free` called on the object in the end.
template <class T, class... Arguments>
Owned<T> Own(const LateFunction<void(T*)>& free, const auto& make, Arguments... arguments) {
  T* object = nullptr;
  Check(make(&object, arguments...));
  return {object, free};
}

git_oid OidOf(const std::string& id);
std::string IdOf(const git_oid& oid);
// Frees the buffer.
std::string TakeText(git_buf& buffer);

}  // namespace modrail::snapshots
