#include "rules/shell/output.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::shell {
namespace {

constexpr int kCountedMax = 1000;

bool IsConstant(const Word& word) { return !word.pattern && !word.dynamic() && word.shape; }

std::string LineOfWords(Words words) {
  return absl::StrJoin(words, " ",
                       [](std::string* line, const Word& word) { *line += AsValue(word).text; });
}

std::optional<Value> Echoed(Words arguments) {
  // The shells differ in what they make of options and backslashes.
  if (arguments.empty() || arguments[0].text.starts_with('-') ||
      LineOfWords(arguments).find('\\') != std::string::npos)
    return std::nullopt;
  if (!std::ranges::all_of(arguments, IsConstant)) return std::nullopt;
  return Value{Literal(LineOfWords(arguments))};
}

std::optional<Value> PartOfPath(const std::string& program, Words arguments) {
  if (arguments.empty() || arguments.size() > (program == "basename" ? 2 : 1)) return std::nullopt;
  std::optional<Word> part = AsValue(arguments[0]);
  const std::size_t slash = part->text.rfind('/');
  if (part->text.starts_with('-') || slash + 1 == part->text.size() || slash == 0 ||
      part->text.find("//") != std::string::npos)
    return std::nullopt;
  if (program == "dirname") {
    if (!IsConstant(*part)) return std::nullopt;
    return Value{Literal(slash == std::string::npos ? "." : part->text.substr(0, slash))};
  }
  if (slash != std::string::npos) part = Trimmed(*part, "##*/");
  if (part && arguments.size() == 2) {
    const Word& ending = arguments[1];
    if (!IsConstant(ending) || ending.text == part->text || ending.text.starts_with('-'))
      return std::nullopt;
    part = Trimmed(*part, "%%" + *ending.shape);
  }
  return part ? std::optional(Value{*part}) : std::nullopt;
}

std::optional<Value> Counted(const std::string& arguments) {
  static const RE2 bounds(R"((?:(\d{1,8}) )?(\d{1,8}))");
  std::string first;
  int last = 0;
  if (!RE2::FullMatch(arguments, bounds, &first, &last)) return std::nullopt;
  const int from = first.empty() ? 1 : std::stoi(first);
  if (last < from || last - from > kCountedMax) return std::nullopt;
  std::string lines = std::to_string(from);
  for (int each = from + 1; each <= last; ++each) lines += Concat("\n", each);
  return Value{Literal(std::move(lines))};
}

// Globs of which each name that a `find` expression selects fits one. Nothing if it may print
// anything but those paths.
std::optional<std::vector<std::string>> NamesSelected(Words expression) {
  static const RE2 valued(
      "-(i?name|i?path|i?regex|type|m(ax|in)depth|size|[acm](time|min)|newer|perm)");
  static const RE2 plain(R"([()!]|-(not|a|and|o|or|empty|prune|print0?))");
  std::vector<std::string> names{"*"};
  bool narrows = true;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    const std::string& text = expression[i].text;
    const bool negated =
        i > 0 && (expression[i - 1].text == "!" || expression[i - 1].text == "-not");
    if (text == "-o" || text == "-or") names.emplace_back("*");
    if ((text == "(" && negated) || (text.starts_with("-print") && i + 1 < expression.size()))
      narrows = false;
    if (RE2::FullMatch(text, plain)) continue;
    if (!RE2::FullMatch(text, valued) || ++i == expression.size()) return std::nullopt;
    if (text == "-name" && !negated && IsConstant(expression[i])) names.back() = expression[i].text;
  }
  return narrows ? names : std::vector<std::string>{"*"};
}

Word AtAnyDepth(const std::string& start, const std::string& name) {
  std::string shape = Concat(start, "/", kAnyDepth, "/", name);
  return {.text = Spelling(shape), .pattern = true, .shape = shape};
}

std::optional<Value> Found(Words arguments) {
  const auto expression = std::ranges::find_if(
      arguments, [](const Word& word) { return word.text.find_first_of("-(!") == 0; });
  const auto names = NamesSelected({expression, arguments.end()});
  if (!names || std::ranges::any_of(arguments, &Word::dynamic)) return std::nullopt;
  Value starts(arguments.begin(), expression);
  if (starts.empty()) starts.push_back(Literal("."));
  if (std::cmp_greater(starts.size() * names->size(), kCountedMax)) return std::nullopt;
  Value paths;
  for (const Word& start : starts) {
    if (!start.shape) return std::nullopt;
    for (const std::string& name : *names) paths.push_back(AtAnyDepth(*start.shape, name));
  }
  return paths;
}

// What `git ls-files` prints. Git's `*` crosses folders, so only an ending narrows the names.
std::optional<Value> Tracked(Words arguments) {
  static const RE2 plain("-[zcmo]+|--(cached|modified|others|exclude-standard)?");
  static const RE2 by_ending(R"(\*[\w.-]+)");
  Value paths;
  for (const Word& word : arguments) {
    if (RE2::FullMatch(word.text, plain)) continue;
    if (word.dynamic() || word.text.find_first_of("-:/~") == 0 ||
        word.text.find("..") != std::string::npos)
      return std::nullopt;
    paths.push_back(AtAnyDepth(".", RE2::FullMatch(word.text, by_ending) ? word.text : "*"));
  }
  return paths.empty() ? Value{AtAnyDepth(".", "*")} : paths;
}

// What `ls` prints for the current directory, or for one pattern with an ending.
std::optional<Value> Listed(Words arguments) {
  static const RE2 by_ending(R"([\w./-]*\*\.\w+)");
  if (arguments.empty()) return Value{{.text = "*", .pattern = true, .shape = "*"}};
  const Word& word = arguments[0];
  if (arguments.size() > 1 || word.text.starts_with('-') || !RE2::FullMatch(word.text, by_ending))
    return std::nullopt;
  return Value{word};
}

// Whether the command prints nothing but whole lines of its input.
bool OnlySelectsLines(Words words) {
  static const RE2 selects(R"((sort|uniq)( -[urn]+)*|(head|tail)( -\d+| -n ?\d+)?)");
  static const RE2 grep_flag("-[viEFwx]+");
  if (!std::ranges::all_of(words, IsConstant)) return false;
  if (words[0].text != "grep") return RE2::FullMatch(LineOfWords(words), selects);
  return words.size() > 1 && !words.back().text.starts_with('-') &&
         std::all_of(words.begin() + 1, words.end() - 1,
                     [](const Word& word) { return RE2::FullMatch(word.text, grep_flag); });
}

Value WithoutLastLineEnds(Value value) {
  for (Word& word = value.back(); word.text.ends_with('\n'); word.text.pop_back()) {
    if (word.shape) word.shape->pop_back();
  }
  return value;
}

}  // namespace

std::optional<Value> OutputOf(Words words, const Value* input) {
  static const RE2 stamp(R"((-u )?\+%[YymdHMSFTs]([-_:TZ]|%[YymdHMSFTsN])*)");
  if (words.empty()) return std::nullopt;
  const std::string& program = words[0].text;
  const Words arguments = words.subspan(1);
  if (program == "echo") return Echoed(arguments);
  if (program == "basename" || program == "dirname") return PartOfPath(program, arguments);
  if (program == "find") return Found(arguments);
  if (program == "ls") return Listed(arguments);
  if (program == "git" && !arguments.empty() && arguments[0].text == "ls-files")
    return Tracked(arguments.subspan(1));
  if (program == "seq") return Counted(LineOfWords(arguments));
  if (program == "date" && RE2::FullMatch(LineOfWords(arguments), stamp))
    return Value{Bounded("[0-9]*")};
  if (program == "mktemp" && (arguments.empty() || LineOfWords(arguments) == "-d"))
    return Value{Bounded("/tmp/tmp.XXXXXXXXXX")};
  if (input == nullptr) return std::nullopt;
  if (program == "cat" && arguments.empty()) return WithoutLastLineEnds(*input);
  if (IsDeep(input->front()) && OnlySelectsLines(words)) return *input;
  return std::nullopt;
}

}  // namespace modrail::shell
