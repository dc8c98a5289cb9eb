#pragma once

#include "cli/arguments.hpp"
#include "modrail/engine/backtest.hpp"

namespace modrail::cli {

struct Subjects {
  std::vector<BacktestSubject> sessions;  // The oldest first.
  std::int64_t records = 0;
};

// Those of `all` that `arguments` means. It throws ResultError.
Task<Subjects> ChooseSubjects(EventStore& store, const std::vector<SessionEntry>& all,
                              const Arguments& arguments);

}  // namespace modrail::cli
