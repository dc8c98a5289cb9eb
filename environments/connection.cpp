#include "environments/connection.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::chrono::seconds kPingInterval{20};
constexpr std::chrono::seconds kSilenceMax{60};

Error Lost(const RpcPeer& peer) {
  const std::string errors(absl::StripAsciiWhitespace(peer.errors()));
  return {ErrorCode::kNetwork, Concat("its executor ", peer.ended().value_or("was lost"),
                                      errors.empty() ? "" : ": ", errors)};
}

Task<Result<Json>> SendTo(std::shared_ptr<RpcPeer> peer, std::string method, Envelope envelope) {
  std::optional<Result<Json>> response;
  Condition answered(co_await asio::this_coro::executor);
  const Json once = envelope.once.id;
  Json message{{"method", std::move(method)}};
  message["params"] = {{"once", ToJson(envelope.once)}};
  message["params"]["request"] = std::move(envelope.request);
  const std::int64_t id = peer->Request(std::move(message), [&](Result<Json> given) {
    response.emplace(std::move(given));
    answered.NotifyAll();
  });
  const absl::Cleanup cancel = [&] {
    peer->Forget(id);
    if (!response)
      peer->Send({{"method", kCancelMethod}, {"params", {{"id", id}, {"once", once}}}});
  };
  while (!response) co_await answered.Wait();
  if (!*response) co_return peer->ended() ? Lost(*peer) : response->error();
  Json& whole = response->value();
  if (!whole.contains("error")) co_return std::move(whole["result"]);
  BOOST_OUTCOME_CO_TRY(Failure failure, FromJson<Failure>(Member(whole["error"], "data")));
  if (failure.error.code == ErrorCode::kNetwork) failure.error.code = ErrorCode::kIo;
  co_return failure.error;
}

// A connection can die without a word, and a command may be silent for minutes.
Task<> KeepPinging(std::shared_ptr<RpcPeer> peer) {
  do {
    co_await Clock::System()->Sleep(kPingInterval);
  } while (co_await peer->Ask(kPingMethod, Json::object(), kSilenceMax));
}

bool IsProgram(const std::filesystem::path& path) {
  std::error_code ignored;
  return access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

Task<Result<std::shared_ptr<Connection>>> Connection::Open(Command command, Hello hello,
                                                           std::vector<int> more_descriptors) {
  const auto executor = co_await asio::this_coro::executor;
  const RpcPeer::Protocol protocol{
      .message_bytes_max = kMessageLimits.bytes_max,
      .read = [](RpcPeer&, std::string_view line) { return ReadMessage(line); },
      .listen = [](RpcPeer&, const Json&) {},
      .keeps_errors = true};
  BOOST_OUTCOME_CO_TRY(const auto peer,
                       RpcPeer::Start(executor, command, protocol, more_descriptors));
  auto self = std::make_shared<Connection>(peer);
  self->heartbeat_ = Job::Start(executor, KeepPinging(peer));
  BOOST_OUTCOME_CO_TRY(const Json answer, co_await self->Send(Hello::kMethod, {ToJson(hello)}));
  BOOST_OUTCOME_CO_TRY(self->greeting_, FromJson<Greeting>(answer));
  if (self->greeting_.version == kProtocolVersion) co_return self;
  co_return Error{ErrorCode::kMiswired, "its executor belongs to another version of modrail"};
}

Connection::~Connection() {
  peer_->End("was let go");
  if (heartbeat_) heartbeat_->Cancel();
}

Task<Result<Json>> Connection::Send(std::string_view method, Envelope envelope) const {
  return SendTo(peer_, std::string(method), std::move(envelope));
}

void Connection::Cancel(const Once& once) const {
  peer_->Send({{"method", kCancelMethod}, {"params", {{"once", once.id}}}});
}

std::optional<std::filesystem::path> FindProgram(const std::string& name,
                                                 const std::filesystem::path& untrusted) {
  const std::vector<std::string> folders = absl::StrSplit(ProcessVariable("PATH"), ':');
  for (const std::filesystem::path folder : folders) {
    std::filesystem::path path = folder / name;
    if (!path.is_absolute() || !IsProgram(path)) continue;
    if (!untrusted.has_relative_path() ||
        (!IsWithin(path, untrusted) && !IsWithin(RealPath(path), untrusted)))
      return path;
  }
  return std::nullopt;
}

Result<std::filesystem::path> FindExecutor() {
  constexpr const char* kName = "modrail-executor";
  std::error_code ignored;
  if (const std::string named = ProcessVariable("MODRAIL_EXECUTOR"); !named.empty()) {
    if (IsProgram(named)) return std::filesystem::canonical(named, ignored);
    return Error{ErrorCode::kNotFound,
                 Concat("MODRAIL_EXECUTOR names ", named, ", which is no program")};
  }
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / kName;
  if (IsProgram(beside)) return beside;
  if (const auto found = FindProgram(kName)) return RealPath(*found);
  return Error{ErrorCode::kNotFound, Concat(kName,
                                            " is neither beside this program nor on PATH; install "
                                            "it with modrail, or set MODRAIL_EXECUTOR")};
}

}  // namespace modrail::environments
