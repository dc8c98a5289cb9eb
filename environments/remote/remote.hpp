#pragma once

#include "environments/environment.hpp"
#include "modrail/environments/launcher.hpp"

namespace modrail::environments {

// modrail's own kinds, after `more`.
std::vector<Kind> WithBuiltinKinds(std::vector<Kind> more);

struct RemoteSettings {
  std::vector<Kind> kinds;
  std::string environment;  // As "KIND:TARGET".
  Json options;
  std::filesystem::path project;
  std::filesystem::path registry;
  std::string session_id;
  std::string log;
  std::function<std::string()> fingerprint;  // The session's, once it is open.
  // What the copy of the project must lack. It is called on other threads.
  std::function<bool(const std::filesystem::path&)> leaves_out;
};

// A place of the session's own, which its launcher makes on first use.
std::shared_ptr<Environment> MakeRemote(RemoteSettings settings);

// For an erasure: removes the scratch folders that were saved for these sessions of `log`. What
// they made of the project stays, as it does in a local folder. It blocks.
Result<void> RemoveSavedScratch(const std::filesystem::path& registry, const std::string& log,
                                std::span<const std::string> session_ids);

enum class Pruning {
  kGentle,  // It fails with kBusy while a command is still running there.
  kEndsCommands,
  kForced,  // The saved files go too, and whatever could not be saved.
};

// Removes the place of a session that is not open, once its files are saved, and then its entry
// unless that holds the only copy of any work. It fails with kBusy if the session is open.
Task<Result<void>> Prune(const std::vector<Kind>& kinds, std::filesystem::path registry,
                         std::string name, Pruning how);

// The names in `registry` that belong to these sessions of `log`. It blocks.
std::vector<std::string> PlacesOfSessions(const std::filesystem::path& registry,
                                          const std::string& log,
                                          std::span<const std::string> session_ids);

}  // namespace modrail::environments
