#pragma once

// What the bus knows about each kind of event, and the trace that it keeps of its handlers. An
// EventType does not change once it is made, so any thread may read it. Its names and shapes, and
// the `event` of a trace entry that the bus makes, refer to constants.
//
// An event is a struct with MODRAIL_FIELDS, a `kName` and an `Answer`. It may also declare:
//   kRewritable        the fields that a handler may change; all others are pinned
//   kGate              true if a handler's failure refuses it
//   kSealed            true if it carries secrets: any failure refuses it, even after `next`,
//                      and traces keep no values
//   kBulky             true if it carries the whole conversation: traces keep no values
//   Refuse(reason)     the answer that says no; without it, a refusal is the empty answer
//   Carry(event, answer)  notes a rewritten event in the answer that came from beneath it
//   Answer::Flaw()     what is wrong with an answer, or nothing

#include <any>
#include <cstdint>
#include <string>
#include <string_view>
#include <typeinfo>
#include <variant>
#include <vector>

#include "modrail/base/codec.hpp"
#include "modrail/base/fields.hpp"
#include "modrail/base/json.hpp"
#include "modrail/base/result.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail::kernel {

// The name under which the bus's owner raises, and fails.
inline constexpr std::string_view kEngine = "engine";

enum class Action { kRewrote, kAnswered, kFailed, kTimedOut };
BOOST_DESCRIBE_ENUM(Action, kRewrote, kAnswered, kFailed, kTimedOut)

// One thing that one handler did. A handler that passes leaves none.
struct TraceEntry {
  std::string key;  // The same each time that this handler does this under this scope.
  std::string_view event;
  std::string mod;
  Action action;
  Json before;  // The fields that changed: of the input for kRewrote, else of the answer.
  Json after;
  std::string message;  // For a failure, as is `outcome`.
  FailureOutcome outcome = FailureOutcome::kRefused;
  std::int64_t own_time_ms = 0;
  // A guard failed and the event went on, though the guard has not said that it may.
  bool leaves_doubt = false;
  bool was_cancelled = false;  // As in HandlerFailure.

  bool failed() const { return action == Action::kFailed || action == Action::kTimedOut; }
};

using Trace = std::vector<TraceEntry>;

// A field, without a copy where it is a string or JSON already. The first two refer into the event,
// which must outlive them.
using FieldValue = std::variant<std::string_view, const Json*, Json>;

// All that the bus knows about one kind of event. An `input` must point to that event's struct,
// which is not checked. JSON that does not fit gives an Error and no value.
struct EventType {
  struct Field {
    std::string_view name;
    bool pinned;
    const detail::Shape::Part* part;

    bool IsScalar() const;  // Whether nothing lies within it.
    FieldValue Read(const void* input) const;
    bool IsEqual(const void* left, const void* right) const;
  };

  // Sets `fields` from `input_shape`.
  void ListFields(std::span<const char* const> rewritable);

  Json InputToJson(const void* input) const;
  Result<Input> InputFromJson(const Json& json) const;
  Json AnswerToJson(const std::any& answer) const;
  Result<std::any> AnswerFromJson(const Json& json) const;

  std::string_view name;
  const std::type_info* type;
  bool gate;
  bool sealed;
  bool bulky;
  std::vector<Field> fields;

  const detail::Shape* input_shape;
  const detail::Shape* answer_shape;
  std::shared_ptr<void> (*make_input)();
  void* (*make_answer)(std::any& answer);
  const void* (*open_answer)(const std::any& answer);
  bool (*same_answer)(const std::any& left, const std::any& right);
  std::string_view (*flaw)(const std::any& answer);
  std::any (*refuse)(std::string reason);
  void (*carry)(const void* rewritten, std::any& answer);
};

template <class E>
struct EventFunctions {
  using Answer = typename E::Answer;

  static const Answer& Open(const std::any& answer) { return std::any_cast<const Answer&>(answer); }

  static std::shared_ptr<void> MakeInput() { return std::make_shared<E>(); }
  static void* MakeAnswer(std::any& answer) { return &answer.emplace<Answer>(Answer{}); }
  static const void* OpenAnswer(const std::any& answer) { return &Open(answer); }

  static bool SameAnswer(const std::any& left, const std::any& right) {
    return Open(left) == Open(right);
  }

  static std::string_view Flaw([[maybe_unused]] const std::any& answer) {
    if constexpr (requires { &Answer::Flaw; }) return Open(answer).Flaw();
    return {};
  }

  static std::any Refuse([[maybe_unused]] std::string reason) {
    if constexpr (requires { &E::Refuse; }) return E::Refuse(std::move(reason));
    return Answer{};
  }

  static void Carry([[maybe_unused]] const void* rewritten, [[maybe_unused]] std::any& answer) {
    if constexpr (requires { &E::Carry; })
      E::Carry(*static_cast<const E*>(rewritten), std::any_cast<Answer&>(answer));
  }
};

template <class E>
concept GateEvent = E::kGate;
template <class E>
concept SealedEvent = E::kSealed;
template <class E>
concept BulkyEvent = E::kBulky;

template <class E>
EventType Describe() {
  using Functions = EventFunctions<E>;
  EventType type{.name = E::kName,
                 .type = &typeid(E),
                 .gate = GateEvent<E>,
                 .sealed = SealedEvent<E>,
                 .bulky = BulkyEvent<E>,
                 .input_shape = &detail::ShapeOf<E>(),
                 .answer_shape = &detail::ShapeOf<typename E::Answer>(),
                 .make_input = Functions::MakeInput,
                 .make_answer = Functions::MakeAnswer,
                 .open_answer = Functions::OpenAnswer,
                 .same_answer = Functions::SameAnswer,
                 .flaw = Functions::Flaw,
                 .refuse = Functions::Refuse,
                 .carry = Functions::Carry};
  if constexpr (requires { E::kRewritable; }) {
    type.ListFields(E::kRewritable);
  } else {
    type.ListFields({});
  }
  return type;
}

}  // namespace modrail::kernel
