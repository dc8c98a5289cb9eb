#pragma once

// Blocking file access; call it through RunBlocking.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "modrail/base/result.hpp"

namespace modrail {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// `path` after `..` and symbolic links, as the kernel would follow it, even where it does not
// exist.
std::filesystem::path RealPath(const std::filesystem::path& path);

// Whether `path` is `directory` or lies beneath it, judged by their names alone.
bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& directory);

// Says whether it could.
bool WriteAll(int descriptor, std::string_view content);

// A descriptor of the absolute `path` for use as a place only, or -1 if any part of it is a link.
Descriptor OpenWithoutLinks(const std::filesystem::path& path);

// Makes `folder` and those above it. What it makes, only this user may enter.
Result<void> MakePrivateFolder(const std::filesystem::path& folder);

// As remove_all, and also where a program has taken the rights on its folders away.
Result<void> RemoveTree(const std::filesystem::path& top);

// Files that must not be opened, under any name.
using ForbiddenFiles = std::span<const std::filesystem::path>;

// Refuses what is no regular file, since a pipe or a device may never end.
Result<std::string> ReadFile(const std::filesystem::path& path, std::size_t bytes_max,
                             ForbiddenFiles forbidden);

// Replaces the file at once and durably, or leaves it as it was; makes missing folders. It keeps
// the mode and the extended attributes, follows a symbolic link, and leaves other hard links with
// the old content. `last_check` is asked when only the rename is left to do.
Result<void> ReplaceFile(const std::filesystem::path& path, std::string_view content,
                         ForbiddenFiles forbidden,
                         const std::function<Result<void>()>& last_check = nullptr);

}  // namespace modrail
