#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/events/stations.hpp"
#include "rules/footprint.hpp"
#include "rules/hosts.hpp"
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
  // The real path of a file tool's call, if it is asked about or an allow rule names it. A sandbox
  // does not keep the tool from that one.
  std::filesystem::path vouched_path;
};

// The members of Bash's input by which a command asks for more than the sandbox gives.
inline constexpr const char* kLeaveSandboxKey = "dangerouslyDisableSandbox";
inline constexpr const char* kMoreHostsKey = "allowed_domains";

// What a judgement needs to know of the sandbox that commands run in.
struct Containment {
  bool allows_by_itself = true;  // Whether a contained command needs no approval.
  bool may_be_left = true;       // With an approval.
  std::vector<Rule> excluded;    // The commands that run outside.
  HostRules hosts;
  std::set<std::string> bound_rules;  // The texts of the rules on paths that it holds programs to.

  // Whether the settings take all of the call's command outside.
  bool Excludes(const Json& input) const;
  bool IsLeftBy(const Json& input) const {
    return Excludes(input) || (may_be_left && Member(input, kLeaveSandboxKey) == true);
  }
  // What must become of a Bash call that asks for more than the sandbox gives, if it does.
  std::optional<ToolCheck::Answer> JudgeEscalation(const Json& input) const;
};

// All layers' rules, pooled.
struct Policy {
  Mode mode = Mode::kDefault;
  Mode mode_after_plan = Mode::kDefault;  // The one from which plan mode was entered.
  std::optional<Mode> agent_mode;         // A subagent's own, which an update can only make `plan`.
  // Names the user's choice of a mode. An update that was made `under` another is passed over.
  std::string mode_choice;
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
  std::filesystem::path scratch;  // The session may read and write it unasked. It may be empty.
  std::string session_id;         // Only in a replay of the first edition.
  std::vector<std::filesystem::path> log_files;
  // False in the replay of a session from before commands were held to what `Read` may read.
  bool judges_reads = true;
  // False in the replay of a session from before rules knew the other spellings of flags.
  bool reads_flags = true;
  std::optional<Containment> containment;
  std::set<std::string>
      replaced_tools;  // Built-in ones, whose names mods have taken for their own.

  bool asks_only_by_rule() const { return mode == Mode::kBypassPermissions || rules_alone; }
  // Whether some file within the working directories may not be read unasked.
  bool RestrictsReading() const;
  // Whether the real path is where a background command printed before sessions had a scratch
  // folder. The replay of such a session asks.
  bool IsOutputOfFirstEdition(const std::filesystem::path& path) const;
  // Whether a sandbox holds the Bash call to every rule that restricts files.
  bool BindsToPathRules(const ToolCheck& call) const;
  // The policy for the same project at another place, with another home.
  Policy MovedTo(const std::filesystem::path& new_root,
                 const std::filesystem::path& new_home) const;
  // Its own paths whose links a judgement follows, for LookAtPaths.
  std::set<std::string> PathsToResolve(const std::filesystem::path& cwd) const;

  // Why a deny rule forbids the call, if one does.
  std::optional<std::string> Forbids(const ToolCheck& call,
                                     const FileView& files = FileView::Direct()) const;
  // Deny rules, then ask rules, the mode, and allow rules.
  Ruling Judge(const ToolCheck& call, const FileView& files = FileView::Direct()) const;

  // For the replay of a session from before rules had reasons and read flags.
  void KeepToFirstEdition();
  // Applies one entry of a hook's `updatedPermissions`.
  Result<void> Update(const Json& update);
};

// Whether the `if` of a hook or the matcher of a mod selects the call. Doubt selects it.
// `reads_flags` is as in a Policy.
bool Selects(const Rule& rule, const std::string& tool, const Json& input,
             const std::filesystem::path& cwd, const std::filesystem::path& home,
             const FileView& files, bool reads_flags = true);
// Whether it could select any call of the tool.
bool Concerns(const Rule& rule, const std::string& tool);
// Whether Selects could ask anything of the files.
bool MaySelectByPaths(const Rule& rule, const std::string& tool);

}  // namespace modrail::rules
