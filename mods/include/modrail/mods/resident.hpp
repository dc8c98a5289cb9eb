#pragma once

// Internal. Keeps the processes of script mods between the runs of a short-lived program, as
// `modrail hook` is. A keeper, which is that program again, owns them and lends their pipes to each
// run. All that is decided is decided in the run, which does without a keeper that fails it.

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "modrail/mod.hpp"

namespace modrail::mods {

struct Residence {
  // Runs KeepResident with the words that are added to these. The first is the program's path.
  std::vector<std::string> keeper;
  std::chrono::seconds idle;  // After so long without a run, the keeper ends.
};

// Makes the script mods among `mods` use resident processes. Loading them then blocks briefly.
void MakeResident(Residence residence, std::vector<Mod>& mods);

// Is the keeper, until it has been idle for long enough or its socket is removed.
Task<Result<void>> KeepResident(std::vector<std::string> words);

// Has each keeper end once nobody uses it. `cache` is that of the mods' files.
void EndResidents(const std::filesystem::path& cache);

}  // namespace modrail::mods
