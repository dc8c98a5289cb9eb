#include <re2/re2.h>

#include "modrail/events/secrets.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/common/providers/client.hpp"
#include "mods/openai/responses.hpp"
#include "mods/openai/window.hpp"
#include "mods/openai/wire.hpp"

namespace modrail::mods {
namespace openai {
namespace {

constexpr std::size_t kDefaultToolsMax = 128;
constexpr ImageLimits kImageLimits{.base64_bytes_max = 20 * 1024 * 1024,
                                   .side_pixels_max = std::numeric_limits<std::int64_t>::max(),
                                   .count_max = 500,
                                   .few_max = 500};

struct Options {
  std::optional<std::string> api;
  std::optional<std::string> base_url;
  std::optional<std::string> api_key;
  std::optional<std::string> output_limit_field;
  std::optional<std::int64_t> retries;
  Json body;
  std::optional<std::size_t> tools_max;
  std::optional<Variables> env;
  MODRAIL_FIELDS(Options, api, base_url, api_key, output_limit_field, retries, body, tools_max, env)
};

class Client final : public ModelClient {
 public:
  explicit Client(Options options)
      : ModelClient({kImageLimits, options.tools_max.value_or(kDefaultToolsMax)},
                    options.env.value_or(Variables())),
        options_(std::move(options)) {
    if (!options_.api_key) options_.api_key = Variable("OPENAI_API_KEY");
    if (!options_.base_url)
      options_.base_url = Variable("OPENAI_BASE_URL").value_or("https://api.openai.com/v1");
    // Without a word on the API, these two options were written for Chat Completions.
    const bool suits_chat = !AtOpenAi() || !options_.body.empty() || options_.output_limit_field;
    const std::string api = options_.api.value_or(suits_chat ? "chat" : "responses");
    if (api != "chat" && api != "responses")
      throw std::invalid_argument(R"(the option "api" must be "responses" or "chat")");
    uses_responses_ = api == "responses";
  }

 private:
  bool AtOpenAi() const { return IsOpenAisOwn(*options_.base_url); }

  // Local servers need no key.
  Result<void> Check() const override {
    if (options_.api_key || !AtOpenAi()) return Ok();
    return Error{ErrorCode::kMissingKey,
                 "there is no key for OpenAI's API: set OPENAI_API_KEY, or OPENAI_BASE_URL for "
                 "another server"};
  }

  ProviderAbilities Abilities() const override {
    return {.searches_web = uses_responses_, .reads_pdf = uses_responses_};
  }

  std::vector<std::string> Secrets() const override {
    std::vector<std::string> secrets = FindSecrets(*options_.base_url);
    secrets.insert(secrets.end(),
                   {options_.api_key.value_or(""), ProcessVariable("OPENAI_API_KEY")});
    return secrets;
  }

  Dialect& DialectFor(const std::string& model) {
    const Dialect usual{
        options_.output_limit_field.value_or(AtOpenAi() ? "max_completion_tokens" : "max_tokens")};
    return dialects_.try_emplace(model, usual).first->second;
  }

  HttpRequest RequestTo(std::string url) const {
    HttpRequest request{std::move(url)};
    if (options_.api_key)
      request.headers.emplace_back("authorization", "Bearer " + *options_.api_key);
    for (const auto& [header, variable] : {std::pair{"openai-organization", "OPENAI_ORG_ID"},
                                           std::pair{"openai-project", "OPENAI_PROJECT_ID"}}) {
      if (auto value = Variable(variable)) request.headers.emplace_back(header, *value);
    }
    return request;
  }

  Task<ModelResponse> Send(const ModelRequest& request, const WireTools& tools,
                           const TextSink& on_text) override {
    return uses_responses_ ? SendForResponse(request, tools, on_text)
                           : SendForCompletion(request, tools, on_text);
  }

  Task<ModelResponse> SendForResponse(const ModelRequest& request, const WireTools& tools,
                                      const TextSink& on_text) {
    HttpRequest sent = RequestTo(JoinUrl(*options_.base_url, "/responses"));
    sent.body = ResponsesBody(request, tools, DialectFor(request.model), options_.body);
    co_return co_await Exchange(http(), std::move(sent),
                                *MakeResponsesDecoder(on_text, request.on_call), "OPENAI_API_KEY");
  }

  Task<ModelResponse> SendForCompletion(const ModelRequest& request, const WireTools& tools,
                                        const TextSink& on_text) {
    HttpRequest sent = RequestTo(JoinUrl(*options_.base_url, "/chat/completions"));
    sent.body = RequestBody(request, tools, DialectFor(request.model), options_.body);
    std::string fingerprint;
    ModelResponse response =
        co_await Exchange(http(), std::move(sent),
                          *MakeDecoder(on_text, &fingerprint, request.on_call), "OPENAI_API_KEY");
    auto* reply = std::get_if<Reply>(&response);
    if (reply == nullptr) co_return response;
    const bool is_ollama = fingerprint == "fp_ollama";
    if (is_ollama) reply->window_tokens = co_await OllamasWindow(request.model);
    if (auto overflow = FindSilentCut(request, *reply, is_ollama)) co_return std::move(*overflow);
    co_return response;
  }

  Task<std::optional<std::int64_t>> OllamasWindow(const std::string& model) {
    if (!windows_.contains(model))
      windows_.emplace(model,
                       co_await AskOllamaForWindow(http(), RequestTo(*options_.base_url), model));
    co_return windows_.at(model);
  }

  bool Learn(const ModelRequest& request, const std::string& refusal) override {
    static const RE2 names_reasoning(R"(['"`.]reasoning\b)");
    const auto mentions = [&](const char* word) { return refusal.find(word) != std::string::npos; };
    Dialect& dialect = DialectFor(request.model);
    const Dialect before = dialect;
    if (uses_responses_) {
      if (mentions("ncrypted content is not supported")) dialect.encrypts_reasoning = false;
      if (mentions("reasoning.summary") || mentions("reasoning summaries"))
        dialect.summarizes_reasoning = false;
      return dialect != before;
    }
    if (!request.effort && mentions("reasoning_effort")) dialect.needs_reasoning_off = true;
    if (RE2::PartialMatch(refusal, names_reasoning)) dialect.takes_reasoning_back = false;
    if (!options_.output_limit_field && mentions("max_completion_tokens"))
      dialect.output_limit_field = "max_completion_tokens";
    return dialect != before;
  }

  Options options_;
  bool uses_responses_ = false;
  std::map<std::string, Dialect> dialects_;                     // By model.
  std::map<std::string, std::optional<std::int64_t>> windows_;  // The same.
};

void Register(Registrar& on, const Json& given) {
  const auto options = ReadOptions<Options>(given);
  ModelClient::Register(on, std::string(kProvider), std::make_shared<Client>(options),
                        options.retries);
}

}  // namespace

bool IsOpenAisOwn(const std::string& base_url) {
  static const RE2 own(R"(^https://([a-z]+\.)?api\.openai\.com/)");
  return RE2::PartialMatch(base_url, own);
}

}  // namespace openai

Mod OpenAi(Json options) { return {"openai", openai::Register, std::move(options)}; }

}  // namespace modrail::mods
