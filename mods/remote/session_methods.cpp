#include "mods/remote/method.hpp"

namespace modrail::mods::remote {
namespace {

Json ShowSubmitted(const Json& asked, const Json&) { return {{"text", asked["text"]}}; }

Json ShowQueuedCompaction(const Json&, const Json&) {
  return {{"skip", "it is queued, and comes before the next step"}};
}

Json ShowTurnCount(const Json&, const Json& gauges) { return gauges["runs"]; }

Json ShowConversation(const Json& asked, const Json& messages) {
  return ShowMessages(messages, Member(asked, "as") == "api");
}

void AdaptDirectory(Json& fields, const Surroundings& surroundings) {
  fields["cwd"] = (std::filesystem::path(surroundings.cwd) / fields.at("cwd").get<std::string>())
                      .lexically_normal();
}

Task<Result<Json>> RunCommand(Host& host, const Surroundings&, Json asked) {
  co_return InCamelCase(
      ToJson(co_await host.RunCommand(asked.at("command"), asked.value("args", ""))));
}

Task<Result<Json>> RunAgent(Host& host, const Surroundings& surroundings, Json asked) {
  AgentRequest request{asked.value("subagentType", "general-purpose"), asked.at("prompt"),
                       asked.value("description", "")};
  if (asked.contains("model")) request.model = surroundings.ModelFor(asked["model"]);
  const Json shown{{"model", request.model.value_or(surroundings.model)}};
  const Result<RunResult> ran = co_await host.RunAgent(std::move(request));
  if (!ran) co_return Json{{"deny", ran.error().message}};
  co_return Json{{"model", shown["model"]},
                 {"agentId", ran.value().session_id},
                 {"status", ToJson(ran.value().status)},
                 {"text", ran.value().result},
                 {"usage", ToJson(ran.value().usage)}};
}

}  // namespace

MethodTable SessionMethods() {
  return {
      {"prompt.submit", {{}, {"as_user"}, nullptr, PromptQueue::kName, OnSuccess<ShowSubmitted>}},
      {"session.compact",
       {.adapt = [](Json& fields, const Surroundings&) { fields.emplace("instructions", ""); },
        .event = CompactionQueue::kName,
        .show = OnSuccess<ShowQueuedCompaction>}},
      {"session.messages", {.ignored = {"as"}, .show = OnSuccess<ShowConversation>}},
      {"session.usage", {{}, {"breakdown", "columns"}}},
      {"session.turns", {.event = SessionUsage::kName, .show = OnSuccess<ShowTurnCount>}},
      {"session.cd", {{"cwd"}, {}, AdaptDirectory}},
      {"session.record",
       {{"name", "data"},
        {},
        [](Json& fields, const Surroundings&) { fields.emplace("version", 1); }}},
      {"command.register", {{}, {"immediate"}}},
      {"command.run", {.call = RunCommand}},
      {"agent.spawn", {.call = RunAgent}},
      {"agent.call", {.call = RunAgent}}};
}

}  // namespace modrail::mods::remote
