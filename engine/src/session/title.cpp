#include "engine/src/session/title.hpp"

#include <absl/strings/ascii.h>

#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kSessionTitleBytesMax = 500;

std::string KeyOfTitle(const kernel::Scope& scope) { return Concat(scope.key(), "/title"); }

}  // namespace

std::optional<std::string> TitleBefore(const kernel::Scope& scope) {
  const SessionState& state = StateOf(scope);
  if (!state.title) return std::nullopt;
  const auto given = state.effects.find(KeyOfTitle(scope));
  if (given == state.effects.end()) return state.title;
  const Json* earlier = std::get_if<Json>(&given->second.result);
  if (earlier == nullptr || !earlier->is_string()) return std::nullopt;
  return earlier->get<std::string>();
}

void GiveTitle(const kernel::Scope& scope, const std::optional<std::string>& title) {
  if (!title) return;
  Journal& journal = JournalOf(scope);
  // It is masked first, since the cut might part a secret.
  std::string text = journal.Masked(*title);
  absl::StripAsciiWhitespace(&text);
  text = Abbreviate(text, kSessionTitleBytesMax);
  if (text.empty() || text == journal.state().title) return;
  const std::string key = KeyOfTitle(scope);
  journal.WriteOnce(key, ModRecorded::OfTitle(key, text));
}

}  // namespace modrail::engine
