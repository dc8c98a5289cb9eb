#include "modrail/engine/key.hpp"

#include <absl/strings/ascii.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail {

std::string Key::OfOpening(std::int64_t opening) { return Concat("open", opening); }
std::string Key::OfClosing(std::int64_t opening) { return Concat("close", opening); }
std::string Key::OfRun(std::int64_t run) { return Concat("r", run); }
std::string Key::OfEnding(std::int64_t run, std::int64_t step) {
  return Concat("end", run, "-", step);
}
std::string Key::OfStoreWarning(std::int64_t seq) { return Concat("store", seq); }

std::string Key::OfStation(std::int64_t run, std::string_view name, std::int64_t step,
                           int detours) {
  return Concat("r", run, "/", name, step, detours == 0 ? "" : Concat("+", detours));
}

std::string Key::OfCall(std::int64_t run, std::int64_t step, int detours, std::size_t index) {
  return Concat(OfStation(run, "call", step, detours), ".", index + 1);
}

std::string Key::OfSteering(std::int64_t run, std::int64_t inbox_id) {
  return OfStation(run, "steer", inbox_id);
}

std::string Key::OfTimer(std::int64_t opening, Key setter) {
  return "timer" + ShortDigest({Concat(opening), setter.text_});
}

std::string Key::OfOutside(std::int64_t opening, std::int64_t number, bool sealed) {
  return Concat("outside", opening, sealed ? "/sealed" : "/", number);
}

std::string Key::OfSubagent(std::string_view agent_id, Key place, std::string_view digest) {
  return "agent" + ShortDigest({agent_id, place.text_, digest});
}

Key::Kind Key::kind() const {
  if (text_.starts_with('r') && text_.find_first_of("0123456789") == 1) return Kind::kRun;
  if (text_.starts_with("end")) return Kind::kEnding;
  if (text_.starts_with("close")) return Kind::kClosing;
  if (text_.starts_with("timer")) return Kind::kTimer;
  if (text_.starts_with("agent")) return Kind::kSubagent;
  return text_.starts_with("store") ? Kind::kStore : Kind::kOther;
}

std::optional<Key::Handler> Key::handler() const {
  const std::size_t hash = text_.rfind('#');
  if (hash == std::string_view::npos) return std::nullopt;
  const std::size_t start = text_.rfind('/', hash) + 1;
  const std::size_t colon = text_.find(':', start);
  return Handler{text_.substr(start, colon - start), text_.substr(colon + 1, hash - colon - 1)};
}

bool Key::IsAtOrBeneath(Key place) const {
  const std::size_t size = place.text_.size();
  return text_.starts_with(place.text_) &&
         (text_.size() == size || text_[size] == '/' || text_[size] == '.');
}

bool Key::is_within_tool() const {
  constexpr std::string_view kTool = "/tool.";
  for (std::size_t at = 0; (at = text_.find(kTool, at)) != std::string_view::npos;) {
    const std::string_view rest = text_.substr(at += kTool.size());
    if (rest.starts_with("output:") || (!rest.empty() && absl::ascii_isdigit(rest[0]))) return true;
  }
  return false;
}

std::string IdempotencyKeyOf(const std::string& session_id, std::int64_t created_ms,
                             std::string_view key) {
  return Sha256({Concat(session_id, "/", created_ms, "/", key)}).substr(0, 32);
}

}  // namespace modrail
