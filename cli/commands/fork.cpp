#include <absl/cleanup/cleanup.h>

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "cli/recorded_files.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "server/adoption.hpp"

namespace modrail::cli {
namespace {

Task<Result<std::int64_t>> LastGoodSeq(EventStore& store, std::string session_id) {
  std::int64_t seq = 0;
  const auto read = co_await ForEachKeptRecord(
      store, std::move(session_id), 0, [&](const Record& record) { seq = record.seq; },
      [](const Error&) {});
  if (read) co_return seq;
  if (read.error().code != ErrorCode::kLogDamaged || seq == 0) co_return read.error();
  PrintWarning(Concat(read.error().message, ". The fork knows nothing after record ", seq,
                      ", so it may repeat tool calls that came later."));
  co_return seq;
}

Result<std::filesystem::path> NewWorkspace(const std::string& given) {
  const std::filesystem::path folder = RealPath(std::filesystem::absolute(given));
  std::error_code error;
  if (given.empty() || !IsUtf8(folder.native()))
    return Error{ErrorCode::kInvalidArgument, "--workspace needs the name of a folder, in UTF-8"};
  if (exists(folder, error) && !(is_directory(folder, error) && is_empty(folder, error)))
    return Error{ErrorCode::kAlreadyExists,
                 Concat(folder.native(), " exists, and is no empty folder")};
  return folder;
}

// The fork keeps its guards, and stays contained if it was.
Task<> MoveFork(EventStore& store, std::string id, std::filesystem::path folder) {
  Amendment amendment = (co_await Amendment::Begin(store, id)).value();
  SessionSettings& settings = amendment.settings;
  Remembered kept = RememberedBy(settings).value();
  BringGuards(LoadQuietly(settings.root, kept.flags), settings.root, folder, /*replaces=*/false);
  kept.flags.workspaces.reset();
  if (kept.flags.environment.value_or("").starts_with("ssh:"))
    kept.flags.environment = environments::kSandbox;
  settings.root = folder;
  settings.embedder = StoredForm(kept);
  (co_await amendment.Add({})).value();
  (co_await amendment.End()).value();
}

// If that fails, the folder is left empty.
Task<Result<std::string>> ForkInto(EventStore& store, ForkPoint parent, std::string id,
                                   std::filesystem::path folder) {
  std::error_code error;
  const bool is_new = create_directories(folder, error);
  if (error) co_return SystemError("cannot make " + folder.string(), error.value());
  absl::Cleanup undo = [&] {
    (void)RemoveTree(folder);
    if (!is_new) create_directory(folder, error);
  };
  co_await CheckOut(store, parent.session_id, parent.seq, folder);
  BOOST_OUTCOME_CO_TRY(id, co_await ForkSession(store, parent, id));
  std::move(undo).Cancel();
  co_await MoveFork(store, id, folder);
  co_return id;
}

Task<Result<int>> ForkCommand(std::shared_ptr<const std::optional<std::string>> workspace,
                              Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  ForkPoint parent{arguments.session_id, arguments.at_seq.value_or(0)};
  if (!arguments.at_seq) {
    BOOST_OUTCOME_CO_TRY(parent.seq, co_await LastGoodSeq(*store, parent.session_id));
  }
  std::filesystem::path folder;
  if (*workspace) {
    BOOST_OUTCOME_CO_TRY(folder, NewWorkspace(**workspace));
  }
  auto forking = folder.empty() ? ForkSession(*store, parent, arguments.other_session_id)
                                : ForkInto(*store, parent, arguments.other_session_id, folder);
  BOOST_OUTCOME_CO_TRY(const std::string id, co_await std::move(forking));
  BOOST_OUTCOME_CO_TRY(co_await server::AdoptOpenRun(*store, id));
  if (arguments.json) {
    PrintJson({{"session_id", id}, {"parent_id", parent.session_id}, {"seq", parent.seq}});
  } else {
    PrintResult(id + "\n");
  }
  PrintDiagnostic(
      Printable(Concat("Forked at record ", parent.seq,
                       folder.empty() ? ". Files are not rewound; --workspace gives it its own"
                                      : ", with the files of then in " + folder.string(),
                       ". Go on with: modrail resume ", id, " [PROMPT]\n")));
  co_return kExitDone;
}

}  // namespace

void DefineFork(CLI::App& app, Arguments& arguments) {
  const auto workspace = std::make_shared<std::optional<std::string>>();
  CLI::App& fork = AddSessionCommand(
      app, arguments, "fork", std::bind_front(ForkCommand, workspace),
      "Start a session from another's records", "fork fix --at 41 --session fix-2");
  fork.add_option("--at", arguments.at_seq, "The last record to keep; by default the last good one")
      ->type_name("SEQ");
  fork.add_option("--session", arguments.other_session_id, "A name for the new session")
      ->type_name("NEW");
  fork.add_option("--workspace", *workspace,
                  "A new folder for it to live in, with the files as they were")
      ->type_name("DIR");
}

}  // namespace modrail::cli
