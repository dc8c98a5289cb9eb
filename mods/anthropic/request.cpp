#include <absl/strings/str_replace.h>

#include "mods/anthropic/wire.hpp"

namespace modrail::mods::anthropic {
namespace {

constexpr std::int64_t kDefaultOutputTokens = 32'000;

// Each Encode gives null for a block that must be left out.

Json Encode(const Text& text) {
  if (text.text.find_first_not_of(" \t\r\n") == std::string::npos) return nullptr;
  return {{"type", "text"}, {"text", text.text}};
}

Json Encode(const Image& image) {
  return {{"type", "image"},
          {"source", {{"type", "base64"}, {"media_type", image.media_type}, {"data", image.data}}}};
}

// Another provider's ids may hold characters that this one refuses.
std::string EncodeId(const std::string& id) {
  return absl::StrReplaceAll(id, {{".", "_"}, {":", "_"}});
}

Json Encode(const ToolUse& use) {
  return {{"type", "tool_use"},
          {"id", EncodeId(use.id)},
          {"name", WireToolName(use.name)},
          {"input", use.input.is_object() ? use.input : Json::object()}};
}

Json Encode(const ToolReply& reply) {
  Json content = Json::array();
  for (const Content& part : reply.content) {
    if (reply.is_error && !std::holds_alternative<Text>(part)) continue;
    Json block = std::visit([](const auto& each) { return Encode(each); }, part);
    if (!block.is_null()) content.push_back(std::move(block));
  }
  if (reply.is_error && content.empty()) content.push_back(Encode(Text{"The tool failed."}));
  Json block{{"type", "tool_result"}, {"tool_use_id", EncodeId(reply.tool_use_id)}};
  if (!content.empty()) block["content"] = std::move(content);
  if (reply.is_error) block["is_error"] = true;
  return block;
}

Json Encode(const Thinking& thinking) {
  if (Member(thinking.opaque, "signature").is_null()) return nullptr;
  return {{"type", "thinking"},
          {"thinking", thinking.text},
          {"signature", thinking.opaque["signature"]}};
}

Json Encode(const ProviderBlock& block) { return block.opaque; }

// A signature covers the system prompt, the tools and all earlier messages, so thinking from before
// a change of any would be refused.
Json EncodeContent(const Message& message, bool signatures_hold) {
  const bool ours = message.provider == kProvider;
  Json content = Json::array();
  for (const Block& block : message.content) {
    Json encoded = std::visit([](const auto& each) { return Encode(each); }, block);
    const bool thinking = StringMember(encoded, "type").ends_with("thinking");
    const bool opaque = thinking || std::holds_alternative<ProviderBlock>(block);
    if (encoded.is_null() || (opaque && !ours) || (thinking && !signatures_hold)) continue;
    if (const auto* text = std::get_if<Text>(&block); ours && text && text->opaque.is_object()) {
      encoded.update(text->opaque);
    }
    content.push_back(std::move(encoded));
  }
  return content;
}

Json EncodeMessages(const ModelRequest& request) {
  Json messages = Json::array();
  for (std::size_t i = 0; i < request.messages.size(); ++i) {
    const Message& message = request.messages[i];
    Json content = EncodeContent(message, i >= request.prefix_changed_at);
    if (content.empty()) continue;
    messages.push_back({{"role", message.role == Role::kUser ? "user" : "assistant"},
                        {"content", std::move(content)}});
  }
  return messages;
}

}  // namespace

Json RequestBody(const ModelRequest& request) {
  const Json breakpoint{{"type", "ephemeral"}};
  // At the top level the breakpoint follows the conversation's end without changing any message.
  Json body{{"model", request.model},
            {"max_tokens", request.max_output_tokens.value_or(kDefaultOutputTokens)},
            {"stream", true},
            {"cache_control", breakpoint},
            {"messages", EncodeMessages(request)}};
  if (Json system = Encode(Text{request.system}); !system.is_null()) {
    system["cache_control"] = breakpoint;  // Shared with the project's other sessions.
    body["system"].push_back(std::move(system));
  }
  for (const ToolDefinition& tool : request.tools) {
    body["tools"].push_back({{"name", tool.name},
                             {"description", tool.description},
                             {"input_schema", tool.input_schema}});
  }
  if (request.effort) {
    body["thinking"] = {{"type", "adaptive"}};
    body["output_config"] = {{"effort", *request.effort}};
  }
  return body;
}

}  // namespace modrail::mods::anthropic
