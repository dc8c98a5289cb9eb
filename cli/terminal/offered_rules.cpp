#include "cli/terminal/offered_rules.hpp"

#include <re2/re2.h>

#include "cli/settings_text.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/configuration.hpp"
#include "platform/files.hpp"
#include "rules/footprint.hpp"
#include "rules/programs.hpp"
#include "rules/rule.hpp"
#include "rules/shell/wrappers.hpp"
#include "views/hazards.hpp"
#include "views/narrow_rules.hpp"
#include "views/runners.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kOfferedRulesMax = 5;

// A program with its subcommand, an interpreter with its script, or a tool of the build alone.
// There is none for any other, since `git *` and `curl *` would allow nearly everything.
std::optional<std::string> PrefixRuleFor(const shell::SimpleCommand& command) {
  static const RE2 script(
      R"(^((?:python[\d.]*|node|ruby|php|(?:ba)?sh) (?:-m (?:pytest|unittest)|\w[\w./-]*\.\w+)) )");
  static const RE2 alone(
      R"(^(\./[\w./-]+|pytest|ninja|ctest|tsc|eslint|prettier|jest|vitest|mypy|touch|mkdir) )");
  static const RE2 with_subcommand(
      R"(^([\w-]+ (?:(?:run|compose|pr|issue|stash|mod) )?[a-z][\w:-]*) )");
  const shell::Words words = shell::WithoutPlainWrappers(command.words);
  if (words.empty() || MayDestroy(words)) return std::nullopt;
  std::string text;
  for (const shell::Word& word : words) text += word.raw + " ";
  std::string prefix;
  const bool has_prefix = RE2::PartialMatch(text, script, &prefix) ||
                          (!MayRunGivenCode(words, command.is_fed) &&
                           (RE2::PartialMatch(text, alone, &prefix) ||
                            RE2::PartialMatch(text, with_subcommand, &prefix)));
  return has_prefix ? std::optional(Concat("Bash(", prefix, " *)")) : std::nullopt;
}

// The file's own folder if it is in the project, and else the file.
std::optional<std::string> FolderRuleFor(const rules::Access& access,
                                         const mods::ApprovalQuestion& question) {
  const auto texts = NarrowRulesForPath(access, question.root, question.home);
  if (texts.empty()) return std::nullopt;
  return texts[std::min<std::size_t>(1, texts.size() - 1)];
}

std::vector<std::string> RulesForEachPart(const mods::ApprovalQuestion& question) {
  const PermissionRequest& call = question.request;
  if (call.tool != "Bash" && !rules::TakesPath(call.tool))
    return NarrowRulesForTool(call.tool, call.input);
  const rules::Footprint footprint = rules::FootprintOf(
      call.tool, call.input, question.cwd, question.home, rules::FileView(rules::PathFacts()));
  std::vector<std::string> texts;
  const auto add = [&](const std::optional<std::string>& text) {
    if (text && std::ranges::count(texts, *text) == 0 && texts.size() < 2 * kOfferedRulesMax)
      texts.push_back(*text);
  };
  for (const shell::SimpleCommand& command : footprint.text->script.commands)
    add(PrefixRuleFor(command));
  for (const rules::Access& access : footprint.accesses) {
    if (access.own) add(FolderRuleFor(access, question));
  }
  return texts;
}

Result<void> AddAllowRule(JsonText& text, const std::string& rule) {
  if (!text.value().contains("permissions"))
    text.Append({}, "permissions", nlohmann::ordered_json::object());
  if (!text.value()["permissions"].is_object())
    return Error{ErrorCode::kInvalidArgument, "permissions must be an object"};
  if (!text.value()["permissions"].contains("allow"))
    text.Append({"permissions"}, "allow", nlohmann::ordered_json::array());
  const Json present = text.value()["permissions"]["allow"];
  if (!present.is_array())
    return Error{ErrorCode::kInvalidArgument, "permissions.allow must be a list"};
  if (std::count(present.begin(), present.end(), rule) == 0)
    text.Append({"permissions", "allow"}, "", rule);
  return Ok();
}

}  // namespace

std::vector<std::string> OfferedRules(const mods::ApprovalQuestion& question) {
  std::vector<std::string> texts = RulesForEachPart(question);
  if (texts.empty() || !question.is_allowed_with(texts)) return {};
  for (auto index = std::ssize(texts) - 1; index >= 0 && texts.size() > 1; --index) {
    std::vector<std::string> fewer = texts;
    fewer.erase(fewer.begin() + index);
    if (question.is_allowed_with(fewer)) texts = std::move(fewer);
  }
  return texts.size() <= kOfferedRulesMax ? texts : std::vector<std::string>();
}

std::string RuleMeantBy(const std::string& typed, const std::string& tool) {
  static const RE2 rule(R"([A-Z]\w*\(.*\))");
  if (tool != "Bash" || RE2::FullMatch(typed, rule)) return typed;
  return Concat("Bash(", typed, typed.ends_with('*') ? ")" : " *)");
}

std::filesystem::path LocalSettingsOf(const std::filesystem::path& project) {
  return project / ".claude/settings.local.json";
}

Result<void> SaveRules(const std::filesystem::path& project,
                       const std::vector<std::string>& rules) {
  const std::filesystem::path file = LocalSettingsOf(project);
  BOOST_OUTCOME_TRY(JsonText text, ReadSettingsToEdit(file));
  const std::string as_read = text.text();
  for (const std::string& rule : rules) {
    BOOST_OUTCOME_TRY(AddAllowRule(text, rule));
    if (const auto mark = mods::Places::FromEnvironment().MarkOfSavedRule(project, rule);
        !mark.empty()) {
      BOOST_OUTCOME_TRY(ReplaceFile(mark, "", {}));
    }
  }
  return text.Save(file, as_read);
}

}  // namespace modrail::cli
