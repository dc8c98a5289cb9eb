#include "rules/policy.hpp"

#include <algorithm>
#include <array>

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

constexpr std::array kModeNames{"default", "acceptEdits", "plan", "dontAsk", "bypassPermissions"};

Result<void> UpdateRules(Policy& policy, const std::string& type, const Json& update) {
  const std::string& behavior = StringMember(update, "behavior");
  if (policy.rules_locked || (behavior != "allow" && behavior != "ask" && behavior != "deny")) {
    return Error{ErrorCode::kInvalidArgument,
                 policy.rules_locked ? "managed settings lock the rules" : "it needs a behavior"};
  }
  constexpr const char* kSource = "this session";
  std::vector<Rule>& rules = behavior == "allow" ? policy.allow
                             : behavior == "ask" ? policy.ask
                                                 : policy.deny;
  // Only what a hook added can be taken away again.
  if (type == "replaceRules")
    std::erase_if(rules, [&](const Rule& rule) { return rule.source() == kSource; });
  for (const Json& entry : Member(update, "rules")) {
    const std::string& content = StringMember(entry, "ruleContent");
    const std::string text =
        StringMember(entry, "toolName") + (content.empty() ? "" : "(" + content + ")");
    std::erase_if(
        rules, [&](const Rule& rule) { return rule.source() == kSource && rule.text() == text; });
    if (type == "removeRules") continue;
    auto rule = Rule::Parse(text, behavior == "allow" ? Stance::kPermits : Stance::kRestricts,
                            {policy.root, policy.root, policy.home}, kSource);
    if (!rule) return Error{ErrorCode::kInvalidArgument, text + " " + rule.error().message};
    rules.push_back(std::move(rule).value());
  }
  return Ok();
}

}  // namespace

std::optional<Mode> ParseMode(std::string_view name) {
  const auto* found = std::ranges::find(kModeNames, name == "manual" ? "default" : name);
  if (found == kModeNames.end()) return std::nullopt;
  return static_cast<Mode>(found - kModeNames.begin());
}

std::string_view NameOf(Mode mode) { return kModeNames.at(static_cast<std::size_t>(mode)); }

bool Policy::RestrictsReading() const {
  const auto on_reading = [](const Rule& rule) {
    return (rule.is_path() || rule.is_bare()) && rule.tool() == "Read";
  };
  return !private_file.empty() || std::ranges::any_of(deny, on_reading) ||
         std::ranges::any_of(ask, on_reading);
}

bool Policy::IsOutputOfFirstEdition(const fs::path& path) const {
  return !session_id.empty() && path.parent_path().filename() == "background" &&
         path.parent_path().parent_path().filename() == session_id;
}

bool Policy::BindsToPathRules(const ToolCheck& call) const {
  if (!containment || containment->IsLeftBy(call.input)) return false;
  const auto is_unbound = [&](const Rule& rule) {
    return rule.is_path() ? !containment->bound_rules.contains(rule.text())
                          : rule.is_bare() && (rule.NamesTool("Read") || rule.NamesTool("Edit"));
  };
  return std::ranges::none_of(deny, is_unbound) && std::ranges::none_of(ask, is_unbound);
}

Policy Policy::MovedTo(const fs::path& new_root, const fs::path& new_home) const {
  Policy moved = *this;
  if (new_root == root && new_home == home) return moved;
  moved.root = new_root;
  moved.home = new_home;
  // The originals stay, since a copy of the project may lie beneath the old home's name.
  const auto add_moved = [&](std::vector<Rule>& rules) {
    for (const Rule& rule : std::vector(rules)) {
      if (rule.is_path()) rules.push_back(rule.MovedTo(new_root, new_home));
    }
  };
  for (std::vector<Rule>* rules : {&moved.allow, &moved.ask, &moved.deny}) add_moved(*rules);
  for (auto& [command, rules] : moved.denied_by_command) add_moved(rules);
  return moved;
}

std::set<std::string> Policy::PathsToResolve(const fs::path& cwd) const {
  std::set<std::string> paths{root, home, cwd};
  if (!scratch.empty()) paths.insert(scratch);
  paths.insert(additional_directories.begin(), additional_directories.end());
  paths.insert(log_files.begin(), log_files.end());
  for (const std::vector<Rule>* rules : {&allow, &ask, &deny}) {
    for (const Rule& rule : *rules) rule.ListPathsToResolve(cwd, paths);
  }
  return paths;
}

void Policy::KeepToFirstEdition() {
  reads_flags = false;
  agent_mode.reset();
  for (Rule& rule : deny) rule.set_reason("");
}

Result<void> Policy::Update(const Json& update) {
  const std::string& type = StringMember(update, "type");
  if (type == "addRules" || type == "replaceRules" || type == "removeRules")
    return UpdateRules(*this, type, update);
  if (type == "addDirectories" || type == "removeDirectories") {
    for (const Json& each : Member(update, "directories")) {
      if (!each.is_string()) return Error{ErrorCode::kInvalidArgument, "a directory is no string"};
      std::erase(additional_directories, root / each.get<std::string>());
      if (type == "addDirectories")
        additional_directories.push_back(root / each.get<std::string>());
    }
    return Ok();
  }
  const auto wanted = ParseMode(StringMember(update, "mode"));
  if (type != "setMode" || !wanted)
    return Error{ErrorCode::kInvalidArgument, "its type or mode is not known"};
  if (update.contains("under") && update["under"] != mode_choice) return Ok();
  if (wanted == Mode::kBypassPermissions && bypass_disabled)
    return Error{ErrorCode::kRefused, "that mode is disabled"};
  if (wanted == Mode::kPlan && mode != Mode::kPlan) mode_after_plan = mode;
  mode = wanted == Mode::kPlan ? *wanted : agent_mode.value_or(*wanted);
  return Ok();
}

bool Concerns(const Rule& rule, const std::string& tool) {
  return rule.NamesTool(tool) || (rule.tool() == "Edit" && !WrittenPathKey(tool).empty());
}

bool MaySelectByPaths(const Rule& rule, const std::string& tool) {
  return rule.is_path() && Concerns(rule, tool);
}

bool Selects(const Rule& rule, const std::string& tool, const Json& input, const fs::path& cwd,
             const fs::path& home, const FileView& files, bool reads_flags) {
  if (rule.MatchesCall(tool, input)) return true;
  if (!Concerns(rule, tool)) return false;
  const Footprint footprint = FootprintOf(tool, input, cwd, home, files);
  if (footprint.unreadable || rule.MatchesLine(StringMember(input, "command"))) return true;
  const std::vector<fs::path> tops = rule.Tops(cwd, files);
  const Worktrees worktrees = tops.empty() ? Worktrees() : files.WorktreesOf(rule.anchors().root);
  const auto may_match = [&](const shell::Invocation& each) {
    return rule.MatchesCommand(each.words) != Match::kNo ||
           (reads_flags && rule.MatchesByFlags(each.words) != Match::kNo);
  };
  return std::ranges::any_of(footprint.text->invocations, may_match) ||
         std::ranges::any_of(footprint.accesses, [&](const Access& each) {
           return rule.MatchesPath(each.named, tops, worktrees) ||
                  rule.MatchesPath(each.real, tops, worktrees);
         });
}

}  // namespace modrail::rules
