#include "mods/web/download.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>

#include "modrail/base/text.hpp"
#include "platform/http_environment.hpp"

namespace modrail::mods::web {
namespace {

constexpr std::size_t kDownloadBytesMax = 10 * 1024 * 1024;

std::optional<std::string> Objection(const Bounds& bounds, const Url& url,
                                     const IpAddress& address) {
  return bounds.WhyNotAt(url, address, IsOfThisMachine(Unmapped(address)));
}

// A proxy makes the connection, so what the name leads to from here is all that can be known. Where
// only the proxy can look names up, one that is meant for a local network needs to be listed.
Task<std::optional<std::string>> ObjectionBeforeProxy(const Bounds& bounds, const Url& url) {
  if (const auto address = EvidentAddress(url)) co_return Objection(bounds, url, *address);
  asio::ip::tcp::resolver resolver(co_await asio::this_coro::executor);
  boost::system::error_code is_unknown;
  const auto found = co_await resolver.async_resolve(
      url.place.host, "", asio::redirect_error(asio::use_awaitable, is_unknown));
  for (const auto& each : found) {
    if (auto objection = Objection(bounds, url, each.endpoint().address())) co_return objection;
  }
  const std::string& host = url.place.host;
  const bool is_local = host.find('.') == std::string::npos || host.ends_with(".internal") ||
                        host.ends_with(".local") || host.ends_with(".localhost");
  if (!is_unknown || !is_local || bounds.Names(url)) co_return std::nullopt;
  co_return Concat(
      host,
      " is a name on a private network. The user can allow it with the rule WebFetch(domain:", host,
      ")");
}

}  // namespace

Task<Result<Download>> DownloadOnce(const Setup& setup, const Bounds& bounds, const Url& url) {
  HttpRequest request{.url = url.text(),
                      .headers = {{"Accept", "text/markdown, text/html;q=0.9, */*;q=0.8"}},
                      .method = "GET",
                      .response_bytes_max = kDownloadBytesMax,
                      .safe_to_repeat = true};
  request.decompresses = true;
  request.proxy = setup.sandbox_proxy.empty()
                      ? ProxyFor(setup.env, {url.scheme, url.place.host, Concat(url.place.port)})
                      : setup.sandbox_proxy;
  std::optional<std::string> objection;
  bool has_dialled = false;
  if (request.proxy->empty()) {
    request.may_connect = [&](const IpAddress& address) {
      auto found = Objection(bounds, url, address);
      has_dialled = has_dialled || !found;
      if (found && !objection) objection = found;
      return !found;
    };
  } else if (auto found = co_await ObjectionBeforeProxy(bounds, url)) {
    co_return Error{ErrorCode::kRefused, std::move(*found)};
  }
  Download download;
  HttpClient client(setup.env);
  const BodySink keep = [&](const HttpResponse&, std::string_view bytes) {
    download.body += bytes;
    return true;
  };
  Result<HttpResponse> response = co_await client.Send(std::move(request), keep);
  if (objection && !has_dialled) co_return Error{ErrorCode::kRefused, std::move(*objection)};
  BOOST_OUTCOME_CO_TRY(download.response, std::move(response));
  co_return download;
}

}  // namespace modrail::mods::web
