#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "modrail/events/secrets.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/anthropic/wire.hpp"
#include "mods/common/providers/client.hpp"
#include "mods/common/tuning.hpp"

namespace modrail::mods {
namespace anthropic {
namespace {

constexpr ModelClient::Limits kLimits{.images = {.base64_bytes_max = 5 * 1024 * 1024,
                                                 .side_pixels_max = 8000,
                                                 .count_max = 100,
                                                 .few_max = 20,
                                                 .crowded_side_pixels_max = 2000},
                                      .tools_max = std::numeric_limits<std::size_t>::max()};

struct Family {
  const char* alias;
  const char* current;
  const char* variable;  // It names another.
};
constexpr std::array<Family, 6> kFamilies{{
    {"haiku", "claude-haiku-5-5", "ANTHROPIC_DEFAULT_HAIKU_MODEL"},
    {"sonnet", "claude-sonnet-5-6", "ANTHROPIC_DEFAULT_SONNET_MODEL"},
    {"opusplan", "claude-sonnet-5-6", "ANTHROPIC_DEFAULT_SONNET_MODEL"},
    {"opus", "claude-opus-5-6", "ANTHROPIC_DEFAULT_OPUS_MODEL"},
    {"best", "claude-opus-5-6", "ANTHROPIC_DEFAULT_OPUS_MODEL"},
    {"fable", "claude-fable-5-2", "ANTHROPIC_DEFAULT_FABLE_MODEL"},
}};

// What the variables ask of an agent's requests.
struct Wishes {
  std::optional<std::int64_t> output_tokens;
  Json cache_breakpoint = Dialect().cache_breakpoint;
};

Wishes WishesOf(const Host& host) {
  constexpr double kOutputTokensMax = 128'000;
  const TuningValues values(host);
  Wishes wishes;
  if (const double tokens =
          values.Number("CLAUDE_CODE_MAX_OUTPUT_TOKENS", kOutputTokensMax).value_or(0);
      tokens >= 1)
    wishes.output_tokens = static_cast<std::int64_t>(tokens);
  const std::string life =
      values.Text(host.session().agent ? "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"
                                       : "CLAUDE_CODE_PROMPT_CACHE_TTL");
  const bool is_long = life == "1h" || (life != "5m" && values.IsOn("ENABLE_PROMPT_CACHING_1H"));
  if (is_long && !values.IsOn("FORCE_PROMPT_CACHING_5M")) wishes.cache_breakpoint["ttl"] = "1h";
  if (values.IsOn("DISABLE_PROMPT_CACHING")) wishes.cache_breakpoint = nullptr;
  return wishes;
}

struct Options {
  std::optional<std::string> base_url;
  std::optional<std::string> api_key;
  std::optional<std::string> auth_token;
  std::optional<std::string> betas;
  std::optional<std::int64_t> retries;
  Json body;
  std::optional<Variables> env;
  MODRAIL_FIELDS(Options, base_url, api_key, auth_token, betas, retries, body, env)
};

// "Name: value", one on each line. Names are given in lower case.
Result<Variables> ParseHeaders(const std::string& text) {
  static const RE2 header(R"(\s*([\w-]+)\s*:\s*(.*?)\s*)");
  Variables headers;
  for (const std::string& line :
       std::vector<std::string>(absl::StrSplit(text, '\n', absl::SkipWhitespace()))) {
    std::string name;
    std::string value;
    if (!RE2::FullMatch(line, header, &name, &value))
      return Error{ErrorCode::kInvalidArgument,
                   R"(each line of ANTHROPIC_CUSTOM_HEADERS must be "Name: value")"};
    headers[absl::AsciiStrToLower(name)] = value;
  }
  return headers;
}

class Client final : public ModelClient {
 public:
  explicit Client(Options options)
      : ModelClient(kLimits, options.env.value_or(Variables())),
        options_(std::move(options)),
        custom_headers_(ParseHeaders(Variable("ANTHROPIC_CUSTOM_HEADERS").value_or(""))) {
    if (!options_.base_url) options_.base_url = Variable("ANTHROPIC_BASE_URL");
    if (options_.api_key || options_.auth_token) return;
    options_.api_key = Variable("ANTHROPIC_API_KEY");
    options_.auth_token = Variable("ANTHROPIC_AUTH_TOKEN");
  }

  void Follow(Wishes wishes) { wishes_ = std::move(wishes); }

 private:
  Result<void> Check() const override {
    BOOST_OUTCOME_TRY(custom_headers_);
    const Variables headers = Headers();
    if (headers.contains("authorization") || headers.contains("x-api-key")) return Ok();
    return Error{
        ErrorCode::kMissingKey,
        "there is no key for Anthropic's API: set ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN)"};
  }

  ProviderAbilities Abilities() const override { return {.searches_web = true, .reads_pdf = true}; }

  std::vector<std::string> Secrets() const override {
    std::vector<std::string> secrets =
        FindSecrets({{"url", options_.base_url.value_or("")},
                     {"headers", custom_headers_ ? custom_headers_.value() : Variables()}});
    secrets.insert(secrets.end(),
                   {options_.api_key.value_or(""), options_.auth_token.value_or(""),
                    ProcessVariable("ANTHROPIC_API_KEY"), ProcessVariable("ANTHROPIC_AUTH_TOKEN")});
    return secrets;
  }

  // A server that was given no model of Claude's has those that the variables name, and no others.
  Variables Aliases(const std::string& model) const override {
    Variables aliases;
    const bool has_claude = model.empty() || model.starts_with("claude-");
    for (const Family& family : kFamilies) {
      if (has_claude) aliases[family.alias] = family.current;
      if (const auto chosen = Variable(family.variable)) aliases[family.alias] = *chosen;
    }
    if (model.empty()) aliases["default"] = aliases["opus"];
    return aliases;
  }

  Variables Headers() const {
    Variables headers = custom_headers_.value();
    headers.emplace("anthropic-version", "2023-06-01");
    // Never both: the API may answer 401 to that. A token is meant for a gateway, so it wins.
    if (options_.auth_token) {
      headers.emplace("authorization", "Bearer " + *options_.auth_token);
    } else if (options_.api_key) {
      headers.emplace("x-api-key", *options_.api_key);
    }
    if (options_.betas) {
      std::string& betas = headers["anthropic-beta"];
      betas += (betas.empty() ? "" : ",") + *options_.betas;
    }
    return headers;
  }

  Dialect& DialectFor(const std::string& model) {
    return dialects_.try_emplace(model, DialectOf(model)).first->second;
  }

  Dialect WishedDialectFor(const std::string& model) {
    Dialect dialect = DialectFor(model);
    dialect.cache_breakpoint = wishes_.cache_breakpoint;
    dialect.default_output_tokens = wishes_.output_tokens.value_or(dialect.default_output_tokens);
    if (const auto limit = output_limits_.find(model); limit != output_limits_.end())
      dialect.default_output_tokens = std::min(dialect.default_output_tokens, limit->second);
    return dialect;
  }

  Task<ModelResponse> Send(const ModelRequest& request, const WireTools& tools,
                           const TextSink& on_text) override {
    auto body = RequestBody(request, tools, WishedDialectFor(request.model), options_.body);
    if (!body) co_return ModelError{body.error().code, body.error().message};
    const Variables headers = Headers();
    HttpRequest sent{
        JoinUrl(options_.base_url.value_or("https://api.anthropic.com"), "/v1/messages"),
        {headers.begin(), headers.end()},
        std::move(body).value()};
    co_return co_await Exchange(http(), std::move(sent), *MakeDecoder(on_text, request.on_call),
                                options_.auth_token ? "ANTHROPIC_AUTH_TOKEN" : "ANTHROPIC_API_KEY");
  }

  bool Learn(const ModelRequest& request, const std::string& refusal) override {
    static const RE2 lower_limit(R"(max_tokens: \d+ > (\d+))");
    static const RE2 not_adaptive("adaptive|not support the effort");
    Dialect& dialect = DialectFor(request.model);
    if (std::int64_t limit = 0; !request.max_output_tokens &&
                                RE2::PartialMatch(refusal, lower_limit, &limit) &&
                                limit < WishedDialectFor(request.model).default_output_tokens) {
      output_limits_[request.model] = limit;
      return true;
    }
    return request.effort && RE2::PartialMatch(refusal, not_adaptive) &&
           !std::exchange(dialect.thinks_by_budget, true);
  }

  Options options_;
  Result<Variables> custom_headers_;
  std::map<std::string, Dialect> dialects_;            // By model.
  std::map<std::string, std::int64_t> output_limits_;  // Those that the server has told of.
  Wishes wishes_;
};

template <class E>
void FollowWishesAt(Registrar& on, const std::shared_ptr<Client>& client) {
  on.Event<E>([client](Host& host, const E& event, Next<E> next) {
    client->Follow(WishesOf(host));
    return next(event);
  });
}

void Register(Registrar& on, const Json& given) {
  const auto options = ReadOptions<Options>(given);
  const auto client = std::make_shared<Client>(options);
  if (on.session().edition >= 2 && on.session().Shared<Tuning>()->Concerns(Tuned::kRequests)) {
    FollowWishesAt<TurnStep>(on, client);
    FollowWishesAt<ModelComplete>(on, client);
    FollowWishesAt<ModelFork>(on, client);
  }
  ModelClient::Register(on, std::string(kProvider), client, options.retries);
}

}  // namespace
}  // namespace anthropic

Mod Anthropic(Json options) { return {"anthropic", anthropic::Register, std::move(options)}; }

}  // namespace modrail::mods
