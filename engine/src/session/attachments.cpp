#include "engine/src/session/attachments.hpp"

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {

std::any WordingAtBottom(std::string_view event, const void* input) {
  if (event == PromptSectionText::kName)
    return PromptSectionText::Answer{static_cast<const PromptSectionText*>(input)->text};
  if (event == PromptAttachment::kName)
    return PromptAttachment::Answer{static_cast<const PromptAttachment*>(input)->text};
  if (event == ToolDescribe::kName) {
    const auto* tool = static_cast<const ToolDescribe*>(input);
    return ToolDescribe::Answer{tool->description, tool->is_deferred};
  }
  if (event != PromptContext::kName) return {};
  const auto* context = static_cast<const PromptContext*>(input);
  return PromptContext::Answer{context->blocks, context->instruction_files};
}

Task<> Attach(kernel::Scope scope, std::vector<std::string>& context) {
  if (!Rewords(Leg::Of(scope), PromptAttachment::kName)) co_return;
  for (std::size_t i = 0; i < context.size(); ++i) {
    const auto noted = WiringOf(scope).prompt.authors.extract(ShortDigest({context[i]}));
    const PromptNotes::Author author =
        noted ? noted.mapped() : PromptNotes::Author{std::string(kernel::kEngine)};
    const PromptAttachment::Answer answer =
        co_await AskForWording(scope.Extended(Concat("/attachment", i)),
                               PromptAttachment{context[i], author.mod, author.event});
    context[i] = answer.text.value_or("");
  }
  std::erase(context, "");
}

}  // namespace modrail::engine
