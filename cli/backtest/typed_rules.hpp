// Backtests of the rules that are typed into the debugger's page, and the marks on their hits.
// debugger/program.hpp has the contracts.
#pragma once

#include "debugger/program.hpp"

namespace modrail::cli {

Result<void> CheckTypedRules(const debugger::TypedRules& typed);

Task<debugger::RuleReport> TryTypedRules(std::shared_ptr<EventStore> store,
                                         debugger::RuleTrial& trial);

Result<std::vector<debugger::Mark>> ReadMarks(const std::filesystem::path& file,
                                              const debugger::TypedRules& typed,
                                              const std::deque<debugger::RuleHit>& hits);

// A hit that is right is saved with the rules' verdict. One that is wrong is saved with the verdict
// that it has without them.
Task<> SaveMark(std::filesystem::path file, debugger::TypedRules typed, debugger::RuleHit hit,
                debugger::Mark mark);

}  // namespace modrail::cli
