#include "environments/commands/background.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/orphan_guard.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBackgroundCommandsMax = 64;
constexpr std::size_t kOutputFileBytesMax = 4 * 1024 * 1024;
constexpr std::size_t kKeptBytes = kOutputFileBytesMax / 4;  // Of its start and end together.

constexpr std::size_t kWatchedBytesMax = 16 * 1024;
// Lines that follow each other so closely are read together. It also lets the last ones arrive.
constexpr std::chrono::milliseconds kGatheringTime{200};

// A file that grows up to its limit, and then loses its middle.
class OutputFile {
 public:
  explicit OutputFile(Descriptor file) : file_(std::move(file)) {}

  void Append(std::string_view bytes) {
    ends_.Append(bytes);
    if (size_ + bytes.size() <= kOutputFileBytesMax) return Put(bytes);
    size_ = 0;
    Put(ends_.Text());
    std::ignore = ftruncate(file_.get(), static_cast<off_t>(size_));
  }

 private:
  // On a full disk the command goes on, and this part of its output is lost.
  void Put(std::string_view bytes) {
    const ssize_t count =
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(size_));
    if (count > 0) size_ += count;
  }

  Descriptor file_;
  std::size_t size_ = 0;
  BoundedText ends_{kKeptBytes};
};

// How far a command has come, for those who wait for that.
struct ShellProgress {
  void Settle(Result<int> given) {
    if (!status) status.emplace(std::move(given));
    Announce();
  }

  void Print(std::string_view bytes) {
    unread += bytes;
    Forget(unread.size() - std::min(unread.size(), kWatchedBytesMax));
    Announce();
  }

  void Forget(std::size_t count) {
    count = std::min(count, unread.size());
    unread.erase(0, count);
    offset += static_cast<std::int64_t>(count);
  }

  void Announce() const {
    if (const auto waiting = changed.lock()) waiting->NotifyAll();
  }

  std::optional<Result<int>> status;
  std::string unread;                // Of its standard output, if it is watched.
  std::int64_t offset = 0;           // At which that begins.
  std::weak_ptr<Condition> changed;  // Those who wait own it.
};

// `watcher` may be null.
Task<> CopyOutput(Secrets secrets, asio::posix::stream_descriptor pipe,
                  std::shared_ptr<OutputFile> file, std::shared_ptr<ShellProgress> watcher) {
  StreamMasker masker;
  const auto keep = [&](std::string_view bytes) {
    file->Append(bytes);
    if (watcher) watcher->Print(bytes);
  };
  const auto mask = [&](std::string_view bytes) { keep(masker.Take(bytes, *secrets)); };
  co_await ReadFromPipe(std::move(pipe), mask);
  keep(masker.Finish());
}

Error ForgottenCommand() { return {ErrorCode::kNotFound, "its environment has ended"}; }

Task<> ReapWhenEnded(std::shared_ptr<Process> process, std::shared_ptr<ShellProgress> progress) {
  const int status = co_await process->Wait();
  process->Disown();
  progress->Settle(status);
}

Task<bool> AwaitProgress(std::shared_ptr<ShellProgress> progress, bool takes_lines) {
  const auto executor = co_await asio::this_coro::executor;
  std::shared_ptr<Condition> changed = progress->changed.lock();
  if (!changed) changed = std::make_shared<Condition>(executor);
  progress->changed = changed;
  while (!progress->status && (!takes_lines || progress->unread.find('\n') == std::string::npos))
    co_await changed->Wait();
  co_return true;
}

Task<Result<int>> AwaitShellEnding(std::shared_ptr<ShellProgress> progress) {
  if (!progress) co_return ForgottenCommand();
  co_await AwaitProgress(progress, /*takes_lines=*/false);
  co_return *progress->status;
}

Task<Result<ShellLines>> AwaitShellLines(std::shared_ptr<ShellProgress> progress, ReadShell asked) {
  if (!progress) co_return ForgottenCommand();
  progress->Forget(
      static_cast<std::size_t>(std::max<std::int64_t>(asked.offset - progress->offset, 0)));
  const auto clock = Clock::System();
  (void)co_await clock->Within(std::chrono::milliseconds(asked.wait_ms),
                               AwaitProgress(progress, /*takes_lines=*/true));
  const bool had_ended = progress->status.has_value();
  co_await clock->Sleep(kGatheringTime);
  if (!had_ended && progress->status) co_await clock->Sleep(kGatheringTime);
  if (progress->status && !*progress->status) co_return progress->status->error();
  const std::string& unread = progress->unread;
  const std::size_t size = progress->status ? unread.size() : unread.rfind('\n') + 1;
  co_return ShellLines{ValidUtf8(unread.substr(0, size)),
                       progress->offset + static_cast<std::int64_t>(size),
                       progress->offset - asked.offset,
                       progress->status ? std::optional(progress->status->value()) : std::nullopt};
}

// Gives the path in `created`.
Result<Descriptor> CreateOutputFile(const fs::path& folder, fs::path& created) {
  std::string path = folder / "modrail-bash-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (file.get() < 0) return SystemError("cannot create " + path, errno);
  created = path;
  RemoveWhenOrphaned(path);
  return file;
}

}  // namespace

class BackgroundCommands::Running {
 public:
  Running() = default;
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    progress->Settle(ForgottenCommand());
    for (const auto& job : jobs) job->Cancel();
    std::error_code ignored;
    fs::remove(output, ignored);
    ForgetOrphanedFile(output);
  }

  fs::path output;
  ProcessMark mark{};
  std::shared_ptr<ShellProgress> progress = std::make_shared<ShellProgress>();
  std::vector<std::shared_ptr<Job>> jobs;
};

BackgroundCommands::BackgroundCommands(std::optional<fs::path> folder)
    : folder_(std::move(folder)) {}

BackgroundCommands::~BackgroundCommands() {
  commands_.clear();
  if (!folder_) return;
  rmdir(folder_->c_str());
  rmdir(folder_->parent_path().c_str());
}

Result<fs::path> BackgroundCommands::Start(const asio::any_io_executor& executor,
                                           const Command& command, Secrets secrets,
                                           Leftovers& leftovers, bool is_watched) {
  if (commands_.size() >= kBackgroundCommandsMax) {
    return Error{ErrorCode::kTooLarge,
                 Concat("A session may start ", kBackgroundCommandsMax, " background commands.")};
  }
  std::error_code error;
  // It is what is left if the machine went down during an earlier opening.
  if (folder_ && commands_.empty()) fs::remove_all(*folder_, error);
  if (folder_) fs::create_directories(*folder_, error);
  auto running = std::make_unique<Running>();
  BOOST_OUTCOME_TRY(
      Descriptor file,
      CreateOutputFile(folder_ && !error ? *folder_ : fs::temp_directory_path(), running->output));
  BOOST_OUTCOME_TRY(Pipe pipe, Pipe::Open(executor, Pipe::Direction::kFromChild));
  std::optional<Pipe> watched;  // Standard output alone.
  if (is_watched) {
    BOOST_OUTCOME_TRY(Pipe own, Pipe::Open(executor, Pipe::Direction::kFromChild));
    watched.emplace(std::move(own));
  }
  const int out = (watched ? *watched : pipe).far.get();
  BOOST_OUTCOME_TRY(std::shared_ptr<Process> process,
                    Process::Spawn(executor, command, {-1, out, pipe.far.get(), -1}));
  running->mark = process->mark();
  leftovers.Add(running->mark);
  const auto output = std::make_shared<OutputFile>(std::move(file));
  running->jobs = {Job::Start(executor, CopyOutput(secrets, std::move(pipe.near), output, nullptr)),
                   Job::Start(executor, ReapWhenEnded(std::move(process), running->progress))};
  if (watched)
    running->jobs.push_back(Job::Start(
        executor,
        CopyOutput(std::move(secrets), std::move(watched->near), output, running->progress)));
  return commands_.emplace_back(std::move(running))->output;
}

const BackgroundCommands::Running* BackgroundCommands::Find(const std::string& id) const {
  for (const auto& command : commands_) {
    if (command->output.filename() == id) return command.get();
  }
  return nullptr;
}

Task<Result<int>> BackgroundCommands::AwaitEnd(const std::string& id) const {
  const Running* command = Find(id);
  return AwaitShellEnding(command == nullptr ? nullptr : command->progress);
}

Task<Result<ShellLines>> BackgroundCommands::ReadLines(const ReadShell& request) const {
  const Running* command = Find(request.id);
  return AwaitShellLines(command == nullptr ? nullptr : command->progress, request);
}

void BackgroundCommands::Kill(const std::string& id) const {
  const Running* command = Find(id);
  if (command == nullptr) return;
  Leftovers own;
  own.Add(command->mark);
  own.Kill();
}

}  // namespace modrail::environments
