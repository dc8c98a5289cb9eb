#include "cli/terminal/approval_dialogue.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "cli/terminal/call_question.hpp"
#include "cli/terminal/cells.hpp"
#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/offered_rules.hpp"
#include "cli/terminal/question_dialogue.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "rules/footprint.hpp"
#include "rules/tool_names.hpp"

namespace modrail::cli {
namespace {

constexpr PreviewBounds kBoundsOfQuestion{
    .lines_max = 30, .line_bytes_max = 300, .is_styled = true};

struct TypedChoice {
  char letter = 0;
  std::string rest;
};

TypedChoice ReadChoice(const std::string& line) {
  static const RE2 form(
      R"((?is)\s*(y|yes|n|no|a|always|p|prefix|s|save|d|diff)(?:[\s,:]+(.*?))?\s*)");
  std::string word;
  std::string rest;
  if (!RE2::FullMatch(ValidUtf8(line), form, &word, &rest)) return {};
  return {absl::ascii_tolower(word[0]), std::move(rest)};
}

std::string RulesInWords(const std::vector<std::string>& rules) {
  return Printable(absl::StrJoin(rules, " and "));
}

const char* SubjectOfAlways(const std::string& tool) {
  if (tool == "Bash") return "command in any folder";
  if (tool == "WebFetch") return "host";
  return rules::TakesPath(tool) ? "file" : "tool";
}

class Dialogue {
 public:
  Dialogue(const mods::ApprovalQuestion& question, std::vector<std::string>& saved)
      : question_(question),
        saved_(saved),
        shown_(ShowQuestion(question, kBoundsOfQuestion)),
        offered_(OfferedRules(question)) {}

  std::string Opening() const {
    const std::string text = shown_.text + Menu();
    // Blank lines can push the part of a command that matters out of sight.
    const bool fits = std::ssize(Wrap(text, Screen::Columns()).row_starts) <= Screen::Rows();
    const char* warning = "  This question is taller than the window. Scroll up for its start.";
    return Concat(text, fits ? "" : Styled(Style::kYellow, warning) + "\n", Prompt());
  }
  std::string Prompt() const { return Concat("  ", Styled(Style::kBold, "Allow?"), " "); }

  // The choice, or what to say before asking again.
  std::variant<mods::ApprovalChoice, std::string> Take(const TypedChoice& typed) const {
    if (typed.letter == 'n') return mods::ApprovalChoice{mods::Approval::kNo, typed.rest};
    if (typed.letter == 'p' || typed.letter == 's') return TakeRules(typed);
    // A yes with a condition is no yes.
    const char letter = typed.rest.empty() ? typed.letter : '\0';
    if (letter == 'y') return mods::ApprovalChoice{mods::Approval::kYes};
    if (letter == 'a' && question_.may_be_always)
      return mods::ApprovalChoice{mods::Approval::kAlways};
    return letter == 'd' ? ShowQuestion(question_, {.is_styled = true}).text : Menu();
  }

 private:
  std::string Menu() const {
    const std::string& tool = question_.request.tool;
    std::string menu;
    const auto add = [&](const char* key, const std::string& meaning) {
      menu += Concat("    ", Styled(Style::kCyan, key), "  ", meaning, "\n");
    };
    add("y", "Yes.");
    add("n", "No. Add a reason for the model, as in: n use the staging server");
    if (question_.may_be_always)
      add("a", Concat("Always in this session, for this ", SubjectOfAlways(tool), "."));
    const bool takes_prefix =
        !offered_.empty() || (tool == "Bash" && question_.is_allowed_with({"Bash"}));
    if (!offered_.empty()) {
      add("p", Concat("Always in this session, for ", RulesInWords(offered_), ". Or give a ",
                      tool == "Bash" ? "prefix: p WORDS" : "rule: p RULE"));
    } else if (takes_prefix) {
      add("p", "Always in this session, for commands that start with the words you add: p WORDS");
    }
    if (takes_prefix) add("s", "As p, and save that in .claude/settings.local.json.");
    if (shown_.is_cut) add("d", "Show all of the diff.");
    return menu;
  }

  std::variant<mods::ApprovalChoice, std::string> TakeRules(const TypedChoice& typed) const {
    std::vector<std::string> rules = offered_;
    if (!typed.rest.empty()) rules = {RuleMeantBy(typed.rest, question_.request.tool)};
    if (rules.empty())
      return "  No rule is offered for this call. To give your own, write it after the letter.\n";
    if (!question_.is_allowed_with(rules))
      return Concat("  With ", RulesInWords(rules), " this call would still be asked about.\n");
    mods::ApprovalChoice choice{.approval = mods::Approval::kYes, .rules = rules};
    if (typed.letter == 'p') return choice;
    choice.settings_file = LocalSettingsOf(question_.project);
    choice.save = [project = question_.project, rules, &saved = saved_] {
      if (const auto written = SaveRules(project, rules); !written)
        return PrintWarning("the rule holds for this session alone: " + written.error().message);
      saved.insert(saved.end(), rules.begin(), rules.end());
      PrintDiagnostic(Concat("  Saved ", RulesInWords(rules), " in ",
                             Printable(LocalSettingsOf(project).native()), ".\n"));
    };
    return choice;
  }

  const mods::ApprovalQuestion& question_;
  std::vector<std::string>& saved_;
  ShownPreview shown_;
  std::vector<std::string> offered_;
};

}  // namespace

Task<mods::ApprovalChoice> AskForApproval(const mods::ApprovalQuestion& question,
                                          std::vector<std::string>& saved) {
  // A mod's own tool of either name is asked about as any other.
  if (!question.may_be_always && question.request.tool == rules::kQuestionTool)
    co_return co_await AskQuestions(question);
  if (!question.may_be_always && question.request.tool == rules::kExitPlanTool)
    co_return co_await AskAboutPlan(question);
  const Dialogue dialogue(question, saved);
  for (std::string text = dialogue.Opening();;) {
    const std::optional<std::string> line = co_await AskOnTerminal(text);
    if (!line) co_return mods::ApprovalChoice();
    auto taken = dialogue.Take(ReadChoice(*line));
    if (auto* choice = std::get_if<mods::ApprovalChoice>(&taken)) co_return std::move(*choice);
    text = std::get<std::string>(taken) + dialogue.Prompt();
  }
}

}  // namespace modrail::cli
