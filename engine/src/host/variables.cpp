#include "engine/src/host/variables.hpp"

#include "engine/src/host/mod_values.hpp"
#include "engine/src/session/effort.hpp"
#include "engine/src/session/services.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

// Linux starts no program with a longer one, so it would make every later command fail.
constexpr std::size_t kVariableBytesMax = 127 * 1024;

Result<void> CheckVariable(const EnvSet& event) {
  const std::string whole = event.name + event.value.value_or("");
  if (event.name.empty() || event.name.find('=') != std::string::npos ||
      whole.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument,
                 "a variable needs a name without \"=\", and cannot hold a zero byte"};
  if (whole.size() <= kVariableBytesMax) return Ok();
  return Error{ErrorCode::kTooLarge,
               Concat("a variable may have ", kVariableBytesMax, " bytes at most")};
}

}  // namespace

std::map<std::string, std::optional<std::string>> VariablesSetIn(const Journal& journal) {
  std::map<std::string, std::optional<std::string>> variables;
  const auto own = journal.state().mod_state.find(std::string(kernel::kEngine));
  if (own == journal.state().mod_state.end()) return variables;
  for (const auto& [key, stored] : own->second) {
    Json value = stored.value;
    if (!key.starts_with(kVariableKeyPrefix) || !Unmask(value, stored.secrets, journal.secrets()))
      continue;
    variables[key.substr(kVariableKeyPrefix.size())] =
        value.is_string() ? std::optional(value.get<std::string>()) : std::nullopt;
  }
  return variables;
}

std::optional<std::string> VariableSetIn(const Journal& journal, std::string_view name) {
  const auto own = journal.state().mod_state.find(std::string(kernel::kEngine));
  if (own == journal.state().mod_state.end()) return std::nullopt;
  const auto stored = own->second.find(Concat(kVariableKeyPrefix, name));
  if (stored == own->second.end()) return std::nullopt;
  Json value = stored->second.value;
  if (!Unmask(value, stored->second.secrets, journal.secrets())) return std::nullopt;
  return value.is_string() ? value.get<std::string>() : "";
}

Task<Result<Json>> SetVariable(kernel::Scope scope, EnvSet event) {
  BOOST_OUTCOME_CO_TRY(CheckVariable(event));
  const Json value = event.value ? Json(*event.value) : Json();
  for (std::string& secret : FindSecrets({{"env", {{event.name, value}}}}))
    JournalOf(scope).AddSecret(std::move(secret));
  BOOST_OUTCOME_CO_TRY(co_await SetState(scope, {.origin = std::string(kernel::kEngine),
                                                 .key = Concat(kVariableKeyPrefix, event.name),
                                                 .value = value}));
  co_return Json::object();
}

Task<Result<Json>> GetSetOrInheritedVariable(kernel::Scope scope, EnvGet event) {
  const auto variables = VariablesSetIn(JournalOf(scope));
  if (const auto found = variables.find(event.name); found != variables.end())
    co_return ToJson(EnvValue{found->second});
  co_return co_await GetVariable(std::move(scope), std::move(event));
}

}  // namespace modrail::engine
