#include "modrail/events/state.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"

namespace modrail {
namespace {

using engine::EffectState;
using engine::Phase;

// Context is fenced so that the model can tell it from what the user wrote.
void AddContext(std::vector<Block>& blocks, const std::vector<std::string>& context) {
  for (const std::string& text : context) {
    const std::string safe =
        absl::StrReplaceAll(text, {{"<system-reminder", "&lt;system-reminder"},
                                   {"</system-reminder", "&lt;/system-reminder"}});
    blocks.emplace_back(Text{"<system-reminder>\n" + safe + "\n</system-reminder>"});
  }
}

void AddMessage(SessionState& state, Message message) {
  state.request_digest = ShortDigest({state.request_digest, DumpJson(ToJson(message))});
  state.messages.push_back(std::move(message));
}

void AddUserMessage(SessionState& state, std::vector<Block> blocks,
                    const std::vector<std::string>& context) {
  AddContext(blocks, std::exchange(state.waiting_context, {}));
  AddContext(blocks, context);
  AddMessage(state, {Role::kUser, std::move(blocks)});
}

void FinishStation(SessionState& state, Phase next) {
  // An extension call that a mod runs in the background outlasts the station.
  std::erase_if(state.calls,
                [](const auto& call) { return !call.second.requested_by || call.second.outcome; });
  std::erase_if(state.effects,
                [&](const auto& effect) { return !state.calls.contains(effect.second.subject); });
  state.run->phase = next;
}

bool InPhase(const SessionState& state, Phase phase) {
  return state.run_open() && state.run->phase == phase;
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
      return Error{ErrorCode::kContextOverflow,
                   "the reply was cut because the model's context is full; start a new session"};
    default:
      return std::nullopt;
  }
}

void TakeReply(SessionState& state, const Reply& reply, std::string provider) {
  RunState& run = *state.run;
  ++state.steps;
  ++run.steps;
  run.stop = reply.stop;
  run.text.clear();
  if (reply.stop != StopReason::kRefusal) {
    run.text = TextOf(reply.content);
    run.batch = ToolUsesOf(reply.content);
    for (const ToolUse& use : run.batch) state.tool_use_ids.insert(use.id);
    if (!reply.content.empty()) {
      AddMessage(state, {Role::kAssistant, reply.content, std::move(provider)});
    }
  }
  if (!run.batch.empty()) return FinishStation(state, Phase::kTools);
  run.error = ErrorOf(reply);
  FinishStation(state, reply.stop == StopReason::kPaused ? Phase::kModel : Phase::kStop);
}

void Apply(SessionState& state, const SessionOpened& opened) {
  if (opened.settings.root != state.settings.root) state.cwd = opened.settings.root;
  state.settings = opened.settings;
  ++state.openings;
}

void Apply(SessionState& state, const SessionConfigured& configured) {
  const bool same_prefix = configured.system == state.configuration.system &&
                           configured.tools == state.configuration.tools;
  state.configuration = configured;
  if (same_prefix) return;
  state.configured_at = state.messages.size();
  state.request_digest =
      ShortDigest({state.request_digest, configured.system, DumpJson(ToJson(configured.tools))});
}

void Apply(SessionState& state, const SessionStarted& started) {
  for (const std::string& text : started.context) {
    if (std::ranges::count(state.waiting_context, text) == 0) state.waiting_context.push_back(text);
  }
}

void Apply(SessionState& state, const RunStarted& started) {
  if (state.run_open()) return;
  ++state.runs;
  state.run = RunState{.prompt = started.prompt};
  FinishStation(state, Phase::kPrompt);
}

void Apply(SessionState& state, const PromptAccepted& accepted) {
  if (!InPhase(state, Phase::kPrompt)) return;
  AddUserMessage(state, {Text{accepted.text.value_or(state.run->prompt)}}, accepted.context);
  FinishStation(state, Phase::kModel);
}

void Apply(SessionState& state, const ModelRequested& requested) {
  state.effects[requested.key] = {.digest = requested.digest,
                                  .subject = requested.requested_by ? "" : requested.model};
}

void Apply(SessionState& state, const ModelReplied& replied) {
  state.effects[replied.key].result.emplace<Reply>(replied.reply);
  ++state.replies;
  const Usage usage = replied.reply.usage.value_or(Usage{});
  state.usage += usage;
  if (state.run_open()) state.run->usage += usage;
}

void Apply(SessionState& state, const ModelFailed& failed) {
  state.effects[failed.key].result.emplace<ModelError>(failed.error);
}

void Apply(SessionState& state, const StepFinished& finished) {
  const Reply* reply = finished.reply ? &*finished.reply : ResultAt<Reply>(state, finished.from);
  if (!InPhase(state, Phase::kModel) || reply == nullptr) return;
  const std::string model = finished.from ? state.effects[*finished.from].subject : "";
  TakeReply(state, *reply, model.substr(0, model.find('/')));
}

void Apply(SessionState& state, const CallRequested& requested) {
  state.calls[requested.tool_use_id] = {requested.digest, requested.requested_by};
}

void Apply(SessionState& state, const ToolStarted& started) {
  state.effects[started.key] = {started.digest, started.safe, started.tool_use_id};
  state.calls[started.tool_use_id].last_run = started.key;
}

void Apply(SessionState& state, const ToolFinished& finished) {
  EffectState& effect = state.effects[finished.key];
  effect.result.emplace<ToolResult>(finished.result);
  effect.duration_ms = finished.duration_ms;
}

void Apply(SessionState& state, const CallAnswered& answered) {
  const ToolResult* result =
      answered.result ? &*answered.result : ResultAt<ToolResult>(state, answered.from);
  std::optional<ToolOutcome>& outcome = state.calls[answered.tool_use_id].outcome;
  if (outcome || result == nullptr) return;
  outcome = {.result = *result, .context = answered.context, .halt = answered.halt};
}

void Apply(SessionState& state, const CallDenied& denied) {
  std::optional<ToolOutcome>& outcome = state.calls[denied.tool_use_id].outcome;
  if (!outcome) outcome = {.deny = denied.reason, .context = denied.context, .halt = denied.halt};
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
  FinishStation(state, state.run->phase);
}

// Notes that a record was written at `key`, so that resuming does not write it again.
void MarkDone(SessionState& state, const std::string& key) {
  state.effects[key].result.emplace<Json>();
}

void Apply(SessionState& state, const HandlerActed& acted) { MarkDone(state, acted.key); }

void Apply(SessionState& state, const HandlerFailed& failed) {
  MarkDone(state, failed.key);
  ++state.mod_failures[failed.mod];
}

void Apply(SessionState& state, const EffectStarted& started) {
  state.effects[started.key] = {.digest = started.digest, .safe = false};
}

void Apply(SessionState& state, const EffectFinished& finished) {
  EffectState& effect = state.effects[finished.key];
  effect.digest = finished.digest;
  if (finished.error) {
    effect.result.emplace<Error>(*finished.error);
  } else {
    effect.result.emplace<Json>(finished.value);
  }
}

void Apply(SessionState& state, const StateWritten& written) {
  StateValue& slot = state.mod_state[{written.mod, written.name}];
  slot = {written.value, slot.version + 1};
  EffectState& effect = state.effects[written.key];
  effect.digest = written.digest;
  effect.result.emplace<Json>(ToJson(StateChange{true, slot.version}));
}

void Apply(SessionState& state, const DirectoryChanged& changed) {
  MarkDone(state, changed.key);
  state.cwd = changed.cwd;
}

void Apply(SessionState& state, const NoticeLogged& notice) { MarkDone(state, notice.key); }

void Apply(SessionState&, const SessionClosed&) {}
void Apply(SessionState&, const EffectMismatched&) {}
void Apply(SessionState&, const UnknownRecord&) {}

}  // namespace

SessionState Evolve(SessionState state, const Record& record) {
  state.seq = record.seq;
  std::visit([&state](const auto& body) { Apply(state, body); }, record.body);
  return state;
}

ToolReply ReplyFor(const std::string& id, const ToolOutcome& outcome) {
  if (outcome.result) return {id, outcome.result->content, outcome.result->is_error};
  return {id, {Text{"The call was refused: " + outcome.deny.value_or("")}}, true};
}

}  // namespace modrail
