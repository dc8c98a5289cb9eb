#include "engine/src/host/choices.hpp"

#include <re2/re2.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/limits.hpp"
#include "engine/src/session/effort.hpp"
#include "engine/src/session/model_names.hpp"
#include "engine/src/session/notifications.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kModelNameBytesMax = 4096;

// It follows an effect, so that in a replay a timer's choice comes between the same two steps. The
// value is in the record's name, which neither masking nor an erasure changes.
Task<> KeepSetting(kernel::Scope scope, std::string name, std::string value) {
  Journal& journal = JournalOf(scope);
  (void)co_await Remember(journal, scope.Extended("/choice"), "session." + name, Json(value), true);
  const std::string key = Concat(scope.key(), "/", name);
  journal.WriteOnce(
      key, ModRecorded{key, std::string(kernel::kEngine), Concat(name, "=", value), 1, Json()});
}

// Nothing for a word that ModelNamed takes for the session's own, for lack of anything better.
std::optional<std::string> ModelMeantBy(const Leg& leg, const std::string& name) {
  static const RE2 form(R"([^\s\pC]*[^\s\pC/]|script/\PC+)");
  const SessionSettings settings = WithAliasesOfMods(leg.state());
  if (name.size() > kModelNameBytesMax || !RE2::FullMatch(name, form)) return std::nullopt;
  if (name == "default") return leg.wiring().Role("main").model.value_or(settings.model);
  std::string model = ModelNamed(leg.wiring(), settings, name);
  const bool is_known = model != settings.model || model.ends_with(name) ||
                        leg.wiring().roles.contains(name) || FindClaudesModel(settings, name);
  return is_known ? std::optional(std::move(model)) : std::nullopt;
}

// Gives the fields of PreModelSwitch.
Task<Result<Json>> ExamineSwitch(const Leg& leg, std::string model, std::string name) {
  const SessionState& state = leg.state();
  BOOST_OUTCOME_CO_TRY(co_await leg.wiring().CheckModel(model));
  BOOST_OUTCOME_CO_TRY(CheckPriced(leg.wiring(), state.settings.limits, model));
  const PromptCache cache = GaugesOf(leg).prompt_cache.value_or(PromptCache());
  const bool lasts_an_hour = std::chrono::milliseconds(cache.ttl_ms) == std::chrono::hours(1);
  co_return ToJson(PreModelSwitch{state.settings.model, model, std::move(name), "command",
                                  state.last_usage ? state.conversation.tokens : 0, cache.is_warm,
                                  lasts_an_hour ? "1h" : "5m",
                                  CostOfCaching(leg, model).value_or(0)});
}

Task<Result<void>> SwitchModelAt(kernel::Scope scope, std::string model, std::string name) {
  Leg& leg = Leg::Of(scope);
  const auto examine = [&] { return ExamineSwitch(leg, model, name); };
  BOOST_OUTCOME_CO_TRY(const Json fields,
                       co_await PerformEffect(leg.journal(), scope.Extended("/check"),
                                              {"model.check", model, true, examine}));
  BOOST_OUTCOME_CO_TRY(PreModelSwitch before, FromJson<PreModelSwitch>(fields));
  const Blockable verdict = (co_await kernel::Ask(scope, std::move(before))).answer;
  if (verdict.block) co_return Error{ErrorCode::kRefused, *verdict.block};
  co_await KeepSetting(scope, "model", model);
  BOOST_OUTCOME_CO_TRY(PostModelSwitch after, FromJson<PostModelSwitch>(fields));
  const Briefing briefing = (co_await kernel::Ask(scope, std::move(after))).answer;
  for (int count = 0; const std::string& text : briefing.context) {
    const std::string key = Concat(scope.key(), "/note", ++count);
    leg.journal().WriteOnce(key, PromptQueued{key, std::string(kernel::kEngine), text, true});
  }
  co_return Ok();
}

}  // namespace

Task<Result<void>> ChooseModel(kernel::Scope scope, std::string name) {
  if (auto reason = scope.Refusal("the model")) co_return Error{ErrorCode::kRefused, *reason};

  const std::optional<std::string> model = ModelMeantBy(Leg::Of(scope), name);
  if (!model)
    co_return Error{ErrorCode::kNotFound, Concat("there is no model \"", Abbreviate(name, 100),
                                                 "\"; give it as PROVIDER/NAME")};
  // After a crash the model may be in force, while the hooks are yet to hear of that.
  const bool has_begun = StateOf(scope).effects.contains(scope.Extended("/check").key());
  if (*model == StateOf(scope).settings.model && !has_begun) co_return Ok();
  co_return co_await SwitchModelAt(std::move(scope), *model, std::move(name));
}

Task<Result<void>> ChooseEffort(kernel::Scope scope, std::string level) {
  if (auto reason = scope.Refusal("the effort")) co_return Error{ErrorCode::kRefused, *reason};
  if (!level.empty() && !IsLevelOfEffort(level))
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("there is no effort \"", Abbreviate(level, 100), "\"")};
  co_await KeepSetting(std::move(scope), "effort", std::move(level));
  co_return Ok();
}

}  // namespace modrail::engine
