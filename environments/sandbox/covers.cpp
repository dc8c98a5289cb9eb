#include "environments/sandbox/covers.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

// A file system reuses an inode's number at once, so the time of its birth counts too.
std::optional<Mount> MountAt(const fs::path& path, Grant grant) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO | STATX_BTIME,
            &status) != 0 ||
      S_ISLNK(status.stx_mode))
    return std::nullopt;
  return Mount{path,
               grant,
               S_ISDIR(status.stx_mode),
               false,
               {status.stx_dev_minor, status.stx_ino,
                static_cast<std::uint64_t>(status.stx_btime.tv_sec), status.stx_btime.tv_nsec}};
}

bool IsTheKernels(const fs::path& path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/dev");
}

}  // namespace

void Covers::Protect(const fs::path& path, std::string why, Strength strength) {
  std::optional<Restriction>& wish = wishes_[path].protection;
  if (!wish || wish->strength < strength) wish = {std::move(why), strength};
}

void Covers::Hide(const fs::path& path, std::string why, Strength strength) {
  std::optional<Restriction>& wish = wishes_[path].hiding;
  if (!wish || wish->strength < strength) wish = {std::move(why), strength};
}

Covers::State Covers::Apply(State above, const Wish& wish) {
  State state = std::move(above);
  if (wish.writable) state.grant = std::max(state.grant, state.at_most);
  if (wish.readable && state.at_most != Grant::kHidden)
    state.grant = std::max(state.grant, Grant::kReadOnly);
  const auto restrict = [&](const std::optional<Restriction>& restriction, Grant limit,
                            bool is_opened) {
    if (!restriction || (is_opened && restriction->strength == Strength::kYielding)) return;
    if (restriction->strength == Strength::kFinal) state.at_most = std::min(state.at_most, limit);
    if (state.grant > limit) state = {limit, state.at_most, restriction->why};
  };
  restrict(wish.protection, Grant::kReadOnly, wish.writable);
  restrict(wish.hiding, Grant::kHidden, wish.readable || wish.writable);
  return state;
}

const Covers::State& Covers::StateAt(fs::path path) const {
  while (!states_.contains(path) && path.has_relative_path()) path = path.parent_path();
  return states_.at(states_.contains(path) ? path : "/");
}

void Covers::AddMount(const fs::path& path, Grant grant) {
  if (auto mount = MountAt(path, grant)) by_path_.emplace(path, std::move(*mount));
}

// A mount would go along with a folder above it that is renamed, and leave its place free.
void Covers::PinFrom(fs::path folder) {
  for (; GrantAt(folder) == Grant::kWritable && !by_path_.contains(folder);
       folder = folder.parent_path())
    AddMount(folder, Grant::kWritable);
}

void Covers::Settle() {
  const fs::path temporary = "/tmp";
  states_["/"] = Apply({}, wishes_["/"]);
  AddMount("/", states_["/"].grant);
  states_[temporary] = {Grant::kPrivate, states_["/"].at_most};
  for (const auto& [path, wish] : wishes_) {
    if (path == "/" || IsTheKernels(path)) continue;
    const Grant above = GrantAt(path);
    State state = Apply(StateAt(path), wish);
    const bool exists = MountAt(path, above).has_value();
    if (!exists && state.grant > above) continue;
    if (!exists && above == Grant::kWritable && wish.protection && state.grant < above)
      unmade_.push_back(path);
    if (exists && state.grant != above) {
      // The sandbox's own folders above the mount could otherwise be replaced by links.
      if (above == Grant::kPrivate && path != temporary && path.parent_path() != temporary)
        AddMount(temporary / *path.lexically_relative(temporary).begin(), Grant::kHidden);
      PinFrom(path.parent_path());
      AddMount(path, state.grant);
    }
    states_[path] = std::move(state);
    if (wish.pinned) PinFrom(path);
  }
  for (auto& [path, mount] : by_path_) {
    if (!mounts_.empty()) mounts_.back().has_mounts_beneath = IsWithin(path, mounts_.back().path);
    mounts_.push_back(std::move(mount));
  }
}

std::optional<std::string> Covers::Refusal(const fs::path& path, bool writes) const {
  const State& state = StateAt(path);
  if (state.grant == Grant::kHidden)
    return Concat("The sandbox hides ", path.native(), ", since ", state.why, ".");
  if (state.grant != Grant::kReadOnly || !writes) return std::nullopt;
  return Concat("The sandbox keeps ", path.native(), " read-only, since ", state.why, ".");
}

}  // namespace modrail::environments
