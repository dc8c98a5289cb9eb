#include "mods/mcp/resources.hpp"

#include <absl/strings/escaping.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/mcp/elicitation.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::mcp {
namespace {

using Holders = std::vector<std::shared_ptr<Connection>>;

std::string NamesOfHolders(const Holders& holders) {
  std::string names;
  for (const auto& each : holders) names += (names.empty() ? "" : ", ") + each->server().name;
  return names;
}

ToolResult NoSuchHolder(const Holders& holders, const std::string& name) {
  return ToolResult::Failure(Concat("No MCP server called \"", name,
                                    "\" has resources. These do: ", NamesOfHolders(holders)));
}

// A line of JSON for each resource, and for each pattern of addresses.
Task<Result<Json>> ResourceLines(Connection& holder) {
  std::string lines;
  for (const auto& [method, key] : {std::pair{"resources/list", "resources"},
                                    {"resources/templates/list", "resourceTemplates"}}) {
    BOOST_OUTCOME_CO_TRY(const Json listed, co_await holder.client().List(method, key));
    for (const Json& resource : listed) {
      Json shown{{"server", holder.server().name}};
      for (const char* field : {"uri", "uriTemplate", "name", "description", "mimeType"}) {
        if (resource.contains(field)) shown[field] = resource[field];
      }
      lines += DumpJson(shown) + "\n";
    }
  }
  if (lines.empty()) lines = Concat("The server ", holder.server().name, " lists no resources.\n");
  co_return Json{{"content", Json::array({{{"type", "text"}, {"text", std::move(lines)}}})}};
}

Task<ToolResult> ListResources(const Holders& holders, Host&, const ToolInvocation& call) {
  const std::string& wanted = StringMember(call.input, "server");
  ToolResult all{.is_error = true};
  for (const auto& holder : holders) {
    if (!wanted.empty() && holder->server().name != wanted) continue;
    ToolResult one = ResultFrom(holder->server(), co_await ResourceLines(*holder));
    std::ranges::move(one.content, std::back_inserter(all.content));
    all.is_error = all.is_error && one.is_error;
    if (all.content_origin != kExternalOrigin) all.content_origin = one.content_origin;
  }
  co_return all.content.empty() ? NoSuchHolder(holders, wanted) : all;
}

// Some servers send even a text as a blob.
Json Decoded(Json resource) {
  static const RE2 textual(R"((?i)(text/[^;]*|application/([^;]*\+)?(json|xml|yaml))(;.*)?)");
  if (std::string text; Member(resource, "blob").is_string() &&
                        RE2::FullMatch(StringMember(resource, "mimeType"), textual) &&
                        absl::Base64Unescape(StringMember(resource, "blob"), &text)) {
    resource.erase("blob");
    resource["text"] = ValidUtf8(std::move(text));
  }
  return resource;
}

Task<ToolResult> ReadResource(const Holders& holders, Host& host, const ToolInvocation& call) {
  const std::string& wanted = StringMember(call.input, "server");
  const auto holder =
      std::ranges::find(holders, wanted, [](const auto& each) { return each->server().name; });
  if (holder == holders.end()) co_return NoSuchHolder(holders, wanted);
  const Questions questions(host, wanted);
  Result<Json> answer = co_await (*holder)->client().Fetch(
      "resources/read", {{"uri", call.input["uri"]}}, questions.asker());
  if (answer) {
    Json content = Json::array();
    for (const Json& each : Member(answer.value(), "contents"))
      content.push_back({{"type", "resource"}, {"resource", Decoded(each)}});
    answer = Json{{"content", std::move(content)}};
  }
  ToolResult result = ResultFrom((*holder)->server(), answer);
  questions.AddNotes(result);
  co_return result;
}

}  // namespace

std::vector<Tool> ResourceTools(const SessionInfo& session, const Holders& connections,
                                const std::vector<Listing>& lists) {
  Holders holders;
  for (std::size_t i = 0; i < connections.size(); ++i) {
    // An agent that is kept from all tools of a server is kept from its resources too.
    if (lists[i].has_resources &&
        !session.roster->Disallows(rules::ToolName(connections[i]->server().name, "-")))
      holders.push_back(connections[i]);
  }
  if (holders.empty()) return {};
  return {
      {.name = "ListMcpResourcesTool",
       .description = "Lists the resources, such as documents and records, of one MCP server "
                      "or of all. These servers have some: " +
                      NamesOfHolders(holders),
       .input_schema = R"({"type": "object", "properties": {"server": {"type": "string"}}})"_json,
       .read_only = true,
       .run = std::bind_front(ListResources, holders)},
      {.name = "ReadMcpResourceTool",
       .description = "Reads a resource of an MCP server. Its uri may come from "
                      "ListMcpResourcesTool, from a uriTemplate there, or from a tool's result.",
       .input_schema = R"({"type": "object", "required": ["server", "uri"], "properties": {
               "server": {"type": "string"}, "uri": {"type": "string"}}})"_json,
       .read_only = true,
       .run = std::bind_front(ReadResource, holders)}};
}

}  // namespace modrail::mods::mcp
