#pragma once

#include <memory>
#include <optional>
#include <string>

#include "modrail/base/async.hpp"
#include "modrail/mod.hpp"
#include "mods/mcp/inbound.hpp"
#include "mods/mcp/transport.hpp"

namespace modrail::mods::mcp {

// One server, in whichever generation of the protocol it speaks. It connects when it is first
// needed, and again after the server has died. A call that may have reached it is never repeated.
class Client {
 public:
  explicit Client(Server server) : server_(std::move(server)) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Completes the environment of its commands for the session of `host`. Call it before all else.
  // Only the first call counts.
  void Prepare(const Host& host);
  // While it is held, whatever needs the server fails, and nothing is started or sent.
  void set_held(bool is_held) { is_held_ = is_held; }
  bool is_held() const { return is_held_; }

  // The member `key` of all the pages that `method` gives, as one array.
  Task<Result<Json>> List(std::string method, std::string key);
  // `tool` is an element of the list of tools. Timing out or being cancelled tells the server. It
  // fails with kOutcomeUnknown if the server may have acted, and its answer is lost. `ask` gets the
  // server's questions meanwhile.
  Task<Result<Json>> CallTool(Json tool, Json arguments, Asker ask);
  // The same for "resources/read" and "prompts/get", which change nothing.
  Task<Result<Json>> Fetch(std::string method, Json parameters, Asker ask);
  Task<> Close();

  const Server& server() const { return server_; }
  // What the server wants the model to know. Empty until it is connected.
  const std::string& instructions() const { return instructions_; }
  // Whether it has declared "prompts" or "resources". False until it is connected.
  bool Offers(const char* capability) const { return capabilities_.contains(capability); }
  // How often the server has said that its tools or its prompts changed.
  std::int64_t changes() const { return inbound_->changes(); }

 private:
  Task<Result<void>> Connect();
  Task<Result<void>> Start();
  Task<Result<void>> Negotiate();
  Task<Result<bool>> Discover();
  Task<Result<void>> Initialize();
  // Gives the result, and turns an error response into an Error.
  Task<Result<Json>> Ask(std::string method, Json parameters, Variables headers = {});
  Task<Result<Json>> Exchange(std::string method, Json parameters, Variables headers = {});
  Task<Result<Json>> ListPages(std::string method, std::string key);
  Task<Result<Json>> Reconnect();
  Task<Result<Json>> EnsureConnected();
  // Repeats `attempt`, which must be safe to repeat, while its failure is a passing one.
  static Task<Result<Json>> Persist(std::function<Task<Result<Json>>()> attempt);
  Task<Result<Json>> AskUntilComplete(std::string method, Json call, Json schema, Asker ask);
  Variables CommonHeaders() const;

  Server server_;
  std::shared_ptr<Transport> transport_;
  std::string version_;
  std::string instructions_;
  Json capabilities_;
  bool is_prepared_ = false;
  bool is_held_ = false;
  bool modern_ = false;
  bool ready_ = false;
  bool connecting_ = false;
  std::optional<Condition> connected_;
  std::int64_t last_id_ = 0;
  std::shared_ptr<Inbound> inbound_ = std::make_shared<Inbound>();
};

}  // namespace modrail::mods::mcp
