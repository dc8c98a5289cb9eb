#include "modrail/engine/replay.hpp"

#include "engine/src/control/outside.hpp"
#include "engine/src/journal/record_fields.hpp"
#include "engine/src/replay/detached.hpp"
#include "engine/src/replay/dry_run_driver.hpp"
#include "engine/src/replay/tape.hpp"

namespace modrail {
namespace engine {
namespace {

// More turns of the loop than lie between any two things that the engine does by itself.
constexpr int kQuietTurns = 24;
constexpr std::chrono::milliseconds kIdleTick{2};
constexpr int kTicksBeforeReordering = 5;
constexpr int kTicksBeforeGivingUp = 250;

// Plays one opening: starts what its user started, and feeds the engine whenever that has settled.
class Player {
 public:
  Player(std::shared_ptr<Leg> leg, Tape& tape, SessionState& truth, const ReplayReport& report)
      : leg_(std::move(leg)), tape_(tape), truth_(truth), report_(report) {}

  Task<> Play(SessionOpened opened) {
    Start(RaiseOpeningStations(*leg_, std::move(opened)));
    do {
      co_await PlayToCut();
      tape_.Mute();
      leg_->run().Cancel();
      act_->Cancel();
      (void)co_await Clock::System()->Within(leg_->options().handler_budget, EndOfAct());
    } while (GoPastCut());
  }

 private:
  void Start(Task<> task) { act_ = Job::Start(leg_->executor(), std::move(task)); }

  Task<bool> EndOfAct() {
    while (!act_->done()) co_await Settle();
    co_return true;
  }

  bool GoPastCut() {
    const bool more = tape_.SkipCut() && !report_.divergence;
    const auto played = more ? tape_.played() : std::span(tape_.records());
    for (; evolved_ < played.size(); ++evolved_) Evolve(truth_, played[evolved_]);
    if (more) leg_->journal().state_for_driver() = truth_;
    return more;
  }

  Task<> Settle() {
    for (int quiet = 0; quiet < kQuietTurns; ++quiet) {
      const std::int64_t before = tape_.activity();
      co_await asio::post(leg_->executor(), asio::use_awaitable);
      if (tape_.activity() != before) quiet = 0;
    }
  }

  // Says whether the record that is due is the beginning of something that the user did.
  bool StartNextAct() {
    const Record& due = *tape_.Due();
    const auto ignore = []<class T>(Task<T> task) -> Task<> { (void)co_await std::move(task); };
    if (!act_->done() || leg_->run().is_closing()) return false;
    if (IsAnyOf<RunStarted, RunResumed>(due) && std::exchange(started_at_, due.seq) != due.seq) {
      Start(ignore(
          RunLeg(leg_, IsAnyOf<RunStarted>(due) ? RunOrder{*due.As<RunStarted>()} : RunOrder())));
      return true;
    }
    if (const auto* raised = due.As<EventRaised>();
        raised != nullptr && std::exchange(started_at_, due.seq) != due.seq) {
      Start(ignore(RaiseFromOutside(leg_, *raised)));
      return true;
    }
    if (!IsAnyOf<SessionClosed>(due) && KeyOf(due).kind() != Key::Kind::kClosing) return false;
    const auto closed = std::ranges::find_if(tape_.records(), IsAnyOf<SessionClosed>);
    Start(ignore(CloseLeg(leg_, closed->As<SessionClosed>()->reason)));
    return true;
  }

  Task<> PlayToCut() {
    for (int idle = 0; co_await Settle(), tape_.Due() != nullptr && !report_.divergence;) {
      const std::int64_t before = tape_.activity();
      if (tape_.Advance() || tape_.ReleaseAwaiting() || StartNextAct() ||
          (idle >= kTicksBeforeReordering && tape_.ServeOutOfOrder())) {
        leg_->approvals().Announce(leg_->state());
        idle = 0;
        continue;
      }
      co_await leg_->clock().Sleep(kIdleTick);
      // A handler may be waiting for something of its own, and has its budget for that.
      const bool busy =
          leg_->frames_at_work() > 0 || tape_.is_reading() || tape_.activity() != before;
      idle = busy ? 0 : idle + 1;
      if (idle < kTicksBeforeGivingUp) continue;
      tape_.GiveUpWaiting();
      idle = 0;
    }
  }

  std::shared_ptr<Leg> leg_;
  Tape& tape_;
  SessionState& truth_;  // What the records add up to, as far as `evolved_`.
  const ReplayReport& report_;
  std::size_t evolved_ = 0;
  std::shared_ptr<Job> act_;
  std::int64_t started_at_ = 0;
};

// It is never opened, and only stands for a subagent's place and its tools.
std::shared_ptr<Leg> ParentStandIn(const asio::any_io_executor& executor, LegOptions options) {
  auto leg = std::make_shared<Leg>(executor, std::move(options));
  Detach<DryRunDriver>(*leg, {});
  return leg;
}

class Replayer {
 public:
  Replayer(std::shared_ptr<EventStore> store, ReplayOptions options)
      : store_(std::move(store)), options_(std::move(options)) {}

  Task<Result<void>> ReplaySession(std::string id, std::optional<ParentLink> link) {
    if (!visited_.insert(id).second) co_return Ok();
    Progress progress{id, std::move(link)};
    BOOST_OUTCOME_CO_TRY(progress.imported_seq, co_await store_->ImportedSeq(id));
    ++report.sessions;
    BOOST_OUTCOME_CO_TRY(co_await ReplayOpenings(progress));
    if (report.divergence) report.divergence->session_id = id;
    for (const AgentSpawned& spawned : progress.agents) {
      if (report.divergence) break;
      const auto parent =
          ParentStandIn(co_await asio::this_coro::executor, {RunnerWith({}), id, progress.link});
      const Result<void> child =
          co_await ReplaySession(spawned.agent_id, ParentLink{parent, spawned});
      // A subagent that never began has no session.
      if (!child && child.error().code != ErrorCode::kNotFound) co_return child;
    }
    co_return Ok();
  }

  ReplayReport report;

 private:
  struct Progress {
    std::string id;
    std::optional<ParentLink> link;
    std::int64_t imported_seq = 0;
    SessionState truth;
    std::vector<AgentSpawned> agents;
    std::int64_t erased_ms = 0;  // The latest erasure from the records so far.
  };

  std::shared_ptr<const RunnerOptions> RunnerWith(std::vector<Mod> mods) const {
    return std::make_shared<const RunnerOptions>(
        RunnerOptions{.store = store_,
                      .mods = std::move(mods),
                      .handler_budget = options_.handler_budget,
                      .agent_depth_max = options_.agent_depth_max});
  }

  // One opening is in memory at a time.
  Task<Result<void>> ReplayOpenings(Progress& progress) {
    std::vector<Record> opening;
    for (std::int64_t seq = 0; !report.divergence;) {
      BOOST_OUTCOME_CO_TRY(const auto page, co_await store_->Read(progress.id, {.after_seq = seq}));
      if (page.empty()) co_return co_await ReplayOpening(progress, std::move(opening));
      for (const StoredRecord& stored : page) {
        BOOST_OUTCOME_CO_TRY(Record record, DecodeRecord(stored));
        if (IsAnyOf<SessionOpened>(record)) {
          BOOST_OUTCOME_CO_TRY(co_await ReplayOpening(progress, std::exchange(opening, {})));
        }
        opening.push_back(std::move(record));
      }
      seq = page.back().seq;
    }
    co_return Ok();
  }

  Task<Result<void>> ReplayOpening(Progress& progress, std::vector<Record> records) {
    if (records.empty() || report.divergence) co_return Ok();
    const auto* opened = records[0].As<SessionOpened>();
    const bool wanted = progress.link || records[0].seq > options_.after_seq;
    for (const Record& record : records) {
      if (wanted && IsAnyOf<AgentSpawned>(record))
        progress.agents.push_back(*record.As<AgentSpawned>());
    }
    const std::size_t checkable = CountUnerased(progress, records);
    // One that names no session was made from another program's transcript.
    const bool plays = wanted && opened != nullptr && !opened->session_id.empty() && checkable > 0;
    const auto end = records.begin() + static_cast<std::ptrdiff_t>(plays ? checkable : 0);
    if (plays) {
      SessionOpened shown = *opened;
      if (records[0].seq <= progress.imported_seq) shown.settings.embedder = nullptr;
      BOOST_OUTCOME_CO_TRY(auto mods, options_.mods_for(shown));
      const SessionOpened whole = *opened;
      std::vector<Record> played(std::make_move_iterator(records.begin()),
                                 std::make_move_iterator(end));
      BOOST_OUTCOME_CO_TRY(co_await Play(progress, whole, std::move(played), std::move(mods)));
    }
    for (auto rest = end; rest != records.end(); ++rest) Evolve(progress.truth, *rest);
    co_return Ok();
  }

  // How many of an opening's records were made from what the log still holds.
  std::size_t CountUnerased(Progress& progress, const std::vector<Record>& records) {
    // An opening that began before an erasure had the erased text in its state.
    std::size_t count = records[0].time_ms < progress.erased_ms ? 0 : records.size();
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (!records[i].erased_ms) continue;
      if (progress.erased_ms == 0) report.erased.push_back({progress.id, records[i].seq});
      progress.erased_ms = std::max(progress.erased_ms, *records[i].erased_ms);
      count = std::min(count, i);
    }
    return count;
  }

  Task<Result<void>> Play(Progress& progress, SessionOpened opened, std::vector<Record> records,
                          std::vector<Mod> mods) {
    const auto executor = co_await asio::this_coro::executor;
    const auto leg =
        std::make_shared<Leg>(executor, LegOptions{.runner = RunnerWith(std::move(mods)),
                                                   .session_id = opened.session_id,
                                                   .parent = progress.link,
                                                   .stored_as = progress.id});
    Tape& tape = Detach<Tape>(*leg, progress.truth, executor, std::move(records), report);
    const Result<void> registered = co_await RegisterDetached(
        *leg, opened.settings.root, opened.settings.principal.value_or(""),
        opened.edition.value_or(1));
    if (registered) co_await Player(leg, tape, progress.truth, report).Play(std::move(opened));
    co_await DropDetached(leg);
    co_return registered;
  }

  std::shared_ptr<EventStore> store_;
  ReplayOptions options_;
  std::set<std::string> visited_;
};

// The parents of a subagent whose session is replayed alone.
Task<Result<std::optional<ParentLink>>> ParentLinkOf(std::shared_ptr<EventStore> store,
                                                     std::string id, int depth_left) {
  BOOST_OUTCOME_CO_TRY(const auto agent, co_await LoadAgentIdentity(*store, id));
  if (!agent || depth_left == 0) co_return std::optional<ParentLink>();
  BOOST_OUTCOME_CO_TRY(auto above, co_await ParentLinkOf(store, agent->parent_id, depth_left - 1));
  ParentLink link{ParentStandIn(co_await asio::this_coro::executor,
                                {std::make_shared<const RunnerOptions>(RunnerOptions{store}),
                                 agent->parent_id, std::move(above)})};
  BOOST_OUTCOME_CO_TRY(
      co_await ForEachRecord(*store, agent->parent_id, 0, [&](const Record& record) {
        const auto* spawned = record.As<AgentSpawned>();
        if (spawned != nullptr && spawned->agent_id == id) link.spawned = *spawned;
      }));
  co_return std::optional(std::move(link));
}

}  // namespace
}  // namespace engine

Task<Result<ReplayReport>> Replay(std::shared_ptr<EventStore> store, std::string session_id,
                                  ReplayOptions options) {
  constexpr int kGenerationsMax = 100;  // An imported file might hold a cycle.
  BOOST_OUTCOME_CO_TRY(auto link,
                       co_await engine::ParentLinkOf(store, session_id, kGenerationsMax));
  engine::Replayer replayer(std::move(store), std::move(options));
  BOOST_OUTCOME_CO_TRY(co_await replayer.ReplaySession(std::move(session_id), std::move(link)));
  co_return replayer.report;
}

}  // namespace modrail
