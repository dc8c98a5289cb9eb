#include "tests/support/loopback_server.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <mutex>
#include <thread>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <openssl/x509v3.h>

#include "tests/support/await.hpp"

namespace modrail::test {
namespace {

using asio::use_awaitable;
using asio::ip::tcp;

void SignSelf(asio::ssl::context& tls, const std::string& path) {
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
  X509* certificate = X509_new();
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("test"), -1, -1, 0);
  X509_set_issuer_name(certificate, name);
  X509_EXTENSION* address =
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1");
  X509_add_ext(certificate, address, -1);
  X509_sign(certificate, key, EVP_sha256());
  SSL_CTX_use_certificate(tls.native_handle(), certificate);
  SSL_CTX_use_PrivateKey(tls.native_handle(), key);
  BIO* file = BIO_new_file(path.c_str(), "w");
  PEM_write_bio_X509(file, certificate);
  BIO_free(file);
  X509_EXTENSION_free(address);
  X509_free(certificate);
  EVP_PKEY_free(key);
}

ServedRequest ParseHead(const std::string& head) {
  const Strings lines = absl::StrSplit(head, "\r\n", absl::SkipEmpty());
  ServedRequest request{Strings(absl::StrSplit(lines[0], ' '))[1]};
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const std::pair<std::string, std::string> field =
        absl::StrSplit(lines[i], absl::MaxSplits(": ", 1));
    request.headers[absl::AsciiStrToLower(field.first)] = field.second;
  }
  return request;
}

}  // namespace

class LoopbackServer::Impl {
 public:
  Impl(std::vector<Served> answers, const std::string& certificate_path)
      : answers_(std::move(answers)) {
    if (!certificate_path.empty())
      SignSelf(tls_.emplace(asio::ssl::context::tls_server), certificate_path);
    url = absl::StrFormat("%s://127.0.0.1:%d", tls_ ? "https" : "http",
                          acceptor_.local_endpoint().port());
    asio::co_spawn(loop_, Accept(), asio::detached);
    thread_ = std::jthread([this] { loop_.run(); });
  }
  ~Impl() { loop_.stop(); }

  std::string url;
  std::mutex mutex;
  std::vector<ServedRequest> requests;

 private:
  Task<> Accept() {
    while (true)
      asio::co_spawn(loop_, Connect(co_await acceptor_.async_accept(use_awaitable)),
                     asio::detached);
  }

  Task<> Connect(tcp::socket socket) {
    socket.set_option(tcp::no_delay(true));
    if (!tls_) co_return co_await Converse(socket);
    asio::ssl::stream<tcp::socket> secured(std::move(socket), *tls_);
    co_await secured.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    co_await Converse(secured);
  }

  const Served& Note(ServedRequest request) {
    const std::lock_guard lock(mutex);
    requests.push_back(std::move(request));
    return answers_[std::min(requests.size(), answers_.size()) - 1];
  }

  template <class Stream>
  Task<> Converse(Stream& stream) {
    for (std::string bytes;; bytes.clear()) {
      const auto head = co_await asio::async_read_until(stream, asio::dynamic_buffer(bytes),
                                                        "\r\n\r\n", use_awaitable);
      ServedRequest request = ParseHead(bytes.substr(0, head));
      const std::size_t total = head + std::stoul("0" + request.headers["content-length"]);
      co_await asio::async_read(stream, asio::dynamic_buffer(bytes),
                                asio::transfer_exactly(total - bytes.size()), use_awaitable);
      request.body = bytes.substr(head);
      const Served& served = Note(std::move(request));
      Strings writes{absl::StrFormat("HTTP/1.1 %d X\r\nTransfer-Encoding: chunked\r\n%s\r\n",
                                     served.status, served.headers)};
      for (const std::string& piece : served.pieces)
        writes.push_back(absl::StrFormat("%x\r\n%s\r\n", piece.size(), piece));
      if (served.ending == Served::Ending::kProper) writes.emplace_back("0\r\n\r\n");
      for (const std::string& each : writes)
        co_await asio::async_write(stream, asio::buffer(each), use_awaitable);
      if (served.ending == Served::Ending::kHang) co_await Delay(1h);
      if (served.ending == Served::Ending::kCut) co_return;
    }
  }

  std::vector<Served> answers_;
  std::optional<asio::ssl::context> tls_;
  asio::io_context loop_;
  tcp::acceptor acceptor_{loop_, {asio::ip::address_v4::loopback(), 0}};
  std::jthread thread_;
};

LoopbackServer::LoopbackServer(std::vector<Served> answers, const std::string& certificate_path)
    : impl_(std::make_unique<Impl>(std::move(answers), certificate_path)) {}

LoopbackServer::~LoopbackServer() = default;

std::string LoopbackServer::url() const { return impl_->url; }

std::vector<ServedRequest> LoopbackServer::requests() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->requests;
}

std::string SseOf(const std::vector<Json>& events) {
  std::string text;
  for (const Json& event : events) text += "data: " + event.dump() + "\n\n";
  return text;
}

Served AnthropicReply(const std::string& text, const std::vector<Json>& calls) {
  std::vector<Json> events{
      R"({"type": "message_start", "message": {"usage": {"input_tokens": 10}}})"_json};
  int index = 0;
  const auto add_block = [&](const Json& start, const Json& delta) {
    events.push_back({{"type", "content_block_start"}, {"index", index}, {"content_block", start}});
    events.push_back({{"type", "content_block_delta"}, {"index", index}, {"delta", delta}});
    events.push_back({{"type", "content_block_stop"}, {"index", index++}});
  };
  add_block({{"type", "thinking"}, {"thinking", "hm"}},
            {{"type", "signature_delta"}, {"signature", "signed"}});
  add_block({{"type", "text"}, {"text", ""}}, {{"type", "text_delta"}, {"text", text}});
  for (const Json& call : calls) {
    add_block({{"type", "tool_use"},
               {"id", call["id"]},
               {"name", call["name"]},
               {"input", Json::object()}},
              {{"type", "input_json_delta"}, {"partial_json", call["input"].dump()}});
  }
  events.push_back({{"type", "message_delta"},
                    {"delta", {{"stop_reason", calls.empty() ? "end_turn" : "tool_use"}}},
                    {"usage", {{"output_tokens", 5}}}});
  events.push_back({{"type", "message_stop"}});
  return {{SseOf(events)}};
}

Served OpenAiReply(const std::string& text, const std::vector<Json>& calls) {
  Json delta{{"content", text}, {"reasoning_content", "hm"}};
  for (int index = 0; const Json& call : calls) {
    delta["tool_calls"].push_back(
        {{"index", index++},
         {"id", call["id"]},
         {"function", {{"name", call["name"]}, {"arguments", call["input"].dump()}}}});
  }
  const Json choice{{"delta", delta}, {"finish_reason", calls.empty() ? "stop" : "tool_calls"}};
  return {
      {SseOf({{{"choices", {choice}}},
              R"({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})"_json}),
       "data: [DONE]\n\n"}};
}

}  // namespace modrail::test
