// How a policy judges one call.

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "rules/path_judge.hpp"
#include "rules/policy.hpp"
#include "rules/programs.hpp"
#include "rules/reach.hpp"
#include "rules/tool_names.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kApprovableCommandBytesMax = 10'000;
constexpr const char* kIsContained = "it runs in the sandbox";

// One call before one policy.
class Judgement {
 public:
  Judgement(const Policy& policy, const ToolCheck& call, const FileView& files)
      : policy_(policy),
        call_(call),
        files_(files),
        footprint_(FootprintOf(call.tool, call.input, call.cwd, policy.home, files)),
        paths_(policy, call.cwd, files),
        is_bound_(footprint_.is_shell && policy.BindsToPathRules(call)) {}

  std::optional<std::string> Forbidden() const {
    if (const Rule* rule = First(policy_.deny, Match::kYes))
      return "it matches " + Cite("deny", *rule);
    const Rule* rule = footprint_.unreadable ? First(policy_.deny, Match::kMaybe) : nullptr;
    if (rule == nullptr) return std::nullopt;
    return Concat(
        "what this command would run cannot be told from its text, so it cannot be held to ",
        Cite("deny", *rule, ". Write it more plainly, and name each program"));
  }

  Ruling Decide() const {
    Ruling ruling{Verdict()};
    if (policy_.containment && !footprint_.is_shell)
      ruling.vouched_path = VouchedPath(ruling.answer);
    if (ruling.answer.decision != Decision::kAllow || !policy_.judges_reads) return ruling;
    for (Reach reach : footprint_.reaches) {
      reach.is_vouched = !unvouched_.contains(reach.source);
      if (ruling.answer.reason == kIsContained) {
        // The sandbox hides a denied file, but not what git has kept of it.
        if (!reach.git || !policy_.RestrictsReading()) continue;
        reach.is_vouched = false;
      }
      if (Matters(reach)) ruling.reaches.push_back(std::move(reach));
    }
    ruling.only_looks = ruling.reaches.empty() || OnlyLooks();
    return ruling;
  }

 private:
  ToolCheck::Answer Verdict() const {
    if (auto reason = Forbidden()) return ToolCheck::Deny(std::move(*reason));
    if (policy_.mode == Mode::kPlan && !OnlyLooks())
      return ToolCheck::Deny("plan mode allows only reading and searching");
    if (auto answer = Escalation()) return std::move(*answer);
    if (auto reason = MustAsk()) return ToolCheck::Ask(std::move(*reason));
    if (policy_.asks_only_by_rule()) return ToolCheck::Allow();
    if (is_bound_ && policy_.containment->allows_by_itself && policy_.mode != Mode::kPlan)
      return {Decision::kAllow, kIsContained};
    for (const Access& access : footprint_.accesses) {
      if (IsAllowedMemory(access)) continue;
      if (auto reason = paths_.Protection(access)) return ToolCheck::Ask(std::move(*reason));
    }
    if (call_.hook == Decision::kAllow) return ToolCheck::Allow();
    if (footprint_.unreadable)
      return ToolCheck::Ask("what the command would run cannot be told from its text");
    if (!Permitted()) return ToolCheck::Ask(kNoRule);
    if (auto reason = ReadsTooMuch()) return ToolCheck::Ask(std::move(*reason));
    if (cited_.empty()) return ToolCheck::Allow();
    return {Decision::kAllow, "it matches " + absl::StrJoin(cited_, " and ")};
  }

  std::optional<ToolCheck::Answer> Escalation() const {
    if (!footprint_.is_shell || !policy_.containment) return std::nullopt;
    auto answer = policy_.containment->JudgeEscalation(call_.input);
    if (const auto more = answer && answer->decision == Decision::kAsk ? MustAsk() : std::nullopt)
      *answer->reason += ", and " + *more;
    return answer;
  }

  fs::path VouchedPath(const ToolCheck::Answer& answer) const {
    if (footprint_.accesses.empty() || answer.decision == Decision::kDeny) return {};
    const Access& access = footprint_.accesses[0];
    const auto names_it = [&](const Rule& rule) {
      return rule.is_path() && paths_.Allows(rule, access);
    };
    const bool is_named =
        std::ranges::any_of(policy_.allow, names_it) && !paths_.Protection(access);
    return answer.decision == Decision::kAsk || is_named ? access.real : fs::path();
  }

  bool IsAllowedMemory(const Access& access) const {
    const auto holds = [&](const fs::path& folder) {
      return IsWithin(access.named.lexically_normal(), folder);
    };
    return call_.hook == Decision::kAllow && !footprint_.is_shell &&
           std::ranges::any_of(policy_.memory_folders, holds);
  }

  // A command that no rule allows may read only what `Read` could read unasked.
  std::optional<std::string> ReadsTooMuch() const {
    if (!policy_.judges_reads) return std::nullopt;
    for (const Access& access : footprint_.accesses) {
      if (access.writes() || access.use == Use::kEnter || !unvouched_.contains(access.source))
        continue;
      if (auto reason = paths_.OutOfBounds(access)) return ValidUtf8(std::move(*reason));
    }
    const auto is_open = [this](std::size_t each) {
      return footprint_.open_sources.contains(each);
    };
    if (std::ranges::any_of(unvouched_, is_open)) return kReadsUntold;
    return std::nullopt;
  }

  // Whether anything in it could be objected to. That depends on no file, so a replay agrees.
  bool Matters(const Reach& reach) const {
    const bool writes = Access{reach.operand.use}.writes();
    if (writes && !reach.is_unexpanded) {
      const auto guards = [&](const Rule& rule) { return GuardsBeneath(rule, reach); };
      return std::ranges::any_of(policy_.deny, guards) || std::ranges::any_of(policy_.ask, guards);
    }
    if (reach.is_vouched) {
      const auto covers = [&](const Rule& rule) {
        return rule.is_path() && (writes || rule.tool() == "Read");
      };
      return reach.is_unexpanded &&
             (std::ranges::any_of(policy_.deny, covers) ||
              std::ranges::any_of(policy_.ask, covers) || (writes && !policy_.asks_only_by_rule()));
    }
    return reach.git || reach.is_unexpanded || policy_.RestrictsReading() ||
           reach.operand.walk->follows_links || reach.operand.walk->prints_binary;
  }

  // For a deny or an ask rule.
  Match Restricts(const Rule& rule) const {
    if (rule.MatchesCall(call_.tool, call_.input) ||
        (footprint_.is_shell && rule.MatchesLine(StringMember(call_.input, "command"))))
      return Match::kYes;
    Match worst = Match::kNo;
    if (footprint_.unreadable && (rule.is_command() || rule.is_path())) worst = Match::kMaybe;
    for (const shell::Invocation& each : footprint_.text->invocations) {
      worst = std::max(worst, rule.MatchesCommand(each.words));
      if (policy_.reads_flags) worst = std::max(worst, rule.MatchesByFlags(each.words));
    }
    for (const Access& each : footprint_.accesses)
      worst = std::max(worst, paths_.Restricts(rule, each));
    return is_bound_ && rule.is_path() && worst == Match::kMaybe ? Match::kNo : worst;
  }

  // One that has a reason is cited before one that has none.
  const Rule* First(const std::vector<Rule>& rules, Match at_least) const {
    const Rule* first = nullptr;
    for (const Rule& rule : rules) {
      if ((first != nullptr && rule.reason().empty()) || Restricts(rule) < at_least) continue;
      if (!rule.reason().empty()) return &rule;
      first = &rule;
    }
    return first;
  }

  bool AnyAllowRule(const auto& matches) const {
    const auto rule = std::ranges::find_if(policy_.allow, matches);
    if (rule != policy_.allow.end()) cited_.insert(Cite("allow", *rule));
    return rule != policy_.allow.end();
  }

  // What neither the mode, an allow rule nor a hook's allow can waive.
  std::optional<std::string> MustAsk() const {
    if (const Rule* rule = First(policy_.ask, Match::kYes))
      return "it matches " + Cite("ask", *rule);
    if (const Rule* rule = First(policy_.deny, Match::kMaybe))
      return "once expanded, it may match " + Cite("deny", *rule, "; write its words out in full");
    if (const Rule* rule = First(policy_.ask, Match::kMaybe))
      return "it may match " + Cite("ask", *rule);
    if (!policy_.rules_alone &&
        std::ranges::any_of(footprint_.accesses,
                            [this](const Access& each) { return IsCritical(each); })) {
      return "it would remove a critical path";
    }
    return std::nullopt;
  }

  bool IsCritical(const Access& access) const {
    if (access.use != Use::kRemove) return false;
    if (access.text == std::string{shell::kUnknown, '/', '*'} ||
        access.text == std::string{shell::kUnknown, '/'})
      return true;
    if (access.named.empty()) return false;
    // "link/" is followed, but "link" is only unlinked.
    const fs::path path = access.named.has_filename()
                              ? files_.Real(access.named.parent_path()) / access.named.filename()
                              : access.real;
    return path.parent_path() == "/" || path == policy_.home / "*" ||
           IsWithin(files_.Real(policy_.home), path) || IsWithin(files_.Real(call_.cwd), path) ||
           IsWithin(policy_.root, path);
  }

  bool OnlyLooks() const {
    if (!footprint_.is_shell) return call_.read_only;
    return !footprint_.unreadable && !footprint_.text->script.evaluates &&
           std::ranges::none_of(footprint_.accesses, &Access::writes) &&
           std::ranges::all_of(footprint_.text->script.commands,
                               [](const shell::SimpleCommand& command) {
                                 const auto words = Plain(command);
                                 return Harmless(command) && (words.empty() || IsReadOnly(words));
                               });
  }

  static std::vector<shell::Word> Plain(const shell::SimpleCommand& command) {
    const shell::Words words = shell::WithoutPlainWrappers(command.words);
    std::vector<shell::Word> plain(words.begin(), words.end());
    // xargs adds words of its own.
    if (std::ranges::count(shell::Words(command.words).first(command.words.size() - words.size()),
                           "xargs", &shell::Word::text) != 0) {
      plain.push_back({{shell::kUnknown}, "$input"});
    }
    return plain;
  }

  static bool Harmless(const shell::SimpleCommand& command) {
    return std::ranges::all_of(command.assigned, [&](const shell::Assignment& each) {
      return IsHarmlessVariable(each.name, !command.words.empty());
    });
  }

  bool PermitsAccess(const Access& access) const {
    if (access.doubtful) return false;
    if (paths_.InWorkspace(access) && (!access.writes() || policy_.mode == Mode::kAcceptEdits))
      return true;
    if (paths_.InScratch(access)) return true;
    return AnyAllowRule([&](const Rule& rule) { return paths_.Allows(rule, access); });
  }

  bool PermitsCommand(std::size_t index) const {
    const shell::SimpleCommand& command = footprint_.text->script.commands[index];
    if (!Harmless(command)) return false;
    const std::vector<shell::Word> words = Plain(command);
    if (words.empty()) {
      unvouched_.insert(index);
      return true;
    }
    const bool ruled = AnyAllowRule([&](const Rule& rule) {
      return (rule.is_exact_command() || !NeedsExactRule(words)) &&
             (rule.MatchesCommand(words) == Match::kYes ||
              rule.MatchesCommand(command.words) == Match::kYes);
    });
    if (ruled) return true;
    unvouched_.insert(index);
    const auto all_inside = [this](auto selected) {
      return std::ranges::all_of(footprint_.accesses, [&](const Access& each) {
        return !selected(each) || paths_.InWorkspace(each) ||
               (each.use != Use::kEnter && paths_.InScratch(each));
      });
    };
    if (words[0].text == "cd" || words[0].text == "git") {
      // Another repository's configuration can make git run anything.
      if (!all_inside([](const Access& each) { return each.use == Use::kEnter; })) return false;
    }
    const auto forbids_edits = [](const Rule& rule) {
      return rule.is_bare() && rule.tool() == "Edit";
    };
    const bool accepts_edits =
        policy_.mode == Mode::kAcceptEdits && std::ranges::none_of(policy_.deny, forbids_edits);
    return IsReadOnly(words) ||
           (accepts_edits && IsFileEdit(words) &&
            all_inside([](const Access& each) { return each.use != Use::kMatch; }));
  }

  bool Permitted() const {
    const std::string& line = StringMember(call_.input, "command");
    if (footprint_.is_shell && line.size() > kApprovableCommandBytesMax) return false;
    const bool whole = AnyAllowRule([&](const Rule& rule) {
      return rule.MatchesCall(call_.tool, call_.input) ||
             (footprint_.is_shell && rule.is_exact_command() && rule.specifier() == line);
    });
    if (whole) return true;
    if (!std::ranges::all_of(footprint_.accesses, [this](const Access& each) {
          return !each.own || PermitsAccess(each);
        }))
      return false;
    if (UsesTheWeb(call_.tool) && policy_.judges_reads &&
        !policy_.replaced_tools.contains(call_.tool))
      return false;
    if (!footprint_.is_shell) return call_.read_only || !footprint_.accesses.empty();
    for (std::size_t i = 0; i < footprint_.text->script.commands.size(); ++i) {
      if (!PermitsCommand(i)) return false;
    }
    return !footprint_.text->script.evaluates;
  }

  const Policy& policy_;
  const ToolCheck& call_;
  const FileView& files_;
  Footprint footprint_;
  PathJudge paths_;
  bool is_bound_;  // Whether a sandbox holds the command to the rules on paths.
  mutable std::set<std::string> cited_;      // The allow rules that have matched.
  mutable std::set<std::size_t> unvouched_;  // The script's commands that no allow rule covers.
};

}  // namespace

std::optional<std::string> Policy::Forbids(const ToolCheck& call, const FileView& files) const {
  return deny.empty() ? std::nullopt : Judgement(*this, call, files).Forbidden();
}

Ruling Policy::Judge(const ToolCheck& call, const FileView& files) const {
  return Judgement(*this, call, files).Decide();
}

}  // namespace modrail::rules
