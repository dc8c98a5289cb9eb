#include "mods/mcp/oauth.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/mcp/issuer.hpp"
#include "mods/mcp/urls.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr const char* kSecretInHeader = "client_secret_basic";
constexpr const char* kSecretInBody = "client_secret_post";
constexpr double kRenewalMarginSeconds = 60;

bool IssuerLists(const Json& metadata, const char* key, const char* value) {
  const Json& list = Member(metadata, key);
  return std::count(list.begin(), list.end(), value) != 0;
}

std::string WhyRefused(const JsonAnswer& answer) {
  const std::string& description = StringMember(answer.body, "error_description");
  const std::string& code = StringMember(answer.body, "error");
  return Concat("HTTP ", answer.status, code.empty() ? "" : ", ", code,
                description.empty() ? "" : ": ", description);
}

std::string WayToAuthenticate(const Json& metadata, bool has_secret) {
  constexpr const char* kKey = "token_endpoint_auth_methods_supported";
  if (!has_secret && (IssuerLists(metadata, kKey, "none") || !metadata.contains(kKey)))
    return "none";
  return IssuerLists(metadata, kKey, kSecretInBody) && !IssuerLists(metadata, kKey, kSecretInHeader)
             ? kSecretInBody
             : kSecretInHeader;
}

Task<Result<void>> RegisterClient(const Server& server, const Json& metadata,
                                  Authorization& begun) {
  constexpr const char* kCure = R"(; register one yourself, and give "oauth": {"clientId": ...})";
  const std::string& endpoint = StringMember(metadata, "registration_endpoint");
  if (endpoint.empty())
    co_return Error{ErrorCode::kRefused, Concat("its issuer registers no clients", kCure)};
  Login& login = begun.login;
  Json client{{"client_name", "modrail"},
              {"application_type", "native"},
              {"redirect_uris", {begun.redirect_uri}},
              {"grant_types", Json::array({"authorization_code", "refresh_token"})},
              {"response_types", {"code"}},
              {"token_endpoint_auth_method", WayToAuthenticate(metadata, false)}};
  if (!login.scope.empty()) client["scope"] = login.scope;
  HttpRequest request{endpoint, {{"content-type", "application/json"}}, DumpJson(client)};
  BOOST_OUTCOME_CO_TRY(const JsonAnswer answer, co_await FetchJson(server.env, std::move(request)));
  login.client_id = StringMember(answer.body, "client_id");
  login.client_secret = StringMember(answer.body, "client_secret");
  login.client_authentication = StringMember(answer.body, "token_endpoint_auth_method");
  if (!login.client_id.empty()) co_return Ok();
  co_return Error{ErrorCode::kRefused, Concat("its issuer registered no client (",
                                              Abbreviate(WhyRefused(answer), 300), ")", kCure)};
}

std::string ScopeToAskFor(const OAuthOptions& options, const Issuer& issuer, const Login& last) {
  std::string scope = options.scopes;
  if (scope.empty() && last.issuer == StringMember(issuer.metadata, "issuer")) scope = last.scope;
  if (options.scopes.empty()) scope = JoinScopes(scope, last.wanted_scope);
  if (scope.empty()) scope = JoinScopes(issuer.scopes, "");
  // Some issuers give no refresh token without it. By itself it would displace their default scope.
  if (!scope.empty() && IssuerLists(issuer.metadata, "scopes_supported", "offline_access"))
    scope = JoinScopes(scope, "offline_access");
  return scope;
}

Task<Result<JsonAnswer>> PostAsClient(const Server& server, const Login& login, std::string url,
                                      Variables fields) {
  HttpRequest request{std::move(url), {{"content-type", "application/x-www-form-urlencoded"}}};
  // Some issuers look for the id in the body even if the header has it.
  fields["client_id"] = login.client_id;
  if (login.client_authentication == kSecretInBody) fields["client_secret"] = login.client_secret;
  if (login.client_authentication == kSecretInHeader && !login.client_secret.empty()) {
    const std::string pair =
        PercentEncoded(login.client_id) + ":" + PercentEncoded(login.client_secret);
    request.headers.emplace_back("authorization", "Basic " + absl::Base64Escape(pair));
  }
  request.body = FormOf(fields);
  return FetchJson(server.env, std::move(request));
}

std::int64_t RenewalTime(const Json& expires_in) {
  double seconds = expires_in.is_number() ? expires_in.get<double>() : 0;
  if (expires_in.is_string() && !absl::SimpleAtod(expires_in.get<std::string>(), &seconds))
    return 0;
  if (const bool is_usable = seconds > 0 && seconds < 1e10; !is_usable) return 0;
  seconds -= std::min(kRenewalMarginSeconds, seconds / 2);
  return Clock::System()->NowMs() + static_cast<std::int64_t>(seconds * 1000);
}

Task<Result<Login>> AskForTokens(const Server& server, Login login, Variables fields) {
  fields["resource"] = login.resource;
  BOOST_OUTCOME_CO_TRY(const JsonAnswer answer,
                       co_await PostAsClient(server, login, login.token_endpoint, fields));
  const std::string& token = StringMember(answer.body, "access_token");
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    std::vector secrets{login.refresh_token, login.client_secret};
    std::erase_if(secrets, IsPlaceholder);
    const bool is_final = answer.status <= 401 && answer.body.contains("error");
    co_return Error{is_final ? ErrorCode::kAuthenticationFailed : ErrorCode::kServerError,
                    Concat("its issuer gave no token (",
                           Abbreviate(MaskSecrets(WhyRefused(answer), secrets), 300), ")")};
  }
  login.access_token = token;
  if (const std::string& next = StringMember(answer.body, "refresh_token"); !next.empty())
    login.refresh_token = next;
  login.renew_at_ms = RenewalTime(Member(answer.body, "expires_in"));
  login.is_refused = false;
  co_return login;
}

std::string AuthorizationUrl(const std::string& endpoint, const Authorization& begun) {
  const std::string challenge =
      absl::WebSafeBase64Escape(absl::HexStringToBytes(Sha256({begun.verifier})));
  return Concat(endpoint, endpoint.find('?') == std::string::npos ? "?" : "&",
                FormOf({{"response_type", "code"},
                        {"client_id", begun.login.client_id},
                        {"redirect_uri", begun.redirect_uri},
                        {"scope", begun.login.scope},
                        {"state", begun.state},
                        {"code_challenge", challenge},
                        {"code_challenge_method", "S256"},
                        {"resource", begun.login.resource}}));
}

}  // namespace

std::string JoinScopes(const std::string& left, const std::string& right) {
  const std::vector<std::string> all = absl::StrSplit(left + " " + right, ' ', absl::SkipEmpty());
  std::vector<std::string> scopes;
  for (const std::string& scope : all) {
    if (std::ranges::count(scopes, scope) == 0) scopes.push_back(scope);
  }
  return absl::StrJoin(scopes, " ");
}

Task<Result<Authorization>> BeginLogin(Server server, Login last, std::string redirect_uri,
                                       std::string client_secret) {
  const OAuthOptions options = server.oauth.value_or(OAuthOptions());
  BOOST_OUTCOME_CO_TRY(const Issuer issuer, co_await FindIssuer(server, last));
  const Json& metadata = issuer.metadata;
  Authorization begun{
      .state = RandomToken(),
      .verifier = RandomToken() + RandomToken(),
      .redirect_uri = std::move(redirect_uri),
      .promises_issuer = Member(metadata, "authorization_response_iss_parameter_supported") == true,
      .login = {.resource_metadata_url = last.resource_metadata_url,
                .issuer = StringMember(metadata, "issuer"),
                .token_endpoint = StringMember(metadata, "token_endpoint"),
                .revocation_endpoint = StringMember(metadata, "revocation_endpoint"),
                .resource = issuer.resource,
                .scope = ScopeToAskFor(options, issuer, last)}};
  Login& login = begun.login;
  if (!options.client_id.empty()) {
    const bool is_known = last.issuer == login.issuer && last.client_id == options.client_id;
    login.client_id = options.client_id;
    login.client_secret = client_secret.empty() && is_known ? last.client_secret : client_secret;
  } else if (!options.client_metadata_url.empty() &&
             Member(metadata, "client_id_metadata_document_supported") == true) {
    login.client_id = options.client_metadata_url;
  } else {
    BOOST_OUTCOME_CO_TRY(co_await RegisterClient(server, metadata, begun));
  }
  if (login.client_authentication.empty())
    login.client_authentication = WayToAuthenticate(metadata, !login.client_secret.empty());
  begun.url = AuthorizationUrl(StringMember(metadata, "authorization_endpoint"), begun);
  co_return begun;
}

Task<Result<Login>> FinishLogin(Server server, Authorization begun, Variables redirect) {
  if (redirect.contains("iss") ? redirect["iss"] != begun.login.issuer : begun.promises_issuer) {
    co_return Error{ErrorCode::kRefused,
                    "the answer does not come from its issuer, " + begun.login.issuer};
  }
  if (redirect["code"].empty()) {
    co_return Error{ErrorCode::kRefused,
                    Concat("its issuer said no: ", Abbreviate(redirect["error"], 100), " ",
                           Abbreviate(redirect["error_description"], 300))};
  }
  co_return co_await AskForTokens(server, std::move(begun.login),
                                  {{"grant_type", "authorization_code"},
                                   {"code", redirect["code"]},
                                   {"code_verifier", begun.verifier},
                                   {"redirect_uri", begun.redirect_uri}});
}

Task<Result<Login>> RenewLogin(Server server, Login login) {
  co_return co_await AskForTokens(
      server, login, {{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}});
}

Task<Result<void>> RevokeLogin(Server server, Login login) {
  if (login.revocation_endpoint.empty() || login.access_token.empty()) co_return Ok();
  const std::string token = login.refresh_token.empty() ? login.access_token : login.refresh_token;
  BOOST_OUTCOME_CO_TRY(
      const JsonAnswer answer,
      co_await PostAsClient(server, login, login.revocation_endpoint, {{"token", token}}));
  if (answer.status < 300) co_return Ok();
  co_return Error{ErrorCode::kRefused, Concat("HTTP ", answer.status)};
}

}  // namespace modrail::mods::mcp
