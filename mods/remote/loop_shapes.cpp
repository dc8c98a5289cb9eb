#include "modrail/base/text.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/remote/session_values.hpp"
#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {
namespace {

Json OriginOf(const Json& fields) {
  if (StringMember(fields, "origin") == PromptQueued::kFromTask)
    return {{"kind", fields["origin"]}};
  if (StringMember(fields, "origin").starts_with(kAgentSenderPrefix)) return {{"kind", "peer"}};
  if (Member(fields, "as_user") == true)
    return {{"kind", "plugin"}, {"name", fields["origin"]}, {"asUser", true}};
  if (fields.contains("origin")) return {{"kind", "plugin"}, {"name", fields["origin"]}};
  return {{"kind", fields.contains("is_typed") ? "composer" : "sdk"}};
}

Json With(const Passage& passage, const Json& more) {
  Json shown = InCamelCase(passage.fields());
  shown.update(more);
  for (const char* own : {"isTyped", "goesOn", "asUser"}) shown.erase(own);
  return shown;
}

// Without the members that a script may pass on from its `next`, and that mean nothing to the bus.
Json Without(Json answer, std::initializer_list<const char*> keys) {
  for (const char* key : keys) answer.erase(key);
  return InSnakeCase(answer);
}

Json ShowSubmitted(const Passage& passage, const Json& answer) {
  Json shown = InCamelCase(answer);
  if (shown.contains("text") && passage.surroundings().host != nullptr)
    shown["origin"] = OriginOf(passage.fields());
  return shown;
}

// Mods know the turn of a command by these tags.
Json ShowTurnStart(const Passage& passage) {
  Json shown = InCamelCase(passage.fields());
  const Json command = Extract(shown, "command");
  if (command.is_null()) return shown;
  const std::string& name = StringMember(command, "name");
  const std::string& args = StringMember(command, "args");
  shown["text"] = Concat("<command-message>", name, "</command-message>\n<command-name>/", name,
                         "</command-name>",
                         args.empty() ? "" : Concat("\n<command-args>", args, "</command-args>"));
  return shown;
}

Json ShowTurnComplete(const Passage& passage) {
  const std::string& status = StringMember(passage.fields(), "status");
  const Json& error = Member(passage.fields(), "error");
  const bool refused = Member(error, "code") == "model_refused";
  Json shown = With(passage, {{"isAborted", status == "cancelled"},
                              {"reason", status == "completed"   ? "answer"
                                         : status == "cancelled" ? "aborted"
                                         : refused               ? "refusal"
                                                                 : "error"}});
  shown["usage"]["model"] = passage.surroundings().NameOfModel(passage.surroundings().model);
  if (refused) shown["refusal"] = {{"category", nullptr}, {"explanation", error["message"]}};
  return shown;
}

Json ShowReceipt(const Passage& passage) {
  const char* kind = passage.surroundings().agent_id ? "coordinator" : "peer";
  Json origin{{"kind", kind}};
  if (const std::string& sender = StringMember(passage.fields(), "sender");
      !sender.starts_with(kAgentSenderPrefix))
    origin["plugin"] = sender;
  return {{"text", passage.fields()["text"]}, {"origin", std::move(origin)}};
}

std::int64_t InputSideOf(const Usage& usage) { return usage.total() - usage.output_tokens; }

// It is what the last reply was given. The estimate stands in where no reply is counted.
std::optional<std::int64_t> TokensInContext(const Gauges& gauges) {
  const bool is_of_first_edition = !gauges.prompts;
  if (!gauges.last_usage) return is_of_first_edition ? std::optional(gauges.tokens) : std::nullopt;
  return InputSideOf(*gauges.last_usage) > 0 ? InputSideOf(*gauges.last_usage) : gauges.tokens;
}

Json ShowRateLimit(const RateLimit& limit) {
  Json shown{{"kind", limit.kind}, {"percentUsed", limit.percent_used}};
  if (limit.resets_ms) shown["resetsAt"] = FormatTime(*limit.resets_ms);
  return shown;
}

Json ShowPromptCache(const PromptCache& cache, std::int64_t tokens) {
  const bool lasts_an_hour = std::chrono::milliseconds(cache.ttl_ms) == std::chrono::hours(1);
  Json shown{
      {"isWarm", cache.is_warm}, {"ttl", lasts_an_hour ? "1h" : "5m"}, {"recacheTokens", tokens}};
  if (cache.expires_ms) shown["expiresAt"] = *cache.expires_ms;
  return shown;
}

Json WithShortModels(const Passage& passage, Json shown) {
  for (const char* key : {"model", "parentModel"}) {
    if (Member(shown, key).is_string())
      shown[key] = passage.surroundings().NameOfModel(StringMember(shown, key));
  }
  return shown;
}

// A plugin's type is called "PLUGIN:NAME".
Json ProviderOfType(const Passage& passage) {
  const std::string& type = StringMember(passage.fields(), "subagent_type");
  if (passage.surroundings().host == nullptr)
    return {{"plugin", passage.fields()["origin"]}, {"tier", "user"}};
  if (type.find(':') == std::string::npos) return {{"plugin", "engine"}, {"tier", "core"}};
  return {{"plugin", type.substr(0, type.find(':'))}, {"tier", "user"}};
}

Shape SpawnShape() {
  return {[](const Passage& passage) {
            Json shown = With(passage, {{"fork", false}, {"provider", ProviderOfType(passage)}});
            shown.emplace("background", false);
            if (shown.contains("resumes"))
              shown["resume"] = {{"agentId", Extract(shown, "resumes")}};
            if (const Host* host = passage.surroundings().host)
              shown["permissionMode"] = SessionModes::Of(host->session());
            shown.erase("origin");
            if (const auto& id = passage.surroundings().agent_id) shown["parentAgentId"] = *id;
            return WithShortModels(passage, std::move(shown));
          },
          TakeModel,
          [](const Passage& passage, const Json& answer) {
            return answer.contains("value") ? WithShortModels(passage, InCamelCase(answer["value"]))
                                            : answer;
          },
          [](const Passage&, Json answer) -> Json {
            if (answer.contains("deny")) return answer;
            return {{"value",
                     {{"agent_id", answer.value("agentId", "")},
                      {"model", answer.value("model", "")}}}};
          }};
}

}  // namespace

Shapes LoopShapes() {
  const auto observed = [](const Passage&, Json) { return Json::object(); };
  const auto echo = [](const Passage& passage, const Json&) { return passage.shown(); };
  Shapes shapes{
      {AgentSpawn::kName, SpawnShape()},
      {PromptSubmit::kName,
       {.show =
            [](const Passage& passage) {
              return With(passage, {{"origin", OriginOf(passage.fields())}, {"wait", false}});
            },
        .show_answer = ShowSubmitted,
        .take_answer = [](const Passage&,
                          Json answer) { return Without(std::move(answer), {"origin"}); }}},
      {CommandRun::kName,
       {.show =
            [](const Passage& passage) {
              return With(passage, {{"origin", OriginOf(passage.fields())},
                                    {"presentation", {{"isFullscreen", false}, {"columns", 80}}}});
            },
        .take_answer = [](const Passage&,
                          Json answer) { return Without(std::move(answer), {"ref"}); }}},
      {SessionOpen::kName,
       {.show =
            [](const Passage& passage) {
              const Json& surface = Member(passage.fields(), "surface");
              return With(passage, {{"surface", surface}, {"isInteractive", !surface.is_null()}});
            },
        .show_answer = [](const Passage& passage,
                          const Json&) { return Json{{"cwd", passage.fields()["cwd"]}}; },
        .take_answer = observed}},
      {SessionClose::kName,
       {.show =
            [](const Passage& passage) {
              const Surroundings& here = passage.surroundings();
              const std::string& id = here.session_id;
              const bool is_plain = here.host == nullptr || here.agent_id;
              const std::string known = is_plain ? id : ConversationId(*here.host, id);
              return With(passage, {{"sessionId", known}, {"resume", {{"id", known}}}});
            },
        .show_answer =
            [](const Passage& passage, const Json&) {
              return Json{{"sessionId", passage.shown()["sessionId"]}};
            },
        .take_answer = observed}},
      {SessionMeasure::kName,
       {.show =
            [](const Passage& passage) {
              Json shown = ShowGauges(passage.fields()["gauges"]);
              shown["changed"] = shown.contains("cost") ? Json::array({"context", "cost"})
                                                        : Json::array({"context"});
              if (passage.fields().contains("changed"))
                shown["changed"] = passage.fields()["changed"];
              return shown;
            },
        .show_answer = [](const Passage& passage,
                          const Json&) { return Json{{"changed", passage.shown()["changed"]}}; },
        .take_answer = observed}},
      {SessionActivity::kName, {.show_answer = echo, .take_answer = observed}},
      {SessionStop::kName, {.show_answer = echo, .take_answer = observed}},
      {SessionReceive::kName, {.show = ShowReceipt}},
      {TurnStart::kName,
       {.show = ShowTurnStart,
        .show_answer = [](const Passage& passage,
                          const Json&) { return Json{{"turnId", passage.shown()["turnId"]}}; },
        .take_answer = observed}},
      {TurnComplete::kName,
       {.show = ShowTurnComplete,
        .show_answer =
            [](const Passage& passage, const Json& answer) {
              return Json{{"text", answer.value("text", passage.fields()["answer"])},
                          {"usage", passage.shown()["usage"]}};
            },
        .take_answer = [](const Passage&,
                          Json answer) { return Without(std::move(answer), {"usage", "by"}); }}}};
  shapes.merge(SessionValueShapes());
  return shapes;
}

void TakeModel(const Passage& passage, Json& changes, Json&) {
  if (Member(changes, "model").is_string())
    changes["model"] = passage.surroundings().ModelFor(changes["model"]);
}

Json ShowGauges(const Json& gauges) {
  const Gauges typed = FromJson<Gauges>(gauges).value();
  Json shown{{"startedAt", typed.started_ms},
             {"turns", typed.runs},
             {"context", Json::object()},
             {"rateLimits", Json::array()},
             {"usage", gauges["usage"]}};
  const std::optional<std::int64_t> tokens = TokensInContext(typed);
  if (tokens) shown["context"]["tokens"] = *tokens;
  if (typed.window > 0) shown["context"]["window"] = *typed.window;
  if (tokens && typed.window > 0) shown["context"]["percent"] = 100 * *tokens / *typed.window;
  for (const RateLimit& limit : typed.rate_limits.value_or(std::vector<RateLimit>()))
    shown["rateLimits"].push_back(ShowRateLimit(limit));
  if (typed.prompt_cache)
    shown["promptCache"] = ShowPromptCache(*typed.prompt_cache, tokens.value_or(0));
  if (typed.cost_usd) shown["cost"] = {{"usd", *typed.cost_usd}};
  return shown;
}

}  // namespace modrail::mods::remote
