#include "environments/piped_peer.hpp"

#include <absl/strings/escaping.h>

#include <boost/asio/redirect_error.hpp>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

using Stream = asio::posix::stream_descriptor;

Task<> CarryInput(std::shared_ptr<Environment> environment, std::string id, Stream from_peer) {
  std::string buffer(256 * 1024, '\0');
  boost::system::error_code error;
  for (std::int64_t offset = 0; !error;) {
    const std::size_t count = co_await from_peer.async_read_some(
        asio::buffer(buffer), asio::redirect_error(asio::use_awaitable, error));
    if (!co_await environment->Ask(
            WritePiped{id, offset, absl::Base64Escape({buffer.data(), count})}))
      co_return;
    offset += static_cast<std::int64_t>(count);
  }
}

// Gives why the program's output has ended.
Task<Result<std::string>> CarryOutput(Environment& environment, const std::string& id,
                                      Stream& to_peer) {
  std::string bytes;
  for (std::int64_t offset = 0;; offset += std::ssize(bytes)) {
    BOOST_OUTCOME_CO_TRY(const PipedOutput output, co_await environment.Ask(ReadPiped{id, offset}));
    if (output.status)
      co_return Concat("exited with status ", *output.status,
                       output.errors.empty() ? "" : "; its stderr: ", output.errors);
    absl::Base64Unescape(output.base64, &bytes);
    if (!co_await WriteToPipe(to_peer, bytes)) co_return "was let go";
  }
}

Task<> Carry(std::shared_ptr<Environment> environment, StartPiped start,
             std::weak_ptr<RpcPeer> peer, Stream from_peer, Stream to_peer) {
  constexpr std::chrono::milliseconds kLastWordsGrace{50};
  const auto executor = co_await asio::this_coro::executor;
  Result<std::string> end = "";
  if (const auto started = co_await environment->Ask(start); started) {
    Job::Start(executor, CarryInput(environment, start.id, std::move(from_peer)));
    end = co_await CarryOutput(*environment, start.id, to_peer);
    co_await Clock::System()->Sleep(kLastWordsGrace);
  } else {
    end = started.error();
  }
  if (const auto open = peer.lock())
    open->End(end ? end.value() : "failed: " + end.error().message);
}

Task<> KillIn(std::shared_ptr<Environment> environment, std::string id) {
  (void)co_await environment->Ask(KillPiped{std::move(id)});
}

}  // namespace

Result<std::shared_ptr<RpcPeer>> StartPeerIn(const asio::any_io_executor& executor,
                                             std::shared_ptr<Environment> environment,
                                             Launch launch, RpcPeer::Protocol protocol) {
  BOOST_OUTCOME_TRY(Pipe to_peer, Pipe::Open(executor, Pipe::Direction::kToChild));
  BOOST_OUTCOME_TRY(Pipe from_peer, Pipe::Open(executor, Pipe::Direction::kFromChild));
  const std::string id = RandomToken();
  protocol.on_end = [executor, environment, id, also = std::move(protocol.on_end)] {
    Job::Start(executor, KillIn(environment, id));
    if (also) also();
  };
  auto peer = RpcPeer::Over(executor, std::move(to_peer.far), std::move(from_peer.far),
                            std::move(protocol));
  Job::Start(executor, Carry(std::move(environment), {id, std::move(launch)}, peer,
                             std::move(from_peer.near), std::move(to_peer.near)));
  return peer;
}

}  // namespace modrail::environments
