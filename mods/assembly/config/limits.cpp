// Each restriction is honoured or reported. None is passed over in silence.

#include <absl/strings/match.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {
namespace {

bool IsSwitchedOn(const Json& value) {
  const Json off{nullptr, false, 0, "", "0", "false", Json::array(), Json::object()};
  return std::ranges::count(off, value) == 0;
}

void ReportUnhonoured(const Node& node, std::string_view why) {
  if (!IsSwitchedOn(node.json())) return;
  node.AsGuard().Report(Concat("is a restriction that modrail cannot honour: ", why));
}

// A later version of Claude Code may add keys, and the names of those that restrict say so.
void ReportUnknownRestrictions(const Node& section, bool is_error) {
  static const RE2 restricts(
      "(deny|denied|block|blocked|restrict|restricted|strict|allowManaged|allowed|disallowed)"
      "[A-Z].*");
  static const RE2 known(
      "(allowed|denied)McpServers|deniedModels|(strictKnown|allowed|blocked)Marketplaces|"
      "strictPluginOnlyCustomization|allowManaged(Hooks|PermissionRules|McpServers)Only|"
      "allowedHttpHookUrls|allowedChannelPlugins|allowedTools");
  if (!section.json().is_object()) return;
  for (const auto& [key, value] : section.Members()) {
    if (!RE2::FullMatch(key, restricts) || RE2::FullMatch(key, known) ||
        !IsSwitchedOn(value.json()))
      continue;
    value.AsGuard(is_error).Report(
        "is a restriction that modrail does not know; put it as rules in permissions.deny");
  }
}

void ReportWhatIsNotHonoured(const Node& top, Layer layer) {
  ReportUnknownRestrictions(top, layer == Layer::kManaged);
  ReportUnknownRestrictions(top["permissions"], true);
  for (const char* name :
       {"CLAUDE_CODE_RESTRICTED", "CLAUDE_CODE_SCRIPT_CAPS", "CLAUDE_CODE_MCP_ALLOWLIST_ENV"})
    ReportUnhonoured(top["env"][name], "it does not read this variable");
  for (const Node& node :
       {top["claudeMdExcludes"], top["maxEffortLevel"], top["env"]["CLAUDE_CODE_MAX_TURNS"],
        top["env"]["CLAUDE_CODE_EFFORT_LEVEL"], top["env"]["MAX_THINKING_TOKENS"],
        top["env"]["CLAUDE_CODE_SHELL_PREFIX"], top["env"]["CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"]}) {
    if (IsSwitchedOn(node.json())) node.Warn("has no effect in modrail");
  }
  if (layer != Layer::kManaged) return;
  if (top["claudeMd"]) top["claudeMd"].Warn("has no effect in modrail");
  for (const char* key : {"policyHelper", "forceRemoteSettingsRefresh"})
    ReportUnhonoured(top[key], "it reads managed settings from files alone");
  for (const char* key : {"forceLoginMethod", "forceLoginOrgUUID", "forceLoginGatewayUrl"})
    ReportUnhonoured(top[key], "it has no login, and uses the key that it is given");
}

void ReadPluginOnly(Loaded& loaded) {
  const Node node = loaded.Scalar(kPluginOnlyKey, true).AsGuard();
  std::set<std::string>& kinds = loaded.limits.plugin_only;
  if (node.json() == true) kinds = {"skills", "agents", "hooks", "mcp"};
  if (!node.json().is_boolean()) {
    for (std::string& kind : node.Strings()) kinds.insert(std::move(kind));
  }
  if (!kinds.contains("hooks")) return;
  for (Source& source : loaded.settings) {
    if (source.layer == Layer::kManaged || !source.json.contains("hooks")) continue;
    loaded.NodeOf(source)["hooks"].Warn(Concat("are switched off by the managed ", kPluginOnlyKey));
    source.json.erase("hooks");
  }
}

void ReadServerLists(Loaded& loaded) {
  const bool managed_only = IsSwitchedOn(loaded.Scalar("allowManagedMcpServersOnly", true).json());
  // A lower layer's variables must not change what an entry means.
  Variables env;
  for (auto each = loaded.settings.rbegin(); each != loaded.settings.rend(); ++each) {
    const Source& source = *each;
    for (const auto& [name, value] : Member(source.json, "env").items()) {
      if (value.is_string()) env.emplace(name, value);
    }
    loaded.limits.servers.Read(loaded.NodeOf(source),
                               !managed_only || source.layer == Layer::kManaged, env);
  }
}

void ReadModelLists(Loaded& loaded) {
  ModelLimits& models = loaded.limits.models;
  const bool managed = static_cast<bool>(loaded.Scalar("availableModels", true));
  for (const Source& source : loaded.settings) {
    const Node top = loaded.NodeOf(source).AsGuard();
    std::ranges::move(top["deniedModels"].Strings(), std::back_inserter(models.denied));
    if (!top["availableModels"] || (managed && source.layer != Layer::kManaged)) continue;
    if (!models.available) models.available.emplace();
    std::ranges::move(top["availableModels"].Strings(), std::back_inserter(*models.available));
  }
}

// An entry is a whole name, a name without its last parts, or a family such as "sonnet".
bool NamesModel(const std::string& entry, const std::string& model) {
  const std::string wanted = entry.substr(0, entry.find('['));
  const std::string name = model.substr(model.find('/') + 1);
  return wanted == model || absl::StrContains(Concat("-", name, "-"), Concat("-", wanted, "-"));
}

}  // namespace

std::optional<std::string> ModelLimits::Forbids(const std::string& model) const {
  const auto names = [&](const std::string& entry) { return NamesModel(entry, model); };
  if (model.starts_with("script/")) return std::nullopt;  // It sends nothing anywhere.
  if (std::ranges::any_of(denied, names))
    return Concat("the model ", model, " is among the settings' deniedModels");
  if (available && std::ranges::none_of(*available, names))
    return Concat("the model ", model, " is not among the settings' availableModels");
  return std::nullopt;
}

void ReadLimits(Loaded& loaded) {
  for (const Source& source : loaded.settings) {
    const Node top = loaded.NodeOf(source);
    ReportWhatIsNotHonoured(top, source.layer);
    if (IsSwitchedOn(top["disableSkillShellExecution"].json()))
      loaded.limits.commands_run_shell = false;
    const Node bypass = top["permissions"]["disableBypassPermissionsMode"];
    if (bypass.json() == true || bypass.json() == "true" || bypass.json() == "disabled")
      bypass.AsGuard().Report(R"(must be "disable" to take effect)");
  }
  if (!loaded.flags.plugin_dirs.empty() || !loaded.flags.mcp_configs.empty()) {
    if (const Node node = loaded.Scalar("disableSideloadFlags", true); IsSwitchedOn(node.json()))
      node.AsGuard().Report("rules out --plugin-dir and --mcp-config; leave them out");
  }
  ReadPluginOnly(loaded);
  ReadServerLists(loaded);
  ReadModelLists(loaded);
}

}  // namespace modrail::mods::config
