#include "mods/remote/outline.hpp"

#include <algorithm>
#include <array>

#include "modrail/base/text.hpp"

namespace modrail::mods::remote {
namespace {

namespace fs = std::filesystem;

bool IsAnyOf(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

// As the compiler would find it. Empty if there is none.
fs::path ScriptAt(const fs::path& path) {
  static constexpr std::array kEndings{".ts", ".tsx", ".mts", ".cts",
                                       ".js", ".jsx", ".mjs", ".cjs"};
  const bool has_ending = std::ranges::count(kEndings, path.extension()) != 0;
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return has_ending ? path : fs::path();
  for (const fs::path& stem :
       {has_ending ? fs::path(path).replace_extension() : path, path / "index"}) {
    for (const char* ending : kEndings) {
      if (fs::is_regular_file(stem.native() + ending, ignored)) return stem.native() + ending;
    }
  }
  return {};
}

// `module` is a name such as "a.b" or "..a".
fs::path PythonModuleAt(const fs::path& importer, const fs::path& top, std::string module) {
  const std::size_t dots = std::min(module.find_first_not_of('.'), module.size());
  fs::path folder = dots == 0 ? top : importer;
  for (std::size_t i = 0; i < dots; ++i) folder = folder.parent_path();
  std::ranges::replace(module, '.', '/');
  const fs::path stem = folder / module.substr(dots);
  for (fs::path each : {fs::path(stem.native() + ".py"), stem / "__init__.py"}) {
    if (std::error_code ignored; fs::is_regular_file(each, ignored)) return each;
  }
  return {};
}

}  // namespace

Outline::Outline(fs::path file, std::string source)
    : file_(std::move(file)),
      source_(std::move(source)),
      is_python_(file_.extension() == ".py"),
      tokens_(Tokenize(WithoutBom(source_), is_python_)) {
  for (std::size_t index = 0; index < size(); ++index) {
    if (tokens_[index].kind == Token::Kind::kName) names_[tokens_[index].text].push_back(index);
    AddFunctionAt(index);
  }
}

const Token& Outline::operator[](std::size_t index) const {
  static const Token nothing;
  return index < size() ? tokens_[index] : nothing;
}

std::vector<std::size_t> Outline::Find(std::string_view name, Stretch within) const {
  const auto found = names_.find(name);
  if (found == names_.end()) return {};
  return {std::ranges::lower_bound(found->second, within.begin),
          std::ranges::lower_bound(found->second, std::max(within.begin, within.end))};
}

std::vector<Stretch> Outline::Items(std::size_t open) const {
  const std::size_t close = (*this)[open].partner;
  return close == Token::kNone ? std::vector<Stretch>() : Split({open + 1, close});
}

std::vector<Stretch> Outline::Split(Stretch list) const {
  std::vector<Stretch> items;
  for (std::size_t at = list.begin; at < list.end; ++at) {
    const std::size_t begin = at;
    for (; at < list.end && !tokens_[at].Is(","); ++at) {
      if (tokens_[at].partner != Token::kNone) at = std::max(at, tokens_[at].partner);
    }
    items.push_back({begin, at});
  }
  return items;
}

Stretch Outline::ScopeAt(std::size_t index) const {
  auto function = std::ranges::upper_bound(
      functions_, index, {}, [](const ScriptFunction& each) { return each.whole.begin; });
  const bool is_declared = is_python_ || IsAnyOf((*this)[index - 1], {"const", "let", "var"});
  while (is_declared && function != functions_.begin()) {
    if (index < (--function)->whole.end) return {index, function->whole.end};
  }
  return {0, size()};
}

// In both languages a body is over at a line that is indented no further than its head.
std::size_t Outline::EndOfBody(std::size_t head, std::size_t last_of_head) const {
  const std::size_t end = std::min((*this)[tokens_[head].within].partner, size());
  for (std::size_t at = last_of_head + 1; at < end; ++at) {
    const Token& token = tokens_[at];
    if (token.Is(";") && !is_python_) return at;
    if (token.starts_line && token.indent <= tokens_[head].indent && !token.Is("{")) return at;
    if (token.partner != Token::kNone) at = std::max(at, token.partner);
    const bool is_block = token.Is("{") && IsAnyOf((*this)[tokens_[at].partner - 1], {"=>", ")"});
    if (is_block && !is_python_) return at;
  }
  return end;
}

std::string_view Outline::NameBefore(std::size_t parameters) const {
  constexpr std::size_t kTokensOfTypeMax = 40;
  const Outline& at = *this;
  const auto back_to = [&](std::size_t from, std::initializer_list<std::string_view> words) {
    for (std::size_t count = 0; count < kTokensOfTypeMax; ++count) {
      if (IsAnyOf(at[from - count], words)) return from - count;
      if (at[from - count].starts_line) break;
    }
    return from;
  };
  std::size_t index = parameters - 1;
  if (at[index].Is(">")) index = back_to(index, {"<"}) - 1;
  while (IsAnyOf(at[index], {"async", "function", "*"})) --index;
  if (IsAnyOf(at[index], {"=", ":"})) {
    const std::size_t keyword = at[index].Is("=") ? back_to(index, {"const", "let", "var"}) : index;
    index = keyword == index ? index - 1 : keyword + 1;
  }
  return at[index].kind == Token::Kind::kName ? at[index].text : "";
}

void Outline::AddFunctionAt(std::size_t index) {
  const Outline& at = *this;
  const std::size_t close = at[index].partner;
  const bool is_list = at[index].Is("(") && close != Token::kNone;
  const bool is_head =
      is_python_ ? at[index - 2].Is("def")
                 : IsAnyOf(at[close + 1], {"=>", "{", ":"}) &&
                       !IsAnyOf(at[index - 1], {"if", "for", "while", "switch", "catch", "await"});
  if (is_list && is_head) {
    std::vector<Stretch> parameters = Items(index);
    if (!parameters.empty() && IsAnyOf(at[parameters[0].begin], {"self", "cls", "this"}))
      parameters.erase(parameters.begin());
    functions_.push_back(
        {NameBefore(index), std::move(parameters), {index, EndOfBody(index, close)}});
  } else if (at[index].kind == Token::Kind::kName && at[index + 1].Is("=>") &&
             !at[index - 1].Is(":")) {
    functions_.push_back(
        {NameBefore(index), {{index, index + 1}}, {index, EndOfBody(index, index)}});
  } else if (is_python_ && at[index].Is("lambda")) {
    std::size_t colon = index;
    while (colon < size() && !at[colon].Is(":")) ++colon;
    functions_.push_back(
        {NameBefore(index), Split({index + 1, colon}), {index, EndOfBody(index, colon)}});
  }
}

// For `from a import b, c`, these are "a", "a.b" and "a.c".
std::vector<std::string> Outline::ModulesImportedAt(std::size_t index) const {
  const Outline& at = *this;
  const auto dotted_name = [&] {
    std::string name;
    for (++index; at[index].text.starts_with('.') ||
                  (at[index].kind == Token::Kind::kName && !at[index].Is("import") &&
                   (name.empty() || name.ends_with('.')));
         ++index)
      name += at[index].text;
    return name;
  };
  std::vector<std::string> modules;
  std::string package;
  if (at[index].Is("from")) {
    package = modules.emplace_back(dotted_name());
    if (!package.ends_with('.')) package += '.';
    if (at[index + 1].Is("(")) ++index;
  }
  for (bool has_more = true; has_more; has_more = at[index].Is(",")) {
    modules.push_back(package + dotted_name());
    if (at[index].Is("as")) index += 2;
  }
  return modules;
}

std::vector<fs::path> Outline::Imports(const fs::path& top) const {
  const Outline& at = *this;
  std::vector<fs::path> files;
  for (std::size_t index = 0; index < size(); ++index) {
    if (!IsAnyOf(at[index], {"from", "import", "require"})) continue;
    const Token& path = at[at[index + 1].Is("(") ? index + 2 : index + 1];
    if (!is_python_ && path.kind == Token::Kind::kText && path.text.starts_with('.'))
      files.push_back(ScriptAt((file_.parent_path() / path.text).lexically_normal()));
    if (!is_python_ || !at[index].starts_line) continue;
    for (std::string& module : ModulesImportedAt(index))
      files.push_back(PythonModuleAt(file_, top, std::move(module)));
  }
  std::erase(files, fs::path());
  return files;
}

}  // namespace modrail::mods::remote
