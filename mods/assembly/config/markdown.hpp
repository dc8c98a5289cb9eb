#pragma once
// Markdown files with YAML front matter, as commands and agents are written.

#include <string>

#include "mods/assembly/config/front_matter.hpp"
#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {

struct Markdown {
  fs::path file;
  const Plugin* plugin = nullptr;
  Layer layer = Layer::kUser;
  fs::path relative;  // From the folder in which it was found.
  FrontMatter entries;
  std::string body;

  // Null if the key is absent.
  Result<Json> Value(const std::string& key) const;
  // Empty unless it is a text or a number.
  std::string Text(const std::string& key) const;
  // A list, or one text with commas or spaces.
  Result<std::vector<std::string>> List(const std::string& key) const;
};

// The patterns under `paths`: a list, or one text with commas.
Result<std::vector<std::string>> PathsIn(const FrontMatter& entries);

// Warns of the tools among `rules`, which stand under `key`, that modrail does not have.
void ReportMissingTools(Loaded& loaded, const Markdown& markdown, const std::string& key,
                        const std::vector<std::string>& rules);
// Warns of a key that modrail does not read. One that only describes the file is listed by `check`.
void ReportUnreadKey(Loaded& loaded, const Markdown& markdown, const std::string& key);

// Those in the folders called `kind` of the plugins, the user, the project and the administrator,
// in that order.
std::vector<Markdown> ReadMarkdownFiles(Loaded& loaded, const std::string& kind);

// Each SKILL.md of the plugins, the project, the user and the administrator, in that order. Its
// `relative` is the name of its folder.
std::vector<Markdown> ReadSkillFiles(Loaded& loaded);
// Those of one folder of the project.
std::vector<Markdown> ReadSkillFilesIn(Loaded& loaded, const fs::path& folder);

}  // namespace modrail::mods::config
