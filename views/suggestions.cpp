#include "views/suggestions.hpp"

#include "modrail/base/text.hpp"
#include "rules/footprint.hpp"
#include "rules/path_judge.hpp"
#include "rules/tool_names.hpp"
#include "views/narrow_rules.hpp"
#include "views/refused_commands.hpp"

namespace modrail {
namespace {

// The rules of which any would cover one part of a call, the narrowest first.
using RuleChoice = std::vector<std::string>;

// Calls that are alike, and that would be asked about.
struct OpenQuestion {
  std::int64_t count = 0;
  std::vector<RuleChoice> needs;  // Empty if no narrow rules would do.
};

// Another agent's questions are not recorded, and it asks about none of its other tools.
bool MayHaveAsked(const LoggedCall& call) {
  if (call.is_doubted || rules::AsksThePerson(call.tool)) return false;
  if (call.source == LoggedCall::Source::kRun) return call.was_asked_about;
  return call.tool == "Bash" || rules::TakesPath(call.tool) || rules::UsesTheWeb(call.tool) ||
         call.tool.starts_with("mcp__");
}

// The same for calls that the rules cannot tell apart, as far as that is cheap to see.
std::string LikenessOf(const LoggedCall& call) {
  Json input = call.input;
  for (const char* key : {"content", "old_string", "new_string", "edits", "new_source"}) {
    if (rules::TakesPath(call.tool) && input.is_object()) input.erase(key);
  }
  return DumpJson({call.project, call.cwd, call.tool, std::move(input)});
}

// Today's rules in one project, in the default mode.
class ProjectRules {
 public:
  ProjectRules(const std::string& root, const SuggestionOptions& options) {
    const rules::Policy& current = options.current.policy();
    policy_ = current.MovedTo(root, current.home);
    policy_.mode = rules::Mode::kDefault;
    const auto own = options.configuration_of(root);
    if (!own) return;
    const auto add = [](auto& to, const auto& more) {
      to.insert(to.end(), more.begin(), more.end());
    };
    add(policy_.allow, own->policy().allow);
    add(policy_.ask, own->policy().ask);
    add(policy_.deny, own->policy().deny);
    add(policy_.additional_directories, own->policy().additional_directories);
  }

  const rules::Policy& policy() const { return policy_; }

  Result<rules::Rule> Parse(const std::string& text, rules::Stance stance) const {
    return rules::Rule::Restore(text, stance, {policy_.root, policy_.root, policy_.home}, "");
  }

  rules::Footprint FootprintOf(const LoggedCall& call) const {
    return rules::FootprintOf(call.tool, call.input, FolderOf(call), policy_.home,
                              rules::FileView::Direct());
  }

  Decision Judge(const LoggedCall& call, std::span<const RuleChoice> needs = {}) {
    const auto known = std::ssize(policy_.allow);
    for (const RuleChoice& need : needs) {
      if (auto rule = Parse(need.front(), rules::Stance::kPermits))
        policy_.allow.push_back(std::move(rule).value());
    }
    const bool only_reads = !rules::ReadPathKey(call.tool).empty();
    const rules::Ruling ruling =
        policy_.Judge({call.tool, call.tool_use_id, call.input, only_reads, FolderOf(call)});
    policy_.allow.erase(policy_.allow.begin() + known, policy_.allow.end());
    return ruling.answer.decision;
  }

  // The fewest parts of a call that need a rule before it is allowed.
  std::vector<RuleChoice> NeedsOf(const LoggedCall& call) {
    std::vector<RuleChoice> needs = ChoicesFor(call);
    std::erase_if(needs, [](const RuleChoice& choice) { return choice.empty(); });
    std::ranges::sort(needs);
    needs.erase(std::ranges::unique(needs).begin(), needs.end());
    constexpr std::size_t kNeedsMax = 16;  // Each costs a judgement.
    if (needs.empty() || needs.size() > kNeedsMax || Judge(call, needs) != Decision::kAllow)
      return {};
    for (auto i = std::ssize(needs) - 1; i >= 0 && needs.size() > 1; --i) {
      std::vector<RuleChoice> fewer = needs;
      fewer.erase(fewer.begin() + i);
      if (Judge(call, fewer) == Decision::kAllow) needs = std::move(fewer);
    }
    return needs;
  }

 private:
  std::string FolderOf(const LoggedCall& call) const {
    return call.cwd.starts_with('/') ? call.cwd : policy_.root.native();
  }

  std::vector<RuleChoice> ChoicesFor(const LoggedCall& call) const {
    if (call.tool != "Bash" && !rules::TakesPath(call.tool))
      return {NarrowRulesForTool(call.tool, call.input)};
    const rules::Footprint footprint = FootprintOf(call);
    std::vector<RuleChoice> choices;
    for (const shell::SimpleCommand& command : footprint.text->script.commands)
      choices.push_back(NarrowRulesForCommand(command, policy_.root));
    for (const rules::Access& access : footprint.accesses) {
      if (access.own) choices.push_back(NarrowRulesForPath(access, policy_.root, policy_.home));
    }
    return choices;
  }

  rules::Policy policy_;
};

// What was refused in one project. Nobody knows which part of a command was the cause.
class Refusals {
 public:
  explicit Refusals(const ProjectRules& project) : project_(project) {}

  void Add(const LoggedCall& call) {
    if (call.tool != "Bash" && !rules::TakesPath(call.tool)) return others_.push_back(&call);
    rules::Footprint footprint = project_.FootprintOf(call);
    for (rules::Access& access : footprint.accesses) {
      if (access.use != rules::Use::kEnter) accesses_.push_back(std::move(access));
    }
    for (const shell::Invocation& each : footprint.text->invocations) {
      if (each.words.empty()) continue;
      commands_.push_back(each.words);
      gists_.emplace_back(each.words, project_.policy().root);
    }
    if (footprint.is_shell && !footprint.text->is_readable)
      unreadable_.push_back(StringMember(call.input, "command"));
  }

  bool AreTouchedBy(const std::string& text) const {
    const auto permits = project_.Parse(text, rules::Stance::kPermits);
    if (!permits) return true;
    const rules::Rule& rule = permits.value();
    if (rule.is_command())
      return TouchesCommand(text) || (rule.is_exact_command() && DoesTheSame(rule.specifier()));
    if (!rule.is_path())
      return std::ranges::any_of(others_, [&](const LoggedCall* call) {
        return rule.MatchesCall(call->tool, call->input);
      });
    const rules::PathJudge judge(project_.policy(), project_.policy().root);
    return std::ranges::any_of(accesses_,
                               [&](const rules::Access& each) { return judge.Allows(rule, each); });
  }

 private:
  // Read as a deny rule is, it sees through other spellings.
  bool TouchesCommand(const std::string& text) const {
    const auto parsed = project_.Parse(text, rules::Stance::kRestricts);
    if (!parsed) return true;
    const rules::Rule& rule = parsed.value();
    const std::string fixed = rule.specifier().substr(0, rule.specifier().find(" *"));
    const auto matches = [&](const std::vector<shell::Word>& words) {
      return rule.MatchesCommand(words) != rules::Match::kNo ||
             rule.MatchesByFlags(words) != rules::Match::kNo;
    };
    const auto spells = [&](const std::string& line) {
      return line.find(fixed) != std::string::npos;
    };
    return std::ranges::any_of(commands_, matches) || std::ranges::any_of(unreadable_, spells);
  }

  bool DoesTheSame(const std::string& command) const {
    const rules::Policy& policy = project_.policy();
    const rules::Footprint footprint = rules::FootprintOf(
        "Bash", Json{{"command", command}}, policy.root, policy.home, rules::FileView::Direct());
    const auto repeats = [&](const shell::Invocation& each) {
      if (each.words.empty()) return false;
      const CommandGist gist(each.words, policy.root);
      return std::ranges::any_of(gists_,
                                 [&](const CommandGist& other) { return gist.Includes(other); });
    };
    return std::ranges::any_of(footprint.text->invocations, repeats) ||
           ReachesRefusedPath(footprint, accesses_, policy.root);
  }

  const ProjectRules& project_;
  std::vector<std::vector<shell::Word>> commands_;
  std::vector<CommandGist> gists_;
  std::vector<std::string> unreadable_;
  std::vector<rules::Access> accesses_;
  std::vector<const LoggedCall*> others_;
};

using RuleCounts = std::map<std::string, std::int64_t>;

// A question counts once for a rule, however many of its parts that covers.
RuleCounts CountRules(const std::vector<OpenQuestion>& questions) {
  RuleCounts counts;
  for (const OpenQuestion& question : questions) {
    std::set<std::string> texts;
    for (const RuleChoice& need : question.needs) texts.insert(need.begin(), need.end());
    for (const std::string& text : texts) counts[text] += question.count;
  }
  return counts;
}

// Takes rules out of the choices, and then the questions that can no longer be saved.
void RemoveRules(std::vector<OpenQuestion>& questions,
                 const std::function<void(RuleChoice&)>& narrow) {
  for (OpenQuestion& question : questions) std::ranges::for_each(question.needs, narrow);
  std::erase_if(questions, [](const OpenQuestion& question) {
    return question.needs.empty() || std::ranges::any_of(question.needs, &RuleChoice::empty);
  });
}

// A wider rule is taken only if it saves more.
void KeepBestOfEachChoice(std::vector<OpenQuestion>& questions) {
  const RuleCounts counts = CountRules(questions);
  RemoveRules(questions, [&](RuleChoice& need) {
    need = {std::ranges::max(need, {}, [&](const std::string& text) { return counts.at(text); })};
  });
}

std::vector<Suggestion> Ranked(const RuleCounts& counts) {
  std::vector<Suggestion> ranked;
  ranked.reserve(counts.size());
  for (const auto& [rule, count] : counts) ranked.push_back({rule, count});
  std::ranges::sort(ranked, [](const Suggestion& left, const Suggestion& right) {
    return std::tie(right.count, left.rule) < std::tie(left.count, right.rule);
  });
  return ranked;
}

// Without one rule a question is not saved, and so no longer counts for its others. Those that fall
// too low go first, since they may make room.
void KeepLeadingRules(std::vector<OpenQuestion>& questions, const SuggestionOptions& options) {
  while (true) {
    const std::vector<Suggestion> ranked = Ranked(CountRules(questions));
    const bool has_weak = !ranked.empty() && ranked.back().count < options.count_min;
    if (!has_weak && ranked.size() <= options.rules_max) return;
    std::set<std::string> kept;
    for (const Suggestion& each : ranked) {
      if (has_weak ? each.count >= options.count_min : kept.size() < options.rules_max)
        kept.insert(each.rule);
    }
    RemoveRules(questions, [&](RuleChoice& need) {
      if (!kept.contains(need.front())) need.clear();
    });
  }
}

class Suggester {
 public:
  explicit Suggester(const SuggestionOptions& options) : options_(options) {}

  void NoteRefused(const LoggedCall& call) {
    if (!refused_.insert(LikenessOf(call)).second) return;
    refusals_.try_emplace(call.project, ProjectOf(call)).first->second.Add(call);
  }

  void NoteAsked(const LoggedCall& call) {
    const auto [known, is_new] = questions_.try_emplace(LikenessOf(call));
    std::optional<OpenQuestion>& question = known->second;
    if (ProjectRules& project = ProjectOf(call); is_new && project.Judge(call) == Decision::kAsk)
      question = OpenQuestion{0, project.NeedsOf(call)};
    if (question) ++question->count;
  }

  SuggestionReport Finish() {
    SuggestionReport report;
    std::vector<OpenQuestion> open;
    for (auto& [likeness, question] : questions_) {
      if (question) report.questions += open.emplace_back(std::move(*question)).count;
    }
    RemoveUnfit(open);
    KeepBestOfEachChoice(open);
    KeepLeadingRules(open, options_);
    report.suggestions = Ranked(CountRules(open));
    for (const OpenQuestion& question : open) report.saved += question.count;
    return report;
  }

 private:
  ProjectRules& ProjectOf(const LoggedCall& call) {
    const std::string root = call.project.starts_with('/') ? call.project : "/";
    return projects_.try_emplace(root, root, options_).first->second;
  }

  bool TouchesRefusal(const std::string& text) {
    const auto [known, is_new] = touches_.try_emplace(text);
    if (is_new)
      known->second = std::ranges::any_of(
          refusals_, [&](const auto& each) { return each.second.AreTouchedBy(text); });
    return known->second;
  }

  void RemoveUnfit(std::vector<OpenQuestion>& questions) {
    const RuleCounts counts = CountRules(questions);
    RemoveRules(questions, [&](RuleChoice& need) {
      // With `git commit -m *`, a refused `git commit -n -m x` would need only another order.
      const std::string widest = need.back();
      std::erase_if(need, [&](const std::string& text) {
        return counts.at(text) < options_.count_min ||
               TouchesRefusal(text.ends_with(" *)") ? widest : text);
      });
    });
  }

  const SuggestionOptions& options_;
  std::map<std::string, ProjectRules> projects_;                  // By root.
  std::map<std::string, Refusals> refusals_;                      // By project.
  std::set<std::string> refused_;                                 // These two are by likeness.
  std::map<std::string, std::optional<OpenQuestion>> questions_;  // Nothing for one that is none.
  std::map<std::string, bool> touches_;                           // By rule.
};

}  // namespace

SuggestionReport SuggestRules(std::span<const LoggedCall> chosen, std::span<const LoggedCall> all,
                              const SuggestionOptions& options) {
  Suggester suggester(options);
  for (const LoggedCall& call : all) {
    if (call.is_doubted) suggester.NoteRefused(call);
  }
  for (std::int64_t done = 0; const LoggedCall& call : chosen) {
    if (MayHaveAsked(call)) suggester.NoteAsked(call);
    if (options.on_progress) options.on_progress(++done);
  }
  return suggester.Finish();
}

}  // namespace modrail
