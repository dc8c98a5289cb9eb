#pragma once
// The entries of a session's inbox, and how they become records. Kinds and fields are permanent.

#include "modrail/runner.hpp"

namespace modrail::engine {

// The `by` of an answer that came through the inbox.
inline constexpr std::string_view kUser = "user";

struct AnswerEntry {
  static constexpr std::string_view kKind = "approval";
  std::int64_t request = 0;
  bool allow = false;
  std::optional<std::string> reason;
  std::optional<std::string> principal;
  std::optional<Json> updated_input;
  MODRAIL_FIELDS(AnswerEntry, request, allow, reason, principal, updated_input)
};

// `run` is the seq of the run's start, so that a late entry does not hit the next one.
struct RunEntry {
  static constexpr std::string_view kCancel = "cancel";
  static constexpr std::string_view kPreempt = "preempt";
  std::int64_t run = 0;
  MODRAIL_FIELDS(RunEntry, run)
};

struct SteerEntry {
  static constexpr std::string_view kKind = "steer";
  std::string text;
  std::optional<std::string> sender;  // The mod or the agent whose text it is.
  MODRAIL_FIELDS(SteerEntry, text, sender)
};

// The one record that `entry` becomes, if it is the next for `state`.
RecordBody RecordFor(const std::string& session_id, const SessionState& state,
                     const InboxEntry& entry);

}  // namespace modrail::engine
