#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

#include <re2/re2.h>

#include "rules/shell/scanner.hpp"

namespace modrail::shell {
namespace {

constexpr std::size_t kSourceBytesMax = 1024 * 1024;
constexpr std::array kClosers{"then", "else", "elif", "fi", "do", "done", "esac", "}"};
constexpr std::array kOpeners{"if",     "while", "until", "for", "select", "case", "function",
                              "coproc", "{",     "[[",    "]]",  "!",      "in"};

bool IsReserved(const Word& word) {
  const auto is = [&](std::string_view keyword) {
    return word.raw == keyword || word.raw == std::string(keyword) + "\\\n";
  };
  return std::ranges::any_of(kClosers, is) || std::ranges::any_of(kOpeners, is) ||
         word.raw == "time\\\n";
}

bool EndsInContinuation(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// The last redirection holds.
void NoteInput(SimpleCommand& command, Word text) {
  command.input = std::make_shared<Word>(std::move(text));
  command.is_fed = true;
}

// What follows the first `length` characters, which are not quoted.
Word After(Word word, std::size_t length) {
  word.text.erase(0, length);
  word.raw.erase(0, length);
  word.pieces.front().text.erase(0, length);
  return word;
}

}  // namespace

std::optional<std::size_t> SolePrinter(std::span<const Step> steps) {
  if (steps.size() != 1) return std::nullopt;
  const Step& step = steps.front();
  if (step.kind == Step::Kind::kSimple) return step.steps.back().command;
  if (step.kind != Step::Kind::kPipeline) return std::nullopt;
  return SolePrinter(step.steps.back().steps);
}

std::optional<Script> Parse(std::string_view source) {
  // Bash itself marks quoting with 0x01 and 0x7F.
  constexpr std::string_view kUnreadable("\0\x01\x7F", 3);
  if (source.size() > kSourceBytesMax ||
      source.find_first_of(kUnreadable) != std::string_view::npos)
    return std::nullopt;
  try {
    Script script;
    Scanner(source, script, 0).ParseAll();
    return script;
  } catch (const GiveUp&) {
    return std::nullopt;
  }
}

void Scanner::ParseAll() {
  ParseList(/*may_be_empty=*/true);
  Require(rest_.empty() && pending_.empty());
}

void Scanner::Add(SimpleCommand command) {
  script_.steps.push_back({Step::Kind::kCommand, script_.commands.size()});
  script_.commands.push_back(std::move(command));
}

void Scanner::Group(Step::Kind kind, std::size_t first, std::string name) {
  std::vector<Step>& steps = script_.steps;
  const auto start = steps.begin() + static_cast<std::ptrdiff_t>(first);
  Step group{
      kind, 0, {std::move_iterator(start), std::move_iterator(steps.end())}, std::move(name)};
  steps.erase(start, steps.end());
  steps.push_back(std::move(group));
}

void Scanner::Feed(std::size_t first_command) {
  for (SimpleCommand& each : std::span(script_.commands).subspan(first_command)) each.is_fed = true;
}

void Scanner::SkipBlanks() {
  while (Eat(" ") || Eat("\t") || Eat("\\\n")) continue;
  if (At("#")) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
}

void Scanner::SkipLines() {
  for (SkipBlanks(); Eat("\n"); SkipBlanks()) {
    for (const HereDocument& document : std::exchange(pending_, {})) ReadHereDocument(document);
  }
}

bool Scanner::AtKeyword(std::string_view keyword) const {
  if (!At(keyword)) return false;
  return !Scanner(rest_.substr(keyword.size()), script_, depth_).AtWord();
}

bool Scanner::EatKeyword(std::string_view keyword) { return AtKeyword(keyword) && Eat(keyword); }

bool Scanner::AtListEnd() const {
  return rest_.empty() || At(")") || At(";;") || At(";&") ||
         std::ranges::any_of(kClosers, [this](const char* each) { return AtKeyword(each); });
}

void Scanner::ParseList(bool may_be_empty) {
  const Nesting nesting(depth_);
  SkipLines();
  Require(may_be_empty || !AtListEnd());
  while (!AtListEnd()) {
    const std::size_t first = script_.steps.size();
    ParseAlternatives();
    if (At("&")) Group(Step::Kind::kSubshell, first);
    if (!AtListEnd()) Require(At("\n") || Eat(";") || Eat("&"));
    SkipLines();
  }
}

void Scanner::ParseListUntil(std::string_view keyword) {
  ParseList();
  Require(EatKeyword(keyword));
}

void Scanner::ParseBranch(bool may_be_empty) {
  const std::size_t first = script_.steps.size();
  ParseList(may_be_empty);
  Group(Step::Kind::kBranch, first);
}

// Pipelines joined by && and ||. Each || starts a new chain, whose first member may not run.
void Scanner::ParseAlternatives() {
  for (bool certain = true; certain || Eat("||"); certain = false) {
    if (!certain) SkipLines();
    const std::size_t first = script_.steps.size();
    ParsePipeline();
    if (!certain) Group(Step::Kind::kBranch, first);
    if (!At("&&")) continue;
    for (std::size_t member = first;; ParsePipeline()) {
      Group(Step::Kind::kSequence, member);
      if (!Eat("&&")) break;
      SkipLines();
      member = script_.steps.size();
    }
    Group(Step::Kind::kChain, first);
  }
}

void Scanner::ParsePipeline() {
  bool negated = false;
  for (bool timed = false;; SkipBlanks()) {
    if (EatKeyword("time")) {
      timed = true;
    } else if (EatKeyword("!")) {
      negated = true;
    } else if (!timed || (!EatKeyword("-p") && !EatKeyword("--"))) {
      break;
    }
  }
  const std::size_t first = script_.steps.size();
  ParseStages();
  if (negated) Group(Step::Kind::kBranch, first);  // Its success says nothing of theirs.
}

void Scanner::ParseStages() {
  const std::size_t first = script_.steps.size();
  ParseCommand();
  if (!At("|") || At("||")) return;
  Group(Step::Kind::kSubshell, first);
  while (At("|") && !At("||")) {
    const auto printer = At("|&") ? std::nullopt : SolePrinter(script_.steps.back().steps);
    Require(Eat("|&") || Eat("|"));
    SkipLines();
    const std::size_t stage = script_.steps.size();
    const std::size_t first_command = script_.commands.size();
    ParseCommand();
    Feed(first_command);
    Group(Step::Kind::kSubshell, stage);
    const auto reader = SolePrinter(script_.steps.back().steps);
    if (printer && reader && !script_.commands[*reader].input) {
      NoteInput(script_.commands[*reader],
                {.pieces = {{Piece::Kind::kVariable, OutputName(*printer), true}}});
    }
  }
  Group(Step::Kind::kPipeline, first);
}

void Scanner::ParseCommand() {
  const Nesting nesting(depth_);
  const auto first = std::ssize(script_.steps);
  const std::size_t first_command = script_.commands.size();
  if (!ParseCompound()) return ParseSimple();
  Group(Step::Kind::kSequence, first);
  SimpleCommand trailer;
  do {
    SkipBlanks();
  } while (ParseRedirect(trailer));
  if (trailer.is_fed) Feed(first_command);
  // If a redirection fails, the commands do not run, and the script goes on.
  if (trailer.is_fed || trailer.diverts || !trailer.redirects.empty())
    script_.steps[first].kind = Step::Kind::kBranch;
  if (!trailer.redirects.empty()) Add(std::move(trailer));
  // The redirections are made before the commands run.
  std::rotate(script_.steps.begin() + first, script_.steps.begin() + first + 1,
              script_.steps.end());
}

bool Scanner::ParseCompound() {
  if (Eat("((")) {
    ReadArithmetic();
  } else if (Eat("(")) {
    Require(!At("\\\n"));
    const std::size_t first = script_.steps.size();
    ParseList();
    Group(Step::Kind::kSubshell, first);
    Require(Eat(")"));
  } else if (EatKeyword("{")) {
    ParseListUntil("}");
  } else if (EatKeyword("if")) {
    ParseIf();
  } else if (EatKeyword("while") || EatKeyword("until")) {
    ParseWhile();
  } else if (EatKeyword("for") || EatKeyword("select")) {
    ParseFor();
  } else if (EatKeyword("case")) {
    ParseCase();
  } else if (EatKeyword("[[")) {
    ParseCondition();
  } else if (EatKeyword("function")) {
    ParseFunction();
  } else {
    return false;
  }
  return true;
}

void Scanner::ParseIf() {
  ParseListUntil("then");
  for (ParseBranch(); EatKeyword("elif"); ParseBranch()) {
    ParseBranch();
    Require(EatKeyword("then"));
  }
  if (EatKeyword("else")) ParseBranch();
  Require(EatKeyword("fi"));
}

void Scanner::ParseWhile() {
  const std::size_t first = script_.steps.size();
  ParseListUntil("do");
  ParseBranch();
  Require(EatKeyword("done"));
  Group(Step::Kind::kLoop, first);
}

void Scanner::ParseFor() {
  SkipBlanks();
  std::optional<Assignment> variable;
  if (Eat("((")) {
    ReadArithmetic();
  } else {
    variable = {ReadWord().text};
    SkipLines();
    if (EatKeyword("in")) {
      variable->kind = Assignment::Kind::kEachInTurn;
      for (SkipBlanks(); AtWord(); SkipBlanks()) variable->values.push_back(ReadWord());
    }
  }
  SkipBlanks();
  Eat(";");
  SkipLines();
  Require(EatKeyword("do"));
  const std::size_t first = script_.steps.size();
  if (variable) Add({.assigned = {std::move(*variable)}});
  ParseListUntil("done");
  Group(Step::Kind::kLoop, first);
}

void Scanner::ParseFunction() {
  SkipBlanks();
  const Word name = ReadWord();
  SkipBlanks();
  Eat("()");
  SkipLines();
  const std::size_t first = script_.steps.size();
  Require(!AtKeyword("function") && ParseCompound());
  Group(Step::Kind::kFunction, first, name.text);
}

void Scanner::ParseCase() {
  SkipBlanks();
  ReadWord();
  SkipLines();
  Require(EatKeyword("in"));
  for (SkipLines(); !EatKeyword("esac"); SkipLines()) {
    Eat("(");
    do {
      SkipBlanks();
      ReadWord();
      SkipBlanks();
    } while (Eat("|"));
    Require(Eat(")"));
    ParseBranch(/*may_be_empty=*/true);
    Require(Eat(";;&") || Eat(";;") || Eat(";&") || AtKeyword("esac"));
  }
}

void Scanner::ParseCondition() {
  SimpleCommand command{.words = {{"[[", "[["}}};
  for (int open = 0; open > 0 || !EatKeyword("]]");) {
    Require(!At("#") && !At("\n") && !At(";"));
    if (Eat("\\\n")) continue;
    if (AtWord()) {
      const Word& word = command.words.emplace_back(ReadWord());
      Require(word.raw != "]]");
      static const RE2 arithmetic("-(eq|ne|lt|le|gt|ge|v)");
      script_.evaluates = script_.evaluates || RE2::FullMatch(word.text, arithmetic);
      continue;
    }
    const char c = Take();
    open += c == '(' ? 1 : 0;
    open -= c == ')' ? 1 : 0;
    Require(open >= 0);
  }
  Add(std::move(command));
}

void Scanner::ParseSimple() {
  SimpleCommand command;
  const std::size_t first_step = script_.steps.size();
  bool empty = true;
  for (;; empty = false, SkipBlanks()) {
    if (ParseRedirect(command)) continue;
    if (!AtWord()) break;
    Word word = ReadWord();
    Require(!command.words.empty() || !IsReserved(word));
    if (!ParseAssignment(word, command)) command.words.push_back(std::move(word));
  }
  Require(!empty);
  if (command.words.size() == 1 && Eat("(")) {
    SkipBlanks();
    Require(Eat(")"));
    SkipLines();
    Require(!AtWord() || AtKeyword("{"));
    ParseCommand();
    return Group(Step::Kind::kFunction, first_step, command.words[0].text);
  }
  // These make later words mean something else.
  static const RE2 redefines("alias|enable|hash");
  Require(command.words.size() < 2 || !RE2::FullMatch(command.words[0].text, redefines));
  Add(std::move(command));
  Group(Step::Kind::kSimple, first_step);
}

// Says whether `word` is a leading assignment. It also takes the list of an array, as in
// `declare a=(1 2)`.
bool Scanner::ParseAssignment(const Word& word, SimpleCommand& command) {
  if (word.raw.find_first_of("=[") == std::string::npos) return false;
  static const RE2 assignment(R"((?s)([A-Za-z_]\w*)(\[\w*\])?\+?=(.*))", RE2::Latin1);
  static const RE2 subscripted(R"((?s)[A-Za-z_]\w*\[.*)", RE2::Latin1);
  std::string name;
  std::string subscript;
  std::string value;
  if (!RE2::FullMatch(word.raw, assignment, &name, &subscript, &value)) {
    // A subscript may hold blanks, so the word might not end where it seems to.
    Require(!command.words.empty() || !RE2::FullMatch(word.raw, subscripted));
    return false;
  }
  script_.evaluates = script_.evaluates || !subscript.empty();
  Assignment assigned{name};
  if (value.empty() && Eat("(")) {
    assigned.kind = Assignment::Kind::kArray;
    for (Require(pending_.empty()), SkipLines(); !Eat(")"); SkipLines())
      Require(!assigned.values.emplace_back(ReadWord()).raw.starts_with('['));
    Require(!AtWord());
  } else {
    assigned = {name, Assignment::Kind::kScalar, {After(word, name.size() + 1)}};
  }
  if (word.raw[name.size()] != '=') assigned = {name};
  if (command.words.empty()) {
    command.assigned.push_back(std::move(assigned));
  } else if (command.words[0].raw == "export") {
    command.exported.push_back(std::move(assigned));
  }
  return command.words.empty();
}

bool Scanner::ParseRedirect(SimpleCommand& command) {
  if (rest_.empty() || absl::ascii_isalpha(rest_.front()) || At("-")) return false;
  static const RE2 redirect(R"((?:\d+|\{(\w+)\})?(<<<|<<-|<<|<&|>&|<>|>>|>\||<|>)|(&>>|&>))",
                            RE2::Latin1);
  re2::StringPiece after(rest_.data(), rest_.size());
  std::string variable;
  std::string sign;
  std::string both;
  if (!RE2::Consume(&after, redirect, &variable, &sign, &both)) return false;
  if ((sign == "<" || sign == ">") && after.starts_with("(")) return false;
  const bool of_input = At("<") || At("0<");
  command.diverts = command.diverts || (!of_input && !At("2>"));
  rest_ = {after.data(), after.size()};
  if (!variable.empty()) Add({.assigned = {{variable}}});
  Require(!At("\\\n"));
  SkipBlanks();
  const bool duplicates = sign.ends_with('&');
  command.diverts = command.diverts || duplicates;
  if (duplicates && of_input) NoteInput(command, UnknownWord());
  if (duplicates && Eat("-")) return true;  // Bash ends the word after the dash.
  Word target = ReadWord();
  if (of_input) NoteInput(command, sign == "<<<" ? target : UnknownWord());
  if (sign == "<<" || sign == "<<-") {
    Require(target.raw.find_first_of("$`\n(") == std::string::npos && !target.dynamic());
    pending_.push_back({target.text, target.raw == target.text, sign == "<<-",
                        of_input ? command.input : nullptr});
    return true;
  }
  // Bash expands the word after >& a second time if it is no number.
  static const RE2 descriptor(R"(\d+-?|-)");
  Require(!duplicates || target.raw.find_first_of("$`\\'\"") == std::string::npos);
  if (sign == "<<<" || (duplicates && RE2::FullMatch(target.text, descriptor))) return true;
  command.redirects.push_back({std::move(target), sign != "<" && sign != "<&"});
  return true;
}

void Scanner::ReadHereDocument(const HereDocument& document) {
  std::string body;
  while (true) {
    Require(!rest_.empty());
    std::string line;
    while (!rest_.empty() && !Eat("\n")) {
      line += Take();
      if (document.expands && At("\n") && EndsInContinuation(line)) {
        Require(!document.strips_tabs);
        line.pop_back();
        Take();
      }
    }
    if (document.strips_tabs) line.erase(0, line.find_first_not_of('\t'));
    if (line == document.delimiter) break;
    // Within a substitution, bash also ends it at a line such as "EOF)".
    Require(substitutions_ == 0 || !line.starts_with(document.delimiter) ||
            line.find(')') == std::string::npos);
    body += line + "\n";
  }
  Word text{body, "", false, {{.text = body, .quoted = true}}};
  if (document.expands) {
    // Its substitutions run with its command, which has been added already.
    const std::size_t first = script_.steps.size();
    text = {};
    Scanner(body, script_, depth_ + 1).ReadDoubleQuoted(text, false);
    if (script_.steps.size() > first) Group(Step::Kind::kFunction, first);
    for (Piece& piece : text.pieces) {
      if (piece.kind == Piece::Kind::kVariable && piece.text.starts_with('('))
        piece.kind = Piece::Kind::kOther;
    }
  }
  if (document.body) *document.body = std::move(text);
}

}  // namespace modrail::shell
