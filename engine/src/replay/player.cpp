#include "engine/src/replay/player.hpp"

#include "engine/src/control/outside.hpp"
#include "engine/src/journal/record_fields.hpp"
#include "engine/src/replay/detached.hpp"
#include "engine/src/replay/tape.hpp"
#include "modrail/engine/readings.hpp"
#include "modrail/engine/unseen_work.hpp"

namespace modrail::engine {
namespace {

// More turns of the loop than lie between any two things that the engine does by itself.
constexpr int kQuietTurns = 24;
constexpr std::chrono::milliseconds kIdleTick{2};
constexpr int kTicksBeforeReordering = 5;
constexpr int kTicksBeforeReorderingSessions = 100;
constexpr int kTicksBeforeGivingUp = 250;

// Returns once `activity` has stood still for a while.
Task<> Settle(std::function<std::int64_t()> activity) {
  const auto executor = co_await asio::this_coro::executor;
  for (int quiet = 0; quiet < kQuietTurns; ++quiet) {
    const std::int64_t before = activity();
    co_await asio::post(executor, asio::use_awaitable);
    if (activity() != before) quiet = 0;
  }
}

// Plays one opening: starts what its user started, and feeds the engine when it is told to.
class Player {
 public:
  Player(const asio::any_io_executor& executor, TapedOpening part, ReplayReport& report)
      : leg_(std::make_shared<Leg>(executor, std::move(part.options))),
        truth_(std::move(part.truth)),
        tape_(Detach<Tape>(*leg_, truth_, executor, std::move(part.records), report)),
        report_(report) {}

  Task<Result<void>> Begin() {
    const SessionOpened opened = *tape_.records()[0].As<SessionOpened>();
    leg_->Seed(opened.random_seed.value_or(0));
    HandOverReadings();
    BOOST_OUTCOME_CO_TRY(co_await RegisterDetached(*leg_, opened.settings.root,
                                                   opened.settings.principal.value_or(""),
                                                   opened.edition.value_or(1)));
    is_playing_ = true;
    Start(RaiseOpeningStations(*leg_, opened));
    co_return Ok();
  }

  // These three say whether anything has moved.

  bool Step() {
    return !is_at_cut() && Moved(tape_.Advance() || tape_.ReleaseAwaiting() || StartNextAct());
  }
  bool StepOutOfOrder() { return !is_at_cut() && Moved(tape_.ServeOutOfOrder()); }
  // While it is another's turn, a look at the inbox that found nothing need not wait.
  bool StepAhead() { return !is_at_cut() && !tape_.IsInputDue() && tape_.ReleaseAwaiting(); }

  // Stops the engine, and sets its state from the records. Says whether there is more to play.
  Task<bool> PassCut(bool is_last) {
    tape_.Mute();
    leg_->run().Cancel();
    act_->Cancel();
    (void)co_await Clock::System()->Within(leg_->options().handler_budget, EndOfAct());
    is_playing_ = tape_.SkipCut() && !report_.divergence && !is_last;
    const auto played = is_playing_ ? tape_.played() : std::span(tape_.records());
    for (; evolved_ < played.size(); ++evolved_) Evolve(truth_, played[evolved_]);
    if (is_playing_) leg_->journal().state_for_driver() = truth_;
    co_return is_playing_;
  }

  Task<> End() {
    if (is_playing_) (void)co_await PassCut(/*is_last=*/true);
    tape_.Stop();  // After a divergence it may have a stretch left, which nobody will play.
    co_await DropDetached(leg_);
  }

  bool is_at_cut() const { return tape_.Due() == nullptr; }
  // A handler may be waiting for something of its own, and has its budget for that.
  bool is_busy() const { return leg_->frames_at_work() > 0 || tape_.is_reading(); }
  const std::shared_ptr<Leg>& leg() const { return leg_; }
  Tape& tape() const { return tape_; }
  SessionState TakeTruth() { return std::move(truth_); }

 private:
  void Start(Task<> task) { act_ = Job::Start(leg_->executor(), std::move(task)); }

  void HandOverReadings() {
    for (const Record& record : tape_.records()) {
      const auto* effect = record.As<EffectFinished>();
      if (effect == nullptr || effect->kind != Readings::kKind) continue;
      leg_->journal().MakeUpSecrets(effect->secrets);
      Json& batches = leg_->info().Shared<Readings>()->by_mod[effect->mod];
      batches.push_back(leg_->journal().Unmasked(effect->value, effect->secrets));
    }
  }

  bool Moved(bool has_moved) {
    if (!has_moved) return false;
    leg_->approvals().Announce(leg_->state());
    leg_->run().Announce();
    return true;
  }

  Task<bool> EndOfAct() {
    const auto activity = [this] { return tape_.activity(); };
    while (!act_->done()) co_await Settle(activity);
    co_return true;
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
    const auto linger = [tape = &tape_] { return tape->AwaitWorkAtClosing(); };
    Start(ignore(CloseLeg(leg_, closed->As<SessionClosed>()->reason, linger)));
    return true;
  }

  std::shared_ptr<Leg> leg_;
  SessionState truth_;  // What the records add up to, as far as `evolved_`.
  Tape& tape_;
  const ReplayReport& report_;
  std::size_t evolved_ = 0;
  std::shared_ptr<Job> act_;
  std::int64_t started_at_ = 0;
  bool is_playing_ = false;
};

// Whenever the engine has settled, it gives the turn to the player whose record came first.
class Conductor {
 public:
  Conductor(std::vector<TapedOpening> parts, ReplayReport& report)
      : parts_(std::move(parts)), report_(report) {}

  Task<Result<SessionState>> Play() {
    const Result<void> played = co_await PlayAll();
    while (players_.size() > 1) co_await Retire(*players_.back());
    co_await players_.front()->End();
    BOOST_OUTCOME_CO_TRY(played);
    co_return players_.front()->TakeTruth();
  }

 private:
  Task<Result<void>> PlayAll() {
    BOOST_OUTCOME_CO_TRY(co_await BeginNextPart());
    const auto activity = [this] { return Activity(); };
    for (co_await Settle(activity); !report_.divergence; co_await Settle(activity)) {
      Player& first = FirstPlayer();
      if (next_part_ < parts_.size() &&
          parts_[next_part_].records[0].family_seq < first.tape().PlaceInFamily()) {
        BOOST_OUTCOME_CO_TRY(co_await BeginNextPart());
      } else if (!first.is_at_cut()) {
        co_await StepOrWait(first);
        continue;
      } else if (!co_await first.PassCut(/*is_last=*/false)) {
        if (&first == players_.front().get()) break;
        co_await Retire(first);
      }
      idle_ = 0;
    }
    co_return Ok();
  }

  Task<Result<void>> BeginNextPart() {
    TapedOpening& part = parts_[next_part_++];
    if (std::optional<ParentLink>& link = part.options.parent; link && !link->leg) {
      for (const auto& player : players_) {
        if (player->leg()->info().id == link->spawned.parent_id) link->leg = player->leg();
      }
      if (!link->leg) co_return Ok();  // Its parent's tape ends before it begins.
    }
    const auto executor = co_await asio::this_coro::executor;
    players_.push_back(std::make_unique<Player>(executor, std::move(part), report_));
    co_return co_await players_.back()->Begin();
  }

  Task<> Retire(Player& player) {
    co_await player.End();
    std::erase_if(players_, [&player](const auto& each) { return each.get() == &player; });
  }

  // Of tapes that have run out, a subagent's comes before its parent's.
  Player& FirstPlayer() const {
    const auto place = [](const auto& player) { return player->tape().PlaceInFamily(); };
    return **std::ranges::min_element(players_.rbegin(), players_.rend(), {}, place);
  }

  std::int64_t Activity() const {
    std::int64_t sum = 0;
    for (const auto& player : players_) sum += player->tape().activity();
    return sum;
  }

  bool Step(Player& first) {
    const auto steps_ahead = [&first](const auto& each) {
      return each.get() != &first && each->StepAhead();
    };
    if (std::ranges::any_of(players_, steps_ahead) || first.Step()) return true;
    if (idle_ >= kTicksBeforeReordering && first.StepOutOfOrder()) return true;
    // A handler that left no record may have run before another session's record that needs it.
    return idle_ >= kTicksBeforeReorderingSessions && std::ranges::any_of(players_, &Player::Step);
  }

  Task<> AwaitUnseenWork() const {
    const UnseenWork work = *players_.front()->leg()->info().Shared<UnseenWork>();
    for (const auto& wait : work.waits) co_await wait();
  }

  Task<> StepOrWait(Player& first) {
    const std::int64_t before = Activity();
    if (Step(first)) {
      idle_ = 0;
      co_return;
    }
    co_await first.leg()->clock().Sleep(kIdleTick);
    const auto is_busy = [&] {
      return std::ranges::any_of(players_, &Player::is_busy) || Activity() != before;
    };
    if (!is_busy()) co_await AwaitUnseenWork();
    idle_ = is_busy() ? 0 : idle_ + 1;
    if (idle_ < kTicksBeforeGivingUp) co_return;
    first.tape().GiveUpWaiting();
    idle_ = 0;
  }

  std::vector<TapedOpening> parts_;
  std::size_t next_part_ = 0;
  std::vector<std::unique_ptr<Player>> players_;  // In the order of their beginning.
  int idle_ = 0;                                  // Ticks in which nothing has happened.
  ReplayReport& report_;
};

}  // namespace

Task<Result<SessionState>> PlayTogether(std::vector<TapedOpening> parts, ReplayReport& report) {
  Conductor conductor(std::move(parts), report);
  co_return co_await conductor.Play();
}

}  // namespace modrail::engine
