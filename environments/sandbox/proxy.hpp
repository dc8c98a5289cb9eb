#pragma once

#include "environments/sandbox/gate.hpp"

namespace modrail::environments {

// Speaks HTTP, CONNECT and SOCKS5 on `listener`, and relays what `gate` lets through, until the
// task is cancelled.
Task<> ServeAsProxy(Descriptor listener, std::shared_ptr<Gate> gate);

// Those that send programs to it.
Variables ProxyVariables();

}  // namespace modrail::environments
