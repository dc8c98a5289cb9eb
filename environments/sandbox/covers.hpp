#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace modrail::environments {

enum class Grant {
  kPrivate,  // The sandbox has a folder of its own there.
  kHidden,
  kReadOnly,
  kWritable,
};

struct Mount {
  std::filesystem::path path;
  Grant grant = Grant::kHidden;
  bool is_folder = false;
  bool has_mounts_beneath = false;
  // Of the file beneath it. A file that is replaced from outside loses its mount.
  std::array<std::uint64_t, 4> identity{};

  auto operator<=>(const Mount&) const = default;
};

// Turns wishes about real paths into mounts. Settle must come between the wishes and the questions.
class Covers {
 public:
  // Whether a narrower wish can open a part of it again.
  enum class Strength { kYielding, kFinal };

  void LetWrite(const std::filesystem::path& path) { wishes_[path].writable = true; }
  void LetRead(const std::filesystem::path& path) { wishes_[path].readable = true; }
  // `why` continues "it is read-only, since ...", or "hidden".
  void Protect(const std::filesystem::path& path, std::string why, Strength strength);
  void Hide(const std::filesystem::path& path, std::string why, Strength strength);
  // Keeps a folder from being renamed.
  void Pin(const std::filesystem::path& path) { wishes_[path].pinned = true; }

  // Looks at each path, and so blocks.
  void Settle();

  // Each comes after those above it. The first is that of "/".
  const std::vector<Mount>& mounts() const { return mounts_; }
  // Protected paths that do not exist, and that commands could make.
  const std::vector<std::filesystem::path>& unmade() const { return unmade_; }
  Grant GrantAt(const std::filesystem::path& path) const { return StateAt(path).grant; }
  std::optional<std::string> Refusal(const std::filesystem::path& path, bool writes) const;

 private:
  struct Restriction {
    std::string why;
    Strength strength = Strength::kYielding;
  };
  struct Wish {
    bool writable = false;
    bool readable = false;
    bool pinned = false;
    std::optional<Restriction> protection;
    std::optional<Restriction> hiding;
  };
  struct State {
    Grant grant = Grant::kReadOnly;
    Grant at_most = Grant::kWritable;
    std::string why = "it is outside the working directories";
  };

  static State Apply(State above, const Wish& wish);
  const State& StateAt(std::filesystem::path path) const;
  void AddMount(const std::filesystem::path& path, Grant grant);
  void PinFrom(std::filesystem::path folder);

  std::map<std::filesystem::path, Wish> wishes_;
  std::map<std::filesystem::path, State> states_;
  std::map<std::filesystem::path, Mount> by_path_;
  std::vector<Mount> mounts_;
  std::vector<std::filesystem::path> unmade_;
};

}  // namespace modrail::environments
