#include "engine/src/session/input_schema.hpp"

#include <regex>

#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "modrail/base/text.hpp"

namespace modrail::engine {

using valijson::adapters::NlohmannJsonAdapter;

namespace {

bool IsUsablePattern(const std::string& pattern) {
  try {
    [[maybe_unused]] const std::regex compiled(pattern);
  } catch (const std::regex_error&) {
    return false;
  }
  return pattern.find("\\p{") == std::string::npos && pattern.find("\\P{") == std::string::npos;
}

// Tools write their patterns for JavaScript or Python. One that the validator cannot read would
// fail every call, so it is left to the tool. Says whether any pattern stays.
bool DropPatterns(Json& schema, bool keeps_usable) {
  if (!schema.is_structured()) return false;
  bool stays = false;
  if (const Json& pattern = Member(schema, "pattern"); pattern.is_string()) {
    stays = keeps_usable && IsUsablePattern(pattern);
    if (!stays) schema.erase("pattern");
  }
  for (const auto& [key, part] : schema.items()) {
    if (key != "const" && key != "enum") stays = DropPatterns(part, keeps_usable) || stays;
  }
  return stays;
}

// The validator's matching takes stack for each character.
bool HasLongText(const Json& input) {
  constexpr std::size_t kMatchedBytesMax = 2000;
  if (input.is_string()) return input.get_ref<const std::string&>().size() > kMatchedBytesMax;
  return input.is_structured() && std::any_of(input.begin(), input.end(), HasLongText);
}

Result<std::shared_ptr<const valijson::Schema>> ParseInputSchema(const Json& schema) {
  auto parsed = std::make_shared<valijson::Schema>();
  try {
    valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(schema), *parsed);
  } catch (const std::exception& error) {
    return Error{ErrorCode::kInvalidArgument, error.what()};
  }
  return std::shared_ptr<const valijson::Schema>(std::move(parsed));
}

}  // namespace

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
  InputSchema compiled;
  Json usable = schema;
  const bool has_patterns = DropPatterns(usable, /*keeps_usable=*/true);
  BOOST_OUTCOME_TRY(compiled.schema_, ParseInputSchema(usable));
  if (has_patterns) {
    DropPatterns(usable, /*keeps_usable=*/false);
    BOOST_OUTCOME_TRY(compiled.without_patterns_, ParseInputSchema(usable));
  }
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
  const auto& schema = without_patterns_ && HasLongText(input) ? without_patterns_ : schema_;
  if (valijson::Validator().validate(*schema, NlohmannJsonAdapter(input), &results)) return Ok();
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
