#pragma once
// OpenAI's Responses API, with nothing stored at the server.

#include <memory>

#include "mods/openai/wire.hpp"

namespace modrail::mods::openai {

// The member of a block's opaque data that has what its output item needs to be sent again.
inline constexpr const char* kItemKey = "response_item";

// As RequestBody and MakeDecoder.
std::string ResponsesBody(const ModelRequest& request, const WireTools& tools,
                          const Dialect& dialect, const Json& patch = nullptr);
std::unique_ptr<ReplyDecoder> MakeResponsesDecoder(TextSink on_text, CallSink on_call = nullptr);

// Whether the latest reply of this provider came through this API; nothing if there is none.
std::optional<bool> CameByResponses(std::span<const Message> messages);

}  // namespace modrail::mods::openai
