#include "modrail/events/state.hpp"

#include <algorithm>

#include "events/src/conversation.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/events/system_events.hpp"

namespace modrail {
namespace {

using engine::EffectState;
using engine::Phase;

void AddUserMessage(SessionState& state, std::vector<Block> blocks,
                    const std::vector<std::string>& context) {
  std::vector<std::string> all = std::exchange(state.waiting_context, {});
  all.insert(all.end(), context.begin(), context.end());
  conversation::Add(state.conversation, conversation::UserMessage(std::move(blocks), all));
}

void FinishStation(SessionState& state, Phase next) {
  // An extension call that a mod runs in the background outlasts the station.
  std::erase_if(state.calls,
                [](const auto& call) { return !call.second.requested_by || call.second.outcome; });
  std::erase_if(state.effects,
                [&](const auto& effect) { return !state.calls.contains(effect.second.subject); });
  std::erase_if(state.approvals, [&](const auto& approval) {
    return !state.calls.contains(approval.second.request.tool_use_id);
  });
  state.run->progress.phase = next;
}

// For a station that lies between two steps, and may come more than once there.
void FinishDetour(SessionState& state, Phase next) {
  ++state.run->progress.detours;
  FinishStation(state, next);
}

// The entry at `key`, which the present record finishes.
EffectState& Finishing(SessionState& state, const std::string& key) {
  EffectState& effect = state.effects[key];
  effect.finished_seq = state.seq;
  return effect;
}

// Notes that a record was written at `key`, so that resuming does not write it again.
void MarkDone(SessionState& state, const std::string& key) {
  state.effects[key].result.emplace<Json>();
}

void EndCall(SessionState& state, const std::string& id, ToolOutcome outcome) {
  engine::CallState& call = state.calls[id];
  if (call.outcome) return;
  call.outcome = std::move(outcome);
  call.finished_seq = state.seq;
  std::erase_if(state.approvals,
                [&](const auto& approval) { return approval.second.request.tool_use_id == id; });
}

void Spend(SessionState& state, const Usage& usage, std::optional<double> cost_usd) {
  state.usage += usage;
  // An infinite sum would have no JSON form.
  const double cost = std::clamp(cost_usd.value_or(0), -1e12, 1e12);
  state.cost_usd += cost;
  state.cost_known = state.cost_known && cost_usd;
  if (!state.run_open()) return;
  state.run->usage += usage;
  state.run->cost_usd += cost;
  state.run->cost_known = state.run->cost_known && cost_usd;
}

void NoteOrigin(SessionState& state, const ToolResult& result) {
  if (result.content_origin == kExternalOrigin) state.saw_external = true;
}

// Otherwise a resume, or a fork, would run them with the mark for their input.
void BreakErasedCalls(std::vector<ToolUse>& batch) {
  for (ToolUse& use : batch) {
    if (DumpJson(use.input).find(kErasedMark) != std::string::npos) use.broken_input = kErasedMark;
  }
}

void CountPrompt(SessionState& state) { state.prompts = state.prompts.value_or(0) + 1; }

bool InPhase(const SessionState& state, Phase phase) {
  return state.run_open() && state.run->progress.phase == phase;
}

template <class T>
const T* ResultAt(const SessionState& state, const std::optional<std::string>& key) {
  const auto found = key ? state.effects.find(*key) : state.effects.end();
  return found == state.effects.end() ? nullptr : std::get_if<T>(&found->second.result);
}

// Answers the open batch in call order, whatever became of each call.
void AddResults(SessionState& state, const std::vector<std::string>& batch_context) {
  std::vector<Block> blocks;
  std::vector<std::string> context;
  for (const ToolUse& use : std::exchange(state.run->batch, {})) {
    std::optional<ToolOutcome>& outcome = state.calls[use.id].outcome;
    if (!outcome) outcome = {ToolResult::Failure("The run ended before this call had a result.")};
    blocks.emplace_back(ReplyFor(use.id, *outcome));
    context.insert(context.end(), outcome->context.begin(), outcome->context.end());
  }
  context.insert(context.end(), batch_context.begin(), batch_context.end());
  AddUserMessage(state, std::move(blocks), context);
}

// Why a reply without calls is no proper end, if it is not.
std::optional<Error> ErrorOf(const Reply& reply) {
  switch (reply.stop) {
    case StopReason::kRefusal:
      return Error{ErrorCode::kModelRefused,
                   "the model refused: " + reply.refusal.value_or("it gave no reason")};
    case StopReason::kMaxTokens:
      return Error{ErrorCode::kMaxOutputTokens,
                   "the reply was cut at the limit on output tokens; raise the limit, or ask the "
                   "model to go on"};
    case StopReason::kContextFull:
      return Error{
          ErrorCode::kContextOverflow,
          "the reply was cut because the model's context is full; compact the session and go on"};
    default:
      return std::nullopt;
  }
}

void TakeOmissions(Conversation& conversation, const EffectState& request, const Reply& reply) {
  for (const Omission& omission : request.omissions) Omit(conversation, omission);
  if (request.withdraws && reply.stop == StopReason::kRefusal)
    conversation::WithdrawUnanswered(conversation);
}

void TakeReply(SessionState& state, const Reply& reply, std::string provider) {
  RunState& run = *state.run;
  ++state.steps;
  ++run.steps;
  run.progress.detours = 0;
  run.progress.compacted = false;
  run.stop = reply.stop;
  state.last_usage = reply.usage.value_or(Usage{});
  run.text.clear();
  if (reply.stop != StopReason::kRefusal) {
    run.text = TextOf(reply.content);
    run.batch = ToolUsesOf(reply.content);
    run.tool_calls += std::ssize(run.batch);
    if (!reply.content.empty()) {
      conversation::Add(state.conversation, {Role::kAssistant, reply.content, std::move(provider)});
    }
  }
  if (const std::int64_t counted = reply.usage.value_or(Usage{}).total(); counted > 0) {
    state.conversation.tokens = counted;
  }
  if (!run.batch.empty()) return FinishStation(state, Phase::kTools);
  run.error = ErrorOf(reply);
  FinishStation(state, reply.stop == StopReason::kPaused ? Phase::kModel : Phase::kStop);
}

void Apply(SessionState& state, const SessionDescended& descended) {
  state.agent = descended.agent;
  state.cwd = descended.cwd;
  state.mod_state = descended.state;
  state.saw_external = descended.saw_external;
  state.clears = descended.clears;
  state.mod_failures.clear();  // If it goes on after its end, its parent has counted these.
}

void Apply(SessionState& state, const SessionOpened& opened) {
  if (opened.settings.root != state.settings.root && !state.agent) state.cwd = opened.settings.root;
  // Release 0.1 could store the mask in a directory's name.
  if (state.cwd.find(kSecretMask) != std::string::npos) state.cwd = opened.settings.root;
  if (opened.settings.model != state.settings.model) state.conversation.omitted_tools.clear();
  state.window_tokens.reset();
  state.settings = opened.settings;
  state.required_mods = opened.required_mods;
  ++state.openings;
  // Thinking that was signed before an erasure no longer fits what precedes it.
  if (state.erased_seq > 0)
    state.conversation.prefix_changed_at = state.conversation.messages.size();
}

void Apply(SessionState& state, const SessionConfigured& configured) {
  const bool same_prefix = configured.system == state.configuration.system &&
                           configured.tools == state.configuration.tools;
  state.configuration = configured;
  if (!same_prefix) conversation::Reconfigure(state.conversation, configured);
}

void Apply(SessionState& state, const SessionStarted& started) {
  for (const std::string& text : started.context) {
    if (std::ranges::count(state.waiting_context, text) == 0) state.waiting_context.push_back(text);
  }
}

void Apply(SessionState& state, const RunStarted& started) {
  if (state.run_open()) return;
  ++state.runs;
  if (started.masked == true) state.saw_mask = true;
  state.run = RunState{.prompt = started.prompt,
                       .origin = started.origin,
                       .progress = {.seq = state.seq, .compacts = started.compacts == true}};
  if (!started.origin) {
    state.unattended_prompts.reset();
  } else if (const SteerQueued* queued = QueuedPromptOf(state)) {
    state.run->progress.prompt_key = queued->key;
    state.run->progress.as_user = queued->as_user;
    state.steering.erase(state.steering.begin() + (queued - state.steering.data()));
  }
  std::erase_if(state.agents, [](const auto& agent) {
    return agent.second.result || !agent.second.spawned.background.value_or(false);
  });
  FinishStation(state, state.run->progress.compacts ? Phase::kCompact : Phase::kPrompt);
}

void Apply(SessionState& state, const PromptAccepted& accepted) {
  if (!InPhase(state, Phase::kPrompt)) return;
  AddUserMessage(state, {Text{accepted.text.value_or(state.run->prompt)}}, accepted.context);
  state.run->progress.started = true;
  CountPrompt(state);
  FinishStation(state, Phase::kModel);
}

void Apply(SessionState& state, const ModelRequested& requested) {
  state.effects[requested.key] = {.digest = requested.digest,
                                  .subject = requested.requested_by ? "" : requested.model,
                                  .omissions = requested.omissions};
}

void NoteWindow(SessionState& state, const EffectState& request,
                std::optional<std::int64_t> window_tokens) {
  if (window_tokens && request.subject == state.settings.model) state.window_tokens = window_tokens;
}

void Apply(SessionState& state, const ModelReplied& replied) {
  EffectState& request = Finishing(state, replied.key);
  request.result.emplace<Reply>(replied.reply);
  request.withdraws = replied.withdraws == true;
  NoteWindow(state, request, replied.reply.window_tokens);
  ++state.replies;
  if (replied.reply.rate_limits) state.rate_limits = replied.reply.rate_limits;
  Spend(state, replied.reply.usage.value_or(Usage{}), replied.cost_usd);
}

void Apply(SessionState& state, const ModelFailed& failed) {
  EffectState& request = Finishing(state, failed.key);
  request.result.emplace<ModelError>(failed.error);
  NoteWindow(state, request, failed.error.window_tokens);
  if (failed.error.usage) Spend(state, *failed.error.usage, failed.cost_usd);
}

void Apply(SessionState& state, const StepFinished& finished) {
  const Reply* reply = finished.reply ? &*finished.reply : ResultAt<Reply>(state, finished.from);
  if (!InPhase(state, Phase::kModel) || reply == nullptr) return;
  const std::string model = finished.from ? state.effects[*finished.from].subject : "";
  const std::int64_t reply_seq =
      finished.reply ? state.seq : state.effects[*finished.from].finished_seq;
  if (finished.from) TakeOmissions(state.conversation, state.effects[*finished.from], *reply);
  TakeReply(state, *reply, model.substr(0, model.find('/')));
  state.run->progress.shown = finished.shown;
  if (state.erased_seq >= reply_seq) BreakErasedCalls(state.run->batch);
}

void Apply(SessionState& state, const CallRequested& requested) {
  state.calls[requested.tool_use_id] = {requested.digest, requested.requested_by};
}

void Apply(SessionState& state, const ToolStarted& started) {
  state.effects[started.key] = {started.digest, started.safe, started.tool_use_id};
  state.calls[started.tool_use_id].last_run = started.key;
}

void Apply(SessionState& state, const ToolFinished& finished) {
  EffectState& effect = Finishing(state, finished.key);
  effect.result.emplace<ToolResult>(finished.result);
  effect.duration_ms = finished.duration_ms;
  NoteOrigin(state, finished.result);
  if (finished.masked == true) state.saw_mask = true;
}

void Apply(SessionState& state, const CallAnswered& answered) {
  const ToolResult* result =
      answered.result ? &*answered.result : ResultAt<ToolResult>(state, answered.from);
  if (result == nullptr) return;
  NoteOrigin(state, *result);
  EndCall(state, answered.tool_use_id,
          {.result = *result, .context = answered.context, .halt = answered.halt});
}

void Apply(SessionState& state, const CallDenied& denied) {
  EndCall(state, denied.tool_use_id,
          {.deny = denied.reason, .context = denied.context, .halt = denied.halt});
}

void Apply(SessionState& state, const BatchFinished& finished) {
  if (!InPhase(state, Phase::kTools)) return;
  AddResults(state, finished.context);
  if (finished.halt) state.run->error = Error{ErrorCode::kRefused, *finished.halt};
  FinishStation(state, finished.halt ? Phase::kHalt : Phase::kModel);
}

void Apply(SessionState& state, const StopBlocked& blocked) {
  if (!InPhase(state, Phase::kStop)) return;
  ++state.run->stop_blocks;
  AddUserMessage(state, {}, blocked.context);
  FinishStation(state, Phase::kModel);
}

void Apply(SessionState& state, const RunEnded& ended) {
  if (!state.run_open()) return;
  if (!state.run->batch.empty()) AddResults(state, {});
  state.run->status = ended.status;
  state.run->error = ended.error;
  state.run->suspension.reset();
  FinishStation(state, Phase::kDone);
}

void Apply(SessionState& state, const RunSuspended& suspended) {
  if (!state.run_open()) return;
  state.run->status = RunStatus::kSuspended;
  state.run->suspension = suspended.reason;
  state.run->progress.preempting = false;
  if (suspended.repeats_step == true && InPhase(state, Phase::kModel))
    FinishDetour(state, Phase::kModel);
}

void Apply(SessionState& state, const RunResumed&) {
  if (!state.run_open()) return;
  state.run->status = RunStatus::kRunning;
  state.run->suspension.reset();
}

void Apply(SessionState& state, const ApprovalRequested& requested) {
  const auto earlier = state.approvals.find(requested.key);
  const int round = earlier == state.approvals.end() ? 1 : earlier->second.round + 1;
  state.approvals[requested.key] = {state.seq, round, requested};
  state.calls.try_emplace(requested.tool_use_id);
}

void Apply(SessionState& state, const ApprovalAnswered& answered) {
  state.inbox_id = answered.inbox_id.value_or(state.inbox_id);
  for (auto& [key, approval] : state.approvals) {
    if (approval.seq == answered.request && !approval.answer) approval.answer = answered;
  }
}

void Apply(SessionState& state, const CancelRequested& requested) {
  state.inbox_id = requested.inbox_id.value_or(state.inbox_id);
  if (!state.run_open() || std::exchange(state.run->progress.cancelling, true)) return;
  state.run->progress.overrun = requested.overrun;
  state.run->aborted_by = requested.by;
}

void Apply(SessionState& state, const PreemptRequested& requested) {
  state.inbox_id = requested.inbox_id;
  if (state.run_open()) state.run->progress.preempting = true;
}

void Apply(SessionState& state, const InboxIgnored& ignored) { state.inbox_id = ignored.inbox_id; }

void Apply(SessionState& state, const SteerQueued& queued) {
  state.inbox_id = queued.inbox_id;
  state.steering.push_back(queued);
  if (!queued.sender) return state.unattended_prompts.reset();
  if (state.run_open() || state.agent) return;
  // A message that comes between runs waits as a mod's prompt does, but has no key.
  state.steering.back().origin = queued.sender;
  state.unattended_prompts = state.unattended_prompts.value_or(0) + 1;
}

void BeginAnotherTurn(RunState& run) {
  const std::int64_t count = run.progress.earlier_turns.value_or(engine::EarlierTurns()).count + 1;
  run.progress.earlier_turns = engine::EarlierTurns{count, run.steps, run.duration_ms, run.usage};
  run.stop_blocks = 0;
}

void Apply(SessionState& state, const SteerDelivered& delivered) {
  const auto place = delivered.PlaceIn(state.steering);
  if (place == state.steering.end() ||
      !(InPhase(state, Phase::kModel) || InPhase(state, Phase::kStop)))
    return;
  const std::string text = delivered.text.value_or(place->text);
  const bool has_own_turn = place->own_turn == true;
  state.steering.erase(place);
  if (delivered.drop) return;
  if (has_own_turn) BeginAnotherTurn(*state.run);
  AddUserMessage(state, {Text{text}}, delivered.context);
  CountPrompt(state);
  FinishDetour(state, Phase::kModel);
}

void Apply(SessionState& state, const AgentSpawned& spawned) {
  state.agents[spawned.key] = {spawned};
}

void Apply(SessionState& state, const AgentFinished& finished) {
  const auto agent = state.agents.find(finished.key);
  if (agent == state.agents.end() || agent->second.result) return;
  agent->second.result = finished.result;
  agent->second.finished_seq = state.seq;
  Spend(state, finished.result.usage, finished.result.cost_usd);
  if (finished.result.saw_external == true) state.saw_external = true;
  for (const auto& [mod, count] : finished.result.mod_failures) state.mod_failures[mod] += count;
}

void Apply(SessionState& state, const CompactionStarted& started) {
  if (!InPhase(state, Phase::kModel)) return;
  state.run->progress.overflow = started.overflow;
  FinishDetour(state, Phase::kCompact);
}

void TakeCompaction(SessionState& state, const ContextCompacted& compacted) {
  conversation::Compact(state.conversation, compacted.parts, state.configuration);
  state.last_usage.reset();
  state.briefing = compacted.briefing;
  if (!InPhase(state, Phase::kCompact) || compacted.parts.empty()) return;
  if (const std::optional<Message>& summary = compacted.parts.front().message) {
    const std::vector<Block>& blocks = summary->content;
    state.run->progress.summary = TextOf(std::span(blocks).last(blocks.empty() ? 0 : 1));
  }
}

void CompactBetweenTurns(SessionState& state, const ContextCompacted& compacted) {
  MarkDone(state, *compacted.key);
  TakeCompaction(state, compacted);
  state.queued_compaction.reset();
  // The calls of a turn that was cut short have left, so their results must not follow.
  if (state.run) state.run->batch.clear();
  if (!compacted.parts.empty()) return;
  state.waiting_context.clear();
  state.replied_ms.reset();
  state.clears = state.clears.value_or(0) + 1;
  state.prompts = 1;  // The command itself.
  state.conversation.moved_results.clear();
  for (const StatePrefix& prefix : compacted.forgets) {
    std::erase_if(state.mod_state[prefix.mod],
                  [&](const auto& entry) { return entry.first.starts_with(prefix.name); });
  }
}

void Apply(SessionState& state, const ContextCompacted& compacted) {
  if (compacted.key) return CompactBetweenTurns(state, compacted);
  if (!InPhase(state, Phase::kCompact)) return;
  TakeCompaction(state, compacted);
  std::erase_if(state.agents, [](const auto& agent) { return agent.second.result.has_value(); });
  FinishStation(state, Phase::kCompacted);
}

// A run that needed the compaction cannot go on without it.
Phase AfterCompaction(RunState& run, const std::optional<std::string>& skipped) {
  if (skipped && run.progress.compacts) {
    run.error = Error{ErrorCode::kRefused, "nothing was compacted: " + *skipped};
    return Phase::kHalt;
  }
  if (skipped && run.progress.overflow) {
    run.error = run.progress.overflow;
    run.error->message += "; and nothing was compacted: " + *skipped;
    return Phase::kStop;
  }
  return run.progress.compacts ? Phase::kDone : Phase::kModel;
}

void Apply(SessionState& state, const CompactionFinished& finished) {
  state.briefing.reset();
  if (finished.key) {
    MarkDone(state, *finished.key);
    return Apply(state, SessionStarted{finished.context});
  }
  if (!InPhase(state, Phase::kCompact) && !InPhase(state, Phase::kCompacted)) return;
  engine::RunProgress& progress = state.run->progress;
  if (progress.compacts) {
    Apply(state, SessionStarted{finished.context});
  } else if (!finished.context.empty()) {
    AddUserMessage(state, {}, finished.context);
  }
  progress.compacted = true;
  state.queued_compaction.reset();
  if (progress.compacts) state.run->text = progress.summary;
  FinishDetour(state, AfterCompaction(*state.run, finished.skipped));
  progress.overflow.reset();
  progress.summary.clear();
}

void Apply(SessionState& state, const ResultMoved& moved) {
  conversation::MoveResult(state.conversation, moved, state.seq);
}

void Apply(SessionState& state, const ImagesDropped& dropped) {
  conversation::DropImages(state.conversation, dropped.count);
}

void Apply(SessionState& state, const HandlerActed& acted) { MarkDone(state, acted.key); }

void Apply(SessionState& state, const HandlerFailed& failed) {
  state.effects[failed.key].result.emplace<Json>(failed.sequel);
  ++state.mod_failures[failed.mod];
}

void Apply(SessionState& state, const EffectStarted& started) {
  state.effects[started.key] = {.digest = started.digest, .safe = false};
}

void Apply(SessionState& state, const EffectFinished& finished) {
  EffectState& effect = Finishing(state, finished.key);
  effect.digest = finished.digest;
  effect.secrets = finished.secrets;
  if (const std::string& name = StringMember(finished.value, "name");
      finished.kind == EnvGet::kName && std::ranges::count(state.variables_read, name) == 0)
    state.variables_read.push_back(name);
  if (StringMember(finished.value, "contentOrigin") == kExternalOrigin) state.saw_external = true;
  if (finished.error) {
    effect.result.emplace<Error>(*finished.error);
  } else {
    effect.result.emplace<Json>(finished.value);
  }
}

void Apply(SessionState& state, const StateWritten& written) {
  StateValue& slot = state.mod_state[written.mod][written.name];
  slot = {written.value, slot.version + 1, written.secrets};
  EffectState& effect = Finishing(state, written.key);
  effect.digest = written.digest;
  effect.result.emplace<Json>(ToJson(StateChange{true, slot.version}));
}

void Apply(SessionState& state, const DirectoryChanged& changed) {
  MarkDone(state, changed.key);
  state.cwd = changed.cwd;
}

void Apply(SessionState& state, const NoticeLogged& notice) { MarkDone(state, notice.key); }

void SwitchModel(SessionState& state, std::string model) {
  // They name models of the provider that is left.
  if (!state.settings.model.starts_with(model.substr(0, model.find('/') + 1)))
    state.settings.model_aliases.reset();
  state.settings.model = std::move(model);
  state.conversation.omitted_tools.clear();
  state.window_tokens.reset();
}

// `choice` is "NAME=VALUE".
void TakeSetting(SessionState& state, const std::string& choice) {
  std::string value = choice.substr(choice.find('=') + 1);
  if (choice.starts_with("effort="))
    state.settings.effort = value.empty() ? std::nullopt : std::optional(value);
  if (choice.starts_with("model=")) SwitchModel(state, std::move(value));
}

void Apply(SessionState& state, const ModRecorded& recorded) {
  MarkDone(state, recorded.key);
  if (recorded.mod == "engine") TakeSetting(state, recorded.name);
  std::optional<std::string> title = recorded.title();
  if (!title) return;
  // A station that is raised again after a crash must be told of the title that it saw before.
  if (state.title) state.effects[recorded.key].result.emplace<Json>(*state.title);
  state.title = std::move(title);
}

void Apply(SessionState& state, const CommandAnswered& answered) {
  if (!InPhase(state, Phase::kPrompt) && !InPhase(state, Phase::kCompact)) return;
  if (answered.command != "clear") CountPrompt(state);
  Apply(state, SessionStarted{answered.context});
  state.run->text = answered.text;
  state.run->exit_code = answered.exit_code;
  FinishStation(state, Phase::kDone);
}

void Apply(SessionState& state, const PromptQueued& queued) {
  MarkDone(state, queued.key);
  if (queued.is_note == true) return state.waiting_context.push_back(queued.text);
  state.unattended_prompts = state.unattended_prompts.value_or(0) + 1;
  // The id only keeps the keys of deliveries apart, so it must not be one of the inbox's.
  state.steering.push_back({.inbox_id = -state.seq,
                            .text = queued.text,
                            .origin = queued.mod,
                            .key = queued.key,
                            .own_turn = queued.own_turn,
                            .as_user = queued.as_user});
  if (state.run_open()) ++state.run->progress.queued_prompts;
}

void Apply(SessionState& state, const CompactionQueued& queued) {
  MarkDone(state, queued.key);
  state.queued_compaction = queued.instructions;
}

void Apply(SessionState& state, const StoreWritten& written) {
  state.effects[written.key].result.emplace<Json>(written.token);
}

void Apply(SessionState& state, const EventRaised& raised) { state.cwd = raised.cwd; }

void Apply(SessionState& state, const EventAnswered&) {
  if (state.run_open()) return;
  state.effects.clear();
  state.calls.clear();
  state.approvals.clear();
}

void Apply(SessionState&, const TimerFired&) {}
void Apply(SessionState&, const RunTicked&) {}
void Apply(SessionState&, const TranscriptImported&) {}
void Apply(SessionState&, const SessionClosed&) {}
void Apply(SessionState&, const EffectMismatched&) {}
void Apply(SessionState&, const UnknownRecord&) {}

// A run's time is that between its records, but for the gaps in which no process worked on it.
void CountTime(RunState& run, const Record& record) {
  const bool begins = record.As<RunStarted>() != nullptr || record.As<RunResumed>() != nullptr;
  std::optional<std::int64_t>& counted_to_ms = run.progress.counted_to_ms;
  if (begins) counted_to_ms = record.time_ms;
  if (record.As<SessionOpened>() != nullptr) counted_to_ms.reset();
  if (!counted_to_ms) return;
  run.duration_ms += std::max<std::int64_t>(record.time_ms - *counted_to_ms, 0);
  counted_to_ms = record.time_ms;
  if (run.status != RunStatus::kRunning) counted_to_ms.reset();
}

void NoteTime(SessionState& state, const Record& record) {
  if (record.As<SessionOpened>() != nullptr) state.opened_ms = record.time_ms;
  if (record.As<StepFinished>() != nullptr) state.replied_ms = record.time_ms;
  if (const auto* compacted = record.As<ContextCompacted>();
      compacted != nullptr && compacted->parts.empty())
    state.cleared_ms = record.time_ms;
  if (const auto* spawned = record.As<AgentSpawned>())
    state.agents[spawned->key].started_ms = record.time_ms;
}

}  // namespace

void Evolve(SessionState& state, const Record& record) {
  state.seq = record.seq;
  if (record.seq == 1) state.created_ms = record.time_ms;
  if (record.erased_ms) state.erased_seq = record.seq;
  std::visit([&state](const auto& body) { Apply(state, body); }, record.body);
  NoteTime(state, record);
  if (state.run) CountTime(*state.run, record);
}

const SteerQueued* QueuedPromptOf(const SessionState& state) {
  const auto found = std::ranges::find_if(
      state.steering, [](const SteerQueued& each) { return each.origin.has_value(); });
  return found == state.steering.end() ? nullptr : &*found;
}

std::vector<std::string> OpenAgents(const std::string& session_id, const SessionState& state) {
  std::vector<std::string> ids;
  for (const auto& [key, agent] : state.agents) {
    if (!agent.result && agent.spawned.parent_id == session_id)
      ids.push_back(agent.spawned.agent_id);
  }
  return ids;
}

// A subagent begins with its parent's state, and a fork has another id than its parent.
std::string NameOfOpenWork(const std::string& session_id, const SessionState& state) {
  return state.agent ? "work/" + session_id : "work";
}

Json OpenWork(const std::string& session_id, const SessionState& state) {
  const auto own = state.mod_state.find("engine");
  if (own == state.mod_state.end()) return Json::object();
  const auto found = own->second.find(NameOfOpenWork(session_id, state));
  if (found == own->second.end() || !found->second.value.is_object()) return Json::object();
  return found->second.value;
}

ToolReply ReplyFor(const std::string& id, const ToolOutcome& outcome) {
  if (outcome.result) return {id, outcome.result->content, outcome.result->is_error};
  return {id, {Text{"The call was refused: " + outcome.deny.value_or("")}}, true};
}

}  // namespace modrail
