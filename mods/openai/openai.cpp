#include <set>

#include "modrail/mods/builtin.hpp"
#include "mods/openai/wire.hpp"
#include "mods/support/options.hpp"
#include "mods/support/retry.hpp"

namespace modrail::mods {
namespace openai {
namespace {

struct Options {
  std::optional<std::string> base_url;
  std::optional<std::string> api_key;
  std::optional<std::string> output_limit_field;
  std::optional<std::int64_t> retries;
  Json body;
  MODRAIL_FIELDS(Options, base_url, api_key, output_limit_field, retries, body)
};

class Client {
 public:
  explicit Client(Options options) : options_(std::move(options)) {
    if (!options_.api_key) options_.api_key = NonEmpty(Environment("OPENAI_API_KEY"));
    if (!options_.base_url) {
      options_.base_url =
          NonEmpty(Environment("OPENAI_BASE_URL")).value_or("https://api.openai.com/v1");
    }
  }

  const Options& options() const { return options_; }

  // Local servers need no key.
  Result<void> Check() const {
    if (options_.api_key || !AtOpenAi()) return Ok();
    return Error{ErrorCode::kMissingKey,
                 "there is no key for OpenAI's API: set OPENAI_API_KEY, or OPENAI_BASE_URL for "
                 "another server"};
  }

  Task<ModelResponse> Request(const ModelRequest& request, const TextSink& on_text) {
    if (const auto ready = Check(); !ready)
      co_return ModelError{ready.error().code, ready.error().message};
    ModelResponse response =
        co_await Exchange(http_, Build(request), *MakeDecoder(on_text), "OPENAI_API_KEY");
    // Some models take tools on this endpoint only if reasoning is expressly switched off.
    const auto* error = std::get_if<ModelError>(&response);
    if (error != nullptr && error->code == ErrorCode::kInvalidRequest && !request.effort &&
        error->message.find("reasoning_effort") != std::string::npos &&
        without_reasoning_.insert(request.model).second) {
      response = co_await Exchange(http_, Build(request), *MakeDecoder(on_text), "OPENAI_API_KEY");
    }
    co_return response;
  }

 private:
  bool AtOpenAi() const { return options_.base_url->starts_with("https://api.openai.com/"); }

  HttpRequest Build(const ModelRequest& request) const {
    Json body = RequestBody(request, options_.output_limit_field.value_or(
                                         AtOpenAi() ? "max_completion_tokens" : "max_tokens"));
    if (!request.effort && without_reasoning_.contains(request.model))
      body["reasoning_effort"] = "none";
    if (options_.body.is_object()) body.merge_patch(options_.body);
    HttpRequest http{JoinUrl(*options_.base_url, "/chat/completions"), {}, DumpJson(body)};
    if (options_.api_key) http.headers.emplace_back("authorization", "Bearer " + *options_.api_key);
    for (const auto& [header, variable] : {std::pair{"openai-organization", "OPENAI_ORG_ID"},
                                           std::pair{"openai-project", "OPENAI_PROJECT_ID"}}) {
      if (auto value = NonEmpty(Environment(variable))) http.headers.emplace_back(header, *value);
    }
    return http;
  }

  Options options_;
  HttpClient http_;
  std::set<std::string> without_reasoning_;
};

void Register(Registrar& on, const Json& options) {
  const auto client = std::make_shared<Client>(ReadOptions<Options>(options));
  on.Secret(client->options().api_key.value_or(""));
  on.Provider({std::string(kProvider), std::bind_front(&Client::Request, client),
               [client](const std::string&) -> Task<Result<void>> { co_return client->Check(); }});
  RegisterRetries(on, std::string(kProvider), client->options().retries);
}

}  // namespace
}  // namespace openai

Mod OpenAi(Json options) { return {"openai", openai::Register, std::move(options)}; }

}  // namespace modrail::mods
