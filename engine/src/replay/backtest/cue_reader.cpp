#include "engine/src/replay/backtest/cue_reader.hpp"

#include <absl/strings/ascii.h>

#include "engine/src/journal/record_fields.hpp"
#include "engine/src/replay/backtest/call_cues.hpp"
#include "engine/src/replay/backtest/cue_order.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

bool ClosesAStation(const Record& record) {
  if (IsAnyOf<ContextCompacted, CompactionFinished>(record)) return KeyOf(record).empty();
  return IsAnyOf<SessionStarted, SessionClosed, PromptAccepted, SteerDelivered, StepFinished,
                 BatchFinished, StopBlocked, RunEnded, CommandAnswered, EventAnswered>(record);
}

// As the cues of a transcript have it for the same event.
std::string SubjectOf(const EventRaised& raised) {
  for (const char* field : {"text", "last_assistant_message", "answer", "tool_use_id", "source"}) {
    if (raised.fields.contains(field)) return StringMember(raised.fields, field);
  }
  const Json& calls = Member(raised.fields, "tool_calls");
  return calls.empty() ? "" : StringMember(Member(calls.front(), "reply"), "tool_use_id");
}

SlashCall CommandOf(const std::string& prompt, const std::string& name) {
  const std::size_t end = std::min(prompt.find('/') + 1 + name.size(), prompt.size());
  return {name, std::string(absl::StripAsciiWhitespace(prompt.substr(end)))};
}

template <class... Parts>
std::size_t IdentityOf(const Parts&... parts) {
  return std::hash<std::string>()(Concat(Concat(parts, "\n")...));
}

}  // namespace

template <class E>
void CueReader::Emit(const Record& at, const std::function<E()>& make, typename E::Answer answer,
                     std::string subject) {
  Cue cue{.event = E::kName == PromptSubmit::kName ? UserPromptSubmit::kName : E::kName};
  if (std::ranges::any_of(EventsOf(cue), audience_.hears)) {
    cue.input = std::make_shared<const E>(make());
    cue.answer = std::move(answer);
  } else if (station_->empty() && !is_imported_) {
    return;
  }
  cue.subject = std::move(subject);
  // A transcript that repeats another has its times too.
  if (is_imported_) cue.identities = {IdentityOf(cue.event, cue.subject, reply_id_, at.time_ms)};
  Push(std::move(cue), at, cues_);
}

void CueReader::Push(Cue cue, const Record& at, std::vector<Cue>& cues) const {
  cue.seq = cue.position = at.seq;
  cue.time_ms = at.time_ms;
  cue.cwd = state().cwd;
  cue.records = station_;
  cues.push_back(std::move(cue));
}

void CueReader::EmitAppend(const Record& at, const char* door, Role role,
                           const std::function<std::vector<Block>()>& content) {
  if (!audience_.hears(SessionAppend::kName)) return;
  SessionAppend event{door, Concat(session_id_, ":", at.seq), role, content()};
  Emit<SessionAppend>(at, [&] { return event; }, {event.content}, door);
}

EarlierTurns CueReader::TurnsBefore() const {
  return state().run->progress.earlier_turns.value_or(EarlierTurns());
}

std::string CueReader::TurnId() const {
  const std::int64_t earlier = TurnsBefore().count;
  return Concat(session_id_, ":", state().runs, earlier > 0 ? Concat(".", earlier + 1) : "");
}

TurnComplete CueReader::EndOfTurn(const RunEnded& ended) const {
  const RunState& run = *state().run;
  const EarlierTurns earlier = TurnsBefore();
  return TurnComplete{TurnId(),
                      run.text,
                      ended.status,
                      ended.error,
                      run.duration_ms - earlier.duration_ms,
                      earlier.count > 0 ? run.usage.Beyond(earlier.usage) : run.usage};
}

CueReader::Before CueReader::Look(const Record& record) const {
  Before before;
  if (!state().run_open()) return before;
  before.phase = state().run->progress.phase;
  before.was_blocked = state().run->stop_blocks > 0;
  if (const auto* gone = record.As<SteerDelivered>();
      gone != nullptr && gone->PlaceIn(state().steering) != state().steering.end())
    before.steering = *gone->PlaceIn(state().steering);
  if (before.steering && before.steering->own_turn == true && !record.As<SteerDelivered>()->drop)
    before.turn = EndOfTurn({RunStatus::kCompleted});
  if (IsAnyOf<ContextCompacted>(record) && audience_.hears(SessionCompact::kName))
    before.messages = state().conversation.messages;
  return before;
}

void CueReader::Add(const Record& record) {
  const Before before = Look(record);
  const bool of_a_call = tracker_.Add(record) != nullptr;
  if (IsAnyOf<TranscriptImported>(record)) is_imported_ = true;
  if (const auto* spawned = record.As<AgentSpawned>()) NoteSpawn(record, *spawned);
  if (const auto* raised = record.As<EventRaised>()) NoteFiring(record, *raised);
  if (IsAnyOf<HandlerActed, EffectFinished>(record) &&
      (!of_a_call || state().settings.external == true))
    station_->push_back(record);
  if (const auto* opened = record.As<SessionOpened>()) NoteOpening(record, *opened);
  if (const auto* replied = record.As<ModelReplied>()) {
    reply_id_ = replied->reply.id.value_or("");
    if (audience_.hears(TurnStep::kName) || audience_.hears(SessionAppend::kName))
      reply_ = replied->reply;
  }
  TakeCalls(&record);
  if (!ClosesAStation(record)) return;
  NoteStation(record, before);
  if (!station_->empty() || station_.use_count() > 1)
    station_ = std::make_shared<std::vector<Record>>();
}

void CueReader::NoteOpening(const Record& record, const SessionOpened& opened) {
  const auto lead = std::ranges::find(opened.mods, audience_.lead);
  outer_mods_.assign(opened.mods.begin(), lead == opened.mods.end() ? opened.mods.begin() : lead);
  is_imported_ = opened.session_id.empty();
  is_loop_ = !is_imported_ && opened.settings.external != true && !opened.mods.empty();
  if (opened.settings.external == true) firings_[record.seq] = lead != opened.mods.end();
  if (!is_loop_ && !(is_imported_ && cues_.empty())) return;
  Push({.event = SessionOpen::kName, .reopens = is_loop_}, record, cues_);
  if (state().agent) return;
  const std::string source = state().openings == 1 || is_imported_ ? "startup" : "resume";
  Emit<SessionStart>(
      record, [&] { return SessionStart{source, opened.settings.model}; }, {}, source);
}

void CueReader::NoteStation(const Record& record, const Before& before) {
  if (const auto* closed = record.As<SessionClosed>(); closed != nullptr && is_loop_) {
    if (!state().agent) Emit<SessionEnd>(record, [&] { return SessionEnd{closed->reason}; });
    Emit<SessionClose>(record, [&] { return SessionClose{closed->reason}; });
  }
  if (before.steering) return NoteSteering(record, before);
  if (before.phase == Phase::kDone ||
      (state().run_open() && state().run->progress.phase == before.phase))
    return;
  if (before.phase == Phase::kPrompt) NotePrompt(record);
  if (const auto* step = record.As<StepFinished>()) NoteStep(record, *step);
  if (before.phase == Phase::kStop) NoteStop(record, before);
  if (before.phase == Phase::kCompact || before.phase == Phase::kCompacted)
    NoteCompaction(record, before);
  if (const auto* ended = record.As<RunEnded>()) NoteEnding(record, *ended);
}

void CueReader::NoteSteering(const Record& record, const Before& before) {
  const SteerQueued& queued = *before.steering;
  if (const auto& turn = before.turn) {
    Emit<Stop>(record, [&] { return Stop{before.was_blocked, turn->answer}; }, {}, turn->answer);
    Emit<TurnComplete>(record, [&] { return *turn; }, {}, turn->answer);
  }
  Emit<PromptSubmit>(
      record, [&] { return PromptSubmit{.text = queued.text, .origin = queued.origin}; }, {},
      queued.text);
  if (!before.turn) return;
  const std::string text = record.As<SteerDelivered>()->text.value_or(queued.text);
  Emit<TurnStart>(record, [&] { return TurnStart{TurnId(), text}; }, {}, text);
}

void CueReader::NotePrompt(const Record& record) {
  const RunState& run = *state().run;
  const auto* command = record.As<CommandAnswered>();
  PromptSubmit submit{.text = run.prompt, .origin = run.origin};
  if (command != nullptr) submit.command = CommandOf(run.prompt, command->command);
  if (const auto& agent = state().agent) {
    Emit<SubagentStart>(record, [&] { return SubagentStart{session_id_, agent->type}; });
  } else {
    Emit<PromptSubmit>(record, [&] { return submit; }, {}, run.prompt);
    if (!cues_.empty() && cues_.back().position == record.seq) cues_.back().seq = run.progress.seq;
  }
  if (command != nullptr)
    Emit<CommandRun>(record, [&] { return CommandRun{command->command, submit.command->args}; },
                     {command->text});
  const auto* accepted = record.As<PromptAccepted>();
  if (accepted == nullptr) return;
  const std::string& text = accepted->text ? *accepted->text : run.prompt;
  if (!state().agent)
    EmitAppend(record, "prompt", Role::kUser, [&] { return std::vector<Block>{Text{text}}; });
  Emit<TurnStart>(record, [&] { return TurnStart{TurnId(), text}; }, {}, text);
}

void CueReader::NoteStep(const Record& record, const StepFinished& step) {
  const SessionState& now = state();
  if (is_imported_) reply_ids_[record.seq] = reply_id_;
  const Reply reply = step.reply.value_or(std::exchange(reply_, {}).value_or(Reply()));
  Emit<TurnStep>(record,
                 [&] {
                   return TurnStep{.model = now.settings.model,
                                   .effort = now.settings.effort,
                                   .index = now.run->steps - TurnsBefore().steps - 1,
                                   .message_count = std::ssize(now.conversation.messages) - 1,
                                   .turn_id = TurnId()};
                 },
                 {reply});
  EmitAppend(record, "response", Role::kAssistant, [&] { return reply.content; });
  Emit<SessionMeasure>(record, [&] {
    return SessionMeasure{{now.created_ms,
                           now.runs,
                           now.conversation.tokens,
                           {},
                           now.usage,
                           now.cost_known ? std::optional(now.cost_usd) : std::nullopt,
                           now.saw_external}};
  });
}

void CueReader::NoteStop(const Record& record, const Before& before) {
  const RunState& run = *state().run;
  if (run.status == RunStatus::kFailed) return;
  if (const auto& agent = state().agent) {
    Emit<SubagentStop>(
        record,
        [&] { return SubagentStop{session_id_, agent->type, before.was_blocked, run.text}; }, {},
        run.text);
  } else {
    Emit<Stop>(record, [&] { return Stop{before.was_blocked, run.text}; }, {}, run.text);
  }
}

void CueReader::NoteEnding(const Record& record, const RunEnded& ended) {
  const RunState& run = *state().run;
  const bool is_limit = ended.error && (ended.error->code == ErrorCode::kMaxTurns ||
                                        run.progress.overrun || run.exit_code);
  if (ended.status == RunStatus::kFailed && ended.error && !is_limit)
    Emit<StopFailure>(record, [&] { return StopFailure{ended.error->code, ended.error->message}; });
  if (!run.progress.started) return;
  Emit<TurnComplete>(record, [&] { return EndOfTurn(ended); }, {}, run.text);
}

void CueReader::NoteCompaction(const Record& record, const Before& before) {
  const RunState& run = *state().run;
  const std::string trigger = run.progress.compacts ? "manual" : "auto";
  const std::string instructions = run.progress.compacts ? run.prompt : "";
  const bool is_done = IsAnyOf<ContextCompacted>(record);
  if (is_done && audience_.hears(SessionCompact::kName))
    Emit<SessionCompact>(record,
                         [&] { return SessionCompact{trigger, instructions, before.messages}; },
                         {state().conversation.messages});
  if (before.phase == Phase::kCompact)
    Emit<PreCompact>(record, [&] { return PreCompact{trigger, instructions}; });
  if (!is_done) return;
  if (!state().agent)
    Emit<SessionStart>(
        record, [&] { return SessionStart{"compact", state().settings.model}; }, {}, "compact");
  Emit<PostCompact>(record, [&] { return PostCompact{trigger, run.progress.summary}; });
}

void CueReader::NoteSpawn(const Record& record, const AgentSpawned& spawned) {
  agents_.emplace(spawned.tool_use_id.value_or(""), spawned.agent_id);
  Emit<AgentSpawn>(
      record,
      [&] {
        return AgentSpawn{.origin = std::string(kernel::kEngine),
                          .subagent_type = spawned.type,
                          .prompt = spawned.prompt,
                          .description = spawned.description,
                          .parent_model = state().settings.model,
                          .tool_use_id = spawned.tool_use_id.value_or("")};
      },
      {SpawnedAgent{spawned.agent_id, spawned.model}}, spawned.agent_id);
}

void CueReader::NoteFiring(const Record& record, const EventRaised& raised) {
  if (raised.event == ToolCall::kName) return;  // It has a story.
  const bool is_end =
      raised.event == PostToolUse::kName || raised.event == PostToolUseFailure::kName;
  PastEvent past{.event = raised.event, .fields = raised.fields};
  if (is_end)
    past = {raised.event, StringMember(raised.fields, "tool"), Member(raised.fields, "input"),
            StringMember(raised.fields, "error")};
  Result<Cue> cue = CueOf(past, 0);
  if (!cue) return;
  if (is_end) {
    PastCall& call = *cue.value().call;
    call.use.id = raised.tool_use_id.value_or("");
    if (auto result = FromJson<ToolResult>(Member(raised.fields, "result")))
      call.result = std::move(result).value();
  }
  cue.value().subject = SubjectOf(raised);
  Push(std::move(cue).value(), record, of_hook_);
}

void CueReader::TakeCalls(const Record* closing) {
  std::vector<CallStory> stories = tracker_.Take(/*all=*/closing == nullptr);
  if (closing != nullptr && IsAnyOf<BatchFinished>(*closing)) NoteBatch(*closing, stories);
  const std::size_t first_call = cues_.size();
  for (CallStory& story : stories) {
    std::vector<Cue>& cues = story.is_from_outside() ? of_hook_ : cues_;
    AddCallCues(std::move(story), {state(), outer_mods_, is_imported_}, cues);
  }
  EnterGatesInTurn(std::span(cues_).subspan(first_call));
  for (Cue& cue : std::span(cues_).subspan(first_call)) {
    const auto reply = reply_ids_.find(cue.seq);
    if (reply != reply_ids_.end() && cue.kind == Cue::Kind::kCall)
      cue.identities = {reply->second.empty() ? IdentityOf(cue.subject, cue.seq, cue.time_ms)
                                              : IdentityOf(cue.subject, reply->second)};
  }
}

void CueReader::NoteBatch(const Record& record, const std::vector<CallStory>& stories) {
  PostToolBatch batch;
  const bool is_heard =
      audience_.hears(PostToolBatch::kName) || audience_.hears(SessionAppend::kName);
  std::string first_id;
  for (const CallStory& story : stories) {
    if (story.requested_by || !story.outcome || story.records.empty() || story.is_from_outside())
      continue;
    if (first_id.empty()) first_id = story.tool_use_id;
    if (!is_heard) continue;
    const ToolReply reply = ReplyFor(story.tool_use_id, *story.outcome);
    batch.tool_calls.push_back({story.tool, story.input, reply});
    EmitAppend(story.records.back(), "tool-result", Role::kUser,
               [&] { return std::vector<Block>{reply}; });
  }
  Emit<PostToolBatch>(record, [&] { return batch; }, {}, first_id);
}

// Adds what only later records, or the openings around a cue, could tell.
void CueReader::Complete(std::vector<Cue>& cues, bool of_hook) const {
  const std::string& root = state().agent ? state().agent->root_id : session_id_;
  std::int64_t last_firing = 0;
  for (Cue& cue : cues) {
    if (cue.kind == Cue::Kind::kEvent || (of_hook && cue.kind == Cue::Kind::kEnd))
      cue.says = SaysOn(*cue.records, EventsOf(cue));
    if (cue.kind == Cue::Kind::kCall) {
      const auto [first, last] = agents_.equal_range(cue.subject);
      for (auto each = first; each != last; ++each) cue.call->agent_ids.push_back(each->second);
    }
    // A hook logs what a subagent does in the session at the top.
    if (!cue.subject.empty() && (of_hook ? cue.call != nullptr : state().agent && is_imported_))
      cue.identities.push_back(IdentityOf(root, cue.event, cue.subject));
    if (const auto next = firings_.upper_bound(cue.position); of_hook && next != firings_.begin()) {
      const auto& [opening, has_lead] = *std::prev(next);
      cue.is_firing = has_lead;
      cue.reopens = has_lead && std::exchange(last_firing, opening) != opening;
    }
  }
}

std::vector<Cue> CueReader::Finish() {
  TakeCalls(nullptr);
  PutInOrder(cues_);
  PutInOrder(of_hook_);
  Complete(cues_, /*of_hook=*/false);
  Complete(of_hook_, /*of_hook=*/true);
  std::vector<Cue> cues = Interleave(std::move(cues_), std::move(of_hook_));
  std::erase_if(cues, [](const Cue& cue) {
    return cue.kind == Cue::Kind::kEvent && !cue.input && cue.says.empty() &&
           cue.event != SessionOpen::kName;
  });
  return cues;
}

}  // namespace modrail::engine
