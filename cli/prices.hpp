#pragma once

#include "cli/arguments.hpp"

namespace modrail::cli {

// The prices that the settings give, for the current folder. It prints what is wrong with them.
Result<PriceTable> OwnPrices(const Arguments& arguments);

}  // namespace modrail::cli
