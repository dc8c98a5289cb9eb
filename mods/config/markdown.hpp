#pragma once
// Markdown files with YAML front matter, as commands and agents are written.

#include <map>
#include <string>

#include "mods/config/loaded.hpp"

namespace modrail::mods::config {

struct Markdown {
  fs::path file;
  const Plugin* plugin = nullptr;
  Layer layer = Layer::kUser;
  // Each top-level key's lines. They are parsed one by one, since some that modrail has no use for,
  // such as `argument-hint: [a] [b]`, are often not valid YAML.
  std::map<std::string, std::string> entries;
  std::string body;

  // Null if the key is absent.
  Result<Json> Value(const std::string& key) const;
};

// Those in the folders called `kind` of the plugins, the user and the project, in that order.
std::vector<Markdown> ReadMarkdownFiles(Loaded& loaded, const std::string& kind);

}  // namespace modrail::mods::config
