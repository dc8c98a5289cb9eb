#pragma once

#include <memory>
#include <optional>
#include <string>

#include "modrail/base/async.hpp"
#include "mods/common/credentials.hpp"
#include "mods/mcp/transport.hpp"

namespace modrail::mods::mcp {

// One server, in whichever generation of the protocol it speaks. It connects when it is first
// needed, and again after the server has died. A call that may have reached it is never repeated.
class Client {
 public:
  explicit Client(Server server) : server_(std::move(server)) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Completes a command's environment for the session of `host`. Call it before all else.
  void PrepareCommand(const Host& host) {
    WithholdCredentials(host, server_.env, server_.client_keys, server_.command);
    server_.session_id = host.session().id;
    if (const auto workplace = Workplace::Of(host.session());
        server_.in_environment && !workplace->is_local())
      server_.workplace = workplace;
  }

  // All pages, as one array.
  Task<Result<Json>> ListTools();
  // `tool` is an element of that array. Timing out or being cancelled tells the server. It fails
  // with kOutcomeUnknown if the server may have acted, and its answer is lost.
  Task<Result<Json>> CallTool(Json tool, Json arguments);
  Task<> Close();

  const Server& server() const { return server_; }
  // What the server wants the model to know. Empty until it is connected.
  const std::string& instructions() const { return instructions_; }
  // Whether the server has said that its tools changed since they were last listed.
  bool tools_changed() const { return *tools_changed_; }

 private:
  Task<Result<void>> Connect();
  Task<Result<void>> Start();
  Task<Result<void>> Negotiate();
  Task<Result<bool>> Discover();
  Task<Result<void>> Initialize();
  // Gives the result, and turns an error response into an Error.
  Task<Result<Json>> Ask(std::string method, Json parameters, Variables headers = {});
  Task<Result<Json>> Exchange(std::string method, Json parameters, Variables headers = {});
  Task<Result<Json>> ListPages();
  Task<Result<Json>> Reconnect();
  // Repeats `attempt`, which must be safe to repeat, while its failure is a passing one.
  Task<Result<Json>> Persist(Task<Result<Json>> (Client::*attempt)());
  Task<Result<Json>> CallUntilComplete(Json tool, Json arguments);
  Variables CommonHeaders() const;

  Server server_;
  std::shared_ptr<Transport> transport_;
  std::string version_;
  std::string instructions_;
  bool modern_ = false;
  bool ready_ = false;
  bool connecting_ = false;
  std::optional<Condition> connected_;
  std::int64_t last_id_ = 0;
  std::shared_ptr<bool> tools_changed_ = std::make_shared<bool>();
};

}  // namespace modrail::mods::mcp
