#include <absl/strings/str_split.h>

#include <algorithm>

#include <re2/re2.h>

#include "kernel/src/compiled_matcher.hpp"
#include "modrail/base/text.hpp"

namespace modrail::kernel {
namespace {

Error NoSuchField(const std::string& name) {
  return {ErrorCode::kNotFound,
          Concat("the matcher names the field \"", name, "\", which the event does not have")};
}

Result<std::vector<const EventType::Field*>> FindFields(const std::vector<std::string>& names,
                                                        const EventType& type) {
  std::vector<const EventType::Field*> fields;
  for (const std::string& name : names) {
    const auto field = std::ranges::find(type.fields, name, &EventType::Field::name);
    if (field == type.fields.end()) return NoSuchField(name);
    fields.push_back(&*field);
  }
  return fields;
}

}  // namespace

Result<CompiledMatcher> CompiledMatcher::Compile(const Matcher& matcher, const EventType& type) {
  CompiledMatcher compiled;
  for (const FieldTest& given : matcher) {
    if (given.predicate) {
      BOOST_OUTCOME_TRY(auto fields, FindFields(given.names, type));
      compiled.tests_.push_back({.predicate = given.predicate, .fields = std::move(fields)});
      continue;
    }
    std::vector<std::string> path = absl::StrSplit(given.field, '.');
    const auto field = std::ranges::find(type.fields, path.front(), &EventType::Field::name);
    if (field == type.fields.end() || (field->IsScalar() && path.size() > 1))
      return NoSuchField(given.field);
    path.erase(path.begin());
    Test test{&*field, std::move(path),
              given.value.is_array() ? given.value : Json::array({given.value})};
    if (given.regex) {
      test.regex = std::make_shared<const RE2>(given.regex->pattern(), RE2::Quiet);
      if (!test.regex->ok()) {
        return Error{ErrorCode::kMiswired,
                     Concat("bad regex for \"", given.field, "\": ", test.regex->error())};
      }
    }
    compiled.tests_.push_back(std::move(test));
  }
  return compiled;
}

bool CompiledMatcher::AllHold(const void* input) const {
  return std::ranges::all_of(tests_, [input](const Test& test) { return test.Holds(input); });
}

bool CompiledMatcher::Test::PredicateHolds(const void* input) const {
  Json values = Json::object();
  for (const EventType::Field* each : fields) {
    const FieldValue value = each->Read(input);
    Json& slot = values[std::string(each->name)];
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      slot = *text;
    } else {
      slot = value.index() == 1 ? *std::get<1>(value) : std::get<2>(value);
    }
  }
  return predicate(values);
}

bool CompiledMatcher::Test::Holds(const void* input) const {
  if (predicate) return PredicateHolds(input);
  const FieldValue value = field->Read(input);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return path.empty() && HoldsForText(*text);
  }
  const Json* json = value.index() == 1 ? std::get<1>(value) : &std::get<2>(value);
  for (const std::string& key : path) json = &Member(*json, key);
  if (json->is_string()) return HoldsForText(json->get_ref<const std::string&>());
  return !regex && std::find(choices.begin(), choices.end(), *json) != choices.end();
}

bool CompiledMatcher::Test::HoldsForText(std::string_view text) const {
  if (regex) return RE2::PartialMatch({text.data(), text.size()}, *regex);
  return std::any_of(choices.begin(), choices.end(), [text](const Json& choice) {
    return choice.is_string() && choice.get_ref<const std::string&>() == text;
  });
}

}  // namespace modrail::kernel
