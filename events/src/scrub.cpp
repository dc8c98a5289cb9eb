#include "events/src/scrub.hpp"

#include <absl/strings/str_replace.h>

#include <cmath>

#include "modrail/base/text.hpp"
#include "modrail/events/message.hpp"

namespace modrail {
namespace {

bool ScrubText(std::string& text, std::span<const std::string> secrets) {
  bool changed = false;
  for (const std::string& secret : secrets) {
    if (text.find(secret) == std::string::npos) continue;
    absl::StrReplaceAll({{secret, kSecretMask}}, &text);
    changed = true;
  }
  if (IsAscii(text)) return changed;
  std::string valid = ValidUtf8(text);
  if (valid == text) return changed;
  text = std::move(valid);
  return true;
}

bool ScrubKeys(Json::object_t& object, std::span<const std::string> secrets) {
  Json::object_t renamed;
  for (auto item = object.begin(); item != object.end();) {
    std::string key = item->first;
    if (ScrubText(key, secrets)) {
      renamed.emplace(std::move(key), std::move(item->second));
      item = object.erase(item);
    } else {
      ++item;
    }
  }
  const bool changed = !renamed.empty();
  object.merge(renamed);
  return changed;
}

}  // namespace

bool Scrub(Json& value, std::span<const std::string> secrets, int depth_left) {
  if (value.is_string()) return ScrubText(value.get_ref<std::string&>(), secrets);
  if (value.is_binary() || value.is_discarded() ||
      (value.is_number_float() && !std::isfinite(value.get<double>()))) {
    value = nullptr;
    return true;
  }
  if (!value.is_structured()) return false;
  if (depth_left == 0) {
    value = "[nested too deeply to store]";
    return true;
  }
  bool changed = value.is_object() && ScrubKeys(value.get_ref<Json::object_t&>(), secrets);
  for (Json& element : value) changed = Scrub(element, secrets, depth_left - 1) || changed;
  return changed;
}

}  // namespace modrail
