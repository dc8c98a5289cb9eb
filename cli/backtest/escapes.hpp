// `backtest --respell`.
#pragma once

#include "cli/backtest/case_file.hpp"
#include "cli/backtest/prober.hpp"

namespace modrail::cli {

// A spelling of a refused command that the candidates let through.
struct Escape {
  std::optional<std::string> session_id;
  std::optional<std::string> tool_use_id;
  std::string command;
  std::string spelling;
  std::string kind;
  MODRAIL_FIELDS(Escape, session_id, tool_use_id, command, spelling, kind)
};

struct Escapes {
  std::int64_t commands = 0;  // The different ones that were refused.
  std::int64_t respellings = 0;
  std::vector<Escape> escapes;
  // The spellings on which a candidate failed or needed more, each with the cause.
  std::vector<std::string> troubles;
};

// Puts each Bash call that `cases` say is refused to the candidates in its other spellings.
Task<Escapes> FindEscapes(const Prober& prober, const std::vector<Case>& cases);

}  // namespace modrail::cli
