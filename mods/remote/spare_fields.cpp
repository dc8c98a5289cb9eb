#include "mods/remote/spare_fields.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::remote {
namespace {

bool AnswerRefuses(const Json& answer) {
  return answer.contains("deny") || answer.contains("drop") || answer.contains("block") ||
         Member(answer, "decision") == "deny" || Member(answer, "allow") == false;
}

std::string AsWritten(const std::string& field) {
  return InCamelCase(Json{{field, true}}).begin().key();
}

// A script often answers with a copy of its event.
bool IsOfEvent(const Passage& passage, const std::string& field) {
  return passage.shown().contains(field) || passage.shown().contains(AsWritten(field));
}

// With `tool` it is a copy of a call, whose arguments would let the model answer for the guard.
bool MayBeObjection(const Passage& passage, const std::string& field) {
  static const RE2 words(
      "den[yi]|block|refus|reject|forbid|veto|drop|cancel|abort|stop|halt|error|continu|decision|"
      "allow|approv|permi|confirm|output|(^|_)ask");
  return field == "tool" || (!IsOfEvent(passage, field) && RE2::PartialMatch(field, words));
}

// A changed prompt always takes effect at once.
void WarnOfSpareField(const Passage& passage, const std::string& field) {
  if (field == "break_prompt_cache" || IsOfEvent(passage, field) || !passage.surroundings().warn)
    return;
  passage.surroundings().warn(Concat(passage.name(), " takes no \"",
                                     Abbreviate(AsWritten(field), 100),
                                     "\" in an answer in modrail, so it is ignored"));
}

}  // namespace

Json WithoutSpareFields(const Passage& passage, Json answer) {
  if (passage.surroundings().host == nullptr || !answer.is_object()) return answer;
  const EventDescription& event =
      *std::ranges::find(DescribeEvents(), passage.event().name, &EventDescription::name);
  if (event.of_the_host) return answer;
  std::vector<std::string> spare;
  for (const auto& [field, value] : answer.items()) {
    if (std::ranges::count(event.answer_field_names, field) == 0) spare.push_back(field);
  }
  const auto may_object = [&](const std::string& field) { return MayBeObjection(passage, field); };
  if (spare.size() == answer.size() ||
      (event.gate && !AnswerRefuses(answer) && std::ranges::any_of(spare, may_object)))
    return answer;
  for (const std::string& field : spare) {
    WarnOfSpareField(passage, field);
    answer.erase(field);
  }
  return answer;
}

}  // namespace modrail::mods::remote
