#include "modrail/mods/builtin.hpp"
#include "mods/anthropic/wire.hpp"
#include "mods/support/options.hpp"
#include "mods/support/retry.hpp"

namespace modrail::mods {
namespace anthropic {
namespace {

struct Options {
  std::optional<std::string> base_url;
  std::optional<std::string> api_key;
  std::optional<std::string> auth_token;
  std::optional<std::string> betas;
  std::optional<std::int64_t> retries;
  Json body;
  MODRAIL_FIELDS(Options, base_url, api_key, auth_token, betas, retries, body)
};

class Client {
 public:
  explicit Client(Options options) : options_(std::move(options)) {
    if (!options_.base_url) options_.base_url = NonEmpty(Environment("ANTHROPIC_BASE_URL"));
    if (options_.api_key || options_.auth_token) return;
    options_.api_key = NonEmpty(Environment("ANTHROPIC_API_KEY"));
    options_.auth_token = NonEmpty(Environment("ANTHROPIC_AUTH_TOKEN"));
  }

  const Options& options() const { return options_; }

  Result<void> Check() const {
    if (options_.api_key || options_.auth_token) return Ok();
    return Error{
        ErrorCode::kMissingKey,
        "there is no key for Anthropic's API: set ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN)"};
  }

  Task<ModelResponse> Request(const ModelRequest& request, const TextSink& on_text) {
    if (const auto ready = Check(); !ready)
      co_return ModelError{ready.error().code, ready.error().message};
    Json body = RequestBody(request);
    if (options_.body.is_object()) body.merge_patch(options_.body);
    HttpRequest http{
        JoinUrl(options_.base_url.value_or("https://api.anthropic.com"), "/v1/messages"),
        {{"anthropic-version", "2023-06-01"}},
        DumpJson(body)};
    // Never both: the API may answer 401 to that. A token is meant for a gateway, so it wins.
    if (options_.auth_token) {
      http.headers.emplace_back("authorization", "Bearer " + *options_.auth_token);
    } else {
      http.headers.emplace_back("x-api-key", *options_.api_key);
    }
    if (options_.betas) http.headers.emplace_back("anthropic-beta", *options_.betas);
    co_return co_await Exchange(http_, std::move(http), *MakeDecoder(on_text),
                                options_.auth_token ? "ANTHROPIC_AUTH_TOKEN" : "ANTHROPIC_API_KEY");
  }

 private:
  Options options_;
  HttpClient http_;
};

void Register(Registrar& on, const Json& options) {
  const auto client = std::make_shared<Client>(ReadOptions<Options>(options));
  on.Secret(client->options().api_key.value_or(""));
  on.Secret(client->options().auth_token.value_or(""));
  on.Provider({std::string(kProvider), std::bind_front(&Client::Request, client),
               [client](const std::string&) -> Task<Result<void>> { co_return client->Check(); }});
  RegisterRetries(on, std::string(kProvider), client->options().retries);
}

}  // namespace
}  // namespace anthropic

Mod Anthropic(Json options) { return {"anthropic", anthropic::Register, std::move(options)}; }

}  // namespace modrail::mods
