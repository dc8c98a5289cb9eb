#pragma once

// What a handler is, and how a typed function becomes one.
//
// The bus owns a handler's function, and calls it on its own thread or strand, where Next must be
// called too. The event and the Host that a handler is given live until it ends; copy them to keep
// them longer.
//
// A handler fails if it throws, overruns its budget or gives a flawed answer. The failure is
// traced, and is not thrown to whoever raised the event. Nothing that the handler has done is
// undone.

#include <any>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "modrail/base/json.hpp"
#include "modrail/base/task.hpp"
#include "modrail/kernel/matcher.hpp"

namespace modrail {

// Any event, as a handler on a pattern sees it. The answer must have that event's JSON form.
struct JsonEvent {
  std::string name;
  Json fields;
  using Answer = Json;
};

// Whether a mod's handlers hear an event that is raised under a call of that same mod. Nothing
// leaves it to the usual rule, by which all hear it but the one that has made the call.
using OwnHearing = std::function<std::optional<bool>(const JsonEvent&)>;

// Why a handler failed, as its Catch function is told.
struct HandlerFailure {
  std::string message;
  bool timed_out = false;
  bool was_cancelled = false;  // What it threw is a cancellation.
};

// What becomes of a gate's event when a guard of it fails.
enum class OnFailure { kBlock, kAsk, kAllow };
BOOST_DESCRIBE_ENUM(OnFailure, kBlock, kAsk, kAllow)

// Whose a mod is. An administrator's stand before or after the user's. What a program brings along
// is built in, and the core is the engine itself.
enum class Tier { kPrepend, kUser, kAppend, kBuiltin, kCore };
BOOST_DESCRIBE_ENUM(Tier, kPrepend, kUser, kAppend, kBuiltin, kCore)

// What became of a handler's turn. It failed if it is kSkipped (before `next`), kKept (after),
// kExpired, kCaught or kRejected; one that was jumped over is kSkipped too.
enum class LinkOutcome { kReturned, kPassed, kSkipped, kKept, kExpired, kCaught, kRejected };
BOOST_DESCRIBE_ENUM(LinkOutcome, kReturned, kPassed, kSkipped, kKept, kExpired, kCaught, kRejected)

// One handler beneath a call of `next`, or the event's bottom.
struct TracedLink {
  std::int64_t index = 0;  // Its place in the chain.
  std::string mod;
  Tier tier = Tier::kCore;
  LinkOutcome outcome = LinkOutcome::kPassed;
  std::optional<std::string> reason;
  double own_time_ms = 0;  // By the clock, so it differs in a replay.
  Json received;           // Both are null on an event that carries secrets.
  Json returned;
};

// Takes the pieces of an answer that is still on its way. See Host::OpenStream.
class Outlet {
 public:
  virtual ~Outlet() = default;
  virtual void Put(Json piece) = 0;
  // The call of `next` has ended, in whatever way.
  virtual void Close() = 0;
};

// What a call of `next` may ask for beside the answer.
struct NextOptions {
  // Jumps over the mods of the tiers between the caller's and this one, but never over one that is
  // built in. Only a mod of kPrepend or kAppend may.
  std::optional<Tier> to;
  // Gets the links beneath, the nearest first. Of one that retries, it has the last attempt.
  std::shared_ptr<std::vector<TracedLink>> trace;
  std::shared_ptr<Outlet> outlet;
};

namespace kernel {

class Frame;
class Scope;
struct EventType;

// An event's fields. Shared, because a handler that is given up on may still be reading them.
using Input = std::shared_ptr<const void>;

struct Handler {
  std::string mod;
  std::string pattern;                   // An event's name, "noun.*" or "*".
  const std::type_info* type = nullptr;  // The event's struct; null for a JsonEvent handler.
  Matcher matcher;
  OnFailure on_failure = OnFailure::kBlock;
  // One of `plain` and `around` is set. An empty std::any passes.
  std::function<std::any(const EventType&, const void* input)> plain;
  std::function<Task<>(std::shared_ptr<Frame>)> around;
  std::function<std::any(const EventType&, const void* input, const HandlerFailure&)> recover;
  std::shared_ptr<const Handler> around_catch;  // In the place of `recover`, for one that waits.
  mutable std::int64_t calls = 0;               // The bus counts them.
  Tier tier = Tier::kBuiltin;
  bool starts_late = false;  // See Registration::StartLate.
};

const EventType& TypeOf(const Frame& frame);
const Input& InputOf(const Frame& frame);
void SetAnswer(Frame& frame, std::any answer);
const std::optional<HandlerFailure>& FailureOf(const Frame& frame);

// One call of `next`. The frame's clock stands still while it lives, and its arguments must
// outlive it. It is no coroutine, since each of those adds a tenth to a handler's cost.
class NextCall {
 public:
  // Throws if the handler has ended, or has changed a pinned field.
  NextCall(Frame& frame, const Input& input, const NextOptions* options = nullptr);
  NextCall(const NextCall&) = delete;
  NextCall& operator=(const NextCall&) = delete;
  ~NextCall();

  // Runs the rest of the frame's chain. Its answer goes through Finish.
  Task<std::any> Run() const;
  std::any Finish(std::any answer) const;

 private:
  Frame& frame_;
  const Input& input_;
  const NextOptions* options_;
  std::shared_ptr<const Scope>
      beneath_;  // For a retry or for options; otherwise the frame's holds.
};

// Converts between a handler's own types and the bus's erased ones.
template <class E>
struct Boxing {
  using Answer = typename E::Answer;
  static const E& OpenInput(const EventType&, const void* input) {
    return *static_cast<const E*>(input);
  }
  static Input BoxInput(const Frame& frame, const E& event) {
    return &event == InputOf(frame).get() ? InputOf(frame) : std::make_shared<const E>(event);
  }
  static Answer OpenAnswer(const EventType&, std::any answer) {
    return std::any_cast<Answer>(std::move(answer));
  }
  static std::any BoxAnswer(const EventType&, Answer answer) { return answer; }
};

// The Box functions throw when the JSON has the wrong shape.
template <>
struct Boxing<JsonEvent> {
  static JsonEvent OpenInput(const EventType& type, const void* input);
  static Input BoxInput(const Frame& frame, const JsonEvent& event);
  static Json OpenAnswer(const EventType& type, const std::any& answer);
  static std::any BoxAnswer(const EventType& type, const Json& answer);
};

}  // namespace kernel

// Everything beneath an around handler. Call it never, once, or again to retry. It throws, and so
// fails the handler, if a pinned field was changed or the handler has ended.
template <class E>
class Next {
 public:
  explicit Next(std::shared_ptr<kernel::Frame> frame) : frame_(std::move(frame)) {}

  Task<typename E::Answer> operator()(const E& event) const {
    return Run(frame_, kernel::Boxing<E>::BoxInput(*frame_, event));
  }

  Task<typename E::Answer> operator()(const E& event, NextOptions options) const {
    return Run(frame_, kernel::Boxing<E>::BoxInput(*frame_, event),
               std::make_unique<const NextOptions>(std::move(options)));
  }

  // In a catch, why the handler failed.
  const std::optional<HandlerFailure>& failure() const { return kernel::FailureOf(*frame_); }

 private:
  static Task<typename E::Answer> Run(std::shared_ptr<kernel::Frame> frame, kernel::Input input,
                                      std::unique_ptr<const NextOptions> options = nullptr) {
    const kernel::NextCall call(*frame, input, options.get());
    std::any answer = call.Finish(co_await call.Run());
    co_return kernel::Boxing<E>::OpenAnswer(kernel::TypeOf(*frame), std::move(answer));
  }

  std::shared_ptr<kernel::Frame> frame_;
};

namespace kernel {

template <class T, class E>
concept AnswerOrPass = std::same_as<T, std::optional<typename E::Answer>> ||
                       std::same_as<T, typename E::Answer> || std::same_as<T, std::nullopt_t>;

template <class F, class E>
concept PlainFunction = requires(F function, const E& event) {
  { function(event) } -> AnswerOrPass<E>;
};

template <class F, class E, class Host>
concept AroundFunction = requires(F function, Host& host, const E& event, Next<E> next) {
  { function(host, event, next) } -> std::same_as<Task<typename E::Answer>>;
};

template <class E, class T>
std::any BoxAnswerOrPass(const EventType& type, T returned) {
  if constexpr (std::same_as<T, std::nullopt_t>) {
    return {};
  } else if constexpr (std::same_as<T, typename E::Answer>) {
    return Boxing<E>::BoxAnswer(type, std::move(returned));
  } else {
    return returned ? Boxing<E>::BoxAnswer(type, std::move(*returned)) : std::any();
  }
}

// `Host` is whatever the bus's owner offers its handlers; it is constructed from their frame.
template <class E, class Host, class F>
std::shared_ptr<Handler> MakeHandler(std::string mod, std::string pattern, Matcher matcher,
                                     F function) {
  static_assert(PlainFunction<F, E> || AroundFunction<F, E, Host>,
                "a handler of E is (const E&) -> std::optional<E::Answer>, "
                "or (Host&, const E&, Next<E>) -> Task<E::Answer>");
  auto handler = std::make_shared<Handler>();
  handler->mod = std::move(mod);
  handler->pattern = std::move(pattern);
  handler->type = std::same_as<E, JsonEvent> ? nullptr : &typeid(E);
  handler->matcher = std::move(matcher);
  if constexpr (PlainFunction<F, E>) {
    handler->plain = [function = std::move(function)](const EventType& type,
                                                      const void* input) mutable {
      return BoxAnswerOrPass<E>(type, function(Boxing<E>::OpenInput(type, input)));
    };
  } else if constexpr (AroundFunction<F, E, Host>) {
    handler->around = [function =
                           std::move(function)](std::shared_ptr<Frame> frame) mutable -> Task<> {
      const EventType& type = TypeOf(*frame);
      const E& event = Boxing<E>::OpenInput(type, InputOf(*frame).get());
      Host host(frame);
      SetAnswer(*frame, Boxing<E>::BoxAnswer(type, co_await function(host, event, Next<E>(frame))));
    };
  }
  return handler;
}

}  // namespace kernel

// A handler that has just been registered. Use it only while its mod registers.
template <class E, class Host>
class Registration {
 public:
  explicit Registration(std::shared_ptr<kernel::Handler> handler) : handler_(std::move(handler)) {}

  // `recover(const E&, const HandlerFailure&) -> std::optional<E::Answer>` answers in the place of
  // a handler that failed before `next`. If it passes, the event goes on, even at a gate.
  template <std::invocable<const E&, const HandlerFailure&> F>
    requires kernel::AnswerOrPass<std::invoke_result_t<F, const E&, const HandlerFailure&>, E>
  Registration& Catch(F recover) {
    handler_->recover = [recover = std::move(recover)](const kernel::EventType& type,
                                                       const void* input,
                                                       const HandlerFailure& failure) mutable {
      return kernel::BoxAnswerOrPass<E>(
          type, recover(kernel::Boxing<E>::OpenInput(type, input), failure));
    };
    return *this;
  }

  // The same for a catch that needs the host: an around handler, with a budget of its own, that
  // runs in the failed one's place. If it fails too, the usual rules apply.
  template <kernel::AroundFunction<E, Host> F>
  Registration& Catch(F recover) {
    handler_->around_catch =
        kernel::MakeHandler<E, Host>(handler_->mod, "", {}, std::move(recover));
    return *this;
  }

  // Lets a gate go on when this handler fails. The failure is still recorded.
  Registration& FailOpen() { return IfItFails(OnFailure::kAllow); }

  // Asks for Claude Code's order where nobody attends the session. If such a handler takes
  // SessionStart, all such handlers get session.start after that event, and not before it.
  Registration& StartLate() {
    handler_->starts_late = true;
    return *this;
  }

  // With kAsk the other guards are still heard, and then a person decides.
  Registration& IfItFails(OnFailure course) {
    handler_->on_failure = course;
    return *this;
  }

 private:
  std::shared_ptr<kernel::Handler> handler_;
};

}  // namespace modrail
