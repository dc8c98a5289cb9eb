#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "modrail/mods/configuration.hpp"
#include "modrail/persistence/sqlite_store.hpp"
#include "modrail/runner.hpp"

namespace modrail::cli {

enum class OutputFormat { kText, kJson, kStreamJson };

// Which records `show` prints: those that pass all that is set.
struct RecordFilter {
  std::vector<std::string> types;  // Each a type, or the noun before its dot.
  std::optional<std::string> tool;
  std::optional<std::string> call;
  std::optional<std::string> mod;
  std::optional<std::string> text;
  std::int64_t from_seq = 0;
};

struct ServerFlags {
  std::string listen = "127.0.0.1:8080";
  std::string tokens_file;
  std::int64_t runs_max = 32;
  std::int64_t queued_max = 1000;
  std::int64_t connections_max = 4096;
  std::optional<std::int64_t> lease_ms;
  std::optional<std::int64_t> patience_ms;
  std::string workspaces;
  bool trusts_principals = false;
};

struct Arguments;
// Carries a command out. It gives the exit status, or an error for main to report.
using Performer = std::function<Task<Result<int>>(Arguments)>;

// The command line, parsed. A flag that only one command has can stay in that command's file, as
// those of `debug` do.
struct Arguments {
  std::string command;
  Performer perform;
  std::vector<std::string> words;  // As they were given.
  std::vector<Mod> linked_mods;
  std::optional<std::string> log;
  std::shared_ptr<EventStore> open_log;  // Takes its place, for a command within the prompt loop.
  bool json = false;
  std::string session_id;
  std::optional<std::string> prompt;  // Or the text of `steer`, or the instructions of `compact`.
  std::string call_id;
  ApprovalAnswer answer;
  std::vector<std::string> answers;  // To the questions of a call.
  std::optional<std::int64_t> at_seq;
  std::string other_session_id;  // The new one of `fork`, or the second of `diff` and `debug`.
  std::vector<std::string> session_ids;
  std::vector<std::string> paths;
  RecordFilter filter;
  bool follow = false;
  bool request = false;
  std::optional<std::string> since;
  std::vector<std::string> without;
  std::vector<std::string> events;
  int jobs = 8;
  bool watch = false;
  bool shows_recorded_files = false;
  std::string name;  // The event of `raise`, or the mod of `mod new`.
  std::string language = "ts";
  std::string action;  // Of `memory`.
  std::string grouping = "session";
  std::string format;  // "csv", "dot" or "mermaid", in the place of text.
  std::string layer;
  std::string principal;
  std::optional<std::string> text;  // To erase.
  bool all = false;
  bool dry_run = false;
  bool lifts_hold = false;
  bool receipts = false;

  ServerFlags server;
  SessionSettings settings;
  mods::ConfigurationFlags flags;
  bool trust = false;
  std::optional<std::string> role;
  bool forgets_limits = false;
  OutputFormat output_format = OutputFormat::kText;
  Durability durability = Durability::kFull;
};

}  // namespace modrail::cli
