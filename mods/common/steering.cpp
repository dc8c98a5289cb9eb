#include "mods/common/steering.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods {

const std::map<std::string, Steered>& SteeringVariables() {
  static const std::map<std::string, Steered> table{
      {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", Steered::kCompaction},
      {"CLAUDE_CODE_AUTO_COMPACT_WINDOW", Steered::kCompaction},
      {"DISABLE_AUTO_COMPACT", Steered::kCompaction},
      {"DISABLE_COMPACT", Steered::kCompaction},
      {"CLAUDE_CODE_SUBAGENT_MODEL", Steered::kSubagents},
      {"CLAUDE_CODE_SUBAGENT_MODEL_FORCE", Steered::kSubagents},
      {"CLAUDE_CODE_MAX_OUTPUT_TOKENS", Steered::kRequests},
      {"DISABLE_PROMPT_CACHING", Steered::kRequests},
      {"CLAUDE_CODE_PROMPT_CACHE_TTL", Steered::kRequests},
      {"CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", Steered::kRequests},
      {"ENABLE_PROMPT_CACHING_1H", Steered::kRequests},
      {"FORCE_PROMPT_CACHING_5M", Steered::kRequests},
      {"BASH_DEFAULT_TIMEOUT_MS", Steered::kBash},
      {"BASH_MAX_TIMEOUT_MS", Steered::kBash},
      {"BASH_MAX_OUTPUT_LENGTH", Steered::kBash},
      {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", Steered::kBash},
      {"CLAUDE_CODE_EFFORT_LEVEL", Steered::kEngine},
      {"ANTHROPIC_DEFAULT_HAIKU_MODEL", Steered::kEngine},
      {"ANTHROPIC_DEFAULT_SONNET_MODEL", Steered::kEngine},
      {"ANTHROPIC_DEFAULT_OPUS_MODEL", Steered::kEngine},
      {"ANTHROPIC_DEFAULT_FABLE_MODEL", Steered::kEngine}};
  return table;
}

std::string FlawOfSetting(const std::string& name) {
  // Mods give names that begin with CLAUDE_ to variables of their own, too.
  static const RE2 of_claude_code(
      R"((CLAUDE_(CODE|BASH|AUTOCOMPACT)|ANTHROPIC|DISABLE_PROMPT_CACHING)_\w+|)"
      "CLAUDE_(CONFIG_DIR|SECURESTORAGE_CONFIG_DIR|ENV_FILE|EFFORT)|API_TIMEOUT_MS|"
      "MAX_(THINKING_TOKENS|MCP_OUTPUT_TOKENS|STRUCTURED_OUTPUT_RETRIES)|MCP_(TOOL_)?TIMEOUT|"
      "ENABLE_TOOL_SEARCH|TASK_MAX_OUTPUT_LENGTH|SLASH_COMMAND_TOOL_CHAR_BUDGET|USE_BUILTIN_"
      "RIPGREP|"
      "DISABLE_(MICROCOMPACT|INTERLEAVED_THINKING|COST_WARNINGS|AUTOUPDATER)");
  if (SteeringVariables().contains(name) || !RE2::FullMatch(name, of_claude_code)) return "";
  return Concat("setting ", Abbreviate(name, 100),
                " from a mod has no effect on modrail; only the programs that it starts see it");
}

bool Steering::Concerns(Steered what) const {
  return may_be_set || std::ranges::any_of(inherited, [what](const auto& each) {
           return SteeringVariables().at(each.first) == what;
         });
}

SteeringValues::SteeringValues(const Host& host) {
  if (host.session().edition < 2) return;
  values_ = host.session().Shared<Steering>()->inherited;
  for (const auto& [name, value] : host.variables()) {
    if (SteeringVariables().contains(name)) values_[name] = value.value_or("");
  }
}

std::string SteeringValues::Text(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? "" : std::string(absl::StripAsciiWhitespace(found->second));
}

bool SteeringValues::IsOn(const std::string& name) const {
  const std::string word = absl::AsciiStrToLower(Text(name));
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

std::optional<double> SteeringValues::Number(const std::string& name, double most) const {
  double number = 0;
  if (absl::SimpleAtod(Text(name), &number) && number > 0) return std::min(number, most);
  return std::nullopt;
}

}  // namespace modrail::mods
