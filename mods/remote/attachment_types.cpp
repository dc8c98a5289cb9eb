#include "mods/remote/attachment_types.hpp"

#include <map>

#include "modrail/mod.hpp"

namespace modrail::mods::remote {
namespace {

constexpr const char* kContextOfHook = "hook_additional_context";
constexpr const char* kMentionedFile = "file";
constexpr const char* kInvokedSkills = "invoked_skills";
constexpr const char* kSkillListing = "skill_listing";

const std::map<std::string_view, const char*>& AttachmentsByAuthor() {
  static const std::map<std::string_view, const char*> types{
      {"engine", "context_sections"},     {"builtin-instructions", "nested_memory"},
      {"builtin-lsp", "diagnostics"},     {"mcp", "mcp_instructions_delta"},
      {"memory", "relevant_memories"},    {"builtin-plan-mode", "plan_mode"},
      {"builtin-todos", "todo_reminder"}, {"plans", "todo_reminder"},
      {"workspace", "environment"}};
  return types;
}

}  // namespace

std::string TypeOfAttachment(const std::string& author, const std::string& event) {
  if (AttachmentsByAuthor().contains(author)) return AttachmentsByAuthor().at(author);
  if (author != "commands") return kContextOfHook;
  if (event == PromptSubmit::kName) return kMentionedFile;
  return event == SessionStart::kName ? kInvokedSkills : kSkillListing;
}

std::vector<std::string> TypesOfAttachments() {
  std::vector<std::string> types{kContextOfHook, kMentionedFile, kInvokedSkills, kSkillListing};
  for (const auto& [author, type] : AttachmentsByAuthor()) types.emplace_back(type);
  return types;
}

}  // namespace modrail::mods::remote
