// Gemini CLI's chats. A message is written again whenever it gains a call or a result, so the lines
// are made at the end: one for each thing that a message can gain.

#include <absl/strings/ascii.h>

#include <fstream>

#include "engine/src/history/import/gemini_calls.hpp"
#include "engine/src/history/import/readers.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Its input counts the cached tokens too, and its output leaves out the thoughts.
Usage GeminiUsage(const Json& counts) {
  const std::int64_t cached = TokenCount(counts, "cached");
  return {
      std::max<std::int64_t>(TokenCount(counts, "input") - cached, 0) + TokenCount(counts, "tool"),
      TokenCount(counts, "output") + TokenCount(counts, "thoughts"), cached};
}

std::optional<Remark> GeminiRemark(const Json& message) {
  using enum Remark::Kind;
  std::string text = TextOfParts(Member(message, "content"));
  if (text.starts_with("Request cancelled") && message["type"] != "user")
    return Remark{kInterruption};
  if (text.empty() || message["type"] != "user") return std::nullopt;
  if (text.starts_with("<state_snapshot>")) return Remark{kSummary, std::move(text)};
  if (text.starts_with("I ran the following shell command:"))
    return Remark{kLocalCommand, std::move(text)};
  const Json& content = message["content"];
  const bool has_results = std::any_of(content.begin(), content.end(), [](const Json& part) {
    return part.contains("functionResponse");
  });
  if (has_results || BeginsWithAny(text, {"<session_context>", "<hook_context>", "System: "}))
    return Remark{kContext, std::move(text)};
  // The content has the files that the prompt names too.
  std::string typed = TextOfParts(Member(message, "displayContent"));
  return Remark{kPrompt, typed.empty() ? std::move(text) : std::move(typed)};
}

// The folder at or above `path` that has this digest, or nothing.
std::string FolderWithDigest(std::filesystem::path path, const std::string& digest) {
  constexpr std::size_t kPathBytesMax = 4096;
  if (!path.is_absolute() || path.native().size() > kPathBytesMax) return "";
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (Sha256({path.native()}) == digest) return path;
  }
  return "";
}

class GeminiReader final : public HistoryReader {
 public:
  explicit GeminiReader(std::filesystem::path file) : file_(std::move(file)) {}

  // `$rewindTo` and `$patch` only change what the model sees from then on, and not what was done.
  bool Add(const Json& line) override {
    const bool is_header = header_.is_null();
    if (is_header) {
      for (const char* key : {"sessionId", "projectHash", "kind"})
        header_[key] = StringMember(line, key);
      header_["directories"] = Member(line, "directories");
    }
    bool is_of_use = AddMessage(line) || is_header;
    for (const Json& message : Member(line.contains("$set") ? line["$set"] : line, "messages"))
      is_of_use = AddMessage(message) || is_of_use;
    return is_of_use;
  }

  std::vector<Thread> TakeThreads() override {
    if (messages_.empty()) return {};
    const std::filesystem::path folder = file_.parent_path();
    const bool has_parent = header_["kind"] == "subagent" && folder.filename() != "chats";
    Thread thread{.id = ImportedSessionId(header_["sessionId"]),
                  .program = "gemini",
                  .provider = "google",
                  .root = FindRoot((has_parent ? folder.parent_path() : folder).parent_path())};
    const std::string parent = ImportedSessionId(folder.filename());
    if (has_parent && parent != thread.id) thread.agent = ImportedAgent(parent, parent);
    for (const Json& message : messages_) AddLines(message, thread);
    std::vector<Thread> threads;
    if (!thread.lines.empty()) threads.push_back(std::move(thread));
    return threads;
  }

 private:
  // A list that is set anew may have a message without the calls and counts that it had.
  bool AddMessage(const Json& message) {
    const std::string& id = StringMember(message, "id");
    if (id.empty() || StringMember(message, "type").empty()) return false;
    const auto [place, is_new] = places_.try_emplace(id, messages_.size());
    if (is_new) messages_.push_back(Json::object());
    for (const auto& [key, value] : message.items()) {
      if (!value.empty()) messages_[place->second][key] = value;
    }
    return true;
  }

  // Older versions keep only a digest of the project's folder, which a call's path may reveal.
  std::string FindRoot(const std::filesystem::path& project) const {
    std::string root;
    std::getline(std::ifstream(project / ".project_root"), root);
    root = ValidUtf8(std::string(WithoutBom(root)));
    absl::StripTrailingAsciiWhitespace(&root);
    const auto consider = [&](const Json& paths) {
      for (const Json& path : paths) {
        if (root.empty() && path.is_string())
          root = FolderWithDigest(path.get<std::string>(), header_["projectHash"]);
      }
    };
    consider(header_["directories"]);
    for (const Json& message : messages_) {
      for (const Json& call : Member(message, "toolCalls")) consider(Member(call, "args"));
    }
    return root;
  }

  static void AddLines(const Json& message, Thread& thread) {
    const std::string id = UniqueId(message["id"], thread.id);
    const auto add = [&](std::string_view part) -> TranscriptLine& {
      return thread.lines.emplace_back(
          TranscriptLine{ShortDigest({id, part}), TimestampOf(message)});
    };
    if (message["type"] != "gemini") {
      if (auto remark = GeminiRemark(message)) add("text").remark = std::move(remark);
      return;
    }
    const std::string& model = StringMember(message, "model");
    const std::string text = TextOfParts(Member(message, "content"));
    const ReplyPart blank{
        .id = id, .model = model.empty() ? "unknown" : model, .has_more = text.empty()};
    std::vector<Block>& content = add("text").reply.emplace(blank).content;
    for (const Json& thought : Member(message, "thoughts"))
      content.emplace_back(Thinking{
          Concat(StringMember(thought, "subject"), "\n", StringMember(thought, "description"))});
    if (!text.empty()) content.emplace_back(Text{text});
    if (message.contains("tokens"))
      add(DumpJson(message["tokens"])).reply.emplace(blank).usage = GeminiUsage(message["tokens"]);
    for (const Json& call : Member(message, "toolCalls")) AddCall(call, blank, thread);
  }

  static void AddCall(const Json& call, ReplyPart part, Thread& thread) {
    ToolUse use = GeminiCall(call, thread.root);
    use.id = UniqueId(StringMember(call, "id"), part.id);
    const std::string folder = GeminiCallFolder(call, thread.root);
    thread.call_folders[use.id] = folder.empty() ? "/" : folder;
    const std::string digest = ShortDigest({part.id, "call", use.id});
    part.content.emplace_back(use);
    thread.lines.push_back({.digest = digest, .reply = std::move(part)});
    std::optional<CallResult> result = GeminiResult(call);
    if (!result) return;
    result->tool_use_id = use.id;
    TranscriptLine& line =
        thread.lines.emplace_back(TranscriptLine{ShortDigest({digest}), TimestampOf(call)});
    // That is how a subagent ends.
    if (use.name == "complete_task" && !result->result.is_error)
      line.remark = Remark{Remark::Kind::kTurnEnd};
    line.results.push_back(std::move(*result));
  }

  std::filesystem::path file_;
  Json header_;
  std::vector<Json> messages_;
  std::map<std::string, std::size_t> places_;  // In `messages_`, by id.
};

}  // namespace

bool BeginsGeminiHistory(const Json& first_line) {
  return !first_line.contains("type") && first_line.contains("sessionId") &&
         (first_line.contains("projectHash") || first_line.contains("startTime"));
}

std::unique_ptr<HistoryReader> MakeGeminiReader(const std::filesystem::path& file) {
  return std::make_unique<GeminiReader>(file);
}

}  // namespace modrail::engine
