#include "engine/src/session/services.hpp"

#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/session/plain_values.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

Task<Result<Json>> RunService(const Leg& leg, std::string_view name, const void* event) {
  const auto found = leg.wiring().services.find(name);
  if (found == leg.wiring().services.end())
    co_return Error{ErrorCode::kRefused, name == UiAsk::kName ? "there is nobody to ask"
                                                              : Concat("no mod serves ", name)};
  const std::shared_ptr<const Service> service = found->second;
  co_return co_await (*service)(event, leg.state().cwd);
}

bool NamesCredential(const std::string& name) {
  static const RE2 credential(
      "(?i)authorization|cookie|token|secret|password|signature|(^|[-_]|api)key$");
  return RE2::PartialMatch(name, credential);
}

// "Bearer abc" and "a=1; b=2" may come back in parts.
void MaskCredential(Journal& journal, const std::string& value) {
  journal.AddSecret(value);
  for (const auto part : absl::StrSplit(value, absl::ByAnyChar(" ;=:"), absl::SkipEmpty()))
    journal.AddSecret(std::string(part));
}

void MaskCredentialsOfUrl(Journal& journal, const std::string& url) {
  static const RE2 user(R"(^\w+://([^/?#]*)@)");
  static const RE2 parameter(R"([?&]([^=&#]+)=([^&#]*))");
  if (std::string credential; RE2::PartialMatch(url, user, &credential))
    MaskCredential(journal, credential);
  re2::StringPiece rest(url);
  for (std::string name, value; RE2::FindAndConsume(&rest, parameter, &name, &value);) {
    if (NamesCredential(name)) journal.AddSecret(value);
  }
}

// Those in headers, and those that a server hands out in JSON or in a form.
void MaskCredentialsOfResponse(Journal& journal, Json& response) {
  static const RE2 issued(
      R"re((?i)(?:\b(?:access|refresh|id|auth|api|session|client)_?(?:token|secret|key)|"token)"?\s*[:=]\s*"?([\w.~+/=-]+))re");
  for (const auto& [name, value] : response["headers"].items()) {
    // A cookie's other parts are attributes, such as a domain.
    if (name == "set-cookie") value = kSecretMask;
    if (NamesCredential(name)) MaskCredential(journal, value);
  }
  re2::StringPiece rest(StringMember(response, "text"));
  for (std::string token; RE2::FindAndConsume(&rest, issued, &token);) {
    if (std::ranges::any_of(token, absl::ascii_isdigit)) journal.AddSecret(token);
  }
}

// `masked` is `value` with all its secrets masked.
void TakeMasksOfShortSecrets(Json& value, const Json& masked,
                             std::span<const std::string> secrets) {
  if (value.is_string() && value != masked && Json(MaskSecrets(value, secrets)) != masked)
    value = masked;
  if (!value.is_structured()) return;
  auto other = masked.begin();
  for (Json& each : value) TakeMasksOfShortSecrets(each, *other++, secrets);
}

// Masking a name would keep the model from the files and things that bear it. And what the settings
// hold is in the log already.
bool IsHarmless(const Leg& leg, const EnvGet& event, const Json& value,
                const SessionSettings& settings) {
  const std::string& text = StringMember(value, "text");
  if (leg.info().edition >= 2 && IsPlainValue(event.name, text)) return true;
  return !IsPlaceholder(text) && (IsPlainName(event.name, text) ||
                                  DumpJson(ToJson(settings)).find(text) != std::string::npos);
}

}  // namespace

Task<Result<Json>> CallService(kernel::Scope scope, std::string_view name, const void* event,
                               Json request, bool safe_to_repeat) {
  const auto perform = [&leg = Leg::Of(scope), name, event] {
    return RunService(leg, name, event);
  };
  return PerformEffect(JournalOf(scope), scope,
                       {std::string(name), std::move(request), safe_to_repeat, perform});
}

Task<> RecallSecrets(Leg& leg, const SessionSettings& settings) {
  if (leg.parent()) {
    for (const std::string& secret : std::vector(leg.parent()->leg->journal().secrets()))
      leg.journal().AddSecret(secret);
  }
  // The log has only the names of these variables, so their values must be read again.
  for (const std::string& name : std::vector(leg.state().variables_read)) {
    const EnvGet event{.name = name};
    const Result<Json> value = co_await RunService(leg, EnvGet::kName, &event);
    if (value && Member(value.value(), "is_public") != true &&
        !IsHarmless(leg, event, value.value(), settings))
      leg.journal().AddSecret(StringMember(value.value(), "text"));
  }
}

// It is read afresh on resume and in a replay, where another value gives another digest.
Task<Result<Json>> GetVariable(kernel::Scope scope, EnvGet event) {
  Leg& leg = Leg::Of(scope);
  BOOST_OUTCOME_CO_TRY(Json value, co_await RunService(leg, EnvGet::kName, &event));
  const Json request{{"name", event.name},
                     {"text", Sha256({DumpJson(Member(value, "text"))})},
                     {"salt", leg.state().created_ms}};
  Json note{{"name", event.name}};
  const bool is_public = Member(value, "is_public") == true;
  // A path is public while it exists, which may change.
  if (StringMember(value, "text").starts_with('/')) note["masked"] = !is_public;
  if (IsHarmless(leg, event, value, leg.state().settings)) note["masked"] = false;
  BOOST_OUTCOME_CO_TRY(const Json recorded,
                       co_await Remember(JournalOf(scope), scope, EnvGet::kName, request, note));
  // It goes by the record, so that a replay masks as the run did.
  if (Member(recorded, "masked") == true || (!is_public && Member(recorded, "masked") != false))
    leg.journal().AddSecret(StringMember(value, "text"));
  co_return value;
}

// The mod gets a secret that can be masked in the log. One that is too short for that is left out.
Task<Result<Json>> ReadSettings(kernel::Scope scope, SettingsRead event) {
  Leg& leg = Leg::Of(scope);
  const auto perform = [&]() -> Task<Result<Json>> {
    BOOST_OUTCOME_CO_TRY(Json settings, co_await RunService(leg, SettingsRead::kName, &event));
    for (std::string& secret : FindSecrets(settings, Evidence::kRandomLooks))
      leg.journal().AddSecret(std::move(secret));
    Json masked = settings;
    if (MaskSecretsOf(masked)) TakeMasksOfShortSecrets(settings, masked, leg.journal().secrets());
    co_return settings;
  };
  co_return co_await PerformEffect(
      JournalOf(scope), scope, {std::string(SettingsRead::kName), ToJson(event), true, perform});
}

Task<Result<Json>> Fetch(kernel::Scope scope, HttpFetch event) {
  Leg& leg = Leg::Of(scope);
  Json request = ToJson(event);
  MaskCredentialsOfUrl(leg.journal(), event.url);
  for (const auto& [name, value] : event.headers.value_or(TextMap())) {
    if (!NamesCredential(name)) continue;
    MaskCredential(leg.journal(), value);
    request["headers"].erase(name);
  }
  const auto perform = [&]() -> Task<Result<Json>> {
    BOOST_OUTCOME_CO_TRY(Json response, co_await RunService(leg, HttpFetch::kName, &event));
    MaskCredentialsOfResponse(leg.journal(), response);
    co_return response;
  };
  co_return co_await PerformEffect(
      JournalOf(scope), scope,
      {std::string(HttpFetch::kName), std::move(request), event.IsSafeToRepeat(), perform});
}

}  // namespace modrail::engine
