#pragma once

// One tool call as the log knows it, and what can be told from it alone.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "modrail/events/record.hpp"

namespace modrail {

struct LoggedCall {
  enum class Outcome { kUnknown, kOk, kFailed, kRefused };
  BOOST_DESCRIBE_NESTED_ENUM(Outcome, kUnknown, kOk, kFailed, kRefused)
  // How the log came to know of it.
  enum class Source { kRun, kTranscript, kHook };

  std::string session_id;
  std::string tool_use_id;
  std::string tool;
  Json input;            // As it was asked for.
  std::int64_t seq = 0;  // Of the record that asks for it.
  std::int64_t time_ms = 0;
  std::string project;
  std::string cwd;
  Source source = Source::kRun;
  std::string requested_by;  // The mod, if it is an extension call.

  Outcome outcome = Outcome::kUnknown;
  bool may_be_refused = false;  // It failed or was refused, and its transcript does not tell which.
  std::string refused_by;
  std::string reason;
  bool was_asked_about = false;
  bool is_doubted = false;  // Whether any copy of it was refused or may have been, as in a fork.
};

struct CallSearch {
  std::string text;       // If set, only calls with this in one of their input's strings.
  std::string id_prefix;  // Or else only those whose id begins so.
  // Told how many records of the sessions have been dealt with.
  std::function<void(std::int64_t)> on_progress;
};

// The first string within `input` that holds `text`, or null.
const std::string* FindInInput(const Json& input, std::string_view text);

// The programs that a Bash call names, each once: also those that wrappers and shells would start.
std::vector<std::string> ProgramsOf(const LoggedCall& call);

Json CallToJson(const LoggedCall& call);

}  // namespace modrail
