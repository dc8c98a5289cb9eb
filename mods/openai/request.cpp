#include "mods/common/providers/images.hpp"
#include "mods/openai/responses.hpp"
#include "mods/openai/wire.hpp"

namespace modrail::mods::openai {
namespace {

Json ImagePart(const Image& image) {
  return {{"type", "image_url"},
          {"image_url", {{"url", "data:" + TrueMediaType(image) + ";base64," + image.data}}}};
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

Json EncodeCall(const ToolUse& use, const WireTools& tools, bool ours) {
  Json call{{"id", use.id},
            {"type", "function"},
            {"function",
             {{"name", WireToolName(use.name)}, {"arguments", DumpJson(tools.InputOf(use))}}}};
  if (ours && use.opaque.is_object()) call.update(use.opaque);
  call.erase(kItemKey);
  return call;
}

// Some models lose their way without their earlier reasoning, and some servers demand it.
// `reasoning_details` may hold signatures over all that went before.
void AddReasoning(const Thinking& thinking, const Dialect& dialect, bool signatures_hold,
                  Json& encoded) {
  const std::string& field = StringMember(thinking.opaque, "field");
  if (field == "reasoning_content" ||
      (field == "reasoning" && dialect.takes_reasoning_back && !thinking.text.empty() &&
       !thinking.opaque.contains("reasoning_details")))
    encoded[field] = thinking.text;
  if (const Json& details = Member(thinking.opaque, "reasoning_details");
      signatures_hold && !details.empty()) {
    encoded["reasoning_details"] = details;
  }
}

void AddAssistant(const Message& message, const WireTools& tools, const Dialect& dialect,
                  bool signatures_hold, Json& messages) {
  const bool ours = message.provider == kProvider;
  const std::string text = TextOf(message.content);
  Json encoded{{"role", "assistant"}, {"content", text.empty() ? Json() : Json(text)}};
  for (const Block& block : message.content) {
    if (const auto* use = std::get_if<ToolUse>(&block))
      encoded["tool_calls"].push_back(EncodeCall(*use, tools, ours));
    if (const auto* thinking = std::get_if<Thinking>(&block); thinking && ours)
      AddReasoning(*thinking, dialect, signatures_hold, encoded);
  }
  if (!text.empty() || encoded.contains("tool_calls")) messages.push_back(std::move(encoded));
}

}  // namespace

std::string RequestBody(const ModelRequest& request, const WireTools& tools, const Dialect& dialect,
                        const Json& patch) {
  Json messages = Json::array();
  if (!request.system.empty())
    messages.push_back({{"role", "system"}, {"content", request.system}});
  for (std::size_t i = 0; i < request.messages.size(); ++i) {
    if (request.messages[i].role == Role::kUser) {
      AddUser(request.messages[i], messages);
    } else {
      AddAssistant(request.messages[i], tools, dialect, i >= request.prefix_changed_at, messages);
    }
  }
  Json body{{"model", request.model},
            {"stream", true},
            {"stream_options", {{"include_usage", true}}},
            {"messages", std::move(messages)}};
  if (request.max_output_tokens) body[dialect.output_limit_field] = *request.max_output_tokens;
  if (request.effort || dialect.needs_reasoning_off)
    body["reasoning_effort"] = request.effort.value_or("none");
  OrderedJson listed;
  for (const WireTools::Fitted& tool : tools.fitted()) {
    listed.push_back(
        {{"function",
          {{"description", tool.description}, {"name", tool.name}, {"parameters", tool.schema}}},
         {"type", "function"}});
  }
  return BodyText(std::move(body), listed, patch);
}

}  // namespace modrail::mods::openai
