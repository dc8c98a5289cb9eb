#include "rules/shell/knowledge.hpp"

#include <algorithm>
#include <utility>

#include <re2/re2.h>

namespace modrail::shell {
namespace {

constexpr std::size_t kVariablesMax = 200;
constexpr std::size_t kChoicesMax = 1000;
constexpr std::size_t kDirectoriesMax = 32;

bool AreSame(const Value& left, const Value& right) {
  return std::ranges::equal(left, right, [](const Word& one, const Word& other) {
    return one.text == other.text && one.shape == other.shape && one.splits == other.splits;
  });
}

Choices Union(const Choices& left, const Choices& right) {
  constexpr std::size_t kMergedMax = 32;
  if (left == right) return left;
  if (left->size() + right->size() > kMergedMax) return nullptr;
  std::vector<Value> all = *left;
  for (const Value& value : *right) {
    if (std::ranges::none_of(all, [&](const Value& each) { return AreSame(each, value); }))
      all.push_back(value);
  }
  return std::make_shared<const std::vector<Value>>(std::move(all));
}

}  // namespace

void Knowledge::Set(const std::string& name, std::vector<Value> values) {
  static const RE2 set_by_bash(
      "_|REPLY|OPT(ARG|IND)|MAPFILE|BASH.*|(OLD)?PWD|S?RANDOM|SECONDS|LINENO|EPOCH.*|PIPESTATUS|"
      "FUNCNAME|DIRSTACK|GROUPS|HISTCMD|E?UID|PPID|SHELLOPTS|COMP.*");
  const std::string variable = name.substr(0, name.find('['));
  Forget(variable);
  // ${name:=word} assigns to one that is empty.
  const auto is_empty = [](const Value& value) { return value.empty() || value[0].text.empty(); };
  if (blind || values.empty() || values.size() > kChoicesMax || variables.size() >= kVariablesMax ||
      std::ranges::any_of(values, is_empty) || RE2::FullMatch(variable, set_by_bash))
    return;
  variables[name] = std::make_shared<const std::vector<Value>>(std::move(values));
}

void Knowledge::Forget(const std::string& name) {
  variables.erase(name);
  variables.erase(name + "[@]");
  if (name == "IFS" || name == "PWD") GoBlind();
  if (name == "CDPATH") AddDirectory(kLost);
}

void Knowledge::ForgetAll() {
  std::erase_if(variables, [](const auto& each) { return each.first != "HOME"; });
}

void Knowledge::GoBlind() {
  blind = true;
  ForgetAll();
}

void Knowledge::AddDirectory(std::string directory) {
  const bool fits = directories.size() < kDirectoriesMax || directories.contains(directory);
  directories.insert(fits ? std::move(directory) : kLost);
}

void Knowledge::Merge(const Knowledge& other) {
  for (auto& [name, choices] : variables) {
    const auto found = other.variables.find(name);
    choices = found == other.variables.end() ? nullptr : Union(choices, found->second);
  }
  std::erase_if(variables, [](const auto& each) { return each.second == nullptr; });
  for (const std::string& directory : other.directories) AddDirectory(directory);
  blind = blind || other.blind;
}

bool Knowledge::Widen(const Knowledge& end) {
  const bool forgot = std::erase_if(variables, [&](const auto& each) {
                        const auto found = end.variables.find(each.first);
                        return found == end.variables.end() || found->second != each.second;
                      }) > 0;
  const bool strayed =
      !std::ranges::includes(directories, end.directories) && directories.insert(kLost).second;
  for (const std::string& directory : end.directories) AddDirectory(directory);
  const bool went_blind = end.blind && !std::exchange(blind, true);
  return forgot || strayed || went_blind;
}

}  // namespace modrail::shell
