#pragma once

// Settings files, plugins, hooks, permission rules and MCP servers, as Claude Code's users have
// them. See docs/hooks-and-rules.md.
//
// The structs are plain values. Any thread may call the functions; those that read or remove files
// block it.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modrail/engine/replay.hpp"
#include "modrail/environments/launcher.hpp"
#include "modrail/mod.hpp"
#include "modrail/mods/approver.hpp"
#include "modrail/mods/memory.hpp"
#include "modrail/mods/mod_file.hpp"
#include "modrail/mods/stand_in.hpp"

namespace modrail::rules {
struct Policy;
}  // namespace modrail::rules

namespace modrail::snapshots {
struct Site;
}  // namespace modrail::snapshots

namespace modrail::mods {

// What a command line adds to the files that are found by themselves. All of it is trusted.
struct ConfigurationFlags {
  std::vector<std::string> settings;  // Files, or JSON text. A later one wins.
  std::vector<std::string> plugin_dirs;
  std::vector<std::string> mcp_configs;    // Files, or JSON text.
  std::vector<std::string> allowed_tools;  // Rules, each a list parted by commas or spaces.
  std::vector<std::string> disallowed_tools;
  std::optional<std::string> permission_mode;
  bool fail_closed = false;  // Whether a hook that fails blocks, unless it says otherwise.
  // "deny" refuses an ask that no hook answers. "prompt" and "suspend" say whether the caller
  // should give an Approver.
  std::optional<std::string> on_ask;
  std::optional<std::int64_t> context_window;  // In tokens.
  std::vector<std::string> mods;               // Files; see ModFile.
  // Set where the mods serve another agent, or a test: then only what these flags name is read, and
  // only rules refuse. Its members are set on each classic event that a script sees.
  Json outer_agent;
  // An absolute path that counts as outside the working directories, wherever it lies.
  std::optional<std::string> private_file;
  std::optional<std::string> environment;  // Where the tools act. See docs/environments.md.
  // If it is set, each principal has a workspace of their own beneath this folder, and the sandbox
  // is the default. An empty one stands for the log's own beneath Places::state.
  std::optional<std::string> workspaces;
  // "on", "off" or "s3://BUCKET/PREFIX"; see docs/changes.md. Without it they are off, and with an
  // empty one on, unless the settings say otherwise.
  std::optional<std::string> snapshots;
  // Models for a step whose own is unavailable, parted by commas; or "none".
  std::optional<std::string> fallback_model;
  // How often `permission_mode` has been chosen anew for a session. Each time, what its tools have
  // made of the mode is forgotten.
  std::optional<std::int64_t> mode_choices;
  std::optional<std::string> agent;  // The type that the session runs as, over the setting.
  MODRAIL_FIELDS(ConfigurationFlags, mods, outer_agent, settings, plugin_dirs, mcp_configs,
                 allowed_tools, disallowed_tools, permission_mode, fail_closed, on_ask,
                 context_window, private_file, environment, workspaces, snapshots, fallback_model,
                 mode_choices, agent)
};

// Whether they name any mod, hook, rule or mode.
bool NamesAGuard(const ConfigurationFlags& flags);

// `flags` as they may be stored: with kSecretMask for each token in their JSON text.
ConfigurationFlags WithoutSecrets(ConfigurationFlags flags);

// Where the user's and the administrator's files are. An empty one is not searched.
struct Places {
  std::filesystem::path home;
  std::filesystem::path claude;   // ~/.claude
  std::filesystem::path config;   // ~/.config/modrail
  std::filesystem::path cache;    // ~/.cache/modrail, for transcripts. Needed if there are hooks.
  std::filesystem::path managed;  // /etc/claude-code
  // The file with Claude Code's MCP servers. If empty, .claude.json in `home`.
  std::filesystem::path claude_state;
  std::filesystem::path state;  // ~/.local/state/modrail. Needed for containers, pods and SSH.

  static Places FromEnvironment();
  // Where containers, pods and the files that were saved from them are kept track of.
  std::filesystem::path Registry() const { return state.empty() ? state : state / "environments"; }
  // The file by whose presence an allow rule in the local settings of the project at `root` is
  // known to be one that the person saved at an approval, which needs no trust.
  std::filesystem::path MarkOfSavedRule(const std::filesystem::path& root,
                                        const std::string& rule) const;
};

// Deletes the files that hooks and script mods keep for these sessions of `log`, such as
// transcripts. It stops at the first failure, and may be called again for the rest.
Result<void> RemoveCaches(const Places& places, const EventStore& log,
                          std::span<const std::string> session_ids);

struct ListPrices {
  std::string date;  // On which the table was drawn up.
  PriceTable table;
};

// What a model costs unless the settings say otherwise. The table lives as long as the program.
const ListPrices& KnownPrices();

// An entry that can never work. It is an error if it might be a guard.
struct Problem {
  enum class Level { kWarning, kError };
  BOOST_DESCRIBE_NESTED_ENUM(Level, kWarning, kError)
  std::string file;
  std::string path;  // As in "hooks.PreToolUse[0].matcher".
  Level severity = Level::kWarning;
  std::string message;  // The cause and the cure.
  MODRAIL_FIELDS(Problem, file, path, severity, message)
};

// One thing that would be in force.
struct ActiveEntry {
  std::string kind;  // "mode", "hook", "deny", "ask", "allow", "mcp", "plugin", "mod", "memory",
                     // "command", "agent", "environment", "snapshots", or "off" for what a setting
                     // switches off.
  std::string text;
  std::string file;
  MODRAIL_FIELDS(ActiveEntry, kind, text, file)
};

// Reads one JSON object, with comments, as settings are read.
Result<Json> ReadSettingsFile(const std::filesystem::path& file);

namespace mcp {
struct Server;
}  // namespace mcp

namespace config {
struct Loaded;
}  // namespace config

// What Load has read, which never changes afterwards, so any thread may use it. Copies share it,
// and the references that they give are valid while one of them lives. The mods that it gives may
// outlive it. Only one that came from Load may be used.
class Configuration {
 public:
  // Reads every layer for the project at `root`, which is absolute. It blocks, and runs nothing.
  // What is wrong with the files is given by `problems()`. `kinds` go before modrail's own.
  static Configuration Load(const std::filesystem::path& root, const ConfigurationFlags& flags,
                            const Places& places, std::vector<environments::Kind> kinds = {});

  const std::vector<Problem>& problems() const;
  std::vector<ActiveEntry> Active() const;
  // Adds what a run does not look for: the programs, variables and hosts that plugins need, and the
  // instructions and skills of subfolders. It blocks, and runs nothing.
  void Examine(std::vector<ActiveEntry>& active, std::vector<Problem>& problems) const;
  // What the project's own files would run or permit, in words. Empty if they need no trust.
  const std::vector<std::string>& needs_trust() const;

  // Where the tools would act, as the flag would have it. To keep a session there whatever becomes
  // of the settings, store this and give it as the flag.
  const std::string& environment() const;
  // Whether that keeps one principal's tools from another's files.
  bool isolates_principals() const;
  // The mods of the flags and of the plugins, outermost first.
  const std::vector<ModFile>& mod_files() const;

  // The providers' keys, the log's password, and the tokens in the settings and of the MCP servers.
  // A session masks them itself; these are for text that is stored before one is opened.
  std::vector<std::string> Secrets() const;

  // The files that guards come from, with the scripts that their commands name.
  std::vector<std::filesystem::path> GuardFiles() const;
  // Internal. The rules of all layers, pooled.
  const rules::Policy& policy() const;
  // Internal. The MCP servers that would start.
  const std::vector<mcp::Server>& servers() const;
  // Internal. The files of a session that is not open. `session` must outlive the result.
  Task<Result<snapshots::Site>> SiteOf(const SessionInfo& session) const;

  // Those of the settings alone.
  const PriceTable& prices() const;

  // The layers that memory has, or would have if it were switched on.
  const std::vector<MemoryLayer>& memory_layers() const;

  // Whether the settings give `role` a model. Their "model" is the role "main"'s.
  bool HasModel(const std::string& role) const;

  // All the built-in mods, set up and in order, for RunnerOptions::builtin_mods. It fails if a
  // problem is an error, or if trust is needed and not given, so that no guard is dropped quietly.
  // Without an `approver`, an ask that no hook answers suspends the run. Those of `mod_files` come
  // first.
  Result<std::vector<Mod>> Mods(bool trusted, Approver approver = nullptr) const;
  Result<std::vector<Mod>> Mods(bool trusted, const ApprovalDialogue& dialogue) const;

  // The same for a replay. That runs no tool, so a restriction that modrail cannot honour is no
  // reason to refuse it.
  Result<std::vector<Mod>> ModsToReplay(bool trusted) const;

  // Its mods, hooks and rules as the candidates of a backtest; it fails as Mods does. They replace
  // what files of the same name decided, and so do the mods, files and plugins named in `without`.
  // A mode counts only if the flags give one. The result and its copies share a cache, so use them
  // on one thread or strand. BacktestOptions::prepare may change `stand_in`.
  // Hooks on other events than the gates often format files or send messages. With `spares_hooks`,
  // only those run whose file a flag names or, if the flags name no guard, that are the project's.
  Result<BacktestOptions> AsCandidate(bool trusted, std::vector<std::string> without = {},
                                      std::shared_ptr<const StandIn> stand_in = nullptr,
                                      bool spares_hooks = false) const;
  // Whether a flag names the mod, or the file of hooks, `owner`.
  bool IsNamedByFlag(const std::string& owner) const;

 private:
  std::shared_ptr<const config::Loaded> loaded_;
};

}  // namespace modrail::mods
