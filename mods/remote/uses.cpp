#include "mods/remote/uses.hpp"

#include <absl/strings/str_split.h>

#include <deque>
#include <map>
#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/outline.hpp"
#include "platform/files.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::size_t kModSourceBytesMax = 8 * 1024 * 1024;  // Of all its files.

// A name that stands for the host, or for one of its nouns or methods.
struct HostName {
  const Outline* file = nullptr;
  Stretch scope;
  std::string_view name;
  std::vector<std::string_view> path;  // From the host.
  bool is_member = false;
  bool is_guess = false;  // Other things may have this name, so only the host's own nouns count.
  auto operator<=>(const HostName&) const = default;
};

bool Declares(const Token& token) {
  return token.Is("const") || token.Is("let") || token.Is("var");
}

// Where the value of the constant at `index` is written, if the file has only one of that name.
std::size_t PlaceOfValue(const Outline& at, std::size_t index) {
  if (at[index].kind != Token::Kind::kName || at[index + 1].Is(".")) return index;
  std::vector<std::size_t> places = at.Find(at[index].text, {0, at.size()});
  std::erase_if(places, [&](std::size_t each) { return !at[each - 1].Is("const"); });
  if (places.size() != 1 || !(at[places[0] + 1].Is("=") || at[places[0] + 1].Is("of")))
    return index;
  return places[0] + 2;
}

// The text at `index`, or those of the list there. None, if any is computed.
std::vector<std::string> TextsAt(const Outline& at, std::size_t index) {
  index = PlaceOfValue(at, index);
  std::vector<std::string> texts;
  const bool is_list = at[index].Is("[");
  if (is_list && at[at[index].partner + 1].Is(".")) return {};
  for (const Stretch item : is_list ? at.Items(index) : std::vector{Stretch{index, index + 1}}) {
    const std::size_t place = PlaceOfValue(at, item.begin);
    if (at[place].kind != Token::Kind::kText || at[place + 1].Is("+") || at[place + 1].Is("."))
      return {};
    texts.emplace_back(at[place].text);
  }
  return texts;
}

// With the brackets of `(value as Type)`.
Stretch WithCasts(const Outline& at, Stretch value) {
  static const RE2 keyword("await|return|void|typeof|yield|else|of|in");
  while (at[value.begin - 1].Is("(") && at[value.end].Is("as")) {
    const Token& open = at[value.begin - 1];
    const Token& before = at[value.begin - 2];
    const bool is_argument = before.kind == Token::Kind::kName && !open.starts_line &&
                             !RE2::FullMatch(std::string(before.text), keyword);
    if (is_argument || open.partner == Token::kNone) break;
    value = {value.begin - 1, open.partner + 1};
  }
  return value;
}

bool IsMemberAt(const Outline& at, std::size_t index) {
  if (at[index].Is(".")) return at[index + 1].kind == Token::Kind::kName;
  return at[index].Is("[") && at[index + 1].kind == Token::Kind::kText && at[index + 2].Is("]");
}

// A member of texts and lists, which shows that the name was not the host after all.
bool IsOfPlainValues(std::string_view member) {
  static const RE2 members(
      "length|trim|trimStart|trimEnd|split|slice|includes|startsWith|endsWith|indexOf|replaceAll|"
      "toLowerCase|toUpperCase|toString|toFixed|padStart|padEnd|join|map|filter|some|forEach|"
      "reduce");
  return RE2::FullMatch(std::string(member), members);
}

// In `const a = 1, b = () => ...` the outline takes the first name.
std::string_view LaterNameOf(const Outline& at, const ScriptFunction& function) {
  const std::size_t sign =
      function.whole.begin - (at[function.whole.begin - 1].Is("async") ? 2 : 1);
  return at[sign].Is("=") && at[sign - 2].Is(",") ? at[sign - 1].text : "";
}

// Whether it surely is one. A call in a condition's first branch looks much the same.
bool HasPlainHead(const Outline& at, const ScriptFunction& function) {
  const std::size_t begin = function.whole.begin;
  const Token& after = at[(at[begin].Is("(") ? at[begin].partner : begin) + 1];
  return after.Is("=>") || after.Is("{") || at[begin - 2].Is("def") || at[begin].Is("lambda");
}

// Those of the members `tool` and `tool_name` within the bracket at `open`, and their index.
std::pair<std::vector<std::string>, std::size_t> ToolsWithin(const Outline& at, std::size_t open) {
  for (const Stretch item : at.Items(open)) {
    const std::string_view key = at[item.begin].text;
    if (key == "tool" || key == "tool_name") return {TextsAt(at, item.begin + 2), item.begin};
  }
  return {};
}

class UseFinder {
 public:
  explicit UseFinder(const std::deque<Outline>& files) : files_(files) {
    for (const Outline& file : files) {
      for (const ScriptFunction& function : file.functions()) {
        const std::string_view later = LaterNameOf(file, function);
        functions_.emplace(later.empty() ? function.name : later, std::pair(&file, &function));
        if (!HasPlainHead(file, function)) continue;
        for (const Stretch parameter : function.parameters)
          parameter_ends_[&file[parameter.begin]] = function.whole.end;
      }
    }
  }

  std::vector<Use> Run() && {
    for (const Outline& file : files_) Seed(file);
    while (!waiting_.empty()) {
      const HostName host = std::move(waiting_.back());
      waiting_.pop_back();
      std::size_t hidden_until = 0;
      for (const std::size_t index : host.file->Find(host.name, host.scope)) {
        hidden_until = std::max(hidden_until, EndOfNamesake(host, index));
        if (index >= hidden_until) Follow(host, index);
      }
    }
    return {uses_.begin(), uses_.end()};
  }

 private:
  using Path = std::vector<std::string_view>;

  void Note(const Outline& at, std::size_t index, Use::Kind kind, std::vector<std::string> names) {
    if (!names.empty()) uses_.insert({at.file(), at[index].line, kind, std::move(names)});
  }

  // How far a parameter or a variable that is declared at `index` hides the host's name.
  std::size_t EndOfNamesake(const HostName& host, std::size_t index) const {
    const Outline& at = *host.file;
    if (host.is_member || (host.name == "$" && host.scope.begin == 0)) return 0;
    if (const auto found = parameter_ends_.find(&at[index]); found != parameter_ends_.end())
      return found->second;
    const Token& block = at[at[index].within];
    const bool is_own = host.scope.begin != 0 && Declares(at[index - 1]) && block.Is("{");
    return is_own && block.partner != Token::kNone ? block.partner : 0;
  }

  void Add(HostName host) {
    if (known_.insert(host).second) waiting_.push_back(std::move(host));
  }

  void AddMember(std::string_view name, const Path& path) {
    for (const Outline& file : files_) Add({&file, {0, file.size()}, name, path, true, true});
  }

  // At `index` there is a name, or a pattern such as `{fs, ui: {log}}`.
  void Bind(const Outline& at, std::size_t index, Stretch scope, const Path& path) {
    if (at[index].kind == Token::Kind::kName) return Add({&at, scope, at[index].text, path});
    if (!at[index].Is("{") || path.size() >= 2) return;
    for (const Stretch item : at.Items(index)) {
      if (at[item.begin].kind != Token::Kind::kName) continue;
      Path longer = path;
      longer.push_back(at[item.begin].text);
      Bind(at, item.begin + (at[item.begin + 1].Is(":") ? 2 : 0), scope, longer);
    }
  }

  void BindParameter(const Outline& at, const ScriptFunction& function, std::size_t place,
                     const Path& path = {}) {
    if (place >= function.parameters.size()) return;
    const Stretch parameter = function.parameters[place];
    Bind(at, parameter.begin, {parameter.end, function.whole.end}, path);
  }

  // `keyword` names the parameter in the place of `place`, if it is not empty.
  void Pass(std::string_view callee, std::size_t place, std::string_view keyword,
            const Path& path) {
    if (callee.empty()) return;
    const bool is_class = !functions_.contains(callee) && callee[0] >= 'A' && callee[0] <= 'Z';
    for (const std::string_view name : is_class ? Path{"constructor", "__init__"} : Path{callee}) {
      for (auto [each, end] = functions_.equal_range(name); each != end; ++each) {
        const auto& [file, function] = each->second;
        for (std::size_t i = 0; i < function->parameters.size(); ++i) {
          if (keyword.empty() ? i == place : (*file)[function->parameters[i].begin].Is(keyword))
            BindParameter(*file, *function, i, path);
        }
      }
    }
  }

  void Seed(const Outline& at) {
    const auto is_declared = [&](std::size_t index) {
      return at[index + 1].Is("=") && (Declares(at[index - 1]) || at[index - 1].Is(","));
    };
    const bool has_own_use = std::ranges::any_of(at.Find("$", {0, at.size()}), is_declared);
    Add({&at, {0, at.size()}, "$", {}, false, has_own_use});
    std::set<std::string_view> registrars{"on"};
    for (const ScriptFunction& function : at.functions()) {
      const std::vector<Stretch>& parameters = function.parameters;
      if (function.name == "register" && !parameters.empty())
        registrars.insert(at[parameters[0].begin].text);
      if (parameters.size() == 3 && at[parameters[2].begin].Is("next") &&
          !at[parameters[1].begin].Is("res"))
        BindParameter(at, function, 0);
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        const Token& type = at[parameters[i].end - 1];
        if (type.Is("Host") || type.Is("EngineInterface")) BindParameter(at, function, i);
      }
    }
    for (std::size_t index = 0; index < at.size(); ++index) {
      if (at[index].kind == Token::Kind::kName && at[index + 1].Is("(") && !at[index - 1].Is(".") &&
          (registrars.contains(at[index].text) || LooksLikeRegistration(at, index + 1)))
        ReadRegistration(at, index + 1);
    }
  }

  // A minifier renames `on`, but leaves the event's name, and the hook after it.
  bool LooksLikeRegistration(const Outline& at, std::size_t open) const {
    const Token& event = at[open + 1];
    const std::size_t dot = event.text.find('.');
    if (event.kind != Token::Kind::kText || dot == std::string_view::npos ||
        !at[open + 2].Is(",") || at[open].partner == Token::kNone ||
        !IsNounOfHost(event.text.substr(0, dot)))
      return false;
    const Stretch last = at.Items(open).back();
    if (last.end == last.begin + 1)
      return at[last.begin].kind == Token::Kind::kName && functions_.contains(at[last.begin].text);
    const auto hook =
        std::ranges::lower_bound(at.functions(), last.begin, {},
                                 [](const ScriptFunction& each) { return each.whole.begin; });
    return hook != at.functions().end() && at[hook->whole.begin].within == open &&
           !hook->parameters.empty();
  }

  void ReadRegistration(const Outline& at, std::size_t open) {
    const std::vector<Stretch> arguments = at.Items(open);
    if (arguments.empty()) return;
    for (std::string& event : TextsAt(at, arguments[0].begin))
      Note(at, arguments[0].begin, Use::Kind::kEvent, {std::move(event)});
    const bool decorates = at[open - 2].Is("@");
    const std::size_t matcher = arguments.size() > 1 ? arguments[1].begin : open;
    auto [tools, index] =
        at[matcher].Is("{") ? ToolsWithin(at, matcher) : std::pair(TextsAt(at, matcher), matcher);
    for (std::string& rule : tools) rule = rule.substr(0, rule.find('('));
    Note(at, index, Use::Kind::kMatchedTools, std::move(tools));
    const Stretch last = arguments.back();
    if (last.end == last.begin + 1 && at[last.begin].kind == Token::Kind::kName && !decorates)
      return Pass(at[last.begin].text, 0, "", {});
    const auto hook =
        std::ranges::lower_bound(at.functions(), decorates ? at[open].partner : open + 1, {},
                                 [](const ScriptFunction& each) { return each.whole.begin; });
    if (hook != at.functions().end() && (decorates || hook->whole.begin < last.end))
      BindParameter(at, *hook, 0);
  }

  void Follow(const HostName& host, std::size_t index) {
    const Outline& at = *host.file;
    if (host.name != "$" && at[index - 1].Is(".") != host.is_member) return;
    Path path = host.path;
    Stretch value{index, index + 1};
    while (at[value.begin - 1].Is(".")) value.begin -= 2;
    for (value = WithCasts(at, value); path.size() < 2 && IsMemberAt(at, value.end);
         value = WithCasts(at, value)) {
      path.push_back(at[value.end + 1].text);
      value.end += at[value.end].Is(".") ? 2 : 3;
    }
    if (!path.empty() && (path[0] == "plugin" || IsOfPlainValues(path.back()) ||
                          (host.is_guess && !IsNounOfHost(path[0]))))
      return;
    if (path.size() == 2) return NoteCall(at, index, value.end, Concat(path[0], ".", path[1]));
    const Token& after = at[value.end];
    if (after.Is("[") && !host.is_guess) Note(at, index, Use::Kind::kComputedCall, {""});
    if (!after.Is("(") && !after.Is("[") && !after.Is(".")) Spread(at, value, path);
  }

  void NoteCall(const Outline& at, std::size_t index, std::size_t after,
                const std::string& method) {
    Note(at, index, Use::Kind::kCall, {method});
    if (method == "env.set" && at[after].Is("(")) {
      for (std::string& name : TextsAt(at, after + 1))
        Note(at, index, Use::Kind::kSetVariable, {std::move(name)});
    }
    if ((method != "tool.call" && method != "tool.check") || !at[after].Is("(")) return;
    auto [tools, place] = ToolsWithin(at, at[after + 1].Is("{") ? after + 1 : after);
    Note(at, place, Use::Kind::kCalledTool, std::move(tools));
  }

  // Finds the name that `value` gets by an assignment, as a member or as an argument.
  void Spread(const Outline& at, Stretch value, const Path& path) {
    const std::size_t open = at[value.begin].within;
    const std::size_t target = value.begin - 2;
    const Token& before = at[value.begin - 1];
    const bool is_item = before.Is(",") || value.begin - 1 == open;
    if (at[open].Is("(") && (is_item || before.Is("="))) {
      const std::vector<Stretch> items = at.Items(open);
      const auto place = std::ranges::find(items, value.begin, &Stretch::begin) - items.begin();
      if (at[open - 1].kind == Token::Kind::kName)
        Pass(at[open - 1].text, place, is_item ? "" : at[target].text, path);
    } else if (before.Is("=") && at[target - 1].Is(".")) {
      AddMember(at[target].text, path);
    } else if (before.Is("=")) {
      const bool has_type = at[target - 1].Is(":") && !at[target].starts_line;
      const std::size_t name = has_type ? target - 2 : target;
      const std::size_t pattern = at[name].Is("}") ? at[name].partner : name;
      Stretch scope = at.ScopeAt(pattern);
      if (scope.begin != 0) scope.begin = value.end;
      Bind(at, pattern, scope, path);
    } else if (at[open].Is("{") && (before.Is(":") || is_item)) {
      AddMember(at[is_item ? value.begin : target].text, path);
    }
  }

  const std::deque<Outline>& files_;
  std::multimap<std::string_view, std::pair<const Outline*, const ScriptFunction*>> functions_;
  std::map<const Token*, std::size_t> parameter_ends_;  // That of each one's function.
  std::set<HostName> known_;
  std::vector<HostName> waiting_;
  std::set<Use> uses_;
};

Result<void> ReadWithImports(const std::filesystem::path& file, std::deque<Outline>& files) {
  std::set<std::filesystem::path> seen;
  std::size_t bytes_left = kModSourceBytesMax;
  for (std::vector waiting{file}; !waiting.empty();) {
    const std::filesystem::path next = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(RealPath(next)).second) continue;
    BOOST_OUTCOME_TRY(std::string source, ReadFile(next, bytes_left, {}));
    bytes_left -= source.size();
    const Outline& outline = files.emplace_back(next, std::move(source));
    std::ranges::move(outline.Imports(file.parent_path()), std::back_inserter(waiting));
  }
  return Ok();
}

}  // namespace

Result<std::vector<Use>> FindUses(const std::filesystem::path& file) {
  std::deque<Outline> files;
  BOOST_OUTCOME_TRY(ReadWithImports(file, files));
  return UseFinder(files).Run();
}

Result<std::set<std::string>> FindOwnWords(const std::filesystem::path& file) {
  std::deque<Outline> files;
  BOOST_OUTCOME_TRY(ReadWithImports(file, files));
  std::set<std::string> words;
  for (const Outline& at : files) {
    for (std::size_t index = 0; index < at.size(); ++index) {
      if (at[index - 1].Is(".") && !at[index + 1].Is("=")) continue;
      for (const auto word : absl::StrSplit(std::string(at[index].text), '.')) words.emplace(word);
    }
  }
  return words;
}

}  // namespace modrail::mods::remote
