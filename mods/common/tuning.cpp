#include "mods/common/tuning.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods {

const std::map<std::string, TuningVariable>& TuningVariables() {
  using enum TuningVariable::Form;
  static const std::map<std::string, TuningVariable> table{
      {"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", {Tuned::kCompaction, kNumber}},
      {"CLAUDE_CODE_AUTO_COMPACT_WINDOW", {Tuned::kCompaction, kNumber}},
      {"DISABLE_AUTO_COMPACT", {Tuned::kCompaction, kSwitch}},
      {"DISABLE_COMPACT", {Tuned::kCompaction, kSwitch}},
      {"CLAUDE_CODE_SUBAGENT_MODEL", {Tuned::kSubagents, kText}},
      {"CLAUDE_CODE_SUBAGENT_MODEL_FORCE", {Tuned::kSubagents, kSwitch}},
      {"CLAUDE_CODE_MAX_OUTPUT_TOKENS", {Tuned::kRequests, kNumber}},
      {"DISABLE_PROMPT_CACHING", {Tuned::kRequests, kSwitch}},
      {"CLAUDE_CODE_PROMPT_CACHE_TTL", {Tuned::kRequests, kCacheLife}},
      {"CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", {Tuned::kRequests, kCacheLife}},
      {"ENABLE_PROMPT_CACHING_1H", {Tuned::kRequests, kSwitch}},
      {"FORCE_PROMPT_CACHING_5M", {Tuned::kRequests, kSwitch}},
      {"BASH_DEFAULT_TIMEOUT_MS", {Tuned::kBash, kNumber}},
      {"BASH_MAX_TIMEOUT_MS", {Tuned::kBash, kNumber}},
      {"BASH_MAX_OUTPUT_LENGTH", {Tuned::kBash, kNumber}},
      {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", {Tuned::kBash, kSwitch}},
      {"CLAUDE_CODE_EFFORT_LEVEL", {Tuned::kEngine, kText}},
      {"ANTHROPIC_DEFAULT_HAIKU_MODEL", {Tuned::kEngine, kText}},
      {"ANTHROPIC_DEFAULT_SONNET_MODEL", {Tuned::kEngine, kText}},
      {"ANTHROPIC_DEFAULT_OPUS_MODEL", {Tuned::kEngine, kText}},
      {"ANTHROPIC_DEFAULT_FABLE_MODEL", {Tuned::kEngine, kText}}};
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

std::string FlawOfValue(const std::string& name, const std::string& value) {
  using enum TuningVariable::Form;
  static const RE2 of_switch("(?i)1|true|yes|on|0|false|no|off");
  const auto found = TuningVariables().find(name);
  const std::string text(absl::StripAsciiWhitespace(value));
  if (found == TuningVariables().end() || text.empty()) return "";
  const auto unless = [&](bool fits, std::string_view wanted) {
    return fits ? "" : Concat(name, "=", Abbreviate(text, 100), " is ignored; give ", wanted);
  };
  const TuningVariable::Form form = found->second.form;
  if (form == kSwitch) return unless(RE2::FullMatch(text, of_switch), "1 or 0");
  if (form == kCacheLife) return unless(text == "5m" || text == "1h", "5m or 1h");
  double number = 0;
  return unless(form == kText || (absl::SimpleAtod(text, &number) && number > 0),
                "a number above zero, in digits");
}

bool Tuning::Concerns(Tuned what) const {
  return may_be_set || std::ranges::any_of(inherited, [what](const auto& each) {
           return TuningVariables().at(each.first).what == what;
         });
}

std::string TuningValues::Text(const std::string& name) const {
  if (host_.session().edition < 2) return "";
  std::optional<std::string> value = host_.variable(name);
  if (!value) {
    const Variables& inherited = host_.session().Shared<Tuning>()->inherited;
    if (const auto found = inherited.find(name); found != inherited.end()) value = found->second;
  }
  return value ? std::string(absl::StripAsciiWhitespace(*value)) : "";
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
