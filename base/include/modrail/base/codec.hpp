#pragma once

// The JSON form of structs that have MODRAIL_FIELDS. An empty optional or vector and a null Json
// are left out; an enumerator `kToolUse` is "tool_use"; a variant's alternative is named by its
// `kType` under the key "type".

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>

#include "modrail/base/fields.hpp"
#include "modrail/base/json.hpp"
#include "modrail/base/result.hpp"

namespace modrail {

enum class Strictness {
  kLenient,  // Unknown keys are ignored and missing ones keep their defaults.
  kStrict,   // Both are errors, but for fields that ToJson may leave out.
};

namespace detail {

std::string SnakeCase(std::string_view enumerator);
Error WrongType(std::string_view expected, const Json& found);
Error Within(std::string_view field, const Error& error);

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool kMayBeAbsent =
    kIs<T, std::optional> || kIs<T, std::vector> || kIs<T, std::set> || std::is_same_v<T, Json>;

template <class T>
bool IsAbsent(const T& value) {
  if constexpr (std::is_same_v<T, Json>) return value.is_null();
  if constexpr (kIs<T, std::optional>) return !value.has_value();
  if constexpr (kIs<T, std::vector>) return value.empty();
  return false;
}

}  // namespace detail

// Calls `visit(json_name, pointer_to_member)` for each field of T, in order.
template <class T, class Visit>
void ForEachField(const Visit& visit) {
  using Fields = boost::describe::describe_members<T, boost::describe::mod_public>;
  boost::mp11::mp_for_each<Fields>([&](auto field) {
    std::string_view name = field.name;
    if constexpr (requires { T::kJsonNames; }) {
      for (const JsonName& other : T::kJsonNames) name = name == other.field ? other.json : name;
    }
    visit(name, field.pointer);
  });
}

template <class Enum>
const std::vector<std::pair<Enum, std::string>>& EnumNames() {
  static const auto names = [] {
    std::vector<std::pair<Enum, std::string>> all;
    boost::mp11::mp_for_each<boost::describe::describe_enumerators<Enum>>(
        [&](auto each) { all.emplace_back(each.value, detail::SnakeCase(each.name)); });
    return all;
  }();
  return names;
}

template <class Enum>
std::string_view EnumName(Enum value) {
  for (const auto& [each, name] : EnumNames<Enum>()) {
    if (each == value) return name;
  }
  return "unknown";
}

template <class T>
Json ToJson(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return EnumName(value);
  } else if constexpr (detail::kIs<T, std::optional>) {
    return value ? ToJson(*value) : Json();
  } else if constexpr (detail::kIs<T, std::map>) {
    Json::object_t object;
    for (const auto& [key, element] : value) object.emplace(key, ToJson(element));
    return object;
  } else if constexpr (detail::kIs<T, std::vector>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(ToJson(element));
    return array;
  } else if constexpr (detail::kIs<T, std::variant>) {
    return std::visit(
        [](const auto& alternative) {
          Json object = ToJson(alternative);
          object["type"] = alternative.kType;
          return object;
        },
        value);
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    Json::object_t object;
    ForEachField<T>([&](std::string_view name, auto member) {
      if (!detail::IsAbsent(value.*member)) object.emplace(name, ToJson(value.*member));
    });
    return object;
  } else {
    return value;
  }
}

namespace detail {

template <class T>
std::optional<Error> Decode(const Json& json, Strictness strictness, T& value);

template <class T>
std::optional<Error> DecodeStruct(const Json& json, Strictness strictness, T& value) {
  if (!json.is_object()) return WrongType("an object", json);
  const bool strict = strictness == Strictness::kStrict;
  std::optional<Error> error;
  ForEachField<T>([&](std::string_view name, auto member) {
    if (error) return;
    if (const auto found = json.find(name); found != json.end()) {
      if (auto inner = Decode(*found, strictness, value.*member)) error = Within(name, *inner);
    } else if (strict && !kMayBeAbsent<std::remove_cvref_t<decltype(value.*member)>>) {
      error = Within(name, {ErrorCode::kInvalidArgument, "missing"});
    }
  });
  for (auto item = json.begin(); strict && item != json.end(); ++item) {
    bool known = requires { T::kType; } && item.key() == "type";
    ForEachField<T>([&](std::string_view name, auto) { known = known || name == item.key(); });
    if (!known) return Within(item.key(), {ErrorCode::kInvalidArgument, "no such field"});
  }
  return error;
}

template <class... Alternatives>
std::optional<Error> DecodeVariant(const Json& json, Strictness strictness,
                                   std::variant<Alternatives...>& value) {
  const std::string& type = StringMember(json, "type");
  std::optional<Error> error;
  const bool known =
      ((type == Alternatives::kType &&
        (error = Decode(json, strictness, value.template emplace<Alternatives>()), true)) ||
       ...);
  return known ? error : WrongType("an object with a known \"type\"", json);
}

template <class Collection>
std::optional<Error> DecodeCollection(const Json& json, Strictness strictness, Collection& all) {
  constexpr bool kKeyed = kIs<Collection, std::map>;
  if (kKeyed ? !json.is_object() : !json.is_array())
    return WrongType(kKeyed ? "an object" : "an array", json);
  for (const auto& item : json.items()) {
    std::optional<Error> error;
    if constexpr (kKeyed) {
      error = Decode(item.value(), strictness, all[item.key()]);
    } else {
      typename Collection::value_type element{};
      error = Decode(item.value(), strictness, element);
      all.insert(all.end(), std::move(element));
    }
    if (error) return Within(item.key(), *error);
  }
  return std::nullopt;
}

template <class Enum>
std::optional<Error> DecodeEnum(const Json& json, Enum& value) {
  std::string choices;
  for (const auto& [each, name] : EnumNames<Enum>()) {
    if (json.is_string() && json.get_ref<const std::string&>() == name) {
      value = each;
      return std::nullopt;
    }
    choices.append(choices.empty() ? "one of " : ", ").append(name);
  }
  return WrongType(choices, json);
}

template <class T>
std::optional<Error> Decode(const Json& json, Strictness strictness, T& value) {
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (!json.is_string()) return WrongType("a string", json);
    value = json.get_ref<const std::string&>();
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!json.is_boolean()) return WrongType("true or false", json);
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    if (!json.is_number_integer()) return WrongType("a whole number", json);
    value = json.get<T>();
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!json.is_number()) return WrongType("a number", json);
    value = json.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    return DecodeEnum(json, value);
  } else if constexpr (kIs<T, std::optional>) {
    if (!json.is_null()) return Decode(json, strictness, *(value = typename T::value_type{}));
  } else if constexpr (kIs<T, std::vector> || kIs<T, std::set> || kIs<T, std::map>) {
    return DecodeCollection(json, strictness, value);
  } else if constexpr (kIs<T, std::variant>) {
    return DecodeVariant(json, strictness, value);
  } else {
    return DecodeStruct(json, strictness, value);
  }
  return std::nullopt;
}

}  // namespace detail

// Fails with kInvalidArgument and the path of the first field that does not fit.
template <class T>
Result<T> FromJson(const Json& json, Strictness strictness = Strictness::kLenient) {
  T value{};
  if (auto error = detail::Decode(json, strictness, value)) return std::move(*error);
  return boost::outcome_v2::success(std::move(value));
}

}  // namespace modrail
