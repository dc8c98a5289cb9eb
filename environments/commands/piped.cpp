#include "environments/commands/piped.hpp"

#include <absl/strings/escaping.h>

namespace modrail::environments {
namespace {

constexpr std::size_t kUnreadBytesMax = 64 * 1024 * 1024;

}  // namespace

Result<std::shared_ptr<PipedProgram>> PipedProgram::Start(const asio::any_io_executor& executor,
                                                          const Command& command) {
  BOOST_OUTCOME_TRY(Pipe input, Pipe::Open(executor, Pipe::Direction::kToChild));
  BOOST_OUTCOME_TRY(Pipe output, Pipe::Open(executor, Pipe::Direction::kFromChild));
  BOOST_OUTCOME_TRY(Pipe errors, Pipe::Open(executor, Pipe::Direction::kFromChild));
  auto self = std::make_shared<PipedProgram>(executor);
  BOOST_OUTCOME_TRY(
      self->process_,
      Process::Spawn(executor, command, {input.far.get(), output.far.get(), errors.far.get()}));
  self->input_ = std::move(input.near);
  const auto keep_errors = [weak = std::weak_ptr(self)](std::string_view bytes) {
    if (const auto program = weak.lock()) program->errors_.Append(bytes);
  };
  self->jobs_ = {Job::Start(executor, ReadFromPipe(std::move(errors.near), keep_errors)),
                 Job::Start(executor, Watch(self, self->process_, std::move(output.near)))};
  return self;
}

PipedProgram::~PipedProgram() {
  if (process_) Kill();
  for (const auto& job : jobs_) job->Cancel();
}

Task<PipedOutput> PipedProgram::Read(std::int64_t offset) {
  const std::int64_t taken = std::clamp<std::int64_t>(offset - forgotten_, 0, std::ssize(unread_));
  unread_.erase(0, taken);
  forgotten_ += taken;
  while (unread_.empty() && !status_) co_await changed_.Wait();
  if (unread_.empty()) co_return PipedOutput{"", status_, errors_.Text()};
  co_return PipedOutput{absl::Base64Escape(unread_)};
}

Task<> PipedProgram::Write(std::int64_t offset, std::string bytes) {
  const auto turn = co_await writing_.Lock();
  if (offset != written_ || !input_.is_open()) co_return;
  written_ += std::ssize(bytes);
  if (bytes.empty() || !co_await WriteToPipe(input_, bytes)) input_.close();
}

void PipedProgram::Keep(std::string_view bytes) {
  if (unread_.size() > kUnreadBytesMax) return Kill();
  unread_ += bytes;
  changed_.NotifyAll();
}

Task<> PipedProgram::Watch(std::weak_ptr<PipedProgram> weak, std::shared_ptr<Process> process,
                           asio::posix::stream_descriptor output) {
  co_await ReadFromPipe(std::move(output), [weak](std::string_view bytes) {
    if (const auto self = weak.lock()) self->Keep(bytes);
  });
  const int status = co_await process->Wait();
  if (const auto self = weak.lock()) {
    self->status_ = status;
    self->changed_.NotifyAll();
  }
}

}  // namespace modrail::environments
