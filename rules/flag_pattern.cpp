#include "rules/flag_pattern.hpp"

#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>

#include "rules/shell/flags.hpp"

namespace modrail::rules {
namespace {

bool FitsStars(const std::string& pattern, const std::string& text) {
  std::string glob;
  for (const char c : pattern) glob += c == '*' ? std::string{c} : std::string{'\\', c};
  return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

bool IsSameFlag(const shell::Flag& wanted, const shell::Flag& given) {
  const auto fits = [&](const std::string& name) { return FitsStars(wanted.name, name); };
  const bool is_named = wanted.meaning != nullptr ? wanted.meaning == given.meaning
                                                  : std::ranges::any_of(NamesOf(given), fits);
  return is_named && (!wanted.value || FitsStars(*wanted.value, given.value.value_or("")));
}

bool HasEach(const std::vector<shell::Flag>& flags, const std::vector<shell::Flag>& among,
             const auto& is_same) {
  return std::ranges::all_of(flags, [&](const shell::Flag& flag) {
    return std::ranges::any_of(among, [&](const shell::Flag& each) { return is_same(flag, each); });
  });
}

// A wildcard among the flags stands for operands too. One that is a word of its own may have stood
// for flags alone.
std::vector<std::string> PatternsWithoutFlags(shell::Words words, const shell::Arguments& read) {
  std::string pattern;
  const auto add = [&](const std::string& text) {
    if (text != "*" || !pattern.ends_with('*')) pattern += (pattern.empty() ? "" : " ") + text;
  };
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (std::ranges::binary_search(read.operands, i)) {
      add(words[i].text);
    } else if (words[i].text.ends_with('*')) {
      add("*");
    }
  }
  std::vector<std::string> patterns{pattern};
  if (pattern.ends_with(" *")) patterns.push_back(pattern.substr(0, pattern.size() - 2));
  for (std::string each : std::vector(patterns)) {
    if (absl::StrReplaceAll({{" * ", " "}}, &each) > 0) patterns.push_back(std::move(each));
  }
  return patterns;
}

}  // namespace

FlagPattern::FlagPattern(shell::Words words) {
  for (const shell::Word& word : words) {
    const std::string& text = word.dynamic() ? word.raw : word.text;
    // As in "git push*--force".
    const std::size_t star = text.find("*-");
    const std::size_t start = star == std::string::npos ? 0 : star + 1;
    if (start > 0) words_.push_back({text.substr(0, start)});
    words_.push_back({text.substr(start)});
    has_wildcard_ = has_wildcard_ || text.find('*') != std::string::npos;
  }
}

std::optional<FlagPattern::Remainder> FlagPattern::Match(shell::Words command) const {
  if (words_.empty()) return std::nullopt;
  const shell::Arguments read = shell::ReadArguments(command);
  if (read.table.empty() || read.flags.empty()) return std::nullopt;
  const shell::Arguments own = shell::ReadArgumentsBy(read.table, words_);
  const std::vector<shell::Flag> given = FlagsInEffect(read);
  std::vector<shell::Flag> wanted = FlagsInEffect(own);
  std::erase_if(wanted, [](const shell::Flag& flag) { return flag.name == "-*"; });
  const auto is_wanted = [](const shell::Flag& flag, const shell::Flag& each) {
    return IsSameFlag(each, flag);
  };
  if (!HasEach(wanted, given, IsSameFlag) || (!has_wildcard_ && !HasEach(given, wanted, is_wanted)))
    return std::nullopt;
  Remainder remainder{PatternsWithoutFlags(words_, own), {command[0]}};
  if (read.subcommand != 0) remainder.words.push_back(command[read.subcommand]);
  for (const std::size_t index : read.operands) remainder.words.push_back(command[index]);
  return remainder;
}

}  // namespace modrail::rules
