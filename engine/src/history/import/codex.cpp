// Codex's rollouts. The items are what the model saw and said; the events repeat most of that.

#include <re2/re2.h>

#include "engine/src/history/import/codex_calls.hpp"
#include "engine/src/history/import/readers.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Its input counts the cached tokens too, and its output the reasoning.
Usage CodexUsage(const Json& counts) {
  const std::int64_t read = TokenCount(counts, "cached_input_tokens");
  const std::int64_t written = TokenCount(counts, "cache_write_input_tokens");
  return {std::max<std::int64_t>(TokenCount(counts, "input_tokens") - read - written, 0),
          TokenCount(counts, "output_tokens"), read, written};
}

// Codex speaks in the user's name too. Only newer versions say which is which.
bool IsTypedInCodex(const Json& item, const std::string& text) {
  static const RE2 injected(
      R"((?s)\s*(<(environment_context|user_(instructions|shell_command|action)|turn_aborted|)"
      R"(subagent_notification|hook_prompt|goal_context|codex_\w+|recommended_plugins|)"
      R"((js_repl|child_agents|apps|skills|plugins)_instructions)[ >].*</\w+>|)"
      R"(<skill>.*|# AGENTS\.md instructions.*)\s*)");
  const Json& kinds =
      Member(Member(item, "internal_chat_message_metadata_passthrough"), "content_item_kinds");
  if (std::ranges::count(kinds, "user.text") > 0) return true;
  return !RE2::FullMatch(text, injected);
}

bool IsCodexHeader(const Json& line) {
  return StringMember(line, "type") == "session_meta" ||
         (!line.contains("type") && line.contains("id") && line.contains("instructions"));
}

// Codex puts it into the file's name too.
std::string SessionIdInName(const std::string& name) {
  static const RE2 uuid("([[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})");
  std::string id;
  return RE2::PartialMatch(name, uuid, &id) ? id : name;
}

class CodexReader final : public HistoryReader {
 public:
  explicit CodexReader(std::string name)
      : thread_{.id = std::move(name), .program = "codex", .provider = "openai"} {}

  bool Add(const Json& line) override {
    // The first versions wrote bare items, after a header without a type.
    const Json& payload = line.contains("payload") ? line["payload"] : line;
    const std::string& type = StringMember(line, "type");
    line_ = &line;
    if (!std::exchange(has_begun_, true)) {
      if (IsCodexHeader(line)) return Begin(payload);
      thread_.id = ImportedSessionId(SessionIdInName(thread_.id));
    }
    if (type == "turn_context") return TakeSettings(payload);
    if (type == "compacted") return AddSummary(payload);
    if (type == "event_msg") return AddEvent(payload);
    return (type == "response_item" || &payload == &line) && AddItem(payload);
  }

  std::vector<Thread> TakeThreads() override {
    std::vector<Thread> threads;
    if (!thread_.lines.empty()) threads.push_back(std::move(thread_));
    return threads;
  }

 private:
  struct KnownCall {
    std::vector<std::string> ids;
    bool is_patch = false;
    bool was_declined = false;
    bool has_failed = false;
    std::string followed_process;             // Of a call of `write_stdin`.
    std::optional<std::size_t> running_line;  // The line of its result, while its command runs on.
  };

  bool Begin(const Json& meta) {
    const std::string& id = StringMember(meta, "id");
    thread_.id = ImportedSessionId(id.empty() ? thread_.id : id);
    thread_.root = cwd_ = StringMember(meta, "cwd");
    const Json& spawn = Member(Member(Member(meta, "source"), "subagent"), "thread_spawn");
    const std::string& parent = StringMember(spawn.is_object() ? spawn : meta, "parent_thread_id");
    const std::string& root = StringMember(meta, "session_id");
    if (!parent.empty() && parent != id)
      thread_.agent = ImportedAgent(ImportedSessionId(parent),
                                    ImportedSessionId(root.empty() || root == id ? parent : root));
    return true;
  }

  bool TakeSettings(const Json& context) {
    if (context.contains("cwd")) cwd_ = StringMember(context, "cwd");
    if (thread_.root.empty()) thread_.root = cwd_;
    if (context.contains("model")) model_ = StringMember(context, "model");
    return true;
  }

  // Lines have no ids, and two may be alike.
  TranscriptLine& NewLine() {
    const std::string content = ShortDigest({DumpJson(*line_)});
    return thread_.lines.emplace_back(TranscriptLine{
        ShortDigest({content, Concat(occurrences_[content]++)}), TimestampOf(*line_)});
  }

  bool AddRemark(Remark::Kind kind, std::string text = "") {
    if (kind != Remark::Kind::kContext) HandOutUsage();
    reply_goes_on_ = false;
    TranscriptLine& line = NewLine();
    line.cwd = cwd_;
    line.remark = {kind, std::move(text)};
    return true;
  }

  bool AddSummary(const Json& compacted) {
    const std::string& text = StringMember(compacted, "message");
    return AddRemark(Remark::Kind::kSummary, text.empty() ? "(The summary is not kept.)" : text);
  }

  bool AddEvent(const Json& event) {
    const std::string& type = StringMember(event, "type");
    if (type == "token_count") return AddUsage(Member(event, "info"));
    if (type == "task_started" || type == "turn_started") {
      is_in_turn_ = true;
      turn_has_prompt_ = false;
      return true;
    }
    if (type != "task_complete" && type != "turn_complete" && type != "turn_aborted")
      return AddEndOfCall(type == "item_completed" ? Member(event, "item") : event);
    if (type == "turn_aborted") return AddEndOfTurn(Remark::Kind::kInterruption);
    if (!reply_id_.empty()) thread_.lines[last_part_].reply->has_more = false;
    return AddEndOfTurn(Remark::Kind::kTurnEnd);
  }

  bool AddEndOfTurn(Remark::Kind kind) {
    is_in_turn_ = false;
    return AddRemark(kind);
  }

  bool AddItem(const Json& item) {
    const std::string& type = StringMember(item, "type");
    const std::string& role = StringMember(item, "role");
    if (type == "function_call" || type == "custom_tool_call" || type == "local_shell_call") {
      BeginReply(item);
      AddCall(StringMember(item, "call_id"), CodexCallOfItem(item, cwd_));
      return true;
    }
    if (type == "function_call_output" || type == "custom_tool_call_output") return AddOutput(item);
    std::string text = TextOfParts(Member(item, type == "reasoning" ? "summary" : "content"));
    if (type == "agent_message" || (type == "message" && role == "user"))
      return AddUserText(item, std::move(text));
    if (type != "reasoning" && (type != "message" || role != "assistant")) return false;
    BeginReply(item);
    ReplyPart& part = AddPart();
    part.content = {type == "reasoning" ? Block(Thinking{text}) : Block(Text{text})};
    part.has_more = part.has_more || type == "reasoning";
    return true;
  }

  bool AddUserText(const Json& item, std::string text) {
    using enum Remark::Kind;
    if (text.empty()) return false;
    const bool has_prompt = is_in_turn_ && turn_has_prompt_;
    // Another agent's message is a subagent's task, and otherwise a report.
    const bool is_typed =
        item["type"] == "agent_message" ? thread_.agent && !has_prompt : IsTypedInCodex(item, text);
    if (!is_typed) return AddRemark(kContext, std::move(text));
    turn_has_prompt_ = true;
    return AddRemark(has_prompt ? kSteering : kPrompt, std::move(text));
  }

  // Replies have no ids. One is named after its first item, so that a fork's copy gets the same.
  void BeginReply(const Json& item) {
    if (std::exchange(reply_goes_on_, true)) return;
    std::string source = StringMember(item, "encrypted_content");
    for (const char* key : {"id", "call_id"}) {
      if (IsUniqueId(StringMember(item, key))) source = StringMember(item, key);
    }
    if (source.empty() || occurrences_[ShortDigest({source})]++ > 0)
      source = Concat(reply_id_.empty() ? thread_.id : reply_id_, DumpJson(item));
    reply_id_ = "codex-" + ShortDigest({source});
    reply_usage_ = std::exchange(early_usage_, std::nullopt);
  }

  ReplyPart& AddPart() {
    last_part_ = thread_.lines.size();
    return NewLine().reply.emplace(ReplyPart{reply_id_, model_, {}, reply_usage_, is_in_turn_});
  }

  // A reply's count comes before its items in older versions, and after them in newer ones. The
  // same count may come again, and the totals start anew when a session is resumed.
  bool AddUsage(const Json& info) {
    const Json& total = Member(info, "total_token_usage");
    if (total.is_null() || std::exchange(last_total_, total) == total) return false;
    early_usage_ = early_usage_.value_or(Usage()) += CodexUsage(Member(info, "last_token_usage"));
    if (!reply_usage_) HandOutUsage();
    reply_goes_on_ = false;
    return true;
  }

  // What no reply of its own follows, such as a compaction, is counted with the last one.
  void HandOutUsage() {
    if (!early_usage_ || reply_id_.empty()) return;
    reply_usage_ = reply_usage_.value_or(Usage()) += *std::exchange(early_usage_, std::nullopt);
    AddPart();
  }

  KnownCall& AddCall(const std::string& call_id, CodexCall call) {
    const std::string id = UniqueId(call_id, Concat(thread_.id, " ", thread_.lines.size()));
    KnownCall& known = calls_[call_id] = {.is_patch = call.is_patch};
    ReplyPart& part = AddPart();
    for (ToolUse& use : call.uses) {
      use.id = known.ids.empty() ? id : Concat(id, "-", known.ids.size() + 1);
      known.ids.push_back(use.id);
      if (use.name == "write_stdin") {
        const Json& process = Member(use.input, "session_id");
        known.followed_process =
            process.is_string() ? process.get<std::string>() : DumpJson(process);
      }
      if (!call.folder.empty()) thread_.call_folders[use.id] = call.folder;
      part.content.emplace_back(std::move(use));
    }
    return known;
  }

  void AddResults(const KnownCall& call, CallResult result) {
    TranscriptLine& line = NewLine();
    for (const std::string& id : call.ids) {
      result.tool_use_id = id;
      line.results.push_back(result);
    }
  }

  bool AddOutput(const Json& item) {
    reply_goes_on_ = false;
    const auto found = calls_.find(StringMember(item, "call_id"));
    if (found == calls_.end()) return false;
    KnownCall& call = found->second;
    CallResult result = CodexResultOfOutput(Member(item, "output"), call.is_patch);
    if (call.was_declined && !result.refused_at) result.refused_at = DenialSource::kApproval;
    result.result.is_error = result.result.is_error || call.was_declined || call.has_failed;
    AddResults(call, std::move(result));
    FollowProcess(call, CodexProcessOfOutput(Member(item, "output")));
    return true;
  }

  // `call` has just got its result.
  void FollowProcess(KnownCall& call, const CodexProcess& process) {
    if (call.followed_process.empty() && !process.running_as.empty()) {
      call.running_line = running_lines_[process.running_as] = thread_.lines.size() - 1;
    } else if (const auto started = running_lines_.find(call.followed_process);
               started != running_lines_.end() && process.running_as.empty()) {
      EndProcess(started->second, process.exit_code);
      running_lines_.erase(started);
    }
  }

  // The call that started a command has failed if the command does, however much later.
  void EndProcess(std::size_t line, std::int64_t exit_code) {
    for (CallResult& call : thread_.lines[line].results) {
      if (exit_code != 0 && !call.result.is_error)
        call.result =
            ToolResult::Failure(Concat("Exit code ", exit_code, "\n", call.result.text()));
    }
  }

  // It either adds to what a call's output says, or is all there is of a call that a script made.
  bool AddEndOfCall(const Json& event) {
    CodexCall call = CodexCallOfEvent(event, cwd_);
    if (call.uses.empty() || reply_id_.empty()) return false;
    const std::string& id = StringMember(event, event.contains("call_id") ? "call_id" : "id");
    CallResult result = CodexResultOfEvent(event);
    if (const auto known = calls_.find(id); known != calls_.end()) {
      known->second.was_declined = result.refused_at.has_value();
      known->second.has_failed = result.result.is_error;
      const std::optional<std::size_t> line =
          std::exchange(known->second.running_line, std::nullopt);
      if (const Json& code = Member(event, "exit_code"); line && code.is_number_integer())
        EndProcess(*line, code.get<std::int64_t>());
    } else {
      AddResults(AddCall(id, std::move(call)), std::move(result));
    }
    return true;
  }

  Thread thread_;
  const Json* line_ = nullptr;  // The one that is being added.
  bool has_begun_ = false;
  std::map<std::string, int> occurrences_;  // By a digest of a line, or of what names a reply.
  std::string cwd_;
  std::string model_ = "unknown";
  bool is_in_turn_ = false;
  bool turn_has_prompt_ = false;
  std::string reply_id_;       // Of the latest.
  std::size_t last_part_ = 0;  // Among the lines.
  bool reply_goes_on_ = false;
  std::optional<Usage> reply_usage_;
  std::optional<Usage> early_usage_;  // Of a reply that is yet to come.
  Json last_total_;
  std::map<std::string, KnownCall> calls_;            // By Codex's id.
  std::map<std::string, std::size_t> running_lines_;  // By the id of a process.
};

}  // namespace

bool BeginsCodexHistory(const Json& first_line) {
  static const RE2 follows_header("response_item|event_msg|turn_context|compacted");
  return IsCodexHeader(first_line) ||
         (first_line.contains("payload") &&
          RE2::FullMatch(StringMember(first_line, "type"), follows_header));
}

std::unique_ptr<HistoryReader> MakeCodexReader(const std::filesystem::path& file) {
  return std::make_unique<CodexReader>(file.stem());
}

}  // namespace modrail::engine
