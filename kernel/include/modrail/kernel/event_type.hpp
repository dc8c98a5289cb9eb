#pragma once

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
#include <string>
#include <string_view>
#include <typeinfo>
#include <variant>
#include <vector>

#include "modrail/base/codec.hpp"
#include "modrail/kernel/handler.hpp"

namespace modrail::kernel {

// A field, without a copy where it is a string or JSON already.
using FieldValue = std::variant<std::string_view, const Json*, Json>;

// All that the bus knows about one kind of event.
struct EventType {
  struct Field {
    std::string_view name;
    bool pinned;
    bool scalar;  // Nothing lies within it.
    std::function<FieldValue(const void* input)> read;
    std::function<bool(const void* left, const void* right)> equal;
  };

  std::string_view name;
  const std::type_info* type;
  bool gate;
  bool sealed;
  bool bulky;
  std::vector<Field> fields;
  Json (*input_to_json)(const void* input);
  Result<Input> (*input_from_json)(const Json& json);
  Json (*answer_to_json)(const std::any& answer);
  Result<std::any> (*answer_from_json)(const Json& json);
  bool (*same_answer)(const std::any& left, const std::any& right);
  std::string_view (*flaw)(const std::any& answer);
  std::any (*refuse)(std::string reason);
  void (*carry)(const void* rewritten, std::any& answer);
};

template <class E>
EventType::Field DescribeField(std::string_view name, auto member) {
  using Value = std::remove_cvref_t<decltype(std::declval<E>().*member)>;
  bool pinned = true;
  if constexpr (requires { E::kRewritable; }) {
    pinned = std::ranges::find(E::kRewritable, name) == std::ranges::end(E::kRewritable);
  }
  const auto read = [member](const void* input) -> FieldValue {
    const auto& value = static_cast<const E*>(input)->*member;
    if constexpr (std::is_same_v<Value, std::string>) {
      return FieldValue(std::in_place_index<0>, value);
    } else if constexpr (std::is_same_v<Value, Json>) {
      return FieldValue(std::in_place_index<1>, &value);
    } else {
      return FieldValue(std::in_place_index<2>, ToJson(value));
    }
  };
  const auto equal = [member](const void* left, const void* right) {
    return static_cast<const E*>(left)->*member == static_cast<const E*>(right)->*member;
  };
  const bool scalar = std::is_scalar_v<Value> || std::is_same_v<Value, std::string> ||
                      std::is_same_v<Value, std::optional<std::string>>;
  return {name, pinned, scalar, read, equal};
}

template <class E>
struct EventFunctions {
  using Answer = typename E::Answer;
  static const Answer& Open(const std::any& answer) { return std::any_cast<const Answer&>(answer); }

  static Json InputToJson(const void* input) { return ToJson(*static_cast<const E*>(input)); }
  static Result<Input> InputFromJson(const Json& json) {
    BOOST_OUTCOME_TRY(E event, FromJson<E>(json, Strictness::kStrict));
    return Input(std::make_shared<const E>(std::move(event)));
  }
  static Json AnswerToJson(const std::any& answer) { return ToJson(Open(answer)); }
  static Result<std::any> AnswerFromJson(const Json& json) {
    auto answer = FromJson<Answer>(json, Strictness::kStrict);
    if (!answer) return boost::outcome_v2::failure(answer.error());
    return boost::outcome_v2::success(std::any(std::move(answer).value()));
  }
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
    if constexpr (requires { &E::Carry; }) {
      E::Carry(*static_cast<const E*>(rewritten), std::any_cast<Answer&>(answer));
    }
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
                 .input_to_json = Functions::InputToJson,
                 .input_from_json = Functions::InputFromJson,
                 .answer_to_json = Functions::AnswerToJson,
                 .answer_from_json = Functions::AnswerFromJson,
                 .same_answer = Functions::SameAnswer,
                 .flaw = Functions::Flaw,
                 .refuse = Functions::Refuse,
                 .carry = Functions::Carry};
  ForEachField<E>([&](std::string_view name, auto member) {
    type.fields.push_back(DescribeField<E>(name, member));
  });
  return type;
}

}  // namespace modrail::kernel
