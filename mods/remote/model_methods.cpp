#include "mods/remote/method.hpp"

namespace modrail::mods::remote {
namespace {

// A string, or a list of `{text}`.
void JoinTexts(Json& fields, const char* key) {
  if (!Member(fields, key).is_array()) return;
  std::string text;
  for (const Json& part : fields[key]) text += StringMember(part, "text");
  fields[key] = text;
}

void AdaptCompletion(Json& fields, const Surroundings& surroundings) {
  constexpr int kDefaultTokens = 1024;
  fields["model"] = surroundings.ModelFor(fields.value("model", ""));
  fields.emplace("system", "");
  fields.emplace("max_tokens", kDefaultTokens);
  JoinTexts(fields, "system");
  JoinTexts(fields, "prompt");
}

// A provider's failure is an answer, and only a guard's refusal or a slip rejects.
Result<Json> ShowCompleted(const Json&, const Result<Json>& reply) {
  if (!reply && (reply.error().code == ErrorCode::kRefused ||
                 reply.error().code == ErrorCode::kInvalidArgument))
    return reply.error();
  return reply ? ShowValue(ModelComplete::kName, reply.value()) : ShowCompletion(reply);
}

}  // namespace

MethodTable ModelMethods() {
  return {{"model.complete",
           {.ignored = {"timeout_ms"}, .adapt = AdaptCompletion, .show = ShowCompleted}}};
}

}  // namespace modrail::mods::remote
