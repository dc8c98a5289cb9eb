#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/anthropic/wire.hpp"
#include "mods/common/providers/images.hpp"

namespace modrail::mods::anthropic {
namespace {

constexpr std::int64_t kThinkingTokensMin = 1024;
constexpr int kSearchesMax = 5;

// Each Encode gives null for a block that must be left out.

Json Encode(const Text& text) {
  if (text.text.find_first_not_of(" \t\r\n") == std::string::npos) return nullptr;
  return {{"type", "text"}, {"text", text.text}};
}

Json Encode(const Image& image) {
  const std::string type = TrueMediaType(image);
  return {{"type", type == kPdfMediaType ? "document" : "image"},
          {"source", {{"type", "base64"}, {"media_type", type}, {"data", image.data}}}};
}

OrderedJson ServerToolFor(const SearchScope& scope) {
  OrderedJson tool{
      {"type", "web_search_20250305"}, {"name", "web_search"}, {"max_uses", kSearchesMax}};
  if (!scope.allowed_domains.empty()) tool["allowed_domains"] = scope.allowed_domains;
  if (!scope.blocked_domains.empty()) tool["blocked_domains"] = scope.blocked_domains;
  return tool;
}

// Another provider's ids may hold characters that this one refuses.
std::string EncodeId(const std::string& id) {
  return absl::StrReplaceAll(id, {{".", "_"}, {":", "_"}});
}

Json Encode(const ToolUse& use) {
  return {{"type", "tool_use"}, {"id", EncodeId(use.id)}, {"name", WireToolName(use.name)}};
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
Json EncodeContent(const Message& message, const WireTools& tools, bool signatures_hold) {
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
    if (const auto* use = std::get_if<ToolUse>(&block)) encoded["input"] = tools.InputOf(*use);
    content.push_back(std::move(encoded));
  }
  return content;
}

Json EncodeMessages(const ModelRequest& request, const WireTools& tools) {
  Json messages = Json::array();
  for (std::size_t i = 0; i < request.messages.size(); ++i) {
    const Message& message = request.messages[i];
    Json content = EncodeContent(message, tools, i >= request.prefix_changed_at);
    if (content.empty()) continue;
    messages.push_back({{"role", message.role == Role::kUser ? "user" : "assistant"},
                        {"content", std::move(content)}});
  }
  return messages;
}

// Thinking by budget cannot begin within a turn, that is between a call and the reply to its
// result.
bool MayThinkByBudget(const Json& messages) {
  bool began_with_thinking = true;
  for (auto message = messages.rbegin(); message != messages.rend(); ++message) {
    const Json& content = (*message)["content"];
    if ((*message)["role"] == "user") continue;
    if (StringMember(content.back(), "type") != "tool_use") break;
    began_with_thinking = StringMember(content.front(), "type").ends_with("thinking");
  }
  return began_with_thinking;
}

Result<void> SetEffort(const std::string& effort, const Dialect& dialect, Json& body) {
  static const std::map<std::string, std::int64_t> budgets{
      {"low", 2048}, {"medium", 8192}, {"high", 16'384}, {"xhigh", 24'576}, {"max", 63'000}};
  if (effort == "none") return Ok();
  if (!dialect.thinks_by_budget) {
    body["thinking"] = {{"type", "adaptive"}};
    // That level came with 4.7, and a mod that routes steps gives one effort to all models.
    static const RE2 of_4_6(R"(claude-[a-z]+-4[-.]6(\D|$))");
    const bool is_lacking =
        effort == "xhigh" && RE2::PartialMatch(StringMember(body, "model"), of_4_6);
    body["output_config"] = {{"effort", is_lacking ? "high" : effort}};
    return Ok();
  }
  if (!budgets.contains(effort)) {
    return Error{
        ErrorCode::kInvalidArgument,
        Concat("the effort must be none, low, medium, high, xhigh, max or default, not ", effort)};
  }
  // Thinking counts against the limit on output, and must leave room for the reply.
  const std::int64_t limit = body["max_tokens"];
  const std::int64_t budget =
      std::max(std::min(budgets.at(effort), limit - limit / 8), kThinkingTokensMin);
  if (budget >= limit) {
    return Error{ErrorCode::kInvalidArgument, Concat("with an effort, this model needs more than ",
                                                     kThinkingTokensMin, " output tokens")};
  }
  if (MayThinkByBudget(body["messages"]))
    body["thinking"] = {{"type", "enabled"}, {"budget_tokens", budget}};
  return Ok();
}

}  // namespace

Dialect DialectOf(const std::string& model) {
  static const RE2 before_4_6(R"(claude-(3|[a-z]+-4([-.][0-5])?($|[-@:][^\d]|[-@]\d{8})))");
  return {.thinks_by_budget = RE2::PartialMatch(model, before_4_6)};
}

Result<std::string> RequestBody(const ModelRequest& request, const WireTools& tools,
                                const Dialect& dialect, const Json& patch) {
  const Json& breakpoint = dialect.cache_breakpoint;
  Json body{{"model", request.model},
            {"max_tokens", request.max_output_tokens.value_or(dialect.default_output_tokens)},
            {"stream", true},
            {"messages", EncodeMessages(request, tools)}};
  // At the top level the breakpoint follows the conversation's end without changing any message.
  if (!breakpoint.is_null()) body["cache_control"] = breakpoint;
  if (Json system = Encode(Text{request.system}); !system.is_null()) {
    // This one is shared with the project's other sessions.
    if (!breakpoint.is_null()) system["cache_control"] = breakpoint;
    body["system"].push_back(std::move(system));
  }
  if (request.effort) {
    BOOST_OUTCOME_TRY(SetEffort(*request.effort, dialect, body));
  }
  OrderedJson listed;
  for (const WireTools::Fitted& tool : tools.fitted()) {
    listed.push_back(
        {{"description", tool.description}, {"input_schema", tool.schema}, {"name", tool.name}});
  }
  if (request.web_search) listed.push_back(ServerToolFor(*request.web_search));
  return BodyText(std::move(body), listed, patch);
}

}  // namespace modrail::mods::anthropic
