#pragma once

// The debugger's page. `boot` is what it opens with: `{session, compare, backtest}`, of which the
// first two are ids, or empty, and the last says whether the program has a report.

#include "debugger/routes.hpp"

namespace modrail::debugger {

// Writes one file that holds those sessions and their subagents. It can change nothing.
Task<Result<void>> WritePage(const Context& context, Json boot, std::string file);

// Serves the page and its routes on 127.0.0.1 until the process ends; port 0 takes a free one. It
// answers only under a random token, and only to its own name, so that neither another user of this
// machine nor a web page can read it. It takes a POST only as JSON, and only from the page's own
// origin. `on_ready` is told the address.
Task<Result<void>> ServeOnLoopback(const Context& context, Json boot, std::uint16_t port,
                                   std::function<void(const std::string& url)> on_ready);

}  // namespace modrail::debugger
