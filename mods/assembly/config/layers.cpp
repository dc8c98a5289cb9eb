// Finds the settings files, and reads the keys that are modrail's own.

#include <set>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "mods/common/model_aliases.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

std::set<fs::path> ManagedParts(const fs::path& managed) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(managed / "managed-settings.d", ignored)) {
    if (entry.path().extension() == ".json") files.insert(entry.path());
  }
  return files;
}

template <class T>
void ReadEach(const Node& table, std::map<std::string, T>& into) {
  for (const auto& [name, entry] : table.Members()) {
    if (auto value = FromJson<T>(entry.json(), Strictness::kStrict); value) {
      into[name] = std::move(value).value();
    } else {
      entry.Report(value.error().message);
    }
  }
}

}  // namespace

fs::path RepositoryTop(const fs::path& root) {
  std::error_code ignored;
  for (fs::path each = root; each.has_relative_path(); each = each.parent_path()) {
    if (fs::exists(each / ".git", ignored)) return each;
  }
  return root;
}

std::vector<fs::path> FoldersDownTo(const fs::path& root) {
  const fs::path top = RepositoryTop(root);
  std::vector<fs::path> folders{root};
  while (folders.back() != top) folders.push_back(folders.back().parent_path());
  std::ranges::reverse(folders);
  return folders;
}

fs::path MainCheckout(const fs::path& root) {
  constexpr std::size_t kPointerBytesMax = 8192;
  const auto follow = [](const fs::path& file, std::string_view prefix) -> std::optional<fs::path> {
    const auto text = ReadFile(file, kPointerBytesMax, {});
    if (!text || !text.value().starts_with(prefix)) return std::nullopt;
    const std::string target(absl::StripAsciiWhitespace(text.value().c_str() + prefix.size()));
    return RealPath(file.parent_path() / target / ".").lexically_normal() / "";
  };
  fs::path top = RepositoryTop(root);
  const auto own = follow(top / ".git", "gitdir:");
  const auto common = own ? follow(*own / "commondir", "") : std::nullopt;
  if (!common) return top;
  // A bare repository has no checkout, and stands for one.
  const fs::path folder = common->parent_path();
  return folder.filename() == ".git" ? folder.parent_path() : folder;
}

void CheckTopLevel(const Node& top) {
  static constexpr std::array<std::string_view, 15> kGuardKeys{"hooks",
                                                               "snapshots",
                                                               "sandbox",
                                                               "environment",
                                                               "environmentOptions",
                                                               "permissions",
                                                               "allowedMcpServers",
                                                               "deniedMcpServers",
                                                               "disabledMcpServers",
                                                               "enabledMcpServers",
                                                               "disabledMcpjsonServers",
                                                               "enabledMcpjsonServers",
                                                               "disableSkillShellExecution",
                                                               "availableModels",
                                                               "deniedModels"};
  for (const auto& [key, value] : top.Members()) {
    if (const auto meant = key.starts_with('_') ? std::nullopt : NearMiss(key, kGuardKeys)) {
      value.AsGuard().Report(Concat("is never read; write \"", *meant, "\""));
    } else if (FindHookEvent(key) != nullptr || key == "deny" || key == "ask" ||
               (key == "disableBypassPermissionsMode" && value.json() == "disable")) {
      value.AsGuard().Report(Concat("is never read here; move it into \"",
                                    FindHookEvent(key) != nullptr ? "hooks" : "permissions", "\""));
    }
  }
}

std::string Loaded::Variable(const std::string& name) const {
  return env.contains(name) ? env.at(name) : ProcessVariable(name.c_str());
}

Node Loaded::Scalar(const std::string& key, bool managed_only) {
  for (auto source = settings.rbegin(); source != settings.rend(); ++source) {
    if ((!managed_only || source->layer == Layer::kManaged) && source->json.contains(key))
      return NodeOf(*source)[key];
  }
  return {Member(nullptr, key), "", problems};
}

void Loaded::Distrust(Layer layer, const std::string& file, const std::string& what) {
  std::string line = Concat(what, " in ", fs::path(file).lexically_proximate(root).string());
  if (layer == Layer::kProject && std::ranges::count(needs_trust, line) == 0)
    needs_trust.push_back(std::move(line));
}

void Loaded::NoteOff(const std::string& what, const std::string& by, const std::string& file) {
  switched_off.push_back({"off", Concat(what, ", by ", by), file});
}

void ReadLayers(Loaded& loaded) {
  const Places& places = loaded.places;
  const fs::path& root = loaded.root;
  std::set<fs::path> seen;  // In the home folder, the project's file is the user's.
  const auto add = [&](const fs::path& folder, const fs::path& name, Layer layer,
                       const fs::path& origin, bool is_claudes) {
    if (!loaded.flags.outer_agent.is_null() || folder.empty() ||
        !seen.insert(RealPath(folder / name)).second)
      return;
    if (auto json = ReadJsonFile(folder / name, /*required=*/false, loaded.problems)) {
      loaded.settings.push_back({folder / name, std::move(*json), layer, origin, is_claudes});
    }
  };
  add(places.claude, "settings.json", Layer::kUser, places.claude, true);
  add(places.config, "settings.json", Layer::kUser, places.config, false);
  add(root, ".claude/settings.json", Layer::kProject, root, true);
  add(root, ".modrail/settings.json", Layer::kProject, root, false);
  for (const fs::path& folder : {MainCheckout(root), RepositoryTop(root), root})
    add(folder, ".claude/settings.local.json", Layer::kProject, root, true);
  for (const std::string& argument : loaded.flags.settings) {
    if (auto source = ReadArgument(argument, "--settings", root, loaded.problems))
      loaded.settings.push_back(std::move(*source));
  }
  if (const auto& agent = loaded.flags.agent) {
    if (auto source =
            ReadArgument(DumpJson(Json{{"agent", *agent}}), "--agent", root, loaded.problems))
      loaded.settings.push_back(std::move(*source));
  }
  add(places.managed, "managed-settings.json", Layer::kManaged, root, true);
  if (places.managed.empty()) return;
  for (const fs::path& part : ManagedParts(places.managed))
    add(part.parent_path(), part.filename(), Layer::kManaged, root, true);
}

void ReadOwnKeys(Loaded& loaded) {
  for (const Source& source : loaded.settings) {
    const Node top = loaded.NodeOf(source);
    CheckTopLevel(top);
    for (auto& [name, value] : top["env"].Texts()) {
      loaded.env[name] = std::move(value);
      loaded.Distrust(source.layer, source.file, "environment variables");
    }
    if (source.is_claudes) continue;
    if (const auto model = top["model"].String();
        model && (model->find('/') != std::string::npos || IsModelAlias(*model))) {
      loaded.model = model;
    } else if (model) {
      top["model"].Warn("is ignored; name a model as PROVIDER/NAME");
    }
    ReadEach(top["roles"], loaded.roles);
    ReadEach(top["prices"], loaded.prices);
    for (const auto& [model, price] : top["prices"].Members()) {
      if (model.find('/') == std::string::npos) price.Report("names no model; write PROVIDER/NAME");
      if (price.json().is_object() && std::ranges::any_of(price.json(), [](const Json& each) {
            return each.is_number() && each < 0;
          }))
        price.Report("is below 0");
    }
  }
  if (loaded.model && !loaded.roles["main"].model) loaded.roles["main"].model = loaded.model;
}

}  // namespace modrail::mods::config
