#include "mods/common/secret_options.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "modrail/events/secrets.hpp"

namespace modrail::mods {

bool MayBeSecretOption(const std::string& key, const Json& value) {
  static const RE2 telling_name(
      "(?i:token|secret|pass|credential|auth(?:$|[^o]|ori[sz])|cookie|key|private|salt|webhook|"
      "topic|licen[cs]e|bearer)|(?i:(?:^|[^a-z])(?:pat|pin|pwd|sig|dsn))(?:$|[^a-z])|"
      "[a-z](?:Pat|Pin|Pwd|Sig|Dsn)(?:$|[^a-z])");
  // Whoever knows the path or the query of such an address can often post to it.
  static const RE2 long_address(R"(://[^/?\s]*[/?]\S{4})");
  const auto of_part = [&key](const Json& part) { return MayBeSecretOption(key, part); };
  if (value.is_structured()) return std::any_of(value.begin(), value.end(), of_part);
  if (!value.is_string() || value.get_ref<const std::string&>().empty()) return false;
  Json option{{key, value}};
  return RE2::PartialMatch(key, telling_name) ||
         RE2::PartialMatch(value.get<std::string>(), long_address) || MaskSecretsOf(option);
}

}  // namespace modrail::mods
