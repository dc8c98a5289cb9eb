#pragma once

// The mod that shows the settings to other mods, and lets them change the few that are harmless.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods::settings {

struct File {
  std::string source;  // As in SettingsRead.
  std::filesystem::path path;
  Json json;
};

struct Row {
  ConfigRow shown;
  std::string lock;               // Why no mod may change it, if so.
  std::vector<std::string> mods;  // If there are any, only these may.
  std::optional<double> min;
  std::optional<double> max;
  // Where a new value goes. Without a file, it holds for this session alone.
  std::string source;
  std::filesystem::path file;
  std::vector<std::string> keys;
};

struct Setup {
  std::vector<File> files;  // From the lowest rank to the highest.
  std::vector<Row> rows;
  bool has_mods = false;  // From files. Without any, nobody is asked about the attribution.
  std::map<std::string, std::string> watched;  // See WatchForChanges.
};

// Serves `settings.read`, `config.list` and `config.set`, and tells the model the `attribution`.
Mod MakeMod(Setup setup);

}  // namespace modrail::mods::settings
