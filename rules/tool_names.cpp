#include "rules/tool_names.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::rules {
namespace {

std::string WithNameCharacters(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  return name;
}

}  // namespace

std::string WithDigest(const std::string& name, const std::string& of, std::size_t length_max) {
  return name.substr(0, length_max - 9) + "_" + ShortDigest({of}).substr(0, 8);
}

std::string ToolName(const std::string& server, const std::string& tool) {
  return WithNameCharacters(Concat("mcp__", server, "__", tool));
}

std::string FittedName(std::string name) {
  name = WithNameCharacters(std::move(name));
  return name.size() <= kFittedNameLengthMax ? name : WithDigest(name, name, kFittedNameLengthMax);
}

bool AreOneTool(std::string_view left, std::string_view right) {
  if (left.size() > right.size()) std::swap(left, right);
  return left.size() == kFittedNameLengthMax && left == FittedName(std::string(right));
}

}  // namespace modrail::rules
