#pragma once

// A conversation, in a form that belongs to no provider. All of it is stored: names are permanent.
//
// All are plain values, which own their contents and belong to no thread. The functions over them
// report no failure.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "modrail/base/fields.hpp"
#include "modrail/base/json.hpp"
#include "modrail/base/result.hpp"

namespace modrail {

// What stands in a record, and so before the model, in the place of a secret.
inline constexpr const char* kSecretMask = "[masked]";
// The same for what was erased later.
inline constexpr const char* kErasedMark = "[erased]";
// The ToolResult::content_origin of text that a stranger may have written.
inline constexpr const char* kExternalOrigin = "external";

struct Text {
  static constexpr std::string_view kType = "text";
  std::string text;
  Json opaque;  // Here and below: what the provider must get back, and no one else reads.
  MODRAIL_FIELDS(Text, text, opaque)
};

// The media type of an Image that is a whole document. Only some providers take one.
inline constexpr const char* kPdfMediaType = "application/pdf";

struct Image {
  static constexpr std::string_view kType = "image";
  std::string media_type;
  std::string data;  // Base64.
  MODRAIL_FIELDS(Image, media_type, data)
};

using Content = std::variant<Text, Image>;

struct Thinking {
  static constexpr std::string_view kType = "thinking";
  std::string text;
  Json opaque;
  MODRAIL_FIELDS(Thinking, text, opaque)
};

// A block that only its provider understands, such as a tool that the provider ran itself.
struct ProviderBlock {
  static constexpr std::string_view kType = "provider";
  Json opaque;
  MODRAIL_FIELDS(ProviderBlock, opaque)
};

struct ToolUse {
  static constexpr std::string_view kType = "tool_use";
  std::string id;
  std::string name;
  Json input;
  // Set instead of `input` when the arguments were cut short or are not JSON, and beside it to the
  // mark that stands for a part of them. The call never runs.
  std::optional<std::string> broken_input;
  Json opaque;
  MODRAIL_FIELDS(ToolUse, id, name, input, broken_input, opaque)
};

// What the model is told of one call.
struct ToolReply {
  static constexpr std::string_view kType = "tool_result";
  std::string tool_use_id;
  std::vector<Content> content;
  bool is_error = false;
  MODRAIL_FIELDS(ToolReply, tool_use_id, content, is_error)
};

using Block = std::variant<Text, Image, Thinking, ProviderBlock, ToolUse, ToolReply>;

enum class Role { kUser, kAssistant };
BOOST_DESCRIBE_ENUM(Role, kUser, kAssistant)

struct Message {
  Role role = Role::kUser;
  std::vector<Block> content;
  std::string provider;  // Who wrote an assistant's message. Opaque data goes back to it alone.
  MODRAIL_FIELDS(Message, role, content, provider)
};

// The four classes do not overlap: `input_tokens` leaves out the cached ones.
struct Usage {
  std::int64_t input_tokens = 0;
  std::int64_t output_tokens = 0;
  std::int64_t cache_read_input_tokens = 0;
  std::int64_t cache_creation_input_tokens = 0;
  // No class of its own: so many of those above are cached for an hour, which costs more.
  std::optional<std::int64_t> cache_creation_1h_input_tokens;
  std::optional<std::int64_t> web_search_requests;  // The provider charges for each.
  MODRAIL_FIELDS(Usage, input_tokens, output_tokens, cache_read_input_tokens,
                 cache_creation_input_tokens, cache_creation_1h_input_tokens, web_search_requests)

  Usage& operator+=(const Usage& other);
  // By how much each count is above that of `other`, if it is.
  Usage Beyond(const Usage& other) const;
  std::int64_t total() const;
};

// Lets the provider search the web before it answers. The reply has what it found as
// ProviderBlocks.
struct SearchScope {
  std::vector<std::string> allowed_domains;  // Each with its subdomains. If empty, any.
  std::vector<std::string> blocked_domains;
  MODRAIL_FIELDS(SearchScope, allowed_domains, blocked_domains)
};

enum class StopReason { kEndTurn, kToolUse, kMaxTokens, kContextFull, kPaused, kRefusal };
BOOST_DESCRIBE_ENUM(StopReason, kEndTurn, kToolUse, kMaxTokens, kContextFull, kPaused, kRefusal)

// How much of an account's allowance for some span of time is used, as its provider has told.
struct RateLimit {
  std::string kind;  // Such as "five_hour" or "seven_day".
  double percent_used = 0;
  std::optional<std::int64_t> resets_ms;
  MODRAIL_FIELDS(RateLimit, kind, percent_used, resets_ms)
};

// One whole answer of a model.
struct Reply {
  std::vector<Block> content;
  StopReason stop = StopReason::kEndTurn;
  std::optional<std::string> provider_stop;  // The provider's own word for `stop`.
  std::optional<std::string> refusal;        // Why, for kRefusal.
  std::optional<Usage> usage;                // Some servers send none.
  std::optional<std::string> id;
  std::optional<std::string> model;           // As the provider names it.
  std::optional<std::int64_t> window_tokens;  // The size of its context, if the server has told.
  std::optional<std::vector<RateLimit>> rate_limits;
  MODRAIL_FIELDS(Reply, content, stop, provider_stop, refusal, usage, id, model, window_tokens,
                 rate_limits)
};

// What is left out of a request because the provider does not take it. The model reads `reason` in
// its place. Of several, each counts in what those before it have left.
struct Omission {
  std::string reason;
  std::vector<std::string> tools;
  std::vector<std::int64_t> images;    // Counted from 0 over the whole conversation.
  std::vector<std::int64_t> messages;  // By index. Their calls and results stay, but empty.
  std::optional<bool> thinking;        // All that is signed.
  MODRAIL_FIELDS(Omission, reason, tools, images, messages, thinking)
};

// Why a model request gave no reply.
struct ModelError {
  ErrorCode code = ErrorCode::kInternal;
  std::string message;
  bool retryable = false;
  std::optional<std::int64_t> retry_after_ms;
  // The provider is down or busy, and the request is not at fault. If this is how a step ends, the
  // run is suspended and does not fail.
  std::optional<bool> outage;
  std::vector<Omission> suspects;  // Without one of these it may be taken; the likeliest first.
  std::optional<Usage> usage;      // What the attempt cost all the same.
  std::optional<std::int64_t> window_tokens;  // As in Reply.
  // The same, to try once an outage has been waited out in vain.
  std::vector<Omission> last_resorts;
  MODRAIL_FIELDS(ModelError, code, message, retryable, retry_after_ms, outage, suspects, usage,
                 window_tokens, last_resorts)
};

// A tool as the model sees it.
struct ToolDefinition {
  std::string name;
  std::string description;
  Json input_schema;
  bool read_only = false;
  // Json sorts its keys, but a model writes arguments in the order in which it was shown them. For
  // each `properties` of the schema, by its JSON pointer, this has the names in the author's order.
  Json property_order;
  BOOST_DESCRIBE_CLASS(ToolDefinition, (),
                       (name, description, input_schema, read_only, property_order), (), ())

  // Another order makes no other tool: a session keeps the one that its model first saw.
  bool operator==(const ToolDefinition& other) const {
    return name == other.name && description == other.description &&
           input_schema == other.input_schema && read_only == other.read_only;
  }
};

struct ToolResult {
  static constexpr std::array kJsonNames{JsonName{"is_error", "isError"},
                                         JsonName{"content_origin", "contentOrigin"}};
  std::vector<Content> content;  // For the model.
  bool is_error = false;
  Json structured;                            // For hooks and mods; the model does not see it.
  std::optional<std::string> content_origin;  // "local", "execution" or "external", if known.
  MODRAIL_FIELDS(ToolResult, content, is_error, structured, content_origin)

  static ToolResult Success(std::string text, Json structured = nullptr);
  static ToolResult Failure(std::string text);
  std::string text() const;
};

// How a call ended: with a result or a refusal, never both.
struct ToolOutcome {
  std::optional<ToolResult> result;
  std::optional<std::string> deny;
  std::vector<std::string> context;  // Reaches the model after the batch's results.
  std::optional<std::string> halt;   // Ends the run after this batch, for this reason.
  MODRAIL_FIELDS(ToolOutcome, result, deny, context, halt)

  // Whether the tool ran and succeeded.
  bool ok() const { return result && !result->is_error; }
  // The result's text, or the reason for the refusal.
  std::string text() const { return result ? result->text() : deny.value_or(""); }
  std::string_view Flaw() const {
    return result.has_value() == deny.has_value() ? "it needs either a result or a deny" : "";
  }
};

// The Text blocks, joined with nothing between.
std::string TextOf(std::span<const Block> blocks);
std::vector<ToolUse> ToolUsesOf(std::span<const Block> blocks);

}  // namespace modrail
