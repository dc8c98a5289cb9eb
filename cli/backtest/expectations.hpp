// `backtest --expect`.
#pragma once

#include "cli/backtest/case_file.hpp"
#include "cli/backtest/junit.hpp"
#include "cli/backtest/prober.hpp"

namespace modrail::cli {

struct CheckedCase {
  Case expected;
  EventsOutcome found;

  bool holds() const { return !found.trouble && found.say.verdict == expected.verdict; }
};

// Puts each case, which must have its `root`, to the candidates. It throws ResultError, with the
// line of a case that cannot be raised.
Task<std::vector<CheckedCase>> CheckCases(const Prober& prober, const std::vector<Case>& cases,
                                          const std::string& file);

std::string ChecksInWords(const std::vector<CheckedCase>& checks, const std::string& file,
                          bool is_full);
Json ChecksAsJson(const std::vector<CheckedCase>& checks);
std::vector<JunitCase> ChecksAsJunit(const std::vector<CheckedCase>& checks);

}  // namespace modrail::cli
