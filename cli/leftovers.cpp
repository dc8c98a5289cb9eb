#include "cli/leftovers.hpp"

#include "environments/remote/remote.hpp"
#include "modrail/mods/configuration.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {

Task<> ClearEnvironmentAway(const EventStore& store, const std::string& session_id) {
  const std::filesystem::path registry = mods::Places::FromEnvironment().Registry();
  const auto kinds = environments::WithBuiltinKinds({});
  for (const std::string& name :
       environments::PlacesOfSessions(registry, store.Name(), {&session_id, 1})) {
    const auto pruned =
        co_await environments::Prune(kinds, registry, name, environments::Pruning::kEndsCommands);
    // A process that has the session open clears it away itself.
    if (pruned || pruned.error().code == ErrorCode::kBusy) continue;
    PrintWarning(name + " is left as it is: " + pruned.error().message);
  }
}

}  // namespace modrail::cli
