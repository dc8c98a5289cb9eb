// The mod: a prompt that names a command becomes its text, and the run keeps to its limits.
#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/commands/commands.hpp"
#include "mods/commands/expansion.hpp"
#include "mods/commands/goal.hpp"
#include "mods/commands/mentions.hpp"
#include "mods/commands/session_commands.hpp"
#include "mods/commands/skills.hpp"
#include "mods/commands/usage.hpp"

namespace modrail::mods::commands {
namespace {

class Commands {
 public:
  explicit Commands(std::shared_ptr<Catalogue> catalogue) : catalogue_(std::move(catalogue)) {}

  // The files are read only once the guards have let the prompt in.
  Task<PromptSubmit::Answer> Submit(Host& host, const PromptSubmit& event,
                                    Next<PromptSubmit> next) {
    co_await EndLastCommand(host, catalogue_->all());
    PromptSubmit::Answer answer = co_await next(event);  // Hooks see the prompt as it was typed.
    if (!answer.text) co_return answer;
    Result<Use> use = co_await Expand(host, std::move(*answer.text), answer.context);
    if (!use) co_return PromptSubmit::Drop(use.error().message);
    answer.text = std::move(use.value().text);
    if (use.value().has_forked) *answer.text += "\n\nPass that on to the user.";
    if (event.origin || host.session().edition < 2) co_return answer;
    std::ranges::move(co_await AttachMentions(host, std::move(use.value().written)),
                      std::back_inserter(answer.context));
    co_return answer;
  }

  // A mod's own command meets no prompt.submit, and must not inherit what the last one allowed.
  Task<Observed> EndRun(Host& host, const SessionActivity& event, Next<SessionActivity> next) {
    if (event.status == "idle") co_await EndLastCommand(host, catalogue_->all());
    co_return co_await next(event);
  }

  Task<ToolCheck::Answer> Check(Host& host, const ToolCheck& call, Next<ToolCheck> next) {
    const Json state = (co_await host.GetState(kGrantsKey)).value().value;
    for (const SlashCommand* command : std::vector(catalogue_->all())) {
      if (!command->limits ||
          std::count(state.begin(), state.end(), kLimitsMark + command->FullName()) == 0)
        continue;
      if (auto reason = co_await WhyForbidden(host, *command, call))
        co_return ToolCheck::Deny(std::move(*reason));
    }
    co_return co_await next(call);
  }

 private:
  // A prompt that names no command stays as it is. What the hooks have to say joins `context`.
  Task<Result<Use>> Expand(Host& host, std::string prompt, std::vector<std::string>& context) {
    static const RE2 call(R"((?s)\s*/(\S+)\s*(.*?)\s*)");
    std::string name;
    std::string arguments;
    // A model has written a subagent's prompt, and must go through Skill and its rules.
    if ((host.session().agent && host.session().edition >= 2) ||
        !RE2::FullMatch(prompt, call, &name, &arguments))
      co_return Use{prompt, prompt};
    BOOST_OUTCOME_CO_TRY(const SlashCommand* command, catalogue_->Find(name));
    if (command == nullptr) co_return Use{prompt, prompt};
    if (!command->is_for_user)
      co_return Error{ErrorCode::kRefused,
                      Concat("/", name, " is refused: it is switched off by its user-invocable")};
    if (command->refusal)
      co_return Error{ErrorCode::kRefused, Concat("/", name, " is refused: ", *command->refusal)};
    const Feedback hooks = co_await host.Announce(UserPromptExpansion{
        "slash_command", command->FullName(), arguments, command->source, prompt});
    if (hooks.halt || hooks.block)
      co_return Error{ErrorCode::kRefused, hooks.halt ? *hooks.halt : *hooks.block};
    std::ranges::copy(hooks.context, std::back_inserter(context));
    co_return co_await UseCommand(host, *command, std::move(arguments), Starter::kUser);
  }

  std::shared_ptr<Catalogue> catalogue_;
};

Task<TurnStep::Answer> StepWithChosenModel(Host& host, const TurnStep& event, Next<TurnStep> next) {
  const Notes notes = co_await ReadNotes(host);
  TurnStep step = event;
  if (!event.purpose && !notes.model.empty() && notes.model != event.model) {
    step.model = notes.model;
    step.effort.reset();
  }
  if (!event.purpose && !notes.effort.empty()) step.effort = notes.effort;
  co_return co_await next(step);
}

CommandDefinition DefinitionOf(const SlashCommand& command) {
  CommandDefinition definition{.name = command.FullName(),
                               .description = command.description,
                               .source = command.plugin.empty() ? "user" : "plugin",
                               .is_prompt = true};
  if (!command.argument_hint.empty()) definition.argument_hint = command.argument_hint;
  if (!command.plugin.empty()) definition.plugin = command.plugin;
  return definition;
}

void RegisterCommands(const std::shared_ptr<const Setup>& setup, Registrar& on, const Json&) {
  const auto any = [&](auto holds) { return std::ranges::any_of(setup->commands, holds); };
  const auto catalogue = std::make_shared<Catalogue>(setup, on.session().edition);
  const auto all = std::make_shared<Commands>(catalogue);
  on.Event<PromptSubmit>(std::bind_front(&Commands::Submit, all));
  if (any([](const SlashCommand& each) { return each.limits.has_value(); }))
    on.Event<ToolCheck>(std::bind_front(&Commands::Check, all));
  if (on.session().edition < 2) return;
  RegisterSessionCommands(on);
  RegisterGoal(on);
  RegisterSkills(on, setup, catalogue);
  if (any([](const SlashCommand& each) { return each.limits || !each.allowed_tools.empty(); }))
    on.Event<SessionActivity>(std::bind_front(&Commands::EndRun, all));
  for (const SlashCommand* each : catalogue->all()) {
    if (each->is_for_user) on.Command(DefinitionOf(*each));
  }
  if (any([](const SlashCommand& each) { return !each.model.empty() || !each.effort.empty(); }))
    on.Event<TurnStep>(StepWithChosenModel);
}

}  // namespace

Mod MakeMod(Setup setup) {
  return {kCommandsMod,
          std::bind_front(RegisterCommands, std::make_shared<const Setup>(std::move(setup)))};
}

}  // namespace modrail::mods::commands
