#pragma once

// These are plain values, which own their contents and belong to no thread. Nothing is checked
// until a handler is registered with them; an unknown field or a bad pattern fails then.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail {

// An RE2 pattern, searched for anywhere in a string.
class Regex {
 public:
  explicit Regex(std::string pattern) : pattern_(std::move(pattern)) {}
  const std::string& pattern() const { return pattern_; }

 private:
  std::string pattern_;
};

// A test of one field of an event. A dotted name reaches inside it, as in "input.command".
struct FieldTest {
  // Holds if the field equals `expected` or, where that is an array, one of its elements.
  FieldTest(std::string name, Json expected) : field(std::move(name)), value(std::move(expected)) {}
  FieldTest(std::string name, Regex pattern) : field(std::move(name)), regex(std::move(pattern)) {}

  // Holds if `predicate` does for an object of the fields `names`, of which there is at least one.
  // It must not throw. `words` tell a person what it selects.
  static FieldTest Over(std::vector<std::string> names, std::string words,
                        std::function<bool(const Json& fields)> predicate) {
    FieldTest test("", Json(std::move(words)));
    test.names = std::move(names);
    test.predicate = std::move(predicate);
    return test;
  }

  std::string field;
  Json value;
  std::optional<Regex> regex;
  std::vector<std::string> names;
  std::function<bool(const Json& fields)> predicate;
};

// Selects the events for which every test holds: `{{"tool", {"Edit", "Write"}}}`.
using Matcher = std::vector<FieldTest>;

// Whether `pattern`, which is an event's name, "noun.*" or "*", takes in `event`.
inline bool Covers(std::string_view pattern, std::string_view event) {
  return pattern == "*" || pattern.ends_with(".*")
             ? event.starts_with(pattern.substr(0, pattern.size() - 1))
             : event == pattern;
}

}  // namespace modrail
