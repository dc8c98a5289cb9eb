#pragma once

// Anthropic's Messages API.

#include <memory>

#include "mods/support/model_exchange.hpp"

namespace modrail::mods::anthropic {

inline constexpr std::string_view kProvider = "anthropic";

// A message is always written the same way, so each request begins with the bytes of the last.
Json RequestBody(const ModelRequest& request);

std::unique_ptr<ReplyDecoder> MakeDecoder(TextSink on_text);

}  // namespace modrail::mods::anthropic
