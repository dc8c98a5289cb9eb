#include "views/timeline.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/stations.hpp"
#include "modrail/events/system_events.hpp"
#include "platform/terminal.hpp"

namespace modrail {
namespace {

constexpr std::size_t kMomentBytesMax = 300;
constexpr std::size_t kExcerptBytesMax = 90;

std::string Excerpt(const ToolResult& result) {
  const std::string text = result.text();
  return text.empty() && !result.content.empty() ? "(no text)" : OneLine(text, kExcerptBytesMax);
}

std::string TookInWords(std::int64_t ms) {
  if (ms < 1000) return Concat(ms, " ms");
  if (ms < 59'950) return Concat((ms + 50) / 1000, ".", (ms + 50) / 100 % 10, " s");
  const std::int64_t seconds = (ms + 500) / 1000;
  if (seconds < 3600) return Concat(seconds / 60, " min ", seconds % 60, " s");
  return Concat(seconds / 3600, " h ", seconds / 60 % 60, " min");
}

std::string OutcomeInWords(FailureOutcome outcome) {
  if (outcome == FailureOutcome::kRefused) return "so it was refused";
  if (outcome == FailureOutcome::kAsked) return "so a person decides";
  if (outcome == FailureOutcome::kCaught) return "its catch answered";
  return outcome == FailureOutcome::kKept ? "the answer from beneath stands" : "the event went on";
}

}  // namespace

// Puts one record into words, and keeps in the timeline what later ones will need.
class Timeline::Teller {
 public:
  Teller(Timeline& timeline, std::vector<Moment>& moments)
      : timeline_(timeline), moments_(moments) {}

  void Tell(const SessionOpened& opened) {
    timeline_.root_ = opened.settings.root + "/";
    Add("opened", Concat(opened.settings.model, " in ", opened.settings.root));
    if (!opened.mods.empty()) Add("mods", absl::StrJoin(opened.mods, ", "));
  }

  void Tell(const SessionStarted& started) { AddContext(started.context); }

  void Tell(const RunStarted& started) {
    Add("prompt", Concat(started.compacts ? "/compact " : "", started.prompt,
                         started.origin ? Concat(" (by ", *started.origin, ")") : ""));
  }

  void Tell(const PromptAccepted& accepted) { AddContext(accepted.context); }

  void Tell(const ModelReplied& replied) {
    AddReply(replied.reply, timeline_.asides_.erase(replied.key) != 0 ? "aside" : "model");
  }

  void Tell(const ModelRequested& requested) {
    if (requested.requested_by) timeline_.asides_.insert(requested.key);
  }

  void Tell(const ModelFailed& failed) { Add("error", failed.error.message); }

  void Tell(const StepFinished& finished) {
    if (finished.reply) AddReply(*finished.reply, "instead");
  }

  void Tell(const CallRequested& requested) {
    timeline_.calls_[requested.tool_use_id] =
        DescribeCall(requested.tool, requested.input) + " (for " + requested.requested_by + ")";
  }

  void Tell(const ToolStarted& started) {
    if (started.input) {
      timeline_.calls_[started.tool_use_id] =
          DescribeCall(started.tool, *started.input) +
          (started.requested_by ? " (for " + *started.requested_by + ")" : "");
    }
    // A live view of a resumed run has not seen the reply.
    timeline_.calls_.try_emplace(started.tool_use_id,
                                 Concat(started.tool, " (", started.tool_use_id, ")"));
    Add("tool", CallCalled(started.tool_use_id));
  }

  void Tell(const ToolFinished& finished) {
    const std::string call = CallCalled(finished.tool_use_id);
    Add(finished.result.is_error ? "failed" : "result",
        Concat(call.substr(0, call.find(' ')), ", ", TookInWords(finished.duration_ms), ": ",
               Excerpt(finished.result)));
    if (call.starts_with("TodoWrite")) {
      for (const Json& todo : Member(finished.result.structured, "newTodos"))
        Add("todo", Concat("[", StringMember(todo, "status"), "] ", StringMember(todo, "content")));
    } else if (call.starts_with("TaskCreate") || call.starts_with("TaskUpdate")) {
      Add("todo", finished.result.text());
    }
  }

  void Tell(const CallAnswered& answered) {
    if (answered.result) {
      Add(answered.result->is_error ? "failed" : "answer",
          CallCalled(answered.tool_use_id) + ": " + answered.result->text());
    }
    if (answered.may_be_refused == true)
      Add("unsure", Concat(CallCalled(answered.tool_use_id), ": ", kMayBeRefused));
    AddContext(answered.context);
    timeline_.calls_.erase(answered.tool_use_id);
  }

  void Tell(const CallDenied& denied) {
    Add("refused", Concat(CallCalled(denied.tool_use_id), ", by ", RefuserInWords(denied), ": ",
                          denied.reason));
    AddContext(denied.context);
    timeline_.calls_.erase(denied.tool_use_id);
  }

  void Tell(const BatchFinished& finished) { AddContext(finished.context); }

  void Tell(const StopBlocked& blocked) { Add("goes on", absl::StrJoin(blocked.context, " ")); }

  void Tell(const RunEnded& ended) {
    Add("ended", Concat(EnumName(ended.status), ended.error ? ": " + ended.error->message : ""));
  }

  void Tell(const SessionDescended& descended) {
    Add("subagent", Concat(descended.agent.type, ", of the session ", descended.agent.parent_id));
  }

  void Tell(const RunSuspended& suspended) { Add("waits", suspended.reason.message); }
  void Tell(const RunResumed&) { Add("resumed", "the run is taken up"); }

  void Tell(const ApprovalRequested& requested) {
    Add("ask", Concat(DescribeCall(requested.tool, requested.input), " (", requested.tool_use_id,
                      "), by ", requested.asked_by, ": ", requested.reason));
  }

  void Tell(const ApprovalAnswered& answered) {
    Add(answered.allow ? "approved" : "denied",
        Concat(answered.tool_use_id, ", by ", answered.by,
               answered.principal ? " " + *answered.principal : ""));
  }

  void Tell(const CancelRequested& requested) {
    if (requested.by) return Add("note", *requested.by + " has aborted the turn");
    Add("inbox", "cancel");
  }
  void Tell(const PreemptRequested&) { Add("inbox", "preempt"); }
  void Tell(const SteerQueued& queued) { Add("steered", queued.text); }

  void Tell(const SteerDelivered& delivered) {
    if (delivered.drop)
      return Add("warning", "steering text was kept from the model: " + *delivered.drop);
    Add("inbox", "the model is given the steering text");
    AddContext(delivered.context);
  }

  void Tell(const AgentSpawned& spawned) {
    Add("agent", Concat(spawned.agent_id, spawned.run ? " goes on, a " : " starts, a ",
                        spawned.type, " on ", spawned.model));
  }

  void Tell(const AgentFinished& finished) {
    const RunResult& result = finished.result;
    Add("agent",
        Concat(result.session_id, " ", EnumName(result.status), ": ",
               OneLine(result.error ? result.error->message : result.result, kExcerptBytesMax)));
  }

  void Tell(const CompactionStarted& started) {
    Add("compact", started.overflow ? "the context has overflowed" : "the context is nearly full");
  }

  void Tell(const ContextCompacted& compacted) {
    if (compacted.parts.empty()) return Add("compact", "the conversation is cleared");
    std::int64_t kept = 0;
    std::int64_t added = 0;
    for (const ContextPart& part : compacted.parts)
      (part.message ? added : kept) += part.message ? 1 : part.count;
    Add("compact", Concat("done; messages kept: ", kept, ", new: ", added));
  }

  void Tell(const CompactionFinished& finished) {
    if (finished.skipped) Add("warning", "nothing was compacted: " + *finished.skipped);
    AddContext(finished.context);
  }

  void Tell(const ResultMoved& moved) {
    Add("note", Concat("the ", moved.text.size(), " bytes from ", moved.tool_use_id,
                       " are moved out of the context"));
  }

  void Tell(const ImagesDropped& dropped) {
    Add("note", Concat("images taken out of the context: ", dropped.count));
  }

  void Tell(const TranscriptImported& imported) {
    Add("imported", Concat(imported.lines.size(), " lines of ", imported.file));
  }

  void Tell(const ModRecorded& recorded) {
    if (const auto title = recorded.title()) return Add("title", *title);
    if (recorded.mod == "builtin-snapshots") {
      const bool is_undo = Member(recorded.data, "is_undo") == true;
      return Add("rewind", recorded.name != "rewind" ? "done"
                           : is_undo                 ? "the last one is taken back"
                                                     : "the agent's changes are undone");
    }
    Add("record", Concat(recorded.mod, " ", recorded.name, " ", DumpJson(recorded.data)));
  }

  void Tell(const HandlerActed& acted) {
    if (acted.event == PromptCompose::kName || acted.event == PromptAssemble::kName)
      return Add("mod", acted.mod + " wrote to the system prompt");
    const std::string change = acted.after.empty() ? "" : ": " + DumpJson(acted.after);
    Add("mod", Concat(acted.mod, " ", acted.action, " ", acted.event,
                      OneLine(change, 2 * kExcerptBytesMax)));
  }

  void Tell(const HandlerFailed& failed) {
    Add("warning",
        Concat("mod ", failed.mod, failed.timed_out ? " timed out on " : " failed on ",
               failed.event, " (", OutcomeInWords(failed.outcome()), "): ", failed.message));
  }

  void Tell(const EffectFinished& finished) {
    const Json& value = finished.value;
    if (finished.error && finished.kind.starts_with("store."))
      return Add("warning", Concat(finished.mod, ": ", finished.error->message));
    if (finished.kind == ProcessRun::kName || finished.kind == HttpFetch::kName ||
        finished.kind == FsWrite::kName || finished.kind == FsRemove::kName ||
        finished.kind == FsRename::kName || finished.kind == FsCopy::kName)
      return Add("effect", Concat(finished.mod, " ", finished.kind, ": ",
                                  finished.error ? finished.error->message : DumpJson(value)));
    if (finished.kind != "hook" || finished.error) return;
    const Json& took = Member(value, "duration_ms");
    Add("hook", Concat(OneLine(StringMember(value, "hook"), kExcerptBytesMax), ": exit ",
                       DumpJson(Member(value, "exit_code")), ", ",
                       TookInWords(took.is_number() ? took.get<std::int64_t>() : 0), " ",
                       OneLine(StringMember(value, "stdout") + " " + StringMember(value, "stderr"),
                               kExcerptBytesMax)));
  }

  void Tell(const EffectMismatched& mismatched) {
    Add("warning",
        "the mods now ask for something other than what had started at " + mismatched.key);
  }

  void Tell(const StateWritten& written) {
    Add("state", Concat(written.mod, " set ", written.name, " to ", DumpJson(written.value)));
  }

  void Tell(const NoticeLogged& notice) {
    const bool plain = notice.severity == Severity::kInfo;
    Add(plain ? "note" : std::string(EnumName(notice.severity)), notice.mod + ": " + notice.text);
  }

  void Tell(const CommandAnswered& answered) {
    Add("command", Concat("/", answered.command, ": ", answered.text));
  }

  void Tell(const PromptQueued& queued) {
    Add(queued.is_note == true ? "context" : "steered",
        Concat(queued.text, " (by ", queued.mod, ")"));
  }

  void Tell(const StoreWritten& written) {
    Add("store", Concat(written.mod, written.removes ? " removes " : " sets ", written.name,
                        written.removes ? "" : " to " + DumpJson(written.value)));
  }

  void Tell(const TimerFired& fired) { Add("timer", "of " + fired.mod); }

  void Tell(const EventRaised& raised) {
    const bool is_call = raised.event == ToolCall::kName;
    Add("event", is_call ? Concat(DescribeCall(StringMember(raised.fields, "tool"),
                                               Member(raised.fields, "input")),
                                  " (", raised.tool_use_id.value_or(""), ")")
                         : Concat(raised.event, " ", DumpJson(raised.fields)));
  }

  void Tell(const EventAnswered& answered) {
    if (answered.verdict == Verdict::kAllow) return;
    Add(answered.verdict == Verdict::kDeny ? "refused" : std::string(EnumName(answered.verdict)),
        Concat(answered.event, answered.by ? ", by " + *answered.by : "",
               answered.reason ? ": " + *answered.reason : ""));
  }

  void Tell(const UnknownRecord& unknown) {
    Add("record", unknown.type + " " + DumpJson(unknown.payload));
  }

  void Tell(const auto& /*bookkeeping*/) {}

 private:
  void Add(std::string label, std::string_view text) {
    moments_.push_back({std::move(label), OneLine(text, kMomentBytesMax)});
  }

  void AddReply(const Reply& reply, const std::string& label) {
    std::vector<std::string> tools;
    for (const ToolUse& use : ToolUsesOf(reply.content)) {
      timeline_.calls_[use.id] = DescribeCall(use.name, use.input);
      tools.push_back(Concat(use.name, " (", use.id, ")"));
    }
    std::string text =
        OneLine(TextOf(reply.content), tools.empty() ? kMomentBytesMax : kExcerptBytesMax);
    if (!tools.empty()) text += " [calls " + absl::StrJoin(tools, ", ") + "]";
    Add(label, text.empty() ? "(nothing)" : text);
  }

  void AddContext(const std::vector<std::string>& context) {
    for (const std::string& text : context) Add("context", text);
  }

  std::string DescribeCall(const std::string& tool, const Json& input) const {
    if (tool == "TodoWrite") return tool;  // Its list follows.
    for (const char* key : {"command", "pattern", "file_path", "filePath", "notebook_path", "url",
                            "query", "subject", "plan", "description"}) {
      std::string_view main = StringMember(input, key);
      if (key == std::string_view("file_path") && main.starts_with(timeline_.root_))
        main.remove_prefix(timeline_.root_.size());
      if (!main.empty()) return tool + " " + OneLine(main, kExcerptBytesMax);
    }
    return input.empty() ? tool : tool + " " + OneLine(DumpJson(input), kExcerptBytesMax);
  }

  std::string CallCalled(const std::string& id) const {
    return timeline_.calls_.contains(id) ? timeline_.calls_.at(id) : "the call " + id;
  }

  Timeline& timeline_;
  std::vector<Moment>& moments_;
};

std::string RefuserInWords(const CallDenied& denied) {
  if (denied.by != "transcript") return denied.by;
  if (denied.source == DenialSource::kPreToolUse) return "a hook, says the transcript";
  if (denied.source == DenialSource::kToolCheck) return "a rule or a mode, says the transcript";
  return "a person or for want of one, says the transcript";
}

std::vector<Moment> Timeline::Describe(const Record& record) {
  std::vector<Moment> moments;
  std::visit([&](const auto& body) { Teller(*this, moments).Tell(body); }, record.body);
  return moments;
}

}  // namespace modrail
