#include "environments/environment.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "rules/policy_form.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kSecretPartBytesMin = 4;

std::string WithoutCutSecrets(const std::string& text, std::span<const std::string> secrets) {
  static const RE2 cut(R"((?s)(.*?)(…|\n\[\d+ bytes left out\]\n))");
  re2::StringPiece rest(text);
  std::string whole;
  for (std::string before, mark; RE2::Consume(&rest, cut, &before, &mark);) {
    for (const std::string_view secret : secrets) {
      for (std::size_t size = secret.size(); size-- > kSecretPartBytesMin;) {
        if (before.ends_with(secret.substr(0, size))) before.resize(before.size() - size);
        if (std::string_view(rest.data(), rest.size())
                .starts_with(secret.substr(secret.size() - size)))
          rest.remove_prefix(size);
      }
    }
    whole.append(before).append(mark);
  }
  return whole.append(rest.data(), rest.size());
}

}  // namespace

void DropCutSecrets(Json& answer, std::span<const std::string> secrets) {
  if (secrets.empty()) return;
  if (answer.is_string()) {
    auto& text = answer.get_ref<std::string&>();
    if (text.find("…") != std::string::npos || text.find(" bytes left out]") != std::string::npos)
      text = WithoutCutSecrets(text, secrets);
  } else if (answer.is_structured()) {
    for (Json& each : answer) DropCutSecrets(each, secrets);
  }
}

std::vector<std::string> Environment::Export(Launch& launch) {
  Adapt(launch);
  std::vector<std::string> all = launch.secrets;
  std::erase_if(launch.secrets, [&](const std::string& secret) {
    return std::ranges::none_of(launch.variables, [&](const auto& each) {
      return each.second.find(secret) != std::string::npos;
    });
  });
  return all;
}

void Environment::Export(CarriedPolicy& policy) {
  if (policy.here) policy.form = rules::FormOf(*policy.here);
}

Task<Result<Json>> LocalEnvironment::Send(std::string_view method, Envelope) {
  co_return Error{ErrorCode::kInternal, Concat(method, " is only for an executor")};
}

}  // namespace modrail::environments
