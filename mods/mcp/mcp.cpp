#include "mods/mcp/mcp.hpp"

#include <set>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/mcp/client.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kWholeNameLengthMax = 240;  // Leaves room for a digest.
constexpr std::size_t kServerInstructionsBytesMax = 16 * 1024;
// The mod's state: the digests of the instructions that the model has been given.
constexpr const char* kToldKey = "told";

// What a server offers: the value of the effect "mcp.tools".
struct Listing {
  Json tools;
  std::string instructions;
  // Release 0.1 recorded the tools alone. Its sessions replay with the names that it gave them, and
  // without the approvals that it did not ask for.
  bool is_bare = false;

  static Listing From(const Json& value) {
    if (value.is_array()) return {value, "", true};
    return {Member(value, "tools"), StringMember(value, "instructions")};
  }
};

Task<Result<Json>> List(const std::shared_ptr<Client>& client) {
  BOOST_OUTCOME_CO_TRY(Json tools, co_await client->ListTools());
  co_return Json{{"tools", std::move(tools)},
                 {"instructions", Abbreviate(client->instructions(), kServerInstructionsBytesMax)}};
}

Task<ToolResult> Call(const std::shared_ptr<Client>& client, const Json& tool, Host&,
                      const ToolInvocation& call) {
  const Server& server = client->server();
  const Result<Json> answer = co_await client->CallTool(tool, call.input);
  ToolResult result =
      answer
          ? ResultOfMcpCall(answer.value())
          : ToolResult::Failure(Concat("MCP server ", server.name, ": ", answer.error().message));
  result.content_origin = server.content_origin;
  co_return result;
}

// A server's hints are its own claims, so no tool counts as read-only or as safe to repeat.
Tool ToolOf(std::string name, const std::shared_ptr<Client>& client, const Json& listed) {
  Json schema = Member(listed, "inputSchema").is_object() ? listed["inputSchema"] : Json::object();
  schema["type"] = "object";
  return {.name = std::move(name),
          .description = StringMember(listed, "description"),
          .input_schema = std::move(schema),
          .run = std::bind_front(Call, client, listed),
          .checks_own_input = true};
}

class Connections {
 public:
  explicit Connections(const std::vector<Server>& servers) : lists_(servers.size()) {
    for (const Server& server : servers) clients_.push_back(std::make_shared<Client>(server));
  }

  // Lists the tools of all servers at an opening, and later those of a server that changed them.
  template <class E>
  Task<typename E::Answer> Refresh(Host& host, const E& event, Next<E> next) {
    if constexpr (std::is_same_v<E, SessionOpen>) {
      for (const auto& client : clients_) client->PrepareCommand(host);
    }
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
                        std::bind_front(List, clients_[i])};
      tasks.push_back(StoreResult(host.Perform(list), listed[i]));
    }
    if (tasks.empty()) co_return co_await next(event);
    co_await WhenAll(std::move(tasks));
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      const Server& server = clients_[i]->server();
      if (listed[i] && *listed[i]) lists_[i] = Listing::From(listed[i]->value());
      if (listed[i] && !*listed[i]) {
        host.ReportFailure(E::kName,
                           Concat("the MCP server ", server.name, " in ", server.file,
                                  " gives no tools: ", listed[i]->error().message),
                           false);
      }
    }
    host.SetTools(NameTools(host, E::kName)).value();
    co_return co_await next(event);
  }

  Task<PromptCompose::Answer> Compose(Host& host, const PromptCompose& event,
                                      Next<PromptCompose> next) const {
    PromptCompose::Answer answer = co_await next(event);
    co_await Tell(host, Json::array(), answer.sections);
    co_return answer;
  }

  // The system prompt is composed once, and a server may have come up or changed since.
  Task<PromptSubmit::Answer> Submit(Host& host, const PromptSubmit& event,
                                    Next<PromptSubmit> next) {
    PromptSubmit::Answer answer = co_await Refresh(host, event, std::move(next));
    const auto is_silent = [](const Listing& list) { return list.instructions.empty(); };
    if (answer.drop || std::ranges::all_of(lists_, is_silent)) co_return answer;
    co_await Tell(host, (co_await host.GetState(kToldKey)).value().value, answer.context);
    co_return answer;
  }

  Task<ToolCheck::Answer> Check(Host&, const ToolCheck& call, Next<ToolCheck> next) const {
    const ToolCheck::Answer beneath = co_await next(call);
    const bool asks = beneath.decision == Decision::kAsk;
    if (!need_a_person_.contains(call.tool) || (!asks && beneath.decision != Decision::kAllow))
      co_return beneath;
    co_return ToolCheck::Ask(
        Concat(asks && beneath.reason ? *beneath.reason + ", and " : "", kNeedsPerson));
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
  // Adds the instructions that are not among those `told` to `texts`.
  Task<> Tell(Host& host, Json told, std::vector<std::string>& texts) const {
    const std::size_t before = texts.size();
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      std::string text = Concat("The MCP server ", clients_[i]->server().name,
                                " says this about its tools:\n\n", lists_[i].instructions);
      const std::string digest = ShortDigest({text});
      if (lists_[i].instructions.empty() || std::count(told.begin(), told.end(), digest) != 0)
        continue;
      told.push_back(digest);
      texts.push_back(std::move(text));
    }
    if (texts.size() > before) (co_await host.SetState(kToldKey, std::move(told))).value();
  }

  std::vector<Tool> NameTools(Host& host, std::string_view event) {
    std::vector<Tool> tools;
    std::set<std::string> names;
    need_a_person_.clear();
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      const std::string& server = clients_[i]->server().name;
      const bool fits = lists_[i].is_bare;
      for (const Json& tool : lists_[i].tools) {
        std::string name = rules::ToolName(server, tool["name"]);
        if (fits) name = rules::FittedName(name);
        if (name.size() > kWholeNameLengthMax) {
          host.ReportFailure(
              event,
              Concat("the tool ", Abbreviate(name, 80), " is left out, as its name is longer than ",
                     kWholeNameLengthMax, " characters"),
              false);
          continue;
        }
        if (names.contains(name))
          name = rules::WithDigest(name, Concat(server, "/", StringMember(tool, "name")),
                                   fits ? rules::kFittedNameLengthMax : name.size() + 9);
        if (!names.insert(name).second) continue;
        if (!fits && Member(Member(tool, "_meta"), "anthropic/requiresUserInteraction") == true)
          need_a_person_.insert(name);
        tools.push_back(ToolOf(std::move(name), clients_[i], tool));
      }
    }
    return tools;
  }

  std::vector<std::shared_ptr<Client>> clients_;
  std::vector<Listing> lists_;
  std::set<std::string> need_a_person_;
};

}  // namespace

Mod MakeMod(std::vector<Server> servers) {
  return {"mcp", [servers = std::move(servers)](Registrar& on, const Json&) {
            if (servers.empty()) return;
            const auto all = std::make_shared<Connections>(servers);
            on.Event<SessionOpen>(std::bind_front(&Connections::Refresh<SessionOpen>, all));
            on.Event<PromptSubmit>(std::bind_front(&Connections::Submit, all));
            on.Event<PromptCompose>(std::bind_front(&Connections::Compose, all));
            on.Event<ToolCheck>(std::bind_front(&Connections::Check, all));
            on.Event<PostToolBatch>(std::bind_front(&Connections::Refresh<PostToolBatch>, all));
            on.Event<SessionClose>(std::bind_front(&Connections::End, all));
          }};
}

}  // namespace modrail::mods::mcp
