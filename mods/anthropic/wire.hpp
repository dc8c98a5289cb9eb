#pragma once
// Anthropic's Messages API.

#include <memory>

#include "mods/common/providers/exchange.hpp"
#include "mods/common/providers/wire_tools.hpp"

namespace modrail::mods::anthropic {

inline constexpr std::string_view kProvider = "anthropic";

// What differs between its models.
struct Dialect {
  bool thinks_by_budget = false;  // As those before 4.6 do, which know no adaptive thinking.
  std::int64_t default_output_tokens = 32'000;
  Json cache_breakpoint{{"type", "ephemeral"}};  // Null to cache nothing.
};
Dialect DialectOf(const std::string& model);

// A message is always written the same way, so each request begins with the bytes of the last.
// Fails for an effort that the dialect has no budget for.
Result<std::string> RequestBody(const ModelRequest& request, const WireTools& tools,
                                const Dialect& dialect, const Json& patch = nullptr);
std::unique_ptr<ReplyDecoder> MakeDecoder(TextSink on_text, CallSink on_call = nullptr);

}  // namespace modrail::mods::anthropic
