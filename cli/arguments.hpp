#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "modrail/mods/configuration.hpp"
#include "modrail/persistence/sqlite_store.hpp"
#include "modrail/runner.hpp"

namespace modrail::cli {

enum class OutputFormat { kText, kJson, kStreamJson };

// The command line, parsed. Each command reads the fields that it has flags for.
struct Arguments {
  std::string command;
  std::optional<std::string> log;
  bool json = false;
  std::string session_id;
  std::optional<std::string> prompt;  // Or the text of `steer`, or the instructions of `compact`.
  std::string call_id;
  ApprovalAnswer answer;
  std::optional<std::int64_t> at_seq;
  std::string new_session_id;
  SessionSettings settings;
  mods::ConfigurationFlags flags;
  bool trust = false;
  std::optional<std::string> role;
  bool forgets_limits = false;
  OutputFormat output_format = OutputFormat::kText;
  Durability durability = Durability::kFull;
};

// Gives the exit status instead once it has printed help, the version or an error.
std::variant<Arguments, int> ParseArguments(int count, const char* const* words);

}  // namespace modrail::cli
