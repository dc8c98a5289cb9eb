// Claude Code's transcripts.

#include <deque>
#include <set>

#include "engine/src/history/import/claude_results.hpp"
#include "engine/src/history/import/readers.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::string_view WithinTag(std::string_view text, std::string_view tag) {
  const std::size_t start = text.find(Concat("<", tag, ">"));
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + tag.size() + 2);
  return text.substr(0, text.rfind(Concat("</", tag, ">")));
}

std::string CommandAsTyped(std::string_view text) {
  const std::string_view arguments = WithinTag(text, "command-args");
  return Concat(WithinTag(text, "command-name"), arguments.empty() ? "" : " ", arguments);
}

// Claude Code writes much in the user's name that nobody typed as a prompt.
std::optional<Remark> ClaudeRemark(const Json& line, std::string text, Remark::Kind if_typed) {
  using enum Remark::Kind;
  if (text.empty() ||
      BeginsWithAny(text, {"<local-command-caveat>", "Caveat: The messages below were generated"}))
    return std::nullopt;
  if (Member(line, "isCompactSummary") == true) return Remark{kSummary, std::move(text)};
  if (text.starts_with("[Request interrupted")) return Remark{kInterruption};
  if (text.starts_with("<command-name>"))
    return Remark{kLocalCommand, "The user ran " + CommandAsTyped(text)};
  if (text.starts_with("<bash-input>"))
    return Remark{kLocalCommand, Concat("The user ran !", WithinTag(text, "bash-input"))};
  if (BeginsWithAny(text, {"<local-command-", "<bash-stdout>", "<bash-stderr>", "<user-memory-"}))
    return Remark{kLocalCommand, std::move(text)};
  const std::string& origin = StringMember(Member(line, "origin"), "kind");
  const bool is_reminder =
      text.starts_with("<system-reminder>") && text.ends_with("</system-reminder>");
  if (Member(line, "isMeta") == true || is_reminder || origin == "task-notification" ||
      BeginsWithAny(text, {"<task-notification>", "<bash-notification>", "<agent-notification>",
                           "<user-prompt-submit-hook>", "Stop hook feedback:"}))
    return Remark{kContext, std::move(text)};
  // A command that stands for a prompt begins with its message, and a local one with its name.
  const bool is_command =
      text.starts_with("<command-message>") && !WithinTag(text, "command-name").empty();
  return Remark{if_typed, is_command ? CommandAsTyped(text) : std::move(text)};
}

Usage ClaudeUsage(const Json& counts) {
  Usage usage{TokenCount(counts, "input_tokens"), TokenCount(counts, "output_tokens"),
              TokenCount(counts, "cache_read_input_tokens"),
              TokenCount(counts, "cache_creation_input_tokens")};
  if (const auto hour = TokenCount(Member(counts, "cache_creation"), "ephemeral_1h_input_tokens"))
    usage.cache_creation_1h_input_tokens = hour;
  return usage;
}

ReplyPart ClaudeReply(const Json& message) {
  ReplyPart part{.id = StringMember(message, "id"),
                 .model = StringMember(message, "model"),
                 .usage = ClaudeUsage(Member(message, "usage"))};
  const Json& content = Member(message, "content");
  if (content.is_string()) part.content.emplace_back(Text{content});
  for (const Json& block : content) {
    const std::string& type = StringMember(block, "type");
    const std::string& name = StringMember(block, "name");
    if (type == "text") part.content.emplace_back(Text{StringMember(block, "text")});
    if (type == "thinking") part.content.emplace_back(Thinking{StringMember(block, "thinking")});
    // Task is the former name.
    if (type == "tool_use")
      part.content.emplace_back(ToolUse{StringMember(block, "id"), name == "Task" ? "Agent" : name,
                                        Member(block, "input")});
  }
  // Older versions give no reason, but no reply ends with a thought.
  const std::string& stop = StringMember(message, "stop_reason");
  part.has_more = stop == "tool_use" || (stop.empty() && !part.content.empty() &&
                                         std::holds_alternative<Thinking>(part.content.back()));
  return part;
}

TranscriptLine ClaudeLine(const Json& line) {
  const std::string& uuid = StringMember(line, "uuid");
  return {ShortDigest({uuid.empty() ? DumpJson(line) : uuid}), TimestampOf(line),
          StringMember(line, "cwd")};
}

TranscriptLine ClaudeMessage(const Json& line) {
  TranscriptLine read = ClaudeLine(line);
  const Json& content = Member(line["message"], "content");
  if (line["type"] == "assistant") {
    read.reply = ClaudeReply(line["message"]);
    return read;
  }
  read.remark = ClaudeRemark(line, TextOfParts(content), Remark::Kind::kPrompt);
  for (const Json& block : content) {
    if (StringMember(block, "type") == "tool_result")
      read.results.push_back(ClaudeResult(line, block));
  }
  return read;
}

class ClaudeReader final : public HistoryReader {
 public:
  explicit ClaudeReader(std::string name) : name_(std::move(name)) {}

  bool Add(const Json& line) override {
    const std::string chain = ChainOf(line);
    const std::string& type = StringMember(line, "type");
    if ((type == "user" || type == "assistant") && Member(line, "message").is_object()) {
      Thread& thread = ThreadOf(line, chain);
      if (has_messages_.insert(thread.id).second) thread.root = StringMember(line, "cwd");
      thread.lines.push_back(ClaudeMessage(line));
      return true;
    }
    std::optional<Remark> remark = RemarkBesideMessages(line);
    if (!remark) return false;
    TranscriptLine& read = ThreadOf(line, chain).lines.emplace_back(ClaudeLine(line));
    read.remark = std::move(remark);
    read.only_in_order = true;
    return true;
  }

  std::vector<Thread> TakeThreads() override {
    std::vector<Thread> threads;
    for (auto& [place, thread] : threads_) {
      if (has_messages_.contains(thread.id)) threads.push_back(std::move(thread));
    }
    return threads;
  }

 private:
  // In older files a subagent's lines are known only by their chain.
  std::string ChainOf(const Json& line) {
    const std::string& agent = StringMember(line, "agentId");
    if (Member(line, "isSidechain") != true || !agent.empty()) return agent;
    const std::string& uuid = StringMember(line, "uuid");
    const auto parent =
        chain_of_.find(StringMember(line, "parentUuid") + StringMember(line, "logicalParentUuid"));
    return chain_of_[uuid] = parent == chain_of_.end() ? uuid : parent->second;
  }

  Thread& ThreadOf(const Json& line, const std::string& chain) {
    const std::string& named = StringMember(line, "sessionId");
    const std::string session = ImportedSessionId(named.empty() ? name_ : named);
    const bool is_subagent = Member(line, "isSidechain") == true;
    const std::string id = is_subagent ? "sub-" + ShortDigest({session, chain}) : session;
    const auto [place, is_new] = threads_.try_emplace({is_subagent, id});
    if (is_new) place->second = {.id = id, .provider = "anthropic"};
    if (is_new && is_subagent) place->second.agent = ImportedAgent(session, session);
    return place->second;
  }

  std::optional<Remark> RemarkBesideMessages(const Json& line) {
    const std::string& type = StringMember(line, "type");
    if (type == "queue-operation") return FollowQueue(line);
    if (type == "system" && StringMember(line, "subtype") == "local_command")
      return ClaudeRemark(line, StringMember(line, "content"), Remark::Kind::kLocalCommand);
    const Json& attachment = Member(line, "attachment");
    if (StringMember(attachment, "type") != "queued_command") return std::nullopt;
    const std::string& mode = StringMember(attachment, "commandMode");
    return Absorb(attachment, TextOfParts(Member(attachment, "prompt")), +1,
                  mode.empty() || mode == "prompt");
  }

  // What leaves the queue by "dequeue" becomes a prompt, with a line of its own.
  std::optional<Remark> FollowQueue(const Json& line) {
    const std::string& operation = StringMember(line, "operation");
    std::string text = TextOfParts(Member(line, "content"));
    if (operation == "enqueue") queue_.push_back(text);
    if (operation == "popAll") queue_.clear();
    if (operation != "dequeue" && operation != "remove") return std::nullopt;
    if (operation == "remove" && text.empty() && queue_.empty() && unpaired_.empty())
      return Remark{Remark::Kind::kContext, "(Text joined the turn here, and was not kept.)"};
    const auto taken = text.empty() ? queue_.begin() : std::ranges::find(queue_, text);
    if (taken == queue_.end()) return std::nullopt;
    text = std::move(*taken);
    queue_.erase(taken);
    // The versions that give a reason also write the attachment.
    if (operation == "dequeue" || line.contains("reason")) return std::nullopt;
    return Absorb(line, std::move(text), -1, /*is_typed=*/true);
  }

  // Text that joins a turn has an attachment (+1), a removal from the queue (-1), or both in either
  // order. The first of a pair counts.
  std::optional<Remark> Absorb(const Json& line, std::string text, int side, bool is_typed) {
    auto& balance = unpaired_[ShortDigest({text})];
    balance += side;
    if (balance * side <= 0) return std::nullopt;
    return ClaudeRemark(line, std::move(text),
                        is_typed ? Remark::Kind::kSteering : Remark::Kind::kContext);
  }

  std::string name_;
  std::map<std::pair<bool, std::string>, Thread> threads_;  // The subagents' come last.
  std::set<std::string> has_messages_;
  std::map<std::string, std::string> chain_of_;  // By a line's uuid.
  std::deque<std::string> queue_;
  std::map<std::string, int> unpaired_;  // By a digest of the text.
};

}  // namespace

std::unique_ptr<HistoryReader> MakeClaudeReader(const std::filesystem::path& file) {
  return std::make_unique<ClaudeReader>(file.stem());
}

}  // namespace modrail::engine
