#pragma once

#include <any>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "modrail/base/async.hpp"
#include "modrail/base/clock.hpp"
#include "modrail/base/result.hpp"
#include "modrail/kernel/event_type.hpp"
#include "modrail/kernel/frame.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail::kernel {

struct Chain;

struct BusOptions {
  std::shared_ptr<Clock> clock = Clock::System();
  Duration handler_budget = std::chrono::seconds(10);
  int depth_max = 16;  // Host calls within host calls.
  JobPool jobs;        // Buses on one strand may share it.
};

// How much one mod's handlers have run. The bus adds their own time.
struct Meter {
  std::int64_t calls = 0;
  Duration time{};
};

// The handlers of one leg. A bus and all that is raised on it stay on one thread or strand. Its
// scopes share the ownership of it, and it shares that of its handlers.
class Bus {
 public:
  // `types` must outlive the bus.
  Bus(std::span<const EventType> types, BusOptions options);
  Bus(const Bus&) = delete;
  Bus& operator=(const Bus&) = delete;
  virtual ~Bus();

  // Puts `handler` beneath those added before; all are added before anything is raised. Fails
  // with kMiswired for an unknown event or field, or a bad regex. The bus is then as it was.
  Result<void> Add(const std::shared_ptr<const Handler>& handler);
  // Drops the handlers, and refuses whatever is raised from now on.
  void Close();

  // Told of each entry as it happens, before the dispatch goes on.
  virtual void OnTrace(const Scope& /*scope*/, const TraceEntry& /*entry*/) {}

  // What followed when the handler `label` timed out under `scope` before, if it did. It is then
  // made to time out again, so that the dispatch goes the way that it went.
  virtual std::optional<FailureOutcome> EarlierTimeout(const Scope& /*scope*/,
                                                       const std::string& /*label*/) {
    return std::nullopt;
  }

  // Whether EarlierTimeout may have an answer at all.
  virtual bool MayRepeatTimeouts() const { return false; }

  const BusOptions& options() const { return options_; }
  // Around handlers run on it. Keep it warm while the bus is busy.
  const JobPool& jobs() const { return options_.jobs; }
  // The around handlers that are running in their own time, outside `next` and host calls.
  int frames_at_work() const { return frames_at_work_; }
  bool closed() const { return closed_; }
  std::map<std::string, Meter>& meters() { return meters_; }  // By mod.
  // One of the `types` that the bus was given. Throws std::logic_error for any other event.
  const EventType& type(std::string_view event) const;
  // Null if the event has no handler. The pointer is valid until Close.
  const Chain* chain(std::string_view event) const;
  bool HasHandlers(std::string_view event) const { return chain(event) != nullptr; }
  // In the order of adding.
  const std::vector<std::shared_ptr<const Handler>>& handlers() const { return handlers_; }

 private:
  friend class Frame;

  int frames_at_work_ = 0;
  std::span<const EventType> types_;
  BusOptions options_;
  std::unordered_map<std::string_view, std::shared_ptr<Chain>> chains_;
  std::vector<std::shared_ptr<const Handler>> handlers_;
  std::map<std::string, Meter> meters_;
  bool closed_ = false;
};

template <class Answer>
struct Raised {
  Answer answer;
  Trace trace;
};

using Bottom = std::function<Task<std::any>(Scope scope, Input input)>;

// How far an event has got through its handlers.
struct Progress {
  std::any answer;  // Empty while nothing has answered.
  Trace trace;
  std::shared_ptr<const Chain> chain;  // Null unless handlers are left, from `index` on.
  std::size_t index = 0;
};

// Refuses what may not be raised under `scope`, and runs handlers as long as none of them can wait.
Progress Begin(const Scope& scope, std::string_view event, const void* input);
// Runs the handlers that are left, and the bottom if they reach it. `progress` then has an answer.
// `progress` must outlive the task.
Task<> Finish(Progress& progress, Scope scope, Input input, Bottom bottom);
// A bottom that gives `answer`.
Bottom Always(std::any answer);

// Puts `event` through its handlers and then to `bottom(Scope, const E&) -> Task<E::Answer>`,
// which runs once for each `next` that reaches it. `bottom` must own what it captures, since a
// cancelled dispatch returns without waiting for it. Throws only what `bottom` throws, or a
// cancellation.
template <class E, class BottomFunction>
Task<Raised<typename E::Answer>> Raise(Scope scope, E event, BottomFunction bottom) {
  using Answer = typename E::Answer;
  Progress progress = Begin(scope, E::kName, &event);
  if (progress.chain) {
    co_await Finish(progress, std::move(scope), std::make_shared<const E>(std::move(event)),
                    [bottom = std::move(bottom)](Scope beneath, Input input) -> Task<std::any> {
                      co_return co_await bottom(std::move(beneath),
                                                *static_cast<const E*>(input.get()));
                    });
  } else if (!progress.answer.has_value()) {
    co_return Raised<Answer>{co_await bottom(std::move(scope), event), std::move(progress.trace)};
  }
  co_return Raised<Answer>{std::any_cast<Answer>(std::move(progress.answer)),
                           std::move(progress.trace)};
}

// The same for an event whose type is known only at run time.
Task<Raised<std::any>> RaiseErased(Scope scope, std::string_view event, Input input, Bottom bottom);

// Raises an event whose bottom gives `fallback`.
template <class E>
Task<Raised<typename E::Answer>> Ask(Scope scope, E event, typename E::Answer fallback = {}) {
  using Answer = typename E::Answer;
  Progress progress = Begin(scope, E::kName, &event);
  if (progress.chain)
    co_await Finish(progress, std::move(scope), std::make_shared<const E>(std::move(event)),
                    Always(fallback));
  if (progress.answer.has_value()) fallback = std::any_cast<Answer>(std::move(progress.answer));
  co_return Raised<Answer>{std::move(fallback), std::move(progress.trace)};
}

}  // namespace modrail::kernel
