#include "engine/src/session/plain_values.hpp"

#include <re2/re2.h>

#include "modrail/events/secrets.hpp"

namespace modrail::engine {
namespace {

// As people write them. A short token, or one of letters alone, need not look random.
bool HasOnlyOrdinaryWords(const std::string& value) {
  static const RE2 run(R"(([A-Za-z0-9]+))");
  static const RE2 ordinary(
      R"(([A-Za-z][a-z]{0,15}|[A-Z]{2,7}|([A-Z][a-z]{2,}){2,3})\d{0,2}|\d{1,5})");
  re2::StringPiece rest(value);
  for (std::string word; RE2::FindAndConsume(&rest, run, &word);) {
    if (!RE2::FullMatch(word, ordinary)) return false;
  }
  return true;
}

// A row of words with no capital at its start, no punctuation and no short word may be a wallet's.
bool IsSentence(const std::string& value) {
  static const RE2 words(R"([\pL\pN,.!?'()-]+(?:\s+[\pL\pN,.!?'()-]+){2,})");
  static const RE2 of_prose(R"(^\p{Lu}|[,.!?](\s|$)|(^|\s)(\pL{1,2}|the|and)\s)");
  return RE2::FullMatch(value, words) && RE2::PartialMatch(value, of_prose);
}

}  // namespace

bool IsPlainValue(const std::string& variable, const std::string& value) {
  static const RE2 of_terminal(
      "TMUX|WT_SESSION|I?TERM_SESSION_ID|CLAUDE_CODE_SESSION_ID|"
      "(.*_)?(PANE|TAB|WINDOW|SURFACE|WORKSPACE)_ID");
  static const RE2 suggests_a_secret(
      "(?i)token|secret|pass|credential|auth(?:$|[^o]|ori[sz])|cookie|key|private|sign|salt|"
      "hook|session|seed|mnemonic|phrase|bearer|wallet|recovery|"
      "(?:^|[^a-z])(?:pat|pwd?|pin|creds?|sig|dsn)(?:$|[^a-z])");
  // Whoever knows such an address can send to it, or read there.
  static const RE2 grants_access("(?i)ntfy|notif|topic|push|ping|invite");
  static const RE2 address(R"((?:https?|wss?)://[\w.-]+(?::\d+)?(/[\w./~-]*)?)");
  static const RE2 path_or_mail(R"(~?/[\w./~ -]*|[\w.+-]+@[\w-]+(?:\.[\w-]+)+)");
  if (RE2::FullMatch(variable, of_terminal)) return true;
  if (RE2::PartialMatch(variable, suggests_a_secret) ||
      RE2::PartialMatch(value, suggests_a_secret) || !HasOnlyOrdinaryWords(value) ||
      !KeyLikeWords(value).empty())
    return false;
  if (std::string path; RE2::FullMatch(value, address, &path))
    return path.size() <= 1 || !RE2::PartialMatch(variable + " " + value, grants_access);
  return RE2::FullMatch(value, path_or_mail) || IsSentence(value);
}

}  // namespace modrail::engine
