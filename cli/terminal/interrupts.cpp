#include "cli/terminal/interrupts.hpp"

#include <csignal>

namespace modrail::cli {

Interrupts::Interrupts(const asio::any_io_executor& executor)
    : signals_(executor, SIGINT, SIGTERM), changed_(executor) {
  // Under nohup the hang-up is meant to be ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) signals_.add(SIGHUP);
  Listen();
}

void Interrupts::Interrupt() {
  if (job_) job_->Cancel();
}

Task<> Interrupts::Await(Task<> task) {
  job_ = Job::Start(signals_.get_executor(), std::move(task), [this] { changed_.NotifyAll(); });
  while (!job_->done()) co_await changed_.Wait();
  if (job_->exception() && !IsCancellation(job_->exception()))
    std::rethrow_exception(job_->exception());
}

void Interrupts::Listen() {
  signals_.async_wait([this, alive = std::weak_ptr(alive_)](auto error, int number) {
    if (error || alive.expired()) return;
    must_exit_ = must_exit_ || number != SIGINT;
    Interrupt();
    Listen();
  });
}

}  // namespace modrail::cli
