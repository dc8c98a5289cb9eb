#include "mods/remote/uses.hpp"

#include <deque>
#include <set>

#include "modrail/base/text.hpp"
#include "mods/remote/outline.hpp"
#include "mods/remote/selection.hpp"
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
  auto operator<=>(const HostName&) const = default;
};

// The text at `index`, or those of the list there.
std::vector<std::string> TextsAt(const Outline& at, std::size_t index) {
  std::vector<std::string> texts;
  const bool is_list = at[index].Is("[");
  for (const Stretch item : is_list ? at.Items(index) : std::vector{Stretch{index, index + 1}}) {
    if (at[item.begin].kind == Token::Kind::kText) texts.emplace_back(at[item.begin].text);
  }
  return texts;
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
      for (const ScriptFunction& function : file.functions())
        functions_.emplace(function.name, std::pair(&file, &function));
    }
  }

  std::vector<Use> Run() && {
    for (const Outline& file : files_) Seed(file);
    while (!waiting_.empty()) {
      const HostName host = std::move(waiting_.back());
      waiting_.pop_back();
      for (const std::size_t index : host.file->Find(host.name, host.scope)) Follow(host, index);
    }
    return {uses_.begin(), uses_.end()};
  }

 private:
  using Path = std::vector<std::string_view>;

  void Note(const Outline& at, std::size_t index, Use::Kind kind, std::vector<std::string> names) {
    if (!names.empty()) uses_.insert({at.file(), at[index].line, kind, std::move(names)});
  }

  void Add(HostName host) {
    if (known_.insert(host).second) waiting_.push_back(std::move(host));
  }

  void AddMember(std::string_view name, const Path& path) {
    for (const Outline& file : files_) Add({&file, {0, file.size()}, name, path, true});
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
    Add({&at, {0, at.size()}, "$"});
    std::set<std::string_view> registrars{"on"};
    for (const ScriptFunction& function : at.functions()) {
      const std::vector<Stretch>& parameters = function.parameters;
      if (function.name == "register" && !parameters.empty())
        registrars.insert(at[parameters[0].begin].text);
      if (parameters.size() == 3 && at[parameters[2].begin].Is("next"))
        BindParameter(at, function, 0);
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        const Token& type = at[parameters[i].end - 1];
        if (type.Is("Host") || type.Is("EngineInterface")) BindParameter(at, function, i);
      }
    }
    for (const std::string_view name : registrars) {
      for (const std::size_t index : at.Find(name, {0, at.size()})) {
        if (at[index + 1].Is("(") && !at[index - 1].Is(".")) ReadRegistration(at, index + 1);
      }
    }
  }

  void ReadRegistration(const Outline& at, std::size_t open) {
    const std::vector<Stretch> arguments = at.Items(open);
    if (arguments.empty()) return;
    Note(at, arguments[0].begin, Use::Kind::kEvent, TextsAt(at, arguments[0].begin));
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
    std::size_t after = index + 1;
    while (path.size() < 2 &&
           (at[after].Is(".") || (at[after].Is("[") && at[after + 1].kind == Token::Kind::kText))) {
      if (at[after + 1].kind == Token::Kind::kSign) return;
      path.push_back(at[after + 1].text);
      after += at[after].Is(".") ? 2 : 3;
    }
    // Other objects may have a member of the same name.
    if (!path.empty() && (path[0] == "plugin" || (host.is_member && !IsNounOfHost(path[0]))))
      return;
    if (path.size() == 2) return NoteCall(at, index, after, Concat(path[0], ".", path[1]));
    while (at[index - 1].Is(".")) index -= 2;
    if (!at[after].Is("(") && !at[after].Is("[")) Spread(at, {index, after}, path);
  }

  void NoteCall(const Outline& at, std::size_t index, std::size_t after,
                const std::string& method) {
    Note(at, index, Use::Kind::kCall, {method});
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
  std::set<HostName> known_;
  std::vector<HostName> waiting_;
  std::set<Use> uses_;
};

}  // namespace

Result<std::vector<Use>> FindUses(const std::filesystem::path& file) {
  std::deque<Outline> files;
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
  return UseFinder(files).Run();
}

}  // namespace modrail::mods::remote
