#include "mods/common/session_processes.hpp"

namespace modrail::mods {

SessionProcesses SessionProcesses::Register(Registrar& on, bool outlive_it) {
  const SessionProcesses all;
  on.Event<TurnStart>([all](const TurnStart&) {
    all.of_session->Take(*all.of_run);
    return std::nullopt;
  });
  on.Event<TurnComplete>([all](const TurnComplete& end) {
    if (end.status == RunStatus::kCancelled ||
        (end.error && end.error->code == ErrorCode::kMaxTime))
      all.of_run->Kill();
    return std::nullopt;
  });
  on.Keep(std::shared_ptr<void>(nullptr, [all, outlive_it](void*) {
    all.of_session->Take(*all.of_run);
    if (outlive_it) all.of_session->Spare();
    all.of_session->Kill();
  }));
  return all;
}

}  // namespace modrail::mods
