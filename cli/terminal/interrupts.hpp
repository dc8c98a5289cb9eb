#pragma once

#include <memory>
#include <optional>

#include <boost/asio/signal_set.hpp>

#include "modrail/base/async.hpp"

namespace modrail::cli {

// Turns a signal into the cancellation of whatever is being waited for, so that child processes
// end and the log is left in order.
class Interrupts {
 public:
  explicit Interrupts(const asio::any_io_executor& executor);

  // Gives nothing if a cancellation was thrown out of `task`.
  template <class T>
  Task<std::optional<T>> Guard(Task<T> task) {
    std::optional<T> result;
    co_await Await(StoreResult(std::move(task), result));
    co_return result;
  }

  // As SIGINT does.
  void Interrupt();

  // Ctrl-C ends only the run in progress; the other signals end the program.
  bool must_exit() const { return must_exit_; }

 private:
  Task<> Await(Task<> task);
  void Listen();

  asio::signal_set signals_;
  Condition changed_;
  std::shared_ptr<Job> job_;
  bool must_exit_ = false;
  std::shared_ptr<int> alive_ = std::make_shared<int>();
};

}  // namespace modrail::cli
