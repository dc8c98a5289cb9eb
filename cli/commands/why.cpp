#include <absl/strings/str_format.h>

#include "cli/commands/flags.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "views/timeline.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kLineBytesMax = 1000;

// One call's story, in lines that are safe to print.
class Teller {
 public:
  explicit Teller(std::string indent) : indent_(std::move(indent)) {}

  std::string Tell(const CallStory& call) {
    text_ = Concat(indent_,
                   OneLine(Concat(call.tool_use_id, ": ", call.tool, ", asked for by ",
                                  call.requested_by ? "the mod " + *call.requested_by : "the model",
                                  " at record ", call.seq),
                           kLineBytesMax),
                   "\n");
    Detail("input", DumpJson(call.input));
    auto nested = call.calls.begin();
    for (const Record& record : call.records) {
      for (; nested != call.calls.end() && nested->seq < record.seq; ++nested)
        text_ += Teller(indent_ + "      | ").Tell(*nested);
      seq_ = record.seq;
      std::visit([this](const auto& body) { Add(body); }, record.body);
    }
    for (; nested != call.calls.end(); ++nested)
      text_ += Teller(indent_ + "      | ").Tell(*nested);
    if (!call.outcome) Detail("so far", "it has no result");
    if (call.outcome && call.outcome->result)
      Detail(call.outcome->ok() ? "result" : "error", call.outcome->text());
    return text_;
  }

 private:
  void Line(const std::string& words) {
    text_ += absl::StrFormat("%s%5d %s\n", indent_, seq_, OneLine(words, kLineBytesMax));
  }
  void Detail(const std::string& name, std::string_view value) {
    if (!value.empty() && value != "null" && value != "{}")
      text_ += absl::StrFormat("%s        %-7s %s\n", indent_, name, OneLine(value, kLineBytesMax));
  }
  static std::string Ahead(const std::string& key) {
    return Key(key).is_ahead() ? " (ahead of its turn)" : "";
  }

  void Add(const HandlerActed& acted) {
    Line(Concat("the mod ", acted.mod, " ", acted.action, " ", acted.event, " in ",
                acted.own_time_ms, " ms", Ahead(acted.key)));
    Detail("before", DumpJson(acted.before));
    Detail("after", DumpJson(acted.after));
  }
  void Add(const HandlerFailed& failed) {
    Line(Concat("the mod ", failed.mod, failed.timed_out ? " timed out on " : " failed on ",
                failed.event, " after ", failed.own_time_ms, " ms (", failed.sequel,
                "): ", failed.message));
  }
  void Add(const EffectFinished& effect) {
    const Json& run = effect.value;
    if (effect.kind != "hook" || effect.error) return;
    Line(Concat("the hook [", StringMember(run, "hook"), "] ",
                Member(run, "timed_out") == true
                    ? "timed out"
                    : "exited with " + DumpJson(Member(run, "exit_code")),
                " after ", DumpJson(Member(run, "duration_ms")), " ms", Ahead(effect.key)));
    for (const char* name : {"file", "stdout", "stderr", "failure"})
      Detail(name, StringMember(run, name));
  }
  void Add(const ModelReplied& replied) {
    Line("a model was asked, and said: " + TextOf(replied.reply.content));
  }
  void Add(const ApprovalRequested& asked) {
    Line(Concat("approval was asked for by ", asked.asked_by, ": ", asked.reason));
  }
  void Add(const ApprovalAnswered& answered) {
    Line(Concat(answered.allow ? "approved by " : "denied by ", answered.by,
                answered.principal ? " " + *answered.principal : "",
                answered.reason ? ": " + *answered.reason : ""));
  }
  void Add(const ToolStarted& started) {
    Line(started.reattached == true ? "the run attached to the tool again" : "the tool started");
    if (started.input) Detail("input", DumpJson(*started.input));
  }
  void Add(const ToolFinished& finished) {
    Line(Concat("the tool ", finished.result.is_error ? "failed" : "finished", " after ",
                finished.duration_ms, " ms"));
  }
  void Add(const CallDenied& denied) {
    const std::string place = Concat(" at ", EnumName(denied.source));
    Line(Concat("refused by ", RefuserInWords(denied), denied.by == "transcript" ? "" : place, ": ",
                denied.reason));
  }
  void Add(const CallAnswered& answered) {
    if (answered.may_be_refused == true) Line(kMayBeRefused);
    for (const std::string& context : answered.context) Detail("context", context);
  }
  void Add(const AgentSpawned& spawned) {
    Line(Concat("the subagent ", spawned.agent_id, " started, a ", spawned.type, " on ",
                spawned.model));
  }
  void Add(const EffectMismatched&) {
    Line("on resume, the mods asked for something other than what had started");
  }
  void Add(const ResultMoved& moved) {
    Line(Concat("its ", moved.text.size(), " bytes were moved out of the context"));
  }
  void Add(const NoticeLogged& notice) { Line(Concat(notice.mod, " says: ", notice.text)); }
  void Add(const EventAnswered& answered) {
    if (answered.verdict == Verdict::kAllow && answered.event != ToolCall::kName) return;
    if (answered.verdict == Verdict::kAllow && !answered.by) {
      Line("no mod gave a decision, so the hook left the call to the agent's own rules");
      return;
    }
    Line(Concat("the hook answered ", answered.event, " with ", EnumName(answered.verdict),
                answered.by ? ", by " + *answered.by : "",
                answered.reason ? ": " + *answered.reason : ""));
  }

  void Add(const auto& /*bookkeeping*/) {}

  std::string indent_;
  std::string text_;
  std::int64_t seq_ = 0;
};

Json StoryToJson(const CallStory& call) {
  Json json{{"tool_use_id", call.tool_use_id},
            {"tool", call.tool},
            {"input", call.input},
            {"seq", call.seq},
            {"verdict", ToJson(call.verdict())},
            {"says", ToJson(call.says())},
            {"outcome", ToJson(call.outcome)},
            {"records", Json::array()},
            {"calls", Json::array()}};
  if (call.requested_by) json["requestedBy"] = *call.requested_by;
  if (call.final_input) json["final_input"] = *call.final_input;
  for (const Record& record : call.records) {
    json["records"].push_back(RecordToJson(record));
    if (const auto* answered = record.As<CallAnswered>();
        answered != nullptr && answered->may_be_refused == true)
      json["may_be_refused"] = true;
  }
  for (const CallStory& nested : call.calls) json["calls"].push_back(StoryToJson(nested));
  return json;
}

Task<Result<int>> WhyCommand(std::shared_ptr<const bool> names_session, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(const auto found,
                       co_await ExplainCall(*store, arguments.session_id, arguments.call_id));
  const auto& [session_id, call] = found;
  if (arguments.json) {
    Json json = StoryToJson(call);
    json["session_id"] = session_id;
    PrintJson(json);
  } else {
    if (session_id != arguments.session_id)
      PrintResult(Printable("In the subagent " + session_id + ":\n"));
    else if (!*names_session)
      PrintResult(Printable("In the session " + session_id + ":\n"));
    PrintResult(Teller("").Tell(call));
  }
  co_return kExitDone;
}

}  // namespace

void DefineWhy(CLI::App& app, Arguments& arguments) {
  const auto names_session = std::make_shared<bool>();
  CLI::App& why = AddJsonCommand(app, arguments, "why", std::bind_front(WhyCommand, names_session),
                                 "Tell one call's story: who changed, refused or approved it",
                                 "why toolu_01A7\n  modrail why fix call_2_1");
  const auto take_call = [&arguments](const std::string& id) {
    if (id.empty()) throw CLI::ValidationError("an id is empty");
    arguments.session_id = std::exchange(arguments.call_id, id);
  };
  why.add_option_function<std::string>("id", take_call,
                                       "The call's id, or its session's if that follows")
      ->required();
  why.add_option_function<std::string>("call", take_call,
                                       "The call's id, in that session or its subagents")
      ->each([names_session](const std::string&) { *names_session = true; });
}

}  // namespace modrail::cli
