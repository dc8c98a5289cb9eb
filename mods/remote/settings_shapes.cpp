// The events on the settings and the MCP servers.

#include "mods/common/names.hpp"
#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {
namespace {

// For a host event whose value a script sees as `Show` gives it.
template <Json (*Show)(const Json&), Json (*Take)(const Json&)>
Shape ValueShape(Json (*show)(const Passage&) = ShowHostEvent) {
  return {show, nullptr,
          [](const Passage&, const Json& answer) {
            return answer.contains("deny") ? answer
                                           : Json{{"value", Show(Member(answer, "value"))}};
          },
          [](const Passage&, Json answer) {
            if (answer.contains("value")) answer["value"] = Take(answer["value"]);
            return answer;
          }};
}

Json AsItIs(const Json& value) { return value; }

Json TakeRows(const Json& shown) {
  Json rows = InSnakeCase(shown);
  for (Json& row : rows) row["provider"] = StringMember(Member(row, "provider"), "plugin");
  return ToJson(FromJson<std::vector<ConfigRow>>(rows).value());
}

Json TakeMcpResult(const Json& shown) {
  ToolResult result = ResultFrom(Member(shown, "content"));
  result.is_error = Member(shown, "isError") == true;
  if (shown.contains("structuredContent")) result.structured = shown["structuredContent"];
  return ToJson(result);
}

Json ShowMcpCall(const Passage& passage) {
  Json shown = ShowHostEvent(passage);
  shown.erase("runs");
  shown.emplace("args", Json::object());
  return shown;
}

Json ShowRowEvent(const Passage& passage) {
  Json shown = ShowHostEvent(passage);
  shown["provider"] = ShowProvider(shown.value("provider", "engine"));
  return shown;
}

Json ShowChangeOfRow(const Passage& passage) {
  Json shown = ShowRowEvent(passage);
  shown["origin"] = {{"kind", "plugin"}, {"name", passage.fields()["origin"]}};
  if (passage.fields()["origin"] == kCommandsMod) shown["origin"] = {{"kind", "composer"}};
  return shown;
}

Shape RowDescriptionShape() {
  return {ShowRowEvent, nullptr,
          [](const Passage&, const Json& answer) {
            return answer.contains("deny") ? answer : InCamelCase(answer["value"]);
          },
          [](const Passage&, Json answer) {
            if (answer.contains("deny")) return answer;
            return Json{{"value", ToJson(FromJson<RowDescription>(InSnakeCase(answer)).value())}};
          }};
}

}  // namespace

Json ShowRows(const Json& rows) {
  Json shown = Json::array();
  for (Json row : InCamelCase(rows)) {
    if (Extract(row, "isHidden") == true) continue;
    row["provider"] = ShowProvider(StringMember(row, "provider"));
    row.emplace("value", "");
    shown.push_back(std::move(row));
  }
  return shown;
}

Json ShowMcpResult(const Json& value) {
  const ToolResult result = FromJson<ToolResult>(value).value();
  Json shown{{"content", Json::array()}, {"isError", result.is_error}};
  // The record holds the server's own blocks, unless it had a structured answer.
  if (result.structured.is_array()) {
    shown["content"] = result.structured;
    return shown;
  }
  if (!result.structured.is_null()) shown["structuredContent"] = result.structured;
  for (const Content& part : result.content) {
    if (const auto* image = std::get_if<Image>(&part)) {
      shown["content"].push_back(
          {{"type", "image"}, {"data", image->data}, {"mimeType", image->media_type}});
    } else if (const auto* text = std::get_if<Text>(&part)) {
      shown["content"].push_back({{"type", "text"}, {"text", text->text}});
    }
  }
  return shown;
}

Shapes SettingsShapes() {
  return {{SettingsRead::kName, ValueShape<AsItIs, AsItIs>()},
          {ConfigList::kName, ValueShape<ShowRows, TakeRows>()},
          {ConfigSet::kName, ValueShape<AsItIs, AsItIs>(ShowChangeOfRow)},
          {ConfigDescribe::kName, RowDescriptionShape()},
          {McpCall::kName, ValueShape<ShowMcpResult, TakeMcpResult>(ShowMcpCall)}};
}

}  // namespace modrail::mods::remote
