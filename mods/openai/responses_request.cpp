#include <algorithm>

#include "mods/common/providers/images.hpp"
#include "mods/openai/responses.hpp"

namespace modrail::mods::openai {
namespace {

constexpr std::int64_t kOutputTokensMin = 16;  // It refuses a lower limit.

Json InputPart(const Text& text) { return {{"type", "input_text"}, {"text", text.text}}; }

Json InputPart(const Image& image) {
  if (TrueMediaType(image) == kPdfMediaType) {
    return {{"type", "input_file"},
            {"filename", "document.pdf"},
            {"file_data", "data:application/pdf;base64," + image.data}};
  }
  return {{"type", "input_image"},
          {"detail", "auto"},
          {"image_url", "data:" + TrueMediaType(image) + ";base64," + image.data}};
}

// It has no flag for an error.
Json CallOutput(const ToolReply& reply) {
  const std::string text = (reply.is_error ? "Error: " : "") + ToolResult{reply.content}.text();
  Json parts = Json::array();
  for (const Content& part : reply.content) {
    if (const auto* image = std::get_if<Image>(&part)) parts.push_back(InputPart(*image));
  }
  if (!parts.empty() && !text.empty()) parts.insert(parts.begin(), InputPart(Text{text}));
  return {{"type", "function_call_output"},
          {"call_id", WireName(reply.tool_use_id, "_-")},
          {"output", parts.empty() ? Json(text) : std::move(parts)}};
}

void AddUserItems(const Message& message, Json& input) {
  Json parts = Json::array();
  for (const Block& block : message.content) {
    if (const auto* reply = std::get_if<ToolReply>(&block)) input.push_back(CallOutput(*reply));
    if (const auto* text = std::get_if<Text>(&block)) parts.push_back(InputPart(*text));
    if (const auto* image = std::get_if<Image>(&block)) parts.push_back(InputPart(*image));
  }
  if (!parts.empty())
    input.push_back({{"type", "message"}, {"role", "user"}, {"content", std::move(parts)}});
}

// Null unless the block came through this API.
const Json& ItemOf(const Block& block) {
  static const Json none;
  return std::visit(
      [](const auto& each) -> const Json& {
        if constexpr (requires { each.opaque; }) return Member(each.opaque, kItemKey);
        return none;
      },
      block);
}

// Null if the block is neither text nor a call. An id ties an item to the reasoning before it, and
// is refused without that.
Json SpokenItem(const Block& block, const WireTools& tools, bool with_id) {
  const Json& kept = ItemOf(block);
  with_id = with_id && kept.contains("id");
  Json item;
  if (const auto* use = std::get_if<ToolUse>(&block)) {
    item = {{"type", "function_call"},
            {"call_id", WireName(use->id, "_-")},
            {"name", WireToolName(use->name)},
            {"arguments", DumpJson(tools.InputOf(*use))}};
  } else if (const auto* text = std::get_if<Text>(&block); text != nullptr && !text->text.empty()) {
    item = {{"type", "message"}, {"role", "assistant"}, {"content", text->text}};
    if (kept.contains("phase")) item["phase"] = kept["phase"];
    if (with_id) {
      item["status"] = "completed";
      item["content"] = Json::array(
          {{{"type", "output_text"}, {"text", text->text}, {"annotations", Json::array()}}});
    }
  }
  if (with_id && !item.is_null()) item["id"] = kept["id"];
  return item;
}

// Reasoning is refused without its content, and without the item that followed it.
void AddAssistantItems(const Message& message, const WireTools& tools, bool with_reasoning,
                       Json& input) {
  std::vector<Json> reasoning;
  bool has_reasoned = false;
  for (const Block& block : message.content) {
    if (with_reasoning && ItemOf(block).contains("encrypted_content"))
      reasoning.push_back(ItemOf(block));
    Json item = SpokenItem(block, tools, has_reasoned || !reasoning.empty());
    if (item.is_null()) continue;
    if (item.contains("id")) {
      has_reasoned = true;
      std::ranges::move(reasoning, std::back_inserter(input));
    }
    reasoning.clear();
    input.push_back(std::move(item));
  }
}

Json InputItems(const ModelRequest& request, const WireTools& tools, const Dialect& dialect) {
  Json input = Json::array();
  for (std::size_t i = 0; i < request.messages.size(); ++i) {
    const Message& message = request.messages[i];
    if (message.role == Role::kUser) {
      AddUserItems(message, input);
    } else {
      AddAssistantItems(message, tools,
                        dialect.encrypts_reasoning && message.provider == kProvider &&
                            i >= request.prefix_changed_at,
                        input);
    }
  }
  return input;
}

OrderedJson HostedToolFor(const SearchScope& scope) {
  OrderedJson tool{{"type", "web_search"}};
  if (!scope.allowed_domains.empty()) tool["filters"]["allowed_domains"] = scope.allowed_domains;
  if (!scope.blocked_domains.empty()) tool["filters"]["blocked_domains"] = scope.blocked_domains;
  return tool;
}

}  // namespace

std::string ResponsesBody(const ModelRequest& request, const WireTools& tools,
                          const Dialect& dialect, const Json& patch) {
  Json body{{"model", request.model},
            {"stream", true},
            {"store", false},
            {"input", InputItems(request, tools, dialect)}};
  if (!request.system.empty()) body["instructions"] = request.system;
  if (dialect.encrypts_reasoning) body["include"] = Json::array({"reasoning.encrypted_content"});
  if (request.max_output_tokens)
    body["max_output_tokens"] = std::max(*request.max_output_tokens, kOutputTokensMin);
  if (request.effort) body["reasoning"]["effort"] = *request.effort;
  if (request.effort && dialect.summarizes_reasoning) body["reasoning"]["summary"] = "auto";
  OrderedJson listed;
  for (const WireTools::Fitted& tool : tools.fitted()) {
    // A strict schema would make every optional argument a required one.
    listed.push_back({{"type", "function"},
                      {"name", tool.name},
                      {"description", tool.description},
                      {"parameters", tool.schema},
                      {"strict", false}});
  }
  if (request.web_search) {
    listed.push_back(HostedToolFor(*request.web_search));
    body["include"].push_back("web_search_call.action.sources");
  }
  return BodyText(std::move(body), listed, patch);
}

std::optional<bool> CameByResponses(std::span<const Message> messages) {
  const auto latest = std::find_if(messages.rbegin(), messages.rend(),
                                   [](const Message& each) { return each.provider == kProvider; });
  if (latest == messages.rend()) return std::nullopt;
  return std::ranges::any_of(latest->content,
                             [](const Block& block) { return !ItemOf(block).is_null(); });
}

}  // namespace modrail::mods::openai
