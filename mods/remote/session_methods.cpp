#include <absl/strings/numbers.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/workplace.hpp"
#include "mods/remote/breakdown.hpp"
#include "mods/remote/claudes_commands.hpp"
#include "mods/remote/method.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/session_values.hpp"
#include "mods/remote/transcript_rows.hpp"

namespace modrail::mods::remote {
namespace {

template <Json (*Show)(const Json&)>
Result<Json> ShowAlone(const Json&, const Result<Json>& value) {
  if (!value) return value.error();
  return Show(value.value());
}

Json ShowTurnCount(const Json& gauges) { return gauges.value("prompts", gauges["runs"]); }
Json ShowFirst(const Json& list) { return list.empty() ? Json() : list[0]; }
Json ShowCommandName(const Json& asked, const Json&) { return {{"command", asked["name"]}}; }

void AdaptDirectory(Json& fields, const Surroundings& surroundings) {
  fields["cwd"] = (std::filesystem::path(surroundings.cwd) / fields.at("cwd").get<std::string>())
                      .lexically_normal();
}

void AdaptRecipient(Json& fields, const Surroundings&) {
  fields.erase("is_from_model");
  const Json to = InSnakeCase(fields.at("to"));
  if (to.is_object()) fields["to"] = to.contains("agent_id") ? to["agent_id"] : to.at("session_id");
  if (fields["to"].is_string()) fields["to"] = SessionOfConversation(StringMember(fields, "to"));
}

// A plugin is written for Claude Code, where it takes another name once one of these is rejected.
void RejectReservedName(Json& fields, const Surroundings& surroundings) {
  const std::string& name = StringMember(fields, "name");
  if (surroundings.is_of_plugin && surroundings.host != nullptr && IsClaudesCommand(name))
    throw std::invalid_argument(Concat("a plugin cannot register /", name, ", a built-in name"));
}

Task<Result<Json>> TellId(Host& host, const Surroundings&, Json) {
  BOOST_OUTCOME_CO_TRY(const std::string id, co_await host.Request(SessionId()));
  co_return Json(host.session().agent ? id : ConversationId(host, id));
}

Task<Result<Json>> SubmitPrompt(Host& host, const Surroundings& surroundings, Json asked) {
  PromptQueue prompt{.text = asked.at("text")};
  Json shown{{"text", prompt.text}, {"origin", {{"kind", "plugin"}, {"name", surroundings.mod}}}};
  if (host.session().edition < 2) {
    BOOST_OUTCOME_CO_TRY(co_await host.Request(std::move(prompt)));
    co_return shown;
  }
  prompt.as_user = Member(InSnakeCase(asked), "as_user") == true;
  if (*prompt.as_user) shown["origin"]["asUser"] = true;
  BOOST_OUTCOME_CO_TRY(const PromptSubmit::Answer fate,
                       co_await host.SubmitPrompt(std::move(prompt), surroundings.is_detached));
  if (fate.drop) co_return Json{{"drop", *fate.drop}};
  shown["text"] = fate.text.value_or("");
  if (!fate.context.empty()) shown["context"] = fate.context;
  co_return shown;
}

Task<Result<Json>> CompactNow(Host& host, const Surroundings&, Json asked) {
  const std::string instructions = StringMember(asked, "instructions");
  if (host.session().edition < 2) {
    BOOST_OUTCOME_CO_TRY(co_await host.Request(CompactionQueue{.instructions = instructions}));
    co_return Json{{"skip", "it is queued, and comes before the next step"}};
  }
  BOOST_OUTCOME_CO_TRY(const Compaction done,
                       co_await host.Request(CompactionRun{.instructions = instructions}));
  if (done.skip) co_return Json{{"skip", *done.skip}};
  BOOST_OUTCOME_CO_TRY(const auto messages, co_await host.Request(SessionMessages()));
  Json rows = ShowMessages(ToJson(messages));
  co_await AddResultsOfCalls(host, rows);
  Json shown{{"messages", std::move(rows)},
             {"tokensBefore", done.tokens_before},
             {"tokensAfter", done.tokens_after}};
  co_await ReadSummaries(host);
  AddUsageOfSummary(host, /*is_done=*/true, shown);
  co_return shown;
}

Task<Result<Json>> TellUsage(Host& host, const Surroundings&, Json asked) {
  std::optional<ContextBreakdown> parts;
  if (host.session().edition >= 2 && Member(asked, "breakdown").is_string()) parts.emplace(host);
  BOOST_OUTCOME_CO_TRY(const Gauges gauges, co_await host.Request(SessionUsage()));
  Json shown = ShowGauges(ToJson(gauges));
  if (parts && gauges.window > 0) {
    BOOST_OUTCOME_CO_TRY(Json breakdown, co_await parts->Show(gauges.tokens, *gauges.window));
    shown["context"]["breakdown"] = std::move(breakdown);
  }
  co_return shown;
}

// It lasts while the message keeps its place, which is until a compaction.
std::string IdOfMessage(const Json& messages, std::size_t index) {
  const auto content = FromJson<Message>(messages[index]).value().content;
  return Concat(index, "-", ShortDigest({TextOf(content), DumpJson(ToJson(ToolUsesOf(content)))}));
}

// The index of the first message that is wanted; nothing if `after` names none.
std::optional<std::size_t> StartOfRange(const Json& messages, const Json& asked) {
  std::size_t first = 0;
  if (const std::string& after = StringMember(asked, "after"); !after.empty()) {
    if (!absl::SimpleAtoi(after.substr(0, after.find('-')), &first) || first >= messages.size() ||
        IdOfMessage(messages, first) != after)
      return std::nullopt;
    ++first;
  }
  if (!Member(asked, "last").is_number()) return first;
  const auto last =
      std::clamp(asked["last"].get<double>(), 0.0, static_cast<double>(messages.size()));
  return std::max(first, messages.size() - static_cast<std::size_t>(last));
}

Task<Result<Json>> ListMessages(Host& host, const Surroundings&, Json asked) {
  asked = InSnakeCase(asked);
  Json fields = Json::object();
  if (Member(asked, "agent_id").is_string()) fields["agent_id"] = asked["agent_id"];
  const Result<Json> all = co_await host.Request(SessionMessages::kName, std::move(fields));
  if (!all && all.error().code == ErrorCode::kNotFound)
    co_return Json{{"deny", all.error().message}};
  if (!all) co_return all.error();
  const bool as_api = Member(asked, "as") == "api";
  const bool as_rows = !as_api && host.session().edition >= 2;
  const Json messages = as_rows ? WithoutContext(all.value()) : all.value();
  const auto first = StartOfRange(messages, asked);
  if (!first) co_return Json{{"deny", "the conversation has no such message, or has it no more"}};
  Json shown = ShowMessages(
      Json::array_t(messages.begin() + static_cast<std::ptrdiff_t>(*first), messages.end()),
      as_api);
  if (as_rows) co_await AddResultsOfCalls(host, shown);
  if (as_api || !(asked.contains("last") || asked.contains("after"))) co_return shown;
  for (std::size_t i = 0; i < shown.size(); ++i)
    shown[i]["uuid"] = IdOfMessage(messages, *first + i);
  co_return shown;
}

std::string TextOfNote(const Json& message) {
  const Json& content = message.at("content");
  if (content.is_string()) return content;
  std::string text;
  for (const Json& block : content) {
    if (Member(block, "type") != "text") throw std::invalid_argument("it takes only text blocks");
    text += (text.empty() ? "" : "\n") + StringMember(block, "text");
  }
  return text;
}

// Gives the id of what was added.
Task<Result<std::string>> AddText(Host& host, bool is_notice, std::string agent, std::string text) {
  if (!is_notice && agent.empty()) co_return co_await host.Request(SessionNote{.text = text});
  if (is_notice) {
    BOOST_OUTCOME_CO_TRY(co_await host.Log(text));
  } else {
    BOOST_OUTCOME_CO_TRY(const Delivery sent, co_await host.Request(SessionSend{
                                                  .to = agent, .text = text, .is_note = true}));
    if (!sent.is_delivered) co_return Error{ErrorCode::kRefused, sent.reason.value_or("")};
  }
  co_return co_await host.Request(RandomBytes());
}

Task<Result<Json>> AppendMessage(Host& host, const Surroundings& surroundings, Json asked) {
  Json message = asked.at("message");
  const std::string type = StringMember(message, "type");
  if (type != "user" && type != "system")
    throw std::invalid_argument(R"(a message's type is "user" or "system")");
  std::string agent = StringMember(InSnakeCase(asked), "agent_id");
  if (agent == surroundings.session_id) agent.clear();
  const auto id = co_await AddText(host, type == "system", std::move(agent), TextOfNote(message));
  if (!id && id.error().code == ErrorCode::kRefused) co_return Json{{"deny", id.error().message}};
  if (!id) co_return id.error();
  if (type == "user") message.update({{"role", "user"}, {"isMeta", true}});
  co_return Json{{"message", std::move(message)}, {"uuid", id.value()}};
}

// The proxy adds the transcript's path.
Task<Result<Json>> DescribeSession(Host& host, const Surroundings&, Json) {
  Json info{{"platform", "linux"},
            {"isHosted", false},
            {"isScreenReader", false},
            {"isWorkspaceRemote", !Workplace::Of(host.session())->is_local()}};
  if (const std::string id = PromptId(host); !id.empty()) info["promptId"] = id;
  co_return info;
}

// A mod is never lent the provider's key.
Task<Result<Json>> GiveNoCredential(Host&, const Surroundings&, Json) { co_return Json(); }

Task<Result<Json>> GiveNoIdentity(Host&, const Surroundings&, Json) {
  co_return Json{{"deny", "modrail signs in to no account"}};
}

Task<Result<Json>> MoveToFolder(Host& host, std::string folder) {
  BOOST_OUTCOME_CO_TRY(const FileInfo found,
                       co_await host.Request(FsStat{.path = folder, .in_environment = true}));
  if (found.kind != FileKind::kDir)
    co_return Error{ErrorCode::kInvalidArgument, folder + " is no folder"};
  BOOST_OUTCOME_CO_TRY(co_await host.ChangeDirectory(folder));
  co_return Json{{"text", "The directory is " + host.cwd().native()}};
}

Task<Result<Json>> RunCommand(Host& host, const Surroundings&, Json asked) {
  const CommandRun::Answer answer =
      co_await host.RunCommand(asked.at("command"), StringMember(asked, "args"));
  if (answer.is_rejected == true && asked["command"] == "cd")
    co_return co_await MoveToFolder(host, StringMember(asked, "args"));
  if (answer.is_rejected == true) co_return Error{ErrorCode::kRefused, answer.text.value_or("")};
  co_return InCamelCase(ToJson(answer));
}

Task<Result<Json>> ListSubagents(Host& host, const Surroundings& surroundings, Json) {
  BOOST_OUTCOME_CO_TRY(const auto agents, co_await host.ListAgents());
  if (host.session().edition < 2) co_return InCamelCase(ToJson(agents));
  co_return ShowAgents(ToJson(agents), surroundings);
}

void WarnOfAgent(const Surroundings& surroundings, const Json& fields, const std::string& what) {
  if (surroundings.warn)
    surroundings.warn(Concat("the agent ", StringMember(fields, "name"), " ", what));
}

// Takes out the options that the bus has in another form or lacks. Gives the first that limits the
// agent in a way that modrail cannot.
std::optional<std::string> AdaptAgentOptions(Json& fields, const Surroundings& surroundings) {
  const Json isolation = Extract(fields, "isolation");
  if (isolation == "worktree") fields["has_worktree"] = true;
  if (!isolation.is_null() && isolation != "worktree") return "isolation";
  if (!Extract(fields, "hooks").empty()) return "hooks";
  const Json mode = Extract(fields, "permission_mode");
  if (mode == "plan" || mode == "dontAsk") return "permissionMode";
  if (!mode.is_null()) WarnOfAgent(surroundings, fields, "has its parent's permission mode");
  if (Member(fields, "effort").is_number()) {
    fields.erase("effort");
    WarnOfAgent(surroundings, fields, "has a number as its effort, which is ignored");
  }
  return std::nullopt;
}

// Mods register all that they have in one hook, so a rejection here would cost them the rest.
Task<Result<Json>> RegisterAgent(Host& host, const Surroundings& surroundings, Json asked) {
  Json fields = InSnakeCase(asked);
  // They say how it looks or what it may go without, and restrict nothing.
  for (const char* key : {"color", "omit_claude_md"}) fields.erase(key);
  if (host.session().edition >= 2 && !StringMember(fields, "name").empty())
    fields["name"] = Concat(surroundings.mod, ":", StringMember(fields, "name"));
  const Json shown{{"agent", Member(fields, "name")}};
  if (const auto limit =
          host.session().edition >= 2 ? AdaptAgentOptions(fields, surroundings) : std::nullopt) {
    WarnOfAgent(surroundings, fields,
                Concat("is left out, since modrail cannot give it its ", *limit));
    co_return shown;
  }
  BOOST_OUTCOME_CO_TRY(co_await RequestLeniently(
      host, surroundings, std::string(AgentRegister::kName), std::move(fields)));
  co_return shown;
}

AgentRequest RequestForAgent(const Surroundings& surroundings, const Json& asked) {
  AgentRequest request{asked.value("subagentType", "general-purpose"), asked.at("prompt"),
                       asked.value("description", "")};
  if (asked.contains("model")) request.model = surroundings.ModelFor(asked["model"]);
  if (surroundings.host == nullptr) return request;  // The first edition passed over the rest.
  const auto option = [&asked](const char* key) {
    const Json& value = Member(asked, key);
    return value.is_null() ? std::nullopt : std::optional(value.get<std::string>());
  };
  request.effort = option("effort");
  request.name = option("name");
  request.cwd = option("cwd");
  return request;
}

Task<Result<Json>> RunAgent(Host& host, const Surroundings& surroundings, Json asked) {
  AgentRequest request = RequestForAgent(surroundings, asked);
  const Json model = surroundings.NameOfModel(request.model.value_or(surroundings.model));
  const Result<RunResult> ran = co_await host.RunAgent(std::move(request));
  if (!ran) co_return Json{{"deny", ran.error().message}};
  co_return ShowAgentsRun(model, ran.value());
}

// A copy of the mod that does not see the subagent's events would learn nothing of its work.
Task<Result<Json>> SpawnAgent(Host& host, const Surroundings& surroundings, Json asked) {
  if (!surroundings.sees_subagents)
    co_return co_await RunAgent(host, surroundings, std::move(asked));
  if (asked.value("parentAgentId", surroundings.session_id) != surroundings.session_id)
    co_return Json{{"deny", "only a hook that runs for a subagent can start another beneath it"}};
  if (asked.contains("resume"))
    co_return Json{{"deny", "modrail cannot resume a subagent that has ended"}};
  const Result<SpawnedAgent> begun = co_await host.StartAgent(RequestForAgent(surroundings, asked));
  if (!begun) co_return Json{{"deny", begun.error().message}};
  co_return Json{{"model", surroundings.NameOfModel(begun.value().model)},
                 {"agentId", begun.value().agent_id}};
}

// With a prompt in the place of a tool, it runs a subagent to its end.
Task<Result<Json>> CallAsAgent(Host& host, const Surroundings& surroundings, Json asked) {
  if (!asked.contains("tool")) co_return co_await RunAgent(host, surroundings, std::move(asked));
  if (const std::string& agent = StringMember(asked, "agentId");
      !agent.empty() && agent != surroundings.session_id)
    co_return Json{{"deny", "a call is made only as the agent in whose session the hook runs"}};
  co_return ShowOutcome(
      ToJson(co_await host.CallTool(asked["tool"], asked.value("input", Json::object()))));
}

}  // namespace

MethodTable SessionMethods() {
  return {
      {"prompt.submit", {.call = SubmitPrompt}},
      {"session.compact", {.call = CompactNow}},
      {"compaction.queue",
       {.adapt = [](Json& fields, const Surroundings&) { fields.emplace("instructions", ""); }}},
      {"session.messages", {.call = ListMessages}},
      {"session.append", {.call = AppendMessage}},
      {"session.send", {.adapt = AdaptRecipient}},
      {"session.id", {.call = TellId}},
      {"session.usage", {.call = TellUsage}},
      {"session.turns", {.event = SessionUsage::kName, .show = ShowAlone<ShowTurnCount>}},
      {"session.surface", {.event = SessionSurfaces::kName, .show = ShowAlone<ShowFirst>}},
      {"session.repo", {.show = ShowAlone<ShowRepository>}},
      {"session.version", {.show = ShowAlone<ShowVersion>}},
      {"session.info", {.call = DescribeSession}},
      {"session.authorize", {.call = GiveNoCredential}},
      {"session.identity", {.call = GiveNoIdentity}},
      {"session.cd", {{"cwd"}, {}, AdaptDirectory}},
      {"session.record",
       {{"name", "data"},
        {},
        [](Json& fields, const Surroundings&) { fields.emplace("version", 1); }}},
      {"command.register", {.adapt = RejectReservedName, .show = OnSuccess<ShowCommandName>}},
      {"command.list", {.show = ShowAlone<ShowCommands>}},
      {"command.run", {.call = RunCommand}},
      {"agent.list", {.call = ListSubagents}},
      {"agent.limits", {.show = ShowAlone<ShowAgentBounds>}},
      {"agent.register", {.call = RegisterAgent}},
      {"agent.spawn", {.call = SpawnAgent}},
      {"agent.call", {.call = CallAsAgent}}};
}

}  // namespace modrail::mods::remote
