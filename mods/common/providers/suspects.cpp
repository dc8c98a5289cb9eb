#include "mods/common/providers/suspects.hpp"

#include <numeric>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/providers/images.hpp"
#include "mods/common/providers/wire_tools.hpp"

namespace modrail::mods {
namespace {

constexpr std::string_view kAddedToolStart = "mcp__";
constexpr std::size_t kSingleToolsMax = 12;

std::vector<std::int64_t> Numbers(std::size_t first, std::size_t end) {
  std::vector<std::int64_t> numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

template <class T>
bool HasBlock(const Message& message) {
  return std::ranges::any_of(message.content,
                             [](const Block& block) { return std::holds_alternative<T>(block); });
}

bool IsPrompt(const Message& message) {
  return !HasBlock<ToolReply>(message) &&
         std::ranges::any_of(message.content, [](const Block& block) {
           const auto* text = std::get_if<Text>(&block);
           return text == nullptr || !text->text.starts_with("<system-reminder>");
         });
}

class Inquiry {
 public:
  Inquiry(const ModelRequest& request, const ModelError& error)
      : request_(request), said_(error.message.substr(0, error.message.rfind(" (at "))) {
    while (unanswered_ > 0 && request.messages[unanswered_ - 1].role == Role::kUser) --unanswered_;
  }

  // What the provider's words point to.
  void FollowHints() {
    static const RE2 images(R"((?i)image|vision|multi-?modal|media.?type)");
    static const RE2 thinking(
        R"((?i)thinking|signature|reasoning_details|encrypted.content|\brs_|type .reasoning)");
    SuspectNamedTools();
    if (RE2::PartialMatch(said_, images)) SuspectImages();
    if (RE2::PartialMatch(said_, thinking)) SuspectThinking();
  }

  // What has joined the conversation since a request was last taken, and then the rest.
  void Guess() {
    SuspectImages();
    SuspectThinking();
    SuspectNewMessages();
    SuspectAddedTools();
    if (unanswered_ > 0) Add({.messages = Numbers(unanswered_ - 1, EndOfOmissible())});
  }

  void SuspectNewMessages() { Add({.messages = Numbers(unanswered_, EndOfOmissible())}); }

  std::vector<Omission> suspects;

 private:
  // A prompt that the user has just given is not answered behind their back without it.
  std::size_t EndOfOmissible() const {
    const std::vector<Message>& messages = request_.messages;
    for (std::size_t index = messages.size(); index-- > unanswered_;) {
      if (IsPrompt(messages[index])) return index;
    }
    return messages.size();
  }

  void Add(Omission omission) {
    if (omission == Omission()) return;
    omission.reason = "the provider refused the request with it (" + Abbreviate(said_, 300) + ")";
    if (std::ranges::count(suspects, omission) == 0) suspects.push_back(std::move(omission));
  }

  void SuspectNamedTools() {
    static const RE2 too_many(
        R"((?is)\b(?:tools|functions)\b.*?\b(?:maximum|at most|more than)\D{0,30}(\d+))");
    static const RE2 word(R"(([\w-]+))");
    const std::vector<ToolDefinition>& tools = request_.tools;
    if (const std::optional<std::size_t> index = BlamedToolIndex(said_)) {
      if (*index < tools.size()) Add({.tools = {tools[*index].name}});
    } else if (std::size_t number = 0; RE2::PartialMatch(said_, too_many, &number)) {
      Add({.tools = FindSurplusTools(tools, number).value_or(Omission()).tools});
    }
    re2::StringPiece rest(said_);
    for (std::string name; RE2::FindAndConsume(&rest, word, &name);) {
      // A built-in tool's name may be a word of the sentence, unless it is quoted.
      if (!name.starts_with(kAddedToolStart) && !rest.starts_with("'") && !rest.starts_with("\""))
        continue;
      for (const ToolDefinition& tool : tools) {
        if (WireToolName(tool.name) == name) Add({.tools = {tool.name}});
      }
    }
  }

  void SuspectImages() {
    const std::size_t seen = ImagesOf(std::span(request_.messages).first(unanswered_)).size();
    const std::size_t all = ImagesOf(request_.messages).size();
    Add({.images = Numbers(seen, all)});
    Add({.images = Numbers(0, all)});
  }

  void SuspectThinking() {
    const std::span messages(request_.messages);
    const auto signed_ones =
        messages.subspan(std::min(request_.prefix_changed_at, messages.size()));
    if (std::ranges::any_of(signed_ones, HasBlock<Thinking>)) Add({.thinking = true});
  }

  // Those of MCP servers and script mods: one by one if they are few, then by source, then all.
  void SuspectAddedTools() {
    std::vector<std::string> all;
    std::map<std::string, std::vector<std::string>> by_source;
    for (const ToolDefinition& tool : request_.tools) {
      if (!tool.name.starts_with(kAddedToolStart)) continue;
      all.push_back(tool.name);
      by_source[tool.name.substr(0, tool.name.find("__", kAddedToolStart.size()))].push_back(
          tool.name);
    }
    for (const std::string& name : all.size() <= kSingleToolsMax ? all : std::vector<std::string>())
      Add({.tools = {name}});
    for (const auto& [source, names] : by_source) Add({.tools = names});
    Add({.tools = all});
  }

  const ModelRequest& request_;
  std::string said_;
  std::size_t unanswered_ = request_.messages.size();  // The first message after the last reply.
};

}  // namespace

std::optional<std::size_t> BlamedToolIndex(const std::string& complaint) {
  static const RE2 by_index(R"((?s).*\b(?:tools|function_declarations)[.\[](\d+))");
  std::size_t index = 0;
  return RE2::PartialMatch(complaint, by_index, &index) ? std::optional(index) : std::nullopt;
}

std::vector<Omission> SuspectsOf(const ModelRequest& request, const ModelError& error) {
  Inquiry inquiry(request, error);
  // Local servers answer 500, and routers 404, to an image or a schema that they cannot take.
  if (error.code == ErrorCode::kInvalidRequest || error.code == ErrorCode::kServerError ||
      error.code == ErrorCode::kModelNotFound)
    inquiry.FollowHints();
  if (error.code == ErrorCode::kInvalidRequest) inquiry.Guess();
  return std::move(inquiry.suspects);
}

std::vector<Omission> LastResortsOf(const ModelRequest& request, const ModelError& error) {
  if (error.code != ErrorCode::kServerError || error.outage != true || request.replies == 0)
    return {};
  Inquiry inquiry(request, error);
  inquiry.SuspectNewMessages();
  return std::move(inquiry.suspects);
}

bool AreOneComplaint(std::string one, std::string other) {
  static const RE2 numbered(R"((mcp__[\w-]+)|[\w-]*\d[\w-]*)");
  for (std::string* text : {&one, &other}) RE2::GlobalReplace(text, numbered, "\\1");
  return one == other;
}

std::optional<Omission> FindSurplusTools(const std::vector<ToolDefinition>& tools,
                                         std::size_t count_max) {
  if (tools.size() <= count_max) return std::nullopt;
  std::vector<std::string> names;
  for (const bool added : {false, true}) {
    for (const ToolDefinition& tool : tools) {
      if (tool.name.starts_with(kAddedToolStart) == added) names.push_back(tool.name);
    }
  }
  return Omission{Concat("the provider takes ", count_max, " tools, and there are ", tools.size()),
                  {names.begin() + static_cast<std::ptrdiff_t>(count_max), names.end()}};
}

}  // namespace modrail::mods
