#include "mods/common/claude/mcp.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/process.hpp"

namespace modrail::mods {
namespace {

// What reaches the model is bounded by the context's budget.
constexpr std::size_t kResultTextBytesMax = 4'000'000;
constexpr std::size_t kImageBase64BytesMax = 5'000'000;

Content ContentOf(const Json& item) {
  static const RE2 shown_image("image/(png|jpeg|gif|webp)");
  if (item.is_string()) return Text{item};
  const std::string& type = StringMember(item, "type");
  const Json& resource = type == "resource" ? Member(item, "resource") : item;
  const std::string& media_type = StringMember(resource, "mimeType");
  const std::string& data = StringMember(resource, type == "resource" ? "blob" : "data");
  if (Member(resource, "text").is_string()) return Text{resource["text"]};
  if (RE2::FullMatch(media_type, shown_image) && !data.empty() &&
      data.size() <= kImageBase64BytesMax)
    return Image{media_type, data};
  if (type == "resource_link")
    return Text{
        Concat("[Resource ", StringMember(item, "name"), ": ", StringMember(item, "uri"), "]")};
  return Text{
      Concat("[Left out: ", type, " ", media_type, " ", StringMember(resource, "uri"), "]")};
}

// Most servers give the same value twice: as text, and as itself or as an object's only member.
bool RepeatsContent(const Json& structured, const Json& content) {
  const Json& inner =
      structured.is_object() && structured.size() == 1 ? structured.front() : structured;
  return inner == content || std::ranges::any_of(content, [&](const Json& item) {
           const auto parsed = ParseJson(StringMember(item, "text"));
           return (inner.is_string() && Member(item, "text") == inner) ||
                  (parsed && (parsed.value() == structured || parsed.value() == inner));
         });
}

}  // namespace

void ReplaceText(ToolResult& result, std::string text) {
  std::erase_if(result.content,
                [](const Content& part) { return std::holds_alternative<Text>(part); });
  result.content.insert(result.content.begin(), Text{std::move(text)});
}

ToolResult ResultOfMcpCall(const Json& answer) {
  ToolResult result{.is_error = Member(answer, "isError") == true};
  const Json& given = Member(answer, "content");
  const Json content = given.is_object() ? Json::array({given}) : given;
  for (const Json& item : content) result.content.push_back(ContentOf(item));
  const Json& structured = Member(answer, "structuredContent");
  if (!structured.is_null() && (content.empty() || !RepeatsContent(structured, content)))
    result.content.emplace_back(Text{DumpJson(structured)});
  if (const std::string text = result.text(); text.size() > kResultTextBytesMax) {
    BoundedText bounded(kResultTextBytesMax);
    bounded.Append(text);
    ReplaceText(result, bounded.Text());
  }
  result.structured = structured.is_null() ? content : structured;
  return result;
}

}  // namespace modrail::mods
