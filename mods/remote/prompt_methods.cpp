// The methods on the system prompt, the settings and the MCP servers.

#include "mods/common/row_finder.hpp"
#include "mods/remote/method.hpp"

namespace modrail::mods::remote {
namespace {

// A mod with a screen does this at every change, so what only a screen would use goes no further.
// Nor did any of it in the first edition.
Task<Result<Json>> Invalidate(Host& host, const Surroundings&, Json event) {
  // The tools are listed again whenever they are described again.
  if (event == ToolList::kName) event = ToolDescribe::kName;
  if (host.session().edition >= 2 &&
      (event == PromptCompose::kName || event == PromptSectionText::kName ||
       event == ToolDescribe::kName || event == PromptAttachment::kName)) {
    BOOST_OUTCOME_CO_TRY(co_await host.Request(UiInvalidate{.event = event}));
  }
  co_return Json();
}

void AdaptComposition(Json& fields, const Surroundings& surroundings) {
  if (fields.contains("model")) fields["model"] = surroundings.ModelFor(fields["model"]);
  if (const Json style = Extract(fields, "output_style"); !style.is_null())
    fields["output_style"] = InSnakeCase(style);
}

// It is rejected only for a key that is no row's.
Task<Result<Json>> SetRow(Host& host, const Surroundings&, Json change) {
  if (!Member(change, "key").is_string() || Member(change, "value").is_null())
    throw std::invalid_argument("it needs {key, value}");
  ConfigSet event{.key = change["key"], .value = change["value"]};
  // With a second host call, the order of several of these at once would depend on chance.
  const auto finder = host.session().Shared<RowFinder>();
  if (const auto row = finder->find ? finder->find(event.key) : std::nullopt) {
    event.previous = row->value;
    event.provider = row->provider;
  }
  const Result<Json> written = co_await host.Request(std::move(event));
  if (written) co_return Json{{"value", written.value()}};
  if (written.error().code == ErrorCode::kNotFound) co_return written.error();
  co_return Json{{"deny", written.error().message}};
}

Result<Json> ShowSettings(const Json& asked, const Result<Json>& all) {
  if (!all || !Member(asked, "key").is_string()) return all;
  return Member(all.value(), StringMember(asked, "key"));
}

template <Json (*Show)(const Json&)>
Json OfValue(const Json& /*asked*/, const Json& value) {
  return Show(value);
}

Json ShowSections(const Json& sections) { return {{"sections", sections}}; }

}  // namespace

MethodTable PromptMethods() {
  return {{"ui.invalidate", {.call = Invalidate}},
          {"prompt.compose",
           {.ignored = {"prompt_model", "surfaces", "cwd", "agent_id"},
            .adapt = AdaptComposition,
            .event = PromptRender::kName,
            .show = OnSuccess<OfValue<ShowSections>>}},
          {"settings.read", {.ignored = {"key", "layers"}, .show = ShowSettings}},
          {"config.list", {.show = OnSuccess<OfValue<ShowRows>>}},
          {"config.set", {.call = SetRow}},
          {"mcp.connect", {{"server"}}},
          {"mcp.call",
           {.parameters = {"server", "tool", "args"}, .show = OnSuccess<OfValue<ShowMcpResult>>}}};
}

}  // namespace modrail::mods::remote
