#include "mods/remote/tokens.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

namespace modrail::mods::remote {
namespace {

bool IsOfName(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '$' || static_cast<unsigned char>(c) >= 0x80;
}

class Tokenizer {
 public:
  Tokenizer(std::string_view source, bool is_python) : rest_(source), is_python_(is_python) {}

  std::vector<Token> Run() && {
    while (!rest_.empty()) {
      if (!SkipBlank() && !TakeName() && !TakeString() && !TakeRegex()) TakeSign();
    }
    return std::move(tokens_);
  }

 private:
  using Kind = Token::Kind;
  struct Bracket {
    std::size_t index;
    std::string_view quote;  // Of the template that goes on after it.
  };

  void Skip(std::size_t count) {
    const std::string_view skipped = rest_.substr(0, count);
    rest_.remove_prefix(skipped.size());
    line_ += std::ranges::count(skipped, '\n');
  }

  void Add(Kind kind, std::string_view text) {
    tokens_.push_back({kind, text, line_, indent_, std::exchange(starts_line_, false),
                       open_.empty() ? Token::kNone : open_.back().index});
  }

  bool SkipBlank() {
    const bool in_template = !open_.empty() && !open_.back().quote.empty();
    if (rest_[0] == '\n') {
      Skip(1);
      indent_ = std::min(rest_.find_first_not_of(" \t"), rest_.size());
      starts_line_ = true;
    } else if (absl::ascii_isspace(rest_[0])) {
      Skip(1);
    } else if (is_python_ ? rest_[0] == '#' && !in_template : rest_.starts_with("//")) {
      Skip(rest_.find_first_of("\r\n"));
    } else if (!is_python_ && rest_.starts_with("/*")) {
      Skip(std::min(rest_.find("*/", 2), rest_.size()) + 2);
    } else {
      return false;
    }
    return true;
  }

  bool TakeName() {
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, IsOfName));
    if (name.empty()) return false;
    Skip(name.size());
    const bool is_prefix =
        is_python_ && name.size() <= 2 && (rest_.starts_with('"') || rest_.starts_with('\''));
    if (!is_prefix || name == "if" || name == "in" || name == "or") {
      Add(absl::ascii_isdigit(name[0]) ? Kind::kOther : Kind::kName, name);
      return true;
    }
    return TakeString(name.find_first_of("fF") != std::string_view::npos);
  }

  bool TakeString(bool is_template = false) {
    if (rest_[0] != '"' && rest_[0] != '\'' && (is_python_ || rest_[0] != '`')) return false;
    const bool is_triple = is_python_ && (rest_.starts_with(R"(""")") || rest_.starts_with("'''"));
    const std::string_view quote = rest_.substr(0, is_triple ? 3 : 1);
    Skip(quote.size());
    TakeUntil(quote, is_template || quote == "`");
    return true;
  }

  // A quote that its line does not close is an apostrophe in JSX, and is passed over.
  void TakeUntil(std::string_view quote, bool is_template) {
    const std::string_view opener = is_python_ ? "{" : "${";
    for (std::size_t at = 0; at < rest_.size(); ++at) {
      const std::string_view here = rest_.substr(at);
      if (here[0] == '\n' && quote.size() == 1 && quote != "`") return;
      if (here[0] == '\\' || (is_python_ && is_template && here.starts_with("{{"))) {
        ++at;
      } else if (here.starts_with(quote)) {
        Add(Kind::kText, rest_.substr(0, at));
        return Skip(at + quote.size());
      } else if (is_template && here.starts_with(opener)) {
        Skip(at + opener.size());
        return Open("{", quote);
      }
    }
    Skip(rest_.size());
  }

  bool MayBeginValue() const {
    if (tokens_.empty()) return true;
    const Token& last = tokens_.back();
    if (last.kind != Kind::kSign) return last.Is("return") || last.Is("case");
    if (last.Is(")")) return last.partner > 0 && tokens_[last.partner - 1].Is("if");
    return !last.Is("]") && !last.Is("}") && !last.Is("<") && !last.Is("++") && !last.Is("--");
  }

  bool TakeRegex() {
    if (is_python_ || rest_[0] != '/' || !MayBeginValue()) return false;
    bool in_class = false;
    for (std::size_t at = 1; at < std::min(rest_.size(), kRegexBytesMax) && rest_[at] != '\n';
         ++at) {
      if (rest_[at] == '/' && !in_class) {
        Add(Kind::kOther, "/");
        Skip(at + 1);
        return true;
      }
      in_class = rest_[at] == '[' || (in_class && rest_[at] != ']');
      if (rest_[at] == '\\') ++at;
    }
    return false;
  }

  void TakeSign() {
    static constexpr std::array<std::string_view, 11> kLong{
        "...", "===", "!==", "=>", "==", "!=", "<=", "?.", "!.", "++", "--"};
    const auto* found = std::ranges::find_if(
        kLong, [this](std::string_view each) { return rest_.starts_with(each); });
    const std::string_view sign = found == kLong.end() ? rest_.substr(0, 1) : *found;
    Skip(sign.size());
    if (sign == "(" || sign == "[" || sign == "{") return Open(sign, "");
    if (sign == ")" || sign == "]" || sign == "}") return Close(sign);
    Add(Kind::kSign, sign == "?." || sign == "!." ? "." : sign);
  }

  void Open(std::string_view sign, std::string_view quote) {
    Add(Kind::kSign, sign);
    open_.push_back({tokens_.size() - 1, quote});
  }

  void Close(std::string_view sign) {
    const std::string_view opener =
        std::string_view("([{").substr(std::string_view(")]}").find(sign), 1);
    if (open_.empty() || !tokens_[open_.back().index].Is(opener)) return;
    const Bracket bracket = open_.back();
    open_.pop_back();
    Add(Kind::kSign, sign);
    tokens_.back().partner = bracket.index;
    tokens_[bracket.index].partner = tokens_.size() - 1;
    if (!bracket.quote.empty()) TakeUntil(bracket.quote, true);
  }

  static constexpr std::size_t kRegexBytesMax = 4096;

  std::string_view rest_;
  bool is_python_;
  std::size_t line_ = 1;
  std::size_t indent_ = 0;
  bool starts_line_ = true;
  std::vector<Bracket> open_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view source, bool is_python) {
  return Tokenizer(source, is_python).Run();
}

}  // namespace modrail::mods::remote
