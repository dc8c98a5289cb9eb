#pragma once

#include <memory>
#include <string>
#include <vector>

#include "modrail/kernel/event_type.hpp"
#include "modrail/kernel/matcher.hpp"

namespace re2 {
class RE2;
}  // namespace re2

namespace modrail::kernel {

// A Matcher bound to the fields of one type of event.
class CompiledMatcher {
 public:
  // Fails with kNotFound if the event lacks a field, and with kMiswired for a bad regex.
  static Result<CompiledMatcher> Compile(const Matcher& matcher, const EventType& type);

  bool Matches(const void* input) const { return tests_.empty() || AllHold(input); }

 private:
  struct Test {
    const EventType::Field* field;
    std::vector<std::string> path;
    Json choices;
    std::shared_ptr<const re2::RE2> regex;
    std::function<bool(const Json&)> predicate;  // Over `fields`, in the place of all the above.
    std::vector<const EventType::Field*> fields;

    bool Holds(const void* input) const;
    bool HoldsForText(std::string_view text) const;
    bool PredicateHolds(const void* input) const;
  };

  bool AllHold(const void* input) const;

  std::vector<Test> tests_;
};

}  // namespace modrail::kernel
