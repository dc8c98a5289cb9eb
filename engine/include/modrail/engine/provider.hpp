#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "modrail/base/task.hpp"
#include "modrail/events/message.hpp"

namespace modrail {

// Rebuilt from the log alone. The conversation does not change during a request.
struct ModelRequest {
  std::string model;  // The NAME of "PROVIDER/NAME".
  const std::string& system;
  const std::vector<ToolDefinition>& tools;
  const std::vector<Message>& messages;
  // What precedes a message before this index has changed since it was written: the system prompt,
  // the tools or the conversation. Thinking that is signed over all that must be left out.
  std::size_t prefix_changed_at = 0;
  std::int64_t replies = 0;  // How many the session has had.
  std::optional<std::string> effort;
  std::optional<std::int64_t> max_output_tokens;
  std::string session_id;
};

// A piece of a reply as it arrives. If the request then fails, its pieces are void.
struct TextDelta {
  std::string_view text;
  bool thinking = false;
};

using TextSink = std::function<void(const TextDelta&)>;
using ModelResponse = std::variant<Reply, ModelError>;

// Serves the models called "`name`/...".
struct Provider {
  std::string name;
  // One attempt; to retry, handle TurnStep. The engine mends missing or repeated call ids.
  std::function<Task<ModelResponse>(const ModelRequest&, const TextSink&)> request;
  // Optional. Asked about a session's model before anything is written, so that a missing key
  // leaves no session behind.
  std::function<Task<Result<void>>(const std::string& model)> check;
};

}  // namespace modrail
