// Borrows a mod's process from a keeper, and starts one if none answers.

#include "modrail/mods/resident.hpp"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <fstream>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/remote/launch.hpp"
#include "mods/remote/lease.hpp"
#include "mods/remote/lender.hpp"

namespace modrail::mods {
namespace remote {
namespace {

// A keeper may first wait a second for a process that it has just got back.
constexpr std::chrono::seconds kKeeperLimit{2};
constexpr std::chrono::seconds kNewKeeperLimit{5};
constexpr const char* kResidentsFolder = "residents";

// An interpreter, or what chooses one, reads these only as it starts.
bool IsReadAtStart(const std::string& variable) {
  constexpr std::array kStarts{"ASDF", "CONDA", "ESBUILD", "HOME",        "LANG",  "LC_",    "LD_",
                               "MISE", "NODE",  "OPENSSL", "PATH",        "PYENV", "PYTHON", "SSL_",
                               "TMP",  "TZ",    "UV_",     "VIRTUAL_ENV", "VOLTA"};
  return absl::EndsWithIgnoreCase(variable, "_proxy") ||
         std::ranges::any_of(kStarts, [&](const char* each) { return variable.starts_with(each); });
}

std::string IdentityOfFile(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return path;
  const timespec changed = S_ISDIR(status.st_mode) ? timespec() : status.st_ctim;
  return Concat(path, " ", status.st_ino, " ", changed.tv_sec, ".", changed.tv_nsec);
}

// What a child takes over besides its variables: the umask, groups, privileges, limits and
// priority.
std::string Inheritance() {
  constexpr std::array kLines{"Umask:", "Gid:", "Groups:", "CapEff:", "NoNewPrivs:", "Max "};
  std::string text = Concat(getpriority(PRIO_PROCESS, 0));
  for (const char* path : {"/proc/self/status", "/proc/self/limits"}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      if (std::ranges::any_of(kLines, [&](const char* each) { return line.starts_with(each); }))
        text += line;
    }
  }
  return text;
}

// Whatever a process cannot follow is part of its keeper's name, so that a change leads to another.
std::string NameOfKeeper(const ModFile& file, const Command& command, const Variables& variables,
                         const Residence& residence) {
  std::array<char, 256> machine{};
  gethostname(machine.data(), machine.size() - 1);
  std::string name = ShortDigest(
      {machine.data(), MountsOf("self"), Inheritance(), IdentityOfFile("/proc/self/exe"),
       IdentityOfFile(command.directory), file.path.native(), Concat(residence.idle.count())});
  for (const std::string& word : command.arguments)
    name = ShortDigest({name, word.starts_with('/') ? IdentityOfFile(word) : word});
  for (const auto& [variable, value] : variables) {
    // The terms of a loan are JSON, which holds only UTF-8.
    if (IsReadAtStart(variable) || !IsUtf8(variable) || !IsUtf8(value))
      name = ShortDigest({name, variable, value});
  }
  return name;
}

// The folder of the keepers' sockets, which only this user can enter.
class SocketFolder {
 public:
  static std::optional<SocketFolder> Open(const std::filesystem::path& path) {
    if (!MakePrivateFolder(path)) return std::nullopt;
    SocketFolder folder;
    folder.place_ = Descriptor(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct stat status{};
    if (fstat(folder.place_.get(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 &&
        chmod(folder.PathOf(".").c_str(), S_IRWXU) != 0)
      return std::nullopt;
    return folder;
  }

  // Short enough for a socket's address, wherever the folder is.
  std::string PathOf(const std::string& name) const {
    return Concat("/proc/self/fd/", place_.get(), "/", name);
  }

  // A socket that is bound or connected to `name`, or none.
  Descriptor Reach(const std::string& name, int (*how)(int, const sockaddr*, socklen_t)) const {
    Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_un address{AF_UNIX};
    PathOf(name).copy(address.sun_path, sizeof address.sun_path - 1);
    if (how(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
      return made;
    return Descriptor();
  }

 private:
  Descriptor place_;
};

// Gives a connection to it. It takes the name from any other keeper, which then ends.
Descriptor StartKeeper(const SocketFolder& folder, const std::string& name, const Command& keeper) {
  const std::string draft = RandomToken();
  const std::string path = folder.PathOf(draft);
  const Descriptor listener = folder.Reach(draft, bind);
  const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (chmod(path.c_str(), S_IRUSR | S_IWUSR) == 0 && listen(listener.get(), SOMAXCONN) == 0) {
    Descriptor connection = folder.Reach(draft, connect);
    if (rename(path.c_str(), folder.PathOf(name).c_str()) == 0 &&
        SpawnChild(keeper, {-1, -1, -1, listener.get(), file.get()}, kSparedMark))
      return connection;
  }
  unlink(path.c_str());
  return Descriptor();
}

void PrintForMod(std::string_view text) { (void)WriteAll(STDERR_FILENO, text); }

// The borrower's side of a loan.
class Lease : public std::enable_shared_from_this<Lease> {
 public:
  Lease(Descriptor socket, Descriptor errors)
      : socket_(std::move(socket)), errors_(std::move(errors)) {}

  std::shared_ptr<RpcPeer> Begin(const asio::any_io_executor& executor, Descriptor from,
                                 Descriptor to, Listen listen) {
    RpcPeer::Protocol protocol = ModProtocol(std::move(listen));
    protocol.on_end = [self = shared_from_this()] { self->End(); };
    auto connection = RpcPeer::Over(executor, std::move(from), std::move(to), std::move(protocol));
    jobs_ = {Job::Start(executor, ReadFromPipe({executor, CopyOf(errors_).Release()}, PrintForMod)),
             Job::Start(executor, AwaitEnd({executor, CopyOf(socket_).Release()}, connection))};
    return connection;
  }

  void SayItIsQuiet() const { SendText(socket_.get(), {&kProcessIsQuiet, 1}); }

 private:
  static Task<> AwaitEnd(asio::posix::stream_descriptor socket,
                         std::shared_ptr<RpcPeer> connection) {
    std::string why;
    co_await ReadFromPipe(std::move(socket), [&why](std::string_view text) { why += text; });
    connection->End(why.empty() ? "lost its keeper" : why);
  }

  // Unless it was told that the process is quiet, the keeper kills it.
  void End() {
    PrintForMod(ReadWhatIsThere(errors_.get()));
    shutdown(socket_.get(), SHUT_RDWR);
    for (const auto& job : std::exchange(jobs_, {})) job->Cancel();
  }

  Descriptor socket_;
  Descriptor errors_;
  std::vector<std::shared_ptr<Job>> jobs_;
};

Task<bool> AskKeeper(const Descriptor& socket, const LeaseRequest& request) {
  if (!co_await SendRequest(socket, request)) co_return false;
  asio::posix::stream_descriptor stream(co_await asio::this_coro::executor,
                                        CopyOf(socket).Release());
  co_await stream.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
  co_return true;
}

Task<std::optional<Loan>> BorrowOver(Descriptor socket, const LeaseRequest& request, Duration limit,
                                     Listen listen) {
  if (socket.get() < 0 || !co_await Clock::System()->Within(limit, AskKeeper(socket, request)))
    co_return std::nullopt;
  auto lent = ReceivePipes(socket.get());
  if (!lent) co_return std::nullopt;
  auto& [input, output, errors] = lent->second;
  const auto lease = std::make_shared<Lease>(std::move(socket), std::move(errors));
  const auto connection = lease->Begin(co_await asio::this_coro::executor, std::move(output),
                                       std::move(input), std::move(listen));
  const bool has_served = lent->first != kNewProcess;
  // One that has hung since is found out now, and not after all the time that loading may take.
  if (has_served) (void)co_await connection->Ask("ping", Json::object(), std::chrono::seconds(1));
  co_return Loan{connection, has_served, {}, [lease, connection](bool is_quiet) {
                   if (is_quiet) lease->SayItIsQuiet();
                   connection->End("was let go with the session");
                 }};
}

class Residents final : public Lender {
 public:
  explicit Residents(Residence residence) : residence_(std::move(residence)) {}

  Task<std::optional<Loan>> Lend(const ModFile& file, const SessionInfo& session, Listen listen,
                                 bool must_be_new) override {
    const Result<Command> host = CommandFor(file, session);
    const auto folder = host ? SocketFolder::Open(file.cache / kResidentsFolder) : std::nullopt;
    if (!folder) co_return std::nullopt;
    const LeaseRequest request{must_be_new ? kNewProcess : kAnyProcess, VariablesOf(host.value())};
    const std::string name = NameOfKeeper(file, host.value(), request.variables, residence_);
    auto loan = co_await BorrowOver(folder->Reach(name, connect), request, kKeeperLimit, listen);
    if (!loan) {
      const Command keeper = KeeperOf(host.value(), file.cache / kResidentsFolder / name);
      loan =
          co_await BorrowOver(StartKeeper(*folder, name, keeper), request, kNewKeeperLimit, listen);
    }
    if (loan)
      loan->terms = {{"directory", host.value().directory},
                     {"environment", request.variables},
                     {"followsEdits", true}};
    co_return loan;
  }

 private:
  Command KeeperOf(Command host, const std::filesystem::path& socket) const {
    std::vector<std::string> words = residence_.keeper;
    words.insert(words.end(), {socket, Concat(residence_.idle.count())});
    host.arguments.insert(host.arguments.begin(), words.begin(), words.end());
    return host;
  }

  Residence residence_;
};

}  // namespace
}  // namespace remote

void MakeResident(Residence residence, std::vector<Mod>& mods) {
  remote::BorrowFrom(std::make_shared<remote::Residents>(std::move(residence)), mods);
}

void EndResidents(const std::filesystem::path& cache) {
  if (!cache.empty()) (void)RemoveTree(cache / remote::kResidentsFolder);
}

}  // namespace modrail::mods
