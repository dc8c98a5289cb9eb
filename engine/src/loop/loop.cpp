// The agent's loop. It picks each station from the state alone, so resuming is loading.

#include <absl/cleanup/cleanup.h>

#include <re2/re2.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/commands.hpp"
#include "engine/src/loop/configuration.hpp"
#include "engine/src/loop/endings.hpp"
#include "engine/src/loop/limits.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/attachments.hpp"
#include "engine/src/session/background_work.hpp"
#include "engine/src/session/notifications.hpp"
#include "engine/src/session/services.hpp"
#include "engine/src/session/suspension.hpp"
#include "engine/src/session/title.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr int kStopBlocksMax = 8;

Task<> EndBlocked(Leg& leg, std::string reason) {
  return EndRun(leg, RunEnded{RunStatus::kBlocked, Error{ErrorCode::kRefused, std::move(reason)}});
}

Task<> EndFailed(Leg& leg, Error error) {
  if (leg.journal().failure()) co_return;
  co_await kernel::Ask(leg.RunStation("failure"), StopFailure{error.code, error.message});
  co_await EndRun(leg, RunEnded{RunStatus::kFailed, std::move(error)});
}

// Why the prompt that has just been judged at `scope` may not enter, if a guard of it failed and
// no person lets it.
Task<std::optional<std::string>> SettlePromptDoubts(kernel::Scope scope) {
  const std::vector<Doubt> doubts = DoubtsOf(scope).TakeOfPrompt();
  if (doubts.empty()) co_return std::nullopt;
  const UiAsk question{.origin = doubts.front().mod,
                       .question = Concat("A guard of this prompt failed.\n", ReasonsOf(doubts),
                                          "\nSend the prompt all the same?"),
                       .options = {"Yes", "No"}};
  const Result<Json> answer = co_await CallService(scope.Extended(Key::kDoubt), UiAsk::kName,
                                                   &question, ToJson(question), true);
  if (answer && answer.value() == "Yes") co_return std::nullopt;
  co_return ReasonsOf(doubts);
}

// The mod that has queued it at `key` may wait to hear that.
void NoteFate(Leg& leg, const std::optional<std::string>& key, const PromptSubmit::Answer& answer) {
  for (auto& [call, fate] : leg.awaited_prompts()) {
    if (key && Key(*key).IsAtOrBeneath(call)) fate = answer;
  }
}

// The answer has a text only if it differs. `key` is that of a mod's PromptQueued.
Task<PromptSubmit::Answer> JudgePrompt(kernel::Scope scope, PromptSubmit event, std::string door,
                                       std::optional<std::string> key) {
  auto answer = (co_await kernel::Raise(scope, event, AskPromptHooks)).answer;
  if (answer.drop) DoubtsOf(scope).TakeOfPrompt();
  if (auto doubt = co_await SettlePromptDoubts(scope)) answer = PromptSubmit::Drop(*doubt);
  NoteFate(Leg::Of(scope), key, answer);
  if (answer.drop || (event.command && Leg::Of(scope).info().edition < 2)) co_return answer;
  // Mods know their own turns by these words.
  if (event.as_user == false)
    answer.text =
        Concat("The ", event.origin.value_or(""), " plugin sent a message:\n", *answer.text);
  // A person's steering is shown as it is queued too, where an edit changes nothing.
  if (event.turn_id && !event.origin && Leg::Of(scope).info().edition >= 2) {
    std::string queued = *answer.text;
    co_await AppendText(scope, "queue", queued);
  }
  co_await AppendText(scope, std::move(door), *answer.text);
  co_await AppendContext(scope, answer.context);
  if (answer.text == event.text) answer.text.reset();
  co_return answer;
}

std::optional<bool> IsTyped(const Leg& leg, const std::optional<std::string>& origin) {
  return !origin && leg.state().settings.surface ? std::optional(true) : std::nullopt;
}

// Says whether that is all that comes of the run. Otherwise `event` stands for its prompt.
Task<bool> AnswerCommand(kernel::Scope scope, CommandRun& event, std::vector<std::string> context) {
  const auto answer = co_await RaiseCommandOfRun(scope, event);
  if (!answer) co_return false;
  if (answer->text && answer->is_text_display_only != true) {
    std::string told = Concat("The user ran ", PromptFor(event), ", which gave:\n", *answer->text);
    co_await AppendText(scope, "command", told);
    context.push_back(std::move(told));
  }
  context.insert(context.end(), answer->context.begin(), answer->context.end());
  co_await CloseStation(Leg::Of(scope), CommandAnswered{event.command, answer->text.value_or(""),
                                                        std::move(context), answer->exit_code});
  co_return true;
}

// Gives nothing if the run has come to its end by that.
Task<std::optional<PromptAccepted>> AdmitPrompt(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  const RunState& run = *leg.state().run;
  PromptSubmit submit{.text = run.prompt,
                      .origin = run.origin,
                      .is_typed = IsTyped(leg, run.origin),
                      .as_user = run.progress.as_user};
  const std::optional<SlashCall> call = CommandIn(leg, run.prompt);
  const CommandKind kind = call ? KindOfCommand(leg, call->name) : CommandKind::kUnknown;
  CommandRun command;
  if (call) command = {call->name, call->args, run.origin, submit.is_typed};
  // The first edition put a mod's own command to the guards of prompts.
  const bool is_judged_first = kind == CommandKind::kOfMod && leg.info().edition < 2;
  // One for a prompt that a mod has queued has met command.run already.
  if (call && !is_judged_first && (kind != CommandKind::kPrompt || !run.origin)) {
    if (co_await AnswerCommand(scope, command, {})) co_return std::nullopt;
    if (command.args != call->args) submit.text = PromptFor(command);
  }
  if (call) submit.command = SlashCall{command.command, command.args};
  auto answer = co_await JudgePrompt(scope, submit, "prompt", run.progress.prompt_key);
  if (answer.drop) {
    co_await EndBlocked(leg, std::move(*answer.drop));
    co_return std::nullopt;
  }
  if (is_judged_first && co_await AnswerCommand(scope, command, answer.context))
    co_return std::nullopt;
  if (!answer.text && submit.text != run.prompt) answer.text = submit.text;
  co_return PromptAccepted{std::move(answer.text), std::move(answer.context)};
}

// The Markdown command or the skill that `prompt` names, if any.
std::optional<SlashCall> PromptCommandIn(const Leg& leg, const std::string& prompt) {
  const std::optional<SlashCall> call = CommandIn(leg, prompt);
  return call && KindOfCommand(leg, call->name) == CommandKind::kPrompt ? call : std::nullopt;
}

Task<> StartTurn(kernel::Scope scope, TurnStart start, std::vector<std::string> context) {
  Leg& leg = Leg::Of(scope);
  if (leg.info().edition >= 2)
    leg.entering_prompt() = EnteringPrompt{scope.key(), start.text, std::move(context)};
  const absl::Cleanup forget = [&leg] { leg.entering_prompt().reset(); };
  co_await kernel::Ask(scope, std::move(start));
}

// The answer has a text only if that is not the queued one.
Task<PromptSubmit::Answer> JudgeSteering(kernel::Scope scope, SteerQueued queued,
                                         bool begins_turn) {
  const Leg& leg = Leg::Of(scope);
  SessionReceive::Answer received{queued.text};
  if (queued.sender) received = co_await ReceiveFromMod(scope, *queued.sender, queued.text);
  if (!received.text)
    co_return PromptSubmit::Drop(received.consumed.value_or("a mod has taken it"));
  PromptSubmit submit{.text = *received.text,
                      .origin = queued.sender ? queued.sender : queued.origin,
                      .as_user = queued.as_user};
  submit.is_typed = IsTyped(leg, submit.origin);
  if (queued.own_turn == true) submit.command = PromptCommandIn(leg, submit.text);
  if (!begins_turn) submit.turn_id = leg.TurnId();
  const char* door = leg.state().run->progress.phase == Phase::kPrompt ? "prompt" : "delivery";
  PromptSubmit::Answer answer = co_await JudgePrompt(scope, std::move(submit), door, queued.key);
  if (queued.sender && !answer.drop && !answer.text) answer.text = received.text;
  co_return answer;
}

// Whether another session's message has begun the run. Such a text is never a command.
bool BeginsWithMessage(const RunState& run) { return run.origin && !run.progress.prompt_key; }

// Gives nothing if the run has come to its end by that.
Task<std::optional<PromptAccepted>> AdmitMessage(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  const SteerQueued message{.text = leg.state().run->prompt, .sender = leg.state().run->origin};
  auto answer = co_await JudgeSteering(scope, message, /*begins_turn=*/true);
  if (!answer.drop) co_return PromptAccepted{std::move(answer.text), std::move(answer.context)};
  co_await EndBlocked(leg, std::move(*answer.drop));
  co_return std::nullopt;
}

Task<> SubmitPrompt(Leg& leg) {
  const kernel::Scope scope = leg.RunStation("prompt");
  co_await TellOfActivity(scope, {"busy"});
  std::optional<PromptAccepted> accepted = PromptAccepted();
  if (const auto& agent = leg.state().agent) {
    accepted->context =
        (co_await kernel::Ask(scope, SubagentStart{leg.info().id, agent->type})).answer.context;
    co_await Attach(scope, accepted->context);
  } else if (BeginsWithMessage(*leg.state().run)) {
    accepted = co_await AdmitMessage(scope);
  } else {
    accepted = co_await AdmitPrompt(scope);
  }
  if (!accepted) co_return;
  if (leg.state().conversation.messages.empty())
    co_await AddContextBlocks(scope, accepted->context);
  const std::string& prompt = leg.state().run->prompt;
  if (leg.HasHandlers(TurnStart::kName)) {
    TurnStart start{leg.TurnId(), accepted->text.value_or(prompt)};
    if (!BeginsWithMessage(*leg.state().run)) start.command = PromptCommandIn(leg, prompt);
    co_await StartTurn(scope, std::move(start), accepted->context);
  }
  co_await CloseStation(leg, std::move(*accepted));
  if (!leg.awaited_prompts().empty()) leg.run().Announce();
}

// The place of the queued text that is delivered next. Those for turns of their own come last.
std::optional<std::int64_t> NextSteering(const SessionState& state, bool begins_turn) {
  const auto found = std::ranges::find_if(
      state.steering, [](const SteerQueued& each) { return each.own_turn != true; });
  if (found != state.steering.end()) return found - state.steering.begin();
  return begins_turn && !state.steering.empty() ? std::optional<std::int64_t>(0) : std::nullopt;
}

// Says whether the guards have let it through.
Task<bool> DeliverSteering(Leg& leg, std::int64_t place, bool begins_turn) {
  const SteerQueued queued = *(leg.state().steering.begin() + place);
  const kernel::Scope scope = leg.Station(Key::OfSteering(leg.state().runs, queued.inbox_id));
  auto answer = co_await JudgeSteering(scope, queued, begins_turn);
  const auto passes = place > 0 ? std::optional(place) : std::nullopt;
  if (answer.drop) {
    leg.journal().Write(SteerDelivered{.drop = answer.drop, .passes = passes});
  } else {
    if (begins_turn && leg.info().edition >= 2)
      co_await StartTurn(scope,
                         {leg.TurnId(/*of_next=*/queued.own_turn == true),
                          answer.text.value_or(queued.text), PromptCommandIn(leg, queued.text)},
                         answer.context);
    co_await CloseStation(
        leg, SteerDelivered{std::move(answer.text), std::move(answer.context), {}, passes});
  }
  if (!leg.awaited_prompts().empty()) leg.run().Announce();
  co_return !answer.drop;
}

// Gives the model the oldest queued text that the guards let through. Says whether there was one.
// `station` is the one that comes next otherwise; in a replay, text that arrived during it waits.
// After turn.complete it `begins_turn`.
Task<bool> Steer(Leg& leg, const kernel::Scope& station, bool begins_turn = false) {
  while (const auto place = NextSteering(leg.state(), begins_turn)) {
    if (leg.journal().failure() || !leg.driver().SteersBefore(station.key())) break;
    if (co_await DeliverSteering(leg, *place, begins_turn)) co_return true;
  }
  co_return false;
}

// Ends or suspends the run if it may not take another step.
Task<> StopAtLimit(Leg& leg) {
  const Leg& root = leg.root();
  if (const auto& failure = root.journal().failure()) leg.journal().Stop(*failure);
  const bool can_suspend = CanSuspend(leg.RunStation("step"));
  std::optional<Error> limit = ReachedLimit(leg);
  if (limit && root.state().settings.limits.suspend == true && can_suspend)
    co_await leg.run().Suspend({*limit});
  if (const auto own = leg.parent() ? leg.parent()->spawned.max_turns : std::nullopt;
      own && leg.state().run->steps >= *own) {
    limit =
        Error{ErrorCode::kMaxTurns, Concat("the subagent reached its limit of ", *own, " turns")};
  }
  if (limit) co_await EndRun(leg, RunEnded{RunStatus::kFailed, limit});
  if (!limit && can_suspend && leg.IsPreempted())
    co_await leg.run().Suspend({{ErrorCode::kPreempted, "the run was preempted"}});
}

// Says whether the run may take another step.
Task<bool> PassBoundary(Leg& leg) {
  // What is posted to the session at the top holds for its subagents too.
  co_await leg.TakeInbox();
  for (const Leg* each = &leg; each->parent(); each = each->parent()->leg.get())
    co_await leg.driver().Oversee(each->parent()->leg->TakeInbox());
  co_await leg.driver().Oversee(StopAtLimit(leg));
  co_return leg.state().run_open() && !leg.journal().failure();
}

// Suspends the run, unless that cannot be done.
Task<> WaitOutOutage(Leg& leg, Error error) {
  const kernel::Scope scope = leg.RunStation("step");
  if (!CanSuspend(scope))
    co_return leg.Warn(scope, "the model is out of reach, and this subagent cannot be suspended");
  co_await leg.run().Suspend({std::move(error), /*repeats_step=*/true});
}

// What lies between two steps is left out for one that an earlier leg got into.
Task<> TakeStep(Leg& leg) {
  Journal& journal = leg.journal();
  const kernel::Scope context = leg.RunStation("context");
  if (journal.HasBegun(leg.RunStation("step").key())) {
    journal.Claim(context.key());
  } else if (!co_await PassBoundary(leg) ||
             (!journal.HasBegun(context.key()) && co_await Steer(leg, context)) ||
             co_await MakeRoom(context)) {
    co_return;
  }
  const std::optional<ModelError> failure = co_await AskModel(leg);
  if (!failure) co_return;
  const Error error{failure->code, failure->message};
  // Only once between two replies, or a context that cannot be made to fit would loop for ever.
  if (error.code == ErrorCode::kContextOverflow && !leg.state().run->progress.compacted) {
    co_return co_await CloseStation(leg, CompactionStarted{error});
  }
  if (failure->outage == true) co_await WaitOutOutage(leg, error);
  co_await EndFailed(leg, error);
}

// Which are at work depends on timing, so that is an effect.
Task<std::optional<std::vector<BackgroundTask>>> ListBackground(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  std::vector<BackgroundTask> tasks = WorkUnderWay(leg.root());
  bool has_any = !tasks.empty();
  for (const Leg* each = &leg; each != nullptr;
       each = each->parent() ? each->parent()->leg.get() : nullptr) {
    for (const auto& [key, agent] : each->state().agents) {
      const AgentSpawned& own = agent.spawned;
      has_any = has_any || own.background == true;
      if (own.background == true && !agent.result)
        tasks.push_back({own.agent_id, "subagent", "running", own.description, own.type});
    }
  }
  if (leg.parent() && !leg.HasHandlers(SubagentStop::kName)) has_any = false;
  const kernel::Scope place = scope.Extended("/background");
  if (!JournalOf(scope).driver().Asks(place.key(), has_any) &&
      !StateOf(scope).effects.contains(place.key()))
    co_return std::nullopt;
  const Result<Json> noted =
      co_await Remember(JournalOf(scope), place, "agent.background", nullptr, ToJson(tasks));
  const auto known = FromJson<std::vector<BackgroundTask>>(noted ? noted.value() : Json());
  co_return known && !known.value().empty() ? std::optional(known.value()) : std::nullopt;
}

Task<Feedback> AskToStop(kernel::Scope scope) {
  const Leg& leg = Leg::Of(scope);
  const RunState& run = *leg.state().run;
  auto tasks = co_await ListBackground(scope);
  if (const auto& agent = leg.state().agent) {
    co_return (
        co_await kernel::Ask(scope, SubagentStop{leg.info().id, agent->type, run.stop_blocks > 0,
                                                 run.text, std::move(tasks)}))
        .answer;
  }
  co_return (co_await kernel::Ask(scope, Stop{run.stop_blocks > 0, run.text, std::move(tasks)}))
      .answer;
}

// See BackgroundWork::is_awaited.
bool MustAwaitWork(Leg& leg) {
  return !leg.LeavesBackground() && std::ranges::any_of(leg.followed(), [&leg](const auto& each) {
    return each->work.is_awaited && each->leg.lock().get() == &leg;
  });
}

// The same as Steer, but it waits for text for as long as the run waits for the background.
Task<bool> SteerBesideBackground(Leg& leg, const kernel::Scope& station, bool begins_turn) {
  while (!co_await Steer(leg, station, begins_turn)) {
    if (!MustAwaitBackground(leg) && !MustAwaitWork(leg) && !leg.driver().ExpectsPrompt()) {
      co_await JoinBackground(leg);
      co_return false;
    }
    co_await leg.run().AwaitChange();
  }
  leg.subagents().ending.reset();
  co_return true;
}

std::string KeyOfTurnsEnd(const SessionState& state) {
  return Concat(Key::OfEnding(state.runs, state.run->steps), "/waits", state.openings);
}

// A mod that hears of this may write to the subagent at once. The record keeps a replay from
// delivering that before the mod has heard.
Task<> AnnounceEndOfSubagent(Leg& leg) {
  const std::string key = KeyOfTurnsEnd(leg.state());
  if (leg.driver().Asks(key, leg.SharesMods() && leg.HasHandlers(TurnComplete::kName)))
    (void)co_await Remember(leg.journal(), leg.Station(key), "agent.ends", nullptr, true);
  leg.subagents().reads_on = true;
  co_await AnnounceEnd(leg, {RunStatus::kCompleted});
  leg.subagents().reads_on = false;
  co_await leg.TakeInbox();
}

// Whether a task's end comes within this turn or begins another depends on the clock, so a turn
// that ends before it leaves a record. A replay that finds none waits for that end.
Task<bool> SteerAfterStop(Leg& leg, const kernel::Scope& station) {
  const SessionState& state = leg.state();
  const std::string key = KeyOfTurnsEnd(state);
  const bool may_end_first = leg.driver().Asks(key, true) || state.effects.contains(key);
  while (!may_end_first && !NextSteering(state, /*begins_turn=*/false) &&
         MustAwaitBackground(leg) && leg.driver().SteersBefore(station.key()))
    co_await leg.run().AwaitChange();
  if (co_await Steer(leg, station)) co_return true;
  if (leg.driver().Asks(key, MustAwaitBackground(leg) || !WorkUnderWay(leg).empty()))
    (void)co_await Remember(leg.journal(), leg.Station(key), "agent.outlasts", nullptr, true);
  co_return false;
}

// Steering keeps the run going, whether it comes before Stop or during it.
Task<> TryToStop(Leg& leg) {
  const RunState& run = *leg.state().run;
  if (run.error) co_return co_await EndFailed(leg, *run.error);
  const kernel::Scope scope = leg.RunStation("stop");
  co_await leg.TakeInbox();
  if (!leg.journal().HasBegun(scope.key()) && co_await Steer(leg, scope)) co_return;
  Feedback feedback = co_await AskToStop(scope);
  if (feedback.halt) co_return co_await EndBlocked(leg, std::move(*feedback.halt));
  if (feedback.block) feedback.context.insert(feedback.context.begin(), *feedback.block);
  if (!feedback.context.empty()) {
    if (run.stop_blocks < kStopBlocksMax) {
      co_await AppendContext(scope, feedback.context);
      co_return co_await CloseStation(leg, StopBlocked{std::move(feedback.context)});
    }
    leg.Warn(scope,
             Concat("Stop was blocked ", kStopBlocksMax, " times in a row, so the run ends"));
  }
  co_await leg.TakeInbox();
  if (co_await (leg.parent() ? SteerBesideBackground(leg, scope, /*begins_turn=*/false)
                             : SteerAfterStop(leg, scope)))
    co_return;
  co_await (leg.parent() ? AnnounceEndOfSubagent(leg) : AnnounceEnd(leg, {RunStatus::kCompleted}));
  // A handler of turn.complete may have queued a prompt, which keeps the run going.
  if (!co_await SteerBesideBackground(leg, scope, /*begins_turn=*/true))
    co_await CloseRun(leg, {RunStatus::kCompleted});
}

Task<> NextStation(Leg& leg) {
  const RunState& run = *leg.state().run;
  switch (run.progress.phase) {
    case Phase::kPrompt:
      return SubmitPrompt(leg);
    case Phase::kModel:
      return TakeStep(leg);
    case Phase::kTools:
      return RunBatch(leg);
    case Phase::kStop:
      return TryToStop(leg);
    case Phase::kCompact:
      return Compact(leg);
    case Phase::kCompacted:
      return FinishCompaction(leg);
    case Phase::kHalt:
      return EndBlocked(leg, run.error->message);
    case Phase::kDone:
      break;
  }
  if (run.exit_code.value_or(0) == 0) return EndRun(leg, {RunStatus::kCompleted});
  return EndRun(leg, {RunStatus::kFailed,
                      Error{ErrorCode::kRefused,
                            Concat("the command ended with the status ", *run.exit_code)}});
}

}  // namespace

Task<PromptSubmit::Answer> AskPromptHooks(kernel::Scope scope, const PromptSubmit& event) {
  const Feedback hooks = co_await AskWithTitle(scope, UserPromptSubmit{event.text});
  if (hooks.halt || hooks.block)
    co_return PromptSubmit::Drop(hooks.halt ? *hooks.halt : *hooks.block);
  PromptSubmit::Answer answer{event.text, event.context};
  answer.context.insert(answer.context.end(), hooks.context.begin(), hooks.context.end());
  co_return answer;
}

Task<> Loop(std::shared_ptr<Leg> leg) {
  while (leg->state().run_open() && !leg->journal().failure()) {
    leg->run().TakeAbort();
    co_await NextStation(*leg);
    co_await leg->driver().SaveSnapshotIfDue();
  }
}

}  // namespace modrail::engine
