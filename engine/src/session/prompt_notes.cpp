#include "engine/src/session/prompt_notes.hpp"

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

std::int64_t VersionOfState(const SessionState& state, const std::string& mod,
                            const std::string& key) {
  const auto own = state.mod_state.find(mod);
  if (own == state.mod_state.end()) return 0;
  const auto found = own->second.find(key);
  return found == own->second.end() ? 0 : found->second.version;
}

}  // namespace

std::string InvalidationKey(std::string_view event) { return Concat("invalidated:", event); }

std::int64_t InvalidationsOf(const SessionState& state, std::string_view event) {
  return VersionOfState(state, std::string(kernel::kEngine), InvalidationKey(event));
}

void PromptNotes::NoteRead(std::string_view key, const StateGet& read) {
  if (key.find("/prompt.compose:") != std::string_view::npos ||
      key.find("/prompt.section:") != std::string_view::npos)
    watched.emplace(read.mod, ValidUtf8(read.key));
}

std::int64_t PromptNotes::VersionOfInputs(const SessionState& state) const {
  std::int64_t version = InvalidationsOf(state, PromptCompose::kName) +
                         InvalidationsOf(state, PromptSectionText::kName);
  for (const auto& [mod, key] : watched) version += VersionOfState(state, mod, key);
  return version;
}

// The handlers that only pass a text on come later, and leave its author as it is.
void PromptNotes::NoteAuthors(const kernel::TraceEntry& entry) {
  const auto note = [&](const Json& text) {
    if (text.is_string())
      authors.try_emplace(ShortDigest({text.get_ref<const std::string&>()}),
                          Author{entry.mod, std::string(entry.event)});
  };
  for (const Json& text : Member(entry.after, "context")) note(text);
  note(Member(entry.after, "block"));
}

}  // namespace modrail::engine
