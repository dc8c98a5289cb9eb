#pragma once

#include <functional>

#include "modrail/mods/configuration.hpp"

namespace modrail::cli {

// Puts each ask to the person at the terminal, one at a time. `before` is called ahead of each.
mods::Approver TerminalApprover(const asio::any_io_executor& executor,
                                std::function<void()> before);

}  // namespace modrail::cli
