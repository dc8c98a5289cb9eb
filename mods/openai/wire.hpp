#pragma once
// OpenAI's Chat Completions, as it and the servers that imitate it speak it.

#include <memory>

#include "mods/common/providers/exchange.hpp"
#include "mods/common/providers/wire_tools.hpp"

namespace modrail::mods::openai {

inline constexpr std::string_view kProvider = "openai";

// Whether the URL is of OpenAI itself, in any of its regions.
bool IsOpenAisOwn(const std::string& base_url);

// What differs between those servers, and between their models.
struct Dialect {
  std::string output_limit_field = "max_completion_tokens";
  bool needs_reasoning_off = false;  // To take tools on this endpoint.
  bool takes_reasoning_back = true;  // In the field `reasoning`.
  bool encrypts_reasoning = true;    // These two are for the Responses API.
  bool summarizes_reasoning = true;
  bool operator==(const Dialect&) const = default;
};

// A message is always written the same way, so each request begins with the bytes of the last.
std::string RequestBody(const ModelRequest& request, const WireTools& tools, const Dialect& dialect,
                        const Json& patch = nullptr);
// It sets `*fingerprint`, if that is given, to the name that the server gives its build.
std::unique_ptr<ReplyDecoder> MakeDecoder(TextSink on_text, std::string* fingerprint = nullptr,
                                          CallSink on_call = nullptr);

}  // namespace modrail::mods::openai
