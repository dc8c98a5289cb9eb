#include "modrail/engine/host.hpp"

#include "engine/src/agents.hpp"
#include "engine/src/leg.hpp"
#include "engine/src/names.hpp"
#include "engine/src/pipeline.hpp"
#include "engine/src/stations.hpp"
#include "engine/src/suspension.hpp"
#include "engine/src/tape.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

using engine::Course;
using engine::Journal;
using engine::Leg;
using kernel::Frame;
using kernel::Scope;

// `recorded_seq` is where the log has the result of `task` already, or 0.
template <class T>
Task<T> WhilePaused(std::shared_ptr<Frame> frame, Task<T> task, std::int64_t recorded_seq = 0) {
  const Frame::Pause pause(*frame);
  Leg& leg = Leg::Of(frame->scope());
  if (recorded_seq == 0) co_return co_await leg.Supervise(std::move(task));
  co_return co_await leg.recorded_order.InTurn(frame.get(), recorded_seq,
                                               leg.Supervise(std::move(task)));
}

std::int64_t FinishedSeq(const auto& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? 0 : found->second.finished_seq;
}

const SessionState& StateOf(const Scope& scope) { return Leg::Of(scope).state(); }

Result<Json> RecordedValue(const Journal& journal, const std::string& key) {
  if (const auto* value = journal.Recorded<Json>(key)) return *value;
  if (const auto* error = journal.Recorded<Error>(key)) return *error;
  return journal.failure().value_or(Error{ErrorCode::kInternal, "the effect left no result"});
}

Task<Result<Json>> PerformEffect(Scope scope, Effect effect) {
  Journal& journal = Leg::Of(scope).journal();
  const std::string& key = scope.key();
  const std::string mod(scope.origin());
  const std::string digest = ShortDigest({effect.kind, DumpJson(effect.request)});
  const auto [course, recorded_at] = journal.Consult(key, digest, effect.safe_to_repeat);
  if (course == Course::kUseRecorded) co_return RecordedValue(journal, recorded_at);
  if (course != Course::kPerform) {
    co_return Error{ErrorCode::kOutcomeUnknown,
                    Concat("outcome unknown: the run was interrupted during ", effect.kind)};
  }
  if (!effect.safe_to_repeat) {
    if (const auto withheld = Leg::Of(scope).Withhold(scope, "the effect " + effect.kind))
      co_return *withheld;
    if (engine::IsAhead(scope)) co_await Abandon();
    journal.Write(EffectStarted{key, digest, effect.kind, mod});
    BOOST_OUTCOME_CO_TRY(co_await journal.Commit());
  }
  if (engine::Tape* tape = journal.tape()) {
    // State is rebuilt in a replay, so a new look at it can be answered, and its consequence shown.
    if (effect.kind == StateGet::kName && !tape->HasResult(key))
      co_return co_await effect.perform();
    co_await tape->Serve(key, EffectStarted{key, digest, effect.kind, mod});
    co_return RecordedValue(journal, key);
  }
  Result<Json> result = co_await effect.perform();
  EffectFinished finished{key, digest, effect.kind, mod};
  if (const Result<void> fits = result ? CheckJson(result.value()) : result.error(); fits) {
    finished.value = std::move(result).value();
  } else {
    finished.error = fits.error();
  }
  journal.Write(std::move(finished));
  co_return RecordedValue(journal, key);
}

template <class T>
HostAnswer<T> AnswerFrom(const Result<Json>& recorded) {
  if (!recorded) return {.deny = recorded.error().message};
  return {FromJson<T>(recorded.value()).value()};
}

// Answers `event` with `value`, or with what was answered here before a crash.
template <class E, class T>
Task<HostAnswer<T>> Remember(Scope scope, const E& event, T value) {
  co_return AnswerFrom<T>(co_await PerformEffect(
      std::move(scope), {std::string(E::kName), ToJson(event), true,
                         [&value]() -> Task<Result<Json>> { co_return ToJson(value); }}));
}

// Each Serve is the bottom of one host event.

Task<ToolList::Answer> Serve(Scope scope, const ToolList&) {
  co_return ToolList::Answer{Leg::Of(scope).wiring.ToolDefinitions()};
}

Task<AgentList::Answer> Serve(Scope scope, const AgentList& event) {
  return Remember(scope, event, engine::DescribeAgents(Leg::Of(scope)));
}

StateValue ValueOf(const Scope& scope, const std::string& mod, const std::string& key) {
  const ModState& all = StateOf(scope).mod_state;
  const auto own = all.find(mod);
  if (own == all.end()) return {};
  const auto found = own->second.find(ValidUtf8(key));
  return found == own->second.end() ? StateValue{} : found->second;
}

Task<StateGet::Answer> Serve(Scope scope, const StateGet& event) {
  return Remember(scope, event, ValueOf(scope, event.mod, event.key));
}

Task<StateSet::Answer> Serve(Scope scope, const StateSet& event) {
  Journal& journal = Leg::Of(scope).journal();
  const std::string digest = ShortDigest({StateSet::kName, DumpJson(ToJson(event))});
  if (journal.Consult(scope.key(), digest, /*safe_to_repeat=*/true).course == Course::kPerform) {
    const std::int64_t version = ValueOf(scope, event.origin, event.key).version;
    if (event.if_version.value_or(version) != version) {
      co_return co_await Remember(scope, event, StateChange{false, version});
    }
    journal.Write(StateWritten{scope.key(), digest, event.origin, event.key, event.value});
  }
  co_return AnswerFrom<StateChange>(RecordedValue(journal, scope.key()));
}

Task<ClockNow::Answer> Serve(Scope scope, const ClockNow& event) {
  return Remember(scope, event, Leg::Of(scope).clock().NowMs());
}

Task<ClockSleep::Answer> Serve(Scope scope, const ClockSleep& event) {
  constexpr std::int64_t kYearMs = std::int64_t{365} * 24 * 3600 * 1000;  // Far from overflow.
  const auto sleep = [&]() -> Task<Result<Json>> {
    if (Leg::Of(scope).info.mode == SessionMode::kBacktest) co_return ToJson(Observed{});
    co_await Leg::Of(scope).clock().Sleep(
        std::chrono::milliseconds(std::clamp<std::int64_t>(event.duration_ms, 0, kYearMs)));
    co_return ToJson(Observed{});
  };
  co_return AnswerFrom<Observed>(
      co_await PerformEffect(scope, {std::string(ClockSleep::kName), ToJson(event), true, sleep}));
}

Task<UiLog::Answer> Serve(Scope scope, const UiLog& event) {
  Leg::Of(scope).journal().WriteOnce(
      scope.key(), NoticeLogged{scope.key(), event.origin, event.severity, event.text});
  co_return UiLog::Answer{Observed{}};
}

Task<SessionChangeDirectory::Answer> Serve(Scope scope, const SessionChangeDirectory& event) {
  Leg::Of(scope).journal().WriteOnce(scope.key(), DirectoryChanged{scope.key(), event.cwd});
  co_return SessionChangeDirectory::Answer{Observed{}};
}

Task<ModelComplete::Answer> Serve(Scope scope, const ModelComplete& event) {
  auto answer = co_await engine::RequestAside(std::move(scope),
                                              {.model = event.model,
                                               .effort = event.effort,
                                               .requested_by = event.origin,
                                               .system = event.system,
                                               .prompt = event.prompt},
                                              event.prompt);
  if (answer.error) co_return ModelComplete::Deny(std::move(answer.error->message));
  co_return ModelComplete::Answer{std::move(answer.reply)};
}

Task<SessionRecord::Answer> Serve(Scope scope, const SessionRecord& event) {
  if (const auto fits = CheckJson(event.data); !fits)
    co_return SessionRecord::Deny(fits.error().message);
  Leg::Of(scope).journal().WriteOnce(
      scope.key(), ModRecorded{scope.key(), event.origin, event.name, event.version, event.data});
  co_return SessionRecord::Answer{Observed{}};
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

template <class T, class E>
Task<Result<T>> RaiseHostEvent(Scope scope, E event) {
  event.origin = scope.origin();
  auto raised = co_await kernel::Raise(
      std::move(scope), std::move(event),
      [](Scope beneath, const E& reached) { return Serve(std::move(beneath), reached); });
  if (raised.answer.deny) co_return Error{ErrorCode::kRefused, std::move(*raised.answer.deny)};
  if constexpr (std::is_void_v<T>) {
    co_return Ok();
  } else {
    co_return std::move(*raised.answer.value);
  }
}

// No coroutine itself, so the call's ordinal is taken when the handler asks, not when it awaits.
template <class T, class E>
Task<Result<T>> HostCall(const std::shared_ptr<Frame>& frame, E event) {
  const Scope scope = frame->Enter();
  return WhilePaused(frame, RaiseHostEvent<T>(scope, std::move(event)),
                     FinishedSeq(StateOf(scope).effects, scope.key()));
}

template <class T>
Task<Result<T>> Refused(Error error) {
  co_return error;
}

}  // namespace

const SessionInfo& Host::session() const { return Leg::Of(frame_->scope()).info; }

const std::string& Host::model() const { return Leg::Of(frame_->scope()).state().settings.model; }

std::filesystem::path Host::cwd() const { return Leg::Of(frame_->scope()).state().cwd; }

std::string_view Host::origin() const { return frame_->scope().origin(); }

Task<ToolOutcome> Host::CallTool(std::string tool, Json input) {
  const Scope scope = frame_->Enter();
  return WhilePaused(frame_, engine::RunExtensionCall(scope, std::move(tool), std::move(input)),
                     FinishedSeq(StateOf(scope).calls, engine::ExtensionCallId(scope.key())));
}

Task<Result<std::vector<ToolDefinition>>> Host::ListTools() {
  return HostCall<std::vector<ToolDefinition>>(frame_, ToolList{});
}

Task<Result<RunResult>> Host::RunAgent(AgentRequest request) {
  const Scope scope = frame_->Enter();
  return WhilePaused(frame_, engine::RunAgent(scope, std::move(request)),
                     FinishedSeq(StateOf(scope).agents, scope.key()));
}

std::vector<AgentDefinition> Host::AgentTypes() const {
  std::vector<AgentDefinition> types;
  for (const auto& [name, definition] : Leg::Of(frame_->scope()).wiring.agents)
    types.push_back(definition);
  return types;
}

Task<Result<std::vector<AgentInfo>>> Host::ListAgents() {
  return HostCall<std::vector<AgentInfo>>(frame_, AgentList{});
}

Result<void> Host::SetTools(std::vector<Tool> tools) {
  const Scope& scope = frame_->scope();
  if (auto reason = scope.Refusal("tools")) return Error{ErrorCode::kRefused, *reason};
  engine::Wiring& live = Leg::Of(scope).wiring;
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

Task<Result<Reply>> Host::Complete(std::string prompt, std::string system,
                                   const std::string& model) {
  const engine::Wiring& wiring = Leg::Of(frame_->scope()).wiring;
  const ModelRole role = wiring.Role(model);
  const bool named = !model.empty() && !wiring.roles.contains(model);
  return HostCall<Reply>(
      frame_, ModelComplete{.model = named ? model : role.model.value_or(this->model()),
                            .effort = role.effort,
                            .system = system.empty() ? role.prompt.value_or("") : std::move(system),
                            .prompt = std::move(prompt)});
}

Task<Result<std::vector<Record>>> Host::ReadRecords(std::int64_t after_seq) {
  return WhilePaused(frame_, Leg::Of(frame_->scope()).journal().Read({.after_seq = after_seq}));
}

Task<Result<std::string>> Host::ReadResult(std::string tool_use_id) {
  return WhilePaused(frame_, ReadMovedResult(Leg::Of(frame_->scope()), std::move(tool_use_id)));
}

Task<Result<void>> Host::AddRecord(std::string name, Json data, std::int64_t version) {
  if (!engine::IsName(name, "_-.", 64) || version < 1) {
    return Refused<void>(
        {ErrorCode::kInvalidArgument,
         "a record needs a name of 1 to 64 letters, digits, _, - and ., and a version above 0"});
  }
  if (const auto fits = CheckJson(data); !fits) return Refused<void>(fits.error());
  return HostCall<void>(
      frame_, SessionRecord{.name = std::move(name), .version = version, .data = std::move(data)});
}

void Host::ReportFailure(std::string_view event, std::string message, bool refused,
                         bool timed_out) {
  const Scope scope = frame_->Enter();
  scope.bus().OnTrace(scope,
                      {.key = scope.key(),
                       .event = event,
                       .mod = frame_->handler().mod,
                       .action = timed_out ? kernel::Action::kTimedOut : kernel::Action::kFailed,
                       .message = std::move(message),
                       .sequel = refused ? kernel::Sequel::kRefused : kernel::Sequel::kWentOn});
}

Task<Result<StateValue>> Host::GetState(std::string key, std::optional<std::string> mod) {
  return HostCall<StateValue>(
      frame_, StateGet{.mod = mod.value_or(frame_->handler().mod), .key = std::move(key)});
}

Task<Result<StateChange>> Host::SetState(std::string key, Json value,
                                         std::optional<std::int64_t> if_version) {
  if (const auto fits = CheckJson(value); !fits) return Refused<StateChange>(fits.error());
  return HostCall<StateChange>(
      frame_, StateSet{.key = std::move(key), .value = std::move(value), .if_version = if_version});
}

Task<Result<std::int64_t>> Host::Now() { return HostCall<std::int64_t>(frame_, ClockNow{}); }

Task<Result<void>> Host::Sleep(std::chrono::milliseconds duration) {
  return HostCall<void>(frame_, ClockSleep{.duration_ms = duration.count()});
}

Task<Result<void>> Host::Log(std::string text, Severity severity) {
  return HostCall<void>(frame_, UiLog{.text = std::move(text), .severity = severity});
}

Task<Result<void>> Host::ChangeDirectory(const std::filesystem::path& directory) {
  return HostCall<void>(frame_,
                        SessionChangeDirectory{.cwd = (cwd() / directory).lexically_normal()});
}

Task<Result<Json>> Host::Perform(Effect effect) {
  const Scope scope = frame_->Enter();
  if (auto reason = scope.Refusal("effect")) return Refused<Json>({ErrorCode::kRefused, *reason});
  if (const auto fits = CheckJson(effect.request); !fits) return Refused<Json>(fits.error());
  return WhilePaused(frame_, PerformEffect(scope, std::move(effect)),
                     FinishedSeq(StateOf(scope).effects, scope.key()));
}

}  // namespace modrail
