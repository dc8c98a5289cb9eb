#include "engine/src/loop/offering.hpp"

#include "engine/src/session/attachments.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

Task<std::string> WordsForTool(kernel::Scope scope, const RegisteredTool& registered) {
  const Tool& tool = registered.tool;
  PromptNotes& notes = WiringOf(scope).prompt;
  const std::pair key{tool.name, tool.description};
  if (notes.descriptions.contains(key)) co_return notes.descriptions.at(key);
  ToolDescribe event{tool.name, tool.description, registered.identity->mod};
  if (tool.is_deferred) event.is_deferred = true;
  const ToolDescribe::Answer answer =
      co_await AskForWording(scope.Extended("/describe:" + tool.name), std::move(event));
  if (answer.is_deferred) notes.deferrals[tool.name] = *answer.is_deferred;
  notes.descriptions[key] = answer.description;
  co_return answer.description;
}

// A handler of tool.call or tool.run serves it.
void AddListedTool(const kernel::Scope& scope, const std::string& mod,
                   const ToolDefinition& listed) {
  Tool tool{.name = listed.name,
            .description = listed.description,
            .run = [mod](Host&, const ToolInvocation&) -> Task<ToolResult> {
              co_return ToolResult::Failure(
                  Concat("The mod ", mod, " listed this tool, but did not answer."));
            }};
  if (!listed.input_schema.is_null()) tool.input_schema = listed.input_schema;
  if (const Result<void> added = WiringOf(scope).AddTool(mod, std::move(tool)); !added) {
    Leg::Of(scope).Warn(scope.Extended(Concat("/listed:", Abbreviate(listed.name, 64))),
                        Concat(mod, " is refused a tool: ", added.error().message));
    return;
  }
  WiringOf(scope).listed_tools.push_back(listed.name);
}

// What the handlers leave out is gone for the model, and what they add is a tool. If they refuse,
// their last answer stands.
Task<> AskForPool(kernel::Scope scope) {
  Wiring& wiring = WiringOf(scope);
  std::vector<ToolDefinition> given = wiring.ToolDefinitions();
  std::erase_if(given, [&](const ToolDefinition& tool) {
    return std::ranges::count(wiring.listed_tools, tool.name) != 0;
  });
  const auto raised =
      co_await kernel::Ask(scope, ToolList{std::string(kernel::kEngine)}, ToolList::Answer{given});
  if (!raised.answer.value) co_return;
  for (const std::string& name : std::exchange(wiring.listed_tools, {})) wiring.tools.erase(name);
  wiring.unlisted_tools.clear();
  for (const ToolDefinition& tool : given) wiring.unlisted_tools.insert(tool.name);
  for (const ToolDefinition& tool : *raised.answer.value) {
    if (wiring.unlisted_tools.erase(tool.name) == 0 && !wiring.FindTool(tool.name))
      AddListedTool(scope, AnsweredBy(raised.trace), tool);
  }
}

// Whoever keeps those back then knows whether the means to load them is offered. Gives the place of
// the first.
std::size_t PutDeferredLast(const Wiring& wiring, std::vector<ToolDefinition>& tools) {
  std::vector<ToolDefinition> shown;
  std::vector<ToolDefinition> deferred;
  for (ToolDefinition& tool : tools) {
    const auto wish = wiring.prompt.deferrals.find(tool.name);
    const bool waits = wiring.FindTool(tool.name)->tool.is_deferred ||
                       (wish != wiring.prompt.deferrals.end() && wish->second);
    (waits ? deferred : shown).push_back(std::move(tool));
  }
  tools = std::move(shown);
  std::ranges::move(deferred, std::back_inserter(tools));
  return tools.size() - deferred.size();
}

// See Tool::needs.
void DropUnserved(const Wiring& wiring, std::vector<ToolDefinition>& offered) {
  std::set<std::string> names;
  for (const ToolDefinition& tool : offered) names.insert(tool.name);
  std::erase_if(offered, [&](const ToolDefinition& each) {
    const auto found = wiring.FindTool(each.name);
    return found && !found->tool.needs.empty() && !names.contains(found->tool.needs);
  });
}

}  // namespace

bool AreToolsStale(const Leg& leg) {
  return leg.wiring().tools_changed ||
         leg.wiring().prompt.described_version != InvalidationsOf(leg.state(), ToolDescribe::kName);
}

Task<std::vector<ToolDefinition>> OfferTools(kernel::Scope scope) {
  const Leg& leg = Leg::Of(scope);
  Wiring& wiring = WiringOf(scope);
  if (leg.IsAskedFor(ToolList::kName)) co_await AskForPool(scope);
  wiring.tools_changed = false;
  std::vector<ToolDefinition> tools = wiring.ToolDefinitions();
  const std::size_t first_deferred = PutDeferredLast(wiring, tools);
  const std::int64_t version = InvalidationsOf(leg.state(), ToolDescribe::kName);
  if (std::exchange(wiring.prompt.described_version, version) != version) {
    wiring.prompt.descriptions.clear();
    wiring.prompt.deferrals.clear();
  }
  std::vector<ToolDefinition> offered;
  for (std::size_t index = 0; ToolDefinition & tool : tools) {
    const bool waits = index++ >= first_deferred;
    const auto registered = wiring.FindTool(tool.name);
    if (!registered || !leg.MayUse(registered->tool)) continue;
    const bool is_offered =
        (co_await kernel::Ask(scope.Extended("/offer:" + tool.name), ToolOffer{tool.name}))
            .answer.is_offered;
    if ((is_offered || waits) && Rewords(leg, ToolDescribe::kName))
      tool.description = co_await WordsForTool(scope, *registered);
    if (is_offered) offered.push_back(std::move(tool));
  }
  DropUnserved(wiring, offered);
  std::ranges::sort(offered, {}, &ToolDefinition::name);
  co_return offered;
}

}  // namespace modrail::engine
