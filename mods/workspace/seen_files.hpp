#pragma once

// Keeps what each caller of the file tools knows of each file. It is the mod's state, and so
// follows resumes, forks and subagents.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "environments/files/sighting.hpp"
#include "modrail/mod.hpp"

namespace modrail::mods::workspace {

using environments::Knowledge;
using environments::Sighting;

// The model's knowledge of one file or, under an extension call, that mod's.
class SeenFile {
 public:
  SeenFile(Host& host, const std::filesystem::path& real_path, bool is_change);

  Task<Knowledge> Load();
  Task<> Store(std::optional<Sighting> sighting);

 private:
  Host& host_;
  std::string key_;
  bool is_change_;
  bool is_models_;
  std::optional<Sighting> loaded_;
};

}  // namespace modrail::mods::workspace
