#include "mods/remote/session_values.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/no_trace.hpp"
#include "mods/remote/transcript_rows.hpp"

namespace modrail::mods::remote {
namespace {

// The release whose interface for mods this one follows. Mods compare it with the one they need.
constexpr const char* kInterfaceVersion = "2.1.358";

Json ShowAgent(const AgentInfo& agent, const std::string& cwd, const std::string& own_id) {
  static const std::map<std::string, std::string> statuses{
      {"suspended", "waiting"}, {"cancelled", "killed"}, {"blocked", "failed"}};
  const auto renamed = statuses.find(agent.status);
  const std::string& status = renamed == statuses.end() ? agent.status : renamed->second;
  const std::int64_t tokens = agent.usage.value_or(Usage()).total();
  Json shown{{"id", agent.id},
             {"type", agent.type},
             {"description", agent.description.value_or("")},
             {"label", agent.description.value_or("")},
             {"kind", "local_agent"},
             {"status", status},
             {"taskStatus", status == "waiting" ? "paused" : status},
             {"startTime", agent.started_ms.value_or(0)},
             {"cwd", agent.cwd.value_or(cwd)},
             {"model", agent.model},
             {"tokenCount", tokens},
             {"tokenSamples", Json::array({tokens})},
             {"hasRow", false}};
  if (agent.name) shown["name"] = *agent.name;
  if (agent.parent_id.value_or(own_id) != own_id) shown["parentId"] = *agent.parent_id;
  if (agent.spawned_by) shown["spawnedBy"] = *agent.spawned_by;
  if (agent.effort) shown["effort"] = *agent.effort;
  if (agent.cost_usd) shown["cost"] = {{"usd", *agent.cost_usd}};
  if (!agent.usage) return shown;
  shown["usage"] = Json::array({ToJson(*agent.usage)});
  shown["usage"][0]["model"] = agent.model;
  return shown;
}

Json TakeAgents(const Json& shown) {
  std::vector<AgentInfo> agents;
  for (const Json& each : shown) {
    agents.push_back({StringMember(each, "id"), StringMember(each, "type"),
                      StringMember(each, "status"), StringMember(each, "model"),
                      StringMember(each, "description")});
  }
  return ToJson(agents);
}

Json TakeAgentBounds(const Json& shown) {
  return {{"concurrent", shown.value("concurrent", 0)}, {"depth", shown.value("depth", 0)}};
}

Json TakeRepository(const Json& shown) {
  Repository repository{StringMember(shown, "root")};
  if (Member(shown, "remote").is_string()) repository.remote = StringMember(shown, "remote");
  return ToJson(repository);
}

Json TakeVersion(const Json& shown) { return StringMember(shown, "version"); }
Json TakeNothing(const Json&) { return Json::object(); }

Json ShowAgentsThere(const Passage& passage, const Json& agents) {
  return ShowAgents(agents, passage.surroundings());
}

Json ShowRegistered(const Passage& passage, const Json&) {
  return {{passage.event().name == AgentRegister::kName ? "agent" : "command",
           passage.fields()["name"]}};
}

template <Json (*Show)(const Json&)>
Json Anywhere(const Passage&, const Json& value) {
  return Show(value);
}

template <Json (*Show)(const Passage&, const Json&), Json (*Take)(const Json&)>
Shape ValueShape() {
  return {.show =
              [](const Passage& passage) {
                Json shown = InCamelCase(passage.fields());
                shown.erase("origin");
                return shown;
              },
          .show_answer =
              [](const Passage& passage, const Json& answer) {
                return answer.contains("deny") ? answer
                                               : Json{{"value", Show(passage, answer["value"])}};
              },
          .take_answer =
              [](const Passage&, Json answer) {
                if (!answer.contains("deny")) answer["value"] = Take(answer["value"]);
                return answer;
              }};
}

}  // namespace

// Only a subagent has a description.
Json ShowAgents(const Json& agents, const Surroundings& surroundings) {
  Json shown = Json::array();
  for (const Json& each : agents) {
    if (!each.contains("description")) continue;
    AgentInfo agent = FromJson<AgentInfo>(each).value();
    agent.model = surroundings.NameOfModel(agent.model);
    shown.push_back(ShowAgent(agent, surroundings.cwd, StringMember(agents[0], "id")));
  }
  return shown;
}

Json ShowAgentBounds(const Json& bounds) {
  Json shown = bounds;
  shown["isBackgroundEnabled"] = true;
  return shown;
}

Json ShowCommands(const Json& commands) {
  Json shown = InCamelCase(commands);
  for (Json& command : shown) command.erase("isPrompt");
  return shown;
}

Json ShowRepository(const Json& repository) {
  static const RE2 owner_and_name(R"(.*[:/]([^:/]+/[^/]+?)(?:\.git)?/*)");
  if (StringMember(repository, "root").empty()) return nullptr;
  std::string name;
  const bool has_name = RE2::FullMatch(StringMember(repository, "remote"), owner_and_name, &name);
  return {{"root", repository["root"]},
          {"remote", Member(repository, "remote")},
          {"internal", false},
          {"name", has_name ? Json(name) : Json()}};
}

Json ShowVersion(const Json& version) {
  const std::string& own = version.get_ref<const std::string&>();
  // A hook may have answered with a release of Claude Code.
  if (own.starts_with("2.1.")) return {{"version", own}, {"base", own.substr(0, own.find('+'))}};
  return {{"version", Concat(kInterfaceVersion, "+modrail.", own)}, {"base", kInterfaceVersion}};
}

Json ShowAgentsRun(const Json& model, const RunResult& run) {
  return {{"model", model},     {"agentId", run.session_id},     {"status", ToJson(run.status)},
          {"text", run.result}, {"durationMs", run.duration_ms}, {"usage", ToJson(run.usage)}};
}

Json ShowAgentsEnd(const Json& spawned) {
  const bool is_aborted = spawned["status"] == "cancelled";
  const char* reason = is_aborted ? "aborted" : "error";
  Json shown{{"agentId", spawned["agentId"]},
             {"turnId", StringMember(spawned, "agentId") + ":1"},
             {"answer", spawned["text"]},
             {"durationMs", spawned["durationMs"]},
             {"isAborted", is_aborted},
             {"reason", spawned["status"] == "completed" ? "answer" : reason},
             {"usage", spawned["usage"]}};
  shown["usage"]["model"] = spawned["model"];
  return shown;
}

namespace {

Task<Json> OriginOfSender(Host& host, std::optional<std::string> mod) {
  if (mod == PromptQueued::kFromTask) co_return Json{{"origin", {{"kind", *mod}}}};
  if (mod && mod->starts_with(kAgentSenderPrefix)) co_return Json{{"origin", {{"kind", "peer"}}}};
  if (mod) co_return Json{{"origin", {{"kind", "plugin"}, {"name", *mod}}}};
  const auto surfaces = co_await host.Request(SessionSurfaces());
  co_return Json{
      {"origin", {{"kind", surfaces && !surfaces.value().empty() ? "composer" : "sdk"}}}};
}

Task<Json> OriginOfPrompt(Host& host) {
  if (host.session().agent || LeavesNoTrace(host.session()) || host.facts().prompt_seq == 0)
    co_return Json::object();
  const auto records = co_await host.ReadRecords(host.facts().prompt_seq - 1);
  const auto* started =
      records && !records.value().empty() ? records.value()[0].As<RunStarted>() : nullptr;
  co_return co_await OriginOfSender(host, started != nullptr ? started->origin : std::nullopt);
}

Task<Json> OriginOfDelivery(Host& host) {
  if (LeavesNoTrace(host.session())) co_return Json::object();
  std::optional<std::string> mod = co_await SenderOfNextDelivery(host);
  co_return co_await OriginOfSender(host, std::move(mod));
}

}  // namespace

Task<Json> OriginOfRow(Host& host, Json fields) {
  const std::string& door = StringMember(fields, "door");
  const std::string model = host.model().substr(host.model().find('/') + 1);
  if (door == "response") co_return Json{{"origin", {{"kind", "model"}, {"model", model}}}};
  if (door == "note") co_return Json{{"origin", {{"kind", "plugin"}, {"name", host.origin()}}}};
  if (door == "queue" || door == "compaction") co_return Json{{"origin", {{"kind", "engine"}}}};
  if (door == "prompt") co_return co_await OriginOfPrompt(host);
  if (door == "delivery") co_return co_await OriginOfDelivery(host);
  if (door != "tool-result") co_return Json::object();
  Json origin{{"kind", "tool"}};
  // A backtest has no conversation to look into.
  if (LeavesNoTrace(host.session())) co_return Json{{"origin", origin}};
  const auto last = co_await host.Request(SessionMessages{.last = 1});
  if (!last || last.value().empty()) co_return Json{{"origin", origin}};
  for (const ToolUse& use : ToolUsesOf(last.value()[0].content)) {
    if (use.id == StringMember(fields["content"][0], "tool_use_id")) origin["tool"] = use.name;
  }
  co_return Json{{"origin", origin}};
}

Shapes SessionValueShapes() {
  return {{AgentList::kName, ValueShape<ShowAgentsThere, TakeAgents>()},
          {AgentLimits::kName, ValueShape<Anywhere<ShowAgentBounds>, TakeAgentBounds>()},
          {AgentRegister::kName, ValueShape<ShowRegistered, TakeNothing>()},
          {CommandRegister::kName, ValueShape<ShowRegistered, TakeNothing>()},
          {CommandList::kName, ValueShape<Anywhere<ShowCommands>, InSnakeCase>()},
          {SessionRepo::kName, ValueShape<Anywhere<ShowRepository>, TakeRepository>()},
          {SessionVersion::kName, ValueShape<Anywhere<ShowVersion>, TakeVersion>()}};
}

}  // namespace modrail::mods::remote
