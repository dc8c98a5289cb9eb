#include "engine/src/host/host_events.hpp"

#include <absl/strings/escaping.h>

#include <cstdlib>
#include <random>

#include "engine/src/agents/agents.hpp"
#include "engine/src/agents/messages.hpp"
#include "engine/src/agents/spawning.hpp"
#include "engine/src/host/conversation.hpp"
#include "engine/src/host/mod_values.hpp"
#include "engine/src/host/submission.hpp"
#include "engine/src/host/variables.hpp"
#include "engine/src/journal/effects.hpp"
#include "engine/src/journal/names.hpp"
#include "engine/src/loop/commands.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/session/services.hpp"
#include "engine/src/tools/pipeline.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/table.hpp"
#include "modrail/version.hpp"

namespace modrail::engine {
namespace {

using kernel::Scope;
using Served = Task<Result<Json>>;

constexpr std::int64_t kRandomBytesMax = 1024;

Served Gives(Result<Json> value) { co_return value; }
Served Done(const Result<void>& done = Ok()) {
  return Gives(done ? Result<Json>(Json::object()) : done.error());
}
Served Invalid(std::string message) {
  return Gives(Error{ErrorCode::kInvalidArgument, std::move(message)});
}

Served WritesOnce(const Scope& scope, RecordBody body) {
  JournalOf(scope).WriteOnce(scope.key(), std::move(body));
  return Done();
}

template <class E>
Served Remembers(const Scope& scope, const E& event, const typename E::Value& value) {
  return Remember(JournalOf(scope), scope, E::kName, ToJson(event), ToJson(value));
}

// Each Serve is the bottom of one event. This one is for those that a mod serves or asks.
template <class E>
Served Serve(const Scope& scope, const E& event) {
  if constexpr (requires { event.Echo(); }) return Gives(ToJson(event.Echo()));
  bool safe = true;
  if constexpr (requires { event.IsSafeToRepeat(); }) safe = event.IsSafeToRepeat();
  return CallService(scope, E::kName, &event, ToJson(event), safe);
}

// By this a mod's program tells a terminal from a headless run, as it would under Claude Code.
template <class E>
void AddEntrypointTo(E& event, Leg& leg) {
  constexpr const char* kEntrypoint = "CLAUDE_CODE_ENTRYPOINT";
  if (leg.info().edition < 2 || std::getenv(kEntrypoint) != nullptr ||
      std::ranges::count(event.unset, std::string(kEntrypoint)) != 0)
    return;
  if (!event.env) event.env.emplace();
  event.env->emplace(kEntrypoint, leg.root().state().settings.surface ? "cli" : "sdk-cli");
}

// The variables that mods have set follow from the records, and are no part of the request.
template <class E>
Served StartProgram(Scope scope, E event) {
  Json request = ToJson(event);
  AddVariablesTo(event, JournalOf(scope));
  AddEntrypointTo(event, Leg::Of(scope));
  co_return co_await CallService(scope, E::kName, &event, std::move(request),
                                 event.IsSafeToRepeat());
}

Served Serve(const Scope& scope, const ProcessRun& event) { return StartProgram(scope, event); }
Served Serve(const Scope& scope, const ProcessSpawn& event) { return StartProgram(scope, event); }
Served Serve(const Scope& scope, const EnvSet& event) { return SetVariable(scope, event); }
Served Serve(const Scope& scope, const EnvGet& event) {
  return GetSetOrInheritedVariable(scope, event);
}
Served Serve(const Scope& scope, const HttpFetch& event) { return Fetch(scope, event); }

Served AskByCall(Scope scope, ToolUse call) {
  const ToolOutcome outcome = co_await RunExtensionCall(std::move(scope), call.name, call.input);
  if (!outcome.ok()) co_return Error{ErrorCode::kRefused, outcome.text()};
  co_return Json(DumpJson(outcome.result->structured));
}

Served Serve(const Scope& scope, const UiAsk& event) {
  if (event.call) return AskByCall(scope, *event.call);
  if (event.options.empty()) return Invalid("a question needs options");
  return CallService(scope, UiAsk::kName, &event, ToJson(event), true);
}

Served Serve(const Scope& scope, const StateGet& event) { return GetState(scope, event); }
Served Serve(const Scope& scope, const StateSet& event) { return SetState(scope, event); }
Served Serve(const Scope& scope, const StoreGet& event) { return GetStored(scope, event); }
Served Serve(const Scope& scope, const StoreKeys& event) { return ListStored(scope, event); }

Served Serve(const Scope& scope, const StoreSet& event) {
  return ChangeStored(scope, {.mod = event.origin,
                              .name = event.key,
                              .value = event.value,
                              .if_version = event.if_version});
}

Served Serve(const Scope& scope, const StoreDelete& event) {
  return ChangeStored(
      scope,
      {.mod = event.origin, .name = event.key, .removes = true, .if_version = event.if_version});
}

Served Serve(const Scope& scope, const ToolList&) {
  return Gives(ToJson(WiringOf(scope).ToolDefinitions()));
}

Served Serve(const Scope& scope, const ToolRegister& event) {
  std::string mod = event.origin;
  std::ranges::replace_if(mod, [](char c) { return !IsName({&c, 1}, "_-", 1); }, '_');
  Tool tool{.name = Concat("mcp__", mod, "__", event.name),
            .description = event.description,
            .read_only = event.read_only == true,
            .run = [mod = event.origin](Host&, const ToolInvocation&) -> Task<ToolResult> {
              co_return ToolResult::Failure(
                  Concat("The mod ", mod, " registered this tool, but did not answer."));
            }};
  if (!event.input_schema.is_null()) tool.input_schema = event.input_schema;
  Wiring& wiring = WiringOf(scope);
  const std::string name = tool.name;
  const auto earlier = wiring.FindTool(name);
  if (earlier && earlier->identity->mod == event.origin) wiring.tools.erase(name);
  if (event.withdraws == true) {
    wiring.tools_changed = true;
    return Gives(Json(name));
  }
  const Result<void> added = wiring.AddTool(event.origin, std::move(tool));
  if (!added && earlier) wiring.tools[name] = earlier;
  return added ? Gives(Json(name)) : Done(added);
}

Served Serve(const Scope& scope, const AgentList& event) {
  Leg& leg = event.from_the_top == true ? Leg::Of(scope).root() : Leg::Of(scope);
  return Remembers(scope, event, leg.subagents().Describe());
}

Served Serve(const Scope& scope, const AgentRegister& event) {
  if (event.withdraws == true) {
    WiringOf(scope).agents.erase(event.name);
    return Done();
  }
  if (event.name.empty() || event.max_turns.value_or(1) < 1)
    return Invalid("an agent needs a name, and max_turns above 0");
  WiringOf(scope).agents[event.name] = {.name = event.name,
                                        .description = event.description,
                                        .prompt = event.prompt,
                                        .model = event.model,
                                        .effort = event.effort,
                                        .tools = event.tools,
                                        .disallowed_tools = event.disallowed_tools,
                                        .max_turns = event.max_turns,
                                        .has_worktree = event.has_worktree,
                                        .background = event.background};
  return Done();
}

Served Serve(const Scope& scope, const AgentLimits& event) {
  return Remembers(scope, event, {kLiveAgentsMax, Leg::Of(scope).runner().agent_depth_max});
}

Served Serve(const Scope& scope, const CommandRegister& event) {
  if (event.withdraws == true) {
    std::erase_if(WiringOf(scope).commands, [&event](const auto& each) {
      return each.first == event.name && each.second.plugin == event.origin;
    });
    return Done();
  }
  return Done(WiringOf(scope).AddCommand(event.origin, {.name = event.name,
                                                        .description = event.description,
                                                        .argument_hint = event.argument_hint,
                                                        .aliases = event.aliases,
                                                        .immediate = event.immediate}));
}

Served Serve(const Scope& scope, const CommandList&) {
  return Gives(ToJson(ListCommands(Leg::Of(scope))));
}

// As with shared state, the prompt is durable there before the subagent records that it was sent.
Served QueueAtTheTop(Scope scope, PromptQueue event) {
  Leg* root = &Leg::Of(scope);
  const Json request = ToJson(event);
  const std::string key = Key::OfSubagent(root->info().id, scope.key(),
                                          root->journal().DigestOf(PromptQueue::kName, request));
  while (root->parent()) root = root->parent()->leg.get();
  const auto queue = [&]() -> Served {
    BOOST_OUTCOME_CO_TRY(QueuePrompt(root->Station(key), event));
    BOOST_OUTCOME_CO_TRY(co_await root->journal().Commit());
    co_return Json::object();
  };
  co_return co_await PerformEffect(JournalOf(scope), scope,
                                   {std::string(PromptQueue::kName), request, true, queue});
}

Served Serve(const Scope& scope, const PromptQueue& event) {
  if (PromptsTheTop(scope, event.origin)) return QueueAtTheTop(scope, event);
  return Done(QueuePrompt(scope, event));
}

Served Serve(const Scope& scope, const CompactionRun& event) { return CompactForMod(scope, event); }
Served Serve(const Scope& scope, const SessionNote& event) { return AddNote(scope, event); }
Served Serve(const Scope& scope, const SessionSend& event) {
  const bool is_to_itself = event.is_from_model != true && event.to == Leg::Of(scope).info().id;
  return is_to_itself ? SendToItself(scope, event) : SendToAnother(scope, event);
}
Served Serve(const Scope& scope, const TurnAbort& event) { return AbortTurn(scope, event); }
Served Serve(const Scope& scope, const SessionMessages& event) {
  return ReadMessages(scope, event);
}

Served Serve(const Scope& scope, const CompactionQueue& event) {
  return WritesOnce(scope, CompactionQueued{scope.key(), event.origin, event.instructions});
}

// These four follow from the records before them, and so need none of their own.
Served Serve(const Scope& scope, const SessionId&) { return Gives(Json(Leg::Of(scope).info().id)); }
Served Serve(const Scope& scope, const SessionCwd&) { return Gives(Json(StateOf(scope).cwd)); }
Served Serve(const Scope& scope, const SessionRoot&) {
  return Gives(Json(Leg::Of(scope).info().root.native()));
}
Served Serve(const Scope& scope, const SessionModel&) {
  return Gives(Json(StateOf(scope).settings.model));
}

Served Serve(const Scope& scope, const SessionSurfaces&) {
  const auto& surface = Leg::Of(scope).root().state().settings.surface;
  return Remember(JournalOf(scope), scope, SessionSurfaces::kName, nullptr,
                  surface ? Json::array({*surface}) : Json::array());
}

Served Serve(const Scope& scope, const SessionVersion& event) {
  return Remembers(scope, event, MODRAIL_VERSION);
}

Served Serve(const Scope& scope, const SessionUsage& event) {
  return Remembers(scope, event, GaugesOf(Leg::Of(scope)));
}

Served Serve(Scope scope, const SessionChangeDirectory& event) {
  const Leg& leg = Leg::Of(scope);
  const CwdChanged changed{leg.state().cwd, event.cwd};
  leg.journal().WriteOnce(scope.key(), DirectoryChanged{scope.key(), event.cwd});
  if (leg.info().edition >= 2 && !leg.state().agent && changed.old_cwd != changed.new_cwd)
    co_await kernel::Ask(scope, changed);
  co_return Json::object();
}

Served Serve(const Scope& scope, const SessionRecord& event) {
  if (!IsName(event.name, "_-.", 64) || event.version < 1)
    return Invalid(
        "a record needs a name of 1 to 64 letters, digits, _, - and ., and a version above 0");
  if (const auto fits = CheckJson(event.data); !fits) return Done(fits);
  return WritesOnce(scope,
                    ModRecorded{scope.key(), event.origin, event.name, event.version, event.data});
}

Served Serve(const Scope& scope, const ClockNow& event) {
  return Remembers(scope, event, Leg::Of(scope).clock().NowMs());
}
Served Serve(const Scope&, const ClockAfter&) { return Done(); }

Served Serve(const Scope& scope, const ClockSleep& event) {
  const auto sleep = [&leg = Leg::Of(scope), delay = BoundedDelay(event.duration_ms)]() -> Served {
    co_await leg.clock().Sleep(delay);
    co_return Json::object();
  };
  return PerformEffect(JournalOf(scope), scope,
                       {std::string(ClockSleep::kName), ToJson(event), true, sleep});
}

Served Serve(const Scope& scope, const RandomBytes& event) {
  if (event.count < 1 || event.count > kRandomBytesMax)
    return Invalid(Concat("the count of bytes must be from 1 to ", kRandomBytesMax));
  std::random_device source;
  std::string bytes(event.count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(source());
  return Remembers(scope, event, absl::BytesToHexString(bytes));
}

Served Serve(const Scope& scope, const UiLog& event) {
  return WritesOnce(scope, NoticeLogged{scope.key(), event.origin, event.severity, event.text});
}

Served Serve(const Scope& scope, const UiToast& event) {
  return WritesOnce(scope, NoticeLogged{scope.key(), event.origin, Severity::kInfo, event.text});
}

// Whoever follows the log may show it.
Served Serve(const Scope& scope, const UiStatus& event) {
  return WritesOnce(scope, NoticeLogged{scope.key(), event.origin, Severity::kDebug,
                                        Concat(NoticeLogged::kStatusMark, event.text)});
}

Result<void> CheckTimeout(std::optional<std::int64_t> timeout_ms) {
  if (timeout_ms.value_or(1) > 0 && timeout_ms <= std::numeric_limits<std::int32_t>::max())
    return Ok();
  return Error{ErrorCode::kInvalidArgument, "a timeout must be above 0, and within 24 days"};
}

Served Serve(Scope scope, const ModelFork& event) {
  BOOST_OUTCOME_CO_TRY(CheckTimeout(event.timeout_ms));
  const auto answer = co_await RequestFork(std::move(scope), event);
  if (answer.error) co_return Error{answer.error->code, answer.error->message};
  co_return ToJson(*answer.reply);
}

Served Serve(Scope scope, const ModelComplete& event) {
  BOOST_OUTCOME_CO_TRY(CheckTimeout(event.timeout_ms));
  const auto answer = co_await RequestAside(std::move(scope),
                                            {.model = event.model,
                                             .effort = event.effort,
                                             .requested_by = event.origin,
                                             .system = event.system,
                                             .prompt = event.prompt,
                                             .max_tokens = event.max_tokens,
                                             .web_search = event.web_search},
                                            event.prompt, event.timeout_ms);
  if (answer.error) co_return Error{answer.error->code, answer.error->message};
  co_return ToJson(*answer.reply);
}

Served Serve(const Scope& scope, const SettingsRead& event) { return ReadSettings(scope, event); }
Served Serve(const Scope& scope, const PromptRender& event) { return RenderPrompt(scope, event); }

Served Serve(const Scope& scope, const PromptMeasure& event) {
  return Remembers(scope, event, MeasurePrompt(Leg::Of(scope).state().configuration));
}

// The write itself changes `previous`, so that is no part of what a resume or a replay compares.
Served Serve(const Scope& scope, const ConfigSet& event) {
  return CallService(scope, ConfigSet::kName, &event,
                     {{"origin", event.origin}, {"key", event.key}, {"value", event.value}},
                     ConfigSet::IsSafeToRepeat());
}

// It is counted in the state, so it holds across a resume.
Served Serve(Scope scope, const UiInvalidate& event) {
  for (const std::string_view asked : {PromptAssemble::kName, PromptSectionText::kName,
                                       PromptCompose::kName, ToolDescribe::kName}) {
    if (event.event != asked) continue;
    BOOST_OUTCOME_CO_TRY(co_await SetState(
        scope,
        {.origin = std::string(kernel::kEngine), .key = InvalidationKey(asked), .value = true}));
  }
  co_return Json::object();
}

Served Serve(Scope scope, const McpCall& event) {
  if (!event.runs)
    co_return Error{ErrorCode::kNotFound,
                    Concat("no connected MCP server \"", Abbreviate(event.server, 100),
                           "\" has a tool \"", Abbreviate(event.tool, 100), "\"")};
  const ToolOutcome outcome = co_await RunExtensionCall(
      std::move(scope), *event.runs, event.args.is_null() ? Json::object() : event.args,
      /*by_mcp_call=*/true);
  if (outcome.deny) co_return Error{ErrorCode::kRefused, *outcome.deny};
  co_return ToJson(outcome.result.value_or(ToolResult()));
}

Served Serve(Scope scope, const MethodCall& event) {
  BOOST_OUTCOME_CO_TRY(
      const std::any answer,
      co_await RaiseHostEvent(scope.Extended("/run"), MethodRun::kName,
                              std::make_shared<const MethodRun>(MethodRun{
                                  event.origin, event.method, event.input, event.otherwise})));
  co_return ToJson(*std::any_cast<const MethodRun::Answer&>(answer).value);
}

Served Serve(const Scope&, const MethodRun& event) {
  if (event.otherwise) return Gives(ToJson(*event.otherwise));
  return Gives(Error{ErrorCode::kNotFound,
                     Concat("the host has no method \"", Abbreviate(event.method, 100), "\"")});
}

struct HostBottom {
  Served (*serve)(const Scope&, const void* input);
  const std::optional<std::string>& (*denial)(const std::any& answer);
};

const std::map<std::string_view, HostBottom>& HostBottoms() {
  static const auto bottoms = [] {
    std::map<std::string_view, HostBottom> all;
    boost::mp11::mp_for_each<EventTable>([&]<class E>(const E&) {
      if constexpr (HostEvent<E> && !std::is_same_v<E, AgentSpawn>) {
        all[E::kName] = {[](const Scope& scope, const void* input) {
                           return Serve(scope, *static_cast<const E*>(input));
                         },
                         [](const std::any& answer) -> const std::optional<std::string>& {
                           return std::any_cast<const typename E::Answer&>(answer).deny;
                         }};
      }
    });
    return all;
  }();
  return bottoms;
}

}  // namespace

bool HasBottom(std::string_view event) { return HostBottoms().contains(event); }

Task<std::any> ServeHostEvent(const kernel::EventType* type, std::shared_ptr<Error> failure,
                              Scope scope, kernel::Input input) {
  const auto& stand_ins = WiringOf(scope).stand_ins;
  const auto stand_in = stand_ins.find(type->name);
  Result<Json> value = co_await (stand_in != stand_ins.end()
                                     ? stand_in->second(scope, input.get())
                                     : HostBottoms().at(type->name).serve(scope, input.get()));
  if (value) co_return type->AnswerFromJson({{"value", std::move(value).value()}}).value();
  if (failure) *failure = value.error();
  co_return type->refuse(value.error().message);
}

Task<Result<std::any>> RaiseHostEvent(Scope scope, std::string_view event, kernel::Input input) {
  namespace outcome = boost::outcome_v2;
  if (!HasBottom(event))
    co_return outcome::failure(
        Error{ErrorCode::kInvalidArgument, Concat(event, " cannot be raised this way")});
  const kernel::EventType* type = &scope.bus().type(event);
  const auto failure = std::make_shared<Error>();
  std::any answer = (co_await kernel::RaiseErased(scope, event, input,
                                                  std::bind_front(ServeHostEvent, type, failure)))
                        .answer;
  // A deny has only words. The bottom's code is kept unless a handler has put its own deny there.
  if (const std::optional<std::string>& denial = HostBottoms().at(event).denial(answer))
    co_return outcome::failure(!denial->empty() && *denial == failure->message
                                   ? *failure
                                   : Error{ErrorCode::kRefused, *denial});
  co_return outcome::success(std::move(answer));
}

}  // namespace modrail::engine
