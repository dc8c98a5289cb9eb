#include "engine/src/history/import/transcript_writer.hpp"

#include <limits>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/runner.hpp"

namespace modrail::engine {

void TranscriptWriter::Recall(const Record& record) {
  Evolve(state_, record);
  if (const auto* opened = record.As<SessionOpened>()) {
    is_in_transcript_ = opened->session_id.empty() && !opened->settings.external;
    if (is_in_transcript_) transcript_settings_ = opened->settings;
    if (!is_in_transcript_) (opened->settings.external ? has_hook_openings_ : has_run_here_) = true;
  }
  if (!is_in_transcript_) {
    has_run_here_ = has_run_here_ || record.As<RunStarted>() != nullptr;
    return;
  }
  time_ms_ = record.time_ms;
  if (record.As<StepFinished>() != nullptr) replied_ms_ = time_ms_;
  if (const auto* imported = record.As<TranscriptImported>())
    known_lines_.insert(imported->lines.begin(), imported->lines.end());
  if (const auto* spawned = record.As<AgentSpawned>()) {
    known_agents_.insert(spawned->agent_id);
    linked_calls_.insert(spawned->tool_use_id.value_or(""));
  }
  if (const auto* finished = record.As<AgentFinished>()) finished_agents_.insert(finished->key);
  const auto* replied = record.As<ModelReplied>();
  if (replied == nullptr) return;
  if (replied->reply.id) counted_[*replied->reply.id] += replied->reply.usage.value_or(Usage());
  for (const ToolUse& use : ToolUsesOf(replied->reply.content)) {
    if (use.name == "Agent")
      delegations_.emplace(ShortDigest({StringMember(use.input, "prompt")}), use.id);
  }
}

void TranscriptWriter::Write(RecordBody body) {
  Recall(added.emplace_back(Record{state_.seq + 1, time_ms_, std::move(body)}));
}

std::int64_t TranscriptWriter::DropKnownLines(Thread& thread) const {
  std::vector<TranscriptLine> fresh;
  std::set<std::string> seen;
  std::size_t overtaken = 0;  // So many of them come before a line that the session has.
  for (TranscriptLine& line : thread.lines) {
    if (known_lines_.contains(line.digest)) {
      overtaken = fresh.size();
    } else if (seen.insert(line.digest).second) {
      fresh.push_back(std::move(line));
    }
  }
  const auto end = fresh.begin() + static_cast<std::ptrdiff_t>(overtaken);
  fresh.erase(std::remove_if(fresh.begin(), end, std::mem_fn(&TranscriptLine::only_in_order)), end);
  const std::int64_t known = std::ssize(thread.lines) - std::ssize(fresh);
  thread.lines = std::move(fresh);
  return known;
}

void TranscriptWriter::Add(const Thread& thread, const std::string& file) {
  thread_ = &thread;
  TranscriptImported imported{file, {}, thread.program};
  for (const TranscriptLine& line : thread.lines) {
    imported.lines.push_back(line.digest);
    for (const CallResult& call : line.results) results_[call.tool_use_id] = {&line, &call};
  }
  if (!thread.lines.empty() && !MustWait(thread.lines)) {
    time_ms_ = std::max(time_ms_, thread.lines[0].time_ms.value_or(0));
    has_transcript() ? Reopen() : Open(thread);
    Write(std::move(imported));
    AnswerCalls(false);
    AddLines(thread.lines);
    CloseStation();
    if (InPhase(Phase::kStop)) EndRun();
    FlushContext();
  }
  results_.clear();
  asked_ms_.clear();
}

// More of a reply would close the calls that it has open, whose results may yet come.
bool TranscriptWriter::MustWait(const std::vector<TranscriptLine>& lines) const {
  const auto continues = [this](const TranscriptLine& line) {
    return line.reply && !line.reply->content.empty() && counted_.contains(line.reply->id);
  };
  const auto begins_more = [this](const TranscriptLine& line) {
    return line.remark || (line.reply && !counted_.contains(line.reply->id));
  };
  const auto lacks_result = [this](const ToolUse& use) {
    return !results_.contains(use.id) && state_.OutcomeOf(use.id) == nullptr;
  };
  return InPhase(Phase::kTools) && std::ranges::any_of(state_.run->batch, lacks_result) &&
         std::ranges::any_of(lines, continues) && std::ranges::none_of(lines, begins_more);
}

void TranscriptWriter::Open(const Thread& thread) {
  std::string model = "unknown";
  for (const TranscriptLine& line : thread.lines) {
    if (line.reply && !line.reply->model.empty() && line.reply->model[0] != '<')
      model = line.reply->model;
  }
  transcript_settings_ = {.model = Concat(thread.provider, "/", model),
                          .root = thread.root.empty() ? "/" : thread.root};
  if (thread.agent && state_.seq == 0)
    Write(SessionDescended{*thread.agent, transcript_settings_->root});
  Reopen();
}

// An opening that names no session tells a replay and `usage` that a transcript's records follow.
void TranscriptWriter::Reopen() {
  if (is_in_transcript_) return;
  SessionOpened opened{.settings = *transcript_settings_, .required_mods = state_.required_mods};
  opened.settings.principal = state_.settings.principal;
  Write(std::move(opened));
}

void TranscriptWriter::NoteLine(const TranscriptLine& line) {
  time_ms_ = std::max(time_ms_, line.time_ms.value_or(0));
  MoveTo(line.cwd);
}

void TranscriptWriter::MoveTo(const std::string& cwd) {
  if (!cwd.empty() && cwd != state_.cwd) Write(DirectoryChanged{Concat("cd", state_.seq), cwd});
}

// One reply spans the lines that share its id, and results may stand among them.
void TranscriptWriter::AddLines(const std::vector<TranscriptLine>& lines) {
  std::map<std::string, Lines> replies;
  for (const TranscriptLine& line : lines) {
    if (line.reply) replies[line.reply->id].push_back(&line);
  }
  for (const TranscriptLine& line : lines) {
    if (line.remark) AddRemark(line);
    if (!line.reply) continue;
    if (line.reply->id.empty()) {
      AddReply({&line});
    } else if (const auto reply = replies.extract(line.reply->id)) {
      AddReply(reply.mapped());
    }
  }
}

void TranscriptWriter::AddRemark(const TranscriptLine& line) {
  using enum Remark::Kind;
  const auto& [kind, text] = *line.remark;
  if (kind == kContext || kind == kLocalCommand) {
    if (kind == kLocalCommand && InPhase(Phase::kStop)) EndRun();
    NoteLine(line);
    context_.push_back(text);
    return;
  }
  AnswerCalls(true);
  CloseStation();
  const bool steers = kind == kSteering && state_.run_open();
  if (kind == kTurnEnd && InPhase(Phase::kModel)) Write(RunEnded{RunStatus::kCompleted});
  if (kind != kSummary && !steers) EndRun();
  NoteLine(line);
  if (kind == kSummary) return AddSummary(text);
  if (steers) return AddSteering(text);
  if (kind == kPrompt || kind == kSteering) Write(RunStarted{text});
}

void TranscriptWriter::AddSteering(const std::string& text) {
  Write(SteerQueued{state_.inbox_id, text});
  // A mod in the hook may have queued a prompt, which nothing ever delivers.
  Write(SteerDelivered{state_.steering.size() > 1 ? std::optional(text) : std::nullopt});
}

void TranscriptWriter::AddSummary(const std::string& text) {
  const bool in_run = InPhase(Phase::kModel);
  if (!in_run) EndRun();
  Write(in_run ? RecordBody(CompactionStarted()) : RunStarted{"", true});
  Write(ContextCompacted{{{.message = Message{Role::kUser, {Text{text}}}}}});
  Write(CompactionFinished());
  if (!in_run) Write(RunEnded{RunStatus::kCompleted});
}

// Its usage is only what earlier imports of the same reply have not counted.
Reply TranscriptWriter::JoinParts(const Lines& lines) {
  const ReplyPart& last = *lines.back()->reply;
  Reply reply{.model = last.model};
  std::set<std::string> ids;
  for (const TranscriptLine* line : lines) {
    if (line->reply->usage) reply.usage = line->reply->usage;
    for (const Block& block : line->reply->content) {
      const auto* use = std::get_if<ToolUse>(&block);
      if (use == nullptr || ids.insert(use->id).second) reply.content.push_back(block);
      if (use != nullptr) asked_ms_[use->id] = line->time_ms.value_or(0);
    }
  }
  if (last.has_more) reply.stop = StopReason::kPaused;
  if (!ids.empty()) reply.stop = StopReason::kToolUse;
  if (last.id.empty()) return reply;
  reply.id = last.id;
  if (const auto counted = counted_.find(last.id); counted != counted_.end() && reply.usage)
    reply.usage = reply.usage->Beyond(counted->second);
  return reply;
}

// The model has worked until the reply's last block, or until one of its calls began, if that was
// sooner. An older Codex writes the reply only once the call has ended.
std::int64_t TranscriptWriter::TimeOfReply(const Lines& lines) const {
  std::int64_t time_ms = lines.front()->time_ms.value_or(0);
  std::int64_t first_call_ms = std::numeric_limits<std::int64_t>::max();
  for (const TranscriptLine* line : lines) {
    if (line->reply->content.empty()) continue;
    if (line->time_ms > first_call_ms) break;
    time_ms = std::max(time_ms, line->time_ms.value_or(0));
    for (const ToolUse& use : ToolUsesOf(line->reply->content)) {
      const auto found = results_.find(use.id);
      if (found == results_.end()) continue;
      const auto& [end, result] = found->second;
      if (end->time_ms)
        first_call_ms = std::min(first_call_ms, *end->time_ms - result->duration_ms.value_or(0));
    }
  }
  return std::min(time_ms, first_call_ms);
}

void TranscriptWriter::AddReply(const Lines& lines) {
  Reply reply = JoinParts(lines);
  const bool continues = reply.id && counted_.contains(*reply.id);
  continued_replies += continues ? 1 : 0;
  // A count of tokens that comes late is no step.
  const bool is_step = !continues || !reply.content.empty();
  if (is_step) AnswerCalls(true);
  if (is_step) CloseStation();
  MoveTo(lines.front()->cwd);
  time_ms_ = std::max(time_ms_, TimeOfReply(lines));
  if (is_step) TurnToModel();
  const std::string key =
      is_step ? Concat("r", state_.runs, "/step", state_.run->steps) : Concat("usage", state_.seq);
  Write(ModelRequested{key, "", Concat(thread_->provider, "/", *reply.model)});
  Write(ModelReplied{key, std::move(reply)});
  if (!is_step) return;
  Write(StepFinished{key});
  AnswerCalls(false);
}

// Without `must_finish`, a call whose result is not yet in the transcript stays open.
void TranscriptWriter::AnswerCalls(bool must_finish) {
  if (!InPhase(Phase::kTools)) return;
  for (int index = 0; const ToolUse& use : std::vector(state_.run->batch)) {
    const std::string key = Concat("r", state_.runs, "/call", state_.run->steps, ".", ++index);
    if (state_.OutcomeOf(use.id) != nullptr) continue;
    if (const auto own = thread_->call_folders.find(use.id);
        own != thread_->call_folders.end() && !state_.effects.contains(key))
      MoveTo(own->second);
    if (const auto result = results_.find(use.id); result != results_.end()) {
      AnswerCall(use, key, *result->second.first, *result->second.second);
      continue;
    }
    StartCall(use, key);  // It may have run, so a resume must not start it.
    if (must_finish)
      Write(
          CallAnswered{.tool_use_id = use.id,
                       .result = ToolResult::Failure("The transcript has no result for this call."),
                       .may_be_refused = true});
  }
}

void TranscriptWriter::StartCall(const ToolUse& use, const std::string& key) {
  if (!state_.effects.contains(key))
    Write(ToolStarted{use.id, key, ShortDigest({use.name, DumpJson(use.input)}), use.name});
}

void TranscriptWriter::AnswerCall(const ToolUse& use, const std::string& key,
                                  const TranscriptLine& line, const CallResult& call) {
  if (call.refused_at) {
    time_ms_ = std::max(time_ms_, line.time_ms.value_or(0));
    return Write(CallDenied{use.id, use.name, call.result.text(), *call.refused_at, kByTranscript});
  }
  ToolResult result = call.result;
  if (use.name.starts_with("Web") || use.name.starts_with("mcp__"))
    result.content_origin = kExternalOrigin;
  // The calls of one reply may have run side by side, so none counts from the end of another.
  const std::int64_t start_ms = std::max(replied_ms_, asked_ms_[use.id]);
  const std::int64_t waited_ms = std::max<std::int64_t>(line.time_ms.value_or(0) - start_ms, 0);
  StartCall(use, key);
  NoteLine(line);
  Write(ToolFinished{use.id, key, std::move(result), call.duration_ms.value_or(waited_ms)});
  CallAnswered answered{use.id, key};
  if (call.may_be_refused) answered.may_be_refused = true;
  Write(std::move(answered));
}

// This is put off until the next line that is no context, so that the model reads all in order.
void TranscriptWriter::CloseStation() {
  const auto has_ended = [this](const ToolUse& use) { return state_.OutcomeOf(use.id) != nullptr; };
  if (InPhase(Phase::kPrompt)) Write(PromptAccepted{std::nullopt, std::exchange(context_, {})});
  if (InPhase(Phase::kTools) && std::ranges::all_of(state_.run->batch, has_ended))
    Write(BatchFinished{std::exchange(context_, {})});
}

void TranscriptWriter::TurnToModel() {
  if (InPhase(Phase::kStop)) {
    if (context_.empty()) context_.emplace_back("Go on.");
    Write(StopBlocked{std::exchange(context_, {})});
  }
  if (!state_.run_open()) Write(RunStarted{"(The transcript goes on without a prompt.)"});
  CloseStation();
  FlushContext();
}

void TranscriptWriter::FlushContext() {
  if (!context_.empty()) Write(SessionStarted{std::exchange(context_, {})});
}

void TranscriptWriter::EndRun() {
  if (InPhase(Phase::kStop)) Write(RunEnded{RunStatus::kCompleted});
  if (state_.run_open())
    Write(RunEnded{RunStatus::kCancelled,
                   Error{ErrorCode::kCancelled, "the user went on to something else"}});
  FlushContext();
}

std::optional<SubagentNote> TranscriptWriter::NoteForParent(const std::string& id) const {
  if (!state_.agent || !state_.run || state_.conversation.messages.empty()) return std::nullopt;
  SubagentNote note{{"agent/" + id, id, state_.agent->parent_id, state_.agent->type, "",
                     state_.run->prompt, state_.settings.model}};
  if (state_.run_open()) return note;
  note.result = ResultOf(id, state_);
  note.result->usage = state_.usage;
  return note;
}

bool TranscriptWriter::Knows(const SubagentNote& note) const {
  return known_agents_.contains(note.spawned.agent_id) &&
         (!note.result || finished_agents_.contains(note.spawned.key));
}

void TranscriptWriter::Link(SubagentNote note) {
  if (Knows(note)) return;
  Reopen();
  if (!known_agents_.contains(note.spawned.agent_id)) {
    const std::string prompt = ShortDigest({note.spawned.prompt});
    for (auto call = delegations_.lower_bound(prompt);
         !note.spawned.tool_use_id && call != delegations_.end() && call->first == prompt;
         call = delegations_.erase(call)) {
      if (!linked_calls_.contains(call->second)) note.spawned.tool_use_id = call->second;
    }
    Write(note.spawned);
  }
  if (note.result) Write(AgentFinished{note.spawned.key, std::move(*note.result)});
}

}  // namespace modrail::engine
