#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail::test {

struct ServedRequest {
  std::string target;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;

  Json json() const { return Json::parse(body); }
};

struct Served {
  enum class Ending { kProper, kCut, kHang };
  std::vector<std::string> pieces;  // Each is sent as a chunk of its own.
  int status = 200;
  std::string headers;  // Whole lines.
  Ending ending = Ending::kProper;
};

// An HTTP server on 127.0.0.1 that answers its Nth request with the Nth of `answers`, and with the
// last from then on. Given a path, it speaks TLS and writes its self-signed certificate there.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::vector<Served> answers, const std::string& certificate_path = "");
  ~LoopbackServer();

  std::string url() const;
  std::vector<ServedRequest> requests() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// A reply with this text and these calls, each {"id", "name", "input"}, in each wire format.
Served AnthropicReply(const std::string& text, const std::vector<Json>& calls = {});
Served OpenAiReply(const std::string& text, const std::vector<Json>& calls = {});
std::string SseOf(const std::vector<Json>& events);

}  // namespace modrail::test
