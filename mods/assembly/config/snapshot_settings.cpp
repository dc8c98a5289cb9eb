// --snapshots, and the key "snapshots".

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "snapshots/bucket/bucket.hpp"

namespace modrail::mods::config {

void ReadSnapshots(Loaded& loaded) {
  const std::optional<std::string>& flag = loaded.flags.snapshots;
  std::string chosen = flag ? "on" : "off";
  std::string file;
  for (const Source& source : loaded.settings) {
    const Node node = loaded.NodeOf(source)["snapshots"].AsGuard();
    if (node && source.is_claudes) node.Warn("is read only from modrail's own settings files");
    if (!node || source.is_claudes) continue;
    chosen = node.json().is_boolean() ? (node.json() == true ? "on" : "off")
                                      : node.String().value_or("on");
    file = source.file;
    if (chosen != "on") loaded.Distrust(source.layer, source.file, "a setting of snapshots");
  }
  if (flag && !flag->empty()) std::tie(chosen, file) = std::pair(*flag, "--snapshots");
  loaded.has_snapshots = chosen != "off";
  if (!file.empty() && !loaded.has_snapshots) loaded.NoteOff("snapshots", "snapshots", file);
  if (chosen == "on" || chosen == "off") return;
  loaded.bucket = chosen;
  if (const auto bucket = snapshots::Bucket::Open(chosen); !bucket)
    loaded.problems.push_back({file, "", Problem::Level::kError,
                               chosen.starts_with("s3://")
                                   ? bucket.error().message
                                   : "snapshots can be on, off or s3://BUCKET/PREFIX"});
}

}  // namespace modrail::mods::config
