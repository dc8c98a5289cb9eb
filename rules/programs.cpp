#include "rules/programs.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "rules/shell/expansion.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::rules {
namespace {

using shell::Word;
using shell::Words;

// Whether bash could turn one of the words into any option.
bool MayHideOption(Words words) {
  return std::ranges::any_of(words, [](const Word& word) {
    return word.dynamic() || (word.pattern && word.text.find_first_of("-*?[") == 0);
  });
}

const RE2& FindActions() {
  static const RE2 actions("-(exec|execdir|ok|okdir|delete|fls|fprint|fprint0|fprintf)");
  return actions;
}

}  // namespace

bool AnyWord(Words words, const RE2& regex) {
  return std::ranges::any_of(words,
                             [&](const Word& word) { return RE2::FullMatch(word.text, regex); });
}

bool IsReadOnly(const std::vector<Word>& words) {
  static const RE2 looks(
      R"(ls|cat|echo|pwd|head|tail|grep|wc|which|diff|stat|du|cd|true|false|:|\[\[)");
  static const RE2 git_looks("status|log|diff|show|blame|rev-parse|ls-files|describe|shortlog");
  static const RE2 git_lists("branch|remote|tag");
  static const RE2 git_listing_flags("-a|-r|-v|-vv|--all|--list|--show-current");
  static const RE2 git_acts("--(out|ext|textconv|submodule=d).*");
  static const RE2 tests_variable("-v");
  const std::string& program = words.at(0).text;
  if (RE2::FullMatch(program, looks)) return true;
  if (MayHideOption(words)) return false;
  if (program == "test" || program == "[") return !AnyWord(words, tests_variable);
  if (program == "find") return !AnyWord(words, FindActions());
  if (program != "git" || words.size() < 2) return false;
  if (RE2::FullMatch(words[1].text, git_looks)) return !AnyWord(words, git_acts);
  return RE2::FullMatch(words[1].text, git_lists) &&
         std::all_of(words.begin() + 2, words.end(),
                     [](const Word& word) { return RE2::FullMatch(word.text, git_listing_flags); });
}

bool IsFileEdit(const std::vector<Word>& words) {
  static const RE2 edits("mkdir|touch|rm|rmdir|mv|cp");
  // Other scripts can run commands or write elsewhere.
  static const RE2 plain_sed(
      R"([\d,$]*([dp]|s/([^/\\\n]|\\.)*/([^/\\\n]|\\.)*/[gIp\d]*|s\|([^|\\\n]|\\.)*\|([^|\\\n]|\\.)*\|[gIp\d]*))");
  static const RE2 plain_sed_flag(R"(-[nEr]*(i[\w.]*)?)");
  // What a whole tree brings with it is not looked at.
  static const RE2 copies_tree("-[a-zA-Z]*[rRa].*|--(rec|arch).*");
  if (words.at(0).text == "cp" && AnyWord(words, copies_tree)) return false;
  if (words[0].text != "sed") return RE2::FullMatch(words[0].text, edits);
  const auto is_flag = [](const Word& word) { return word.text.starts_with('-'); };
  const auto script = std::find_if_not(words.begin() + 1, words.end(), is_flag);
  return script != words.end() && RE2::FullMatch(script->text, plain_sed) &&
         !MayHideOption(words) && std::ranges::all_of(words, [&](const Word& word) {
           return !is_flag(word) || RE2::FullMatch(word.text, plain_sed_flag);
         });
}

bool NeedsExactRule(const std::vector<Word>& words) {
  static const RE2 runs_others("watch|setsid|ionice|flock");
  const std::string program = shell::ProgramOf(words);
  return RE2::FullMatch(program, runs_others) ||
         (program == "find" && AnyWord(words, FindActions()));
}

bool IsHarmlessVariable(const std::string& name, bool exported) {
  static const RE2 harmless(
      "NODE_ENV|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|NO_COLOR|FORCE_COLOR|CI|RUST_LOG|RUST_BACKTRACE|"
      "PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|GOOS|GOARCH|CGO_ENABLED");
  static const RE2 own_variable("[a-z][a-z0-9_]*");
  return RE2::FullMatch(name, harmless) || (!exported && RE2::FullMatch(name, own_variable) &&
                                            !name.ends_with("_proxy") && !name.starts_with("npm_"));
}

std::vector<Word> PathLikeWords(Words arguments) {
  std::vector<Word> words;
  bool options_ended = false;
  for (const Word& word : arguments) {
    if (options_ended || !word.text.starts_with('-')) {
      words.push_back(word);
      continue;
    }
    options_ended = word.text == "--";
    // Past "--name=", or past a flag that has a path joined to it, as in -t/tmp.
    const bool is_long = word.text.starts_with("--");
    const std::size_t mark = word.text.find_first_of(is_long ? "=" : "/.");
    if (mark != std::string::npos) words.push_back(shell::Rest(word, mark + (is_long ? 1 : 0)));
  }
  return words;
}

}  // namespace modrail::rules
