#include "engine/src/session/plain_values.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/events/secrets.hpp"

namespace modrail::engine {

bool IsPlainValue(const std::string& variable, const std::string& value) {
  static const RE2 of_terminal(
      "TMUX|WT_SESSION|I?TERM_SESSION_ID|CLAUDE_CODE_SESSION_ID|"
      "(.*_)?(PANE|TAB|WINDOW|SURFACE|WORKSPACE)_ID");
  static const RE2 suggests_a_secret(
      "(?i)token|secret|pass|credential|auth(?:$|[^o]|ori[sz])|cookie|key|private|sign|salt|"
      "hook|session|seed|mnemonic|phrase|bearer|(?:^|[^a-z])(?:pat|pwd|sig|dsn)(?:$|[^a-z])");
  static const RE2 forms(
      R"re((?:https?|wss?)://[\w.-]+(?::\d+)?(?:/[\w./~-]*)?|~?/[\w./~ -]*|)re"
      R"re([\w.+-]+@[\w-]+(?:\.[\w-]+)+|[\pL\pN,.!?'()-]+(?:\s+[\pL\pN,.!?'()-]+){2,})re");
  if (RE2::FullMatch(variable, of_terminal)) return true;
  if (RE2::PartialMatch(variable, suggests_a_secret) ||
      RE2::PartialMatch(value, suggests_a_secret) || !RE2::FullMatch(value, forms))
    return false;
  const std::vector<std::string> words = absl::StrSplit(value, absl::ByAnyChar("/ .\n"));
  return KeyLikeWords(value).empty() && std::ranges::none_of(words, LooksRandom);
}

}  // namespace modrail::engine
