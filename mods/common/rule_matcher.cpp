#include "mods/common/rule_matcher.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/mods/shell.hpp"
#include "mods/common/spelling.hpp"
#include "mods/common/workplace.hpp"
#include "platform/variables.hpp"
#include "rules/policy.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods {
namespace {

Result<rules::Rule> ParseSelectingRule(const std::string& text, const std::filesystem::path& root) {
  const auto bad = [&](const std::string& problem) {
    return Error{ErrorCode::kMiswired,
                 Concat("the rule \"", Abbreviate(text, 200), "\" ", problem)};
  };
  const std::filesystem::path home = ProcessVariable("HOME");
  auto rule = rules::Rule::Parse(text, rules::Stance::kSelects,
                                 {root, root, home.empty() ? root : home}, "a matcher");
  if (!rule) return bad(rule.error().message);
  const std::string& tool = rule.value().tool();
  if (const auto meant = MisspeltTool(tool)) return bad("names no tool; write " + *meant);
  if (rule.value().has_idle_specifier())
    return bad(Concat("never matches; write ", tool, " or ", tool, "(parameter:value)"));
  return rule;
}

// The tools that the rule takes, as a regular expression.
std::string ToolsPatternOf(const rules::Rule& rule) {
  std::string name = RE2::QuoteMeta(rule.tool());
  RE2::GlobalReplace(&name, R"(\\\*)", ".*");
  if (rules::Concerns(rule, rule.tool() + "__any")) name += "(__.*)?";
  // It may be the fitted form of a longer name, which keeps no more than its start.
  if (rule.tool().size() == rules::kFittedNameLengthMax) name = ".{64,}|" + name;
  std::set<std::string> names{name};
  for (const std::string& other :
       {rules::FittedName(rule.tool()), {"Write"}, {"MultiEdit"}, {"NotebookEdit"}}) {
    if (other != rule.tool() && rules::Concerns(rule, other)) names.insert(other);
  }
  return absl::StrJoin(names, "|");
}

}  // namespace

Result<RuleMatcher> RuleMatcher::Parse(const std::vector<std::string>& texts,
                                       const std::filesystem::path& root) {
  if (texts.empty()) return Error{ErrorCode::kMiswired, "an empty list of rules never matches"};
  RuleMatcher matcher;
  for (const std::string& text : texts) {
    BOOST_OUTCOME_TRY(matcher.rules_.emplace_back(), ParseSelectingRule(text, root));
  }
  return matcher;
}

bool RuleMatcher::TakesTool(const std::string& tool) const {
  return std::ranges::any_of(rules_,
                             [&](const rules::Rule& rule) { return rules::Concerns(rule, tool); });
}

FieldTest RuleMatcher::ToolTest() const {
  std::set<std::string> patterns;
  for (const rules::Rule& rule : rules_) patterns.insert(ToolsPatternOf(rule));
  return {"tool", Regex(Concat("^(", absl::StrJoin(patterns, "|"), ")$"))};
}

bool RuleMatcher::Selects(const Json& fields, const std::filesystem::path& cwd,
                          const SessionInfo& session) const {
  const std::string& tool = StringMember(fields, "tool");
  const environments::Layout& layout = Workplace::Of(session)->layout;
  const bool has_moved = !layout.root.empty() && layout.kind != environments::kLocal;
  const auto selects = [&](const rules::Rule& rule) {
    return rules::Selects(rule, tool, Member(fields, "input"), cwd, rule.anchors().home,
                          rules::FileView(rules::PathFacts()));
  };
  return std::ranges::any_of(rules_, [&](const rules::Rule& rule) {
    if (selects(rule)) return true;
    if (!has_moved || !rules::MaySelectByPaths(rule, tool)) return false;
    return selects(rule.MovedTo(layout.root,
                                layout.home.empty() ? rule.anchors().home.native() : layout.home));
  });
}

Matcher MatchRules(const Registrar& on, const std::vector<std::string>& rules) {
  const Result<RuleMatcher> parsed = RuleMatcher::Parse(rules, on.session().root);
  if (!parsed) throw std::invalid_argument(parsed.error().message);
  const auto selects = [matcher = parsed.value(), &session = on.session()](const Json& fields) {
    return matcher.Selects(fields, StringMember(fields, "cwd"), session);
  };
  return {parsed.value().ToolTest(),
          FieldTest::Over({"tool", "input"}, absl::StrJoin(rules, " or "), selects)};
}

}  // namespace modrail::mods
