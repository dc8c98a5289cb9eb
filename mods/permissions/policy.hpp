#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "modrail/events/stations.hpp"
#include "mods/permissions/footprint.hpp"
#include "mods/permissions/rule.hpp"

namespace modrail::mods::permissions {

enum class Mode { kDefault, kAcceptEdits, kPlan, kDontAsk, kBypassPermissions };

std::optional<Mode> ParseMode(std::string_view name);
std::string_view NameOf(Mode mode);

// The reason for an ask that a rule or a mode could have spared.
inline constexpr const char* kNoRule = "no allow rule covers it";

// All layers' rules, pooled.
struct Policy {
  Mode mode = Mode::kDefault;
  bool bypass_disabled = false;
  bool rules_alone =
      false;  // Whatever no rule speaks of is allowed, as in a backtest without a mode.
  bool denies_asks = false;   // Those that no hook answers.
  bool rules_locked = false;  // Only managed settings may add rules.
  std::vector<Rule> allow;
  std::vector<Rule> ask;
  std::vector<Rule> deny;
  std::filesystem::path root;
  std::filesystem::path home;
  std::vector<std::filesystem::path> additional_directories;

  // Why a deny rule forbids the call, if one does.
  std::optional<std::string> Forbids(const ToolCheck& call) const;
  // Deny rules, then ask rules, the mode, and allow rules.
  ToolCheck::Answer Judge(const ToolCheck& call) const;
  // Applies one entry of a hook's `updatedPermissions`.
  Result<void> Update(const Json& update);
};

// Whether the `if` of a hook selects the call. Doubt selects it.
bool Selects(const Rule& rule, const std::string& tool, const Json& input,
             const std::filesystem::path& cwd, const std::filesystem::path& home);

}  // namespace modrail::mods::permissions
