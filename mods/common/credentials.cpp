#include "mods/common/credentials.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <cstring>

#include <re2/re2.h>

#include "modrail/events/secrets.hpp"
#include "modrail/mods/credentials.hpp"

namespace modrail::mods {
namespace {

Variables OwnVariables() {
  Variables variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (const char* sign = std::strchr(*each, '='))
      variables.emplace(std::string(*each, sign - *each), sign + 1);
  }
  return variables;
}

// What libpq reads to reach a server.
bool NamesPostgresAccess(const std::string& variable) {
  static const RE2 names(
      "PG(HOST|HOSTADDR|PORT|DATABASE|USER|PASSWORD|PASSFILE|SERVICE|SERVICEFILE|OPTIONS|SSL.*)");
  return variable.starts_with("PG") && RE2::FullMatch(variable, names);
}

// The names of this process's variables that are credentials, or that hold one of `secrets`.
std::set<std::string> CredentialVariables(std::vector<std::string> secrets, bool of_postgres) {
  const Variables own = OwnVariables();
  std::set<std::string> names;
  for (const auto& [name, value] : own) {
    const bool is_url_with_password = (name == "ANTHROPIC_BASE_URL" || name == "OPENAI_BASE_URL") &&
                                      absl::StrContains(value, '@');
    const bool is_secret = NamesProviderKey(name) || is_url_with_password ||
                           (name == "MODRAIL_LOG" && absl::StrContains(value, "://")) ||
                           (name == "PGPASSWORD" && of_postgres);
    if (is_secret) secrets.emplace_back(absl::StripAsciiWhitespace(value));
    if (is_secret || name == "MODRAIL_LOG" || (of_postgres && NamesPostgresAccess(name)))
      names.insert(name);
  }
  // A placeholder, as local servers take, is also in variables that have nothing to do with it.
  std::erase_if(secrets, IsPlaceholder);
  for (const auto& [name, value] : own) {
    const auto is_in_it = [&](const std::string& secret) {
      return absl::StrContains(value, secret);
    };
    // A password may be the name of the project's folder.
    if (!value.starts_with('/') && std::ranges::any_of(secrets, is_in_it)) names.insert(name);
  }
  return names;
}

// Such a log is named "HOST:PORT/DATABASE", where the port may be empty, and then its options.
std::vector<std::string> UrlPartsOfLog(const SessionInfo& session) {
  const std::string place = session.log_name.substr(0, session.log_name.find(' '));
  if (place.starts_with(':')) return {};
  const std::string part = absl::StrReplaceAll(place, {{":/", "/"}});
  return {"@" + part, "//" + part};
}

// A subagent cannot tell which models those above it use.
bool MayServeSession(const Host& host, const std::string& variable) {
  const std::string provider = host.model().substr(0, host.model().find('/'));
  return host.session().agent || absl::StartsWithIgnoreCase(variable, provider + "_");
}

}  // namespace

bool NamesProviderKey(const std::string& variable) {
  static const RE2 names("(ANTHROPIC|OPENAI)_.*(KEY|TOKEN|HEADERS)|CLAUDE_CODE_OAUTH_TOKEN");
  return RE2::FullMatch(variable, names);
}

Variables ProviderKeysOfProcess() {
  Variables keys = OwnVariables();
  std::erase_if(keys, [](const auto& entry) { return !NamesProviderKey(entry.first); });
  return keys;
}

void WithholdCredentials(const Host& host, const Variables& env, const Variables& client_keys,
                         Command& command) {
  const SessionInfo& session = host.session();
  const bool on_server = session.log_files.empty() && !session.log_name.empty();
  std::vector<std::string> secrets =
      on_server ? UrlPartsOfLog(session) : std::vector<std::string>();
  for (const auto& [name, key] : client_keys) {
    secrets.push_back(key);
    command.not_inherited.insert(name);
  }
  command.not_inherited.merge(CredentialVariables(std::move(secrets), on_server));
  for (const auto& [name, value] : env) {
    const auto key = client_keys.find(name);
    const bool is_the_clients = key != client_keys.end() && key->second == value &&
                                ProcessVariable(name.c_str()).empty() &&
                                MayServeSession(host, name);
    if (!is_the_clients) command.environment.emplace(name, value);
  }
}

// /proc shows the block that the process began with, and setenv makes a copy elsewhere.
void HideCredentialsFromProc() {
  for (const std::string& name : CredentialVariables({}, /*of_postgres=*/true)) {
    char* const first = std::getenv(name.c_str());
    if (first == nullptr || setenv(name.c_str(), first, 1) != 0) continue;
    // What came from an earlier setenv is not shown, and may be in use again. It lies on the heap,
    // and so beneath the program's name.
    if (std::greater<const char*>()(first, program_invocation_name))
      std::memset(first, 0, std::strlen(first));
  }
}

}  // namespace modrail::mods
