// The process that owns a resident mod's processes.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/resident.hpp"
#include "mods/remote/launch.hpp"
#include "mods/remote/lease.hpp"
#include "mods/remote/lender.hpp"

namespace modrail::mods {
namespace remote {
namespace {

using Socket = asio::posix::stream_descriptor;

constexpr std::chrono::milliseconds kKeeperRound{500};
constexpr std::chrono::milliseconds kLastWordsTime{50};
constexpr std::size_t kIdleTenantsMax = 4;

// A mod's process.
struct Tenant {
  std::unique_ptr<Process> process;
  Pipes pipes;
  // While this is open the borrower sees no end of the output, and so waits to hear the status.
  Descriptor far_output;
  int borrower = -1;  // Its socket.
  bool has_served = false;
  bool has_ended = false;
};

Task<> WatchTenant(std::shared_ptr<Tenant> tenant) {
  const int status = co_await tenant->process->Wait();
  tenant->has_ended = true;
  if (tenant->borrower >= 0) co_await Clock::System()->Sleep(kLastWordsTime);
  if (tenant->borrower < 0) co_return;
  SendText(tenant->borrower, Concat("exited with status ", status));
  shutdown(tenant->borrower, SHUT_WR);
}

Result<std::shared_ptr<Tenant>> StartTenant(const asio::any_io_executor& executor,
                                            const Command& command) {
  BOOST_OUTCOME_TRY(Pipe input, Pipe::Open(executor, Pipe::Direction::kToChild));
  BOOST_OUTCOME_TRY(Pipe output, Pipe::Open(executor, Pipe::Direction::kFromChild));
  BOOST_OUTCOME_TRY(Pipe errors, Pipe::Open(executor, Pipe::Direction::kFromChild));
  auto tenant = std::make_shared<Tenant>();
  BOOST_OUTCOME_TRY(
      tenant->process,
      Process::Spawn(executor, command, {input.far.get(), output.far.get(), errors.far.get()}));
  tenant->pipes = {Descriptor(input.near.release()), Descriptor(output.near.release()),
                   Descriptor(errors.near.release())};
  tenant->far_output = std::move(output.far);
  Job::Start(executor, WatchTenant(tenant));
  return tenant;
}

// A mod's process loads any file that it is asked to, so a command that runs as the user but in a
// sandbox must not get one.
bool IsOwnKind(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  const std::string mounts = MountsOf(Concat(peer.pid));
  return peer.uid == geteuid() && !mounts.empty() && mounts == MountsOf("self");
}

// 0 once the other side has hung up.
Task<char> ReadLetter(Socket& socket) {
  char letter = 0;
  while (recv(socket.native_handle(), &letter, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
    co_await socket.async_wait(Socket::wait_read, asio::use_awaitable);
  co_return letter;
}

// Whether `path` still leads to this keeper.
bool IsOwnSocket(const std::string& path) {
  struct stat own{};
  struct stat named{};
  return fstat(kKeepersFile, &own) == 0 && stat(path.c_str(), &named) == 0 &&
         own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

class Keeper {
 public:
  Keeper(const asio::any_io_executor& executor, Command command)
      : executor_(executor),
        command_(std::move(command)),
        listener_(executor, kKeepersListener),
        released_(executor) {}

  Task<> Keep(std::string path, std::chrono::seconds idle) {
    const auto accepting = Job::Start(executor_, Accept());
    do {
      co_await clock_->Sleep(kKeeperRound);
    } while (borrowers_ > 0 ||
             (IsOwnSocket(path) && !idle_.empty() && clock_->Elapsed() - last_use_ < idle));
    if (IsOwnSocket(path)) unlink(path.c_str());
    accepting->Cancel();
    while (!accepting->done()) co_await clock_->Sleep(std::chrono::milliseconds(1));
    listener_.close();
    while (borrowers_ > 0) co_await clock_->Sleep(kKeeperRound);
    KillIdle();
  }

 private:
  Task<> Accept() {
    while (true) {
      const int socket = accept4(kKeepersListener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (socket >= 0) {
        ++borrowers_;
        Job::Start(executor_, Serve(Socket(executor_, socket)), [this] {
          --borrowers_;
          last_use_ = clock_->Elapsed();
        });
      } else if (errno == EAGAIN) {
        co_await listener_.async_wait(Socket::wait_read, asio::use_awaitable);
      } else {
        co_await clock_->Sleep(kKeeperRound);
      }
    }
  }

  Task<> Serve(Socket socket) {
    if (!IsOwnKind(socket.native_handle())) co_return;
    const LeaseRequest request = co_await ReceiveRequest(socket);
    if (request.wish == 0) co_return;
    while (idle_.empty() && releasing_ > 0) co_await released_.Wait();
    if (request.wish == kNewProcess) KillIdle();
    const std::shared_ptr<Tenant> tenant = Take(request.variables);
    if (!tenant) co_return;
    absl::Cleanup kill = [&] { tenant->process->KillAll(); };
    if (!co_await Lend(*tenant, socket) || !co_await Reclaim(*tenant) ||
        idle_.size() == kIdleTenantsMax)
      co_return;
    std::move(kill).Cancel();
    idle_.push_back(tenant);
  }

  std::shared_ptr<Tenant> Take(const Variables& variables) {
    std::erase_if(idle_, [](const auto& tenant) { return tenant->has_ended; });
    if (idle_.empty()) {
      Command command = command_;
      command.environment = variables;
      command.inherits_environment = false;
      const auto started = StartTenant(executor_, command);
      return started ? started.value() : nullptr;
    }
    auto tenant = std::move(idle_.back());
    idle_.pop_back();
    (void)ReadWhatIsThere(tenant->pipes[2].get());  // It was printed for nobody.
    return tenant;
  }

  // Says whether the process came back quiet.
  static Task<bool> Lend(Tenant& tenant, Socket& socket) {
    const char kind = std::exchange(tenant.has_served, true) ? kAnyProcess : kNewProcess;
    if (!SendPipes(socket.native_handle(), kind, tenant.pipes)) co_return false;
    tenant.borrower = socket.native_handle();
    const absl::Cleanup end = [&tenant] { tenant.borrower = -1; };
    co_return co_await ReadLetter(socket) == kProcessIsQuiet && !tenant.has_ended;
  }

  Task<bool> Reclaim(Tenant& tenant) {
    ++releasing_;
    const auto connection = RpcPeer::Over(executor_, CopyOf(tenant.pipes[1]),
                                          CopyOf(tenant.pipes[0]), ModProtocol([](auto&&...) {}));
    const absl::Cleanup end = [&] {
      connection->End("is idle");
      --releasing_;
      released_.NotifyAll();
    };
    co_return co_await Release(connection);
  }

  void KillIdle() {
    for (const auto& tenant : std::exchange(idle_, {})) tenant->process->KillAll();
  }

  asio::any_io_executor executor_;
  Command command_;
  Socket listener_;
  Condition released_;
  std::shared_ptr<Clock> clock_ = Clock::System();
  Duration last_use_ = clock_->Elapsed();
  std::vector<std::shared_ptr<Tenant>> idle_;
  int borrowers_ = 0;
  int releasing_ = 0;
};

}  // namespace
}  // namespace remote

// The words are the socket's path, the idle time in seconds, and the command of the mod's process.
Task<Result<void>> KeepResident(std::vector<std::string> words) {
  int listens = 0;
  socklen_t size = sizeof listens;
  getsockopt(remote::kKeepersListener, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
  std::int64_t seconds = 0;
  if (listens == 0 || words.size() < 3 || !absl::SimpleAtoi(words[1], &seconds))
    co_return Error{ErrorCode::kInvalidArgument, "a keeper is started by modrail hook alone"};
  remote::Keeper keeper(co_await asio::this_coro::executor,
                        {{words.begin() + 2, words.end()}, "."});
  co_await keeper.Keep(words[0], std::chrono::seconds(seconds));
  co_return Ok();
}

}  // namespace modrail::mods
