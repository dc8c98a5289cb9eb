#pragma once

// What the use of a command changes in its session. All of it is the mod's state.

#include <functional>

#include "mods/commands/commands.hpp"

namespace modrail::mods::commands {

struct LoadedText {
  std::string name;
  std::string text;  // As much of it as returns after a compaction.
  MODRAIL_FIELDS(LoadedText, name, text)
};

struct Notes {
  std::vector<LoadedText> loaded;      // The latest last.
  std::vector<std::string> announced;  // The skills that the conversation has told of.
  std::vector<std::string> folders;    // Those within the project that have skills.
  std::string model;                   // For the rest of the run, as is the next.
  std::string effort;
  bool is_compacted = false;           // Whether a subagent is yet to be given its skills again.
  std::optional<std::string> listing;  // Of the skills, if a mod has reworded it.
  MODRAIL_FIELDS(Notes, loaded, announced, folders, model, effort, is_compacted, listing)
};

Task<Notes> ReadNotes(Host& host);
// `change` may be called again, since several calls of Skill can run together.
Task<> ChangeNotes(Host& host, std::function<void(Notes&)> change);

// Takes back what the last command allowed, disallowed and chose.
Task<> EndLastCommand(Host& host, const std::vector<const SlashCommand*>& all);

struct Use {
  std::string text;
  std::string written;      // The part of the text whose mentions of files count.
  bool has_forked = false;  // If so, the text is the subagent's answer.
};

// Puts the command in force, and gives its text.
Task<Result<Use>> UseCommand(Host& host, const SlashCommand& command, std::string arguments,
                             Starter starter);

// The skills that were used, for a conversation that has lost them.
std::vector<std::string> TextsAfterCompaction(const Notes& notes);

}  // namespace modrail::mods::commands
