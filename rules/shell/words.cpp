#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include <re2/re2.h>

#include "rules/shell/scanner.hpp"

namespace modrail::shell {
namespace {

bool IsOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Most of a command is made of these, and none of them starts or ends anything.
bool IsPlain(char c) { return IsNameCharacter(c) || c == '-' || c == '.' || c == '/'; }

void AddText(Word& word, std::string_view text, bool quoted) {
  word.text += text;
  if (word.pieces.empty() || word.pieces.back().kind != Piece::Kind::kText ||
      word.pieces.back().quoted != quoted)
    word.pieces.push_back({.quoted = quoted});
  word.pieces.back().text += text;
}

void AddExpansion(Word& word, Piece piece, bool quoted) {
  word.text += kUnknown;
  piece.quoted = quoted;
  word.pieces.push_back(std::move(piece));
}

// `unquoted` has a `_` for each quoted part and each expansion.
void MarkPatterns(Word& word, const std::string& unquoted) {
  if (unquoted.find_first_of("*?[{") == std::string::npos) return;
  static const RE2 glob(R"([*?]|\[.*\])", RE2::Latin1);
  static const RE2 braces(R"((?s)\{.*(,|\.\.).*\})", RE2::Latin1);
  word.pattern = RE2::PartialMatch(unquoted, glob);
  if (RE2::PartialMatch(unquoted, braces))
    word.text = word.text.substr(0, word.text.find('{')) + kUnknown;
}

}  // namespace

bool Scanner::Eat(std::string_view text) {
  const bool found = At(text);
  if (found) rest_.remove_prefix(text.size());
  return found;
}

char Scanner::Take() {
  Require(!rest_.empty());
  const char c = rest_.front();
  rest_.remove_prefix(1);
  return c;
}

bool Scanner::AtWord() const {
  return At("<(") || At(">(") || (!rest_.empty() && !IsOneOf(rest_.front(), " \t\n|&;()<>"));
}

Word Scanner::ReadWord() {
  Require(AtWord());
  const std::string_view start = rest_;
  Word word;
  std::string unquoted;
  while (AtWord()) ReadWordPart(word, unquoted);
  word.raw = start.substr(0, start.size() - rest_.size());
  if (origin_ != nullptr) word.offset = static_cast<std::size_t>(start.data() - origin_);
  // Many builtins run a substitution that they find in a subscript, however it was quoted.
  static const RE2 code_in_subscript(R"((?s)\w\[[^\]]*(\$\(|`))", RE2::Latin1);
  Require(word.text.find('[') == std::string::npos ||
          !RE2::PartialMatch(word.text, code_in_subscript));
  MarkPatterns(word, unquoted);
  return word;
}

void Scanner::ReadWordPart(Word& word, std::string& unquoted) {
  if (IsPlain(rest_.front())) {
    const std::string_view run(rest_.begin(), std::ranges::find_if_not(rest_, IsPlain));
    rest_.remove_prefix(run.size());
    AddText(word, run, false);
    unquoted += run;
    return;
  }
  char mark = '_';
  if (Eat("\\\n")) {
    // Within a word it could split a keyword, an assignment or a descriptor's number.
    Require(!AtWord() && !At("<") && !At(">") && !At("("));
    return;
  }
  if (Eat("\\")) {
    AddText(word, std::string{Take()}, true);
  } else if (Eat("'")) {
    AddText(word, ReadSingleQuoted(), true);
  } else if (Eat("$'")) {
    AddText(word, ReadAnsiQuoted(), true);
  } else if (Eat("\"") || Eat("$\"")) {
    AddText(word, "", true);
    ReadDoubleQuoted(word, true);
  } else if (Eat("<(") || Eat(">(")) {
    ReadSubstitution();
    AddText(word, "/dev/fd/63", true);
  } else if (Eat("`")) {
    AddExpansion(word, ReadBackticks(false), false);
  } else if (Eat("$")) {
    ReadDollar(word, false);
  } else {
    mark = Take();
    AddText(word, {&mark, 1}, false);
  }
  unquoted += mark;
}

std::string Scanner::ReadSingleQuoted() {
  std::string text;
  while (!Eat("'")) text += Take();
  return text;
}

std::string Scanner::ReadAnsiQuoted() {
  static constexpr std::string_view kLetters = "abeEfnrtv\\'\"?";
  static constexpr std::string_view kMeanings = "\a\b\x1b\x1b\f\n\r\t\v\\'\"?";
  const auto number = [this](int base, std::size_t digits_max) {
    const std::string_view digits = base == 8 ? "01234567" : "0123456789abcdefABCDEF";
    const std::string text(rest_.substr(0, std::min(rest_.find_first_not_of(digits), digits_max)));
    Require(Eat(text) && !text.empty());
    const int value = std::stoi(text, nullptr, base) & 0xFF;
    Require(value > kUnknown);  // A NUL would end the string.
    return static_cast<char>(value);
  };
  std::string text;
  while (!Eat("'")) {
    if (!Eat("\\")) {
      text += Take();
    } else if (Eat("x")) {
      text += number(16, 2);
    } else if (!rest_.empty() && IsOneOf(rest_.front(), kLetters)) {
      text += kMeanings[kLetters.find(Take())];
    } else {
      text += number(8, 3);
    }
  }
  return text;
}

// Without `until_quote` this reads the body of a here-document, to its end.
void Scanner::ReadDoubleQuoted(Word& word, bool until_quote) {
  while (until_quote ? !Eat("\"") : !rest_.empty()) {
    if (Eat("\\\n")) continue;
    if (Eat("\\")) {
      if (!IsOneOf(rest_.empty() ? ' ' : rest_.front(), until_quote ? "$`\"\\" : "$`\\"))
        AddText(word, "\\", true);
      AddText(word, std::string{Take()}, true);
    } else if (Eat("`")) {
      AddExpansion(word, ReadBackticks(until_quote), true);
    } else if (Eat("$")) {
      ReadDollar(word, true);
    } else {
      AddText(word, std::string{Take()}, true);
    }
  }
}

void Scanner::ReadDollar(Word& word, bool quoted) {
  const Nesting nesting(depth_);
  Require(!At("\\\n") && !At("[") && !At("(\\\n"));
  Piece piece{Piece::Kind::kOther};
  if (Eat("((")) {
    ReadArithmetic();
    piece.kind = Piece::Kind::kNumber;
  } else if (Eat("(")) {
    piece = ReadSubstitution();
  } else if (Eat("{")) {
    piece = ReadParameter(quoted);
  } else if (!rest_.empty() && IsOneOf(rest_.front(), "@*#?-$!0123456789")) {
    if (IsOneOf(rest_.front(), "#?$")) piece.kind = Piece::Kind::kNumber;
    // Bash does not always take "$$" for one parameter when it looks for a substitution's start.
    Require(Take() != '$' || rest_.empty() || !IsOneOf(rest_.front(), "({'\""));
  } else if (!rest_.empty() && IsNameCharacter(rest_.front())) {
    piece.kind = Piece::Kind::kVariable;
    while (!rest_.empty() && IsNameCharacter(rest_.front())) piece.text += Take();
    if (At("\\\n")) piece.kind = Piece::Kind::kOther;  // The name goes on in the next line.
  } else {
    return AddText(word, "$", quoted);
  }
  AddExpansion(word, std::move(piece), quoted);
}

Piece Scanner::ReadBackticks(bool quoted) {
  std::string inner;
  while (!Eat("`")) {
    Require(!At("\\\n"));
    if (Eat("\\") && !IsOneOf(rest_.empty() ? ' ' : rest_.front(), quoted ? "$`\\\"" : "$`\\"))
      inner += '\\';
    inner += Take();
  }
  const std::size_t first = script_.steps.size();
  Scanner(inner, script_, depth_ + 1).ParseAll();
  return CloseSubstitution(first);
}

Piece Scanner::ReadSubstitution() {
  const std::string_view start = rest_;
  const std::size_t first = script_.steps.size();
  std::vector<HereDocument> outer = std::exchange(pending_, {});
  ++substitutions_;
  ParseList(/*may_be_empty=*/true);
  --substitutions_;
  Require(Eat(")") && pending_.empty());
  Require(outer.empty() ||
          start.substr(0, start.size() - rest_.size()).find('\n') == std::string_view::npos);
  pending_ = std::move(outer);
  return CloseSubstitution(first);
}

Piece Scanner::CloseSubstitution(std::size_t first_step) {
  const auto printer = SolePrinter(std::span(script_.steps).subspan(first_step));
  Group(Step::Kind::kSubshell, first_step);
  return printer ? Piece{Piece::Kind::kVariable, OutputName(*printer)} : Piece{Piece::Kind::kOther};
}

Piece Scanner::ReadParameter(bool quoted) {
  // Anything else, such as ${!name}, ${name@P} or ${ command; }, may run text.
  static const RE2 head(
      R"(#?(\w+|[@*#?$!-])(?:\[(?:[@*]|\d+|(\$?\w+))\])?(\}|:?[-=?+]|[#%/^,]|(:)))", RE2::Latin1);
  static const RE2 plain(R"(([A-Za-z_]\w*)(?:(\[@\])|([%#][\w%#*?./-]*))?\})", RE2::Latin1);
  const std::string_view start = rest_;
  re2::StringPiece after(rest_.data(), rest_.size());
  std::string name;
  std::string variable_subscript;
  std::string operation;
  std::string substring;
  Require(RE2::Consume(&after, head, &name, &variable_subscript, &operation, &substring));
  Require(!At("!") || At("!}"));
  rest_ = {after.data(), after.size()};
  script_.evaluates = script_.evaluates || !variable_subscript.empty() || !substring.empty();
  if (operation != "}") SkipParameterOperand(quoted);
  Piece piece{Piece::Kind::kVariable};
  std::string array;
  if (!RE2::FullMatch({start.data(), start.size() - rest_.size()}, plain, &name, &array,
                      &piece.trim))
    return {Piece::Kind::kOther};
  piece.text = name + array;
  return piece;
}

void Scanner::SkipParameterOperand(bool quoted) {
  for (Word ignored; !Eat("}");) {
    // What quotes mean here depends on the operator and on the quotes outside.
    Require(!At("<(") && !At(">(") && !At("$'") && !At("\\\n") && !(quoted && At("'")));
    if (Eat("'")) {
      Require(ReadSingleQuoted().find_first_of("$`") == std::string::npos);
    } else if (Eat("\"")) {
      Require(!quoted ||
              rest_.substr(0, rest_.find('"')).find_first_of("\\`") == std::string_view::npos);
      ReadDoubleQuoted(ignored, true);
    } else if (Eat("`")) {
      Require(!quoted);
      ReadBackticks(false);
    } else if (Eat("$")) {
      ReadDollar(ignored, quoted);
    } else {
      Eat("\\");
      Take();
    }
  }
}

// If the parentheses do not end in "))", bash takes them for subshells instead; this gives up.
void Scanner::ReadArithmetic() {
  script_.computes = true;
  Word ignored;
  for (int open = 0; open > 0 || !Eat("))");) {
    const char c = Take();
    Require(!IsOneOf(c, "'\"\\`#") && (c != ')' || open > 0));
    open += c == '(' ? 1 : 0;
    open -= c == ')' ? 1 : 0;
    if (c == '$') {
      Require(!At("(") || rest_.substr(0, rest_.find(')')).find("case") == std::string_view::npos);
      ReadDollar(ignored, true);
    }
    script_.evaluates = script_.evaluates || c == '$' || c == '_' || absl::ascii_isalpha(c);
  }
}

}  // namespace modrail::shell
