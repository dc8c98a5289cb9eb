#include "mods/remote/methods.hpp"

#include <cerrno>
#include <system_error>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/mods/shell.hpp"
#include "mods/remote/method.hpp"

namespace modrail::mods::remote {
namespace {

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

// Scripts stop a subagent with this tool of Claude Code's, which no model is offered here.
Task<Result<Json>> StopTask(Host& host, std::string id) {
  const Result<void> stopped = co_await host.StopAgent(id);
  const ToolResult result =
      stopped ? ToolResult::Success(Concat("The subagent ", id, " is being stopped."),
                                    {{"task_id", id}, {"task_type", "local_agent"}})
              : ToolResult::Failure(stopped.error().message);
  co_return ShowOutcome(ToJson(ToolOutcome{result}));
}

Task<Result<Json>> CallTool(Host& host, const Surroundings&, Json call) {
  const Json tool = Extract(call, "tool");
  if (!tool.is_string()) throw std::invalid_argument("it needs {tool, ...arguments}");
  if (tool == "TaskStop" && host.session().edition >= 2)
    co_return co_await StopTask(host, StringMember(call, "task_id"));
  for (const char* key : {"tool_use_id", "agentId"}) call.erase(key);
  const ToolOutcome outcome = co_await host.CallTool(tool, std::move(call));
  if (outcome.result && outcome.result->is_error &&
      outcome.text().starts_with("There is no tool called"))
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

MethodTable OtherMethods() {
  return {{"tool.call", {.call = CallTool}},
          {"tool.check", {.call = CheckTool}},
          {"shell.parse", {.call = ParseShellLine}},
          {"tool.register", {{}, {"is_deferred"}, AdaptTool}},
          {"state.get", {{"ref"}, {}, AdaptRef}},
          {"state.set", {{"ref", "value"}, {}, AdaptStateSet}},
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
    all.merge(ModelMethods());
    all.merge(SystemMethods());
    all.merge(PromptMethods());
    return all;
  }();
  return methods;
}

const Method& MethodCalled(const std::string& name) {
  static const Method plain{};
  const auto found = AllMethods().find(name);
  return found == AllMethods().end() ? plain : found->second;
}

bool IsServed(std::string_view method) {
  const auto is_its_event = [method](const EventDescription& event) {
    return event.of_the_host && event.name == method;
  };
  return AllMethods().contains(method) || method == "clock.every" ||
         std::ranges::any_of(DescribeEvents(), is_its_event);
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

// The option for which the host has refused a call before raising it, if that can go without.
std::string DispensableOption(const std::string& event, const Result<Json>& value) {
  static const RE2 unknown(R"([\w.]+: /(\w+): no such field)");
  static const RE2 limits(
      "allow|deny|permission|sandbox|isolat|only|redirect|dry|(^|_)mode$|^(uid|gid|user)$");
  static const RE2 overwrites(R"(fs\.write|(store|state)\.(set|delete))");
  std::string option;
  if (value || value.error().code != ErrorCode::kInvalidArgument ||
      !RE2::FullMatch(value.error().message, unknown, &option))
    return "";
  return RE2::PartialMatch(option, limits) || RE2::FullMatch(event, overwrites) ? "" : option;
}

// Mods tell what went wrong with a file or a program by the last word.
void AppendErrno(Error& error) {
  constexpr std::array<std::pair<int, const char*>, 10> kNames{{{ENOENT, "ENOENT"},
                                                                {ENOTDIR, "ENOTDIR"},
                                                                {EISDIR, "EISDIR"},
                                                                {EACCES, "EACCES"},
                                                                {EPERM, "EPERM"},
                                                                {EEXIST, "EEXIST"},
                                                                {ELOOP, "ELOOP"},
                                                                {ENOSPC, "ENOSPC"},
                                                                {EROFS, "EROFS"},
                                                                {ENAMETOOLONG, "ENAMETOOLONG"}}};
  for (const auto& [number, name] : kNames) {
    if (error.message.ends_with(std::generic_category().message(number)) ||
        (number == ENOENT && error.code == ErrorCode::kNotFound) ||
        (number == EISDIR && error.message.ends_with("is a directory, not a file"))) {
      error.message += Concat(": ", name);
      return;
    }
  }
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
  if (event == StateGet::kName && host.session().edition >= 2 && Member(shown, "version") > 0)
    shown.emplace("value", nullptr);
  co_return shown;
}

}  // namespace

Task<Result<Json>> RequestLeniently(Host& host, const Surroundings& surroundings, std::string event,
                                    Json fields) {
  while (true) {
    Result<Json> value = co_await host.Request(event, fields);
    const std::string option = DispensableOption(event, value);
    if (host.session().edition < 2 || option.empty() || fields.erase(option) == 0) co_return value;
    const Json as_written = InCamelCase(Json{{option, true}});
    if (surroundings.warn)
      surroundings.warn(Concat("$.", event, " has no option \"", as_written.begin().key(),
                               "\" in modrail, so it is ignored"));
  }
}

Support SupportOf(std::string_view method) {
  if (IsServed(method)) return Support::kServed;
  return ValueWithoutScreen(method) ? Support::kNeedsScreen : Support::kMissing;
}

std::optional<Json> ValueWithoutScreen(std::string_view method) {
  static const Json values = Json::parse(R"({
    "audio.play": null, "telemetry.log": null, "telemetry.mark": null,
    "prompt.read": {"text": "", "cursor": 0},
    "prompt.fill": {"isFilled": false, "refusal": "no_composer", "text": "", "cursor": 0},
    "prompt.paint": {"isPainted": false, "text": "", "cursor": 0},
    "prompt.suggest": {"isShown": false},
    "theme.set": {"isDrawn": false}, "theme.clear": {"isDrawn": false},
    "ui.panes": [], "ui.close": null, "ui.selection": null, "ui.notice": null, "ui.invalidate": null,
    "ui.open": {"isPlaced": false, "reason": "no-surface"},
    "ui.place": {"isPlaced": false, "reason": "no-surface"},
    "ui.copy": {"isCopied": false, "reason": "no-surface"},
    "ui.notify": {"isSent": false, "reason": "no-surface"}, "ui.cancelNotify": {"isSent": false},
    "ui.focus": {"deny": "no-surface"}, "ui.scroll": {"deny": "no-surface"},
    "ui.blit": {"deny": "no-surface"}, "ui.view": {"deny": "no-surface"}})");
  const std::string_view noun = method.substr(0, method.find('.'));
  const auto found = values.find(std::string(method));
  if (found == values.end() && noun != "ui" && noun != "audio" && noun != "theme" &&
      noun != "telemetry")
    return std::nullopt;
  if (IsServed(method)) return std::nullopt;
  return std::make_optional<Json>(found == values.end() ? Json::object() : *found);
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
  if (!IsServed(method))
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("the host has no method \"", Abbreviate(method, 100), "\"")};
  try {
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
