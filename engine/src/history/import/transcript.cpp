#include "engine/src/history/import/transcript.hpp"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <cmath>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"

namespace modrail::engine {

std::string ImportedSessionId(const std::string& id) {
  return !id.empty() && ChooseSessionId(id) ? id : "imported-" + ShortDigest({id});
}

AgentIdentity ImportedAgent(const std::string& parent_id, const std::string& root_id) {
  return {"general-purpose", parent_id, root_id, kByTranscript};
}

// Providers give a long run of letters and digits, and programs a UUID. A local model's server may
// only count, and a time is the same for two agents that work together.
bool IsUniqueId(std::string_view id) {
  constexpr std::size_t kUuidLength = 36;
  constexpr std::size_t kRandomLengthMin = 12;
  if (id.size() >= kUuidLength && std::ranges::count(Tail(id, kUuidLength), '-') == 4) return true;
  const std::string_view last = id.substr(id.find_last_of("_-") + 1);
  return last.size() >= kRandomLengthMin && std::ranges::any_of(last, absl::ascii_isalpha);
}

std::string UniqueId(const std::string& id, std::string_view scope) {
  return IsUniqueId(id) ? id : Concat(id, id.empty() ? "" : "-", ShortDigest({scope, id}));
}

std::optional<std::int64_t> TimestampOf(const Json& line) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, StringMember(line, "timestamp"), &time, nullptr))
    return std::nullopt;
  return std::clamp<std::int64_t>(absl::ToUnixMillis(time), 0, std::int64_t{1} << 46);
}

std::int64_t TokenCount(const Json& counts, std::string_view name) {
  constexpr double kTokensMax = 1e9;
  const Json& number = Member(counts, name);
  return number.is_number() ? std::llround(std::clamp<double>(number, 0, kTokensMax)) : 0;
}

std::string TextOfParts(const Json& content) {
  if (content.is_string()) return content;
  if (content.is_object()) return StringMember(content, "text");
  std::string text;
  for (const Json& part : content) {
    if (Member(part, "text").is_string() && Member(part, "thought") != true)
      text += (text.empty() ? "" : "\n") + StringMember(part, "text");
  }
  return text;
}

std::string PathFrom(const std::string& folder, const std::string& path) {
  if (folder.empty()) return path;
  std::string whole = (std::filesystem::path(folder) / path).lexically_normal();
  if (whole.size() > 1 && whole.back() == '/') whole.pop_back();
  return whole;
}

bool BeginsWithAny(std::string_view text, std::initializer_list<std::string_view> beginnings) {
  return std::ranges::any_of(beginnings,
                             [&](std::string_view each) { return text.starts_with(each); });
}

bool HoldsAny(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view each) { return text.find(each) != std::string_view::npos; });
}

}  // namespace modrail::engine
