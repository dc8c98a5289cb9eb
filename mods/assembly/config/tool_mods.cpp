#include "mods/assembly/config/tool_mods.hpp"

#include <absl/strings/numbers.h>

#include "modrail/base/text.hpp"
#include "mods/permissions/permissions.hpp"
#include "mods/plan_mode/plan_mode.hpp"
#include "mods/questions/questions.hpp"
#include "mods/teams/teams.hpp"
#include "mods/todos/todos.hpp"
#include "mods/web/web.hpp"

namespace modrail::mods::config {
namespace {

// An embedder's own kind counts as having no network too, if it isolates and nothing says more.
bool HasNoNetwork(const Loaded& loaded) {
  const auto kind =
      std::ranges::find(loaded.kinds, loaded.environment.substr(0, loaded.environment.find(':')),
                        &environments::Kind::name);
  return kind != loaded.kinds.end() && kind->isolates &&
         Member(loaded.environment_options, "network") != true;
}

std::string ProxyOfSandbox(const environments::SandboxSettings& sandbox) {
  if (sandbox.http_proxy_port) return Concat("http://127.0.0.1:", *sandbox.http_proxy_port);
  return sandbox.socks_proxy_port ? Concat("socks5h://127.0.0.1:", *sandbox.socks_proxy_port) : "";
}

// From the settings alone, since a replay must offer the same tools in another process.
std::optional<bool> KeepsTasksByItem(const Loaded& loaded) {
  const auto given = loaded.env.find("CLAUDE_CODE_ENABLE_TASKS");
  bool by_item = false;
  return given != loaded.env.end() && absl::SimpleAtob(given->second, &by_item)
             ? std::optional(by_item)
             : std::nullopt;
}

// Whoever bypasses permissions without a terminal expects the run not to wait, unless they say so.
questions::Answerer AnswererOf(const Loaded& loaded) {
  const bool never_waits =
      loaded.policy.mode == rules::Mode::kBypassPermissions && loaded.flags.on_ask != "suspend";
  return never_waits ? questions::Answerer::kAtTerminal : questions::Answerer::kAnyone;
}

}  // namespace

std::vector<Mod> ToolMods(const Loaded& loaded) {
  if (!loaded.flags.outer_agent.is_null()) return {};
  const rules::Policy& policy = loaded.policy;
  const bool may_ask = !policy.denies_asks && policy.mode != rules::Mode::kDontAsk;
  return {web::MakeMod({.policy = policy,
                        .policy_of = std::bind_front(permissions::PolicyInForce, policy),
                        .env = loaded.env,
                        .sandbox_proxy = ProxyOfSandbox(loaded.sandbox),
                        .is_cut_off = HasNoNetwork(loaded),
                        .has_reader = loaded.roles.contains("fetch")}),
          todos::MakeMod(KeepsTasksByItem(loaded)), teams::MakeMod(),
          questions::MakeMod(may_ask ? AnswererOf(loaded) : questions::Answerer::kNobody),
          plan_mode::MakeMod({may_ask, policy.mode == rules::Mode::kPlan})};
}

}  // namespace modrail::mods::config
