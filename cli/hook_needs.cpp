#include "cli/hook_needs.hpp"

#include "cli/project.hpp"
#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

// An event of Claude Code's, and what a firing raises for it beside the classic event.
struct Served {
  std::string event;
  std::vector<std::string_view> also;
};

const std::vector<Served>& ServedEvents() {
  static const std::vector<Served> served{
      {"SessionStart"},
      {"UserPromptSubmit", {PromptSubmit::kName, TurnStart::kName}},
      {"PreToolUse", {ToolCall::kName, ToolCheck::kName, ToolRun::kName}},
      {"PermissionRequest"},
      {"PermissionDenied"},
      {"PostToolUse", {ToolOutput::kName}},
      {"PostToolUseFailure", {ToolOutput::kName}},
      {"PostToolBatch"},
      {"SubagentStart"},
      {"SubagentStop"},
      {"PreCompact"},
      {"PostCompact"},
      {"Stop", {TurnComplete::kName}},
      {"StopFailure"},
      {"Notification"},
      {"UserPromptExpansion"},
      {"CwdChanged"},
      {"InstructionsLoaded"},
      {"TaskCreated"},
      {"TaskCompleted"},
      {"SessionEnd", {SessionClose::kName}}};
  return served;
}

bool Hears(const Listener& listener, std::string_view event) {
  const std::string_view pattern = listener.pattern;
  return pattern.ends_with('*') ? event.starts_with(pattern.substr(0, pattern.size() - 1))
                                : event == pattern;
}

bool IsServedBy(const Listener& listener, const Served& served) {
  return Hears(listener, "classic." + served.event) ||
         std::ranges::any_of(served.also, std::bind_front(Hears, std::cref(listener)));
}

std::optional<std::string> WhyUnserved(const Listener& listener) {
  if (listener.flaw) return listener.flaw;
  if (Hears(listener, SessionOpen::kName) ||
      std::ranges::any_of(ServedEvents(), std::bind_front(IsServedBy, std::cref(listener))))
    return std::nullopt;
  const bool of_the_host = std::ranges::any_of(DescribeEvents(), [&](const auto& event) {
    return event.of_the_host && Hears(listener, event.name);
  });
  return of_the_host ? "hears only what other mods ask for, and nothing that Claude Code does"
                     : "is never raised by a hook of Claude Code's";
}

HookNeeds NeedsOf(const std::vector<Listener>& listeners) {
  HookNeeds needs;
  for (const Served& served : ServedEvents()) {
    if (std::ranges::any_of(listeners, [&](const auto& each) { return IsServedBy(each, served); }))
      needs.events.push_back(served.event);
  }
  for (const Listener& listener : listeners) {
    // Every firing raises it, so it needs an entry only if there is no other.
    if (needs.events.empty() && Hears(listener, SessionOpen::kName))
      needs.events.emplace_back("SessionStart");
    if (const auto why = WhyUnserved(listener))
      needs.unserved.push_back(Concat(listener.owner, ": ", listener.description, " ", *why));
  }
  return needs;
}

// It keeps the mods' own handlers of session.start from doing their work here.
Mod Silencer() {
  return {"hook install", [](Registrar& on, const Json&) {
            on.Event<SessionOpen>([](const SessionOpen&) { return std::optional(Observed()); });
          }};
}

bool HasRules(const mods::Configuration& configuration) {
  return std::ranges::any_of(configuration.Active(), [](const mods::ActiveEntry& entry) {
    return entry.kind == "deny" || entry.kind == "ask" || entry.kind == "allow";
  });
}

}  // namespace

Task<Result<HookNeeds>> NeedsOfHook(const Arguments& arguments, std::filesystem::path root) {
  mods::ConfigurationFlags flags = Override({}, arguments).flags;
  flags.outer_agent = Json::object();
  const mods::Configuration configuration = LoadConfiguration(root, flags);
  BOOST_OUTCOME_CO_TRY(std::vector<Mod> mods, configuration.Mods(/*trusted=*/true));
  std::set<std::string> builtin{Silencer().name};
  for (const Mod& mod : std::span(mods).subspan(configuration.mod_files().size()))
    builtin.insert(mod.name);
  BOOST_OUTCOME_CO_TRY(const auto store, OpenSqliteStore(":memory:"));
  const Runner runner(co_await asio::this_coro::executor,
                      {store, {Silencer()}, WithLinkedMods(arguments, std::move(mods))});
  BOOST_OUTCOME_CO_TRY(Session session,
                       co_await runner.Open({.settings = {.root = root, .external = true}}));
  std::vector<Listener> listeners = session.Listeners();
  (void)co_await session.Close();
  std::erase_if(listeners, [&](const Listener& each) { return builtin.contains(each.owner); });
  if (HasRules(configuration) || flags.permission_mode)
    listeners.push_back({.pattern = std::string(ToolCheck::kName)});
  co_return NeedsOf(listeners);
}

}  // namespace modrail::cli
