// What a backtest of the log has found, in each of its forms.
#pragma once

#include "cli/backtest/escapes.hpp"
#include "cli/backtest/junit.hpp"

namespace modrail::cli {

struct BacktestResult {
  BacktestReport report;
  std::vector<std::string> untested;  // Each says why this is no pass, whatever was found.
  std::optional<Escapes> escapes;

  bool passes() const;
};

// Why `report` shows nothing about the candidates, or about one that `is_named`.
std::vector<std::string> WhatIsUntested(const BacktestReport& report, bool has_dropped_a_say,
                                        const std::function<bool(const std::string&)>& is_named);

// Without a `prober`, long commands are shown by their two ends. With `is_full`, nothing is cut.
Task<std::string> ResultInWords(const BacktestResult& result, const Prober* prober, bool is_full);
Json ResultAsJson(const BacktestResult& result);
std::vector<JunitCase> ResultAsJunit(const BacktestResult& result);

// These three are parts of the above, for a check of saved cases too.
std::string EscapesInWords(const Escapes& found, bool is_full);
Json EscapesAsJson(const Escapes& found);
std::vector<JunitCase> EscapesAsJunit(const Escapes& found);

}  // namespace modrail::cli
