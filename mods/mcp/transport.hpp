#pragma once

#include <functional>
#include <memory>
#include <string>

#include "modrail/base/json.hpp"
#include "modrail/base/task.hpp"
#include "mods/mcp/server.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::mcp {

class Authorizer;

inline constexpr std::size_t kMessageBytesMax = 24 * 1024 * 1024;

// Takes a request or a notification from the server. A request gets one call of `reply`, which may
// come later, and does nothing once the transport has gone.
using Responder = std::function<void(const Json& message, std::function<void(Json)> reply)>;

// Whether the same request may well succeed a moment later.
inline bool IsPassing(const Error& error) {
  return error.code == ErrorCode::kNetwork || error.code == ErrorCode::kServerError ||
         error.code == ErrorCode::kRateLimit;
}

// Carries JSON-RPC messages. `headers` mean something to HTTP alone.
class Transport {
 public:
  virtual ~Transport() = default;

  // Gives the whole response, which may be an error. Over HTTP, a status with no such response is
  // kNotFound for 404 and kInvalidRequest for most other 4xx. A tools/call is sent at most once,
  // and fails with kNetwork only if it never left.
  virtual Task<Result<Json>> Request(Json message, Variables headers) = 0;
  virtual Task<> Notify(Json message, Variables headers) = 0;
  // From now on, also takes what the server sends outside any response.
  virtual void Listen(const asio::any_io_executor& /*executor*/, const Variables& /*headers*/) {}
  virtual Task<> Close(Variables headers) = 0;
  virtual bool alive() const = 0;
};

// Dropping a stdio transport kills its server.
Result<std::shared_ptr<Transport>> StartStdio(const asio::any_io_executor& executor,
                                              const Server& server, Responder respond);
std::shared_ptr<Transport> MakeHttp(const Server& server, std::shared_ptr<Authorizer> authorizer,
                                    Responder respond);

// The JSON-RPC messages in `text`; none if it is a stray print. It fails if `text` is meant as a
// response and cannot be read, since whoever waits for that would wait in vain.
Result<std::vector<Json>> ReadMessages(std::string text);

// Whether `message`, which has no method, settles `request`.
bool Answers(const Json& message, const Json& request);

// `value` as it is if a header can hold it so, and otherwise in base64.
std::string HeaderValue(const std::string& value);

// The Mcp-Param-* headers that the schema's x-mcp-header marks ask for. Nothing if a mark is not
// valid, in which case the tool must be hidden.
std::optional<Variables> ParameterHeaders(const Json& schema, const Json& arguments);

}  // namespace modrail::mods::mcp
