#include "mods/remote/spare_fields.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/mod.hpp"
#include "mods/common/members.hpp"
#include "mods/common/spelling.hpp"

namespace modrail::mods::remote {
namespace {

// `taken` has only fields that its event takes, since a refusal in any other would be dropped.
bool AnswerRefuses(const Json& taken) {
  return taken.contains("deny") || taken.contains("drop") || taken.contains("block") ||
         Member(taken, "decision") == "deny" || Member(taken, "allow") == false;
}

std::string InNoCase(const std::string& name) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"_", ""}}));
}

// A script often answers with a copy of its event.
bool IsOfEvent(const Json& shown, const std::string& field) {
  for (const auto& member : shown.items()) {
    if (InNoCase(member.key()) == InNoCase(field)) return true;
  }
  return false;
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
bool MayBeObjection(const Json& shown, const std::string& field, const Json& value) {
  if (field == "tool") return true;
  const bool is_copied = !shown.contains("tool") && IsOfEvent(shown, field);
  return !is_copied && SoundsLikeObjection(field, value);
}

}  // namespace

std::vector<std::string> DropSpareFields(const std::string& event, const Json& shown,
                                         Json& answer) {
  const EventDescription& described =
      *std::ranges::find(DescribeEvents(), event, &EventDescription::name);
  if (described.of_the_host || !answer.is_object()) return {};
  if (!described.gate) {
    // A changed prompt always takes effect at once.
    for (const char* key : {"breakPromptCache", "break_prompt_cache"}) answer.erase(key);
  }
  Json taken = answer;
  std::vector<std::string> spare;
  bool may_object = false;
  for (const auto& [field, value] : answer.items()) {
    if (std::ranges::count(described.answer_field_names, field) != 0) continue;
    taken.erase(field);
    if (!IsOfEvent(shown, field)) spare.push_back(field);
    may_object = may_object || (described.gate && MayBeObjection(shown, field, value));
  }
  if (taken.empty() || (may_object && !AnswerRefuses(taken))) return {};
  answer = std::move(taken);
  return spare;
}

}  // namespace modrail::mods::remote
