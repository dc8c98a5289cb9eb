#include <algorithm>

#include <re2/re2.h>

#include "mods/common/providers/errors.hpp"
#include "mods/openai/wire.hpp"

namespace modrail::mods::openai {
namespace {

// Iterating over JSON that is no array would visit the value itself.
const Json& ArrayMember(const Json& value, std::string_view key) {
  static const Json empty = Json::array();
  return Member(value, key).is_array() ? Member(value, key) : empty;
}

// Puts tool calls together from deltas that may lack an index, an id or both, or repeat them.
class CallAssembler {
 public:
  void Take(const Json& delta, const CallSink& on_call) {
    const Json& function = Member(delta, "function");
    const std::string& id = StringMember(delta, "id");
    const std::string& name = StringMember(function, "name");
    Call& call = Find(Member(delta, "index"), id, name);
    if (!id.empty()) call.use.id = id;
    const bool is_new = call.use.name.empty() && !name.empty();
    const std::size_t told = is_new ? 0 : call.arguments.size();
    if (!name.empty()) call.use.name = name;
    const Json& arguments = Member(function, "arguments");
    call.arguments +=
        arguments.is_structured() ? DumpJson(arguments) : StringMember(function, "arguments");
    if (on_call && !call.use.name.empty() && (is_new || told < call.arguments.size()))
      on_call({call.use.id, is_new ? std::string_view(name) : "",
               std::string_view(call.arguments).substr(told)});
    if (const Json& extra = Member(delta, "extra_content"); extra.is_object()) {
      call.use.opaque["extra_content"].merge_patch(extra);
    }
  }

  bool empty() const { return calls_.empty(); }

  void MoveInto(std::vector<Block>& content, bool cut_short) {
    for (Call& call : calls_) {
      SetArguments(call.use, call.arguments, cut_short && &call == &calls_.back());
      content.emplace_back(std::move(call.use));
    }
  }

 private:
  struct Call {
    Json index;
    ToolUse use;
    std::string arguments;
  };

  Call& Find(const Json& index, const std::string& id, const std::string& name) {
    for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
      if (!index.is_null() && call->index != index) continue;
      if (!id.empty() && !call->use.id.empty() && id != call->use.id) continue;
      const bool only_a_name =
          index.is_null() && !name.empty() && (id.empty() || id != call->use.id);
      if (!only_a_name) return *call;
    }
    return calls_.emplace_back(Call{index});
  }

  std::vector<Call> calls_;
};

// OpenRouter sends one detail in pieces that share a type and an index.
void MergeDetail(Json& details, const Json& piece) {
  if (!piece.is_object()) return;
  const bool continues = !details.empty() && StringMember(piece, "type") != "reasoning.encrypted" &&
                         Member(details.back(), "type") == Member(piece, "type") &&
                         Member(details.back(), "index") == Member(piece, "index");
  if (!continues) return details.push_back(piece);
  for (const auto& [key, value] : piece.items()) {
    Json& merged = details.back()[key];
    if ((key == "text" || key == "summary") && merged.is_string() && value.is_string()) {
      merged.get_ref<std::string&>() += value.get_ref<const std::string&>();
    } else if (merged.is_null() || !StringMember(piece, key).empty()) {
      merged = value;
    }
  }
}

// Here cached tokens are counted within the prompt's.
Usage UsageOf(const Json& counts) {
  Usage usage;
  const Json& details = Member(counts, "prompt_tokens_details");
  TakeCount(counts, "prompt_tokens", usage.input_tokens);
  TakeCount(counts, "completion_tokens", usage.output_tokens);
  // Gemini counts its thinking in the total alone, and bills it as output.
  std::int64_t total = 0;
  TakeCount(counts, "total_tokens", total);
  usage.output_tokens = std::max(usage.output_tokens, total - usage.input_tokens);
  TakeCount(counts, "prompt_cache_hit_tokens", usage.cache_read_input_tokens);
  TakeCount(details, "cached_tokens", usage.cache_read_input_tokens);
  TakeCount(details, "cache_write_tokens", usage.cache_creation_input_tokens);
  usage.input_tokens = std::max<std::int64_t>(
      0, usage.input_tokens - usage.cache_read_input_tokens - usage.cache_creation_input_tokens);
  return usage;
}

// Nothing for a reason that is not known to mean success. Gateways pass their providers' words on.
std::optional<StopReason> StopOf(const std::string& finish_reason) {
  static const RE2 whole("(?i)|stop|eos|eos_token|end_turn|stop_sequence|completed?");
  static const RE2 calls("(?i)tool_calls?|function_call|tool_use");
  static const RE2 cut("(?i)length|max_tokens|max_output_tokens");
  static const RE2 refused(
      "(?i)content_filter(ed)?|refusal|safety|recitation|prohibited_content|blocklist|spii|"
      "sensitive");
  if (RE2::FullMatch(finish_reason, whole)) return StopReason::kEndTurn;
  if (RE2::FullMatch(finish_reason, calls)) return StopReason::kToolUse;
  if (RE2::FullMatch(finish_reason, cut)) return StopReason::kMaxTokens;
  if (finish_reason == "model_length") return StopReason::kContextFull;
  return RE2::FullMatch(finish_reason, refused) ? std::optional(StopReason::kRefusal)
                                                : std::nullopt;
}

class Decoder final : public ReplyDecoder {
 public:
  Decoder(TextSink on_text, std::string* fingerprint, CallSink on_call)
      : on_text_(std::move(on_text)), on_call_(std::move(on_call)), fingerprint_(fingerprint) {}

  std::optional<ModelResponse> Take(const SseEvent& sse) override {
    if (sse.data.starts_with("[DONE]")) return Complete();
    const auto parsed = ParseJson(sse.data);
    if (!parsed) return BrokenStream(parsed.error().message);
    const Json& chunk = parsed.value();
    if (!reply_.id) reply_.id = NonEmpty(StringMember(chunk, "id"));
    if (!reply_.model) reply_.model = NonEmpty(StringMember(chunk, "model"));
    if (const Json& counts = Member(chunk, "usage"); counts.is_object())
      reply_.usage = UsageOf(counts);
    if (sse.name == "error" || !Member(chunk, "error").is_null()) return ErrorFromEvent(chunk);
    if (fingerprint_ != nullptr && fingerprint_->empty())
      *fingerprint_ = StringMember(chunk, "system_fingerprint");
    for (const Json& choice : ArrayMember(chunk, "choices")) {
      saw_choice_ = true;
      TakeDelta(Member(choice, "delta"));
      if (auto reason = NonEmpty(StringMember(choice, "finish_reason")))
        reply_.provider_stop = reason;
      // OpenRouter reports this failure of Gemini's as a plain stop.
      if (const std::string& native = StringMember(choice, "native_finish_reason");
          native == "MALFORMED_FUNCTION_CALL")
        reply_.provider_stop = native;
    }
    return std::nullopt;
  }

  ModelResponse End() override {
    if (!reply_.provider_stop) return BrokenStream("it ended with no finish_reason and no [DONE]");
    return Complete();
  }

  std::optional<Usage> usage() const override { return reply_.usage; }

 private:
  void TakeDelta(const Json& delta) {
    for (const char* field : {"reasoning_content", "reasoning"}) {
      if (!Member(delta, field).is_string()) continue;
      if (!thinking_.opaque.contains("field")) thinking_.opaque["field"] = field;
      if (thinking_.opaque["field"] == field) AddThinking(StringMember(delta, field));
    }
    for (const Json& piece : ArrayMember(delta, "reasoning_details")) {
      MergeDetail(thinking_.opaque["reasoning_details"], piece);
    }
    AddText(StringMember(delta, "content"));
    for (const Json& part : ArrayMember(delta, "content")) {
      if (StringMember(part, "type") == "text") AddText(StringMember(part, "text"));
      for (const Json& inner : ArrayMember(part, "thinking"))
        AddThinking(StringMember(inner, "text"));
    }
    refusal_ += StringMember(delta, "refusal");
    for (const Json& call : ArrayMember(delta, "tool_calls")) calls_.Take(call, on_call_);
  }

  void AddText(const std::string& text) {
    text_ += text;
    if (!text.empty()) on_text_({text});
  }

  void AddThinking(const std::string& text) {
    thinking_.text += text;
    if (!text.empty()) on_text_({text, true});
  }

  ModelResponse Complete() {
    if (!saw_choice_) return BrokenStream("it held no reply");
    const std::string reason = reply_.provider_stop.value_or("");
    const std::optional<StopReason> stop = StopOf(reason);
    if (!stop) return BadEnding(reason);
    if (stop == StopReason::kToolUse && calls_.empty())
      return BadEnding(reason + ", but with no call");
    reply_.stop = stop == StopReason::kEndTurn && !calls_.empty() ? StopReason::kToolUse : *stop;
    if (!refusal_.empty() || stop == StopReason::kRefusal) {
      reply_.stop = StopReason::kRefusal;
      reply_.refusal = refusal_.empty() ? reason : refusal_;
    }
    // The answer, or a call, is stuck in the reasoning, as with a chat template that does not fit.
    if (reply_.stop == StopReason::kEndTurn && text_.empty() && !thinking_.text.empty())
      return BadEnding(reason + ", but it held only reasoning");
    if (thinking_ != Thinking{}) reply_.content.emplace_back(std::move(thinking_));
    if (!text_.empty()) reply_.content.emplace_back(Text{std::move(text_)});
    calls_.MoveInto(reply_.content,
                    stop == StopReason::kMaxTokens || stop == StopReason::kContextFull);
    return std::move(reply_);
  }

  TextSink on_text_;
  CallSink on_call_;
  std::string* fingerprint_;
  Reply reply_;
  std::string text_;
  std::string refusal_;
  Thinking thinking_;
  CallAssembler calls_;
  bool saw_choice_ = false;
};

}  // namespace

std::unique_ptr<ReplyDecoder> MakeDecoder(TextSink on_text, std::string* fingerprint,
                                          CallSink on_call) {
  return std::make_unique<Decoder>(std::move(on_text), fingerprint, std::move(on_call));
}

}  // namespace modrail::mods::openai
