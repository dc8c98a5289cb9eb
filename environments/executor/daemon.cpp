#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include <boost/asio/io_context.hpp>

#include "environments/executor/dispatcher.hpp"
#include "environments/executor/modes.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes kIdleTimeMax{10};
constexpr std::chrono::seconds kIdleLookInterval{5};
constexpr const char* kLockName = "lock";

// It is relative, since an address has room for only 108 bytes.
constexpr sockaddr_un kAddress{AF_UNIX, "socket"};

Descriptor NewSocket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }
const sockaddr* Address() { return reinterpret_cast<const sockaddr*>(&kAddress); }

// The daemon holds it for as long as it lives. It is -1 if somebody else does.
Descriptor TryLock(const fs::path& file) {
  Descriptor lock(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  return flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor();
}

class Daemon {
 public:
  Daemon(const fs::path& folder, Descriptor listener)
      : dispatcher_(context_.get_executor(), folder), listener_(context_, listener.Release()) {}

  [[noreturn]] void Run() {
    Job::Start(context_.get_executor(), Accept());
    Job::Start(context_.get_executor(), ExitWhenIdle());
    context_.run();
    _exit(1);
  }

 private:
  Task<> Accept() {
    while (true) {
      co_await listener_.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
      for (int client = 0;
           (client = accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
        ++connections_;
        dispatcher_.Serve(Descriptor(fcntl(client, F_DUPFD_CLOEXEC, 0)), Descriptor(client),
                          [this] {
                            if (--connections_ == 0 && dispatcher_.is_dismissed())
                              Job::Start(context_.get_executor(), Exit());
                          });
      }
    }
  }

  Task<> ExitWhenIdle() {
    for (std::chrono::seconds idle{}; idle < kIdleTimeMax; idle += kIdleLookInterval) {
      co_await Clock::System()->Sleep(kIdleLookInterval);
      if (connections_ > 0 || dispatcher_.is_working()) idle = {};
    }
    co_await Exit();
  }

  Task<> Exit() {
    co_await dispatcher_.EndAll();
    _exit(0);
  }

  asio::io_context context_;
  Dispatcher dispatcher_;
  asio::posix::stream_descriptor listener_;
  int connections_ = 0;
};

// The socket listens before this returns, so the caller can connect at once.
void StartDaemon(const fs::path& folder) {
  Descriptor listener = NewSocket();
  unlink(kAddress.sun_path);
  if (bind(listener.get(), Address(), sizeof kAddress) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    throw ResultError(SystemError("cannot listen in " + folder.string(), errno));
  if (fork() != 0) return;
  setsid();
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
  fcntl(listener.get(), F_SETFL, O_NONBLOCK);
  Daemon(folder, std::move(listener)).Run();
}

Descriptor ConnectToDaemon(const fs::path& folder) {
  constexpr int kTriesMax = 500;
  for (int tries = 0; tries < kTriesMax; ++tries) {
    Descriptor connection = NewSocket();
    if (connect(connection.get(), Address(), sizeof kAddress) == 0) return connection;
    if (const Descriptor lock = TryLock(kLockName); lock.get() >= 0) {
      StartDaemon(folder);
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  throw ResultError(SystemError("cannot reach the daemon in " + folder.string(), errno));
}

[[noreturn]] void CopyUntilEnd(int from, int to) {
  std::string buffer(256 * 1024, '\0');
  for (ssize_t count = 0; (count = read(from, buffer.data(), buffer.size())) > 0;) {
    if (!WriteAll(to, {buffer.data(), static_cast<std::size_t>(count)})) break;
  }
  _exit(0);
}

}  // namespace

int ServeStandardStreams() {
  asio::io_context context;
  Dispatcher dispatcher(context.get_executor(), std::nullopt);
  dispatcher.Serve(Descriptor(STDIN_FILENO), Descriptor(STDOUT_FILENO), [] { _exit(0); });
  context.run();
  return 1;
}

int Attach(const fs::path& folder) {
  MakePrivateFolder(folder).value();
  fs::current_path(folder);
  const Descriptor daemon = ConnectToDaemon(folder);
  // It ends whatever a login script has printed.
  WriteAll(STDOUT_FILENO, "\n");
  std::thread(CopyUntilEnd, STDIN_FILENO, daemon.get()).detach();
  CopyUntilEnd(daemon.get(), STDOUT_FILENO);
}

int Idle(const std::optional<fs::path>& folder) {
  // The first process gets only the signals that it handles.
  std::signal(SIGTERM, [](int) { _exit(0); });
  std::signal(SIGCHLD, SIG_IGN);
  for (std::chrono::seconds idle{}; idle < kIdleTimeMax; idle += kIdleLookInterval) {
    std::this_thread::sleep_for(kIdleLookInterval);
    std::error_code ignored;
    if (!folder || (fs::exists(*folder, ignored) && TryLock(*folder / kLockName).get() < 0))
      idle = {};
  }
  return 0;
}

}  // namespace modrail::environments
