#include <map>

#include "mods/anthropic/wire.hpp"
#include "mods/common/providers/errors.hpp"

namespace modrail::mods::anthropic {
namespace {

struct OpenBlock {
  Json block;        // As it started, with the deltas that are not text applied.
  std::string text;  // Its text, thinking or arguments.
  bool stopped = false;
};

// Nothing for a reason that is not known to mean success.
std::optional<StopReason> StopOf(const std::string& reason) {
  if (reason == "tool_use") return StopReason::kToolUse;
  if (reason == "max_tokens") return StopReason::kMaxTokens;
  if (reason == "model_context_window_exceeded") return StopReason::kContextFull;
  if (reason == "pause_turn") return StopReason::kPaused;
  if (reason == "refusal" || reason == "schema_enforcement_failed") return StopReason::kRefusal;
  if (reason == "end_turn" || reason == "stop_sequence") return StopReason::kEndTurn;
  return std::nullopt;
}

// `at_limit` says that the reply was cut within or just after this block.
std::optional<Block> Close(OpenBlock& open, bool at_limit) {
  const std::string type = StringMember(open.block, "type");
  if (type == "text") {
    const Json& citations = Member(open.block, "citations");
    return Text{std::move(open.text), citations.empty() ? Json() : Json{{"citations", citations}}};
  }
  if (type == "thinking") {
    const std::string& signature = StringMember(open.block, "signature");
    return Thinking{std::move(open.text),
                    signature.empty() ? Json() : Json{{"signature", signature}}};
  }
  ToolUse use{StringMember(open.block, "id"), StringMember(open.block, "name")};
  // A gateway may put the whole input in the block's start, where the API has a placeholder.
  const Json& whole = Member(open.block, "input");
  SetArguments(use, open.text.empty() && !whole.empty() ? DumpJson(whole) : open.text, at_limit);
  if (!open.stopped) {
    use.input = nullptr;
    use.broken_input = open.text;
  }
  if (type == "tool_use") return use;
  if (use.broken_input && open.block.contains("input")) return std::nullopt;
  if (!open.text.empty()) open.block["input"] = std::move(use.input);
  return ProviderBlock{std::move(open.block)};
}

class Decoder final : public ReplyDecoder {
 public:
  Decoder(TextSink on_text, CallSink on_call)
      : on_text_(std::move(on_text)), on_call_(std::move(on_call)) {}

  std::optional<ModelResponse> Take(const SseEvent& sse) override {
    const auto parsed = ParseJson(sse.data);
    if (!parsed) return BrokenStream(parsed.error().message);
    const Json& event = parsed.value();
    const std::string& type = StringMember(event, "type");
    if (type == "error" || sse.name == "error") return ErrorFromEvent(event);
    if (type == "message_stop") return Complete();
    if (type == "message_start") StartMessage(Member(event, "message"));
    if (type == "message_delta") UpdateMessage(event);
    if (type.starts_with("content_block_")) return UpdateBlock(type, event);
    return std::nullopt;
  }

  ModelResponse End() override { return BrokenStream("it ended before message_stop"); }

  std::optional<Usage> usage() const override { return reply_.usage; }

 private:
  void StartMessage(const Json& message) {
    reply_.id = NonEmpty(StringMember(message, "id"));
    reply_.model = NonEmpty(StringMember(message, "model"));
    TakeUsage(Member(message, "usage"));
  }

  void UpdateMessage(const Json& event) {
    const Json& delta = Member(event, "delta");
    if (const std::string& reason = StringMember(delta, "stop_reason"); !reason.empty()) {
      reply_.provider_stop = reason;
      reply_.stop = StopOf(reason).value_or(StopReason::kEndTurn);
    }
    if (reply_.stop == StopReason::kRefusal) {
      reply_.refusal = NonEmpty(StringMember(Member(delta, "stop_details"), "explanation"))
                           .value_or(*reply_.provider_stop);
    }
    TakeUsage(Member(event, "usage"));
  }

  // The counts are running totals.
  void TakeUsage(const Json& counts) {
    if (!counts.is_object()) return;
    Usage usage = reply_.usage.value_or(Usage{});
    TakeCount(counts, "input_tokens", usage.input_tokens);
    TakeCount(counts, "output_tokens", usage.output_tokens);
    TakeCount(counts, "cache_read_input_tokens", usage.cache_read_input_tokens);
    TakeCount(counts, "cache_creation_input_tokens", usage.cache_creation_input_tokens);
    std::int64_t for_an_hour = 0;
    TakeCount(Member(counts, "cache_creation"), "ephemeral_1h_input_tokens", for_an_hour);
    if (for_an_hour > 0) usage.cache_creation_1h_input_tokens = for_an_hour;
    std::int64_t searches = 0;
    TakeCount(Member(counts, "server_tool_use"), "web_search_requests", searches);
    if (searches > 0) usage.web_search_requests = searches;
    reply_.usage = usage;
  }

  std::optional<ModelResponse> UpdateBlock(const std::string& type, const Json& event) {
    std::int64_t index = 0;
    TakeCount(event, "index", index);
    if (const Json& block = Member(event, "content_block"); block.is_object()) {
      OpenBlock& open = blocks_[index] = {block};
      if (on_call_) on_call_({});
      TellOfCall(open, {StringMember(block, "id"), StringMember(block, "name")});
      AddText(open, StringMember(block, "text"), false);
      AddText(open, StringMember(block, "thinking"), true);
    }
    const auto found = blocks_.find(index);
    if (found == blocks_.end()) return BrokenStream("it went on with a block that it never began");
    if (type == "content_block_delta") ApplyDelta(found->second, Member(event, "delta"));
    if (type == "content_block_stop") found->second.stopped = true;
    return std::nullopt;
  }

  void ApplyDelta(OpenBlock& open, const Json& delta) {
    const std::string& type = StringMember(delta, "type");
    if (type == "text_delta") AddText(open, StringMember(delta, "text"), false);
    if (type == "thinking_delta") AddText(open, StringMember(delta, "thinking"), true);
    if (const std::string& json = StringMember(delta, "partial_json");
        type == "input_json_delta" && !json.empty()) {
      open.text += json;
      TellOfCall(open, {.input = json});
    }
    if (type == "signature_delta") open.block["signature"] = Member(delta, "signature");
    if (type == "citations_delta") open.block["citations"].push_back(Member(delta, "citation"));
  }

  void TellOfCall(const OpenBlock& open, const CallDelta& delta) const {
    if (on_call_ && StringMember(open.block, "type") == "tool_use") on_call_(delta);
  }

  void AddText(OpenBlock& open, const std::string& text, bool thinking) {
    if (text.empty()) return;
    open.text += text;
    on_text_({text, thinking});
  }

  ModelResponse Complete() {
    if (reply_.provider_stop && !StopOf(*reply_.provider_stop))
      return BadEnding(*reply_.provider_stop);
    const bool cut =
        reply_.stop == StopReason::kMaxTokens || reply_.stop == StopReason::kContextFull;
    for (auto& [index, open] : blocks_) {
      if (auto block = Close(open, cut && index == blocks_.rbegin()->first)) {
        reply_.content.push_back(std::move(*block));
      }
    }
    if (reply_.stop == StopReason::kToolUse && ToolUsesOf(reply_.content).empty())
      return BadEnding("tool_use, but with no call");
    return std::move(reply_);
  }

  TextSink on_text_;
  CallSink on_call_;
  Reply reply_;
  std::map<std::int64_t, OpenBlock> blocks_;
};

}  // namespace

std::unique_ptr<ReplyDecoder> MakeDecoder(TextSink on_text, CallSink on_call) {
  return std::make_unique<Decoder>(std::move(on_text), std::move(on_call));
}

}  // namespace modrail::mods::anthropic
