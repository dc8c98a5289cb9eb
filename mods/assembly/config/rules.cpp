#include <absl/strings/ascii.h>

#include <algorithm>
#include <span>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

using rules::Rule;
using rules::Stance;

// Whether `list` also has the rule that one such as Write(p) should have been.
bool HasWorkingTwin(const std::string& text, const Json& list) {
  const std::size_t open = text.find('(');
  if (open == std::string::npos) return false;
  const char* twin = rules::WrittenPathKey(text.substr(0, open)).empty() ? "Read" : "Edit";
  return twin + text.substr(open) != text &&
         std::count(list.begin(), list.end(), twin + text.substr(open)) != 0;
}

void ReadList(Loaded& loaded, const Node& list, Stance stance, const fs::path& origin,
              std::vector<Rule>& into) {
  for (const Node& entry : list.AsGuard(stance == Stance::kRestricts).Elements()) {
    const auto text = entry.String();
    if (!text) continue;
    auto rule = Rule::Parse(*text, stance, {origin, loaded.root, loaded.places.home}, entry.file());
    if (!rule) {
      const bool guard = stance == Stance::kRestricts && !HasWorkingTwin(*text, list.json());
      entry.AsGuard(guard).Report(Concat("the rule \"", *text, "\" ", rule.error().message));
    } else if (const auto meant = MisspeltTool(rule.value().tool())) {
      entry.Report(Concat("the rule \"", *text, "\" names no tool; write ", *meant));
    } else if (stance == Stance::kPermits && rule.value().tool() == "Monitor") {
      entry.Report(Concat("the rule \"", *text, "\" allows no command; write a rule for Bash"));
    } else {
      into.push_back(std::move(rule).value());
    }
  }
}

// `denied` are the deny rules of the same file.
void ReadReasons(const Node& reasons, std::span<Rule> denied) {
  constexpr std::size_t kReasonBytesMax = 2000;
  for (const auto& [text, node] : reasons.Members()) {
    const auto reason = text.starts_with('_') ? std::nullopt : node.String();
    if (!reason) continue;
    const auto rule = std::ranges::find(denied, absl::StripAsciiWhitespace(text), &Rule::text);
    if (rule == denied.end()) {
      node.Report(
          "is the reason for no rule; write the rule exactly as permissions.deny in this file has "
          "it");
    } else if (reason->size() > kReasonBytesMax) {
      node.Report(Concat("is left out: a reason has at most ", kReasonBytesMax, " bytes"));
    } else {
      rule->set_reason(std::string(absl::StripAsciiWhitespace(*reason)));
    }
  }
}

void SetMode(Loaded& loaded, const Node& node) {
  const auto name = node.String();
  if (!name) return;
  const auto mode = rules::ParseMode(*name);
  loaded.policy.mode = mode.value_or(rules::Mode::kDefault);
  loaded.mode_source = node.file();
  if (*name == "auto") {
    node.Warn("modrail has no mode \"auto\", and uses default");
  } else if (!mode) {
    node.Report("must be default, acceptEdits, plan, dontAsk or bypassPermissions, not " + *name);
  }
}

// Trust is given once, and any later commit can change a project's files.
void ReadDefaultMode(Loaded& loaded, const Source& source, const Node& mode) {
  if (source.layer == Layer::kProject && mode.json() == "bypassPermissions") {
    return mode.Warn(
        "is ignored: a project cannot choose bypassPermissions; give --permission-mode, or put it "
        "in your own settings");
  }
  SetMode(loaded, mode);
  if (mode.json() == "acceptEdits")
    loaded.Distrust(source.layer, source.file, "the mode acceptEdits");
}

bool WasSavedAtAnApproval(const Loaded& loaded, const Rule& rule) {
  const fs::path file = rule.source();
  std::error_code ignored;
  return file.filename() == "settings.local.json" &&
         fs::exists(loaded.places.MarkOfSavedRule(file.parent_path().parent_path(), rule.text()),
                    ignored);
}

void ReadSection(Loaded& loaded, const Source& source) {
  static constexpr std::array<std::string_view, 5> kKeys{"allow", "ask", "deny", "defaultMode",
                                                         "reasons"};
  rules::Policy& policy = loaded.policy;
  const Node section = loaded.NodeOf(source)["permissions"].AsGuard();
  for (const auto& [key, value] : section.Members()) {
    if (const auto meant = key.starts_with('_') ? std::nullopt : NearMiss(key, kKeys)) {
      value.AsGuard(meant != "allow" && meant != "reasons")
          .Report("is never read; write \"" + *meant + "\"");
    }
  }
  ReadDefaultMode(loaded, source, section["defaultMode"]);
  policy.bypass_disabled =
      policy.bypass_disabled || section["disableBypassPermissionsMode"].json() == "disable";
  for (std::string directory : section["additionalDirectories"].AsGuard(false).Strings()) {
    if (directory == "~" || directory.starts_with("~/"))
      directory.replace(0, 1, loaded.places.home);
    policy.additional_directories.push_back((loaded.root / directory).lexically_normal());
    loaded.Distrust(source.layer, source.file, "additional directories");
  }
  if (policy.rules_locked && source.layer != Layer::kManaged) {
    if (section["allow"] || section["ask"] || section["deny"])
      section.Warn("its rules are ignored: managed settings allow only their own");
    return;
  }
  const std::size_t allowed = policy.allow.size();
  ReadList(loaded, section["allow"], Stance::kPermits, source.origin, policy.allow);
  ReadList(loaded, section["ask"], Stance::kRestricts, source.origin, policy.ask);
  const std::size_t denied = policy.deny.size();
  ReadList(loaded, section["deny"], Stance::kRestricts, source.origin, policy.deny);
  ReadReasons(section["reasons"].AsGuard(false), std::span(policy.deny).subspan(denied));
  for (const Rule& rule : std::span(policy.allow).subspan(allowed)) {
    if (WasSavedAtAnApproval(loaded, rule)) {
      loaded.saved_rules.push_back(rule);
    } else {
      loaded.Distrust(source.layer, source.file, "allow rules");
    }
  }
}

Json RulesOfFlag(const std::vector<std::string>& values) {
  Json rules = Json::array();
  for (const std::string& value : values) {
    for (std::string& rule : rules::SplitRules(value)) rules.push_back(std::move(rule));
  }
  return rules;
}

}  // namespace

void ReadRules(Loaded& loaded) {
  rules::Policy& policy = loaded.policy;
  policy.root = loaded.root;
  policy.home = loaded.places.home.empty() ? loaded.root : loaded.places.home;
  if (loaded.flags.private_file) policy.private_file = RealPath(*loaded.flags.private_file);
  policy.rules_locked =
      loaded.Scalar("allowManagedPermissionRulesOnly", true).Boolean().value_or(false);
  for (const Source& source : loaded.settings) ReadSection(loaded, source);

  const Json allowed = RulesOfFlag(loaded.flags.allowed_tools);
  const Json denied = RulesOfFlag(loaded.flags.disallowed_tools);
  const Node allowed_node(allowed, "--allowedTools", loaded.problems);
  if (policy.rules_locked && !allowed.empty())
    allowed_node.Warn("is ignored: managed settings allow only their own rules");
  if (!policy.rules_locked)
    ReadList(loaded, allowed_node, Stance::kPermits, loaded.root, policy.allow);
  ReadList(loaded, {denied, "--disallowedTools", loaded.problems}, Stance::kRestricts, loaded.root,
           policy.deny);
  const Json mode = ToJson(loaded.flags.permission_mode);
  SetMode(loaded, Node(mode, "--permission-mode", loaded.problems).AsGuard());
  policy.mode_choice = Concat(NameOf(policy.mode), " ", loaded.flags.mode_choices.value_or(0));
  if (policy.mode == rules::Mode::kBypassPermissions && policy.bypass_disabled) {
    loaded.problems.push_back(
        {loaded.mode_source, "", Problem::Level::kError,
         "bypassPermissions is ruled out by disableBypassPermissionsMode; choose another mode"});
  }
}

}  // namespace modrail::mods::config
