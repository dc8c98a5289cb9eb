#include "engine/src/journal/inbox.hpp"

#include "modrail/base/codec.hpp"

namespace modrail::engine {
namespace {

std::optional<RecordBody> AnswerFrom(const std::string& session_id, const SessionState& state,
                                     const InboxEntry& entry) {
  const auto answer = FromJson<AnswerEntry>(entry.payload);
  for (const auto& [key, approval] : state.approvals) {
    if (!answer || approval.seq != answer.value().request || approval.answer) continue;
    return ApprovalAnswered{.request = approval.seq,
                            .tool_use_id = approval.request.tool_use_id,
                            .session_id = session_id,
                            .allow = answer.value().allow,
                            .by = std::string(kUser),
                            .reason = answer.value().reason,
                            .updated_input = answer.value().updated_input,
                            .inbox_id = entry.id,
                            .principal = answer.value().principal};
  }
  return std::nullopt;
}

}  // namespace

RecordBody RecordFor(const std::string& session_id, const SessionState& state,
                     const InboxEntry& entry) {
  const bool for_this_run =
      state.run_open() && Member(entry.payload, "run") == state.run->progress.seq;
  if (entry.kind == RunEntry::kCancel && for_this_run) return CancelRequested{entry.id};
  if (entry.kind == RunEntry::kPreempt && for_this_run) return PreemptRequested{entry.id};
  if (const std::string& text = StringMember(entry.payload, "text");
      entry.kind == SteerEntry::kKind && CheckPrompt(text)) {
    const std::string& sender = StringMember(entry.payload, "sender");
    return SteerQueued{entry.id, text, {}, sender.empty() ? std::nullopt : std::optional(sender)};
  }
  if (entry.kind == AnswerEntry::kKind) {
    if (auto answered = AnswerFrom(session_id, state, entry)) return std::move(*answered);
  }
  return InboxIgnored{entry.id, entry.kind};
}

}  // namespace modrail::engine
