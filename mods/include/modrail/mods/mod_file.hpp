#pragma once

// Mods that are loaded from a file. See docs/writing-mods.md.
//
// The structs are plain values, and any thread may call the functions.

#include <filesystem>
#include <map>
#include <string>

#include "modrail/mod.hpp"

namespace modrail::mods {

// One handler of a mod that runs in a process of its own.
struct HandlerNote {
  std::string text;                    // Its event and matcher.
  std::optional<std::string> warning;  // Why it will not work as meant, if so.
};

struct ModFile {
  // By its ending: a shared object, JavaScript or TypeScript, Python, or else a program that speaks
  // the protocol of docs/mod-protocol.md. Absolute.
  std::filesystem::path path;
  std::string name;            // By default the file's, or its folder's if that says nothing.
  std::filesystem::path root;  // `$.plugin.root`; by default the file's folder.
  Json options = Json::object();
  bool fail_closed = false;     // Even if the mod asks to fail open, as Claude Code's do.
  std::filesystem::path cache;  // For the script hosts, and for transcripts.
  std::map<std::string, std::string> environment;  // Set on top of this process's own.
  std::map<std::string, std::string> role_models;  // What a bare name of a model stands for.
  Json classic_fields;  // Set on each classic event, such as "permission_mode".
  std::function<void(const HandlerNote&)> on_handler;  // Told of each whenever the mod is loaded.
  Tier tier = Tier::kUser;
  std::vector<std::string> recorded_options;  // As in Mod.
};

std::string NameOfMod(const std::filesystem::path& path);

// Nothing is read or run until a session opens with it. To load shared objects, a program must
// export its symbols (CMake's ENABLE_EXPORTS); linking modrail::cli sees to that. The Mod owns
// `file`, and calls its `on_handler` on the runner's executor. A file that cannot be loaded fails
// the opening with kMiswired. A mod's process belongs to one opening, and is stopped when that
// closes.
Mod LoadMod(ModFile file);

// The text of "modrail.d.ts" or "modrail.py": the types for mods in those languages. It lives as
// long as the program, and is empty for an unknown name.
std::string_view TypesFile(std::string_view name);

}  // namespace modrail::mods
