#include "environments/files/text_after_call.hpp"

#include "environments/files/text_edit.hpp"

namespace modrail::environments {

std::optional<TextAfter> TextAfterCall(const std::string& tool, const Json& input,
                                       const std::string& before, std::size_t bytes_max) {
  if (tool == "Write") return TextAfter{InStyleOf(before, StringMember(input, "content"))};
  const std::string& old_text = StringMember(input, "old_string");
  if (old_text.empty()) return std::nullopt;
  auto replaced = ReplaceText(before, old_text, StringMember(input, "new_string"), bytes_max);
  const bool fits =
      replaced.count == 1 || (replaced.count > 1 && Member(input, "replace_all") == true);
  if (!fits || replaced.content.size() > bytes_max) return std::nullopt;
  return TextAfter{std::move(replaced.content), replaced.count};
}

}  // namespace modrail::environments
