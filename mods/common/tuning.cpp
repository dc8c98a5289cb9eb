#include "mods/common/tuning.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods {

const std::map<std::string, Tuned>& TuningVariables() {
  static const std::map<std::string, Tuned> table{
      {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", Tuned::kCompaction},
      {"CLAUDE_CODE_AUTO_COMPACT_WINDOW", Tuned::kCompaction},
      {"DISABLE_AUTO_COMPACT", Tuned::kCompaction},
      {"DISABLE_COMPACT", Tuned::kCompaction},
      {"CLAUDE_CODE_SUBAGENT_MODEL", Tuned::kSubagents},
      {"CLAUDE_CODE_SUBAGENT_MODEL_FORCE", Tuned::kSubagents},
      {"CLAUDE_CODE_MAX_OUTPUT_TOKENS", Tuned::kRequests},
      {"DISABLE_PROMPT_CACHING", Tuned::kRequests},
      {"CLAUDE_CODE_PROMPT_CACHE_TTL", Tuned::kRequests},
      {"CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", Tuned::kRequests},
      {"ENABLE_PROMPT_CACHING_1H", Tuned::kRequests},
      {"FORCE_PROMPT_CACHING_5M", Tuned::kRequests},
      {"BASH_DEFAULT_TIMEOUT_MS", Tuned::kBash},
      {"BASH_MAX_TIMEOUT_MS", Tuned::kBash},
      {"BASH_MAX_OUTPUT_LENGTH", Tuned::kBash},
      {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", Tuned::kBash},
      {"CLAUDE_CODE_EFFORT_LEVEL", Tuned::kEngine},
      {"ANTHROPIC_DEFAULT_HAIKU_MODEL", Tuned::kEngine},
      {"ANTHROPIC_DEFAULT_SONNET_MODEL", Tuned::kEngine},
      {"ANTHROPIC_DEFAULT_OPUS_MODEL", Tuned::kEngine},
      {"ANTHROPIC_DEFAULT_FABLE_MODEL", Tuned::kEngine}};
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
  if (TuningVariables().contains(name) || !RE2::FullMatch(name, of_claude_code)) return "";
  return Concat("setting ", Abbreviate(name, 100),
                " from a mod has no effect on modrail; only the programs that it starts see it");
}

bool Tuning::Concerns(Tuned what) const {
  return may_be_set || std::ranges::any_of(inherited, [what](const auto& each) {
           return TuningVariables().at(each.first) == what;
         });
}

TuningValues::TuningValues(const Host& host) {
  if (host.session().edition < 2) return;
  values_ = host.session().Shared<Tuning>()->inherited;
  for (const auto& [name, value] : host.variables()) {
    if (TuningVariables().contains(name)) values_[name] = value.value_or("");
  }
}

std::string TuningValues::Text(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? "" : std::string(absl::StripAsciiWhitespace(found->second));
}

bool TuningValues::IsOn(const std::string& name) const {
  const std::string word = absl::AsciiStrToLower(Text(name));
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

std::optional<double> TuningValues::Number(const std::string& name, double most) const {
  double number = 0;
  if (absl::SimpleAtod(Text(name), &number) && number > 0) return std::min(number, most);
  return std::nullopt;
}

}  // namespace modrail::mods
