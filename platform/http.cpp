#include "platform/http.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>

#include <array>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "platform/http_environment.hpp"
#include "platform/libcurl.hpp"

namespace modrail {
namespace {

constexpr int kRedirectsMax = 5;
constexpr std::size_t kAuthoritiesBytesMax = 16 * 1024 * 1024;

// One request. libcurl's callbacks only store and notify, so nothing is thrown through C.
struct Transfer {
  explicit Transfer(const asio::any_io_executor& executor) : changed(executor) {}

  std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error_text{};
  std::string unread;
  std::size_t unread_bytes_max = 0;
  bool connected = false;  // From then on the request may have arrived.
  std::optional<CURLcode> outcome;
  Condition changed;
};

std::size_t StoreBody(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  transfer.unread.append(bytes, count);
  transfer.changed.NotifyAll();
  // A few packed bytes can become any number before the reader has its turn.
  return transfer.unread.size() > transfer.unread_bytes_max ? 0 : count;
}

curl_socket_t OpenSocket(void* context, curlsocktype, curl_sockaddr* target) {
  asio::ip::tcp::endpoint endpoint;
  if (target->addrlen > endpoint.capacity()) return CURL_SOCKET_BAD;
  std::memcpy(endpoint.data(), &target->addr, target->addrlen);
  if (!static_cast<const HttpRequest*>(context)->may_connect(endpoint.address()))
    return CURL_SOCKET_BAD;
  return socket(target->family, target->socktype | SOCK_CLOEXEC, target->protocol);
}

int NoteConnection(void* context, char*, char*, int, int) {
  static_cast<Transfer*>(context)->connected = true;
  return CURL_PREREQFUNC_OK;
}

// Its members are empty if `url` is malformed.
UrlOrigin OriginOfUrl(const char* url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url, CURLU_GUESS_SCHEME);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const absl::Cleanup release = [text] { curl_free(text); };
    return absl::AsciiStrToLower(text == nullptr ? "" : text);
  };
  return {part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT)};
}

// libcurl takes one list of authorities, so an extra one is joined to it.
void AddAuthorities(CURL* handle, const Certificates& certificates) {
  const auto extra = ReadFile(certificates.extra_authorities_file, kAuthoritiesBytesMax, {});
  if (!extra) return;  // Node.js, whose variable this is, goes on without it too.
  const char* usual = certificates.authorities_file.c_str();
  if (*usual == '\0') curl_easy_getinfo(handle, CURLINFO_CAINFO, &usual);
  const auto others = ReadFile(usual == nullptr ? "" : usual, kAuthoritiesBytesMax, {});
  std::string all = Concat(others ? others.value() : "", "\n", extra.value());
  curl_blob blob{all.data(), all.size(), CURL_BLOB_COPY};
  curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
  curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO_BLOB, &blob);
}

void ApplyEnvironment(CURL* handle, const Variables& env, const HttpRequest& request) {
  // Both are set even when empty, so that libcurl does not read the variables in its own way.
  const ProxyChoice proxy = request.proxy ? ProxyChoice{*request.proxy}
                                          : ChooseProxy(env, OriginOfUrl(request.url.c_str()));
  curl_easy_setopt(handle, CURLOPT_PROXY, proxy.url.c_str());
  curl_easy_setopt(handle, CURLOPT_NOPROXY, proxy.exceptions.c_str());
  const Certificates certificates = ChooseCertificates(env);
  const auto set = [handle](CURLoption option, const std::string& value) {
    if (!value.empty()) curl_easy_setopt(handle, option, value.c_str());
  };
  set(CURLOPT_CAINFO, certificates.authorities_file);
  set(CURLOPT_PROXY_CAINFO, certificates.authorities_file);
  set(CURLOPT_CAPATH, certificates.authorities_folder);
  set(CURLOPT_PROXY_CAPATH, certificates.authorities_folder);
  set(CURLOPT_SSLCERT, certificates.client_file);
  set(CURLOPT_SSLKEY, certificates.client_key_file);
  set(CURLOPT_KEYPASSWD, certificates.client_key_passphrase);
  if (!certificates.extra_authorities_file.empty()) AddAuthorities(handle, certificates);
}

Result<void> Configure(Transfer& transfer, const HttpRequest& request) {
  // libcurl 7.88 would sign "Expect:", though that only switches the header off.
  curl_slist* headers = curl_slist_append(nullptr, request.signing ? "Accept: */*" : "Expect:");
  transfer.headers.reset(headers);
  for (const auto& [name, value] : request.headers) {
    // To libcurl, "name:" means no such header, and "name;" an empty one.
    const std::string line = value.empty() ? name + ";" : Concat(name, ": ", value);
    if (std::ranges::any_of(line, absl::ascii_iscntrl)) {
      return Error{ErrorCode::kInvalidArgument,
                   Concat("the value for the header ", name, " holds a control character")};
    }
    curl_slist_append(headers, line.c_str());
  }
  CURL* handle = transfer.handle.get();
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "modrail");
  if (request.method == "POST" || !request.body.empty()) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
  }
  if (request.method != "POST")
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (const auto& signing = request.signing) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4,
                     Concat("aws:amz:", signing->region, ":", signing->service).c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, signing->key_id.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, signing->secret.c_str());
  }
  if (!request.socket_path.empty())
    curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, request.socket_path.c_str());
  if (request.method == "HEAD") curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, 30L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer.error_text.data());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, StoreBody);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_PRIVATE, &transfer);
  curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, NoteConnection);
  curl_easy_setopt(handle, CURLOPT_PREREQDATA, &transfer);
  transfer.unread_bytes_max = request.response_bytes_max;
  if (request.decompresses) curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "");
  if (request.may_connect) {
    curl_easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, OpenSocket);
    curl_easy_setopt(handle, CURLOPT_OPENSOCKETDATA, &request);
  }
  if (!request.safe_to_repeat) {
    curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
  }
  return Ok();
}

HttpResponse ResponseOf(CURL* handle) {
  HttpResponse response;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  for (curl_header* each = nullptr;
       (each = curl_easy_nextheader(handle, CURLH_HEADER, -1, each)) != nullptr;) {
    response.headers[absl::AsciiStrToLower(each->name)] = each->value;
  }
  return response;
}

bool IsRedirectToFollow(const HttpRequest& request, const HttpResponse& response) {
  return request.follows_redirects && (response.status == 307 || response.status == 308);
}

// Where a finished transfer was sent on to, or nothing.
std::string RedirectOf(CURL* handle) {
  const char* target = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &target);
  return target == nullptr ? "" : target;
}

Error FailureOf(const Transfer& transfer) {
  const CURLcode code = *transfer.outcome;
  const std::string text =
      transfer.error_text[0] != '\0' ? transfer.error_text.data() : curl_easy_strerror(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return {ErrorCode::kInvalidArgument, text + "; SSL_CERT_FILE names the authorities to trust"};
  }
  const bool lasting = code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
  return {lasting ? ErrorCode::kInvalidArgument : ErrorCode::kNetwork, text};
}

}  // namespace

// A libcurl multi handle, driven by the executor's sockets and timers.
class HttpClient::Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(asio::any_io_executor executor) : executor_(std::move(executor)) {
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, OnSocket);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, OnTimer);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { curl_multi_cleanup(multi_); }

  void Add(Transfer& transfer) { curl_multi_add_handle(multi_, transfer.handle.get()); }
  void Remove(Transfer& transfer) { curl_multi_remove_handle(multi_, transfer.handle.get()); }

 private:
  using Stream = asio::posix::stream_descriptor;

  struct Socket {
    curl_socket_t number;
    Stream copy;  // Of our own, since libcurl closes the original when it likes.
    int wanted = 0;
    int awaited = 0;
  };

  static int OnSocket(CURL*, curl_socket_t number, int what, void* context, void*) {
    auto& pool = *static_cast<Pool*>(context);
    if (what == CURL_POLL_REMOVE) {
      pool.sockets_.erase(number);
      return 0;
    }
    if (!pool.sockets_.contains(number)) {
      const int copy = fcntl(number, F_DUPFD_CLOEXEC, 0);
      if (copy < 0) return -1;
      pool.sockets_[number] =
          std::make_shared<Socket>(Socket{number, Stream(pool.executor_, copy)});
    }
    pool.sockets_[number]->wanted = what;
    pool.Watch(pool.sockets_[number]);
    return 0;
  }

  static int OnTimer(CURLM*, long delay_ms, void* context) {
    auto& pool = *static_cast<Pool*>(context);
    pool.alarm_.reset();
    if (delay_ms >= 0) {
      pool.alarm_ = Clock::System()->After(pool.executor_, std::chrono::milliseconds(delay_ms),
                                           [&pool] { pool.Act(CURL_SOCKET_TIMEOUT, 0); });
    }
    return 0;
  }

  void Watch(const std::shared_ptr<Socket>& socket) {
    for (const int direction : {CURL_POLL_IN, CURL_POLL_OUT}) {
      if ((socket->wanted & ~socket->awaited & direction) == 0) continue;
      socket->awaited |= direction;
      socket->copy.async_wait(direction == CURL_POLL_IN ? Stream::wait_read : Stream::wait_write,
                              [this, weak = std::weak_ptr(socket), direction](auto error) {
                                if (!error) OnReady(weak, direction);
                              });
    }
  }

  // The pool owns its sockets, so one that is alive vouches for `this`.
  void OnReady(const std::weak_ptr<Socket>& weak, int direction) {
    auto socket = weak.lock();
    if (!socket) return;
    socket->awaited &= ~direction;
    const curl_socket_t number = socket->number;
    socket.reset();
    Act(number, direction == CURL_POLL_IN ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
    if (const auto still_open = weak.lock()) Watch(still_open);
  }

  void Act(curl_socket_t number, int events) {
    int count = 0;
    curl_multi_socket_action(multi_, number, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
      Transfer* transfer = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
      transfer->outcome = message->data.result;
      transfer->changed.NotifyAll();
    }
  }

  asio::any_io_executor executor_;
  std::map<curl_socket_t, std::shared_ptr<Socket>> sockets_;
  Clock::Alarm alarm_;
  CURLM* multi_ = curl_multi_init();
};

Task<Result<HttpResponse>> HttpClient::Send(HttpRequest request, BodySink on_body) {
  BOOST_OUTCOME_CO_TRY(const auto initialize, curl_global_init.Find());
  [[maybe_unused]] static const CURLcode initialized = initialize(CURL_GLOBAL_DEFAULT);
  if (!pool_) pool_ = std::make_shared<Pool>(co_await asio::this_coro::executor);
  for (int redirects = 0; redirects <= kRedirectsMax; ++redirects) {
    BOOST_OUTCOME_CO_TRY(std::optional<HttpResponse> response, co_await SendOnce(request, on_body));
    if (response) co_return std::move(*response);
  }
  co_return Error{ErrorCode::kInvalidRequest,
                  Concat("the request was redirected more than ", kRedirectsMax, " times")};
}

Task<Result<std::optional<HttpResponse>>> HttpClient::SendOnce(HttpRequest& request,
                                                               const BodySink& on_body) {
  const auto executor = co_await asio::this_coro::executor;
  Transfer transfer(executor);
  CURL* const handle = transfer.handle.get();
  BOOST_OUTCOME_CO_TRY(Configure(transfer, request));
  ApplyEnvironment(handle, env_, request);
  pool_->Add(transfer);
  const absl::Cleanup remove = [pool = pool_, &transfer] { pool->Remove(transfer); };
  const auto lost = [&](Error error) {
    if (request.safe_to_repeat || !transfer.connected) return error;
    return Error{
        ErrorCode::kOutcomeUnknown,
        "outcome unknown: the request was sent, and its answer was lost: " + error.message};
  };

  std::optional<HttpResponse> response;
  for (std::size_t received = 0; !transfer.outcome;) {
    const Clock::Alarm silence = Clock::System()->After(executor, request.silence_max,
                                                        [&] { transfer.changed.NotifyAll(); });
    co_await transfer.changed.Wait();
    if (transfer.unread.empty() && !transfer.outcome) {
      co_return lost({ErrorCode::kTimeout,
                      Concat("the server sent nothing for ", request.silence_max.count(), " s")});
    }
    received += transfer.unread.size();
    if (received > request.response_bytes_max) {
      co_return Error{ErrorCode::kTooLarge, Concat("the response is larger than the limit of ",
                                                   request.response_bytes_max, " bytes")};
    }
    if (!response) response = ResponseOf(handle);
    const std::string bytes = std::exchange(transfer.unread, {});
    if (!IsRedirectToFollow(request, *response) && !on_body(*response, bytes)) co_return response;
  }
  if (*transfer.outcome != CURLE_OK) co_return lost(FailureOf(transfer));
  response->redirect_url = RedirectOf(handle);
  if (!IsRedirectToFollow(request, *response) ||
      OriginOfUrl(response->redirect_url.c_str()) != OriginOfUrl(request.url.c_str()))
    co_return response;
  request.url = std::move(response->redirect_url);
  co_return std::optional<HttpResponse>();
}

}  // namespace modrail
