#pragma once

#include "cli/backtest/case_file.hpp"
#include "cli/backtest/prober.hpp"

namespace modrail::cli {

// `found`, with as little of `history` before it, and as little of its own text, as gives the same
// verdict. Nothing if no part of that history gives it.
Task<std::optional<Case>> Isolate(const Prober& prober, Case found,
                                  std::span<const PastEvent> history);

// Collects what the candidates of a backtest object to, and makes cases of it.
class Hits {
 public:
  // For BacktestOptions::on_steps.
  void Take(const std::string& session_id, const std::string& root,
            std::vector<BacktestStep> steps);

  // Each with as little before it as gives the same verdict. One that no history gives, as when it
  // rests on a file that is gone, is counted in `unrepeatable`.
  Task<std::vector<Case>> AsCases(const Prober& prober);
  // Calls like those of `hits` that the candidates allow, and hits that lack their last cause.
  Task<std::vector<Case>> NearMisses(const Prober& prober, const std::vector<Case>& hits) const;

  std::int64_t unrepeatable = 0;
  bool rest_on_variables = false;  // Some would be lost if the mods were loaded for each event.

 private:
  struct Hit {
    Case found;
    std::shared_ptr<const std::vector<PastEvent>> history;  // All that they heard in its session.
    std::size_t earlier = 0;                                // How much of that came before it.
  };

  std::vector<Hit> hits_;
  std::map<std::string, Case> allowed_;  // By their words.
};

}  // namespace modrail::cli
