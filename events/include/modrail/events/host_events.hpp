#pragma once

// What a mod asks of the host is an event too, so that other mods can watch or refuse it. This
// header has the form that all host events share, and those that the engine answers itself. The
// others are in system_events.hpp.
//
// All are plain values, which own their contents and belong to no thread. A request that fails is
// answered with a `deny`, which Host::Request gives as an Error.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/base/fields.hpp"
#include "modrail/events/classic.hpp"
#include "modrail/events/message.hpp"

namespace modrail {

template <class T>
struct HostAnswer {
  std::optional<T> value;
  std::optional<std::string> deny;
  MODRAIL_FIELDS(HostAnswer, value, deny)
  std::string_view Flaw() const {
    return value.has_value() == deny.has_value() ? "it needs either a value or a deny" : "";
  }
};

// What host events have in common. Each also has `origin`, the mod that asks.
#define MODRAIL_HOST_EVENT(event_name, ...)                                    \
  static constexpr std::string_view kName = event_name;                        \
  using Value = __VA_ARGS__;                                                   \
  using Answer = HostAnswer<Value>;                                            \
  static Answer Deny(std::string reason) { return {{}, std::move(reason)}; }   \
  static Answer Refuse(std::string reason) { return Deny(std::move(reason)); } \
  std::string origin

template <class E>
concept HostEvent = requires { typename E::Value; };

struct AgentInfo {
  std::string id;      // Its session's.
  std::string type;    // "main" for the session's own agent.
  std::string status;  // "idle", or as a run's.
  std::string model;
  std::optional<std::string> description;  // These are for a subagent.
  std::optional<std::string> parent_id;
  std::optional<std::int64_t> started_ms;
  std::optional<std::string> spawned_by;  // The mod.
  std::optional<std::string> effort;
  std::optional<Usage> usage;  // These two are known once it has finished.
  std::optional<double> cost_usd;
  std::optional<std::string> name;
  std::optional<std::string> cwd;  // If it was given one.
  std::optional<bool> guards;      // It judges the model's calls, so the model must not reach it.
  MODRAIL_FIELDS(AgentInfo, id, type, status, model, description, parent_id, started_ms, spawned_by,
                 effort, usage, cost_usd, name, cwd, guards)
};

struct SpawnedAgent {
  std::string agent_id;
  std::string model;
  MODRAIL_FIELDS(SpawnedAgent, agent_id, model)
};

// Null, at version 0, until it is first written.
struct StateValue {
  Json value;
  std::int64_t version = 0;
  std::vector<std::string> secrets;  // Internal: as in EffectFinished, while the state holds it.
  MODRAIL_FIELDS(StateValue, value, version, secrets)
};

struct StateChange {
  bool is_set = false;       // False if the version was not the expected one.
  std::int64_t version = 0;  // The version now.
  MODRAIL_FIELDS(StateChange, is_set, version)
};

struct CommandDefinition {
  std::string name;  // Up to 64 letters, digits, `_` and `-`.
  std::string description;
  std::optional<std::string> argument_hint;
  std::optional<std::string> source;  // "builtin", "plugin", "user" or "mcp".
  std::optional<std::string> plugin;  // The mod or the plugin that it comes from.
  // It stands for a prompt, which its mod expands at `prompt.submit`. Its name may be any word.
  std::optional<bool> is_prompt;
  std::optional<std::vector<std::string>> aliases;  // Other names that run it.
  std::optional<bool> immediate;  // If it is typed during a run, it does not wait for the end.
  MODRAIL_FIELDS(CommandDefinition, name, description, argument_hint, source, plugin, is_prompt,
                 aliases, immediate)
};

// What came of a compaction that a mod asked for.
struct Compaction {
  std::optional<std::string> skip;  // Why nothing was compacted.
  std::int64_t tokens_before = 0;
  std::int64_t tokens_after = 0;
  MODRAIL_FIELDS(Compaction, skip, tokens_before, tokens_after)
};

struct Delivery {
  bool is_delivered = false;          // It waits for its reader, who may not have read it yet.
  std::optional<std::string> reason;  // Why not.
  std::optional<std::string> resumed_agent_id;  // If its reader had ended, and works again.
  MODRAIL_FIELDS(Delivery, is_delivered, reason, resumed_agent_id)
};

struct Repository {
  std::string root;                   // Of the working tree. It is empty outside a repository.
  std::optional<std::string> remote;  // The address of `origin`, without a user or a password.
  MODRAIL_FIELDS(Repository, root, remote)
};

struct AgentBounds {
  std::int64_t concurrent = 0;
  std::int64_t depth = 0;
  MODRAIL_FIELDS(AgentBounds, concurrent, depth)
};

// What the provider has cached of the conversation, as far as its last reply tells.
struct PromptCache {
  bool is_warm = false;
  std::int64_t ttl_ms = 0;
  std::optional<std::int64_t> expires_ms;  // Unless nothing was cached.
  MODRAIL_FIELDS(PromptCache, is_warm, ttl_ms, expires_ms)
};

// How much a session has used.
struct Gauges {
  std::int64_t started_ms = 0;
  std::int64_t runs = 0;
  std::int64_t tokens = 0;             // In the context.
  std::optional<std::int64_t> window;  // How many it can hold, if that is known.
  Usage usage;                         // These two include the subagents that have finished.
  std::optional<double> cost_usd;      // If that of every reply is known.
  // Whether it has had a result whose origin is "external": itself, through a subagent, or in its
  // parent before it began.
  std::optional<bool> saw_external;
  std::optional<std::int64_t> prompts;  // As in SessionState, as are the next two.
  std::optional<Usage> last_usage;
  std::optional<std::vector<RateLimit>> rate_limits;
  std::optional<PromptCache> prompt_cache;
  MODRAIL_FIELDS(Gauges, started_ms, runs, tokens, window, usage, cost_usd, saw_external, prompts,
                 last_usage, rate_limits, prompt_cache)
};

enum class Severity { kDebug, kInfo, kWarning };
BOOST_DESCRIBE_ENUM(Severity, kDebug, kInfo, kWarning)

// Every tool of the session.
struct ToolList {
  MODRAIL_HOST_EVENT("tool.list", std::vector<ToolDefinition>);
  MODRAIL_FIELDS(ToolList, origin)
};

// The session's own agent, and the subagents of its latest run since that last compacted.
struct AgentList {
  MODRAIL_HOST_EVENT("agent.list", std::vector<AgentInfo>);
  std::optional<bool> from_the_top;  // Within a subagent: the list of the session at the top.
  MODRAIL_FIELDS(AgentList, origin, from_the_top)
};

// A subagent is about to start. It does once the answer names it; `next` does not wait for it.
struct AgentSpawn {
  MODRAIL_HOST_EVENT("agent.spawn", SpawnedAgent);
  static constexpr std::array kRewritable{"subagent_type", "prompt", "description", "model",
                                          "effort",        "cwd",    "background"};
  std::string subagent_type;
  std::string prompt;
  std::string description;
  std::optional<std::string> model;  // A role or "PROVIDER/NAME", in the place of the type's own.
  std::string parent_model;
  std::string tool_use_id;  // Of the call that it comes under, if any.
  std::optional<std::string> effort;
  std::optional<std::string> name;
  std::optional<std::string> cwd;
  std::optional<bool> background;      // A change counts only for a call of the model's.
  std::optional<std::string> resumes;  // The id of one that had ended, if it is that which goes on.
  // "worktree", if it is to have one whatever its type says.
  std::optional<std::string> isolation;
  MODRAIL_FIELDS(AgentSpawn, origin, subagent_type, prompt, description, model, parent_model,
                 tool_use_id, effort, name, cwd, background, resumes, isolation)
};

// Reads a mod's state, which lasts as long as the session and follows forks.
struct StateGet {
  MODRAIL_HOST_EVENT("state.get", StateValue);
  std::string mod;  // The owner.
  std::string key;
  std::optional<std::string> id;  // As in StateSet.
  MODRAIL_FIELDS(StateGet, origin, mod, key, id)
};

// Writes the mod's own state; with `if_version`, only if nobody has written since.
struct StateSet {
  MODRAIL_HOST_EVENT("state.set", StateChange);
  static constexpr std::array kRewritable{"value"};
  std::string key;
  Json value;
  std::optional<std::int64_t> if_version;
  std::optional<std::string> id;  // What a script has named apart. `key` ends in a slash and this.
  MODRAIL_FIELDS(StateSet, origin, key, value, if_version, id)
};

// The time, in milliseconds since the Unix epoch.
struct ClockNow {
  MODRAIL_HOST_EVENT("clock.now", std::int64_t);
  MODRAIL_FIELDS(ClockNow, origin)
};

// Waits.
struct ClockSleep {
  MODRAIL_HOST_EVENT("clock.sleep", Observed);
  static constexpr std::array kRewritable{"duration_ms"};
  std::int64_t duration_ms = 0;
  MODRAIL_FIELDS(ClockSleep, origin, duration_ms)
};

// Tells the user, not the model.
struct UiLog {
  MODRAIL_HOST_EVENT("ui.log", Observed);
  static constexpr std::array kRewritable{"text", "severity"};
  std::string text;
  Severity severity = Severity::kInfo;
  MODRAIL_FIELDS(UiLog, origin, text, severity)
};

// The agent's current directory changes, as after a shell's `cd`.
struct SessionChangeDirectory {
  MODRAIL_HOST_EVENT("session.cd", Observed);
  std::string cwd;
  MODRAIL_FIELDS(SessionChangeDirectory, origin, cwd)
};

// A mod adds a record of its own to the log.
struct SessionRecord {
  MODRAIL_HOST_EVENT("session.record", Observed);
  static constexpr std::array kRewritable{"data"};
  std::string name;
  std::int64_t version = 1;
  Json data;
  MODRAIL_FIELDS(SessionRecord, origin, name, version, data)
};

// One question to a model, outside the conversation and without tools.
struct ModelComplete {
  MODRAIL_HOST_EVENT("model.complete", Reply);
  static constexpr std::array kRewritable{"model", "effort", "system", "prompt"};
  std::string model;
  std::optional<std::string> effort;
  std::string system;
  std::string prompt;
  std::optional<std::int64_t> max_tokens;
  std::optional<SearchScope> web_search;   // Fails unless the provider can search.
  std::optional<std::int64_t> timeout_ms;  // After it, the request fails with kTimeout.
  MODRAIL_FIELDS(ModelComplete, origin, model, effort, system, prompt, max_tokens, web_search,
                 timeout_ms)
};

// Adds a tool for the rest of this opening, or replaces one that the mod added so. Gives its full
// name, `mcp__MOD__NAME`. The mod serves it with a handler of `tool.run` or `tool.call`.
struct ToolRegister {
  MODRAIL_HOST_EVENT("tool.register", std::string);
  static constexpr std::array kRewritable{"description"};
  std::string name;
  std::string description;
  Json input_schema;
  std::optional<bool> read_only;
  std::optional<bool> withdraws;  // It takes back what the mod has registered under the name.
  MODRAIL_FIELDS(ToolRegister, origin, name, description, input_schema, read_only, withdraws)
};

// Adds a type of subagent for the rest of this opening.
struct AgentRegister {
  MODRAIL_HOST_EVENT("agent.register", Observed);
  static constexpr std::array kRewritable{"description", "prompt", "model", "tools"};
  std::string name;
  std::string description;
  std::optional<std::string> prompt;
  std::optional<std::string> model;
  std::optional<std::vector<std::string>> tools;
  std::optional<std::int64_t> max_turns;
  std::vector<std::string> disallowed_tools;
  std::optional<std::string> effort;
  std::optional<bool> has_worktree;
  std::optional<bool> background;
  std::optional<bool> withdraws;  // It takes back what the mod has registered under the name.
  MODRAIL_FIELDS(AgentRegister, origin, name, description, prompt, model, tools, max_turns,
                 disallowed_tools, effort, has_worktree, background, withdraws)
};

// Adds a slash command for the rest of this opening. The mod serves it with a handler of
// `command.run`.
struct CommandRegister {
  MODRAIL_HOST_EVENT("command.register", Observed);
  static constexpr std::array kRewritable{"description"};
  std::string name;
  std::string description;
  std::optional<std::string> argument_hint;
  std::optional<std::vector<std::string>> aliases;
  std::optional<bool> immediate;
  std::optional<bool> withdraws;  // It takes back what the mod has registered under the name.
  MODRAIL_FIELDS(CommandRegister, origin, name, description, argument_hint, aliases, immediate,
                 withdraws)
};

// The commands of the session: those that mods have registered, and the engine's own.
struct CommandList {
  MODRAIL_HOST_EVENT("command.list", std::vector<CommandDefinition>);
  MODRAIL_FIELDS(CommandList, origin)
};

// Queues a prompt. It meets `prompt.submit` before the next step, or with `own_turn` after the
// turn's end, and keeps the run going for that. If no run is open, it waits for one of its own.
// Mods may queue 100 before the user speaks again.
struct PromptQueue {
  MODRAIL_HOST_EVENT("prompt.queue", Observed);
  static constexpr std::array kRewritable{"text"};
  std::string text;
  std::optional<bool> own_turn;
  std::optional<bool> as_user;  // If it is false, the model is told which mod has sent the text.
  MODRAIL_FIELDS(PromptQueue, origin, text, own_turn, as_user)
};

// Has the conversation compacted before the next step.
struct CompactionQueue {
  MODRAIL_HOST_EVENT("compaction.queue", Observed);
  static constexpr std::array kRewritable{"instructions"};
  std::string instructions;
  MODRAIL_FIELDS(CompactionQueue, origin, instructions)
};

// Compacts the conversation between two turns, as from a timer or `turn.complete`. It is refused
// during a turn.
struct CompactionRun {
  MODRAIL_HOST_EVENT("compaction.run", Compaction);
  static constexpr std::array kRewritable{"instructions"};
  std::string instructions;
  MODRAIL_FIELDS(CompactionRun, origin, instructions)
};

// Adds a text that the model reads with its next message, and starts no turn. It meets
// `session.append` first, whose id for it is the value.
struct SessionNote {
  MODRAIL_HOST_EVENT("session.note", std::string);
  static constexpr std::array kRewritable{"text"};
  std::string text;
  MODRAIL_FIELDS(SessionNote, origin, text)
};

// Steers the open run of a subagent, or of another session of the same log and principal. The
// sender's own subagent goes on with it even if that has ended.
struct SessionSend {
  MODRAIL_HOST_EVENT("session.send", Delivery);
  static constexpr std::array kRewritable{"to", "text"};
  std::string to;  // Its id.
  std::string text;
  // A tool sends it for the model. It then reaches only the agents of this session, with "main" for
  // the one at the top.
  std::optional<bool> is_from_model;
  std::optional<bool> is_note;  // No subagent that has ended goes on for it.
  MODRAIL_FIELDS(SessionSend, origin, to, text, is_from_model, is_note)
};

// Cancels the running turn, which it must name. Asked from within the turn, it takes effect before
// the next tool or station.
struct TurnAbort {
  MODRAIL_HOST_EVENT("turn.abort", Observed);
  std::string turn_id;
  MODRAIL_FIELDS(TurnAbort, origin, turn_id)
};

// Where a person attends the session: "terminal", or nowhere.
struct SessionSurfaces {
  MODRAIL_HOST_EVENT("session.surfaces", std::vector<std::string>);
  MODRAIL_FIELDS(SessionSurfaces, origin)
};

// The release of modrail.
struct SessionVersion {
  MODRAIL_HOST_EVENT("session.version", std::string);
  MODRAIL_FIELDS(SessionVersion, origin)
};

// The git repository that the agent's directory is in. The mod `System()` serves it.
struct SessionRepo {
  MODRAIL_HOST_EVENT("session.repo", Repository);
  MODRAIL_FIELDS(SessionRepo, origin)
};

// How many subagents may work at once, and how deep they may nest.
struct AgentLimits {
  MODRAIL_HOST_EVENT("agent.limits", AgentBounds);
  MODRAIL_FIELDS(AgentLimits, origin)
};

// The session's id.
struct SessionId {
  MODRAIL_HOST_EVENT("session.id", std::string);
  MODRAIL_FIELDS(SessionId, origin)
};

// The agent's current directory.
struct SessionCwd {
  MODRAIL_HOST_EVENT("session.cwd", std::string);
  MODRAIL_FIELDS(SessionCwd, origin)
};

// The directory where the session began.
struct SessionRoot {
  MODRAIL_HOST_EVENT("session.root", std::string);
  MODRAIL_FIELDS(SessionRoot, origin)
};

// The session's model, as `PROVIDER/NAME`.
struct SessionModel {
  MODRAIL_HOST_EVENT("session.model", std::string);
  MODRAIL_FIELDS(SessionModel, origin)
};

// The conversation as the model would see it now, or its `last` messages.
struct SessionMessages {
  MODRAIL_HOST_EVENT("session.messages", std::vector<Message>);
  static constexpr std::array kRewritable{"last"};
  static constexpr bool kBulky = true;
  std::optional<std::int64_t> last;
  std::optional<std::string> agent_id;  // A subagent whose conversation is meant instead.
  MODRAIL_FIELDS(SessionMessages, origin, last, agent_id)
};

// The session's tokens and cost so far.
struct SessionUsage {
  MODRAIL_HOST_EVENT("session.usage", Gauges);
  MODRAIL_FIELDS(SessionUsage, origin)
};

// Reads the mod's store, which lasts across sessions.
struct StoreGet {
  MODRAIL_HOST_EVENT("store.get", StateValue);
  std::string key;
  MODRAIL_FIELDS(StoreGet, origin, key)
};

// Writes to it; with `if_version`, only if nobody has written since. It holds 4 MiB.
struct StoreSet {
  MODRAIL_HOST_EVENT("store.set", StateChange);
  static constexpr std::array kRewritable{"value"};
  std::string key;
  Json value;
  std::optional<std::int64_t> if_version;
  MODRAIL_FIELDS(StoreSet, origin, key, value, if_version)
};

// Removes a key from it.
struct StoreDelete {
  MODRAIL_HOST_EVENT("store.delete", StateChange);
  std::string key;
  std::optional<std::int64_t> if_version;
  MODRAIL_FIELDS(StoreDelete, origin, key, if_version)
};

// Its keys, in the order in which they were added.
struct StoreKeys {
  MODRAIL_HOST_EVENT("store.keys", std::vector<std::string>);
  MODRAIL_FIELDS(StoreKeys, origin)
};

// A timer is set.
struct ClockAfter {
  MODRAIL_HOST_EVENT("clock.after", Observed);
  std::int64_t duration_ms = 0;
  bool repeats = false;
  MODRAIL_FIELDS(ClockAfter, origin, duration_ms, repeats)
};

// From 1 to 1,024 random bytes, in hexadecimal. They are in the log, so make no secret of them.
struct RandomBytes {
  MODRAIL_HOST_EVENT("random.bytes", std::string);
  std::int64_t count = 16;
  MODRAIL_FIELDS(RandomBytes, origin, count)
};

// Tells the user what the mod is doing. An empty text clears it.
struct UiStatus {
  MODRAIL_HOST_EVENT("ui.status", Observed);
  static constexpr std::array kRewritable{"text"};
  std::string text;
  MODRAIL_FIELDS(UiStatus, origin, text)
};

// Tells the user something briefly.
struct UiToast {
  MODRAIL_HOST_EVENT("ui.toast", Observed);
  static constexpr std::array kRewritable{"text"};
  std::string text;
  MODRAIL_FIELDS(UiToast, origin, text)
};

using EngineHostEvents =
    boost::mp11::mp_list<ToolList, AgentList, AgentSpawn, StateGet, StateSet, ClockNow, ClockSleep,
                         UiLog, SessionChangeDirectory, SessionRecord, ModelComplete, ToolRegister,
                         AgentRegister, CommandRegister, CommandList, PromptQueue, CompactionQueue,
                         SessionId, SessionCwd, SessionRoot, SessionModel, SessionMessages,
                         SessionUsage, StoreGet, StoreSet, StoreDelete, StoreKeys, ClockAfter,
                         RandomBytes, UiStatus, UiToast, CompactionRun, SessionNote, SessionSend,
                         TurnAbort, SessionSurfaces, SessionVersion, SessionRepo, AgentLimits>;

}  // namespace modrail
