#include "mods/common/model_aliases.hpp"

#include <re2/re2.h>

#include "mods/common/spelling.hpp"

namespace modrail::mods {

bool IsModelAlias(const std::string& name) {
  static const RE2 alias(R"((?i)(haiku|sonnet|opus|opusplan|best|fable|default)(\[1m\])?)");
  return RE2::FullMatch(name, alias);
}

bool BeginsWithVendor(const Host& host, const std::string& name) {
  static const RE2 local(
      "(?i)local.*|ollama.*|lm[-_]?studio|llama[-_.]?cpp|llamafile|(hosted_)?vllm|mlx");
  const std::string start = name.substr(0, name.find('/'));
  const std::vector<std::string> providers = host.session().roster->Providers();
  const std::vector<std::string_view> names(providers.begin(), providers.end());
  return start != name && !start.empty() && !names.empty() && !RE2::FullMatch(start, local) &&
         std::ranges::count(names, start) == 0 && !NearMiss(start, names);
}

std::string ModelNameForMods(const Host& host, const std::string& session_model,
                             const std::string& whole) {
  if (!session_model.starts_with("anthropic/") || !whole.starts_with("anthropic/")) return whole;
  const std::string own = whole.substr(whole.find('/') + 1);
  return own.starts_with("claude-") || BeginsWithVendor(host, own) ? own : whole;
}

bool TakesLevelsOfEffort(const std::string& model) {
  static const RE2 since_4_6(R"(anthropic/claude-[a-z]+-(4-[6-9]|[5-9])(\D.*)?)");
  return RE2::FullMatch(model, since_4_6);
}

}  // namespace modrail::mods
