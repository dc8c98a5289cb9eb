#include "snapshots/git/loose.hpp"

#include <zlib.h>

#include <array>

#include <git2/sys/odb_backend.h>

#include "platform/files.hpp"
#include "snapshots/git/libgit2.hpp"

namespace modrail::snapshots {
namespace {

// libgit2 has loaded it already.
constexpr const char* kZlib = "libz.so.1";
MODRAIL_LATE_FUNCTION(kZlib, inflate);
MODRAIL_LATE_FUNCTION(kZlib, inflateEnd);
MODRAIL_LATE_FUNCTION(kZlib, inflateInit_);  // NOLINT(readability-identifier-naming)

struct CutObjectGuard : git_odb_backend {
  std::vector<std::filesystem::path> stores;
};

int RefuseIfCutShort(void**, std::size_t*, git_object_t*, git_odb_backend* backend,
                     const git_oid* oid) {
  const auto is_cut_in = [id = IdOf(*oid)](const std::filesystem::path& store) {
    return IsCutShort(LoosePath(store, id));
  };
  if (std::ranges::none_of(static_cast<CutObjectGuard*>(backend)->stores, is_cut_in))
    return GIT_PASSTHROUGH;
  git_error_set_str(GIT_ERROR_ODB,
                    ("the object " + IdOf(*oid) + " of the snapshots is damaged").c_str());
  return GIT_ERROR;
}

}  // namespace

std::filesystem::path LoosePath(const std::filesystem::path& store, const std::string& id) {
  return store / "objects" / id.substr(0, 2) / id.substr(2);
}

bool IsCutShort(const std::filesystem::path& file) {
  constexpr std::size_t kBytesMax = 256 << 20;
  auto bytes = ReadFile(file, kBytesMax, {});
  z_stream stream{};
  if (!bytes || inflateInit_(&stream, ZLIB_VERSION, sizeof stream) != Z_OK) return false;
  stream.next_in = reinterpret_cast<Bytef*>(bytes.value().data());
  stream.avail_in = bytes.value().size();
  int status = Z_OK;
  for (std::array<Bytef, 65536> dropped; status == Z_OK;) {
    stream.next_out = dropped.data();
    stream.avail_out = dropped.size();
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status != Z_STREAM_END;
}

void GuardAgainstCutObjects(git_odb* database, std::vector<std::filesystem::path> stores) {
  constexpr int kPriorityOverFiles = 100;
  auto guard = std::make_unique<CutObjectGuard>(
      CutObjectGuard{{GIT_ODB_BACKEND_VERSION}, std::move(stores)});
  guard->read = RefuseIfCutShort;
  guard->free = [](git_odb_backend* backend) { delete static_cast<CutObjectGuard*>(backend); };
  Check(git_odb_add_backend(database, guard.get(), kPriorityOverFiles));
  std::ignore = guard.release();
}

}  // namespace modrail::snapshots
