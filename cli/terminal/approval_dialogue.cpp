#include "cli/terminal/approval_dialogue.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "cli/terminal/call_question.hpp"
#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/offered_rules.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "rules/rule.hpp"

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

class Dialogue {
 public:
  explicit Dialogue(const mods::ApprovalQuestion& question)
      : question_(question),
        shown_(ShowQuestion(question, kBoundsOfQuestion)),
        offered_(OfferedRules(question)) {}

  std::string Opening() const { return Concat(shown_.text, Menu(), Prompt()); }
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
    const bool takes_path =
        !rules::WrittenPathKey(tool).empty() || !rules::ReadPathKey(tool).empty();
    std::string menu;
    const auto add = [&](const char* key, const std::string& meaning) {
      menu += Concat("    ", Styled(Style::kCyan, key), "  ", meaning, "\n");
    };
    add("y", "Yes.");
    add("n", "No. Add a reason for the model, as in: n use the staging server");
    if (question_.may_be_always)
      add("a", Concat("Always in this session, for this ", tool == "Bash" ? "command."
                                                           : takes_path   ? "file."
                                                                          : "tool."));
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
    choice.save = [project = question_.project, rules] {
      if (const auto saved = SaveRules(project, rules); !saved)
        return PrintWarning("the rule holds for this session alone: " + saved.error().message);
      PrintDiagnostic(Concat("  Saved ", RulesInWords(rules), " in ",
                             Printable(LocalSettingsOf(project).native()), ".\n"));
    };
    return choice;
  }

  const mods::ApprovalQuestion& question_;
  ShownPreview shown_;
  std::vector<std::string> offered_;
};

}  // namespace

Task<mods::ApprovalChoice> AskForApproval(const mods::ApprovalQuestion& question) {
  const Dialogue dialogue(question);
  for (std::string text = dialogue.Opening();;) {
    const std::optional<std::string> line = co_await AskOnTerminal(text);
    if (!line) co_return mods::ApprovalChoice();
    auto taken = dialogue.Take(ReadChoice(*line));
    if (auto* choice = std::get_if<mods::ApprovalChoice>(&taken)) co_return std::move(*choice);
    text = std::get<std::string>(taken) + dialogue.Prompt();
  }
}

}  // namespace modrail::cli
