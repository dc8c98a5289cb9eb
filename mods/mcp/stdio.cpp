#include "environments/piped_peer.hpp"
#include "modrail/base/text.hpp"
#include "mods/mcp/transport.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::mods::mcp {
namespace {

class StdioTransport final : public Transport {
 public:
  explicit StdioTransport(std::shared_ptr<RpcPeer> peer) : peer_(std::move(peer)) {}
  ~StdioTransport() override { peer_->End("was let go"); }

  Task<Result<Json>> Request(Json message, Variables) override {
    Result<Json> response = co_await peer_->Exchange(std::move(message));
    if (response || !peer_->ended()) co_return response;
    const std::string errors(absl::StripAsciiWhitespace(peer_->errors()));
    co_return Error{ErrorCode::kIo, Concat("the server ", *peer_->ended(),
                                           errors.empty() ? "" : "; its stderr: ", errors)};
  }

  Task<> Notify(Json message, Variables) override { co_return peer_->Send(std::move(message)); }
  Task<> Close(Variables) override { return peer_->Close(); }
  bool alive() const override { return !peer_->ended() && !peer_->has_exited(); }

 private:
  std::shared_ptr<RpcPeer> peer_;
};

Result<std::shared_ptr<RpcPeer>> StartServer(const asio::any_io_executor& executor,
                                             const Server& server, RpcPeer::Protocol protocol) {
  if (!server.workplace) return RpcPeer::Start(executor, server.command, std::move(protocol));
  const auto& environment = server.workplace->environment;
  environments::Launch launch = server.workplace->LaunchOf(server.session_id, server.command);
  launch.directory = launch.variables["CLAUDE_PROJECT_DIR"] = environment->Describe().root;
  return environments::StartPeerIn(executor, environment, std::move(launch), std::move(protocol));
}

}  // namespace

Result<std::shared_ptr<Transport>> StartStdio(const asio::any_io_executor& executor,
                                              const Server& server, Responder respond) {
  const auto read = [](RpcPeer&, std::string_view line) { return ReadMessages(std::string(line)); };
  const auto listen = [respond = std::move(respond)](RpcPeer& peer, const Json& message) {
    respond(message, [weak = peer.weak_from_this()](Json response) {
      if (const auto alive = weak.lock()) alive->Send(std::move(response));
    });
  };
  BOOST_OUTCOME_TRY(auto peer, StartServer(executor, server,
                                           {kMessageBytesMax, read, listen, Answers,
                                            /*takes_unended_line=*/true, /*keeps_errors=*/true}));
  return std::shared_ptr<Transport>(std::make_shared<StdioTransport>(std::move(peer)));
}

}  // namespace modrail::mods::mcp
