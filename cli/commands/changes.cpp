#include "snapshots/history/changes.hpp"

#include <absl/strings/str_format.h>
#include <unistd.h>

#include "cli/commands/flags.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/history/library.hpp"
#include "snapshots/history/neighbours.hpp"

namespace modrail::cli {
namespace {

using snapshots::Step;

struct ChangesFlags {
  std::optional<std::int64_t> from_seq;
  std::optional<std::int64_t> to_seq;
  bool only_counts = false;
};

void AddIdsOf(const CallStory& call, std::set<std::string>& ids) {
  ids.insert(call.tool_use_id);
  for (const CallStory& nested : call.calls) AddIdsOf(nested, ids);
}

// Gives the moment after which the steps that are left came.
Task<std::int64_t> Narrow(EventStore& store, const Arguments& arguments, const ChangesFlags& flags,
                          const snapshots::Ledger& ledger, std::vector<Step>& steps) {
  std::string session_id = arguments.session_id;
  if (flags.to_seq) {
    const auto end = co_await snapshots::PositionOf(store, session_id, *flags.to_seq);
    std::erase_if(steps, [&](const Step& step) { return !step.position.IsUpTo(end); });
  }
  const auto start = co_await snapshots::PositionOf(store, session_id, flags.from_seq.value_or(0));
  std::int64_t after_us = 0;
  for (const Step& step : steps) {
    if (step.position.IsUpTo(start) && step.author != snapshots::Author::kPerson)
      after_us = step.at_us;
  }
  std::set<std::string> calls;
  if (arguments.filter.call) {
    const auto found = (co_await ExplainCall(store, session_id, *arguments.filter.call)).value();
    session_id = found.first;
    AddIdsOf(found.second, calls);
  }
  std::erase_if(steps, [&](const Step& step) {
    return step.position.IsUpTo(start) || !IsBeneath(ledger, step, session_id, calls);
  });
  co_return after_us;
}

Json LeftOutOf(const snapshots::Objects& objects, const std::string& tree) {
  Json left_out = Json::array();
  for (const auto& [path, state] : snapshots::AllOf(objects, tree)) {
    if (state.is_left_out())
      left_out.push_back({{"path", ValidUtf8(path)}, {"reason", EnumName(state.kind)}});
  }
  return left_out;
}

std::string LeftOutInWords(const Json& left_out) {
  constexpr std::size_t kShownMax = 5;
  std::string text = "Left out of the snapshots:";
  for (std::size_t at = 0; at < std::min(left_out.size(), kShownMax); ++at)
    text += Concat(at > 0 ? ", " : " ", StringMember(left_out[at], "path"), " (",
                   StringMember(left_out[at], "reason"), ")");
  return text + (left_out.size() > kShownMax
                     ? Concat(" and ", left_out.size() - kShownMax, " more; --json lists them.")
                     : ".");
}

Json FilesToJson(const snapshots::Patch& patch) {
  Json files = Json::array();
  for (const snapshots::PatchedFile& file : patch.files) {
    files.push_back({{"path", ValidUtf8(file.path)}, {"status", file.status}});
    if (file.old_path) files.back()["old_path"] = ValidUtf8(*file.old_path);
  }
  return files;
}

std::string CountsInWords(const snapshots::Patch& patch) {
  constexpr std::size_t kPathBytesMax = 10'000;
  std::string text;
  std::size_t insertions = 0;
  std::size_t deletions = 0;
  for (const snapshots::PatchedFile& file : patch.files) {
    const std::string counts =
        file.is_binary ? "binary" : Concat("+", file.insertions, " -", file.deletions);
    text += absl::StrFormat(
        "%-8s %11s  %s\n", file.status, counts,
        OneLine(ValidUtf8(file.old_path ? *file.old_path + " -> " + file.path : file.path),
                kPathBytesMax));
    insertions += file.insertions;
    deletions += file.deletions;
  }
  return Concat(text, "Files changed: ", patch.files.size(), ", lines added: ", insertions,
                ", removed: ", deletions, ".\n");
}

Task<Result<int>> ChangesCommand(std::shared_ptr<const ChangesFlags> flags, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  auto ledger = co_await ReadLedger(*store, co_await RootOf(*store, arguments.session_id),
                                    snapshots::Depth::kCalls);
  const auto library = co_await snapshots::Library::OpenFor(StoresOf(*store), ledger);
  std::vector<Step> steps = StepsOf(library.objects(), ledger);
  const std::int64_t after_us = co_await Narrow(*store, arguments, *flags, ledger, steps);
  const auto of_neighbours = co_await MindNeighbours(*store, StoresOf(*store), ledger, steps);
  auto [patch, notes] = ChangesOf(library.objects(), steps, after_us);
  notes.insert(notes.end(), of_neighbours.begin(), of_neighbours.end());
  if (auto note = NoteOnCoverage(ledger)) notes.push_back(std::move(*note));
  std::string last_tree;
  for (const snapshots::LedgerEntry& entry : ledger.entries)
    last_tree = entry.shot.tree.value_or(last_tree);
  const Json left_out = LeftOutOf(library.objects(), steps.empty() ? last_tree : steps.back().tree);
  if (arguments.json) {
    PrintJson({{"files", FilesToJson(patch)},
               {"patch", ValidUtf8(patch.text)},
               {"left_out", left_out},
               {"notes", notes}});
    co_return kExitDone;
  }
  // Anywhere but on a terminal, a patch must keep every byte.
  PrintResult(flags->only_counts           ? CountsInWords(patch)
              : isatty(STDOUT_FILENO) != 0 ? Printable(patch.text)
                                           : patch.text);
  if (patch.files.empty() && !flags->only_counts)
    notes.emplace_back("No change of the agent's stands.");
  if (!left_out.empty()) notes.push_back(LeftOutInWords(left_out));
  PrintNotes(notes);
  co_return kExitDone;
}

}  // namespace

void DefineChanges(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<ChangesFlags>();
  CLI::App& changes =
      AddSessionCommand(app, arguments, "changes", std::bind_front(ChangesCommand, flags),
                        "Print what the agent did to the files, as a patch", "changes fix --stat");
  changes.add_option("--call", arguments.filter.call, "Only this call's")->type_name("CALL");
  changes.add_option("--from", flags->from_seq, "Only those after this record")->type_name("SEQ");
  changes.add_option("--to", flags->to_seq, "Only those up to this record")->type_name("SEQ");
  changes.add_flag("--stat", flags->only_counts, "Print a line for each file");
}

}  // namespace modrail::cli
