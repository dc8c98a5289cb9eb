#pragma once

#include <filesystem>
#include <memory>

#include "platform/files.hpp"

namespace modrail::environments {

// A mount needs something to cover, so a path that must not come into being is taken by a folder
// that git does not see. Sessions share it, and the last one removes it. It blocks.
class Reservation {
 public:
  // Null if `path` is something else already, or cannot be made.
  static std::unique_ptr<Reservation> Take(const std::filesystem::path& path);

  Reservation(std::filesystem::path path, Descriptor folder)
      : path_(std::move(path)), folder_(std::move(folder)) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  // A folder that has been given other files meanwhile stays.
  ~Reservation();

 private:
  std::filesystem::path path_;
  Descriptor folder_;
};

// Whether `path` is such a folder, and so stands for nothing.
bool IsReservation(const std::filesystem::path& path);

}  // namespace modrail::environments
