#pragma once

// What mods tell the engine about models and subagents: providers, roles, prices and types of
// agent. The structs are plain values, except that ModelRequest and TextDelta refer to data that
// they do not own.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "modrail/base/fields.hpp"
#include "modrail/base/task.hpp"
#include "modrail/events/message.hpp"

namespace modrail {

// A piece of a reply, as a mod that watches a step gets it.
struct ReplyPiece {
  // After kRestart, all pieces before it are void: their request has failed.
  enum class Kind { kText, kThinking, kTool, kInput, kRestart };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, kText, kThinking, kTool, kInput, kRestart)
  Kind kind = Kind::kText;
  std::int64_t index = 0;         // Pieces of one block have the same.
  std::string text;               // For kTool the tool's name, and for kInput a part of the JSON.
  std::optional<std::string> id;  // For kTool.
  MODRAIL_FIELDS(ReplyPiece, kind, index, text, id)
};

// A piece of a call as it arrives: its start, with `name`, or else more of the latest one's input.
struct CallDelta {
  std::string_view id;
  std::string_view name;
  std::string_view input;
};
using CallSink = std::function<void(const CallDelta&)>;

// Rebuilt from the log alone. The conversation does not change during a request. What it refers to
// is the engine's, and is valid until the provider's task ends.
struct ModelRequest {
  std::string model;  // The NAME of "PROVIDER/NAME".
  const std::string& system;
  const std::vector<ToolDefinition>& tools;
  const std::vector<Message>& messages;
  // What precedes a message before this index has changed since it was written: the system prompt,
  // the tools or the conversation. Thinking that is signed over all that must be left out.
  std::size_t prefix_changed_at = 0;
  std::int64_t replies = 0;  // How many the session has had.
  std::optional<std::string> effort;
  std::optional<std::int64_t> max_output_tokens;
  std::string session_id;
  std::optional<SearchScope> web_search;  // Only for a provider that `searches_web`.
  CallSink on_call;  // Null unless a mod watches the step. A provider need not call it.
};

// A piece of a reply as it arrives. If the request then fails, its pieces are void. The text is
// valid only during the call of the sink.
struct TextDelta {
  std::string_view text;
  bool thinking = false;
};

using TextSink = std::function<void(const TextDelta&)>;
using ModelResponse = std::variant<Reply, ModelError>;

// What a provider does beyond text, images and calls of tools.
struct ProviderAbilities {
  bool searches_web = false;
  bool reads_pdf = false;  // As an Image with kPdfMediaType.
};

// Serves the models called "`name`/...". The session owns it, and calls its functions on the
// runner's executor, which they must not block. Call the sink there too, and only until the task
// ends. What `request` throws becomes a ModelError with kInternal.
struct Provider {
  std::string name;
  // One attempt; to retry, handle TurnStep. The engine mends missing or repeated call ids.
  std::function<Task<ModelResponse>(const ModelRequest&, const TextSink&)> request;
  // Optional. Asked about a session's model before anything is written, so that a missing key
  // leaves no session behind.
  std::function<Task<Result<void>>(const std::string& model)> check;
  ProviderAbilities abilities;
  // Optional. The NAMEs that aliases such as "haiku" stand for in a session on its `model`. That is
  // empty if the session's own model is named by an alias.
  std::function<std::map<std::string, std::string>(const std::string& model)> aliases;
};

// The engine uses "main" for a new session, "summary" for compaction and "subagent" for subagents.
// Any other is used where its name is given in the place of a model.
struct ModelRole {
  std::optional<std::string> model;   // "PROVIDER/NAME".
  std::optional<std::string> effort;  // How hard it thinks.
  std::optional<std::string> prompt;  // Gives way to a prompt of the run's, or the agent's, own.
  MODRAIL_FIELDS(ModelRole, model, effort, prompt)
};

// US dollars for a million tokens. Cached tokens cost as `input` unless they have a price.
struct ModelPrice {
  double input = 0;
  double output = 0;
  std::optional<double> cache_read;
  std::optional<double> cache_write;
  std::optional<double> cache_write_1h;  // For an hour's cache; by default twice `input`.
  std::optional<double> web_search;      // For a thousand searches; by default 10.
  MODRAIL_FIELDS(ModelPrice, input, output, cache_read, cache_write, cache_write_1h, web_search)

  double CostOf(const Usage& usage) const;
};

using PriceTable = std::map<std::string, ModelPrice>;  // By "PROVIDER/NAME".

// The price of `model`, or else of its name without a final date; null if there is neither. It
// points into `prices`.
const ModelPrice* FindPrice(const PriceTable& prices, const std::string& model);

// A type of subagent.
struct AgentDefinition {
  std::string name;
  // When to use it. Without one it is for mods, and not offered to models.
  std::string description;
  std::optional<std::string> prompt;
  // A role, "PROVIDER/NAME", an alias such as "haiku", or "inherit". Anything else means the role
  // "subagent", and failing that the parent's model.
  std::optional<std::string> model;
  std::optional<std::string> effort;
  // Names, or prefixes followed by `*`. It never gets a tool that its parent lacks.
  std::optional<std::vector<std::string>> tools;
  std::vector<std::string> disallowed_tools;
  std::optional<std::int64_t> max_turns;
  // For one that judges events: so that no limit switches the guard off, only its own turns bound
  // it, and it has its tools whatever its parent has. Give it none that starts agents.
  bool guards = false;
  // Where it was defined: "built-in", "userSettings", "projectSettings" or "policySettings".
  // Without one it is a mod's or a plugin's.
  std::optional<std::string> source;
  // Each one works in a git worktree of its own, which the mod `Agents()` makes.
  std::optional<bool> has_worktree;
  std::optional<bool> background;  // As if each call of a script's type asked for that.
  MODRAIL_FIELDS(AgentDefinition, name, description, prompt, model, effort, tools, disallowed_tools,
                 max_turns, guards, source, has_worktree, background)
};

struct AgentRequest {
  std::string type;
  std::string prompt;
  std::string description;           // A few words, for people.
  std::optional<std::string> model;  // These two are in the place of the type's own.
  std::optional<std::string> effort;
  std::optional<std::string> name;  // By which messages reach it, as by its id.
  std::optional<std::string> cwd;   // In the place of its parent's.
  // For RunAgent within a tool that serves a model: whether the model has asked not to wait. Where
  // mods are shared with subagents, they and the type may change that. If it comes out true,
  // RunAgent gives kRunning at the start, and the model is told of the end in a prompt.
  std::optional<bool> background;
  std::optional<std::string> isolation;  // As in AgentSpawn.
};

}  // namespace modrail
