#pragma once

// What only the program around the debugger knows, or can do.

#include <atomic>
#include <deque>
#include <filesystem>

#include "modrail/engine/backtest.hpp"

namespace modrail::debugger {

// Permission rules of one kind: kAllow, kAsk or kDeny.
struct TypedRules {
  Verdict verdict = Verdict::kDeny;
  std::vector<std::string> rules;
};

// A backtest of typed rules. Its atomic members are all that other threads may touch while it runs.
struct RuleTrial {
  TypedRules typed;
  std::vector<SessionEntry> sessions;  // All that may be read.
  std::string session_id;              // Only this one and its subagents, unless it is empty.
  std::atomic<std::int64_t> records_done = 0;
  std::atomic<std::int64_t> records = 0;
  std::atomic<bool> is_stopped = false;  // It then fails with kCancelled before its next session.
};

// A call that the rules refuse or ask about, or that allow rules spare a question.
struct RuleHit {
  std::string session_id;
  std::int64_t seq = 0;
  std::string tool_use_id;
  std::string root;
  PastEvent call;
  std::string reason;
  std::optional<Verdict> before;  // Nothing if the recorded verdict was as strict already.
};

inline constexpr std::size_t kRuleHitsMax = 2000;

struct RuleReport {
  BacktestReport report;     // Without its changes.
  std::deque<RuleHit> hits;  // The last kRuleHitsMax.
  std::int64_t hit_count = 0;
};

enum class Mark { kNone, kRight, kWrong };
BOOST_DESCRIBE_ENUM(Mark, kNone, kRight, kWrong)

// The routes need all of it. The tasks throw ResultError.
struct Program {
  std::filesystem::path stores;  // Of the log's snapshots.
  std::string log_flag;          // What `--log` must be given to reach this log; empty if nothing.

  // `text` without the secrets that the session's settings name.
  std::function<Task<std::string>(std::string session_id, std::string text)> mask;
  // Whether the session's tools act on this machine's files.
  std::function<bool(const SessionSettings&)> acts_here;

  // Fails with what is wrong with them, in words.
  std::function<Result<void>(const TypedRules&)> check_rules;
  // It tries the rules alone, with no hook and no mod, and is awaited on a thread of its own.
  std::function<Task<RuleReport>(RuleTrial&)> try_rules;

  // The one file that marks go to, as cases for `backtest --expect`.
  std::filesystem::path cases_file;
  std::function<Result<std::vector<Mark>>(const TypedRules&, const std::deque<RuleHit>&)>
      read_marks;
  std::function<Task<>(TypedRules, RuleHit, Mark)> save_mark;

  // What `backtest --json` printed, or null, and how many erasures the log had had by then.
  Json report;
  std::size_t erasures_at_report = 0;
};

}  // namespace modrail::debugger
