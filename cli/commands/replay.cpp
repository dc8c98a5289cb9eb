#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "platform/terminal.hpp"
#include "snapshots/records.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kValueBytesMax = 2000;

using FilesOfMods = std::map<std::string, std::filesystem::path>;

// No hook or server runs in a replay, so only mods need trust.
Result<std::vector<Mod>> ModsOf(const Arguments& arguments, FilesOfMods& files,
                                const SessionOpened& opened) {
  BOOST_OUTCOME_TRY(const Remembered kept, RememberedBy(opened.settings));
  Remembered now = Override(kept, arguments);
  if (!now.flags.environment) now.flags.environment = "local";
  now.flags.snapshots =
      std::ranges::count(opened.mods, snapshots::kSnapshotsMod) != 0 ? "on" : "off";
  const auto configuration = LoadQuietly(opened.settings.root, now.flags);
  for (const auto& file : configuration.mod_files()) files[file.name] = file.path;
  auto all = configuration.ModsToReplay(configuration.mod_files().empty() || now.trust ||
                                        WasTrusted(opened.settings.root));
  // Whoever gives other settings wants to try their options.
  if (all && now.flags.settings != kept.flags.settings) {
    for (Mod& mod : all.value()) mod.recorded_options.clear();
  }
  if (all) return WithLinkedMods(arguments, std::move(all).value());
  for (const mods::Problem& problem : configuration.problems())
    PrintDiagnostic(ProblemInWords(problem));
  return all;
}

std::string SideInWords(Json side) {
  if (side.is_null()) return "nothing of the kind";
  const std::string type = StringMember(side, "type");
  for (const char* bookkeeping : {"type", "key", "own_time_ms"}) side.erase(bookkeeping);
  return Concat(type, " ", OneLine(DumpJson(side), kValueBytesMax));
}

std::string DivergenceInWords(const Divergence& divergence) {
  std::string text = Printable(Concat(
      "The replay diverges at record ", divergence.seq, " of the session ", divergence.session_id,
      ".\n  event     ", divergence.event, "\n  mod       ", divergence.mod, "\n",
      divergence.tool_use_id ? "  call      " + *divergence.tool_use_id + "\n" : ""));
  text += Concat("  recorded  ", SideInWords(divergence.recorded), "\n  now       ",
                 SideInWords(divergence.now), "\n");
  if (StringMember(divergence.recorded, "kind") == EnvGet::kName &&
      StringMember(divergence.now, "kind") == EnvGet::kName)
    text += Printable("The environment variable " +
                      StringMember(Member(divergence.recorded, "value"), "name") +
                      " is not what it was, or the mod reads another.\n");
  return text;
}

// Of the mod that diverges, or of each if that has no file.
std::string UnrecordedInWords(const Divergence& divergence, const FilesOfMods& files) {
  constexpr std::size_t kSourceBytesMax = 4 * 1024 * 1024;
  std::string text;
  for (const auto& [name, path] : files) {
    if (name != divergence.mod && files.contains(divergence.mod)) continue;
    const auto source = ReadFile(path, kSourceBytesMax, {});
    std::string uses;
    for (const char* use : {"Date.now()", "new Date()", "performance.now()", "randomUUID()",
                            "getRandomValues", "time.time()", "datetime.now()", "uuid4()"}) {
      if (source && source.value().find(use) != std::string::npos)
        uses += Concat(uses.empty() ? "" : ", ", use);
    }
    if (!uses.empty())
      text += Printable(Concat(path.string(), " uses ", uses,
                               ", which a replay cannot always follow; the host's clock.now and "
                               "random.bytes replay.\n"));
  }
  return text;
}

Task<Result<int>> ReplayCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  FilesOfMods files;
  BOOST_OUTCOME_CO_TRY(const ReplayReport report,
                       co_await Replay(store, arguments.session_id,
                                       {std::bind_front(ModsOf, arguments, std::ref(files))}));
  if (arguments.json) {
    Json json = ToJson(report);
    json.update(
        {{"session_id", arguments.session_id}, {"diverged", report.divergence.has_value()}});
    PrintJson(json);
  } else if (report.divergence) {
    PrintResult(DivergenceInWords(*report.divergence) +
                UnrecordedInWords(*report.divergence, files));
  } else if (report.decisions > 0) {
    PrintResult(Concat(report.erased.empty() ? "No divergence." : "The same up to what was erased.",
                       " Decisions made again: ", report.decisions,
                       "; effects served from the log: ", report.effects,
                       "; sessions: ", report.sessions, ".\n"));
  }
  for (const ErasedRecord& erased : arguments.json ? std::vector<ErasedRecord>() : report.erased) {
    PrintResult(Printable(Concat("Record ", erased.seq, " of the session ", erased.session_id,
                                 " was erased, so what followed from it cannot be checked.\n")));
  }
  if (report.decisions == 0 && !report.divergence && report.erased.empty()) {
    (arguments.json ? PrintDiagnostic : PrintResult)(
        "This session was imported from a transcript, so it has no decisions to check. To try a "
        "guard on it, use modrail backtest.\n");
  }
  BOOST_OUTCOME_CO_TRY(const std::int64_t imported_seq,
                       co_await store->ImportedSeq(arguments.session_id));
  // What the hook has logged since an import names its own.
  if (report.divergence && imported_seq > 0 &&
      (report.divergence->session_id != arguments.session_id ||
       report.divergence->seq <= imported_seq))
    PrintDiagnostic(
        "An imported session names no settings; give those that it ran with as flags.\n");
  co_return report.divergence ? kExitFailed : kExitDone;
}

}  // namespace

void DefineReplay(CLI::App& app, Arguments& arguments) {
  CLI::App& replay =
      AddSessionCommand(app, arguments, "replay", ReplayCommand,
                        "Run the mods over a session again, and find the first difference",
                        "replay fix --settings other.json");
  AddConfigurationFlags(replay, arguments);
  AddEnvironmentFlag(replay, arguments);
}

}  // namespace modrail::cli
