#include "engine/src/history/requests.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kToolTextBytesMax = 8'000;

std::string WithoutMiddle(std::string_view text, std::size_t bytes_max) {
  if (text.size() <= bytes_max) return std::string(text);
  return Concat(Head(text, bytes_max / 3), "\n[...]\n", Tail(text, bytes_max - bytes_max / 3));
}

std::string TranscriptOf(std::span<const Message> messages) {
  std::string transcript;
  for (const Message& message : messages) {
    for (const Block& block : message.content) {
      if (const auto* text = std::get_if<Text>(&block)) {
        transcript +=
            Concat(message.role == Role::kUser ? "[user]\n" : "[agent]\n", text->text, "\n\n");
      } else if (const auto* use = std::get_if<ToolUse>(&block)) {
        transcript += Concat("[call ", use->id, " to ", use->name, "]\n",
                             WithoutMiddle(DumpJson(use->input), kToolTextBytesMax), "\n\n");
      } else if (const auto* reply = std::get_if<ToolReply>(&block)) {
        transcript +=
            Concat(reply->is_error ? "[error from " : "[result of ", reply->tool_use_id, "]\n",
                   WithoutMiddle(ToolResult{reply->content}.text(), kToolTextBytesMax), "\n\n");
      }
    }
  }
  return transcript;
}

}  // namespace

std::string SummaryInput(std::span<const Message> messages, int attempt) {
  const std::string transcript = TranscriptOf(messages);
  return WithoutMiddle(transcript, transcript.size() >> attempt);
}

std::int64_t CountSettledMessages(std::span<const Message> messages) {
  std::ptrdiff_t answers = 0;
  for (std::int64_t i = std::ssize(messages); i-- > 0;) {
    const std::vector<Block>& content = messages[i].content;
    if (messages[i].role == Role::kAssistant)
      return std::ssize(ToolUsesOf(content)) > answers ? i : std::ssize(messages);
    answers += std::ranges::count_if(
        content, [](const Block& block) { return std::holds_alternative<ToolReply>(block); });
  }
  return std::ssize(messages);
}

std::vector<Message> ForkedMessages(std::span<const Message> messages,
                                    const ModelRequested& requested) {
  const auto count = std::clamp<std::int64_t>(requested.forks.value_or(0), 0, std::ssize(messages));
  std::vector<Message> forked(messages.begin(), messages.begin() + count);
  if (forked.empty() || forked.back().role != Role::kUser) forked.push_back({Role::kUser});
  forked.back().content.emplace_back(Text{requested.prompt.value_or("")});
  if (!requested.first_answer) return forked;
  forked.push_back({Role::kAssistant, *requested.first_answer,
                    requested.model.substr(0, requested.model.find('/'))});
  forked.push_back({Role::kUser});
  for (const ToolUse& use : ToolUsesOf(*requested.first_answer))
    forked.back().content.emplace_back(
        ToolReply{use.id, {Text{"No tool runs for this question. Answer it in words."}}, true});
  return forked;
}

std::string AsideDigest(const ModelRequested& requested, const std::string& prompt) {
  return ShortDigest(
      {requested.model, requested.effort.value_or(""), requested.system.value_or(""), prompt});
}

}  // namespace modrail::engine
