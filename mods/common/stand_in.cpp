#include "mods/common/stand_in.hpp"

#include <absl/strings/ascii.h>

namespace modrail::mods {
namespace {

bool ContinuesName(char letter) {
  return absl::ascii_isalnum(letter) || !absl::ascii_isascii(letter) || letter == '.' ||
         letter == '-' || letter == '_';
}

void MovePaths(Json& value, const std::string& from, const std::string& to) {
  if (value.is_structured()) {
    for (Json& each : value) MovePaths(each, from, to);
  }
  if (!value.is_string()) return;
  auto& text = value.get_ref<std::string&>();
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos;) {
    const bool is_whole =
        (at == 0 || !ContinuesName(text[at - 1])) && !ContinuesName(text[at + from.size()]);
    if (is_whole) text.replace(at, from.size(), to);
    at += is_whole ? to.size() : from.size();
  }
}

}  // namespace

Json InStandIn(const StandIn& stand_in, Json value) {
  if (!stand_in.copy.empty()) MovePaths(value, stand_in.project, stand_in.copy);
  return value;
}

Json OutOfStandIn(const StandIn& stand_in, Json value) {
  if (!stand_in.copy.empty()) MovePaths(value, stand_in.copy, stand_in.project);
  return value;
}

}  // namespace modrail::mods
