#include "mods/commands/goal.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/commands/session_commands.hpp"
#include "mods/common/names.hpp"

namespace modrail::mods::commands {
namespace {

constexpr const char* kGoalKey = "goal";
constexpr std::string_view kGoalPrompt = "Work until this goal is reached: ";
constexpr const char* kGoalQuestion =
    "Call no tool. Judge by this conversation alone whether the goal below has been reached. Begin "
    "your answer with MET, with UNMET, or with IMPOSSIBLE if no more work can reach it. Then give "
    "the reason in one sentence.\n\nThe goal: ";

Task<std::string> ReadGoal(Host& host) {
  const Result<StateValue> stored = co_await host.GetState(kGoalKey);
  co_return stored&& stored.value().value.is_string() ? stored.value().value.get<std::string>()
                                                      : "";
}

Task<CommandRun::Answer> ServeGoal(Host& host, const CommandRun& event) {
  const std::string given(absl::StripAsciiWhitespace(event.args));
  static const RE2 dropping("(?i)clear|stop|off|reset|none|cancel");
  if (given.empty() || RE2::FullMatch(given, dropping)) {
    const std::string goal = co_await ReadGoal(host);
    if (goal.empty()) co_return ForTheUser("There is no goal. Set one with /goal CONDITION.");
    if (given.empty()) co_return ForTheUser("The goal is: " + goal);
    (co_await host.SetState(kGoalKey, nullptr)).value();
    co_return ForTheUser("The goal is dropped: " + goal);
  }
  if (IsFromAfar(host, event)) co_return NoPromptFromAfar(event);
  (co_await host.Request(PromptQueue{.text = Concat(kGoalPrompt, given), .own_turn = true}))
      .value();
  co_return ForTheUser("The goal is: " + given);
}

// The model reads the goal at each stop, so it is what the guards of prompts have let through.
class GoalEntry {
 public:
  Task<PromptSubmit::Answer> NoteSender(Host&, const PromptSubmit& event, Next<PromptSubmit> next) {
    is_of_goal_ = event.origin == kCommandsMod && event.text.find(kGoalPrompt) != std::string::npos;
    return next(event);
  }

  Task<Observed> Keep(Host& host, const TurnStart& event, Next<TurnStart> next) {
    if (std::exchange(is_of_goal_, false)) {
      const std::size_t place = event.text.find(kGoalPrompt);
      const std::size_t start = place == std::string::npos ? 0 : place + kGoalPrompt.size();
      (co_await host.SetState(kGoalKey, event.text.substr(start))).value();
    }
    co_return co_await next(event);
  }

 private:
  bool is_of_goal_ = false;
};

// Gives what keeps the model at work, unless it may stop.
Task<std::optional<std::string>> JudgeGoal(Host& host, std::string goal) {
  static const RE2 form(R"((?s)\W*(MET|UNMET|IMPOSSIBLE)\b[\s*:.,-]*(.*))");
  const Result<Reply> reply = co_await host.Request(ModelFork{.prompt = kGoalQuestion + goal});
  const std::string text = reply ? TextOf(reply.value().content) : reply.error().message;
  std::string verdict;
  std::string reason;
  if (!reply || !RE2::FullMatch(text, form, &verdict, &reason)) {
    (void)co_await host.Log("the goal stays, but could not be judged: " + Abbreviate(text, 200),
                            Severity::kWarning);
    co_return std::nullopt;
  }
  if (verdict == "UNMET") co_return Concat("The goal is not reached yet: ", goal, "\n", reason);
  (void)co_await host.SetState(kGoalKey, nullptr);
  (void)co_await host.Log(
      Concat(verdict == "MET" ? "the goal is reached: " : "the goal is out of reach: ", reason));
  co_return std::nullopt;
}

// The news of work in the background brings another turn, whose end is judged instead.
Task<Feedback> HoldToGoal(Host& host, const Stop& event, Next<Stop> next) {
  Feedback feedback = co_await next(event);
  if (feedback.block || feedback.halt || event.background_tasks) co_return feedback;
  if (std::string goal = co_await ReadGoal(host); !goal.empty())
    feedback.block = co_await JudgeGoal(host, std::move(goal));
  co_return feedback;
}

}  // namespace

void RegisterGoal(Registrar& on) {
  if (on.session().agent) return;
  on.BuiltinCommand({"goal", "Keep the model at work until a condition holds", "[CONDITION|clear]"},
                    ServeGoal);
  on.ForgetStateAtClear(kGoalKey);
  const auto entry = std::make_shared<GoalEntry>();
  on.Event<PromptSubmit>(std::bind_front(&GoalEntry::NoteSender, entry));
  on.Event<TurnStart>(std::bind_front(&GoalEntry::Keep, entry));
  on.Event<Stop>(HoldToGoal);
}

}  // namespace modrail::mods::commands
