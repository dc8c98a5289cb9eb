#include "rules/shell/flag_spellings.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <re2/re2.h>

#include "rules/shell/flags.hpp"

namespace modrail::shell {
namespace {

using WrittenWords = std::vector<std::string>;

bool IsWellFormed(const Flag& flag) {
  if (flag.meaning == nullptr) return false;
  return flag.meaning->takes == FlagMeaning::Takes::kJoinedValue ||
         flag.value.has_value() == (flag.meaning->takes == FlagMeaning::Takes::kValue);
}

// The flag under `name`, with the value that was in its word.
std::string WrittenAs(const Flag& flag, const std::string& name) {
  if (!flag.value || flag.takes_next_word) return name;
  if (flag.meaning->takes == FlagMeaning::Takes::kValue) return name + " " + *flag.value;
  return name + (name.starts_with("--") ? "=" : "") + *flag.value;
}

class FlagSpeller {
 public:
  explicit FlagSpeller(Words words) : words_(words), read_(ReadArguments(words)) {
    for (const Word& word : words) written_.push_back(word.raw);
    is_switch_.resize(words.size());
    for (const Flag& flag : read_.flags) {
      is_switch_[flag.word] = flag.meaning != nullptr && IsBare(words[flag.word]) &&
                              flag.meaning->takes == FlagMeaning::Takes::kNothing;
    }
  }

  std::vector<FlagSpelling> All() const {
    if (read_.flags.empty() || !std::ranges::all_of(read_.flags, IsWellFormed)) return {};
    std::vector<FlagSpelling> all{
        {"split flags", Renamed([](const Flag& flag) { return flag.name; })},
        {"joined flags", Joined()},
        {"reordered flags", Reversed()},
        {"long flags", Renamed([](const Flag& flag) { return flag.meaning->names.back(); })},
        {"short flags", Renamed([](const Flag& flag) { return flag.meaning->names.front(); })},
        {"flags after the operands", Moved(true)},
        {"flags before the operands", Moved(false)}};
    std::erase_if(all, [&](const FlagSpelling& each) { return each.words == written_; });
    return all;
  }

 private:
  // Each flag becomes a word of its own.
  WrittenWords Renamed(const std::function<std::string(const Flag&)>& name_of) const {
    WrittenWords words = written_;
    std::size_t last = 0;
    for (const Flag& flag : read_.flags) {
      if (!IsBare(words_[flag.word]) || flag.value == "") continue;
      std::string& word = words[flag.word];
      if (std::exchange(last, flag.word) == flag.word) {
        word += ' ';
      } else {
        word.clear();
      }
      word += WrittenAs(flag, name_of(flag));
    }
    return words;
  }

  bool IsShortSwitch(std::size_t index) const {
    return is_switch_[index] && !written_[index].starts_with("--");
  }

  WrittenWords Joined() const {
    WrittenWords words = written_;
    for (std::size_t i = 1, first = 0; i < words.size(); ++i) {
      if (IsShortSwitch(i) && IsShortSwitch(first)) {
        words[first] += std::exchange(words[i], "").substr(1);
      } else {
        first = i;
      }
    }
    return words;
  }

  // Each row of flags that take no value is turned round.
  WrittenWords Reversed() const {
    WrittenWords words = written_;
    const auto is_ordered = [](const Flag& flag) { return flag.meaning->is_ordered; };
    if (std::ranges::count_if(read_.flags, is_ordered) > 1) return words;
    auto row = words.begin();
    for (auto each = words.begin(); each != words.end(); ++each) {
      const auto index = static_cast<std::size_t>(each - words.begin());
      if (IsShortSwitch(index)) std::reverse(each->begin() + 1, each->end());
      if (is_switch_[index]) continue;
      std::reverse(row, each);
      row = each + 1;
    }
    std::reverse(row, words.end());
    return words;
  }

  WrittenWords Moved(bool operands_first) const {
    // An expansion may be a flag, or the value of one, and substitutions run in their order.
    const auto is_unknown = [&](std::size_t index) { return words_[index].dynamic(); };
    if (read_.has_end_of_flags || std::ranges::any_of(read_.operands, is_unknown)) return written_;
    WrittenWords words;
    WrittenWords later;
    for (std::size_t i = 0; i < written_.size(); ++i) {
      const bool is_early =
          i <= read_.subcommand || std::ranges::binary_search(read_.operands, i) == operands_first;
      (is_early ? words : later).push_back(written_[i]);
    }
    words.insert(words.end(), later.begin(), later.end());
    return words;
  }

  Words words_;
  Arguments read_;
  WrittenWords written_;
  std::vector<bool> is_switch_;  // Whether each word is bare, and holds only flags without values.
};

}  // namespace

std::vector<FlagSpelling> RespellFlags(Words words) { return FlagSpeller(words).All(); }

bool IsBare(const Word& word) {
  static const RE2 bare(R"([\w./:=+,@-]+)");
  return RE2::FullMatch(word.raw, bare);
}

}  // namespace modrail::shell
