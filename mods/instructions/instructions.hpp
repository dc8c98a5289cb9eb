#pragma once

// CLAUDE.md, AGENTS.md and .claude/rules. See docs/skills.md.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "platform/glob.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::instructions {

struct Setup {
  std::filesystem::path managed;
  std::vector<std::filesystem::path> users;   // The user's own folders.
  std::filesystem::path top;                  // Of the repository.
  std::vector<Glob> excluded;                 // They cover absolute paths.
  std::vector<std::filesystem::path> hidden;  // From the environment.
  rules::Policy policy;
  // The patterns under `paths` in a front matter.
  std::function<Result<std::vector<std::string>>(const std::string&)> paths_in;
};

// Put it above the mod that gives the base of the system prompt.
Mod MakeMod(Setup setup);

struct Listed {
  std::string file;
  std::string words;  // When it is read, or why it is not.
  bool is_left_out = false;
};

// The files that a session would begin with. It blocks.
std::vector<Listed> ListFiles(const Setup& setup);
// Those of a subfolder, which wait for a file beneath it.
std::vector<Listed> ListFilesIn(const Setup& setup, const std::filesystem::path& folder);

}  // namespace modrail::mods::instructions
