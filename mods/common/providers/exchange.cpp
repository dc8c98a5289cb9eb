#include "mods/common/providers/exchange.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "modrail/base/text.hpp"
#include "mods/common/providers/errors.hpp"

namespace modrail::mods {
namespace {

constexpr std::size_t kErrorBodyBytesMax = 64 * 1024;

// Anthropic tells a subscription of these, and so may a gateway.
std::optional<std::vector<RateLimit>> RateLimitsIn(const HttpResponse& response) {
  std::vector<RateLimit> limits;
  for (const auto& [span, kind] : {std::pair{"5h", "five_hour"}, {"7d", "seven_day"}}) {
    const std::string start = Concat("anthropic-ratelimit-unified-", span);
    double used = 0;
    if (!absl::SimpleAtod(response.header(start + "-utilization"), &used) || !std::isfinite(used))
      continue;
    limits.push_back({kind, std::round(std::clamp(used, 0.0, 1e6) * 1000) / 10});
    if (std::uint32_t seconds = 0; absl::SimpleAtoi(response.header(start + "-reset"), &seconds))
      limits.back().resets_ms = std::int64_t{seconds} * 1000;
  }
  return limits.empty() ? std::nullopt : std::optional(std::move(limits));
}

class ResponseReader {
 public:
  explicit ResponseReader(ReplyDecoder& decoder) : decoder_(decoder) {}

  bool Read(const HttpResponse& response, std::string_view bytes) {
    if (start_.empty()) rate_limits_ = RateLimitsIn(response);
    if (!saw_event_ && start_.size() < kErrorBodyBytesMax) start_ += bytes;
    if (!response.ok()) return start_.size() < kErrorBodyBytesMax;
    Decode(parser_.Feed(bytes));
    return !decoded_;
  }

  ModelResponse Finish(const Result<HttpResponse>& sent) {
    if (decoded_) return std::move(*decoded_);
    if (!sent) {
      const ErrorCode code = sent.error().code;
      return ModelError{code, sent.error().message,
                        code == ErrorCode::kNetwork || code == ErrorCode::kTimeout};
    }
    if (!sent.value().ok()) return ErrorFromResponse(sent.value(), start_);
    Decode(parser_.Finish());
    if (decoded_) return std::move(*decoded_);
    if (saw_event_ || start_.empty() || start_.starts_with(':')) return decoder_.End();
    if (const auto body = ParseJson(start_); body && !Member(body.value(), "error").is_null()) {
      return ErrorFromEvent(body.value());
    }
    return ModelError{
        ErrorCode::kBrokenStream,
        "the answer is no event stream; check the base URL. It begins: " + Abbreviate(start_, 200)};
  }

  const std::optional<std::vector<RateLimit>>& rate_limits() const { return rate_limits_; }

 private:
  void Decode(const std::vector<SseEvent>& events) {
    for (const SseEvent& event : events) {
      saw_event_ = true;
      if (!decoded_ && !event.data.empty()) decoded_ = decoder_.Take(event);
    }
  }

  ReplyDecoder& decoder_;
  SseParser parser_;
  std::string start_;  // Of the body, for an error's text.
  bool saw_event_ = false;
  std::optional<ModelResponse> decoded_;
  std::optional<std::vector<RateLimit>> rate_limits_;
};

std::string WithoutCredentials(std::string url) {
  const std::size_t scheme = url.find("://");
  const std::size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const std::size_t at = url.rfind('@', url.find('/', host));
  return at == std::string::npos || at < host ? url : url.erase(host, at + 1 - host);
}

}  // namespace

Task<ModelResponse> Exchange(HttpClient& client, HttpRequest request, ReplyDecoder& decoder,
                             std::string key_name) {
  const std::string url = WithoutCredentials(request.url);
  request.headers.emplace_back("content-type", "application/json");
  request.safe_to_repeat = true;
  ResponseReader reader(decoder);
  ModelResponse response = reader.Finish(
      co_await client.Send(std::move(request), std::bind_front(&ResponseReader::Read, &reader)));
  if (auto* reply = std::get_if<Reply>(&response)) reply->rate_limits = reader.rate_limits();
  if (auto* error = std::get_if<ModelError>(&response)) {
    error->usage = decoder.usage();
    error->message += " (at " + url + ")";
    if (error->code == ErrorCode::kAuthenticationFailed) error->message += "; check " + key_name;
  }
  co_return response;
}

void SetArguments(ToolUse& use, const std::string& arguments, bool cut_short) {
  const bool none =
      arguments.find_first_not_of(" \t\r\n") == std::string::npos || arguments == "null";
  auto parsed = ParseJson(none ? "{}" : std::string_view(arguments));
  if (parsed && !(none && cut_short)) {
    use.input = std::move(parsed).value();
  } else {
    use.input = nullptr;
    use.broken_input = Head(arguments, JsonLimits().bytes_max + 4);
  }
}

std::string JoinUrl(std::string base, std::string_view path) {
  while (base.ends_with('/')) base.pop_back();
  return base.append(path);
}

std::optional<std::string> NonEmpty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

void TakeCount(const Json& object, std::string_view key, std::int64_t& count) {
  constexpr double kCountMax = 1e12;  // Keeps sums far from overflow, whatever a server says.
  if (const Json& value = Member(object, key); value.is_number()) {
    count = static_cast<std::int64_t>(std::clamp(value.get<double>(), 0.0, kCountMax));
  }
}

}  // namespace modrail::mods
