#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/events/stations.hpp"
#include "rules/footprint.hpp"
#include "rules/rule.hpp"

namespace modrail::rules {

enum class Mode { kDefault, kAcceptEdits, kPlan, kDontAsk, kBypassPermissions };

std::optional<Mode> ParseMode(std::string_view name);
std::string_view NameOf(Mode mode);

// The reason for an ask that a rule or a mode could have spared.
inline constexpr const char* kNoRule = "no allow rule covers it";
inline constexpr const char* kReadsUntold =
    "which files it would read cannot be told from its text";

struct Ruling {
  ToolCheck::Answer answer;
  // If it allows, that holds only if nothing within these objects. See reach.hpp.
  std::vector<Reach> reaches;
  bool only_looks = true;  // Whether the call changes nothing on its way to them.
};

// All layers' rules, pooled.
struct Policy {
  Mode mode = Mode::kDefault;
  bool bypass_disabled = false;
  // Whatever no rule speaks of is allowed, as in a backtest without a mode.
  bool rules_alone = false;
  bool denies_asks = false;   // Those that no hook answers.
  bool rules_locked = false;  // Only managed settings may add rules.
  std::vector<Rule> allow;
  std::vector<Rule> ask;
  std::vector<Rule> deny;
  // The deny rules of slash commands that restrict reading, by their entry in that mod's state.
  std::map<std::string, std::vector<Rule>> denied_by_command;
  std::filesystem::path root;
  std::filesystem::path home;
  std::vector<std::filesystem::path> additional_directories;
  // Real paths of the files and folders that guards come from, which are protected by any name.
  std::vector<std::filesystem::path> configuration_paths;
  // The mod `memory` allows and carries out the file tools' writes to these, protected or not.
  std::vector<std::filesystem::path> memory_folders;
  std::filesystem::path private_file;  // A real path, which none of those holds.
  std::filesystem::path cache;
  std::string session_id;
  std::vector<std::filesystem::path> log_files;
  // False in the replay of a session from before commands were held to what `Read` may read.
  bool judges_reads = true;

  bool asks_only_by_rule() const { return mode == Mode::kBypassPermissions || rules_alone; }
  // Whether some file within the working directories may not be read unasked.
  bool RestrictsReading() const;
  // Whether the real path is where one of the session's background commands prints.
  bool IsOwnOutput(const std::filesystem::path& path) const;

  // Why a deny rule forbids the call, if one does.
  std::optional<std::string> Forbids(const ToolCheck& call) const;
  // Deny rules, then ask rules, the mode, and allow rules.
  Ruling Judge(const ToolCheck& call) const;
  // Applies one entry of a hook's `updatedPermissions`.
  Result<void> Update(const Json& update);
};

// Whether the `if` of a hook selects the call. Doubt selects it.
bool Selects(const Rule& rule, const std::string& tool, const Json& input,
             const std::filesystem::path& cwd, const std::filesystem::path& home);

}  // namespace modrail::rules
