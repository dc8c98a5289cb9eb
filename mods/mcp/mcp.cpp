#include "mods/mcp/mcp.hpp"

#include <set>

#include <re2/re2.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/mcp/client.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kNameLengthMax = 64;
constexpr std::size_t kResultTextBytesMax =
    4'000'000;  // What reaches the model is bounded by the context's budget.
constexpr std::size_t kImageBase64BytesMax = 5'000'000;

std::string WithDigest(const std::string& name, const std::string& of) {
  return name.substr(0, kNameLengthMax - 9) + "_" + ShortDigest({of}).substr(0, 8);
}

Content ContentOf(const Json& item) {
  static const RE2 shown_image("image/(png|jpeg|gif|webp)");
  const std::string& type = StringMember(item, "type");
  const Json& resource = type == "resource" ? Member(item, "resource") : item;
  const std::string& media_type = StringMember(resource, "mimeType");
  const std::string& data = StringMember(resource, type == "resource" ? "blob" : "data");
  if (Member(resource, "text").is_string()) return Text{resource["text"]};
  if (RE2::FullMatch(media_type, shown_image) && !data.empty() &&
      data.size() <= kImageBase64BytesMax)
    return Image{media_type, data};
  if (type == "resource_link")
    return Text{
        Concat("[Resource ", StringMember(item, "name"), ": ", StringMember(item, "uri"), "]")};
  return Text{
      Concat("[Left out: ", type, " ", media_type, " ", StringMember(resource, "uri"), "]")};
}

Task<ToolResult> Call(const std::shared_ptr<Client>& client, const Json& tool, Host&,
                      const ToolInvocation& call) {
  const Server& server = client->server();
  const Result<Json> answer = co_await client->CallTool(tool, call.input);
  ToolResult result =
      answer
          ? ResultOf(answer.value())
          : ToolResult::Failure(Concat("MCP server ", server.name, ": ", answer.error().message));
  result.content_origin = server.content_origin;
  co_return result;
}

class Connections {
 public:
  explicit Connections(const std::vector<Server>& servers) : lists_(servers.size()) {
    for (const Server& server : servers) clients_.push_back(std::make_shared<Client>(server));
  }

  // Lists the tools of all servers at an opening, and later those of a server that changed them.
  template <class E>
  Task<typename E::Answer> Refresh(Host& host, const E& event, Next<E> next) {
    const auto look = [this]() -> Task<Result<Json>> {
      Json changed = Json::array();
      for (const auto& client : clients_)
        changed.push_back(std::is_same_v<E, SessionOpen> || client->tools_changed());
      co_return changed;
    };
    const Json changed =
        (co_await host.Perform({"mcp.changes", clients_.size(), true, look})).value();
    std::vector<std::optional<Result<Json>>> listed(clients_.size());
    std::vector<Task<>> tasks;
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      if (changed.at(i) != true) continue;
      const Effect list{"mcp.tools", clients_[i]->server().name, true,
                        std::bind_front(&Client::ListTools, clients_[i])};
      tasks.push_back(StoreResult(host.Perform(list), listed[i]));
    }
    if (tasks.empty()) co_return co_await next(event);
    co_await WhenAll(std::move(tasks));
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      const Server& server = clients_[i]->server();
      if (listed[i] && *listed[i]) lists_[i] = listed[i]->value();
      if (listed[i] && !*listed[i]) {
        host.ReportFailure(E::kName,
                           Concat("the MCP server ", server.name, " in ", server.file,
                                  " gives no tools: ", listed[i]->error().message),
                           false);
      }
    }
    host.SetTools(Tools()).value();
    co_return co_await next(event);
  }

  Task<Observed> End(Host&, const SessionClose& event, Next<SessionClose> next) {
    const Observed answer = co_await next(event);
    std::vector<Task<>> tasks;
    tasks.reserve(clients_.size());
    for (const auto& client : clients_) tasks.push_back(client->Close());
    co_await WhenAll(std::move(tasks));
    co_return answer;
  }

 private:
  // A server's hints are its own claims, so no tool counts as read-only or as safe to repeat.
  std::vector<Tool> Tools() const {
    std::vector<Tool> tools;
    std::set<std::string> names;
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      const std::string& server = clients_[i]->server().name;
      for (const Json& tool : lists_[i]) {
        std::string name = ToolName(server, tool["name"]);
        if (names.contains(name))
          name = WithDigest(name, Concat(server, "/", StringMember(tool, "name")));
        if (!names.insert(name).second) continue;
        Json schema =
            Member(tool, "inputSchema").is_object() ? tool["inputSchema"] : Json::object();
        schema["type"] = "object";
        tools.push_back({.name = name,
                         .description = StringMember(tool, "description"),
                         .input_schema = std::move(schema),
                         .run = std::bind_front(Call, clients_[i], tool),
                         .checks_own_input = true});
      }
    }
    return tools;
  }

  std::vector<std::shared_ptr<Client>> clients_;
  std::vector<Json> lists_;
};

}  // namespace

std::string ToolName(const std::string& server, const std::string& tool) {
  return FittedName(Concat("mcp__", server, "__", tool));
}

std::string FittedName(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  return name.size() <= kNameLengthMax ? name : WithDigest(name, name);
}

ToolResult ResultOf(const Json& answer) {
  ToolResult result{.is_error = Member(answer, "isError") == true};
  for (const Json& item : Member(answer, "content")) result.content.push_back(ContentOf(item));
  const Json& structured = Member(answer, "structuredContent");
  if (result.content.empty() && !structured.is_null())
    result.content.emplace_back(Text{DumpJson(structured)});
  if (const std::string text = result.text(); text.size() > kResultTextBytesMax) {
    BoundedText bounded(kResultTextBytesMax);
    bounded.Append(text);
    std::erase_if(result.content,
                  [](const Content& part) { return std::holds_alternative<Text>(part); });
    result.content.insert(result.content.begin(), Text{bounded.Text()});
  }
  result.structured = structured.is_null() ? Member(answer, "content") : structured;
  return result;
}

Mod MakeMod(std::vector<Server> servers) {
  return {"mcp", [servers = std::move(servers)](Registrar& on, const Json&) {
            if (servers.empty()) return;
            const auto all = std::make_shared<Connections>(servers);
            on.Event<SessionOpen>(std::bind_front(&Connections::Refresh<SessionOpen>, all));
            on.Event<PromptSubmit>(std::bind_front(&Connections::Refresh<PromptSubmit>, all));
            on.Event<PostToolBatch>(std::bind_front(&Connections::Refresh<PostToolBatch>, all));
            on.Event<SessionClose>(std::bind_front(&Connections::End, all));
          }};
}

}  // namespace modrail::mods::mcp
