#pragma once

// Claude Code's hooks, as configuration describes them, and the mod that runs them.

#include <chrono>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modrail/mod.hpp"
#include "mods/common/claude/hook_events.hpp"
#include "mods/common/names.hpp"
#include "mods/common/options.hpp"
#include "rules/rule.hpp"

namespace modrail::mods::hooks {

// The type of subagent that `agent` hooks run.
inline constexpr const char* kJudgeAgent = "hook";

struct Hook {
  const HookEvent* event;
  NameMatcher matcher;
  std::string file;
  std::string agent_type;  // If it comes from a subagent's file, and holds there alone.
  std::string identity;    // Names its runs in the log, so it never changes.
  std::string action;      // The same without its `if`. Hooks that share it run once for one event.
  std::string type;
  std::optional<rules::Rule> condition;
  std::chrono::milliseconds timeout{};
  OnFailure on_failure = OnFailure::kAllow;

  std::string command;
  std::optional<std::vector<std::string>> arguments;  // The whole argv, in the exec form.
  Variables environment;        // For an http hook, the variables that its headers may use.
  bool in_environment = false;  // Where the tools act, and not with the runner.
  bool in_background = false;
  std::string spared_because;  // If it is set, a backtest does not run it, and says so.
  bool rewakes = false;
  std::string url;
  Variables headers;
  std::string tool;
  Json input;
  std::string prompt;
  std::string model;
  bool continues_on_block = false;
  bool is_of_skill = false;  // If so, it holds once the skill or command in `file` has been used.

  bool asks_model() const { return type == "prompt" || type == "agent"; }
  // What it runs, for messages.
  std::string Label() const;
};

struct Setup {
  std::vector<Hook> hooks;  // In the order in which their answers combine.
  Variables environment;
  std::filesystem::path root;  // Of the project whose hooks these are.
  std::filesystem::path home;
  std::filesystem::path cache;
  std::string mode;  // The permission mode that the session starts in.
  std::set<std::string> roles;
  std::string main_agent;  // The type of agent that the session at the top runs as, if any.
};

Mod MakeMod(Setup setup);

}  // namespace modrail::mods::hooks
