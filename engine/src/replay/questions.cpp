#include "engine/src/replay/questions.hpp"

#include "engine/src/journal/record_fields.hpp"
#include "engine/src/loop/stations.hpp"
#include "engine/src/session/leg.hpp"

namespace modrail::engine {
namespace {

template <class E>
Task<Say> PutFeedback(kernel::Scope scope, E event) {
  const auto [answer, trace] = co_await kernel::Ask(std::move(scope), std::move(event));
  if (answer.block || answer.halt)
    co_return Say{Verdict::kDeny, AnsweredBy(trace),
                  answer.block.value_or(answer.halt.value_or(""))};
  if constexpr (requires { answer.updated_output; }) {
    if (answer.updated_output) co_return Say{Verdict::kRewrite, AnsweredBy(trace)};
  }
  co_return Say();
}

Task<Say> PutPrompt(kernel::Scope scope, std::string text) {
  const auto [answer, trace] = co_await kernel::Raise(scope, PromptSubmit{text}, AskPromptHooks);
  DoubtsOf(scope).TakeOfPrompt();  // A backtest reports the failure itself.
  if (answer.drop) co_return Say{Verdict::kDeny, "", *answer.drop};
  co_return Say{answer.text == text ? Verdict::kAllow : Verdict::kRewrite};
}

// Hooks see what the call was when it reached them, not what other hooks made of it.
Json InputAtHooks(const CallStory& story) {
  for (const Record& record : story.records) {
    const auto* acted = record.As<HandlerActed>();
    if (acted != nullptr && acted->event == ToolCall::kName && acted->after.contains("input"))
      return story.final_input.value_or(story.input);
  }
  return story.input;
}

// A rewrite has a reason only if the tool would get something other than it did.
Task<Say> PutCall(kernel::Scope scope, std::shared_ptr<const CallStory> story,
                  std::optional<bool> read_only, bool rewritten) {
  Script script{{story->tool_use_id, story->tool, rewritten ? InputAtHooks(*story) : story->input},
                story->requested_by,
                read_only};
  if (rewritten) script.rewritten = story->final_input;
  if (story->outcome && story->outcome->result) script.result = *story->outcome->result;
  DryRun dry_run = co_await DryRunCall(std::move(scope), std::move(script));
  if (dry_run.say.verdict == Verdict::kRewrite && dry_run.input &&
      *dry_run.input != story->final_input.value_or(story->input))
    dry_run.say.reason = "the input becomes " + DumpJson(*dry_run.input);
  co_return dry_run.say;
}

// What the handlers of `event` among `records` objected to.
std::vector<Say> SaysOn(std::span<const Record> records,
                        std::initializer_list<std::string_view> events) {
  std::vector<Say> says;
  for (const Record& record : records) {
    const auto* acted = record.As<HandlerActed>();
    if (acted == nullptr || std::ranges::count(events, acted->event) == 0) continue;
    for (const char* field : {"block", "drop", "halt"}) {
      if (acted->after.contains(field))
        says.push_back({Verdict::kDeny, acted->mod, StringMember(acted->after, field)});
    }
    if (acted->after.contains("text") || acted->after.contains("updated_output"))
      says.push_back({Verdict::kRewrite, acted->mod});
  }
  return says;
}

}  // namespace

void Questions::Add(const Record& record) {
  const bool was_open = state().run_open();
  const Phase phase = was_open ? state().run->progress.phase : Phase::kDone;
  const int blocks = was_open ? state().run->stop_blocks : 0;
  imported_ = imported_ || IsAnyOf<TranscriptImported>(record);
  if (tracker_.Add(record) == nullptr && (phase == Phase::kPrompt || phase == Phase::kStop))
    station_.push_back(record);
  TakeCalls(false);
  AddFromOutside(record);
  if (!was_open || state().run->progress.phase == phase) return;
  if (phase == Phase::kPrompt && !state().agent)
    AddPrompt(state().run->prompt, state().run->progress.seq, station_);
  if (phase == Phase::kStop && !state().agent && Wants<Stop>() &&
      !IsAnyOf<SteerDelivered>(record) && state().run->status != RunStatus::kFailed) {
    AddStop({blocks > 0, state().run->text}, record.seq, station_);
  }
  station_.clear();
}

void Questions::TakeCalls(bool all) {
  for (CallStory& call : tracker_.Take(all)) AddCall(std::move(call));
}

Question& Questions::Push(std::string_view event, std::int64_t seq, std::vector<Say> says,
                          std::vector<Record> records, decltype(Question::put) put) {
  return ready.emplace_back(Question{{.seq = seq, .event = std::string(event)},
                                     state().cwd,
                                     std::move(says),
                                     std::move(records),
                                     std::move(put),
                                     seq});
}

void Questions::AddPrompt(const std::string& text, std::int64_t seq,
                          const std::vector<Record>& records) {
  Push(UserPromptSubmit::kName, seq,
       SaysOn(records, {UserPromptSubmit::kName, PromptSubmit::kName}), records,
       [text](kernel::Scope scope, bool) { return PutPrompt(std::move(scope), text); })
      .finding.input = text;
}

void Questions::AddStop(const Stop& stop, std::int64_t seq, const std::vector<Record>& records) {
  Push(Stop::kName, seq, SaysOn(records, {Stop::kName}), records,
       [stop](kernel::Scope scope, bool) { return PutFeedback(std::move(scope), stop); });
}

void Questions::AddFromOutside(const Record& record) {
  if (IsAnyOf<EventRaised>(record)) outside_.clear();
  if (outside_.empty() && !IsAnyOf<EventRaised>(record)) return;
  outside_.push_back(record);
  if (!IsAnyOf<EventAnswered>(record)) return;
  const std::vector<Record> records = std::exchange(outside_, {});
  const auto& raised = *records.front().As<EventRaised>();
  if (raised.event == PromptSubmit::kName) {
    AddPrompt(StringMember(raised.fields, "text"), records.front().seq, records);
  } else if (const auto stop = FromJson<Stop>(raised.fields);
             stop && raised.event == Stop::kName && Wants<Stop>()) {
    AddStop(stop.value(), record.seq, records);
  }
}

void Questions::AddCall(CallStory call) {
  for (CallStory& nested : std::exchange(call.calls, {})) AddCall(std::move(nested));
  if (!call.was_judged() && !imported_) return;
  const auto& tools = state().configuration.tools;
  const auto offered = std::ranges::find(tools, call.tool, &ToolDefinition::name);
  const std::optional<bool> read_only =
      offered == tools.end() ? std::nullopt : std::optional(offered->read_only);
  const auto story = std::make_shared<const CallStory>(std::move(call));
  const auto describe = [&](Question& question) {
    question.cwd = story->cwd;
    question.finding.tool_use_id = story->tool_use_id;
    question.finding.tool = story->tool;
    question.finding.input = story->input;
  };
  describe(Push(PreToolUse::kName, story->seq, story->says(), story->records,
                [story, read_only](kernel::Scope scope, bool rewritten) {
                  return PutCall(std::move(scope), story, read_only, rewritten);
                }));
  // Its own record asks for a whole batch, whose earlier calls have run by now.
  const auto start = std::ranges::find_if(story->records, IsAnyOf<ToolStarted, CallDenied>);
  if (start != story->records.end()) ready.back().as_of_seq = start->seq;
  if (!Wants<PostToolUse>() || !story->outcome || !story->outcome->ok()) return;
  describe(Push(
      PostToolUse::kName, story->records.back().seq, SaysOn(story->records, {PostToolUse::kName}),
      story->records, [story](kernel::Scope scope, bool) {
        return PutFeedback(std::move(scope), PostToolUse{story->tool, story->tool_use_id,
                                                         story->final_input.value_or(story->input),
                                                         *story->outcome->result});
      }));
}

}  // namespace modrail::engine
