#include "rules/operands.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include "rules/git_call.hpp"
#include "rules/programs.hpp"
#include "rules/shell/expansion.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::rules {
namespace {

using shell::Word;
using shell::Words;

bool FitsName(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

std::vector<Operand> AllAs(const std::vector<Word>& words, Use use,
                           const std::optional<FolderWalk>& walk = {}) {
  std::vector<Operand> paths;
  paths.reserve(words.size());
  for (const Word& word : words) paths.push_back({word, use, walk});
  return paths;
}

// Reads the arguments as GNU grep does, which takes options anywhere and long ones cut short.
class GrepArguments {
 public:
  explicit GrepArguments(Words arguments) : rest_(arguments) {
    for (bool options_ended = false; !rest_.empty();) {
      const Word word = Next();
      if (options_ended || word.text.size() < 2 || word.text[0] != '-') {
        files_.push_back(word);
      } else if (word.text == "--") {
        options_ended = true;
      } else if (word.text[1] == '-') {
        TakeLong(word);
      } else {
        TakeShort(word);
      }
    }
  }

  std::vector<Operand> Paths() && {
    const bool names_files = files_.size() > (has_pattern_ ? 0 : 1);
    // If the shell makes several words of the first, all but one are files.
    if (!has_pattern_ && !files_.empty() && !files_[0].pattern) files_.erase(files_.begin());
    if (recurses_ && !names_files) files_.push_back(shell::Literal("."));
    for (Word& file : files_)
      paths_.push_back(
          {std::move(file), Use::kRead, recurses_ ? walk_ : std::optional<FolderWalk>()});
    return std::move(paths_);
  }

 private:
  static constexpr std::size_t kFiltersMax = 64;

  Word Next() {
    if (rest_.empty()) return shell::Literal("");
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  void TakeShort(const Word& word) {
    for (std::size_t i = 1; i < word.text.size(); ++i) {
      const std::string name{word.text[i]};
      if (name.find_first_of("efmABCdDX") == 0)
        return Take(name, i + 1 < word.text.size() ? shell::Rest(word, i + 1) : Next());
      Take(name, {});
    }
  }

  void TakeLong(const Word& word) {
    // A name comes before those that begin with it. Those with `=` take a value.
    static constexpr std::array<std::string_view, 19> kNames{
        "binary",          "text",          "recursive",       "dereference-recursive",
        "regexp=",         "file=",         "max-count=",      "after-context=",
        "before-context=", "context=",      "directories=",    "devices=",
        "include=",        "exclude=",      "exclude-from=",   "exclude-dir=",
        "label=",          "binary-files=", "group-separator="};
    const std::size_t equals = word.text.find('=');
    const std::string given = word.text.substr(0, equals).substr(2);
    const auto* name = std::ranges::find_if(
        kNames, [&](std::string_view each) { return each.starts_with(given); });
    if (name == kNames.end()) return;
    if (!name->ends_with('=')) return Take(*name, {});
    Take(*name, equals == std::string::npos ? Next() : shell::Rest(word, equals + 1));
  }

  void Take(std::string_view name, const Word& value) {
    const bool follows = name == "R" || name == "dereference-recursive";
    const bool may_recurse = (name == "d" || name == "directories=") && value.text != "skip";
    const bool is_pattern_file = name == "f" || name == "file=";
    walk_.follows_links |= follows;
    walk_.prints_binary |= name == "a" || name == "z" || name == "text" || name == "binary-files=";
    recurses_ |= follows || may_recurse || name == "r" || name == "recursive";
    has_pattern_ |= is_pattern_file || name == "e" || name == "regexp=";
    if (is_pattern_file || name == "exclude-from=") paths_.push_back({value});
    if (name == "include=" || name == "exclude=" || name == "exclude-from=")
      AddFilter({name == "exclude-from=" ? "" : value.text, name == "include="});
    if (name == "exclude-dir=" && walk_.skipped_folders.size() < kFiltersMax)
      walk_.skipped_folders.push_back(value.text.substr(0, value.text.find_last_not_of('/') + 1));
  }

  // One that cannot be kept is replaced by one that admits every file.
  void AddFilter(FolderWalk::Filter filter) {
    const bool is_usable = filter.glob.size() < 256 && walk_.files.size() < kFiltersMax &&
                           filter.glob.find(shell::kUnknown) == std::string::npos;
    if (is_usable) return walk_.files.push_back(std::move(filter));
    walk_.files = {{"*", true}};
  }

  Words rest_;
  std::vector<Word> files_;
  std::vector<Operand> paths_;
  FolderWalk walk_;
  bool recurses_ = false;
  bool has_pattern_ = false;
};

Operands OfFind(Words arguments) {
  static const RE2 leading("-[HLP]|-O\\d|--");
  static const RE2 strays("-L|-D|-follow|-files0-from");
  Operands operands{.is_open = AnyWord(arguments, strays)};
  for (const Word& word : arguments) {
    if (RE2::FullMatch(word.text, leading)) continue;
    if (word.text.starts_with('-') || word.text == "(" || word.text == "!") break;
    operands.paths.push_back({word, Use::kList});
  }
  if (operands.paths.empty()) operands.paths.push_back({shell::Literal("."), Use::kList});
  return operands;
}

Operands OfListing(const std::string& program, Words arguments) {
  static const RE2 follows("-[a-zA-Z]*L.*|--dereference");
  static const RE2 recurses("-[a-zA-Z]*R.*|--rec.*");
  std::vector<Word> words = PathLikeWords(arguments);
  if (words.empty()) words.push_back(shell::Literal("."));
  return {AllAs(words, Use::kList),
          AnyWord(arguments, follows) && (program == "du" || AnyWord(arguments, recurses))};
}

std::vector<Operand> OfTransfer(const std::string& program, Words arguments) {
  static const RE2 target_flag("-[a-zA-Z]*t.*|--t.*");
  const std::vector<Word> words = PathLikeWords(arguments);
  if (words.empty()) return {};
  const bool folder_first = AnyWord(arguments, target_flag);
  const Word& folder = folder_first ? words.front() : words.back();
  std::vector<Operand> paths{{folder, Use::kWrite}};
  for (const Word& source : words) {
    if (&source == &folder) continue;
    paths.push_back(
        {source, program == "mv" || folder_first ? Use::kWrite : Use::kRead, {}, folder});
    // What is moved with a folder can be read under its new name.
    if (program != "mv") continue;
    for (const Use use : {Use::kRead, Use::kWrite}) paths.push_back({source, use, FolderWalk()});
  }
  return paths;
}

Operands OfRemoval(Words arguments) {
  static const RE2 recurses("-[a-zA-Z]*[rR].*|--r.*");
  return {AllAs(PathLikeWords(arguments), Use::kRemove,
                AnyWord(arguments, recurses) ? FolderWalk() : std::optional<FolderWalk>())};
}

// For programs whose first operand is a pattern or a script, unless an option gives that.
std::vector<Operand> OfScripted(const std::string& program, Words arguments) {
  static const RE2 names_program("-[a-zA-Z]*[ef].*|--(regexp|file|expression).*");
  static const RE2 in_place("-[a-zA-Z]*i.*|--in-place.*");
  std::vector<Word> words = PathLikeWords(arguments);
  const auto script =
      std::ranges::find_if(words, [](const Word& word) { return !word.raw.starts_with('-'); });
  if (script != words.end() && !AnyWord(arguments, names_program)) words.erase(script);
  return AllAs(words, program == "sed" && AnyWord(arguments, in_place) ? Use::kWrite : Use::kRead);
}

Operands OfProgram(const std::string& program, Words words) {
  static const RE2 greps("[ef]?grep");
  static const RE2 lists("ls|du|stat");
  static const RE2 scripted("rg|sed|awk|jq");
  static const RE2 reads(
      "cat|head|tail|less|more|wc|cmp|sort|uniq|cut|nl|tac|od|xxd|strings|base64|file|source|\\.");
  static const RE2 writes("tee|mkdir|touch|ln|chmod|truncate");
  const Words arguments = words.subspan(1);
  if (program == "git") return {AllAs(ReadGitCall(words).files, Use::kRead)};
  if (program == "find") return OfFind(arguments);
  if (program == "cp" || program == "mv") return {OfTransfer(program, arguments)};
  if (program == "rm" || program == "rmdir") return OfRemoval(arguments);
  if (program == "diff")
    return {AllAs(PathLikeWords(arguments), Use::kRead, FolderWalk{true, true})};
  if (RE2::FullMatch(program, greps)) return {GrepArguments(arguments).Paths()};
  if (RE2::FullMatch(program, lists)) return OfListing(program, arguments);
  if (RE2::FullMatch(program, scripted)) return {OfScripted(program, arguments)};
  if (RE2::FullMatch(program, reads)) return {AllAs(PathLikeWords(arguments), Use::kRead)};
  if (RE2::FullMatch(program, writes)) return {AllAs(PathLikeWords(arguments), Use::kWrite)};
  return {};
}

}  // namespace

// The last filter that matches decides. If none does, the first says what the rule is.
bool FolderWalk::ReadsFile(const std::string& name) const {
  const auto last = std::find_if(files.rbegin(), files.rend(),
                                 [&](const Filter& each) { return FitsName(each.glob, name); });
  return last != files.rend() ? last->includes : files.empty() || !files[0].includes;
}

bool FolderWalk::EntersFolder(const std::string& name) const {
  return std::ranges::none_of(skipped_folders,
                              [&](const std::string& glob) { return FitsName(glob, name); });
}

Operands OperandsOf(Words words) {
  static const RE2 opens_files("cat|head|tail|grep|wc|diff|ls|du|stat|find");
  static const RE2 names_from_file("--f(i(l(e(s(0.*)?)?)?)?)?(=.*)?");  // --files0-from
  const std::string program = shell::ProgramOf(words);
  Operands operands = OfProgram(program, words);
  // A word that is not known may be any option, or several words.
  operands.is_open |= RE2::FullMatch(program, opens_files) &&
                      std::ranges::any_of(words, [](const Word& word) { return !word.shape; });
  operands.is_open |= (program == "wc" || program == "du") && AnyWord(words, names_from_file);
  return operands;
}

}  // namespace modrail::rules
