#include "snapshots/history/rewind.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/key.hpp"
#include "snapshots/history/changes.hpp"
#include "snapshots/history/library.hpp"
#include "snapshots/history/neighbours.hpp"
#include "snapshots/recorder.hpp"

namespace modrail::snapshots {
namespace {

std::vector<const Step*> RewindsAmong(std::span<const Step> steps) {
  std::vector<const Step*> rewinds;
  for (const Step& step : steps) {
    if (step.rewind) rewinds.push_back(&step);
  }
  return rewinds;
}

std::int64_t MomentOf(std::span<const Step> steps, const Position& position) {
  const auto first = std::ranges::find_if(steps, [&](const Step& step) {
    return step.author != Author::kPerson && !step.position.IsUpTo(position);
  });
  return first == steps.end() ? std::numeric_limits<std::int64_t>::max() : first->at_us - 1;
}

std::int64_t MomentBeforeLastRewind(std::span<const Step> steps) {
  std::vector<const Step*> rewinds = RewindsAmong(steps);
  if (rewinds.empty())
    throw ResultError({ErrorCode::kInvalidArgument, "the session has no rewind to undo"});
  const Step* first = rewinds.back();
  // One that was cut off, or tried again in vain, counts as one with the next.
  for (rewinds.pop_back();
       !rewinds.empty() && (rewinds.back()->is_unfinished || first->changes.empty()) &&
       rewinds.back()->rewind->after_us == first->rewind->after_us;
       rewinds.pop_back())
    first = rewinds.back();
  if (std::ranges::any_of(steps, [&](const Step& step) {
        return step.author == Author::kAgent && step.at_us > first->at_us && !step.changes.empty();
      }))
    throw ResultError(
        {ErrorCode::kConflict,
         Concat("the agent has changed files since that rewind. To undo both, pass --to ",
                first->position.seq - 1)});
  return first->at_us - 1;
}

// All but its trees.
RewindIntent IntentOf(const Ledger& ledger, std::span<const Step> steps, const RewindOrder& order) {
  RewindIntent intent{.is_undo = order.is_undo, .is_forced = order.is_forced};
  const std::vector<const Step*> rewinds = RewindsAmong(steps);
  const Position run =
      ledger.runs.empty() ? Position{ledger.session_id} : ledger.runs.back().position;
  const Step* last =
      rewinds.empty() || rewinds.back()->position.IsUpTo(run) ? nullptr : rewinds.back();
  if (order.after) {
    intent.after_us = MomentOf(steps, *order.after);
  } else if (last != nullptr && last->is_unfinished && (!order.is_undo || last->rewind->is_undo)) {
    intent = *last->rewind;
    intent.is_forced = intent.is_forced || order.is_forced;
  } else if (order.is_undo) {
    intent.after_us = MomentBeforeLastRewind(steps);
  } else {
    intent.after_us = MomentOf(steps, run);
    // Undoing one that went further back would bring the earlier runs' changes back.
    if (last != nullptr && !last->rewind->is_undo)
      intent.after_us = std::min(intent.after_us, last->rewind->after_us);
  }
  return intent;
}

std::vector<Obstacle> GapsIn(const Ledger& ledger, std::span<const Step> steps,
                             std::int64_t after_us) {
  std::vector<Obstacle> gaps;
  std::set<std::string> calls;
  for (const Step& step : steps) {
    if ((step.unknown || (step.tree.empty() && !step.aside)) &&
        calls.insert(step.tool_use_id).second)
      gaps.push_back({"", Concat("what ", step.tool_use_id, " changed is not known: ",
                                 step.unknown.value_or("it has no snapshot"))});
  }
  if (std::ranges::any_of(ledger.entries, [&](const LedgerEntry& each) {
        return each.is_imported && each.shot.at_us > after_us;
      }))
    gaps.push_back({"", "the session was imported, so its snapshots may be of another folder"});
  return gaps;
}

std::optional<std::string> NoteOnCommits(std::span<const Step> steps) {
  std::vector<std::string> moves;
  for (const Step& step : steps) {
    if (step.moved_head) moves.push_back(Concat(step.tool_use_id, " ", *step.moved_head));
  }
  if (moves.empty()) return std::nullopt;
  return Concat("The agent made commits, checked something out or removed a repository: ",
                Abbreviate(absl::StrJoin(moves, "; "), 1000),
                ". A rewind touches no .git, so commits, branches and the index stay as the agent "
                "left them.");
}

class Rewinder {
 public:
  Rewinder(EventStore& store, Amendment& amendment, Ledger ledger, const Site& site,
           std::filesystem::path stores, RewindOrder order)
      : store_(store),
        amendment_(amendment),
        ledger_(std::move(ledger)),
        site_(site),
        stores_(std::move(stores)),
        order_(std::move(order)),
        place_(PlaceNow()),
        recorder_(site, place_, stores_) {}

  Task<RewindReport> Run() {
    const Shot present = co_await TakePresent();
    const Library library = co_await Library::OpenFor(stores_, ledger_, {recorder_.store()});
    ledger_.entries.push_back(
        {{ledger_.session_id, amendment_.state().seq + 1, Clock::System()->NowMs()},
         ledger_.session_id,
         present});
    std::vector<Step> steps = StepsOf(library.objects(), ledger_);
    RewindIntent intent = IntentOf(ledger_, steps, order_);
    intent.before = present;
    const std::vector<FileChange> tidying = TidyingAfter(library.objects(), steps, *present.tree);
    std::erase_if(steps, [&](const Step& step) { return step.at_us <= intent.after_us; });
    co_await Plan(library.objects(), std::move(steps), intent);
    const UndoPlan& plan = report_.plan;
    if (plan.conflicts.empty() && !order_.is_dry_run && !(plan.changes.empty() && tidying.empty()))
      co_await CarryOut(library.objects(), std::move(intent), tidying);
    co_return std::move(report_);
  }

 private:
  Place PlaceNow() const {
    const auto last =
        std::ranges::find_if(ledger_.entries.rbegin(), ledger_.entries.rend(),
                             [](const LedgerEntry& each) { return each.shot.tree.has_value(); });
    if (last == ledger_.entries.rend()) {
      const bool has_failed = !ledger_.entries.empty();
      throw ResultError(
          {ErrorCode::kIo, has_failed ? "the session has no snapshot: " +
                                            ledger_.entries[0].shot.missing.value_or("")
                                      : "the session has no snapshot, so nothing can be rewound. "
                                        "modrail changes shows what its records tell"});
    }
    return {site_.layout.root, site_.layout.kind,
            IdempotencyKeyOf(ledger_.session_id, amendment_.state().created_ms, ""),
            last->shot.place->store,
            last->is_imported || order_.is_dry_run ? std::nullopt : last->shot.place->bucket};
  }

  Task<Shot> TakePresent() {
    recorder_.StampAfter(ledger_.entries.back().shot.at_us);
    if (place_.bucket) report_.notes = co_await recorder_.CatchUp(order_.secrets);
    shot_order_ = {.secrets = order_.secrets, .is_thorough = true};
    const std::optional<States> last = LastStates();
    // This process may lack the keys that the session had.
    for (const auto& [path, state] : last.value_or(States())) {
      if (state.kind == FileState::Kind::kSecret) shot_order_.secret_paths.insert(path);
    }
    // The agent may have removed the project's folder itself.
    if (std::error_code ignored;
        last && last->empty() && !order_.is_dry_run && site_.files->service() != nullptr)
      std::filesystem::create_directory(site_.layout.root, ignored);
    Shot present = co_await recorder_.Take(shot_order_);
    if (!present.tree)
      throw ResultError(
          {ErrorCode::kIo, "nothing was changed, since the files could not be saved first: " +
                               present.missing.value_or("")});
    co_return present;
  }

  // Nothing if the session's last snapshot is gone.
  std::optional<States> LastStates() const {
    const Objects objects({recorder_.store()}, /*writes=*/false);
    std::string last;
    for (const LedgerEntry& entry : ledger_.entries) last = entry.shot.tree.value_or(last);
    return objects.Find(last) ? std::optional(AllOf(objects, last)) : std::nullopt;
  }

  // Changes that change nothing, and only remove what a killed rewind was preparing beside them.
  static std::vector<FileChange> TidyingAfter(const Objects& objects, std::span<const Step> steps,
                                              const std::string& present) {
    const std::vector<const Step*> rewinds = RewindsAmong(steps);
    if (rewinds.empty() || !rewinds.back()->is_unfinished) return {};
    const RewindIntent& intent = *rewinds.back()->rewind;
    std::vector<FileChange> changes =
        Compare(objects, intent.before.tree.value_or(""), intent.planned);
    for (FileChange& change : changes)
      change.before = change.after = StateAt(objects, present, change.path);
    return changes;
  }

  Task<> Plan(Objects& objects, std::vector<Step> steps, const RewindIntent& intent) {
    const std::vector<Obstacle> gaps = GapsIn(ledger_, steps, intent.after_us);
    for (const auto& note : {NoteOnCommits(steps), NoteOnCoverage(ledger_)}) {
      if (note) report_.notes.push_back(*note);
    }
    std::erase_if(steps, [](const Step& step) { return step.tree.empty(); });
    std::ranges::move(co_await MindNeighbours(store_, stores_, ledger_, steps),
                      std::back_inserter(report_.notes));
    UndoPlan& plan = report_.plan =
        PlanUndo(objects, {steps, intent.after_us, *intent.before.tree, intent.is_forced});
    std::ranges::copy(gaps, std::back_inserter(intent.is_forced ? plan.left : plan.conflicts));
    std::set<std::string> asides;
    for (const Step& step : steps) {
      if (step.aside && std::ranges::count(plan.left, *step.aside, &Obstacle::path) == 0 &&
          asides.insert(*step.aside).second)
        plan.left.push_back({*step.aside, "snapshots do not cover it"});
    }
  }

  Task<> CarryOut(const Objects& objects, RewindIntent intent, std::vector<FileChange> tidying) {
    UndoPlan& plan = report_.plan;
    States targets;
    for (const FileChange& change : plan.changes) targets[change.path] = change.after;
    intent.planned = co_await recorder_.Foresee(objects, targets);
    (co_await amendment_.Add(
         {ModRecorded{"", kSnapshotsMod, kRewindRecord, 1, ToJson(intent)}, Untold(intent)}))
        .value();
    co_await Apply(*site_.files, site_.layout.root, objects, std::move(tidying), /*durably=*/false);
    for (const auto& [path, error] :
         co_await Apply(*site_.files, site_.layout.root, objects, plan.changes, /*durably=*/true)) {
      const auto change = std::ranges::find(plan.changes, path, &FileChange::path);
      if (change == plan.changes.end()) continue;
      plan.left.push_back({path, error.value_or(change->before.is_folder()
                                                    ? "it still holds something, such as a .git"
                                                    : "it changed during the rewind")});
      report_.has_failed = report_.has_failed || error;
      plan.changes.erase(change);
    }
    const Shot after = co_await recorder_.Take(shot_order_);
    (co_await amendment_.Add({ModRecorded{"", kSnapshotsMod, kRewoundRecord, 1, ToJson(after)}}))
        .value();
    co_await recorder_.Finish();
  }

  StateWritten Untold(const RewindIntent& intent) const {
    Json untold;
    const ModState& state = amendment_.state().mod_state;
    if (state.contains(kSnapshotsMod) && state.at(kSnapshotsMod).contains(kUntoldKey))
      untold = state.at(kSnapshotsMod).at(kUntoldKey).value;
    std::vector<std::string> paths;
    for (const FileChange& change : report_.plan.changes) {
      if (change.before.has_content() || change.after.has_content()) paths.push_back(change.path);
    }
    if (!untold.is_array()) untold = Json::array();
    if (!paths.empty())
      untold.push_back(Concat(intent.is_undo ? "The user has taken a rewind of the project's files "
                                               "back. These have changed again: "
                                             : "The user has rewound the project's files to an "
                                               "earlier state, which undid changes of yours in: ",
                              PathsInWords(paths), ". Read a file again before you rely on it."));
    return {.mod = kSnapshotsMod, .name = kUntoldKey, .value = std::move(untold)};
  }

  EventStore& store_;
  Amendment& amendment_;
  Ledger ledger_;
  const Site& site_;
  std::filesystem::path stores_;
  RewindOrder order_;
  Place place_;
  Recorder recorder_;
  ShotOrder shot_order_;
  RewindReport report_;
};

}  // namespace

Task<RewindReport> Rewind(EventStore& store, Amendment& amendment, Ledger ledger, const Site& site,
                          std::filesystem::path stores, RewindOrder order) {
  Rewinder rewinder(store, amendment, std::move(ledger), site, std::move(stores), std::move(order));
  co_return co_await rewinder.Run();
}

}  // namespace modrail::snapshots
