#include "mods/system/fetch.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include <re2/re2.h>

#include "environments/files/host_files.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/redirects.hpp"

namespace modrail::mods {
namespace {

constexpr std::int64_t kUsualFetchMs = 30'000;
constexpr std::int64_t kFetchMsMax = 600'000;
constexpr int kFetchRedirectsMax = 20;

// As it is written, so two spellings of one origin count as two.
std::string WrittenOrigin(const std::string& url) {
  static const RE2 start("(?i)^(https?://[^/?#]*)");
  std::string origin;
  RE2::PartialMatch(url, start, &origin);
  return absl::AsciiStrToLower(origin);
}

// Scripts put text into a URL as it is, since their `fetch` escapes it.
std::string WithEscapes(const std::string& url) {
  std::string escaped = url.substr(0, WrittenOrigin(url).size());
  for (const char c : url.substr(escaped.size())) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain =
        byte < 0x80 && std::string_view(" \"<>").find(c) == std::string_view::npos;
    escaped += is_plain ? std::string(1, c) : absl::StrFormat("%%%02X", byte);
  }
  return escaped;
}

void AddHeaders(const TextMap& headers, HttpRequest& request) {
  // Some servers refuse these without a length, which libcurl gives only with a body.
  bool needs_length =
      request.body.empty() && (request.method == "PUT" || request.method == "PATCH");
  for (const auto& header : headers) {
    request.headers.emplace_back(header);
    if (absl::EqualsIgnoreCase(header.first, "accept-encoding")) request.decompresses = true;
    if (absl::EqualsIgnoreCase(header.first, "content-length")) needs_length = false;
  }
  if (needs_length) request.headers.emplace_back("Content-Length", "0");
}

// The request with which a redirect is followed, if it is.
std::optional<HttpRequest> Redirected(HttpRequest request, const HttpResponse& response) {
  static const RE2 tells_nothing("(?i)accept(-.*)?|user-agent|range|cache-control");
  const long status = response.status;
  const std::string from = WrittenOrigin(request.url);
  const std::string to = WrittenOrigin(response.redirect_url);
  if (status < 301 || (status > 303 && status != 307 && status != 308) || to.empty())
    return std::nullopt;
  if (from.starts_with("https:") && !to.starts_with("https:")) return std::nullopt;
  if (status == 303 ? request.method != "HEAD" : status < 303 && request.method == "POST") {
    request.method = "GET";
    request.body.clear();
    std::erase_if(request.headers, [](const auto& header) {
      return absl::StartsWithIgnoreCase(header.first, "content-");
    });
  }
  request.url = response.redirect_url;
  if (to == from) return request;
  if (!request.body.empty() || !request.socket_path.empty()) return std::nullopt;
  std::erase_if(request.headers,
                [](const auto& header) { return !RE2::FullMatch(header.first, tells_nothing); });
  return request;
}

Task<Result<Fetched>> FetchToTheEnd(std::shared_ptr<HttpClient> client, HttpRequest request) {
  const auto forbids = [](const auto& header) { return header.first == kNoRedirectsHeader; };
  const bool follows = std::erase_if(request.headers, forbids) == 0;
  std::string text;
  const BodySink keep = [&text](const HttpResponse&, std::string_view bytes) {
    return text.append(bytes).size() <= environments::kValueBytesMax;
  };
  for (int redirects = 0; redirects <= kFetchRedirectsMax; ++redirects) {
    text.clear();
    const Result<HttpResponse> sent = co_await client->Send(request, keep);
    if (text.size() > environments::kValueBytesMax)
      co_return environments::TooLarge("the response");
    if (!sent) co_return sent.error();
    const HttpResponse& response = sent.value();
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    std::optional<HttpRequest> onward = Redirected(std::move(request), response);
    if (!onward || !follows)
      co_return Fetched{static_cast<int>(response.status), response.ok(), response.headers,
                        std::move(text)};
    request = std::move(*onward);
  }
  co_return Error{ErrorCode::kInvalidRequest,
                  Concat("the request was redirected more than ", kFetchRedirectsMax, " times")};
}

}  // namespace

Task<Result<Fetched>> FetchForMod(const std::shared_ptr<HttpClient>& client, const HttpFetch& fetch,
                                  const std::filesystem::path& cwd) {
  HttpRequest request{.url = WithEscapes(fetch.url),
                      .body = fetch.body.value_or(""),
                      .method = absl::AsciiStrToUpper(fetch.method.value_or("GET")),
                      .response_bytes_max = environments::kValueBytesMax,
                      .safe_to_repeat = fetch.IsSafeToRepeat()};
  if (fetch.base64 && !absl::Base64Unescape(*fetch.base64, &request.body))
    co_return Error{ErrorCode::kInvalidArgument, "the body's bytes are not in base64"};
  const std::chrono::milliseconds limit(
      std::clamp<std::int64_t>(fetch.timeout_ms.value_or(kUsualFetchMs), 1, kFetchMsMax));
  if (fetch.socket_path) request.socket_path = cwd / *fetch.socket_path;
  if (request.method.empty() || !std::ranges::all_of(request.method, absl::ascii_isupper))
    co_return Error{ErrorCode::kInvalidArgument, "a method is one word, such as POST"};
  AddHeaders(fetch.headers.value_or(TextMap()), request);
  auto fetched = co_await Clock::System()->Within(limit, FetchToTheEnd(client, std::move(request)));
  if (fetched) co_return std::move(*fetched);
  if (!fetch.IsSafeToRepeat())
    co_return Error{ErrorCode::kOutcomeUnknown,
                    Concat("outcome unknown: no answer came within ", limit.count(), " ms")};
  co_return Error{ErrorCode::kTimeout, Concat("the request took more than ", limit.count(), " ms")};
}

}  // namespace modrail::mods
