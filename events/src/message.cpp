#include "modrail/events/message.hpp"

#include <algorithm>

namespace modrail {
namespace {

// A server or an imported file may give any count, so sums stop far from overflow.
std::int64_t SumOf(std::int64_t left, std::int64_t right) {
  constexpr std::int64_t kTokensMax = std::int64_t{1} << 60;
  return std::clamp(left, -kTokensMax, kTokensMax) + std::clamp(right, -kTokensMax, kTokensMax);
}

}  // namespace

std::int64_t Usage::total() const {
  return SumOf(input_tokens, output_tokens) +
         SumOf(cache_read_input_tokens, cache_creation_input_tokens);
}

Usage& Usage::operator+=(const Usage& other) {
  input_tokens = SumOf(input_tokens, other.input_tokens);
  output_tokens = SumOf(output_tokens, other.output_tokens);
  cache_read_input_tokens = SumOf(cache_read_input_tokens, other.cache_read_input_tokens);
  cache_creation_input_tokens =
      SumOf(cache_creation_input_tokens, other.cache_creation_input_tokens);
  if (other.cache_creation_1h_input_tokens) {
    cache_creation_1h_input_tokens =
        SumOf(cache_creation_1h_input_tokens.value_or(0), *other.cache_creation_1h_input_tokens);
  }
  if (other.web_search_requests)
    web_search_requests = SumOf(web_search_requests.value_or(0), *other.web_search_requests);
  return *this;
}

Usage Usage::Beyond(const Usage& other) const {
  Usage more;
  for (const auto count : {&Usage::input_tokens, &Usage::output_tokens,
                           &Usage::cache_read_input_tokens, &Usage::cache_creation_input_tokens})
    more.*count = std::max<std::int64_t>(this->*count - other.*count, 0);
  if (cache_creation_1h_input_tokens > other.cache_creation_1h_input_tokens) {
    more.cache_creation_1h_input_tokens =
        *cache_creation_1h_input_tokens - other.cache_creation_1h_input_tokens.value_or(0);
  }
  if (web_search_requests > other.web_search_requests)
    more.web_search_requests = *web_search_requests - other.web_search_requests.value_or(0);
  return more;
}

ToolResult ToolResult::Success(std::string text, Json structured) {
  ToolResult result{.structured = std::move(structured)};
  result.content.emplace_back(Text{std::move(text)});
  return result;
}

ToolResult ToolResult::Failure(std::string text) {
  ToolResult result = Success(std::move(text));
  result.is_error = true;
  return result;
}

std::string ToolResult::text() const {
  std::string joined;
  for (const Content& part : content) {
    if (const auto* piece = std::get_if<Text>(&part)) {
      joined.append(joined.empty() ? "" : "\n").append(piece->text);
    }
  }
  return joined;
}

std::string TextOf(std::span<const Block> blocks) {
  std::string joined;
  for (const Block& block : blocks) {
    if (const auto* piece = std::get_if<Text>(&block)) joined += piece->text;
  }
  return joined;
}

std::vector<ToolUse> ToolUsesOf(std::span<const Block> blocks) {
  std::vector<ToolUse> uses;
  for (const Block& block : blocks) {
    if (const auto* use = std::get_if<ToolUse>(&block)) uses.push_back(*use);
  }
  return uses;
}

}  // namespace modrail
