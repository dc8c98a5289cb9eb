#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "modrail/base/result.hpp"
#include "modrail/base/task.hpp"
#include "platform/addresses.hpp"

namespace modrail {

struct HttpRequest {
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::string method = "POST";
  std::chrono::seconds silence_max{600};
  std::size_t response_bytes_max = 256 * 1024 * 1024;
  // If not, it is sent at most once, on a connection of its own: libcurl sends a request again when
  // a connection that it had kept closes without an answer.
  bool safe_to_repeat = false;
  // Whether a 307 or 308 to the same origin is followed. No other redirect ever is, since it would
  // carry credentials to another host, or change the method.
  bool follows_redirects = false;
  // If it is set, the request is signed as Amazon's services want it.
  struct Signing {
    std::string region;
    std::string service;
    std::string key_id;
    std::string secret;
  };
  std::optional<Signing> signing;
  bool decompresses = false;         // The limit on the response then holds for what comes out.
  std::optional<std::string> proxy;  // In the place of what the variables say. Empty for none.
  // If it is set, only addresses that it accepts are dialled, those of a proxy too. It is not asked
  // about a connection that the client has kept, and must not throw.
  std::function<bool(const IpAddress&)> may_connect;
  std::string socket_path;  // Unless it is empty, the Unix socket that stands for the URL's host.
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string redirect_url;  // In full, if it is a redirect. It is set once the body has ended.

  bool ok() const { return status >= 200 && status < 300; }
  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

// Takes the body piece by piece, and says whether it wants more.
using BodySink = std::function<bool(const HttpResponse&, std::string_view bytes)>;

// HTTP and HTTPS on the caller's executor, through libcurl. Connections are kept between requests
// that are safe to repeat. Use it from one thread or strand.
class HttpClient {
 public:
  HttpClient() = default;
  // `env` is the settings', whose proxy and certificate variables go before those of the process.
  explicit HttpClient(std::map<std::string, std::string> env) : env_(std::move(env)) {}

  // Fails with kNetwork or kTimeout where trying again may help, and with kOutcomeUnknown if a
  // request that is not safe to repeat may have arrived.
  Task<Result<HttpResponse>> Send(HttpRequest request, BodySink on_body);

 private:
  class Pool;

  // Points `request` at the redirect that is to be followed, if there is one, and gives nothing.
  Task<Result<std::optional<HttpResponse>>> SendOnce(HttpRequest& request, const BodySink& on_body);

  std::map<std::string, std::string> env_;
  std::shared_ptr<Pool> pool_;
};

}  // namespace modrail
