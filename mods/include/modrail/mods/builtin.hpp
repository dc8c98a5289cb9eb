#pragma once

// The mods that come with modrail, and two functions that show what they send and store.
// docs/builtin-mods.md lists their options and limits. Those for hooks, rules and MCP come from
// configuration.hpp.
//
// Any thread may make a Mod. It is a value that owns its options, and it does nothing until a
// session opens with it. Options that it rejects fail that opening with kMiswired.

#include <vector>

#include "modrail/engine/inspect.hpp"
#include "modrail/mod.hpp"
#include "modrail/persistence/event_store.hpp"

namespace modrail::mods {

// Serves "anthropic/NAME" through the Messages API.
Mod Anthropic(Json options = Json::object());

// Serves "openai/NAME" through OpenAI's Responses API, or a compatible server's Chat Completions.
Mod OpenAi(Json options = Json::object());

// Serves "script/FILE": a JSON array of replies, of which a session's Nth request gets the Nth.
// With the option `replies`, that array serves every "script/NAME" instead, and the providers that
// `stands_in_for` lists.
Mod Script(Json options = Json::object());

// The tools Bash, Read, Write, Edit, Glob and Grep. They run with this process's rights.
Mod Workspace(Json options = Json::object());

// Serves `fs.*`, `process.run`, `http.fetch` and `env.get` for other mods, with this process's
// rights. The option `env` is set on top of its environment.
Mod System(Json options = Json::object());

// The base of the system prompt, and the project's AGENTS.md or CLAUDE.md.
Mod SystemPrompt();

// The tool Agent, with these types of subagent, those of other mods, and "general-purpose".
Mod Agents(std::vector<AgentDefinition> definitions = {});

// Compacts at a threshold, moves oversized results out, caps images, and adds the tool ReadResult.
Mod Context(Json options = Json::object());

// What Anthropic or OpenAi sends for `request`, without the changes that their options make; null
// for other models.
Json RequestBody(const RebuiltRequest& request);

// Anthropic, OpenAi and Script, set up from the environment.
std::vector<Mod> Providers();

// Work that sessions share, as a graph of units. See docs/plans.md.
// Put it above the mods that run hooks and judge permissions.
Mod Plans();

// The plan `name` of a principal, or else all, as an array in the form of `modrail plan --json`. It
// only reads, on any thread, and `store` must outlive the task. An unknown name is kNotFound.
Task<Result<Json>> ReadPlans(EventStore& store, std::string principal, std::string name = {});

}  // namespace modrail::mods
