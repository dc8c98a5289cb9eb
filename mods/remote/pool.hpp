#pragma once

#include "mods/remote/lender.hpp"

namespace modrail::mods::remote {

// Lends processes to the sessions of a backtest, all on one strand. They end with the pool, or soon
// after its last loan.
std::shared_ptr<Lender> MakePool();

}  // namespace modrail::mods::remote
