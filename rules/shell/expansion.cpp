#include "rules/shell/expansion.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <re2/re2.h>

namespace modrail::shell {
namespace {

constexpr std::size_t kBraceWordsMax = 1000;
constexpr std::size_t kBracedBytesMax = 1000;
constexpr std::size_t kValueBytesMax = 1024 * 1024;
constexpr std::size_t kTrimmedBytesMax = 4096;
constexpr std::string_view kBlanks = " \t\n";

using Pieces = std::vector<Piece>;

// For braces a word is its unquoted text, in which each other piece is kUnknown and then a letter
// for its index.
constexpr char kFirstIndex = '@';
constexpr std::size_t kBracedPiecesMax = 26;

// The members of "1..3" or "a..c"; none if `text` is no such range.
std::vector<std::string> RangeMembers(const std::string& text) {
  static const RE2 numbers(R"((0|[1-9]\d{0,8})\.\.(0|[1-9]\d{0,8}))");
  static const RE2 letters(R"([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])");
  const bool lettered = RE2::FullMatch(text, letters);
  int from = lettered ? text.front() : 0;
  int to = lettered ? text.back() : 0;
  if (!lettered && !RE2::FullMatch(text, numbers, &from, &to)) return {};
  if (std::cmp_greater(std::abs(to - from), kBraceWordsMax)) return {};
  std::vector<std::string> members;
  for (int each = from;; each += from < to ? 1 : -1) {
    members.push_back(lettered ? std::string{static_cast<char>(each)} : std::to_string(each));
    if (each == to) return members;
  }
}

// The members of the braces that open at `open`, which leaves `close` on their end. None if those
// are not plainly a list or a range.
std::vector<std::string> BraceMembers(const std::string& text, std::size_t open,
                                      std::size_t& close) {
  std::vector<std::string> members(1);
  int depth = 0;
  for (close = open + 1; close < text.size(); ++close) {
    const char c = text[close];
    if (c == '}' && depth == 0) return members.size() > 1 ? members : RangeMembers(members[0]);
    depth += (c == '{' ? 1 : 0) - (c == '}' ? 1 : 0);
    if (c == ',' && depth == 0) {
      members.emplace_back();
    } else {
      members.back() += c;
    }
  }
  return {};
}

// Says whether it is sure of the result.
bool AddBraced(const std::string& text, std::vector<std::string>& all) {
  const std::size_t open = text.find('{');
  if (open == std::string::npos) {
    all.push_back(text);
    return all.size() <= kBraceWordsMax;
  }
  std::size_t close = 0;
  const std::vector<std::string> members = BraceMembers(text, open, close);
  return !members.empty() && std::ranges::all_of(members, [&](const std::string& member) {
    return AddBraced(text.substr(0, open) + member + text.substr(close + 1), all);
  });
}

Pieces Unmarked(const std::string& text, const Pieces& pieces) {
  Pieces result(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != kUnknown) {
      result.back().text += text[i];
      continue;
    }
    result.push_back(pieces.at(text[++i] - kFirstIndex));
    result.emplace_back();
  }
  return result;
}

// The words that braces make of one; none if that is not sure.
std::vector<Pieces> ExpandBraces(const Word& word) {
  static const RE2 braces(R"((?s)\{.*(,|\.\.).*\})", RE2::Latin1);
  // Bash joins a variable's name with the text that braces put behind it.
  static const RE2 open_name(R"(\$\w+[{,}]|\$[,}])", RE2::Latin1);
  if (word.raw.find('{') == std::string::npos) return {word.pieces};
  std::string marked;
  for (std::size_t i = 0; i < word.pieces.size(); ++i) {
    const Piece& piece = word.pieces[i];
    const auto index = static_cast<char>(kFirstIndex + std::min(i, kBracedPiecesMax));
    marked += piece.kind == Piece::Kind::kText && !piece.quoted ? piece.text
                                                                : std::string{kUnknown, index};
  }
  if (!RE2::PartialMatch(marked, braces)) return {word.pieces};
  std::vector<std::string> texts;
  if (word.raw.size() > kBracedBytesMax || word.pieces.size() > kBracedPiecesMax ||
      RE2::PartialMatch(word.raw, open_name) || !AddBraced(marked, texts))
    return {};
  std::vector<Pieces> words;
  words.reserve(texts.size());
  for (const std::string& text : texts) words.push_back(Unmarked(text, word.pieces));
  return words;
}

bool IsEmptyText(const Piece& piece) {
  return piece.kind == Piece::Kind::kText && piece.text.empty();
}

// The piece that makes up the whole word, if it is a variable taken as it is.
const Piece* SoleVariable(const Pieces& pieces) {
  const auto found = std::ranges::find_if_not(pieces, IsEmptyText);
  const bool sole = found != pieces.end() && found->kind == Piece::Kind::kVariable &&
                    found->trim.empty() && std::all_of(found + 1, pieces.end(), IsEmptyText);
  return sole ? &*found : nullptr;
}

// Builds the words that one word's pieces come to.
class Fields {
 public:
  // With `whole`, all is taken as if it were quoted.
  Fields(const Lookup& lookup, const std::string& raw, bool whole)
      : lookup_(lookup), raw_(raw), whole_(whole) {}

  std::vector<Word> Of(Pieces pieces) && {
    std::erase_if(pieces, [](const Piece& each) { return IsEmptyText(each) && !each.quoted; });
    if (!pieces.empty()) TakeTilde(pieces.front(), pieces.size() == 1);
    for (const Piece& piece : pieces) Add(piece);
    return std::move(words_);
  }

 private:
  Word& Current() {
    if (!std::exchange(open_, true)) words_.push_back({.raw = raw_, .shape = ""});
    return words_.back();
  }

  void Append(const Word& part) {
    Word& word = Current();
    const bool fits = word.text.size() + part.text.size() <= kValueBytesMax;
    word.text += fits ? part.text : std::string{kUnknown};
    word.pattern = word.pattern || part.pattern;
    word.splits = word.splits || part.splits;
    if (word.shape && part.shape && fits) {
      *word.shape += *part.shape;
    } else {
      word.shape.reset();
    }
  }

  // The text keeps its `~`, since rules on commands spell it so.
  void TakeTilde(Piece& first, bool alone) {
    if (first.kind != Piece::Kind::kText || first.quoted || !first.text.starts_with('~')) return;
    const bool own = first.text == "~" ? alone : first.text[1] == '/';
    const Value* home = own ? lookup_("HOME") : nullptr;
    Append({.text = "~", .shape = home != nullptr ? home->front().shape : std::nullopt});
    first.text.erase(0, 1);
  }

  void AddUnquoted(std::string_view text) {
    static const RE2 wildcard(R"([*?]|\[.*\])", RE2::Latin1);
    Append({.text = std::string(text), .shape = std::string(text)});
    // A class may open in one piece and close in another.
    if (text.find_first_of("*?]") != std::string_view::npos && !Current().pattern)
      Current().pattern = RE2::PartialMatch(Current().text, wildcard);
  }

  void AddSplit(std::string_view text) {
    while (!text.empty()) {
      const std::size_t end = std::min(text.find_first_of(kBlanks), text.size());
      if (end > 0) AddUnquoted(text.substr(0, end));
      if (end < text.size()) open_ = false;
      text.remove_prefix(std::min(end + 1, text.size()));
    }
  }

  void AddVariable(const Piece& piece) {
    const Value* value = lookup_(piece.text);
    std::optional<Word> part;
    if (value != nullptr && value->size() == 1 && !piece.text.ends_with(']'))
      part = Trimmed(value->front(), piece.trim);
    if (!part) return Append({{kUnknown}});
    if (piece.quoted || whole_) return Append(*part);
    if (part->text.find('\\') != std::string::npos) return Append({{kUnknown}});
    if (!part->pattern && !part->dynamic()) return AddSplit(part->text);
    part->splits = true;
    Append(part->text.find_first_of(kBlanks) == std::string::npos ? *part : Word{{kUnknown}});
  }

  void Add(const Piece& piece) {
    if (piece.kind == Piece::Kind::kText) {
      return piece.quoted || whole_ ? Append(Literal(piece.text)) : AddUnquoted(piece.text);
    }
    if (piece.kind == Piece::Kind::kNumber || piece.text == "RANDOM")
      return Append(Bounded("[-0-9]*"));
    return piece.kind == Piece::Kind::kVariable ? AddVariable(piece) : Append({{kUnknown}});
  }

  const Lookup& lookup_;
  const std::string& raw_;
  bool whole_;
  bool open_ = false;
  std::vector<Word> words_;
};

// The words of a list that makes up a whole word, if it does.
std::optional<std::vector<Word>> ListIn(const Pieces& pieces, const Lookup& lookup) {
  const Piece* piece = SoleVariable(pieces);
  const Value* value = piece != nullptr ? lookup(piece->text) : nullptr;
  if (value == nullptr) return std::nullopt;
  if (piece->quoted) return piece->text.ends_with(']') ? std::optional(*value) : std::nullopt;
  if (value->size() == 1 && !piece->text.ends_with(']')) return std::nullopt;
  std::vector<Word> words = *value;
  for (Word& word : words) {
    if (word.text.find_first_of(word.pattern ? " \t\n\\" : " \t\n\\*?[") != std::string::npos)
      return std::nullopt;
    word.splits = true;
  }
  return words;
}

}  // namespace

std::vector<Word> ExpandWord(const Word& word, const Lookup& lookup) {
  const std::vector<Pieces> braced = ExpandBraces(word);
  if (braced.empty()) return {{.text = word.text, .raw = word.raw}};
  std::vector<Word> words;
  for (const Pieces& pieces : braced) {
    auto list = ListIn(pieces, lookup);
    for (Word& each : list ? *std::move(list) : Fields(lookup, word.raw, false).Of(pieces)) {
      each.raw = word.raw;
      words.push_back(std::move(each));
    }
  }
  return words;
}

Value ExpandValue(const Word& word, const Lookup& lookup) {
  const Piece* sole = SoleVariable(word.pieces);
  if (const Value* value =
          sole != nullptr && !sole->text.ends_with(']') ? lookup(sole->text) : nullptr)
    return *value;
  std::vector<Word> words = Fields(lookup, word.raw, true).Of(word.pieces);
  if (words.empty()) return {Literal("")};
  // In an assignment, bash also expands a `~` that follows a colon.
  if (word.raw.find(":~") != std::string::npos) return {{{kUnknown}}};
  return {AsValue(std::move(words.front()))};
}

Word AsValue(Word word) {
  if (word.text.starts_with('~') && !word.dynamic())
    word.text = word.shape ? Spelling(*word.shape) : std::string{kUnknown};
  word.raw.clear();
  return word;
}

std::optional<Word> Trimmed(Word word, std::string_view trim) {
  if (trim.empty()) return word;
  if (word.dynamic() || !word.shape || word.text.size() > kTrimmedBytesMax) return std::nullopt;
  const bool from_end = trim[0] == '%';
  const bool longest = trim.size() > 1 && trim[1] == trim[0];
  const std::string pattern(trim.substr(longest ? 2 : 1));
  const std::size_t size = word.text.size();
  for (std::size_t i = 0; i <= size; ++i) {
    const std::size_t length = longest ? size - i : i;
    const std::string cut = word.text.substr(from_end ? size - length : 0, length);
    if (fnmatch(pattern.c_str(), cut.c_str(), 0) != 0) continue;
    word.text.erase(from_end ? size - length : 0, length);
    if (!word.pattern) return Literal(std::move(word.text));
    // Of a pattern, only what every match has can be taken off.
    const bool same_in_all = cut.find_first_of("*?[]\\") == std::string::npos &&
                             (!longest || trim == "##*/" || pattern == cut);
    if (!same_in_all || IsDeep(word)) return std::nullopt;
    word.shape->erase(from_end ? word.shape->size() - length : 0, length);
    // What is left of a name may begin with a dot, which its wildcard would not match.
    return from_end || cut.ends_with('/') ? std::optional(std::move(word)) : std::nullopt;
  }
  return word.pattern ? std::nullopt : std::optional(std::move(word));
}

Word Rest(Word word, std::size_t length) {
  if (word.shape && word.shape->starts_with(word.text.substr(0, length))) {
    word.shape->erase(0, length);
  } else {
    word.shape.reset();
  }
  word.text.erase(0, length);
  return word;
}

Word Literal(std::string text) {
  std::string shape = EscapeGlob(text);
  return {.text = std::move(text), .shape = std::move(shape)};
}

Word Bounded(std::string shape) { return {.text = {kUnknown}, .shape = std::move(shape)}; }

std::string EscapeGlob(std::string_view text) {
  std::string shape;
  for (const char c : text) {
    if (c == '*' || c == '?' || c == '[' || c == ']' || c == '\\') shape += '\\';
    shape += c;
  }
  return shape;
}

std::string Spelling(std::string_view shape) {
  std::string text;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == '\\' && i + 1 < shape.size()) ++i;
    text += shape.substr(i).starts_with(kAnyDepth) ? "**" : shape.substr(i, 1);
  }
  return text;
}

bool IsDeep(const Word& word) {
  return word.shape && word.shape->find(kAnyDepth) != std::string::npos;
}

}  // namespace modrail::shell
