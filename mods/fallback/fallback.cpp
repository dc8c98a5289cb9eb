#include "mods/fallback/fallback.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/model_aliases.hpp"
#include "mods/common/providers/retry.hpp"

namespace modrail::mods::fallback {
namespace {

bool IsUnavailable(const TurnStep::Answer& answer) {
  return answer.error && (answer.error->retryable || answer.error->code == ErrorCode::kOverloaded ||
                          answer.error->code == ErrorCode::kModelNotFound);
}

std::vector<std::string> ModelsAfter(const Host& host, const std::string& first,
                                     std::vector<std::string> models) {
  for (std::string& model : models) {
    if (IsModelAlias(model.substr(model.find('/') + 1))) model = host.ModelFor(model);
    if (model.find('/') == std::string::npos) model.insert(0, first, 0, first.find('/') + 1);
  }
  std::erase(models, first);
  return models;
}

Task<TurnStep::Answer> StepOrFallBack(const std::vector<std::string>& all, Host& host,
                                      const TurnStep& given, Next<TurnStep> next) {
  const std::vector<std::string> models = ModelsAfter(host, given.model, all);
  const auto spares = host.session().Shared<SpareModels>();
  std::string& last_resort = spares->last_by_session[host.session().id];
  last_resort = models.empty() ? given.model : models.back();
  const TurnStep::Answer first = co_await next(given);
  if (!IsUnavailable(first)) co_return first;
  TurnStep step = given;
  TurnStep::Answer answer = first;
  for (const std::string& model : models) {
    (void)co_await host.Log(Concat(step.model, " is unavailable, so this step goes to ", model,
                                   ": ", answer.error->message),
                            Severity::kWarning);
    step.model = model;
    answer = co_await next(step);
    // The effort was chosen for the first model, and this one may not take it.
    if (step.effort && answer.error && answer.error->message.find("effort") != std::string::npos) {
      TurnStep plain = step;
      plain.effort.reset();
      answer = co_await next(plain);
    }
    if (answer.reply || answer.error->code == ErrorCode::kContextOverflow) co_return answer;
  }
  if (!models.empty()) {
    (void)co_await host.Log(Concat(step.model, " failed too: ", answer.error->message),
                            Severity::kWarning);
  }
  // A fallback that is set up wrongly must not turn a wait for the model into a failure.
  co_return first;
}

}  // namespace

Mod MakeMod(std::vector<std::string> models) {
  return {"builtin-fallback", [models = std::move(models)](Registrar& on, const Json&) {
            // The first edition had no such setting, and its sessions replay without.
            if (on.session().edition >= 2)
              on.Event<TurnStep>(std::bind_front(StepOrFallBack, models));
          }};
}

}  // namespace modrail::mods::fallback
