#include <algorithm>
#include <map>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/prompt_events.hpp"

namespace modrail {
namespace {

SectionLabel LabelOfPlainText(const std::string& text) {
  const std::string digest = ShortDigest({text});
  return {digest, "text:" + digest};
}

}  // namespace

std::string RenderInstructions(const std::vector<InstructionFile>& files,
                               const std::filesystem::path& root) {
  std::string text;
  for (const InstructionFile& file : files) {
    const bool is_projects = file.kind == "project" || file.kind == "local";
    const std::string owner = is_projects              ? "project"
                              : file.kind == "managed" ? "administrator"
                                                       : file.kind;
    const std::string name =
        is_projects ? std::filesystem::path(file.path).lexically_proximate(root).string()
                    : file.path;
    text += Concat(text.empty() ? "" : "\n\n", "The ", owner, "'s instructions, from ", name,
                   ":\n\n", file.content);
  }
  return text;
}

std::vector<PromptSection> PromptCompose::Answer::Named() const {
  // Of two sections with one text, the first has the first label.
  std::multimap<std::string, SectionLabel> unused;
  for (const SectionLabel& label : labels) unused.emplace(label.digest, label);
  std::vector<PromptSection> named;
  for (const std::string& text : sections) {
    SectionLabel label = LabelOfPlainText(text);
    if (const auto found = unused.lower_bound(label.digest);
        found != unused.end() && found->first == label.digest)
      label = std::move(unused.extract(found).mapped());
    named.push_back({std::move(label.id), text, label.scope});
  }
  return named;
}

PromptCompose::Answer PromptCompose::Answer::From(const std::vector<PromptSection>& named) {
  Answer answer;
  for (const PromptSection& section : named) {
    answer.sections.push_back(section.text);
    const SectionLabel plain = LabelOfPlainText(section.text);
    if (!section.id.empty() && section.id != plain.id)
      answer.labels.push_back({plain.digest, section.id, section.scope});
  }
  return answer;
}

void PromptCompose::Answer::Set(PromptSection section) {
  std::vector<PromptSection> named = Named();
  const auto found = std::ranges::find(named, section.id, &PromptSection::id);
  (found == named.end() ? named.emplace_back() : *found) = std::move(section);
  *this = From(named);
}

}  // namespace modrail
