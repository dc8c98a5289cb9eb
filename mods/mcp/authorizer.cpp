#include "mods/mcp/authorizer.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/mcp/oauth.hpp"
#include "mods/mcp/urls.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::chrono::seconds kHelperTimeout{10};
constexpr std::size_t kHelperOutputBytesMax = 64 * 1024;

Error HelperFailure(std::string_view how) {
  return {ErrorCode::kAuthenticationFailed, Concat("its headersHelper ", how)};
}

// What a helper prints may hold a token, so no error quotes it.
Result<Variables> HeadersPrinted(const ProcessResult& ran) {
  static const RE2 header(R"([\w!#$%&'*+.^`|~-]+\n[^\r\n\x00]*)");
  if (ran.timed_out) return HelperFailure("took more than 10 s");
  if (ran.status != 0) return HelperFailure(Concat("ended with the status ", ran.status));
  const Result<Json> json = ParseJson(WithoutBom(ran.output));
  if (!json || !json.value().is_object()) return HelperFailure("printed no JSON object");
  Variables headers;
  for (const auto& [name, value] : json.value().items()) {
    if (!value.is_string() || !RE2::FullMatch(name + "\n" + value.get<std::string>(), header))
      return HelperFailure("printed a header that is not one line of text");
    headers[absl::AsciiStrToLower(name)] = value;
  }
  return headers;
}

std::string TokenIn(const Variables& headers) {
  const auto found = headers.find("authorization");
  return found == headers.end() ? "" : found->second.substr(found->second.find(' ') + 1);
}

bool IsDue(const Login& login) {
  return !login.refresh_token.empty() && login.renew_at_ms != 0 &&
         login.renew_at_ms <= Clock::System()->NowMs();
}

}  // namespace

std::string LoginCommand(const Server& server) {
  static const RE2 plain(R"(\w[\w.:-]*)");
  if (RE2::FullMatch(server.name, plain)) return "modrail mcp login " + server.name;
  return Concat("modrail mcp login '", absl::StrReplaceAll(server.name, {{"'", R"('\'')"}}), "'");
}

bool HasOwnToken(const Server& server) {
  return std::ranges::any_of(server.headers, [](const auto& header) {
    return absl::EqualsIgnoreCase(header.first, "authorization");
  });
}

void Authorizer::Compose() {
  headers_ = given_.value_or(Variables());
  if (!login_.access_token.empty())
    headers_.emplace("authorization", "Bearer " + login_.access_token);
  std::vector<std::string> found = FindSecrets({{"headers", headers_}});
  found.push_back(TokenIn(headers_));
  for (std::string& secret : found) {
    if (!IsPlaceholder(secret) && std::ranges::count(secrets_, secret) == 0)
      secrets_.push_back(std::move(secret));
  }
}

std::string Authorizer::Masked(std::string text) const {
  return MaskSecrets(std::move(text), secrets_);
}

Task<Result<void>> Authorizer::RunHelper() {
  Variables given;
  if (!server_.headers_helper.arguments.empty()) {
    Command command = server_.headers_helper;
    command.environment["CLAUDE_CODE_MCP_SERVER_NAME"] = server_.name;
    command.environment["CLAUDE_CODE_MCP_SERVER_URL"] = server_.url;
    const auto ran = co_await RunProcess(command, {kHelperTimeout, kHelperOutputBytesMax});
    if (!ran) co_return HelperFailure("did not start: " + ran.error().message);
    BOOST_OUTCOME_CO_TRY(given, HeadersPrinted(ran.value()));
  }
  for (const auto& [name, value] : server_.headers)
    given.emplace(absl::AsciiStrToLower(name), value);
  given_ = std::move(given);
  co_return Ok();
}

Task<Result<void>> Authorizer::ReadLogin() {
  if (!UsesLogin() || server_.logins_file.empty() || server_.withholds_login) co_return Ok();
  BOOST_OUTCOME_CO_TRY(Logins logins,
                       co_await RunBlocking([this] { return ReadLogins(server_.logins_file); }));
  login_ = std::move(logins[server_.url]);
  co_return Ok();
}

Task<Result<void>> Authorizer::RefreshUnderLock(std::shared_ptr<Authorizer> self,
                                                std::string stale) {
  const Server& server = self->server_;
  BOOST_OUTCOME_CO_TRY(auto locked, co_await LockedLogin::Take(server.logins_file, server.url));
  Login& login = locked.login();
  if (login.access_token == stale && !login.refresh_token.empty()) {
    Result<Login> renewed = co_await RenewLogin(server, login);
    if (!renewed && renewed.error().code != ErrorCode::kAuthenticationFailed) {
      // The server itself has not been asked, and may be again.
      co_return Error{ErrorCode::kNetwork,
                      "the login could not be renewed: " + renewed.error().message};
    }
    if (renewed)
      login = std::move(renewed).value();
    else
      login.refresh_token.clear();
    BOOST_OUTCOME_CO_TRY(co_await locked.Save());
  }
  self->login_ = login;
  co_return Ok();
}

// It is a job of its own, since a cancel between the issuer's answer and the file would lose the
// only refresh token.
Task<Result<void>> Authorizer::Refresh(std::string stale) {
  const auto executor = co_await asio::this_coro::executor;
  const auto done = std::make_shared<Condition>(executor);
  const auto result = std::make_shared<std::optional<Result<void>>>();
  const auto job =
      Job::Start(executor, StoreResult(RefreshUnderLock(shared_from_this(), stale), *result),
                 [done, result] { done->NotifyAll(); });
  while (!job->done()) co_await done->Wait();
  co_return result->value_or(Error{ErrorCode::kNetwork, "the login could not be renewed"});
}

Task<Result<Variables>> Authorizer::Headers() {
  const auto turn = co_await turn_.Lock();
  if (!given_) {
    BOOST_OUTCOME_CO_TRY(co_await RunHelper());
    BOOST_OUTCOME_CO_TRY(co_await ReadLogin());
  }
  // If that fails the token may still be good, and otherwise the server will say so.
  if (IsDue(login_)) (void)co_await Refresh(login_.access_token);
  Compose();
  co_return headers_;
}

Task<Result<bool>> Authorizer::Renew(HttpResponse refusal, Variables sent) {
  const auto turn = co_await turn_.Lock();
  if (headers_ != sent) co_return true;
  BOOST_OUTCOME_CO_TRY(co_await RunHelper());
  BOOST_OUTCOME_CO_TRY(co_await ReadLogin());
  if (UsesLogin() && refusal.status == 401 && !login_.refresh_token.empty()) {
    BOOST_OUTCOME_CO_TRY(co_await Refresh(TokenIn(sent)));
  }
  Compose();
  co_return headers_ != sent;
}

Task<Error> Authorizer::GiveUp(HttpResponse refusal, Variables sent) {
  const auto failure = [&](const std::string& words) {
    return Error{ErrorCode::kAuthenticationFailed, Concat("HTTP ", refusal.status, "; ", words)};
  };
  if (!UsesLogin()) co_return failure("the server refuses the token in its entry's headers");
  const std::string challenge = refusal.header("www-authenticate");
  const std::string scope = ChallengeParameter(challenge, "scope");
  const bool wants_more = ChallengeParameter(challenge, "error") == "insufficient_scope";
  if (refusal.status == 403 && !wants_more && challenge.empty())
    co_return failure("the server forbids it");
  if (server_.withholds_login)
    co_return failure(
        R"(it needs a login, and principals get the operator's only if its entry has "shareLogin": true)");
  auto locked = co_await LockedLogin::Take(server_.logins_file, server_.url);
  if (locked && locked.value().login().access_token == TokenIn(sent)) {
    Login& login = locked.value().login();
    login.is_refused = !wants_more;
    login.wanted_scope = JoinScopes(login.wanted_scope, scope);
    if (auto url = ChallengeParameter(challenge, "resource_metadata"); !url.empty())
      login.resource_metadata_url = std::move(url);
    (void)co_await locked.value().Save();  // A login asks the server again, and reports the cause.
  }
  const std::string wanted =
      wants_more ? Concat(" with more rights (", Abbreviate(scope, 200), ")") : "";
  const bool is_pinned = wants_more && server_.oauth && !server_.oauth->scopes.empty();
  co_return failure(Concat(
      "it needs a login", wanted,
      is_pinned ? R"(; add them to its "scopes", and run: )" : "; run: ", LoginCommand(server_)));
}

Task<> Authorizer::NoteSuccess() {
  if (!std::exchange(login_.is_refused, false)) co_return;
  auto locked = co_await LockedLogin::Take(server_.logins_file, server_.url);
  if (!locked) co_return;
  locked.value().login().is_refused = false;
  (void)co_await locked.value().Save();
}

}  // namespace modrail::mods::mcp
