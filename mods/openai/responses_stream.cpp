#include <algorithm>

#include "mods/common/providers/errors.hpp"
#include "mods/openai/responses.hpp"

namespace modrail::mods::openai {
namespace {

// Cached tokens are counted within the input, and those of reasoning within the output.
Usage ResponseUsage(const Json& counts) {
  Usage usage;
  const Json& details = Member(counts, "input_tokens_details");
  TakeCount(counts, "input_tokens", usage.input_tokens);
  TakeCount(counts, "output_tokens", usage.output_tokens);
  TakeCount(details, "cached_tokens", usage.cache_read_input_tokens);
  TakeCount(details, "cache_write_tokens", usage.cache_creation_input_tokens);
  usage.input_tokens = std::max<std::int64_t>(
      0, usage.input_tokens - usage.cache_read_input_tokens - usage.cache_creation_input_tokens);
  return usage;
}

// Within a stream, a word stands for the status.
ModelError ResponseFailure(Json error) {
  if (!error.is_object()) return BadEnding("a failure that it did not explain");
  const std::string code = StringMember(error, "code");
  if (code == "rate_limit_exceeded") error["status_code"] = 429;
  if (code == "server_is_overloaded" || code == "slow_down") error["status_code"] = 503;
  if (code == "model_not_found") error["status_code"] = 404;
  if (code.starts_with("invalid_") || code.find("image") != std::string::npos ||
      code.ends_with("_policy"))
    error["status_code"] = 400;
  return ErrorFromEvent(error);
}

std::string JoinedParts(const Json& parts, std::string_view key, std::string_view between = "") {
  std::string joined;
  for (const Json& part : parts) {
    if (const std::string& text = StringMember(part, key); !text.empty())
      joined.append(joined.empty() ? "" : between).append(text);
  }
  return joined;
}

// The opaque data of a block: those of these members of its item that are set.
Json KeptOf(const Json& item, std::initializer_list<const char*> keys) {
  Json kept = Json::object();
  for (const char* key : keys) {
    if (!Member(item, key).empty()) kept[key] = item[key];
  }
  return {{kItemKey, std::move(kept)}};
}

Thinking ReasoningOf(const Json& item) {
  Thinking thinking{JoinedParts(Member(item, "summary"), "text", "\n\n"),
                    KeptOf(item, {"type", "id", "summary", "encrypted_content"})};
  if (thinking.text.empty()) thinking.text = JoinedParts(Member(item, "content"), "text");
  thinking.opaque[kItemKey].emplace("summary", Json::array());
  return thinking;
}

// Deltas are only shown. The reply is made of the finished items, since those alone have the whole
// of the encrypted reasoning. They go by their place, since some gateways keep changing the ids.
class ResponsesDecoder final : public ReplyDecoder {
 public:
  ResponsesDecoder(TextSink on_text, CallSink on_call)
      : on_text_(std::move(on_text)), on_call_(std::move(on_call)) {}

  std::optional<ModelResponse> Take(const SseEvent& sse) override {
    if (sse.data.starts_with("[DONE]")) return End();
    const auto parsed = ParseJson(sse.data);
    if (!parsed) return BrokenStream(parsed.error().message);
    const Json& event = parsed.value();
    const std::string& type = StringMember(event, "type");
    const Json& response = Member(event, "response");
    if (const Json& counts = Member(response, "usage"); counts.is_object())
      reply_.usage = ResponseUsage(counts);
    if (Member(event, "error").is_object()) return ResponseFailure(event["error"]);
    if (type == "error") return ResponseFailure(event);
    if (type == "response.failed") return ResponseFailure(Member(response, "error"));
    if (type == "response.completed" || type == "response.incomplete")
      return Complete(response, type == "response.completed");
    TakeProgress(type, event);
    return std::nullopt;
  }

  ModelResponse End() override { return BrokenStream("it ended before response.completed"); }
  std::optional<Usage> usage() const override { return reply_.usage; }

 private:
  void TellOfCalls(const std::string& type, const Json& event) const {
    const Json& item = Member(event, "item");
    if (type == "response.output_item.added") on_call_({});
    if (type == "response.output_item.added" && Member(item, "type") == "function_call")
      on_call_({StringMember(item, "call_id"), StringMember(item, "name")});
    if (type == "response.function_call_arguments.delta" && !StringMember(event, "delta").empty())
      on_call_({.input = StringMember(event, "delta")});
  }

  void TakeProgress(const std::string& type, const Json& event) {
    if (on_call_) TellOfCalls(type, event);
    const std::string& delta = StringMember(event, "delta");
    if (type == "response.output_text.delta") on_text_({delta});
    if (type == "response.reasoning_summary_text.delta" || type == "response.reasoning_text.delta")
      on_text_({delta, true});
    if (type == "response.reasoning_summary_part.added" && Member(event, "summary_index") > 0)
      on_text_({"\n\n", true});
    if (type != "response.output_item.done") return;
    std::int64_t place = std::ssize(items_);
    TakeCount(event, "output_index", place);
    items_[place] = Member(event, "item");
  }

  // Only a search is charged for, and not the opening of a page that it has found.
  void AddSearch(const Json& item) {
    reply_.content.emplace_back(ProviderBlock{item});
    const std::string& action = StringMember(Member(item, "action"), "type");
    if (reply_.usage && (action.empty() || action == "search"))
      reply_.usage->web_search_requests = reply_.usage->web_search_requests.value_or(0) + 1;
  }

  void AddCitations(const Json& message) {
    for (const Json& part : Member(message, "content")) {
      for (const Json& note : Member(part, "annotations")) {
        if (StringMember(note, "type") == "url_citation")
          reply_.content.emplace_back(ProviderBlock{note});
      }
    }
  }

  void AddItem(const Json& item, bool cut_short) {
    const std::string& type = StringMember(item, "type");
    if (type == "reasoning") {
      reply_.content.emplace_back(ReasoningOf(item));
    } else if (type == "message") {
      if (auto refusal = NonEmpty(JoinedParts(Member(item, "content"), "refusal")))
        reply_.refusal = std::move(refusal);
      if (auto text = NonEmpty(JoinedParts(Member(item, "content"), "text")))
        reply_.content.emplace_back(Text{std::move(*text), KeptOf(item, {"id", "phase"})});
      AddCitations(item);
    } else if (type == "web_search_call") {
      AddSearch(item);
    } else if (type == "function_call") {
      ToolUse use{.id = StringMember(item, "call_id"),
                  .name = StringMember(item, "name"),
                  .opaque = KeptOf(item, {"id"})};
      SetArguments(use, StringMember(item, "arguments"), cut_short);
      reply_.content.emplace_back(std::move(use));
    }
  }

  ModelResponse Complete(const Json& response, bool is_whole) {
    reply_.id = NonEmpty(StringMember(response, "id"));
    reply_.model = NonEmpty(StringMember(response, "model"));
    const std::string reason =
        is_whole ? "completed" : StringMember(Member(response, "incomplete_details"), "reason");
    reply_.provider_stop = reason;
    // The ending repeats the items, and may have some that were never finished.
    const Json& output = Member(response, "output");
    if (output.is_array() && output.size() > items_.size()) {
      for (std::int64_t place = 0; const Json& item : output) items_.try_emplace(place++, item);
    }
    for (const auto& [place, item] : items_)
      AddItem(item, !is_whole && place == items_.rbegin()->first);
    if (reason == "content_filter" && !reply_.refusal) reply_.refusal = reason;
    if (reply_.refusal) {
      reply_.stop = StopReason::kRefusal;
    } else if (reason == "max_output_tokens" || reason == "max_tokens") {
      reply_.stop = StopReason::kMaxTokens;
    } else if (!is_whole) {
      return BadEnding("incomplete " + reason);
    } else if (!ToolUsesOf(reply_.content).empty()) {
      reply_.stop = StopReason::kToolUse;
    }
    return std::move(reply_);
  }

  TextSink on_text_;
  CallSink on_call_;
  Reply reply_;
  std::map<std::int64_t, Json> items_;
};

}  // namespace

std::unique_ptr<ReplyDecoder> MakeResponsesDecoder(TextSink on_text, CallSink on_call) {
  return std::make_unique<ResponsesDecoder>(std::move(on_text), std::move(on_call));
}

}  // namespace modrail::mods::openai
