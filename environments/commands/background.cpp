#include "environments/commands/background.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/orphan_guard.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBackgroundCommandsMax = 64;
constexpr std::size_t kOutputFileBytesMax = 4 * 1024 * 1024;
constexpr std::size_t kKeptBytes = kOutputFileBytesMax / 4;  // Of its start and end together.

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

Task<> CopyOutput(Secrets secrets, asio::posix::stream_descriptor pipe, OutputFile file) {
  StreamMasker masker;
  const auto keep = [&](std::string_view bytes) { file.Append(masker.Take(bytes, *secrets)); };
  co_await ReadFromPipe(std::move(pipe), keep);
  file.Append(masker.Finish());
}

// How a command has ended, for those who wait for that.
struct ShellEnding {
  void Settle(Result<int> given) {
    if (!status) status.emplace(std::move(given));
    if (const auto waiting = changed.lock()) waiting->NotifyAll();
  }

  std::optional<Result<int>> status;
  std::weak_ptr<Condition> changed;  // Those who wait own it.
};

Error ForgottenCommand() { return {ErrorCode::kNotFound, "its environment has ended"}; }

Task<> ReapWhenEnded(std::shared_ptr<Process> process, std::shared_ptr<ShellEnding> ending) {
  const int status = co_await process->Wait();
  process->Disown();
  ending->Settle(status);
}

Task<Result<int>> AwaitShellEnding(std::shared_ptr<ShellEnding> ending) {
  if (!ending) co_return ForgottenCommand();
  const auto executor = co_await asio::this_coro::executor;
  std::shared_ptr<Condition> changed = ending->changed.lock();
  if (!changed) changed = std::make_shared<Condition>(executor);
  ending->changed = changed;
  while (!ending->status) co_await changed->Wait();
  co_return *ending->status;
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
    ending->Settle(ForgottenCommand());
    for (const auto& job : jobs) job->Cancel();
    std::error_code ignored;
    fs::remove(output, ignored);
    ForgetOrphanedFile(output);
  }

  fs::path output;
  ProcessMark mark{};
  std::shared_ptr<ShellEnding> ending = std::make_shared<ShellEnding>();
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
                                           Leftovers& leftovers) {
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
  BOOST_OUTCOME_TRY(std::shared_ptr<Process> process,
                    Process::Spawn(executor, command, {-1, pipe.far.get(), pipe.far.get(), -1}));
  running->mark = process->mark();
  leftovers.Add(running->mark);
  running->jobs = {Job::Start(executor, CopyOutput(std::move(secrets), std::move(pipe.near),
                                                   OutputFile(std::move(file)))),
                   Job::Start(executor, ReapWhenEnded(std::move(process), running->ending))};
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
  return AwaitShellEnding(command == nullptr ? nullptr : command->ending);
}

void BackgroundCommands::Kill(const std::string& id) const {
  const Running* command = Find(id);
  if (command == nullptr) return;
  Leftovers own;
  own.Add(command->mark);
  own.Kill();
}

}  // namespace modrail::environments
