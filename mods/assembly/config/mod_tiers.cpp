// Reads prependPlugins and appendPlugins, by which an administrator's mods stand around the user's.

#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {
namespace {

using Seat = std::pair<Tier, std::size_t>;  // With its place in that tier.

void ReadSeats(Loaded& loaded, const char* key, Tier tier, std::map<std::string, Seat>& seats) {
  for (const Source& source : loaded.settings) {
    const Node list = loaded.NodeOf(source)[key];
    if (list && source.layer != Layer::kManaged) {
      list.Warn("counts only in managed settings");
      continue;
    }
    for (const Node& entry : list.Elements()) {
      const std::string id = entry.String().value_or("");
      const auto plugin = std::ranges::find(loaded.plugins, id, &Plugin::id);
      if (plugin == loaded.plugins.end() || !plugin->is_managed) {
        entry.Warn("names no plugin that the managed enabledPlugins bring; write NAME@MARKETPLACE");
      } else {
        seats.emplace(id, Seat(tier, seats.size()));
      }
    }
  }
}

}  // namespace

void SeatModsInTiers(Loaded& loaded) {
  std::map<std::string, Seat> seats;
  ReadSeats(loaded, "prependPlugins", Tier::kPrepend, seats);
  ReadSeats(loaded, "appendPlugins", Tier::kAppend, seats);
  std::multimap<Seat, ModFile> seated;
  for (ModFile& file : loaded.mod_files) {
    const auto plugin = std::ranges::find(loaded.plugins, file.root, &Plugin::root);
    Seat seat(Tier::kUser, 0);
    if (plugin != loaded.plugins.end() && plugin->is_managed)
      seat = seats.contains(plugin->id) ? seats.at(plugin->id) : Seat(Tier::kPrepend, seats.size());
    file.tier = seat.first;
    seated.emplace(seat, std::move(file));
  }
  loaded.mod_files.clear();
  for (auto& [seat, file] : seated) loaded.mod_files.push_back(std::move(file));
}

}  // namespace modrail::mods::config
