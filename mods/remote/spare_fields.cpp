#include "mods/remote/spare_fields.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/spelling.hpp"

namespace modrail::mods::remote {
namespace {

// `taken` has only fields that its event takes, since a refusal in any other would be dropped.
bool AnswerRefuses(const Json& taken) {
  return taken.contains("deny") || taken.contains("drop") || taken.contains("block") ||
         Member(taken, "decision") == "deny" || Member(taken, "allow") == false;
}

std::string AsWritten(const std::string& field) {
  return InCamelCase(Json{{field, true}}).begin().key();
}

// A script often answers with a copy of its event.
bool IsOfEvent(const Passage& passage, const std::string& field) {
  return passage.shown().contains(field) || passage.shown().contains(AsWritten(field));
}

bool SoundsLikeObjection(const std::string& field, const Json& value) {
  static const RE2 words(
      "(?i)den[yi]|block|refus|reject|forbid|veto|drop|cancel|abort|stop|halt|error|continu|"
      "decision|declin|prevent|allow|approv|permi|confirm|output|(^|_|should|must)ask");
  static const RE2 verdicts(R"((?i)(den[yi]|block|refus|reject|forbid|veto|ask)\w*)");
  static constexpr std::array<std::string_view, 5> kRefusals{"deny", "drop", "block", "halt",
                                                             "decision"};
  return RE2::PartialMatch(field, words) || NearMiss(field, kRefusals) || value == false ||
         (value.is_string() && RE2::FullMatch(value.get<std::string>(), verdicts));
}

// With `tool` it is a copy of a call, whose arguments would let the model answer for the guard.
// Without it, they must not excuse a field of the guard's that has the same name.
bool MayBeObjection(const Passage& passage, const std::string& field, const Json& value) {
  if (field == "tool") return true;
  const bool is_copied = !passage.shown().contains("tool") && IsOfEvent(passage, field);
  return !is_copied && SoundsLikeObjection(field, value);
}

void WarnOfSpareField(const Passage& passage, const std::string& field) {
  if (IsOfEvent(passage, field) || !passage.surroundings().warn) return;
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
  if (!event.gate) {
    // A changed prompt always takes effect at once.
    for (const char* key : {"breakPromptCache", "break_prompt_cache"}) answer.erase(key);
  }
  Json taken = answer;
  std::vector<std::string> spare;
  bool may_object = false;
  for (const auto& [field, value] : answer.items()) {
    if (std::ranges::count(event.answer_field_names, field) != 0) continue;
    taken.erase(field);
    spare.push_back(field);
    may_object = may_object || (event.gate && MayBeObjection(passage, field, value));
  }
  if (taken.empty() || (may_object && !AnswerRefuses(taken))) return answer;
  for (const std::string& field : spare) WarnOfSpareField(passage, field);
  return taken;
}

}  // namespace modrail::mods::remote
