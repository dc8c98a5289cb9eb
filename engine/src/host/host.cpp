#include "modrail/engine/host.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/agents/agents.hpp"
#include "engine/src/host/choices.hpp"
#include "engine/src/host/host_events.hpp"
#include "engine/src/host/submission.hpp"
#include "engine/src/host/variables.hpp"
#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/commands.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/attachments.hpp"
#include "engine/src/session/background_work.hpp"
#include "engine/src/session/effort.hpp"
#include "engine/src/session/leg.hpp"
#include "engine/src/session/model_names.hpp"
#include "engine/src/tools/dry_run.hpp"
#include "engine/src/tools/pipeline.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

using engine::JournalOf;
using engine::Leg;
using engine::StateOf;
using engine::WiringOf;
using kernel::Frame;
using kernel::Scope;

// `recorded_seq` is where the log has the result of `task` already, or 0.
template <class T>
Task<T> WhilePaused(std::shared_ptr<Frame> frame, Task<T> task, std::int64_t recorded_seq = 0) {
  const Frame::Pause pause(*frame);
  Leg& leg = Leg::Of(frame->scope());
  // The bus meters only a handler's own time, and a ModMeter includes its host calls.
  const absl::Cleanup meter = [&, start = leg.clock().Elapsed()] {
    if (frame->handler().around)
      leg.meters()[frame->handler().mod].time += leg.clock().Elapsed() - start;
  };
  engine::Work& work = leg.WorkAt(frame->scope().key());
  if (recorded_seq == 0) co_return co_await work.Supervise(std::move(task));
  co_return co_await leg.recorded_order().InTurn(frame.get(), recorded_seq,
                                                 work.Supervise(std::move(task)));
}

// For a call that outlasts the stop of all others, such as the one that is its cause.
template <class T>
Task<T> Unsupervised(std::shared_ptr<Frame> frame, Task<T> task) {
  const Frame::Pause pause(*frame);
  co_return co_await std::move(task);
}

template <class T>
Task<T> CountedWhileOpen(Scope scope, Task<T> task) {
  Leg& leg = Leg::Of(scope);
  ++leg.leftovers().open;
  const absl::Cleanup end = [&leg] {
    --leg.leftovers().open;
    leg.leftovers().last_end = leg.clock().Elapsed();
  };
  co_return co_await std::move(task);
}

// Counts the call among the Leftovers, if it is such a one. A loop that a mod has begun at the
// session's start or in a timer may never end.
template <class T>
Task<T> MayBeLeftOver(const Scope& scope, Task<T> task) {
  const Key::Kind kind = Key(scope.key()).kind();
  if (scope.origin_tier() == Tier::kBuiltin ||
      (kind != Key::Kind::kRun && kind != Key::Kind::kEnding))
    return task;
  return CountedWhileOpen(scope, std::move(task));
}

// The words as the handlers have left them, or else an empty answer.
Task<std::any> AnswerAnnouncement(std::string_view event, Scope scope, kernel::Input input) {
  if (std::any wording = engine::WordingAtBottom(event, input.get()); wording.has_value())
    co_return wording;
  co_return Leg::Of(scope).type(event).AnswerFromJson(Json::object()).value();
}

// Beside the caller's frames, but as deep as they are, so that a handler which brings its own event
// about comes to an end.
Task<std::any> RaiseAsEngine(Scope caller, std::string_view event, kernel::Input input) {
  Leg& leg = Leg::Of(caller);
  if (!leg.HasHandlers(event)) co_return std::any();
  const Scope scope =
      Scope(leg.shared_from_this(), caller.key(), caller.depth()).About(caller.subject());
  kernel::Bottom bottom = std::bind_front(AnswerAnnouncement, event);
  co_return (co_await kernel::RaiseErased(scope, event, std::move(input), std::move(bottom)))
      .answer;
}

Task<std::any> RaiseNothing() { co_return std::any(); }

std::int64_t FinishedSeq(const auto& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? 0 : found->second.finished_seq;
}

Task<Result<std::string>> ReadMovedResult(Leg& leg, std::string tool_use_id) {
  const auto& moved = leg.state().conversation.moved_results;
  const auto found = moved.find(tool_use_id);
  if (found == moved.end()) {
    co_return Error{ErrorCode::kNotFound,
                    Concat("the conversation has no call \"", Abbreviate(tool_use_id, 140),
                           "\" whose result was moved out")};
  }
  BOOST_OUTCOME_CO_TRY(const auto records,
                       co_await leg.journal().Read({.after_seq = found->second - 1, .limit = 1}));
  co_return std::get<ResultMoved>(records.at(0).body).text;
}

template <class T>
Task<Result<T>> Refused(Error error) {
  co_return error;
}

Task<Result<void>> WithoutValue(Task<Result<Observed>> request) {
  BOOST_OUTCOME_CO_TRY(co_await std::move(request));
  co_return Ok();
}

Task<Result<Json>> JsonValueOf(const kernel::EventType& type, Task<Result<std::any>> raising) {
  const Result<std::any> raised = co_await std::move(raising);
  if (!raised) co_return raised.error();
  co_return std::move(type.AnswerToJson(raised.value())["value"]);
}

}  // namespace

const SessionInfo& Host::session() const { return Leg::Of(frame_->scope()).info(); }

const std::string& Host::model() const { return StateOf(frame_->scope()).settings.model; }

ProviderAbilities Host::abilities() const {
  const auto provider = WiringOf(frame_->scope()).FindProvider(model());
  return provider ? provider.value()->abilities : ProviderAbilities();
}

std::filesystem::path Host::cwd() const { return StateOf(frame_->scope()).cwd; }

SessionFacts Host::facts() const {
  const Leg& leg = Leg::Of(frame_->scope());
  const SessionState& state = leg.state();
  const std::optional<RunState>& run = leg.root().state().run;
  std::optional<std::int64_t> window = state.window_tokens;
  if (!window && leg.wiring().window) window = leg.wiring().window(state.settings.model);
  return {state.clears.value_or(0), run ? run->progress.seq : 0, engine::EffortOf(state), window};
}

std::string_view Host::origin() const { return frame_->scope().origin(); }

Tier Host::origin_tier() const { return frame_->scope().origin_tier(); }

std::string Host::ModelFor(const std::string& name) const {
  return engine::ModelNamed(WiringOf(frame_->scope()),
                            engine::WithAliasesOfMods(StateOf(frame_->scope())), name);
}

std::map<std::string, std::optional<std::string>> Host::variables() const {
  return engine::VariablesSetIn(JournalOf(frame_->scope()));
}

std::optional<std::string> Host::variable(std::string_view name) const {
  return engine::VariableSetIn(JournalOf(frame_->scope()), name);
}

const std::vector<std::string>& Host::secrets() const {
  return JournalOf(frame_->scope()).secrets();
}

const std::string& Host::mod() const { return frame_->handler().mod; }

// No coroutine itself, so the call's ordinal is taken when the handler asks, not when it awaits.
Task<Result<std::any>> Host::Raise(std::string_view event, std::shared_ptr<const void> input) {
  const Scope scope = frame_->Enter();
  if (event == TurnAbort::kName)
    return Unsupervised(frame_, engine::RaiseHostEvent(scope, event, std::move(input)));
  std::int64_t seq = FinishedSeq(StateOf(scope).effects, scope.key());
  if (seq == 0) seq = JournalOf(scope).driver().SeqOfCall(scope.key());
  auto raising = engine::RaiseHostEvent(scope, event, std::move(input));
  const bool only_waits = event == ClockSleep::kName || event == ProcessRead::kName;
  return WhilePaused(
      frame_, only_waits ? std::move(raising) : MayBeLeftOver(scope, std::move(raising)), seq);
}

Task<std::any> Host::RaiseClassic(std::string_view event, std::shared_ptr<const void> input) {
  if (session().edition < 2) return RaiseNothing();
  return WhilePaused(frame_, RaiseAsEngine(frame_->Enter(), event, std::move(input)));
}

bool Host::HasHandlers(std::string_view event) const {
  return frame_->scope().bus().HasHandlers(event);
}

Task<Result<Json>> Host::Request(std::string_view event, Json fields) {
  if (!engine::HasBottom(event) || !fields.is_object())
    return Refused<Json>({ErrorCode::kInvalidArgument,
                          Concat("the host has no method \"", Abbreviate(event, 100), "\"")});
  const kernel::EventType& type = frame_->scope().bus().type(event);
  fields["origin"] = mod();
  auto input = type.InputFromJson(fields);
  if (!input)
    return Refused<Json>({ErrorCode::kInvalidArgument, Concat(event, ": ", input.error().message)});
  return JsonValueOf(type, Raise(type.name, std::move(input).value()));
}

Task<ToolCheck::Answer> Host::CheckTool(std::string tool, Json input) {
  return WhilePaused(frame_, engine::QueryCheck(frame_->Enter(), {.tool = std::move(tool),
                                                                  .input = std::move(input),
                                                                  .requested_by = mod()}));
}

Task<CommandRun::Answer> Host::RunCommand(std::string command, std::string args) {
  return WhilePaused(
      frame_, engine::RaiseCommand(frame_->Enter(), {std::move(command), std::move(args), mod()}));
}

Task<Result<PromptSubmit::Answer>> Host::SubmitPrompt(PromptQueue prompt, bool is_detached) {
  const Scope scope = frame_->Enter();
  prompt.origin = mod();
  const auto raise = [frame = frame_, scope](PromptQueue event) {
    return WhilePaused(
        frame, MayBeLeftOver(scope, engine::RaiseHostEvent(
                                        scope, PromptQueue::kName,
                                        std::make_shared<const PromptQueue>(std::move(event)))));
  };
  return Unsupervised(frame_, engine::SubmitForMod(scope, std::move(prompt), is_detached, raise));
}

Task<Result<void>> Host::ChooseModel(std::string name) {
  return WhilePaused(frame_, engine::ChooseModel(frame_->Enter(), std::move(name)));
}

Task<Result<void>> Host::ChooseEffort(std::string level) {
  return WhilePaused(frame_, engine::ChooseEffort(frame_->Enter(), std::move(level)));
}

Task<ToolOutcome> Host::CallTool(std::string tool, Json input) {
  const Scope scope = frame_->Enter();
  return WhilePaused(
      frame_,
      MayBeLeftOver(scope, engine::RunExtensionCall(scope, std::move(tool), std::move(input))),
      FinishedSeq(StateOf(scope).calls, engine::ExtensionCallId(scope.key())));
}

Task<Result<std::vector<ToolDefinition>>> Host::ListTools() { return Request(ToolList{}); }

Task<Result<RunResult>> Host::RunAgent(AgentRequest request) {
  const Scope scope = frame_->Enter();
  return WhilePaused(frame_, engine::RunAgent(scope, std::move(request)),
                     FinishedSeq(StateOf(scope).agents, scope.key()));
}

Task<Result<SpawnedAgent>> Host::StartAgent(AgentRequest request) {
  return WhilePaused(frame_, engine::StartAgent(frame_->Enter(), std::move(request)));
}

Task<Result<RunResult>> Host::AwaitAgent(std::string agent_id) {
  return WhilePaused(frame_, engine::AwaitAgent(frame_->scope(), std::move(agent_id)));
}

Task<Result<void>> Host::StopAgent(std::string agent) {
  return WhilePaused(frame_, engine::StopAgent(frame_->Enter(), std::move(agent)));
}

Result<void> Host::Follow(BackgroundWork work) {
  return engine::FollowWork(frame_->scope(), std::move(work));
}

Task<Result<BackgroundTask>> Host::StopTask(std::string id) {
  return WhilePaused(frame_, engine::StopFollowedWork(frame_->Enter(), std::move(id)));
}

// A replay does not follow a subagent beyond a cancel or a limit. What it asks at the top from
// there on has the key of an input, and is not asked again.
Host Host::AtTheTop() const {
  Leg& leg = Leg::Of(frame_->scope());
  const bool is_cut_off = leg.parent() && engine::IsCutOff(leg);
  if (!leg.parent() || (is_cut_off && !leg.info().is_recorded)) return *this;
  const std::string place = frame_->key();
  std::string station = is_cut_off ? Key::OfSubagent(leg.info().id, place, "")
                                   : Key::OfTimer(0, Concat(leg.info().id, "/", place));
  if (Key(place).is_ahead()) station += Key::kAhead;
  return Host(std::make_shared<Frame>(leg.root().Station(std::move(station)),
                                      frame_->shared_handler(),
                                      place.substr(place.rfind('/') + 1)));
}

std::shared_ptr<void> Host::StopClock() const {
  frame_->StopClock();
  return {frame_.get(), [frame = frame_](void*) { frame->StartClock(); }};
}

void Host::ChooseOwnHearing(OwnHearing hearing) { frame_->ChooseOwnHearing(std::move(hearing)); }

std::vector<AgentDefinition> Host::AgentTypes() const {
  std::vector<AgentDefinition> types;
  for (const auto& [name, definition] : WiringOf(frame_->scope()).agents)
    types.push_back(definition);
  return types;
}

std::optional<AgentDefinition> Host::FindAgentType(const std::string& name) const {
  const AgentDefinition* found = WiringOf(frame_->scope()).FindAgent(name);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

Task<Result<std::vector<AgentInfo>>> Host::ListAgents() { return Request(AgentList{}); }

Result<void> Host::SetTools(std::vector<Tool> tools) {
  const Scope& scope = frame_->scope();
  if (auto reason = scope.Refusal("tools")) return Error{ErrorCode::kRefused, *reason};
  engine::Wiring& live = WiringOf(scope);
  engine::Wiring wiring{.tools = live.tools, .late_tools = live.late_tools};  // All or none.
  const std::string& mod = frame_->handler().mod;
  for (const std::string& name : std::exchange(wiring.late_tools[mod], {}))
    wiring.tools.erase(name);
  for (Tool& tool : tools) {
    wiring.late_tools[mod].push_back(tool.name);
    BOOST_OUTCOME_TRY(wiring.AddTool(mod, std::move(tool)));
  }
  live.tools = std::move(wiring.tools);
  live.late_tools = std::move(wiring.late_tools);
  live.tools_changed = true;
  return Ok();
}

Result<void> Host::ReplaceTool(Tool tool) {
  const Scope& scope = frame_->scope();
  if (auto reason = scope.Refusal("tools")) return Error{ErrorCode::kRefused, *reason};
  engine::Wiring& live = WiringOf(scope);
  const std::string name = tool.name;
  if (const auto old = live.FindTool(name); !old || old->identity->mod != mod())
    return Error{ErrorCode::kNotFound, Concat("the mod ", mod(), " has no tool ", name)};
  engine::Wiring checked;
  BOOST_OUTCOME_TRY(checked.AddTool(mod(), std::move(tool)));
  live.tools[name] = checked.tools.at(name);
  live.tools_changed = true;
  return Ok();
}

void Host::SetPromptCommands(std::vector<CommandDefinition> commands) {
  engine::Wiring& wiring = WiringOf(frame_->scope());
  std::vector<std::string>& own = wiring.late_commands[mod()];
  for (const std::string& name : std::exchange(own, {})) wiring.prompt_commands.erase(name);
  for (CommandDefinition& command : commands) {
    command.is_prompt = true;
    const std::string name = command.name;
    if (wiring.prompt_commands.emplace(name, std::move(command)).second) own.push_back(name);
  }
}

Task<Result<Reply>> Host::Complete(std::string prompt, std::string system,
                                   const std::string& model) {
  const engine::Wiring& wiring = WiringOf(frame_->scope());
  const ModelRole role = wiring.Role(model);
  const bool named = !model.empty() && !wiring.roles.contains(model);
  return Request(
      ModelComplete{.model = named ? ModelFor(model) : role.model.value_or(this->model()),
                    .effort = role.effort,
                    .system = system.empty() ? role.prompt.value_or("") : std::move(system),
                    .prompt = std::move(prompt)});
}

Task<Result<std::vector<Record>>> Host::ReadRecords(std::int64_t after_seq) {
  return WhilePaused(frame_, JournalOf(frame_->scope()).Follow(after_seq));
}

Task<Result<std::string>> Host::ReadResult(std::string tool_use_id) {
  return WhilePaused(frame_, ReadMovedResult(Leg::Of(frame_->scope()), std::move(tool_use_id)));
}

Task<Result<void>> Host::AddRecord(std::string name, Json data, std::int64_t version) {
  if (const auto fits = CheckJson(data); !fits) return Refused<void>(fits.error());
  return WithoutValue(
      Request(SessionRecord{.name = std::move(name), .version = version, .data = std::move(data)}));
}

void Host::ReportFailure(std::string_view event, std::string message, bool refused,
                         bool timed_out) {
  ReportFailure(event, std::move(message), refused ? OnFailure::kBlock : OnFailure::kAllow,
                timed_out);
}

void Host::ReportFailure(std::string_view event, std::string message, OnFailure course,
                         bool timed_out) {
  const Scope scope = frame_->Enter();
  const FailureOutcome outcome = course == OnFailure::kBlock ? FailureOutcome::kRefused
                                 : course == OnFailure::kAsk ? FailureOutcome::kAsked
                                                             : FailureOutcome::kWentOn;
  scope.bus().OnTrace(scope,
                      {.key = scope.key(),
                       .event = event,
                       .mod = frame_->handler().mod,
                       .action = timed_out ? kernel::Action::kTimedOut : kernel::Action::kFailed,
                       .message = std::move(message),
                       .outcome = outcome,
                       .leaves_doubt = course == OnFailure::kAsk});
}

Task<Result<StateValue>> Host::GetState(std::string key, std::optional<std::string> mod) {
  return Request(StateGet{.mod = mod.value_or(frame_->handler().mod), .key = std::move(key)});
}

Task<Result<StateChange>> Host::SetState(std::string key, Json value,
                                         std::optional<std::int64_t> if_version) {
  if (const auto fits = CheckJson(value); !fits) return Refused<StateChange>(fits.error());
  return Request(
      StateSet{.key = std::move(key), .value = std::move(value), .if_version = if_version});
}

Task<Result<std::int64_t>> Host::Now() { return Request(ClockNow{}); }

Task<Result<void>> Host::Sleep(std::chrono::milliseconds duration) {
  return WithoutValue(Request(ClockSleep{.duration_ms = duration.count()}));
}

Task<Result<void>> Host::Log(std::string text, Severity severity) {
  return WithoutValue(Request(UiLog{.text = std::move(text), .severity = severity}));
}

Task<Result<void>> Host::ChangeDirectory(const std::filesystem::path& directory) {
  return WithoutValue(
      Request(SessionChangeDirectory{.cwd = (cwd() / directory).lexically_normal()}));
}

Task<Result<Json>> Host::Perform(Effect effect) {
  const Scope scope = frame_->Enter();
  if (auto reason = scope.Refusal("effect")) return Refused<Json>({ErrorCode::kRefused, *reason});
  if (const auto fits = CheckJson(effect.request); !fits) return Refused<Json>(fits.error());
  return WhilePaused(frame_, engine::PerformEffect(JournalOf(scope), scope, std::move(effect)),
                     FinishedSeq(StateOf(scope).effects, scope.key()));
}

}  // namespace modrail
