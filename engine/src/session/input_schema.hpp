#pragma once

#include <memory>
#include <optional>

#include "modrail/base/json.hpp"

namespace valijson {
class Schema;
}  // namespace valijson

namespace modrail::engine {

// A tool's JSON Schema, compiled. References to other documents are never fetched.
class InputSchema {
 public:
  static Result<InputSchema> Compile(const Json& schema);

  // The message says what is wrong and where, for the model to read.
  Result<void> Validate(const Json& input) const;

 private:
  std::shared_ptr<const valijson::Schema> schema_;
  std::shared_ptr<const valijson::Schema> without_patterns_;  // If it has any.
  std::optional<Json> only_properties_;                       // If the schema allows no others.
};

}  // namespace modrail::engine
