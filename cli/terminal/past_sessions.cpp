#include "cli/terminal/past_sessions.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

// These bound the time before the first prompt shows, however large the log is.
constexpr std::size_t kHistorySessionsMax = 200;
constexpr std::int64_t kHistoryPromptsMax = 500;
constexpr std::size_t kHistoryPromptBytesMax = 100'000;
constexpr std::int64_t kRecapPrompts = 3;
constexpr std::size_t kRecapPromptBytesMax = 200;
constexpr std::size_t kRecapReplyBytesMax = 1000;

Task<bool> BeganIn(EventStore& store, std::string session_id, std::string root) {
  const auto settings = co_await LoadSettings(store, std::move(session_id));
  co_return settings&& settings.value().root == root;
}

std::string LastReplyOf(const SessionState& state) {
  const std::vector<Message>& messages = state.conversation.messages;
  for (auto message = messages.rbegin(); message != messages.rend(); ++message) {
    if (message->role != Role::kAssistant) continue;
    const std::string text(absl::StripAsciiWhitespace(TextOf(message->content)));
    if (!text.empty()) return Printable(Abbreviate(text, kRecapReplyBytesMax)) + "\n";
  }
  return "";
}

}  // namespace

Task<std::optional<PastSession>> LookAtSession(EventStore& store, SessionEntry entry) {
  const auto settings = co_await LoadSettings(store, entry.id);
  if (!settings || settings.value().external) co_return std::nullopt;
  SessionSummary summary = co_await SummarizeSession(store, std::move(entry));
  if (summary.damage || summary.agent || !summary.status) co_return std::nullopt;
  co_return PastSession{std::move(summary), settings.value().root};
}

Task<Result<std::string>> LatestSessionIn(EventStore& store, std::string root) {
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await store.List());
  for (const SessionEntry& entry : entries) {
    if (co_await BeganIn(store, entry.id, root) && co_await LookAtSession(store, entry))
      co_return entry.id;
  }
  co_return Error{ErrorCode::kNotFound, Concat("no session began in ", root,
                                               "; modrail resume lists those of all folders")};
}

Task<Result<std::vector<PastPrompt>>> LatestPrompts(EventStore& store, std::string session_id,
                                                    std::int64_t count) {
  const RecordQuery query{
      .limit = count, .types = {std::string(RunStarted::kType)}, .newest_first = true};
  BOOST_OUTCOME_CO_TRY(const auto stored, co_await store.Read(std::move(session_id), query));
  std::vector<PastPrompt> prompts;
  for (const StoredRecord& each : stored) {
    BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(each));
    const auto* started = record.As<RunStarted>();
    prompts.push_back({record.seq, (started->compacts ? "/compact " : "") + started->prompt});
  }
  co_return prompts;
}

Task<std::vector<std::string>> PromptHistory(EventStore& store, std::string root,
                                             std::string session_id) {
  std::vector<std::string> ids{std::move(session_id)};
  if (const auto entries = co_await store.List()) {
    for (const SessionEntry& entry : entries.value()) {
      if (entry.id != ids[0] && ids.size() < kHistorySessionsMax) ids.push_back(entry.id);
    }
  }
  std::vector<std::string> history;
  for (const std::string& id : ids) {
    const std::int64_t room = kHistoryPromptsMax - std::ssize(history);
    if (room <= 0 || !co_await BeganIn(store, id, root)) continue;
    const auto agent = co_await LoadAgentIdentity(store, id);
    const auto prompts = co_await LatestPrompts(store, id, room);
    if (!prompts || !agent || agent.value()) continue;
    for (const PastPrompt& prompt : prompts.value()) {
      if (prompt.text.size() <= kHistoryPromptBytesMax) history.push_back(prompt.text);
    }
  }
  std::ranges::reverse(history);
  co_return history;
}

Task<std::string> Recap(EventStore& store, const Session& session) {
  const auto prompts = co_await LatestPrompts(store, session.id(), kRecapPrompts);
  if (!prompts || prompts.value().empty()) co_return "";
  const SessionState& state = session.state();
  std::string text =
      Styled(Style::kDim,
             Concat("It began ", AgeInWords(state.created_ms), ", and has ", state.runs,
                    state.runs == 1 ? " prompt:" : " prompts. The last:")) +
      "\n";
  for (auto prompt = prompts.value().rbegin(); prompt != prompts.value().rend(); ++prompt)
    text += Concat("  ", Styled(Style::kBold, OneLine(prompt->text, kRecapPromptBytesMax)), "\n");
  const std::string reply = LastReplyOf(state);
  co_return reply.empty() ? text
                          : Concat(text, Styled(Style::kDim, "The last reply:"), "\n", reply);
}

std::string AgeInWords(std::int64_t time_ms) {
  const std::int64_t minutes = (Clock::System()->NowMs() - time_ms) / 60'000;
  for (const auto& [unit, size] : {std::pair{" day", 24 * 60}, {" hour", 60}, {" minute", 1}}) {
    if (minutes >= size) return Concat(minutes / size, unit, minutes / size > 1 ? "s" : "", " ago");
  }
  return "just now";
}

}  // namespace modrail::cli
