// The keys "memory" and "plans".

#include <absl/strings/ascii.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {
namespace {

std::vector<MemoryLayer> UsualLayers(const Loaded& loaded) {
  std::vector<MemoryLayer> layers{{"project", ".modrail/memory"}};
  if (!loaded.places.config.empty()) layers.push_back({"user", loaded.places.config / "memory"});
  // Claude Code names a project's folder after its repository's path.
  std::string name;
  for (const unsigned char byte : RepositoryTop(loaded.root).string()) {
    // A dash for each unit of UTF-16.
    if (byte < 0x80 || byte >= 0xC0)
      name.append(byte >= 0xF0 ? 2 : 1, absl::ascii_isalnum(byte) ? static_cast<char>(byte) : '-');
  }
  const fs::path claude = loaded.places.claude / "projects" / name / "memory";
  if (std::error_code ignored; claude.is_absolute() && fs::is_directory(claude, ignored))
    layers.push_back({"claude", claude, true});
  return layers;
}

void ReportUnknownKeys(const Node& node, std::string_view first, std::string_view second) {
  for (const auto& [key, value] : node.Members()) {
    if (key != first && key != second)
      value.Report(Concat("is never read; there are \"", first, "\" and \"", second, "\""));
  }
}

void ReadLayer(Loaded& loaded, const std::string& name, const Node& node) {
  std::vector<MemoryLayer>& layers = loaded.memory.layers;
  auto layer = std::ranges::find(layers, name, &MemoryLayer::name);
  if (node.json() == false) {
    if (layer != layers.end()) layers.erase(layer);
    return;
  }
  ReportUnknownKeys(node, "path", "read_only");
  std::string path = node["path"].String().value_or(layer == layers.end() ? "" : layer->path);
  if (path.starts_with("~/")) path = loaded.places.home / path.substr(2);
  // It would be there on a machine where Claude Code has run.
  if (path.empty()) return name == "claude" ? void() : node.Report("needs a \"path\"");
  if (layer == layers.end()) layer = layers.insert(layer, {name});
  layer->path = path;
  layer->read_only = node["read_only"].Boolean().value_or(layer->read_only);
}

void ListMemoryFolders(Loaded& loaded) {
  for (const MemoryLayer& layer : loaded.memory.layers) {
    const fs::path shared = (loaded.root / layer.path / "").lexically_normal().parent_path();
    const fs::path of_principals = fs::path(LayerOf({.path = shared}, "anyone").path).parent_path();
    std::error_code ignored;
    for (const fs::path& folder : {shared, of_principals}) {
      loaded.policy.memory_folders.push_back(folder);
      // A project may hold links to anywhere, so only a path that the user spelled out is followed.
      if (const fs::path real = fs::weakly_canonical(folder, ignored);
          fs::path(layer.path).is_absolute() && !real.empty())
        loaded.policy.memory_folders.push_back(real);
    }
  }
}

void NoteUnreadMemory(Loaded& loaded) {
  for (const MemoryLayer& layer : loaded.memory.layers) {
    const fs::path index = fs::path(layer.path) / "MEMORY.md";
    if (std::error_code ignored; layer.name == "claude" && fs::is_regular_file(index, ignored))
      loaded.switched_off.push_back(
          {"note",
           R"(Claude Code's memory is not given to the model; for that, set "memory": true in )"
           "modrail's settings",
           index});
  }
}

}  // namespace

void ReadMemoryAndPlans(Loaded& loaded) {
  loaded.memory.layers = UsualLayers(loaded);
  for (const Source& source : loaded.settings) {
    if (source.is_claudes) continue;
    const Node top = loaded.NodeOf(source);
    loaded.has_plans = top["plans"].Boolean().value_or(loaded.has_plans);
    // A slip here could capture what was meant to stay out.
    const Node memory = top["memory"].AsGuard();
    if (!memory) continue;
    loaded.has_memory = memory.json() != false;
    if (loaded.has_memory) loaded.Distrust(source.layer, source.file, "memory");
    if (memory.json().is_boolean()) continue;
    ReportUnknownKeys(memory, "capture", "layers");
    loaded.memory.capture = memory["capture"].Boolean().value_or(loaded.memory.capture);
    if (memory["layers"]) loaded.Distrust(source.layer, source.file, "memory layers");
    for (const auto& [name, layer] : memory["layers"].Members()) ReadLayer(loaded, name, layer);
  }
  if (loaded.has_memory) {
    ListMemoryFolders(loaded);
  } else {
    NoteUnreadMemory(loaded);
  }
}

}  // namespace modrail::mods::config
