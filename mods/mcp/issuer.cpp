#include "mods/mcp/issuer.hpp"

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "mods/mcp/urls.hpp"

namespace modrail::mods::mcp {
namespace {

constexpr std::chrono::seconds kLoginRequestTimeout{20};
constexpr std::size_t kLoginAnswerBytesMax = 1024 * 1024;

Error Untrusted(std::string why) { return {ErrorCode::kRefused, std::move(why)}; }

// Only a server on this machine may send its client to this machine, or anywhere without TLS.
Result<Url> SafeUrl(const Server& server, const std::string& text) {
  const std::optional<Url> url = Url::Parse(text);
  const bool is_here = Url::Parse(server.url).value_or(Url()).is_loopback;
  if (url && (url->is_loopback ? is_here : url->origin.starts_with("https:"))) return *url;
  return Untrusted(Concat("a login needs an https address, or one on loopback for a server there, ",
                          "and \"", Abbreviate(text.substr(0, text.find('?')), 200),
                          "\" is neither"));
}

// The first of the documents that has `key`; null if none does.
Task<Result<Json>> FirstDocument(const Server& server, std::vector<std::string> urls,
                                 const char* key) {
  for (const std::string& url : urls) {
    BOOST_OUTCOME_CO_TRY(SafeUrl(server, url));
    BOOST_OUTCOME_CO_TRY(
        JsonAnswer answer,
        co_await FetchJson(server.env, {.url = url, .method = "GET", .follows_redirects = true}));
    if (answer.status == 200 && answer.body.contains(key)) co_return std::move(answer.body);
  }
  co_return Json();
}

// A token for another resource could be used there by this server.
Result<void> CheckResource(const Url& server, const std::string& resource) {
  const std::optional<Url> named = Url::Parse(resource);
  if (named && named->origin == server.origin && (server.path + "/").starts_with(named->path + "/"))
    return Ok();
  return Untrusted(Concat("the server asks for a token to \"", Abbreviate(resource, 200),
                          "\", which is not its own address"));
}

std::vector<std::string> MetadataUrls(const Url& issuer) {
  std::vector urls{Concat(issuer.origin, "/.well-known/oauth-authorization-server", issuer.path),
                   Concat(issuer.origin, "/.well-known/openid-configuration", issuer.path)};
  if (!issuer.path.empty())
    urls.push_back(Concat(issuer.origin, issuer.path, "/.well-known/openid-configuration"));
  return urls;
}

Task<Result<Json>> MetadataOf(const Server& server, const std::string& issuer) {
  BOOST_OUTCOME_CO_TRY(const Url url, SafeUrl(server, issuer));
  BOOST_OUTCOME_CO_TRY(Json metadata,
                       co_await FirstDocument(server, MetadataUrls(url), "token_endpoint"));
  const std::string& named = StringMember(metadata, "issuer");
  // Libraries add a slash to a bare host in one document, and not in the other.
  if (metadata.is_null() || named == issuer || named + "/" == issuer || named == issuer + "/")
    co_return metadata;
  co_return Untrusted(Concat("the metadata of ", issuer, " is that of another issuer, \"",
                             Abbreviate(named, 200), "\""));
}

Task<Result<Json>> FindMetadata(const Server& server, const Url& own, const Json& resource,
                                bool was_refused) {
  const Json& issuers = Member(resource, "authorization_servers");
  if (server.oauth && !server.oauth->issuer_metadata_url.empty())
    co_return co_await FirstDocument(server, {server.oauth->issuer_metadata_url}, "token_endpoint");
  if (issuers.is_array() && !issuers.empty() && issuers[0].is_string())
    co_return co_await MetadataOf(server, issuers[0].get<std::string>());
  // By the protocol of 2025-03-26 the server is its own issuer, and need not describe itself.
  BOOST_OUTCOME_CO_TRY(Json metadata, co_await MetadataOf(server, own.origin));
  if (!metadata.is_null() || !was_refused) co_return metadata;
  co_return Json{{"issuer", own.origin},
                 {"authorization_endpoint", own.origin + "/authorize"},
                 {"token_endpoint", own.origin + "/token"},
                 {"registration_endpoint", own.origin + "/register"},
                 {"code_challenge_methods_supported", {"S256"}}};
}

Result<void> CheckMetadata(const Server& server, const Json& metadata) {
  if (metadata.is_null()) {
    return Error{ErrorCode::kNotFound,
                 R"(no issuer of tokens is described for it; if it has one, give "oauth": )"
                 R"({"authServerMetadataUrl": ...})"};
  }
  for (const char* key : {"authorization_endpoint", "token_endpoint"}) {
    BOOST_OUTCOME_TRY(SafeUrl(server, StringMember(metadata, key)));
  }
  for (const char* key : {"registration_endpoint", "revocation_endpoint"}) {
    if (StringMember(metadata, key).empty()) continue;
    BOOST_OUTCOME_TRY(SafeUrl(server, StringMember(metadata, key)));
  }
  const Json& methods = Member(metadata, "code_challenge_methods_supported");
  if (std::count(methods.begin(), methods.end(), "S256") != 0) return Ok();
  return Untrusted("its issuer does not offer PKCE with S256, without which a login is not safe");
}

}  // namespace

Task<Result<JsonAnswer>> FetchJson(Variables env, HttpRequest request) {
  const std::string origin = Url::Parse(request.url).value_or(Url()).origin;
  request.headers.emplace_back("accept", "application/json");
  request.response_bytes_max = kLoginAnswerBytesMax;
  std::string body;
  const auto keep = [&body](const HttpResponse&, std::string_view bytes) {
    body += bytes;
    return true;
  };
  HttpClient http(std::move(env));
  const auto sent =
      co_await Clock::System()->Within(kLoginRequestTimeout, http.Send(std::move(request), keep));
  if (!sent) co_return Error{ErrorCode::kTimeout, origin + " gave no answer in time"};
  if (!*sent) co_return sent->error();
  Result<Json> json = ParseJson(WithoutBom(body));
  co_return JsonAnswer{sent->value().status,
                       json && json.value().is_object() ? std::move(json).value() : Json()};
}

Task<Result<Issuer>> FindIssuer(Server server, Login last) {
  BOOST_OUTCOME_CO_TRY(const Url own, SafeUrl(server, server.url));
  const std::string usual = own.origin + "/.well-known/oauth-protected-resource";
  std::vector urls{usual + own.path};
  if (!own.path.empty()) urls.push_back(usual);
  if (!last.resource_metadata_url.empty()) urls.insert(urls.begin(), last.resource_metadata_url);
  BOOST_OUTCOME_CO_TRY(const Json resource, co_await FirstDocument(server, urls, "resource"));

  // An issuer compares the name as text, so it is taken as the server spells it.
  Issuer issuer{.resource = resource.is_null() ? own.origin + own.path
                                               : StringMember(resource, "resource")};
  BOOST_OUTCOME_CO_TRY(CheckResource(own, issuer.resource));
  for (const Json& scope : Member(resource, "scopes_supported")) {
    if (scope.is_string()) issuer.scopes += scope.get<std::string>() + " ";
  }
  BOOST_OUTCOME_CO_TRY(issuer.metadata,
                       co_await FindMetadata(server, own, resource, last.is_refused));
  BOOST_OUTCOME_CO_TRY(CheckMetadata(server, issuer.metadata));
  co_return issuer;
}

}  // namespace modrail::mods::mcp
