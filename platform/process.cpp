#include "platform/process.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <boost/asio/redirect_error.hpp>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "platform/orphan_guard.hpp"

namespace modrail {
namespace {

using Stream = asio::posix::stream_descriptor;

// The process's own way with SIGPIPE is the embedder's business, so it is held back for this write.
ssize_t WriteWithoutSignal(int descriptor, std::string_view bytes) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count = write(descriptor, bytes.data(), bytes.size());
  const int number = errno;
  const timespec at_once{};
  // A write that is cut short raises the signal too.
  if (std::cmp_less(count, bytes.size())) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = number;
  return count;
}

Task<> Feed(Stream pipe, std::string input) { co_await WriteToPipe(pipe, input); }

// The kernel drops the status if SIGCHLD is ignored, and a handler may take it first.
bool MayLoseStatus() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  return action.sa_handler != SIG_DFL || (action.sa_flags & SA_NOCLDWAIT) != 0;
}

// `command` beneath a shell that writes its status to `descriptor`, and nothing of its own.
Command WithStatusReport(Command command, std::size_t descriptor) {
  const std::string script = Concat(R"(trap : TERM; exec 9>&2 2>/dev/null; (exec "$@" 2>&9 9>&- )",
                                    descriptor, ">&-); echo $? >&", descriptor);
  command.arguments.insert(command.arguments.begin(), {"/bin/sh", "-c", script, "sh"});
  return command;
}

std::optional<int> ReadStatusReport(const Descriptor& report) {
  std::array<char, 16> text{};
  int status = 0;
  if (read(report.get(), text.data(), text.size() - 1) <= 0 ||
      !absl::SimpleAtoi(text.data(), &status))
    return std::nullopt;
  return status;
}

bool SignalByHandle(int handle, int number) {
  return syscall(SYS_pidfd_send_signal, handle, number, nullptr, 0) == 0;
}

// Says whether the child has exited. With a `timeout_ms` of -1, only a signal makes it give up.
bool AwaitExit(int handle, int timeout_ms) {
  pollfd exit{handle, POLLIN, 0};
  return poll(&exit, 1, timeout_ms) > 0;
}

// Collects what a child writes to one pipe, for as long as it lives.
class Capture : public std::enable_shared_from_this<Capture> {
 public:
  Capture(const asio::any_io_executor& executor, std::size_t bytes_max,
          std::vector<std::shared_ptr<BoundedText>> copies = {})
      : pipe_(executor), text_(bytes_max), copies_(std::move(copies)) {}

  // Gives the end for the child.
  Result<Descriptor> Open() {
    BOOST_OUTCOME_TRY(Pipe pipe, Pipe::Open(pipe_.get_executor(), Pipe::Direction::kFromChild));
    pipe_ = std::move(pipe.near);
    Watch();
    return std::move(pipe.far);
  }

  // Takes what the pipe holds now. The bound is for a descendant that keeps on writing.
  std::string Finish(Leftovers* leftovers, std::span<const std::string> secrets) {
    constexpr int kReadsMax = 32;
    boost::system::error_code error;
    for (int reads = 0; reads < kReadsMax && !error; ++reads) error = ReadSome();
    if (leftovers != nullptr && error != asio::error::eof) {
      pipe_.cancel();
      leftovers->Drain(std::move(pipe_));
    }
    return text_.Text(secrets);
  }

  bool is_cut() const { return text_.is_cut(); }

 private:
  boost::system::error_code ReadSome() {
    std::array<char, 65536> buffer;
    boost::system::error_code error;
    const std::size_t count = pipe_.read_some(asio::buffer(buffer), error);
    text_.Append({buffer.data(), count});
    for (const auto& copy : copies_) copy->Append({buffer.data(), count});
    return error;
  }

  void Watch() {
    pipe_.async_wait(Stream::wait_read, [weak = weak_from_this()](boost::system::error_code error) {
      const auto self = weak.lock();
      if (!self || error) return;
      error = self->ReadSome();
      if (!error || error == asio::error::would_block) self->Watch();
    });
  }

  Stream pipe_;
  BoundedText text_;
  std::vector<std::shared_ptr<BoundedText>> copies_;
};

}  // namespace

Result<std::unique_ptr<Process>> Process::Spawn(const asio::any_io_executor& executor,
                                                const Command& command,
                                                const std::vector<int>& descriptors) {
  const std::string action = "cannot start " + command.arguments.at(0);
  for (const std::string& argument : command.arguments) {
    if (argument.find('\0') != std::string::npos) {
      return Error{ErrorCode::kInvalidArgument, action + ": the command holds a NUL character"};
    }
  }
  StartOrphanGuard();
  std::unique_ptr<Process> process(new Process(executor));
  if (command.is_spared) process->mark_ = kSparedMark;
  if (MayLoseStatus()) {
    BOOST_OUTCOME_TRY(Pipe report, Pipe::Open(executor, Pipe::Direction::kFromChild));
    process->status_report_ = Descriptor(report.near.release());
    std::vector<int> with_report = descriptors;
    with_report.push_back(report.far.get());
    BOOST_OUTCOME_TRY(process->id_, SpawnChild(WithStatusReport(command, descriptors.size()),
                                               with_report, process->mark_));
  } else {
    BOOST_OUTCOME_TRY(process->id_, SpawnChild(command, descriptors, process->mark_));
  }
  const auto handle = static_cast<int>(syscall(SYS_pidfd_open, process->id_, 0));
  if (handle >= 0) process->handle_.assign(handle);
  if (handle < 0 && errno != ESRCH) return SystemError(action + ": pidfd_open", errno);
  return process;
}

Process::~Process() {
  if (id_ == 0 || is_disowned_) return;
  if (!was_killed_) KillAll();
  // One that has become another user's cannot be killed, and must not be waited for.
  if (handle_.is_open() && SignalByHandle(handle_.native_handle(), SIGKILL)) Reap();
}

Task<int> Process::Wait() {
  // A wait may end for an event of the descriptor that had this one's place in Asio before.
  while (handle_.is_open() && !AwaitExit(handle_.native_handle(), 0))
    co_await handle_.async_wait(Stream::wait_read, asio::use_awaitable);
  co_return Reap();
}

// Until then its id cannot be a stranger's.
bool Process::IsUnreaped() {
  return handle_.is_open() && SignalByHandle(handle_.native_handle(), 0);
}

void Process::KillAll() {
  if (mark_ != kSparedMark) {
    KillMarked({mark_}, IsUnreaped() ? id_ : 0);
  } else if (IsUnreaped()) {
    kill(-id_, SIGKILL);
  }
  was_killed_ = true;
}

void Process::Terminate() {
  if (IsUnreaped()) kill(-id_, SIGTERM);
}

int Process::Reap() {
  siginfo_t end{};
  if (handle_.is_open()) {
    // Asio has made the handle one that does not block.
    while (!AwaitExit(handle_.native_handle(), -1)) continue;
    while (waitid(P_PIDFD, handle_.native_handle(), &end, WEXITED) < 0 && errno == EINTR) continue;
    handle_.close();
  }
  const int unknown = was_killed_ ? 128 + SIGKILL : kUnknownStatus;
  if (status_report_.get() >= 0) return ReadStatusReport(status_report_).value_or(unknown);
  if (end.si_pid == 0) return unknown;
  has_exited_ = end.si_code == CLD_EXITED;
  return has_exited_ ? end.si_status : 128 + end.si_status;
}

void Leftovers::Drain(Stream pipe) {
  std::erase_if(drains_, [](const auto& job) { return job->done(); });
  const auto executor = pipe.get_executor();
  drains_.push_back(Job::Start(executor, ReadFromPipe(std::move(pipe), [](std::string_view) {})));
}

void Leftovers::Take(Leftovers& other) {
  marks_.merge(other.marks_);
  drains_.splice(drains_.end(), other.drains_);
}

void Leftovers::Spare() {
  SpareMarked(std::exchange(marks_, {}));
  Kill();
}

void Leftovers::Kill() {
  KillMarked(std::exchange(marks_, {}));
  for (const auto& job : std::exchange(drains_, {})) job->Cancel();
}

void BoundedText::Append(std::string_view bytes) {
  total_ += bytes.size();
  const std::size_t room = std::min(half_ - head_.size(), bytes.size());
  head_ += bytes.substr(0, room);
  tail_ += bytes.substr(room);
  if (tail_.size() > 4 * half_) tail_.erase(0, tail_.size() - 2 * half_);
}

std::string BoundedText::Text(std::span<const std::string> secrets) const {
  constexpr std::size_t kPartBytesMin = 4;
  if (!is_cut()) return head_ + tail_;
  std::string_view head = Head(head_, half_ - 1);
  std::string_view tail = Tail(tail_, half_);
  for (const std::string_view secret : secrets) {
    for (std::size_t size = secret.size(); size-- > kPartBytesMin;) {
      if (head.ends_with(secret.substr(0, size))) head.remove_suffix(size);
      if (tail.starts_with(secret.substr(secret.size() - size))) tail.remove_prefix(size);
    }
  }
  return Concat(head, "\n[", total_ - head.size() - tail.size(), " bytes left out]\n", tail);
}

Result<Pipe> Pipe::Open(const asio::any_io_executor& executor, Direction direction) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe", errno);
  const int near = direction == Direction::kFromChild ? 0 : 1;
  Pipe pipe{Stream(executor, ends.at(near)), Descriptor(ends.at(1 - near))};
  pipe.near.non_blocking(true);
  return pipe;
}

Task<bool> WriteToPipe(Stream& pipe, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = WriteWithoutSignal(pipe.native_handle(), bytes);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      co_await pipe.async_wait(Stream::wait_write, asio::use_awaitable);
    } else if (errno != EINTR) {
      co_return false;
    }
  }
  co_return true;
}

Task<> ReadFromPipe(Stream pipe, std::function<void(std::string_view)> take) {
  std::string buffer(65536, '\0');
  for (boost::system::error_code error; !error;) {
    const std::size_t count = co_await pipe.async_read_some(
        asio::buffer(buffer), asio::redirect_error(asio::use_awaitable, error));
    take({buffer.data(), count});
  }
}

Task<Result<ProcessResult>> RunProcess(Command command, ProcessOptions options) {
  const auto executor = co_await asio::this_coro::executor;
  const auto output = std::make_shared<Capture>(executor, options.output_bytes_max, options.copies);
  const auto side = std::make_shared<Capture>(executor, options.side_bytes_max);
  std::unique_ptr<Process> process;
  std::shared_ptr<Job> feeder;
  const absl::Cleanup stop_feeding = [&feeder] {
    if (feeder) feeder->Cancel();
  };
  {
    BOOST_OUTCOME_CO_TRY(Pipe input, Pipe::Open(executor, Pipe::Direction::kToChild));
    BOOST_OUTCOME_CO_TRY(const Descriptor output_end, output->Open());
    BOOST_OUTCOME_CO_TRY(const Descriptor side_end, side->Open());
    std::vector<int> descriptors{options.input ? input.far.get() : -1, output_end.get(),
                                 side_end.get()};
    if (options.interleave) descriptors.insert(descriptors.begin() + 1, output_end.get());
    BOOST_OUTCOME_CO_TRY(process, Process::Spawn(executor, command, descriptors));
    if (options.input)
      feeder = Job::Start(executor, Feed(std::move(input.near), std::move(*options.input)));
  }
  ProcessResult result;
  const Clock::Alarm deadline = Clock::System()->After(executor, options.timeout, [&] {
    result.timed_out = true;
    process->KillAll();
  });
  result.status = co_await process->Wait();
  if (options.leftovers) {
    options.leftovers->Add(process->mark());
    process->Disown();
  }
  result.output = output->Finish(options.leftovers.get(), options.secrets);
  result.side = side->Finish(options.leftovers.get(), options.secrets);
  result.output_is_cut = output->is_cut();
  result.side_is_cut = side->is_cut();
  co_return result;
}

}  // namespace modrail
