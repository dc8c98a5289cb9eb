#include "engine/src/session/input_schema.hpp"

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "modrail/base/text.hpp"

namespace modrail::engine {

using valijson::adapters::NlohmannJsonAdapter;

Result<InputSchema> InputSchema::Compile(const Json& schema) {
  BOOST_OUTCOME_TRY(CheckJson(schema));
  if (StringMember(schema, "type") != "object") {
    return Error{ErrorCode::kInvalidArgument, R"(its root needs "type": "object")"};
  }
  // Each opening has the same tools again, and a backtest opens thousands of short sessions.
  constexpr std::size_t kKnownMax = 64;
  constexpr std::size_t kKnownBytesMax = 8 * 1024;
  thread_local std::map<std::string, InputSchema> known;
  std::string text = DumpJson(schema);
  if (const auto found = known.find(text); found != known.end()) return found->second;
  auto parsed = std::make_shared<valijson::Schema>();
  try {
    valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(schema), *parsed);
  } catch (const std::exception& error) {
    return Error{ErrorCode::kInvalidArgument, error.what()};
  }
  InputSchema compiled;
  compiled.schema_ = std::move(parsed);
  if (Member(schema, "additionalProperties") == false && !schema.contains("patternProperties")) {
    compiled.only_properties_.emplace(schema.value("properties", Json::object()));
  }
  if (known.size() == kKnownMax) known.clear();
  if (text.size() <= kKnownBytesMax) known.emplace(std::move(text), compiled);
  return compiled;
}

Result<void> InputSchema::Validate(const Json& input) const {
  BOOST_OUTCOME_TRY(CheckJson(input));
  for (auto item = input.begin(); only_properties_ && input.is_object() && item != input.end();
       ++item) {
    if (only_properties_->contains(item.key())) continue;
    std::string known;
    for (const auto& each : only_properties_->items())
      known += (known.empty() ? "" : ", ") + each.key();
    return Error{
        ErrorCode::kInvalidArgument,
        Concat("there is no argument \"", Abbreviate(item.key(), 100), "\"; there are: ", known)};
  }
  valijson::ValidationResults results;
  if (valijson::Validator().validate(*schema_, NlohmannJsonAdapter(input), &results)) return Ok();
  std::string message;
  for (const auto& error : results) {
    // Each enclosing level repeats that something within it failed.
    if (!message.empty() && error.description.starts_with("Failed to validate")) continue;
    message += message.empty() ? "input" : " input";
    for (std::size_t i = 1; i < error.context.size(); ++i) message += error.context[i];
    message += ": " + error.description;
  }
  return Error{ErrorCode::kInvalidArgument, Abbreviate(message, 1000)};
}

}  // namespace modrail::engine
