#include "cli/session_files.hpp"

#include <unistd.h>

#include "cli/project.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/key.hpp"
#include "platform/terminal.hpp"
#include "snapshots/store.hpp"

namespace modrail::cli {

std::filesystem::path StoresOf(const EventStore& store) {
  return snapshots::FolderOfStores(store.Files(), store.Name(), StateFolder());
}

std::filesystem::path HomeOfScratch(const EventStore& store) {
  std::filesystem::path stores = StoresOf(store);
  return access(stores.c_str(), W_OK) == 0 ? stores : StateFolder() / "trees";
}

Task<std::string> RootOf(EventStore& store, std::string session_id) {
  const auto agent = (co_await LoadAgentIdentity(store, session_id)).value();
  co_return agent ? agent->root_id : session_id;
}

snapshots::Position PositionBefore(const std::string& session_id, const CallStory& call) {
  if (call.records.empty()) return {session_id, call.seq, call.time_ms};
  return {session_id, call.records[0].seq - 1, call.records[0].time_ms};
}

void PrintNotes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) PrintDiagnostic(Printable(ValidUtf8(note)) + "\n");
}

Task<std::unique_ptr<SessionFiles>> SessionFiles::Open(EventStore& store,
                                                       const Arguments& arguments,
                                                       std::string session_id, bool runs_commands) {
  const SessionSettings settings = (co_await LoadSettings(store, session_id)).value();
  const SessionState state = (co_await LoadSession(store, session_id)).value();
  Remembered kept = Override(RememberedBy(settings).value(), arguments);
  kept.flags.outer_agent = nullptr;
  if (!kept.flags.environment) kept.flags.environment = environments::kLocal;
  const auto configuration = LoadQuietly(settings.root, kept.flags);
  const std::string& environment = configuration.environment();
  if (environment != environments::kLocal &&
      (runs_commands || environment != environments::kSandbox))
    configuration.Mods(co_await IsTrusted(settings.root, configuration, kept.trust)).value();
  auto files = std::make_unique<SessionFiles>();
  files->info_ = {.id = session_id,
                  .root = settings.root,
                  .log_files = store.Files(),
                  .log_name = store.Name(),
                  .principal = settings.principal.value_or(""),
                  .fingerprint = IdempotencyKeyOf(session_id, state.created_ms, "")};
  if (state.run) files->status_ = state.run->status;
  files->site = (co_await configuration.SiteOf(files->info_)).value();
  files->secrets = configuration.Secrets();
  if (runs_commands && environment == environments::kSandbox)
    (co_await files->site.commands->Check()).value();
  co_return files;
}

Task<> SessionFiles::Close(bool has_changed) {
  if (status_ == RunStatus::kRunning && !has_changed) co_return site.commands->Drop();
  const bool is_run_over = status_ != RunStatus::kRunning && status_ != RunStatus::kSuspended;
  PrintNotes((co_await site.commands->Close(is_run_over)).value());
}

Task<> Finally(Task<> work, std::function<Task<>()> tidy) {
  std::exception_ptr failure;
  try {
    co_await std::move(work);
  } catch (...) {
    failure = std::current_exception();
  }
  co_await tidy();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace modrail::cli
