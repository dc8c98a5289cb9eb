// `erase`, `prune`, `hold` and `backup`.

#include <absl/strings/str_join.h>

#include "cli/commands/flags.hpp"
#include "cli/selection.hpp"
#include "cli/session_files.hpp"
#include "environments/remote/remote.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/store.hpp"
#include "snapshots/upkeep/copies.hpp"
#include "snapshots/upkeep/removal.hpp"

namespace modrail::cli {
namespace {

std::string PlacesInWords(const std::vector<RecordPlace>& places) {
  std::string text;
  for (const std::string* last = nullptr; const RecordPlace& place : places) {
    const bool same = last != nullptr && *last == place.session_id;
    text += Concat(same ? ", " : Concat("\n  ", place.session_id, ": "), place.seq);
    last = &place.session_id;
  }
  return text + "\n";
}

std::string ReceiptInWords(const ErasureReceipt& receipt, bool dry_run) {
  std::string text = Concat(receipt.time, dry_run ? " would erase " : " erased ");
  if (receipt.action == "redact") {
    text += Concat("text from records: ", receipt.records, PlacesInWords(receipt.changed));
  } else {
    text +=
        Concat("sessions: ", receipt.sessions.size(), ", with records: ", receipt.records, "\n");
    for (const std::string& id : receipt.sessions) text += Concat("  ", id, "\n");
  }
  if (!receipt.forks.empty())
    text += Concat("These forks keep the records that they shared: ",
                   absl::StrJoin(receipt.forks, ", "), "\n");
  if (!receipt.left.empty())
    text += "These still have some of the text, in an unrelated session or in a name or path:" +
            PlacesInWords(receipt.left);
  for (const std::string& skipped : receipt.skipped) text += Concat("Skipped ", skipped, "\n");
  return Printable(text);
}

// The snapshots' part in one erasure.
struct SnapshotErasure {
  EventStore& store;
  const Arguments& arguments;
  std::optional<std::size_t> versions;  // Of files, once they are counted.
  bool lacks_note = false;

  Task<Result<void>> Prepare(const ErasureReceipt& receipt, ErasureOptions::CopyTest is_copy) {
    if (is_copy)
      co_await EraseVersions(receipt.sessions, std::move(is_copy));
    else
      lacks_note = co_await snapshots::NoteDebt(store, StoresOf(store), receipt.sessions);
    co_return Ok();
  }

  Task<> EraseVersions(std::vector<std::string> ids, ErasureOptions::CopyTest is_copy) {
    if (arguments.session_id.empty()) {
      ids.clear();
    } else {
      ids.push_back(co_await RootOf(store, arguments.session_id));
      std::ranges::move((co_await ListDescendants(store, ids.back())).value(),
                        std::back_inserter(ids));
    }
    versions = co_await snapshots::EraseContent(store, StoresOf(store), std::move(ids),
                                                std::move(is_copy), arguments.dry_run);
  }

  // A command may have written the text to a file and to no record.
  Task<Result<ErasureReceipt>> Complete(Result<ErasureReceipt> receipt) {
    if (!arguments.text || versions || (!receipt && receipt.error().code != ErrorCode::kNotFound))
      co_return receipt;
    co_await EraseVersions(receipt ? receipt.value().sessions : std::vector<std::string>(),
                           [this](std::string_view content) {
                             return content.find(*arguments.text) != std::string_view::npos;
                           });
    if (receipt || versions == 0) co_return receipt;
    co_return ErasureReceipt{"redact", FormatTime(Clock::System()->NowMs())};
  }
};

void PrintReceipt(const Arguments& arguments, const ErasureReceipt& receipt, std::size_t versions) {
  if (arguments.json) {
    Json json = ToJson(receipt);
    for (const char* list : {"sessions", "changed", "forks", "left", "skipped"})
      json.emplace(list, Json::array());
    json.update({{"dry_run", arguments.dry_run}, {"file_versions", versions}});
    return PrintJson(json);
  }
  PrintResult(ReceiptInWords(receipt, arguments.dry_run));
  if (versions > 0)
    PrintResult(Concat("Versions of files that go from the snapshots with it: ", versions, "\n"));
  if (receipt.action == "redact")
    PrintDiagnostic(Concat(arguments.text ? ""
                                          : "A part of it that was repeated elsewhere, such as a "
                                            "password, needs modrail erase --text. ",
                           "For memory there is modrail memory erase --text.\n"));
}

// Runs `erase` so that the caches go as soon as the log has changed, and prints the receipt.
Task<Result<int>> EraseAndReport(
    const Arguments& arguments,
    const std::function<Task<Result<ErasureReceipt>>(EventStore&, ErasureOptions)>& erase) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  Result<void> removed = Ok();
  const auto remove_caches = [&](const ErasureReceipt& receipt) {
    const auto places = mods::Places::FromEnvironment();
    removed = mods::RemoveCaches(places, *store, receipt.sessions);
    if (removed)
      removed =
          environments::RemoveSavedScratch(places.Registry(), store->Name(), receipt.sessions);
  };
  SnapshotErasure of_files{*store, arguments};
  auto erased = co_await erase(
      *store, {.dry_run = arguments.dry_run,
               .before_erasing = std::bind_front(&SnapshotErasure::Prepare, &of_files),
               .on_erased = remove_caches});
  BOOST_OUTCOME_CO_TRY(const ErasureReceipt receipt, co_await of_files.Complete(std::move(erased)));
  PrintReceipt(arguments, receipt, of_files.versions.value_or(0));
  // The others have read the whole log anyway.
  if (!arguments.dry_run)
    co_await snapshots::RemoveUnused(*store, StoresOf(*store),
                                     /*always=*/receipt.action != "erase" || of_files.lacks_note);
  BOOST_OUTCOME_CO_TRY(removed);
  co_return kExitDone;
}

Task<Result<int>> ListReceipts(const Arguments& arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(const auto receipts, co_await store->ReadReceipts());
  if (arguments.json) PrintJson(receipts);
  for (const Json& each : arguments.json ? std::vector<Json>() : receipts) {
    BOOST_OUTCOME_CO_TRY(const auto receipt, FromJson<ErasureReceipt>(each));
    PrintResult(ReceiptInWords(receipt, /*dry_run=*/false));
  }
  co_return kExitDone;
}

Task<Result<int>> EraseCommand(Arguments arguments) {
  if (arguments.receipts) co_return co_await ListReceipts(arguments);
  if (arguments.session_id.empty() && !arguments.text)
    co_return Error{ErrorCode::kInvalidArgument, "name a session, or give --text or --receipts"};
  if (arguments.text) arguments.text = TextToErase(*arguments.text);
  co_return co_await EraseAndReport(arguments, [&](EventStore& store, ErasureOptions options) {
    if (arguments.text)
      return EraseText(store, arguments.session_id, *arguments.text, std::move(options));
    if (arguments.at_seq)
      return EraseRecord(store, {arguments.session_id, *arguments.at_seq}, std::move(options));
    return EraseSession(store, arguments.session_id, std::move(options));
  });
}

Task<Result<int>> PruneCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const std::int64_t before_ms,
                       ParseMoment("--older-than", arguments.since.value_or("")));
  co_return co_await EraseAndReport(arguments, [&](EventStore& store, ErasureOptions options) {
    return PruneSessions(store, before_ms, std::move(options));
  });
}

Task<Result<int>> HoldCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  if (!arguments.session_id.empty()) {
    BOOST_OUTCOME_CO_TRY(co_await store->SetOnHold(arguments.session_id, !arguments.lifts_hold));
    if (arguments.json)
      PrintJson({{"session_id", arguments.session_id}, {"on_hold", !arguments.lifts_hold}});
    else
      PrintResult(Printable(Concat(arguments.session_id,
                                   arguments.lifts_hold ? " is no longer" : " is", " on hold.\n")));
    co_return kExitDone;
  }
  BOOST_OUTCOME_CO_TRY(const auto entries, co_await store->List());
  Json held = Json::array();
  for (const SessionEntry& entry : entries) {
    if (entry.on_hold) held.push_back({{"session_id", entry.id}, {"on_hold", true}});
    if (entry.on_hold && !arguments.json) PrintResult(Printable(entry.id + "\n"));
  }
  if (arguments.json) PrintJson(held);
  co_return kExitDone;
}

Task<Result<int>> BackupCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  BOOST_OUTCOME_CO_TRY(co_await store->Backup(arguments.name));
  const std::uintmax_t bytes = std::filesystem::file_size(arguments.name);
  const auto copy = snapshots::FolderOfStores(
      std::vector{RealPath(std::filesystem::absolute(arguments.name))}, "", "");
  const std::uintmax_t of_snapshots = snapshots::BackUpStores(StoresOf(*store), copy);
  if (arguments.json)
    PrintJson({{"file", std::filesystem::absolute(arguments.name)},
               {"bytes", bytes},
               {"snapshot_bytes", of_snapshots}});
  else
    PrintResult(Printable(Concat(
        "Wrote ", bytes, " bytes to ", arguments.name,
        of_snapshots == 0 ? "" : Concat(", and ", of_snapshots, " of snapshots to ", copy.native()),
        ".\n")));
  co_return kExitDone;
}

}  // namespace

void DefineRetention(CLI::App& app, Arguments& arguments) {
  CLI::App& erase = AddJsonCommand(
      app, arguments, "erase", EraseCommand,
      "Remove a session, or the text of one record, for good",
      "erase fix\n  modrail erase fix --seq 41\n  printenv LEAKED_KEY | modrail erase --text -");
  CLI::Option* id = erase.add_option("id", arguments.session_id, "The session's id");
  CLI::Option* seq =
      erase.add_option("--seq", arguments.at_seq, "Only this record's text, and its copies")
          ->type_name("N")
          ->needs(id);
  CLI::Option* text =
      erase
          .add_option("--text", arguments.text,
                      "Only this text, or stdin's for -; without an id, from all sessions")
          ->type_name("TEXT")
          ->excludes(seq);
  erase.add_flag("--receipts", arguments.receipts, "List what has been erased")->excludes(id, text);
  CLI::App& prune = AddJsonCommand(app, arguments, "prune", PruneCommand,
                                   "Remove old sessions, and give the space back",
                                   "prune --older-than 90d --dry-run");
  prune
      .add_option("--older-than", arguments.since,
                  "A span such as 90d since the last write, or a date")
      ->type_name("WHEN")
      ->required();
  for (CLI::App* command : {&erase, &prune})
    command->add_flag("--dry-run", arguments.dry_run, "Only say what would be erased");
  AddSessionCommand(app, arguments, "hold", HoldCommand,
                    "Keep a session from erase and prune. Without an id, list those on hold",
                    "hold fix", false)
      .add_flag("--release", arguments.lifts_hold, "Lift the hold")
      ->needs("id");
  AddJsonCommand(app, arguments, "backup", BackupCommand, "Copy the log, even while it is in use",
                 "backup log-copy.db")
      .add_option("file", arguments.name, "A new file")
      ->required();
}

}  // namespace modrail::cli
