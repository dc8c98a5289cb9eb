#include "mods/mcp/mcp.hpp"

#include <absl/strings/str_join.h>

#include <set>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/common/prompt_parts.hpp"
#include "mods/common/script_notes.hpp"
#include "mods/common/server_plugins.hpp"
#include "mods/mcp/elicitation.hpp"
#include "mods/mcp/logins.hpp"
#include "mods/mcp/pool.hpp"
#include "mods/mcp/prompts.hpp"
#include "mods/mcp/resources.hpp"
#include "mods/mcp/start_order.hpp"
#include "mods/mcp/tool_search.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::size_t kWholeNameLengthMax = 240;  // Leaves room for a digest.
// The mod's state: the digests of the instructions that the model has been given.
constexpr const char* kToldKey = "told";
constexpr const char* kOriginOfStarts = "engine";

Task<ToolResult> Call(const std::shared_ptr<Connection>& connection, const Json& tool, Host& host,
                      const ToolInvocation& call) {
  const Questions questions(host, connection->server().name);
  const Result<Json> answer =
      co_await connection->client().CallTool(tool, call.input, questions.asker());
  ToolResult result = ResultFrom(connection->server(), answer);
  questions.AddNotes(result);
  co_return result;
}

// The session masks the tokens that there were when it opened. Any process may have renewed them.
Task<ToolResult> MaskLogins(const std::filesystem::path& file, Host&, const ToolOutput& output,
                            Next<ToolOutput> next) {
  ToolResult result = co_await next(output);
  const auto secrets = co_await RunBlocking([&] { return SecretsOfLogins(file); });
  for (Content& part : result.content) {
    if (auto* text = std::get_if<Text>(&part)) text->text = MaskSecrets(text->text, secrets);
  }
  if (!secrets.empty()) {
    const std::string whole = DumpJson(result.structured);
    if (const std::string masked = MaskSecrets(whole, secrets); masked != whole)
      result.structured = ParseJson(masked).value();
  }
  co_return result;
}

// A server's hints are its own claims, so no tool counts as read-only or as safe to repeat.
Tool ToolOf(std::string name, const std::shared_ptr<Connection>& connection, const Json& listed) {
  Json schema = Member(listed, "inputSchema").is_object() ? listed["inputSchema"] : Json::object();
  schema["type"] = "object";
  return {.name = std::move(name),
          .description = StringMember(listed, "description"),
          .input_schema = std::move(schema),
          .run = std::bind_front(Call, connection, listed),
          .checks_own_input = true};
}

// What mods call each server: a plugin's is "plugin:PLUGIN:KEY", unless that is another's name.
std::vector<std::string> LabelsOf(const std::vector<Server>& servers) {
  std::set<std::string> taken;
  for (const Server& server : servers) taken.insert(server.name);
  std::vector<std::string> labels;
  for (const Server& server : servers) {
    std::string& label = labels.emplace_back(server.name);
    const std::string prefix = Concat("plugin_", server.plugin, "_");
    if (server.plugin.empty() || !label.starts_with(prefix)) continue;
    const std::string whole = Concat("plugin:", server.plugin, ":", label.substr(prefix.size()));
    if (taken.insert(whole).second) label = whole;
  }
  return labels;
}

McpStatus StatusOf(const std::string& label, const Result<Json>& listed) {
  if (listed) return {true, label};
  return {.reason = listed.error().code == ErrorCode::kAuthenticationFailed ? "auth" : "failed",
          .message = listed.error().message};
}

// The servers, as one agent has them.
class Connections {
 public:
  Connections(const SessionInfo& session, const std::vector<Server>& servers)
      : labels_(LabelsOf(servers)),
        lists_(servers.size()),
        statuses_(servers.size()),
        seen_(servers.size(), Connection::kVersionWhileHeld) {
    for (const Server& server : servers) {
      session.Shared<ServerPlugins>()->by_server[labels_[connections_.size()]] = server.plugin;
      const auto [connection, is_new] = session.Shared<Pool>()->Join(server);
      connections_.push_back(connection);
      if (is_new) own_.push_back(connection);
    }
  }

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    co_await EnsureOpen(host);
    co_return co_await next(event);
  }

  Task<Feedback> AfterBatch(Host& host, const PostToolBatch& batch, Next<PostToolBatch> next) {
    co_await Refresh(host, PostToolBatch::kName);
    if (co_await search_->Learn(host, batch) || search_->IsStale(host)) co_await Arrange(host);
    co_return co_await next(batch);
  }

  std::optional<ToolOffer::Answer> Offer(const ToolOffer& offer) const {
    return search_->Withholds(offer.tool) ? std::optional(ToolOffer::Answer{false}) : std::nullopt;
  }

  Task<> Assemble(Host& host, const std::string&, PromptParts& parts) const {
    std::vector<std::string> texts;
    co_await Tell(host, Json::array(), texts);
    for (std::string& text : texts) {
      // Claude Code sends them with a message, so that is where mods look for them.
      if (host.session().edition >= 2 && host.HasHandlers(PromptAttachment::kName)) {
        const PromptAttachment attachment{text, "mcp", std::string(PromptAssemble::kName)};
        text = (co_await host.Announce(attachment)).text.value_or("");
      }
      if (!text.empty()) parts.sections.push_back({"mcp_instructions", std::move(text)});
    }
  }

  Task<McpConnect::Answer> Connect(Host& host, const McpConnect& event, Next<McpConnect> next) {
    const bool is_start = event.origin == kOriginOfStarts;
    if (!is_start && !IsWithinStart(host, event.origin)) co_await EnsureOpen(host);
    const std::optional<std::size_t> index = IndexOf(WholeName(event.origin, event.server));
    if (!index) co_return co_await next(event);
    if (is_start) {
      co_await StartInOrder(host, *index);
    } else {
      co_await StartIfHeld(host, *index);
    }
    co_return McpConnect::Answer{statuses_[*index]};
  }

  Task<McpCall::Answer> NameCall(Host& host, const McpCall& event, Next<McpCall> next) {
    if (IsWithinStart(host, event.origin)) {
      co_await Publish(host, SessionOpen::kName);
    } else {
      co_await EnsureOpen(host);
    }
    McpCall call = event;
    call.runs.reset();
    if (const auto index = IndexOf(WholeName(event.origin, event.server))) {
      if (const auto found = names_.find({*index, event.tool}); found != names_.end())
        call.runs = found->second;
    }
    co_return co_await next(call);
  }

  // The system prompt is assembled once, and a server may have come up or changed since.
  Task<PromptSubmit::Answer> Submit(Host& host, const PromptSubmit& event,
                                    Next<PromptSubmit> next) {
    co_await Refresh(host, PromptSubmit::kName);
    if (search_->IsStale(host)) co_await Arrange(host);
    PromptSubmit::Answer answer = co_await next(event);
    const bool is_of_another = event.command && !prompts_.contains(event.command->name);
    // The first edition left such a prompt as it was.
    if (answer.text && !is_of_another && host.session().edition >= 2)
      answer = co_await WithServersPrompt(host, connections_, lists_, std::move(answer));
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
    if (event.goes_on == true) co_return co_await next(event);
    const Observed answer = co_await next(event);
    std::vector<Task<>> tasks;
    tasks.reserve(own_.size());
    for (const auto& connection : own_) tasks.push_back(connection->client().Close());
    co_await WhenAll(std::move(tasks));
    co_return answer;
  }

 private:
  // Such a call cannot wait for the opening, since that waits for it.
  bool IsWithinStart(const Host& host, const std::string& mod) const {
    return !is_open_ && host.session().Shared<ScriptNotes>()->calling_within_start.contains(mod);
  }

  // A mod above may ask for a server before it lets the session's opening come down here.
  Task<> EnsureOpen(Host& host) {
    const std::shared_ptr<void> pause = host.StopClock();
    const auto turn = co_await opening_.Lock();
    if (is_open_) co_return;
    for (const auto& connection : own_) {
      connection->client().Prepare(host);
      if (host.session().edition < 2) connection->client().set_held(false);
    }
    if (host.session().edition < 2 || host.session().agent) {
      co_await Refresh(host, SessionOpen::kName);
    } else if (!connections_.empty()) {
      co_await RaiseStarts(host);
    }
    is_open_ = true;
  }

  // The servers that the hooks pass on come back to Connect.
  Task<> RaiseStarts(Host& host) {
    const auto executor = co_await asio::this_coro::executor;
    order_ = std::make_shared<StartOrder>(executor, connections_.size());
    std::vector<std::optional<McpConnect::Answer>> answers(connections_.size());
    std::vector<Task<>> tasks;
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      McpConnect start{kOriginOfStarts, labels_[i]};
      tasks.push_back(order_->Run(i, StoreResult(host.Announce(std::move(start)), answers[i])));
    }
    co_await WhenAll(std::move(tasks));
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      if (statuses_[i]) continue;
      const std::string reason = answers[i].value().deny.value_or("");
      (void)co_await host.Log(Concat("a mod holds back the MCP server ",
                                     connections_[i]->server().name, reason.empty() ? "" : ": ",
                                     Abbreviate(reason, 500)));
    }
    co_await Publish(host, SessionOpen::kName);
  }

  Task<> StartInOrder(Host& host, std::size_t index) {
    const std::shared_ptr<void> pause = host.StopClock();
    const std::shared_ptr<StartOrder> order = order_;
    Release(host, index);
    order->NotePassed(index);
    const Result<Json> listed = co_await PerformListing(host, index);
    co_await order->AwaitTurnToAnswer(index);
    Take(host, SessionOpen::kName, index, listed);
  }

  // It goes by what this agent has listed, which is recorded.
  Task<> StartIfHeld(Host& host, std::size_t index) {
    const std::shared_ptr<void> pause = host.StopClock();
    const auto turn = co_await starting_late_.Lock();
    Release(host, index);
    if (statuses_[index]) co_return;
    const Result<Json> listed = co_await PerformListing(host, index);
    Take(host, McpConnect::kName, index, listed);
    co_await Publish(host, McpConnect::kName);
  }

  // A subagent may get here before the session at the top has prepared the server.
  void Release(const Host& host, std::size_t index) {
    connections_[index]->client().Prepare(host);
    connections_[index]->client().set_held(false);
  }

  // The server that is called `name`, or whose tools spell it so.
  std::optional<std::size_t> IndexOf(const std::string& name) const {
    std::optional<std::size_t> alike;
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      const std::string& own = connections_[i]->server().name;
      if (own == name || labels_[i] == name) return i;
      if (rules::ToolName(own, "") == rules::ToolName(name, "")) alike = i;
    }
    return alike;
  }

  // A key of `mod`'s own plugin goes before another server's name.
  std::string WholeName(const std::string& mod, const std::string& name) const {
    std::string of_plugin = Concat("plugin:", mod, ":", name);
    const std::optional<std::size_t> index = IndexOf(of_plugin);
    return index && connections_[*index]->server().plugin == mod ? of_plugin : name;
  }

  Task<Result<Json>> FindChanges(std::string_view event) const {
    Json changed = Json::array();
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      if (event == PromptSubmit::kName) co_await connections_[i]->NoticeLogin();
      changed.push_back(connections_[i]->version() != seen_[i]);
    }
    co_return changed;
  }

  Task<Result<Json>> List(std::size_t index) {
    seen_[index] = connections_[index]->version();
    return connections_[index]->List();
  }

  Task<Result<Json>> PerformListing(Host& host, std::size_t index) {
    return host.Perform({"mcp.tools", connections_[index]->server().name, true,
                         std::bind_front(&Connections::List, this, index)});
  }

  // Lists the tools of the servers that are new to this agent, or that have changed them.
  Task<> Refresh(Host& host, std::string_view event) {
    if (connections_.empty()) co_return;
    const Effect look{"mcp.changes", connections_.size(), true,
                      std::bind_front(&Connections::FindChanges, this, event)};
    const Json changed = (co_await host.Perform(look)).value();
    std::vector<std::optional<Result<Json>>> listed(connections_.size());
    std::vector<Task<>> tasks;
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      if (changed.at(i) == true) tasks.push_back(StoreResult(PerformListing(host, i), listed[i]));
    }
    if (tasks.empty()) co_return;
    co_await WhenAll(std::move(tasks));
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      if (listed[i]) Take(host, event, i, *listed[i]);
    }
    co_await Publish(host, event);
  }

  // Gives the agent the tools and prompts that have been listed.
  Task<> Publish(Host& host, std::string_view event) {
    NameTools(host, event);
    if (host.session().edition >= 2) ListPrompts(host);
    co_await Arrange(host);
  }

  Task<> Arrange(Host& host) {
    std::optional<Tool> search = co_await search_->Arrange(host, candidates_);
    std::vector<Tool> tools = tools_;
    for (Tool& tool : tools) tool.is_deferred = search_->Waits(tool.name);
    if (search) tools.push_back(std::move(*search));
    std::ranges::move(ResourceTools(host.session(), connections_, lists_),
                      std::back_inserter(tools));
    host.SetTools(std::move(tools)).value();
  }

  void ListPrompts(Host& host) {
    std::vector<CommandDefinition> commands = CommandsOfPrompts(connections_, lists_);
    prompts_.clear();
    for (const CommandDefinition& command : commands) prompts_.insert(command.name);
    host.SetPromptCommands(std::move(commands));
  }

  void Take(Host& host, std::string_view event, std::size_t index, const Result<Json>& listed) {
    const Server& server = connections_[index]->server();
    if (listed) lists_[index] = Listing::From(listed.value());
    statuses_[index] = StatusOf(labels_[index], listed);
    const std::string lack = listed ? lists_[index].lack : "tools: " + listed.error().message;
    if (lack.empty()) return;
    host.ReportFailure(
        event, Concat("the MCP server ", server.name, " in ", server.file, " gives no ", lack),
        false);
  }

  // Adds the instructions that are not among those `told` to `texts`.
  Task<> Tell(Host& host, Json told, std::vector<std::string>& texts) const {
    const bool has_headings = host.session().edition >= 2;
    std::vector<std::string> news;
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      std::string text = has_headings
                             ? Concat("## ", labels_[i], "\n", lists_[i].instructions)
                             : Concat("The MCP server ", connections_[i]->server().name,
                                      " says this about its tools:\n\n", lists_[i].instructions);
      const std::string digest = ShortDigest({text});
      if (lists_[i].instructions.empty() || std::count(told.begin(), told.end(), digest) != 0)
        continue;
      told.push_back(digest);
      news.push_back(std::move(text));
    }
    if (news.empty()) co_return;
    if (has_headings)
      news = {"What MCP servers say about their tools:\n\n" + absl::StrJoin(news, "\n\n")};
    texts.insert(texts.end(), news.begin(), news.end());
    (co_await host.SetState(kToldKey, std::move(told))).value();
  }

  void NameTools(Host& host, std::string_view event) {
    tools_.clear();
    candidates_.clear();
    names_.clear();
    std::set<std::string> names;
    need_a_person_.clear();
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      const std::string& server = connections_[i]->server().name;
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
        names_[{i, StringMember(tool, "name")}] = name;
        if (!fits && Member(Member(tool, "_meta"), "anthropic/requiresUserInteraction") == true)
          need_a_person_.insert(name);
        const bool stays = fits || Member(Member(tool, "_meta"), "anthropic/alwaysLoad") == true;
        candidates_.push_back({name, server, StringMember(tool, "description"),
                               stays ? std::optional(false) : lists_[i].loads_on_demand});
        tools_.push_back(ToolOf(std::move(name), connections_[i], tool));
      }
    }
  }

  std::vector<std::shared_ptr<Connection>> connections_;
  std::vector<std::shared_ptr<Connection>> own_;  // The others are those of an agent above.
  std::vector<std::string> labels_;
  std::vector<Listing> lists_;
  // Of the last attempt to list. A server that is held back has none.
  std::vector<std::optional<McpStatus>> statuses_;
  std::vector<std::int64_t> seen_;  // The version of each connection that was last listed.
  std::vector<Tool> tools_;
  std::vector<ToolSearch::Candidate> candidates_;
  std::shared_ptr<ToolSearch> search_ = std::make_shared<ToolSearch>();
  std::set<std::string> need_a_person_;
  std::set<std::string> prompts_;  // As commands.
  // The tools' names in the session, by their server's index and their own names.
  std::map<std::pair<std::size_t, std::string>, std::string> names_;
  std::shared_ptr<StartOrder> order_;
  Mutex opening_;
  Mutex starting_late_;
  bool is_open_ = false;
};

}  // namespace

Mod MakeMod(std::vector<Server> servers) {
  return {
      "mcp", [servers = std::move(servers)](Registrar& on, const Json&) {
        // Without servers, there is only the search for the tools that a script defers.
        if (servers.empty() && (on.session().edition < 2 ||
                                !on.session().Shared<ScriptNotes>()->IsHooked(ToolDescribe::kName)))
          return;
        const auto all = std::make_shared<Connections>(on.session(), servers);
        on.Event<SessionOpen>(std::bind_front(&Connections::Open, all));
        on.Event<PromptSubmit>(std::bind_front(&Connections::Submit, all));
        OnAssembly(on, std::bind_front(&Connections::Assemble, all));
        on.Event<ToolCheck>(std::bind_front(&Connections::Check, all));
        on.Event<PostToolBatch>(std::bind_front(&Connections::AfterBatch, all));
        on.Event<ToolOffer>(std::bind_front(&Connections::Offer, all));
        if (std::ranges::any_of(servers, [](const Server& each) { return !each.url.empty(); }))
          on.Event<ToolOutput>(std::bind_front(MaskLogins, servers[0].logins_file));
        on.ForgetStateAtClear(kToldKey);
        on.Event<SessionClose>(std::bind_front(&Connections::End, all));
        on.Event<McpConnect>(std::bind_front(&Connections::Connect, all));
        on.Event<McpCall>(std::bind_front(&Connections::NameCall, all));
      }};
}

}  // namespace modrail::mods::mcp
