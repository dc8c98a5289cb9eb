// How what the candidates say combines with what was recorded.
#pragma once

#include "engine/src/replay/backtest/candidates.hpp"

namespace modrail::engine {

class Precedence {
 public:
  // All three must outlive it.
  Precedence(const Cue& cue, const Candidates& candidates, const BacktestOptions& options);

  // The call, with what still stands beneath the candidates.
  Script ScriptOfCall() const;
  // Whether anything that was recorded no longer counts.
  bool has_gaps() const { return standing_.size() != cue_.says.size(); }
  // The recorded verdict.
  Verdict before() const;

  struct Change {
    Verdict after = Verdict::kAllow;
    std::string by;
    std::string reason;
  };
  std::optional<Change> Compare(const Candidates::Heard& heard) const;

 private:
  bool IsGone(const Say& say) const;
  std::vector<Say> Recorded(bool is_approved_now) const;
  std::optional<ToolCheck::Answer> Decided(std::string_view event) const;
  SaidBeneath Beneath() const;

  const Cue& cue_;
  const Candidates& candidates_;
  const BacktestOptions& options_;
  std::vector<Say> standing_;
};

}  // namespace modrail::engine
