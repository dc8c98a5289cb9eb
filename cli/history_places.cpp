#include "cli/history_places.hpp"

#include <cstdlib>

#include "modrail/engine/history.hpp"

namespace modrail::cli {
namespace {

// What `variable` names, or else `within_home`. Empty if there is no home either.
std::filesystem::path ProgramFolder(const char* variable, const char* within_home) {
  if (const char* named = std::getenv(variable); named != nullptr && *named != '\0') return named;
  const char* home = std::getenv("HOME");
  return home == nullptr || *home == '\0' ? "" : std::filesystem::path(home) / within_home;
}

}  // namespace

Result<std::vector<HistoryPlace>> LookForHistories() {
  std::vector<HistoryPlace> places;
  const auto add = [&](const char* program, const char* name, const std::filesystem::path& top,
                       const char* within) {
    if (!top.empty()) places.push_back({program, name, top / within});
  };
  const std::filesystem::path codex = ProgramFolder("CODEX_HOME", ".codex");
  add("claude", "Claude Code", ProgramFolder("CLAUDE_CONFIG_DIR", ".claude"), "projects");
  add("codex", "Codex", codex, "sessions");
  if (std::error_code missing; std::filesystem::exists(codex / "archived_sessions", missing))
    add("codex", "Codex", codex, "archived_sessions");
  add("gemini", "Gemini CLI", ProgramFolder("GEMINI_CLI_HOME", ""), ".gemini/tmp");
  for (HistoryPlace& place : places) {
    const auto files = ListHistoryFiles(place.folder);
    if (!files && files.error().code != ErrorCode::kNotFound) return files.error();
    place.files = files ? files.value().size() : 0;
  }
  return places;
}

}  // namespace modrail::cli
