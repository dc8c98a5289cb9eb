#pragma once

// The configuration that a command line means, and the trust that it needs.

#include "cli/arguments.hpp"
#include "modrail/mods/configuration.hpp"

namespace modrail::cli {

// What a session keeps of the command line, in SessionSettings::embedder.
struct Remembered {
  mods::ConfigurationFlags flags;
  bool trust = false;
  MODRAIL_FIELDS(Remembered, flags, trust)
};

// `last`, with each flag that `arguments` has in its place. Paths are made absolute.
Remembered Override(Remembered last, const Arguments& arguments);

Result<Remembered> RememberedBy(const SessionSettings& settings);
// For SessionSettings::embedder. It lacks the secrets of inline flags.
Json StoredForm(const Remembered& kept);

// `text` without the secrets of the session that `arguments` names, for its inbox.
Task<std::string> MaskedForSession(EventStore& store, const Arguments& arguments, std::string text);

// One whole line, safe to print.
std::string ProblemInWords(const mods::Problem& problem);

// With the places that this process's environment names. It prints nothing.
mods::Configuration LoadQuietly(const std::filesystem::path& root,
                                const mods::ConfigurationFlags& flags);
// The same, and prints its problems.
mods::Configuration LoadConfiguration(const std::filesystem::path& root,
                                      const mods::ConfigurationFlags& flags);

// A model's name, in which a script's file is found from any directory.
std::string WithWholeScriptPath(std::string model);

// Fills `arguments` in with what the session ran with `last`, and loads the configuration that that
// means.
Result<mods::Configuration> ConfigureSession(Arguments& arguments, const SessionSettings& last);

// The mod of whatever runs a session. It has one name with or without a terminal, since other mods
// mean another system prompt.
inline constexpr const char* kFrontMod = "terminal";

// `mods`, after those that are linked into the program.
std::vector<Mod> WithLinkedMods(const Arguments& arguments, std::vector<Mod> mods);

// Whether a person has said, on a terminal, that they trust the project.
bool WasTrusted(const std::filesystem::path& root);

// Whether the project needs no trust, or has it: by `given`, or from a person, now or before. A
// terminal asks, and keeps a yes.
Task<bool> IsTrusted(const std::filesystem::path& root, const mods::Configuration& configuration,
                     bool given);

}  // namespace modrail::cli
