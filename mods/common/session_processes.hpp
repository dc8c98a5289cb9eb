#pragma once

#include <memory>

#include "modrail/mod.hpp"
#include "platform/process.hpp"

namespace modrail::mods {

// Where a mod puts what its commands leave running. It ends when the session closes, unless it is
// to outlive that.
struct SessionProcesses {
  // Adds the handlers that this needs. They only watch.
  static SessionProcesses Register(Registrar& on, bool outlive_it = false);

  // These also end if the run that started them is cancelled, or runs out of time.
  std::shared_ptr<Leftovers> of_run = std::make_shared<Leftovers>();
  std::shared_ptr<Leftovers> of_session = std::make_shared<Leftovers>();
};

}  // namespace modrail::mods
