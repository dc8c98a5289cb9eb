#include "mods/remote/methods.hpp"

#include "modrail/base/text.hpp"
#include "modrail/mods/shell.hpp"

namespace modrail::mods::remote {
namespace {

struct Method {
  std::vector<const char*> parameters;  // An object may follow them, with more fields.
  std::vector<const char*> ignored;     // Those of its members that only a screen would use.
  void (*adapt)(Json& fields, const Surroundings&);
  std::string_view event;  // Unless it has the method's name.
};

// A string, or a list of `{text}`.
void JoinTexts(Json& fields, const char* key) {
  if (!Member(fields, key).is_array()) return;
  std::string text;
  for (const Json& part : fields[key]) text += StringMember(part, "text");
  fields[key] = text;
}

void AdaptCompletion(Json& fields, const Surroundings& surroundings) {
  constexpr int kDefaultTokens = 1024;
  fields["model"] = surroundings.ModelFor(fields.value("model", ""));
  fields.emplace("system", "");
  fields.emplace("max_tokens", kDefaultTokens);
  JoinTexts(fields, "system");
  JoinTexts(fields, "prompt");
}

// A ref is `{plugin, key, id}`, or a key of the mod's own.
void AdaptRef(Json& fields, const Surroundings& surroundings) {
  Json ref = Extract(fields, "ref");
  if (ref.is_string()) ref = {{"key", ref}};
  const Json& id = Member(ref, "id");
  fields["key"] = ref.at("key").get<std::string>() +
                  (id.is_null() ? "" : "/" + (id.is_string() ? id.get<std::string>() : id.dump()));
  fields["mod"] = ref.value("plugin", surroundings.mod);
}

void AdaptStateSet(Json& fields, const Surroundings& surroundings) {
  AdaptRef(fields, surroundings);
  if (Extract(fields, "mod") != surroundings.mod)
    throw std::invalid_argument("a mod writes only its own state, and this one is " +
                                surroundings.mod);
}

void AdaptQuestion(Json& fields, const Surroundings&) {
  if (Member(fields, "options").is_object()) fields.update(InSnakeCase(Extract(fields, "options")));
  fields.erase("header");
  for (Json& option : fields["options"])
    option = option.is_object() ? Member(option, "label") : option;
}

const std::map<std::string_view, Method>& Methods() {
  static const std::map<std::string_view, Method> methods{
      {"tool.register",
       {{},
        {"is_deferred"},
        [](Json& fields, const Surroundings&) { Rename(fields, "is_read_only", "read_only"); }}},
      {"command.register", {{}, {"immediate"}}},
      {"prompt.submit", {{}, {"as_user"}, nullptr, PromptQueue::kName}},
      {"session.compact",
       {{},
        {},
        [](Json& fields, const Surroundings&) { fields.emplace("instructions", ""); },
        CompactionQueue::kName}},
      {"session.messages", {{}, {"as"}}},
      {"session.usage", {{}, {"breakdown", "columns"}}},
      {"session.turns", {.event = SessionUsage::kName}},
      {"session.cd",
       {{"cwd"},
        {},
        [](Json& fields, const Surroundings& surroundings) {
          fields["cwd"] =
              (std::filesystem::path(surroundings.cwd) / fields.at("cwd").get<std::string>())
                  .lexically_normal();
        }}},
      {"session.record",
       {{"name", "data"},
        {},
        [](Json& fields, const Surroundings&) { fields.emplace("version", 1); }}},
      {"model.complete", {{}, {"timeout_ms"}, AdaptCompletion}},
      {"state.get", {{"ref"}, {}, AdaptRef}},
      {"state.set", {{"ref", "value"}, {}, AdaptStateSet}},
      {"store.get", {{"key"}}},
      {"store.entry", {.parameters = {"key"}, .event = StoreGet::kName}},
      {"store.set", {{"key", "value"}}},
      {"store.delete", {{"key"}}},
      {"fs.read",
       {{"path"},
        {},
        [](Json& fields, const Surroundings&) {
          if (Extract(fields, "as") == "bytes") fields["base64"] = true;
        }}},
      {"fs.write", {{"path", "text"}}},
      {"fs.exists", {{"path"}}},
      {"fs.list", {{"path"}}},
      {"fs.stat", {{"path"}, {"resolve"}}},
      {"process.run",
       {{"argv"}, {}, [](Json& fields, const Surroundings&) { Rename(fields, "stdin", "input"); }}},
      {"http.fetch", {{"url"}}},
      {"clock.sleep",
       {{"duration_ms"},
        {},
        [](Json& fields, const Surroundings&) {
          fields["duration_ms"] = WholeMilliseconds(fields.at("duration_ms"));
        }}},
      {"random.bytes", {{"count"}}},
      {"env.get", {{"name"}}},
      {"ui.log",
       {{"text"},
        {},
        [](Json& fields, const Surroundings&) {
          fields.emplace("severity", Extract(fields, "to") == "debug" ? "debug" : "info");
        }}},
      {"ui.status",
       {{"text"}, {}, [](Json& fields, const Surroundings&) { fields.emplace("text", ""); }}},
      {"ui.toast", {{"text"}, {"timeout_ms"}}},
      {"ui.ask", {{"question", "options"}, {}, AdaptQuestion}}};
  return methods;
}

Json FieldsOf(const Method& method, const Json& arguments) {
  Json fields = Json::object();
  for (std::size_t i = 0; i < arguments.size() && i <= method.parameters.size(); ++i) {
    if (arguments[i].is_null()) continue;
    fields.update(i < method.parameters.size() ? Json{{method.parameters[i], arguments[i]}}
                                               : InSnakeCase(arguments[i]));
  }
  return fields;
}

// What a method gives, where that is more than its event's value.
Json ShowReturned(const std::string& name, std::string_view event, const Json& asked,
                  const Json& value) {
  if (name == "prompt.submit") return {{"text", asked["text"]}};
  if (name == "session.compact") return {{"skip", "it is queued, and comes before the next step"}};
  if (name == "session.turns") return value["runs"];
  if (name == "store.entry") return value;
  if (name == "session.messages") return ShowMessages(value, Member(asked, "as") == "api");
  if (name == "fs.read" && Member(asked, "as") == "bytes") return {{"base64", value}};
  return ShowValue(event, value);
}

Task<Result<Json>> CallEvent(Host& host, const Surroundings& surroundings, const std::string& name,
                             const Json& arguments) {
  const Method method = Methods().contains(name) ? Methods().at(name) : Method();
  const std::string event(method.event.empty() ? name : method.event);
  const Json asked = FieldsOf(method, arguments);
  Json fields = asked;
  for (const char* key : method.ignored) fields.erase(key);
  if (Member(fields, "timeout_ms").is_number())
    fields["timeout_ms"] = WholeMilliseconds(fields["timeout_ms"]);
  if (method.adapt != nullptr) method.adapt(fields, surroundings);
  const Result<Json> value = co_await host.Request(event, std::move(fields));
  if (event == ModelComplete::kName && !value && value.error().code != ErrorCode::kRefused &&
      value.error().code != ErrorCode::kInvalidArgument)
    co_return ShowCompletion(value);
  if (!value) co_return value.error();
  co_return ShowReturned(name, event, asked, value.value());
}

Task<Result<Json>> CallTool(Host& host, Json call) {
  const Json tool = Extract(call, "tool");
  if (!tool.is_string()) throw std::invalid_argument("it needs {tool, ...arguments}");
  for (const char* key : {"tool_use_id", "agentId"}) call.erase(key);
  const ToolOutcome outcome = co_await host.CallTool(tool, std::move(call));
  if (outcome.result && outcome.result->is_error &&
      outcome.text().starts_with("There is no tool called"))
    co_return Error{ErrorCode::kNotFound, outcome.text()};
  co_return ShowOutcome(ToJson(outcome));
}

Task<Result<Json>> RunAgent(Host& host, const Surroundings& surroundings, const Json& asked) {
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

// It is pure, so it is no event and leaves no record.
Json ShowShellLine(const Json& command) {
  if (!command.is_string()) throw std::invalid_argument("it needs the command, as a string");
  const ShellLine line = ParseShell(command.get_ref<const std::string&>());
  // Every key is there, even if it is empty, since a missing one would throw in Python.
  Json commands = Json::array();
  for (const ShellCommand& each : line.commands) {
    commands.push_back({{"program", each.program},
                        {"args", each.args},
                        {"subcommand", each.subcommand ? Json(*each.subcommand) : Json()},
                        {"flags", each.flags},
                        {"operands", each.operands},
                        {"redirects", ToJson(each.redirects)},
                        {"isKnown", each.is_known}});
  }
  return {{"commands", std::move(commands)},
          {"isComplete", line.is_complete},
          {"isKnown", line.is_known}};
}

}  // namespace

std::int64_t WholeMilliseconds(const Json& number) {
  constexpr double kFarFromOverflow = 1e15;
  return std::llround(std::clamp(number.get<double>(), 0.0, kFarFromOverflow));
}

Task<Result<Json>> CallMethod(Host host, Surroundings surroundings, std::string method,
                              Json arguments) {
  const Json first = arguments.is_array() && !arguments.empty() ? arguments[0] : Json::object();
  try {
    if (method == "shell.parse") co_return ShowShellLine(first);
    if (method == ToolCall::kName) co_return co_await CallTool(host, first);
    if (method == ToolCheck::kName)
      co_return ToJson(
          co_await host.CheckTool(first.at("tool"), first.value("input", Json::object())));
    if (method == CommandRun::kName)
      co_return InCamelCase(
          ToJson(co_await host.RunCommand(first.at("command"), first.value("args", ""))));
    if (method == AgentSpawn::kName || method == "agent.call")
      co_return co_await RunAgent(host, surroundings, first);
    co_return co_await CallEvent(host, surroundings, method, arguments);
  } catch (const std::invalid_argument& error) {
    co_return Error{ErrorCode::kInvalidArgument, Concat(method, ": ", error.what())};
  } catch (const Json::exception& error) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat(method, " was given wrong arguments: ", error.what())};
  }
}

}  // namespace modrail::mods::remote
