#include "mods/openai/wire.hpp"

namespace modrail::mods::openai {
namespace {

Json ImagePart(const Image& image) {
  return {{"type", "image_url"},
          {"image_url", {{"url", "data:" + image.media_type + ";base64," + image.data}}}};
}

Json TextPart(const std::string& text) { return {{"type", "text"}, {"text", text}}; }

// A plain string where that will do, since not every server takes parts.
Json UserContent(Json parts) {
  std::string joined;
  for (const Json& part : parts) {
    if (!part.contains("text")) return parts;
    joined.append(joined.empty() ? "" : "\n\n").append(StringMember(part, "text"));
  }
  return joined;
}

// A tool message has no error flag and takes no image; images join `parts`, which follow it.
Json ToolMessage(const ToolReply& reply, Json& parts) {
  std::string text = (reply.is_error ? "Error: " : "") + ToolResult{reply.content}.text();
  for (const Content& part : reply.content) {
    if (const auto* image = std::get_if<Image>(&part)) {
      text += text.empty() ? "[The image follows.]" : "\n[The image follows.]";
      parts.push_back(TextPart("The image from the call " + reply.tool_use_id + ":"));
      parts.push_back(ImagePart(*image));
    }
  }
  return {{"role", "tool"}, {"tool_call_id", reply.tool_use_id}, {"content", std::move(text)}};
}

void AddUser(const Message& message, Json& messages) {
  Json parts = Json::array();
  for (const Block& block : message.content) {
    if (const auto* reply = std::get_if<ToolReply>(&block))
      messages.push_back(ToolMessage(*reply, parts));
    if (const auto* text = std::get_if<Text>(&block)) parts.push_back(TextPart(text->text));
    if (const auto* image = std::get_if<Image>(&block)) parts.push_back(ImagePart(*image));
  }
  if (!parts.empty())
    messages.push_back({{"role", "user"}, {"content", UserContent(std::move(parts))}});
}

Json EncodeCall(const ToolUse& use, bool ours) {
  Json call{{"id", use.id},
            {"type", "function"},
            {"function",
             {{"name", WireToolName(use.name)},
              {"arguments", use.input.is_object() ? DumpJson(use.input) : "{}"}}}};
  if (ours && use.opaque.is_object()) call.update(use.opaque);
  return call;
}

// `reasoning` is not sent back: no server needs it, and some refuse fields that they do not expect.
// `reasoning_details` may hold signatures over all that went before.
void AddReasoning(const Thinking& thinking, bool signatures_hold, Json& encoded) {
  if (StringMember(thinking.opaque, "field") == "reasoning_content") {
    encoded["reasoning_content"] = thinking.text;
  }
  if (const Json& details = Member(thinking.opaque, "reasoning_details");
      signatures_hold && !details.empty()) {
    encoded["reasoning_details"] = details;
  }
}

void AddAssistant(const Message& message, bool signatures_hold, Json& messages) {
  const bool ours = message.provider == kProvider;
  const std::string text = TextOf(message.content);
  Json encoded{{"role", "assistant"}, {"content", text.empty() ? Json() : Json(text)}};
  for (const Block& block : message.content) {
    if (const auto* use = std::get_if<ToolUse>(&block))
      encoded["tool_calls"].push_back(EncodeCall(*use, ours));
    if (const auto* thinking = std::get_if<Thinking>(&block); thinking && ours)
      AddReasoning(*thinking, signatures_hold, encoded);
  }
  if (!text.empty() || encoded.contains("tool_calls")) messages.push_back(std::move(encoded));
}

}  // namespace

Json RequestBody(const ModelRequest& request, const std::string& output_limit_field) {
  Json messages = Json::array();
  if (!request.system.empty())
    messages.push_back({{"role", "system"}, {"content", request.system}});
  for (std::size_t i = 0; i < request.messages.size(); ++i) {
    if (request.messages[i].role == Role::kUser) {
      AddUser(request.messages[i], messages);
    } else {
      AddAssistant(request.messages[i], i >= request.prefix_changed_at, messages);
    }
  }
  Json body{{"model", request.model},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}},
            {"messages", std::move(messages)}};
  for (const ToolDefinition& tool : request.tools) {
    body["tools"].push_back({{"type", "function"},
                             {"function",
                              {{"name", tool.name},
                               {"description", tool.description},
                               {"parameters", tool.input_schema}}}});
  }
  if (request.max_output_tokens) body[output_limit_field] = *request.max_output_tokens;
  if (request.effort) body["reasoning_effort"] = *request.effort;
  return body;
}

}  // namespace modrail::mods::openai
