#include "mods/remote/methods.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/mods/shell.hpp"
#include "mods/common/script_notes.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/remote/call_options.hpp"
#include "mods/remote/method.hpp"

namespace modrail::mods::remote {
namespace {

// A ref is `{plugin, key, id}`, or a key of the mod's own.
void AdaptRef(Json& fields, const Surroundings& surroundings) {
  Json ref = Extract(fields, "ref");
  if (ref.is_string()) ref = {{"key", ref}};
  const Json& id = Member(ref, "id");
  fields["key"] = ref.at("key").get<std::string>();
  fields["mod"] = ref.value("plugin", surroundings.mod);
  if (id.is_null()) return;
  const std::string member = id.is_string() ? id.get<std::string>() : id.dump();
  fields["key"] = Concat(StringMember(fields, "key"), "/", member);
  if (surroundings.host != nullptr) fields["id"] = member;
}

// Claude Code keeps facts of its own under that name, of which there is only the mode here.
Json ShowStateOfEngine(const Surroundings& surroundings, const std::string& key, Json shown) {
  if (key == "mode")
    return {{"value", SessionModes::Of(surroundings.host->session())}, {"version", 1}};
  if (Member(shown, "version") == 0 && surroundings.warn)
    surroundings.warn(Concat("modrail has no state \"", Abbreviate(key, 100), "\" of the engine"));
  return shown;
}

void AdaptStateSet(Json& fields, const Surroundings& surroundings) {
  AdaptRef(fields, surroundings);
  if (Extract(fields, "mod") != surroundings.mod)
    throw std::invalid_argument("a mod writes only its own state, and this one is " +
                                surroundings.mod);
}

void AdaptQuestion(Json& fields, const Surroundings& surroundings) {
  if (Member(fields, "options").is_object()) fields.update(InSnakeCase(Extract(fields, "options")));
  if (surroundings.host == nullptr) fields.erase("header");
  if (surroundings.host != nullptr && Member(fields, "options").empty())
    fields["options"] = Json::array({"Yes", "No"});
  for (Json& option : fields["options"])
    option = option.is_object() ? Member(option, "label") : option;
}

// `required: true` within a property is of an old draft, which says nothing in today's.
void DropRequiredFlags(Json& schema) {
  if (!schema.is_object()) return;
  if (Member(schema, "required").is_boolean()) schema.erase("required");
  if (schema.contains("items")) DropRequiredFlags(schema["items"]);
  if (!Member(schema, "properties").is_object()) return;
  for (Json& property : schema["properties"]) DropRequiredFlags(property);
}

void AdaptTool(Json& fields, const Surroundings& surroundings) {
  Rename(fields, "is_read_only", "read_only");
  if (surroundings.host == nullptr || !Member(fields, "input_schema").is_object()) return;
  fields["input_schema"].emplace("type", "object");
  DropRequiredFlags(fields["input_schema"]);
}

Task<Result<Json>> CallTool(Host& host, const Surroundings&, Json call) {
  const Json tool = Extract(call, "tool");
  if (!tool.is_string()) throw std::invalid_argument("it needs {tool, ...arguments}");
  for (const char* key : {"tool_use_id", "agentId"}) call.erase(key);
  if (host.session().edition >= 2) call.erase("consent");
  const bool is_missing = !host.session().roster->FindTool(tool);
  const ToolOutcome outcome = co_await host.CallTool(tool, std::move(call));
  if (is_missing && outcome.result && outcome.result->is_error)
    co_return Error{ErrorCode::kNotFound, outcome.text()};
  co_return ShowOutcome(ToJson(outcome));
}

Task<Result<Json>> CheckTool(Host& host, const Surroundings& surroundings, Json call) {
  const auto verdict =
      co_await host.CheckTool(call.at("tool"), call.value("input", Json::object()));
  co_return ShowVerdict(surroundings, ToJson(verdict));
}

// It is pure, so it is no event and leaves no record.
Task<Result<Json>> ParseShellLine(Host&, const Surroundings&, Json command) {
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
  co_return Json{{"commands", std::move(commands)},
                 {"isComplete", line.is_complete},
                 {"isKnown", line.is_known}};
}

// The host for JavaScript serves these by itself.
constexpr std::array<std::string_view, 4> kMethodsOfJavaScript{"wasm.compile", "http.stream",
                                                               "model.stream", "session.waitUntil"};

Task<Result<Json>> ServeElsewhere(Host&, const Surroundings&, Json) {
  throw std::invalid_argument("it is only for JavaScript");
}

MethodTable OtherMethods() {
  return {{"tool.call", {.call = CallTool}},
          {"tool.check", {.call = CheckTool}},
          {"shell.parse", {.call = ParseShellLine}},
          {"tool.register", {{}, {"is_deferred"}, AdaptTool}},
          {"state.get", {{"ref"}, {}, AdaptRef}},
          // All state lasts as long as the conversation.
          {"state.set", {{"ref", "value"}, {"lasts"}, AdaptStateSet}},
          {"store.get", {{"key"}}},
          {"store.entry",
           {.parameters = {"key"},
            .event = StoreGet::kName,
            .show = [](const Json&, const Result<Json>& entry) { return entry; }}},
          {"store.set", {{"key", "value"}}},
          {"store.delete", {{"key"}}},
          {"clock.sleep",
           {{"duration_ms"},
            {},
            [](Json& fields, const Surroundings&) {
              fields["duration_ms"] = WholeMilliseconds(fields.at("duration_ms"));
            }}},
          {"random.bytes", {{"count"}}},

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
}

const MethodTable& AllMethods() {
  static const MethodTable methods = [] {
    MethodTable all = OtherMethods();
    all.merge(SessionMethods());
    all.merge(TerminalMethods());
    all.merge(ModelMethods());
    all.merge(FileMethods());
    all.merge(SystemMethods());
    all.merge(PromptMethods());
    for (const std::string_view name : kMethodsOfJavaScript) all[name] = {.call = ServeElsewhere};
    return all;
  }();
  return methods;
}

const Method& MethodCalled(const std::string& name) {
  static const Method plain{};
  const auto found = AllMethods().find(name);
  return found == AllMethods().end() ? plain : found->second;
}

Json FieldsOf(const Method& method, const Json& arguments) {
  Json fields = Json::object();
  for (std::size_t i = 0; i < arguments.size() && i <= method.parameters.size(); ++i) {
    if (arguments[i].is_null()) continue;
    if (i == method.parameters.size() && !arguments[i].is_object())
      throw std::invalid_argument(Concat("its argument ", i + 1, " must be an object"));
    fields.update(i < method.parameters.size() ? Json{{method.parameters[i], arguments[i]}}
                                               : InSnakeCase(arguments[i]));
  }
  return fields;
}

Task<Result<Json>> Failing(Error error) { co_return error; }

// One that a mod has added, or one for a screen that a mod has a hook on.
Task<Result<Json>> CallOtherMethod(Host& host, const Surroundings& surroundings, std::string method,
                                   const Json& arguments) {
  MethodCall call{.input = arguments.empty() ? Json::object() : arguments[0]};
  if (method == kCopyMethod && !host.session().Shared<ScriptNotes>()->IsHooked(method))
    co_return co_await CopyToClipboard(host, StringMember(call.input, "text"));
  if (auto value = ValueWithoutScreen(method)) {
    call.input = InputOfCallOnScreen(surroundings, method, arguments);
    call.otherwise.emplace().value = std::move(*value);
  } else if (arguments.size() > 1) {
    throw std::invalid_argument("a mod's method takes one argument");
  }
  call.method = std::move(method);
  Result<MethodValue> given = co_await host.Request(std::move(call));
  if (given) co_return std::move(given.value().value);
  // A script would take it for a missing file.
  if (given.error().code == ErrorCode::kNotFound) given.error().code = ErrorCode::kInvalidArgument;
  co_return given.error();
}

Result<void> CheckMayCall(const Host& host, const Surroundings& surroundings,
                          const std::string& method) {
  const Support support = SupportOf(method);
  if (support == Support::kMissing || (support != Support::kServed && host.session().edition < 2))
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the host has no method \"", Abbreviate(method, 100), "\"")};
  const auto& withheld = host.session().Shared<ScriptNotes>()->withheld;
  const auto taken = withheld.find(std::string_view(method).substr(0, method.find('.')));
  if (taken == withheld.end() || taken->second == surroundings.mod) return Ok();
  return Error{ErrorCode::kRefused,
               Concat("$.", taken->first, " is withheld by the mod ", taken->second)};
}

Task<Result<Json>> CallEvent(Host& host, const Surroundings& surroundings, const std::string& name,
                             const Json& arguments) {
  const Method& method = MethodCalled(name);
  const std::string event(method.event.empty() ? name : method.event);
  const Json asked = FieldsOf(method, arguments);
  Json fields = asked;
  for (const char* key : method.ignored) fields.erase(key);
  if (Member(fields, "timeout_ms").is_number())
    fields["timeout_ms"] = WholeMilliseconds(fields["timeout_ms"]);
  if (method.adapt != nullptr) method.adapt(fields, surroundings);
  Result<Json> value = co_await RequestLeniently(host, surroundings, event, std::move(fields));
  if (!value && (name.starts_with("fs.") || name.starts_with("process.")) &&
      host.session().edition >= 2)
    AppendErrno(value.error());
  if (method.show != nullptr) co_return method.show(asked, value);
  if (!value) co_return value.error();
  Json shown = ShowValue(event, value.value());
  if (event != StateGet::kName || host.session().edition < 2) co_return shown;
  if (Member(shown, "version") > 0) shown.emplace("value", nullptr);
  if (const Json& ref = Member(asked, "ref"); Member(ref, "plugin") == "engine")
    co_return ShowStateOfEngine(surroundings, StringMember(ref, "key"), std::move(shown));
  co_return shown;
}

}  // namespace

Task<Result<Json>> RequestLeniently(Host& host, const Surroundings& surroundings, std::string event,
                                    Json fields) {
  if (host.session().edition >= 2) {
    if (const Result<void> dropped = DropUnknownOptions(surroundings, event, fields); !dropped)
      return Failing(dropped.error());
  }
  return host.Request(event, std::move(fields));
}

void AppendErrno(Error& error) {
  if (error.code == ErrorCode::kNotFound) error.errno_name = "ENOENT";
  if (error.errno_name) error.message += ": " + *error.errno_name;
}

bool IsOnlyForJavaScript(std::string_view method) {
  return std::ranges::count(kMethodsOfJavaScript, method) != 0;
}

bool IsServed(std::string_view method) {
  // With these a script could get past the hooks on a method, or raise an event under any name.
  if (method == MethodCall::kName || method == MethodRun::kName || method == PluginRegister::kName)
    return false;
  return AllMethods().contains(method) || method == "clock.every" ||
         FindHostEvent(method) != nullptr;
}

bool IsNounOfHost(std::string_view noun) {
  static const RE2 nouns(
      "classic|tool|prompt|turn|session|agent|command|model|skill|plugin|engine|config|settings|ui|"
      "fs|process|http|mcp|store|state|clock|env|audio|theme|wasm|telemetry|attribution|vcs|"
      "method|shell|random|compaction|context");
  return RE2::FullMatch(std::string(noun), nouns);
}

Support SupportOf(std::string_view method) {
  if (IsServed(method) || method == kCopyMethod) return Support::kServed;
  if (ValueWithoutScreen(method)) return Support::kNeedsScreen;
  return IsNounOfHost(method.substr(0, method.find('.'))) ? Support::kMissing : Support::kOfMod;
}

std::string InPlainWords(std::string message) {
  static const std::array<std::pair<RE2, const char*>, 3> rewordings{
      {{R"(\[json\.exception\S* type must be (\w+), but is (\w+))",
        R"(a value must be a \1, and is \2)"},
       {R"(\[json\.exception\S* key '(.*)' not found)", R"("\1" is missing)"},
       {R"(\[json\.exception.*)", "a value is missing, or of the wrong type"}}};
  for (const auto& [pattern, words] : rewordings) RE2::Replace(&message, pattern, words);
  return message;
}

std::int64_t WholeMilliseconds(const Json& number) {
  constexpr double kFarFromOverflow = 1e15;
  return std::llround(std::clamp(number.get<double>(), 0.0, kFarFromOverflow));
}

Task<Result<Json>> CallMethod(Host host, Surroundings surroundings, std::string method,
                              Json arguments) {
  const Json first = arguments.is_array() && !arguments.empty() ? arguments[0] : Json::object();
  BOOST_OUTCOME_CO_TRY(CheckMayCall(host, surroundings, method));
  try {
    if (!IsServed(method))
      co_return co_await CallOtherMethod(host, surroundings, method,
                                         arguments.is_array() ? arguments : Json::array());
    if (const Method& row = MethodCalled(method); row.call != nullptr)
      co_return co_await row.call(host, surroundings,
                                  row.parameters.empty() ? first : FieldsOf(row, arguments));
    co_return co_await CallEvent(host, surroundings, method, arguments);
  } catch (const std::invalid_argument& error) {
    co_return Error{ErrorCode::kInvalidArgument, Concat(method, ": ", error.what())};
  } catch (const Json::exception& error) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat(method, " was given wrong arguments: ", InPlainWords(error.what()))};
  }
}

}  // namespace modrail::mods::remote
