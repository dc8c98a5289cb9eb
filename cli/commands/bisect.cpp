#include <absl/strings/str_join.h>

#include "cli/commands/flags.hpp"
#include "cli/session_files.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"
#include "snapshots/history/changes.hpp"
#include "snapshots/history/library.hpp"
#include "snapshots/history/scratch_copy.hpp"

namespace modrail::cli {
namespace {

constexpr int kSkipStatus = 125;
constexpr std::int64_t kShownOutputBytes = 2000;

struct BisectFlags {
  std::vector<std::string> command;
  std::optional<std::int64_t> from_seq;
  std::optional<std::int64_t> timeout_ms;
};

// The states of the files: that before the first step, and then that after each.
class Bisection {
 public:
  Bisection(const BisectFlags& flags, const snapshots::Site& site, snapshots::ScratchCopy& copy,
            std::vector<snapshots::Step> steps, bool is_quiet)
      : flags_(flags), site_(site), copy_(copy), steps_(std::move(steps)), is_quiet_(is_quiet) {}

  Task<> Run() {
    std::size_t good = 0;
    std::size_t bad = steps_.size();
    if (co_await Passes(bad) != false) Fail("does not fail after the last call", "");
    if (co_await Passes(good) != true)
      Fail("does not pass before the first call",
           ". If it passed later on, name that record with --from");
    while (const auto middle = UntriedBetween(good, bad)) {
      if (const auto passes = co_await Passes(*middle)) (*passes ? good : bad) = *middle;
    }
    if (bad - good > 1)
      Fail(Concat("was skipped so often that the cause is one of ", bad - good,
                  " steps, up to record ", steps_[bad - 1].position.seq),
           "");
    culprit = &steps_[bad - 1];
    output = tried_[bad];
  }

  std::size_t tries() const { return tried_.size(); }
  const snapshots::Step* culprit = nullptr;
  std::string output;  // Of the command after it.

 private:
  [[noreturn]] void Fail(std::string_view what, std::string_view cure) const {
    throw ResultError(
        {ErrorCode::kConflict,
         Concat("the command ", what, cure, output.empty() ? "" : ". It printed:\n", output)});
  }

  // The nearest to the middle.
  std::optional<std::size_t> UntriedBetween(std::size_t good, std::size_t bad) const {
    const std::size_t middle = (good + bad) / 2;
    for (std::size_t distance = 0; distance < bad - good; ++distance) {
      for (const std::size_t index : {middle + distance, middle - distance}) {
        if (index > good && index < bad && !tried_.contains(index)) return index;
      }
    }
    return std::nullopt;
  }

  // Nothing if it skips that state.
  Task<std::optional<bool>> Passes(std::size_t index) {
    constexpr std::int64_t kUsualTimeoutMs = 3'600'000;
    co_await copy_.Show(index == 0 ? steps_[0].tree_before : steps_[index - 1].tree);
    environments::Launch launch{flags_.command, copy_.folder()};
    if (launch.arguments.size() == 1)
      launch.arguments.insert(launch.arguments.begin(), {"sh", "-c"});
    launch.variables["PWD"] = copy_.folder();
    launch.variables["GIT_CEILING_DIRECTORIES"] =
        std::filesystem::path(copy_.folder()).parent_path();
    const ProcessResult ran =
        (co_await site_.commands->Ask(environments::RunProgram{
             launch, std::nullopt, flags_.timeout_ms.value_or(kUsualTimeoutMs), kShownOutputBytes}))
            .value();
    (co_await site_.commands->Ask(environments::EndProcesses{""})).value();
    output = tried_[index] = ValidUtf8(ran.output + ran.side);
    const bool passes = ran.status == 0 && !ran.timed_out;
    if (!is_quiet_)
      PrintDiagnostic(Concat(index == 0 ? "at the start"
                                        : Concat("after ",
                                                 steps_[index - 1].tool_use_id.empty()
                                                     ? "a change from outside"
                                                     : Printable(steps_[index - 1].tool_use_id),
                                                 ", at record ", steps_[index - 1].position.seq),
                             ": ",
                             passes                      ? "passes"
                             : ran.timed_out             ? "times out"
                             : ran.status == kSkipStatus ? "is skipped"
                                                         : "fails",
                             "\n"));
    co_return ran.status == kSkipStatus ? std::nullopt : std::optional(passes);
  }

  const BisectFlags& flags_;
  const snapshots::Site& site_;
  snapshots::ScratchCopy& copy_;
  std::vector<snapshots::Step> steps_;
  bool is_quiet_;
  std::map<std::size_t, std::string> tried_;  // With their output.
};

// Each leaves another tree than the one before it.
Task<std::vector<snapshots::Step>> StepsToBisect(EventStore& store, const BisectFlags& flags,
                                                 const snapshots::Ledger& ledger,
                                                 snapshots::Objects& objects) {
  const auto start =
      co_await snapshots::PositionOf(store, ledger.session_id, flags.from_seq.value_or(0));
  std::vector<snapshots::Step> all = StepsOf(objects, ledger);
  std::erase_if(all, [&](const snapshots::Step& step) { return step.position.IsUpTo(start); });
  PrintNotes(NotesOn(all));
  std::vector<snapshots::Step> steps;
  for (snapshots::Step& step : all) {
    if (step.tree.empty() ||
        std::ranges::all_of(step.changes, &snapshots::FileChange::touches_left_out))
      continue;
    if (!steps.empty() && steps.back().tree == step.tree) steps.pop_back();
    steps.push_back(std::move(step));
  }
  if (steps.empty())
    throw ResultError(
        {ErrorCode::kConflict, "the session has no snapshots between which a file changed"});
  co_return steps;
}

void PrintCulprit(const Bisection& bisection, bool as_json) {
  constexpr std::size_t kListBytesMax = 1000;
  const snapshots::Step& step = *bisection.culprit;
  std::vector<std::string> files;
  for (const snapshots::FileChange& change : step.changes) {
    if (change.before.has_content() || change.after.has_content())
      files.push_back(ValidUtf8(change.path));
  }
  const bool is_call = step.author == snapshots::Author::kAgent;
  if (as_json) {
    return PrintJson({{"session_id", step.position.session_id},
                      {"tool_use_id", is_call ? Json(step.tool_use_id) : Json()},
                      {"seq", step.position.seq},
                      {"tool", is_call ? Json(step.tool) : Json()},
                      {"author", EnumName(step.author)},
                      {"files", files},
                      {"tries", bisection.tries()}});
  }
  const std::string who = is_call       ? Concat("the ", step.tool, " call ", step.tool_use_id)
                          : step.rewind ? "a rewind"
                                        : "a change that was not the agent's";
  PrintResult(Printable(
      Concat("It first fails after ", who, ", at record ", step.position.seq, " of the session ",
             step.position.session_id,
             ".\nThat changed: ", OneLine(absl::StrJoin(files, ", "), kListBytesMax), "\n",
             bisection.output.empty() ? "" : "The command printed:\n", bisection.output)));
}

Task<> Bisect(EventStore& store, const Arguments& arguments, const BisectFlags& flags,
              SessionFiles& files) {
  auto ledger = co_await ReadLedger(store, arguments.session_id, snapshots::Depth::kCalls);
  const auto library = co_await snapshots::Library::OpenFor(StoresOf(store), ledger);
  auto steps = co_await StepsToBisect(store, flags, ledger, library.objects());
  const snapshots::Site& site = files.site;
  // A local agent may read its scratch folder unasked, and the copy has the denied files too.
  std::optional<snapshots::ScratchFolder> own;
  if (site.layout.kind == environments::kLocal) own.emplace(HomeOfScratch(store));
  const std::filesystem::path outer =
      own ? own->path() : std::filesystem::path(site.layout.scratch) / "bisect";
  snapshots::ScratchCopy copy(site, library.objects(),
                              outer / std::filesystem::path(site.layout.root).filename());
  Bisection bisection(flags, site, copy, std::move(steps), arguments.json);
  co_await Finally(bisection.Run(), [&]() -> Task<> {
    co_await copy.Empty();
    co_await files.Close(/*has_changed=*/false);
  });
  PrintCulprit(bisection, arguments.json);
}

Task<Result<int>> BisectCommand(std::shared_ptr<const BisectFlags> flags, Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
  arguments.session_id = co_await RootOf(*store, arguments.session_id);
  const auto files =
      co_await SessionFiles::Open(*store, arguments, arguments.session_id, /*runs_commands=*/true);
  // Nothing is recorded, but the session's own environment must not be in use.
  std::optional<Amendment> hold;
  if (files->site.layout.kind != environments::kLocal)
    hold = (co_await Amendment::Begin(*store, arguments.session_id)).value();
  co_await Finally(Bisect(*store, arguments, *flags, *files), [&]() -> Task<> {
    if (hold) (co_await hold->End()).value();
  });
  co_return kExitDone;
}

}  // namespace

void DefineBisect(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<BisectFlags>();
  CLI::App& bisect = AddSessionCommand(
      app, arguments, "bisect", std::bind_front(BisectCommand, flags),
      "Find the first call after which a command fails", "bisect fix -- make test");
  bisect.add_option("command", flags->command, "After --. It runs in a scratch copy")
      ->required()
      ->allow_extra_args();
  bisect.add_option("--from", flags->from_seq, "A record at which it still passed")
      ->type_name("SEQ");
  AddSeconds(bisect, "--timeout", flags->timeout_ms, "For each try; 3600 by default");
  bisect.add_flag("--trust", arguments.trust, "Trust the project's settings of the environment");
}

}  // namespace modrail::cli
