#pragma once

// OpenAI's Chat Completions, as it and the servers that imitate it speak it.

#include <memory>

#include "mods/support/model_exchange.hpp"

namespace modrail::mods::openai {

inline constexpr std::string_view kProvider = "openai";

// A message is always written the same way, so each request begins with the bytes of the last.
// Servers differ in the name of the field for the limit on output tokens.
Json RequestBody(const ModelRequest& request, const std::string& output_limit_field);

std::unique_ptr<ReplyDecoder> MakeDecoder(TextSink on_text);

}  // namespace modrail::mods::openai
