#pragma once

// What a leg has under way. None of it is recorded: after a crash there is none.

#include <absl/cleanup/cleanup.h>

#include <list>
#include <set>

#include <boost/asio/post.hpp>

#include "modrail/base/async.hpp"
#include "modrail/kernel/frame.hpp"
#include "modrail/runner.hpp"

namespace modrail::engine {

// Host calls, tools and model requests. A handler that is given up on leaves them running, and so
// may a mod that has kept its Host.
class Work {
 public:
  Work(const asio::any_io_executor& executor, JobPool pool)
      : executor_(executor), pool_(std::move(pool)), ended_(executor) {}

  // Runs `work` so that Stop knows of it. The caller keeps the leg alive.
  template <class T>
  Task<T> Supervise(Task<T> work) {
    std::optional<T> result;
    co_await SuperviseJob(StoreResult(std::move(work), result));
    co_return std::move(*result);
  }
  // Cancels all of it and waits, for `patience` at most.
  Task<> Stop(Clock& clock, Duration patience);

 private:
  Task<> SuperviseJob(Task<> work);

  asio::any_io_executor executor_;
  JobPool pool_;
  std::list<std::shared_ptr<Job>> jobs_;
  Condition ended_;
};

// Each Enter lasts as long as its result.
class OpenCalls {
 public:
  std::shared_ptr<void> EnterExtensionCall(const std::string& id) {
    return Enter(extension_calls_, id);
  }
  bool HasExtensionCall(const std::string& id) const { return extension_calls_.contains(id); }
  std::shared_ptr<void> EnterUnsafeTool(const std::string& key) {
    return Enter(unsafe_tools_, key);
  }
  bool IsWithinUnsafeTool(Key key) const;

 private:
  static std::shared_ptr<void> Enter(std::multiset<std::string>& all, const std::string& name);

  std::multiset<std::string> extension_calls_;
  std::multiset<std::string> unsafe_tools_;
};

// Hands a resumed handler the results that it awaits together in the order in which they first
// came, so that a race between them ends as it did before.
class RecordedOrder {
 public:
  explicit RecordedOrder(const asio::any_io_executor& executor) : changed_(executor) {}

  // `seq` is that of the record which holds the result of `task`.
  template <class T>
  Task<T> InTurn(const kernel::Frame* frame, std::int64_t seq, Task<T> task) {
    const auto place = waiting_.insert({frame, seq});
    const absl::Cleanup leave = [&] {
      waiting_.erase(place);
      changed_.NotifyAll();
    };
    T result = co_await std::move(task);
    // Lets the calls that the handler started beside this one take their places.
    co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
    while (waiting_.lower_bound({frame, 0})->second < seq) co_await changed_.Wait();
    co_return result;
  }

 private:
  std::multiset<std::pair<const kernel::Frame*, std::int64_t>> waiting_;
  Condition changed_;
};

// The calls that wait for an answer.
class Approvals {
 public:
  explicit Approvals(const asio::any_io_executor& executor) : changed_(executor) {}

  // For as long as the result lives, an answer from elsewhere cancels `question`.
  auto Watch(const std::string& key, std::shared_ptr<Job> question) {
    questions_[key] = std::move(question);
    return absl::Cleanup([this, key] { questions_.erase(key); });
  }
  Task<> AwaitNews() { return changed_.Wait(); }
  // Wakes those who wait, and stops any handler that is still asking for an answer that is there.
  void Announce(const SessionState& state);

 private:
  std::map<std::string, std::shared_ptr<Job>> questions_;  // PermissionRequests, by approval's key.
  Condition changed_;
};

// What the embedder has for the mods, beside any run.
struct Interjections {
  std::list<Json> waiting;
  std::int64_t count = 0;  // Of those that have been taken in this opening.
};

// The host calls that the user's mods have begun within runs, and that do more than wait.
struct Leftovers {
  int open = 0;
  std::optional<Duration> last_end;
};

class Timers {
 public:
  // How many have neither ended nor been cancelled.
  std::size_t Count();
  void Add(std::shared_ptr<Job> timer) { jobs_.push_back(std::move(timer)); }
  void Stop();

 private:
  std::list<std::shared_ptr<Job>> jobs_;
};

}  // namespace modrail::engine
