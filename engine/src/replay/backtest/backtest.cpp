// Backtests sessions, several at once.
#include <deque>
#include <unordered_set>

#include "engine/src/replay/backtest/cue_reader.hpp"
#include "engine/src/replay/backtest/trial.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"

namespace modrail {
namespace engine {
namespace {

// One session's part of the work.
struct Sitting {
  std::unique_ptr<Trial> trial;
  std::vector<Cue> cues;
  std::optional<AgentIdentity> agent;
  ModState recorded_inheritance;
  std::int64_t records = 0;
  std::int64_t done = 0;
  bool has_ended = false;
};

// Enough of a session to load the candidates for it.
SessionState StateAtOpening(std::span<const Record> records) {
  SessionState state;
  for (const Record& record : records) {
    if (state.openings > 0 && record.As<PromptAccepted>() != nullptr) break;
    Evolve(state, record);
  }
  return state;
}

void AppendInOrder(std::vector<Finding> findings, std::vector<Finding>& all) {
  // The end of a call is judged before its gates are, since they wait for it.
  std::ranges::sort(findings, {}, [](const Finding& each) {
    return std::tie(each.seq, each.tool_use_id, each.reason);
  });
  std::ranges::move(findings, std::back_inserter(all));
}

void AddUses(const std::vector<ListenerUse>& uses, std::vector<ListenerUse>& all) {
  for (const ListenerUse& use : uses) {
    const auto same = std::ranges::find_if(all, [&](const ListenerUse& each) {
      return each.owner == use.owner && each.description == use.description;
    });
    ListenerUse& sum =
        same != all.end() ? *same : all.emplace_back(ListenerUse{use.owner, use.description});
    sum.offers += use.offers;
    sum.firings += use.firings;
    if (use.flaw) sum.flaw = use.flaw;
  }
}

class Backtester {
 public:
  Backtester(const asio::any_io_executor& executor, std::shared_ptr<EventStore> store,
             const BacktestOptions& options, BacktestReport& report)
      : executor_(executor),
        store_(std::move(store)),
        options_(options),
        report_(report),
        changed_(executor) {}

  Task<Result<void>> Run(std::vector<BacktestSubject> subjects) {
    for (const BacktestSubject& subject : subjects) unread_.insert(subject.session_id);
    for (BacktestSubject& subject : subjects) co_await Take(std::move(subject));
    // Only subagents that name each other as their parents are left.
    unread_.clear();
    for (auto& [parent, subject] : std::exchange(waiting_, {})) co_await Take(std::move(subject));
    while (running_ > 0) co_await changed_.Wait();
    co_return failure_ ? Result<void>(*failure_) : Ok();
  }

 private:
  // Sessions are read in order, a subagent's after its parent's, and then run side by side.
  Task<> Take(BacktestSubject subject) {
    while (running_ >= (options_.prepare ? 1 : options_.jobs)) co_await changed_.Wait();
    if (failure_) co_return;
    const auto sitting = std::make_shared<Sitting>();
    const Result<bool> is_read = co_await Read(subject, *sitting);
    if (is_read && !is_read.value())
      co_return void(waiting_.emplace(sitting->agent->parent_id, std::move(subject)));
    if (!is_read) Fail(is_read.error());
    unread_.erase(subject.session_id);
    if (sitting->trial) {
      sittings_.push_back(sitting);
      ++running_;
      Job::Start(executor_, Sit(sitting), [this, sitting] { End(*sitting); });
    }
    while (auto child = waiting_.extract(subject.session_id))
      co_await Take(std::move(child.mapped()));
  }

  // False if it must wait for its parent.
  Task<Result<bool>> Read(const BacktestSubject& subject, Sitting& sitting) {
    std::optional<CueReader> reader;
    for (bool is_last = false; !is_last;) {
      BOOST_OUTCOME_CO_TRY(const auto page,
                           co_await ReadPage(subject.session_id, sitting, is_last));
      if (!reader && page.empty()) co_return true;
      if (!reader) {
        const SessionState state = StateAtOpening(page);
        sitting.agent = state.agent;
        if (state.agent && unread_.contains(state.agent->parent_id)) co_return false;
        if (const auto* descended = page.front().As<SessionDescended>())
          sitting.recorded_inheritance = descended->state;
        sitting.trial = std::make_unique<Trial>(store_, subject.session_id, options_);
        BOOST_OUTCOME_CO_TRY(co_await sitting.trial->Open(state));
        reader.emplace(subject.session_id, AudienceOf(sitting.trial->candidates()));
      }
      for (const Record& record : page) reader->Add(record);
    }
    sitting.cues = reader->Finish();
    CountOnce(sitting.cues, subject.after_seq);
    co_return true;
  }

  // The records up to any damage, which is noted.
  Task<Result<std::vector<Record>>> ReadPage(const std::string& id, Sitting& sitting,
                                             bool& is_last) {
    std::vector<Record> records;
    const auto page = co_await store_->Read(id, {sitting.records});
    std::optional<Error> error = page ? std::nullopt : std::optional(page.error());
    for (std::size_t index = 0; !error && index < page.value().size(); ++index) {
      if (Result<Record> record = DecodeRecord(page.value()[index]); record) {
        sitting.records = records.emplace_back(std::move(record).value()).seq;
      } else {
        error = record.error();
      }
    }
    if (error && error->code != ErrorCode::kLogDamaged) co_return *error;
    if (error) report_.damage.push_back(*error);
    is_last = error || records.empty();
    co_return records;
  }

  static Audience AudienceOf(const Candidates& candidates) {
    return {candidates.mods().empty() ? "" : candidates.mods().front().name,
            [&candidates](std::string_view event) { return candidates.Hears(event); }};
  }

  // What is not counted is still raised, since a candidate's state may come of it.
  void CountOnce(std::vector<Cue>& cues, std::int64_t after_seq) {
    std::set<const PastCall*> repeated;
    for (Cue& cue : cues) {
      const bool is_known = std::ranges::any_of(
          cue.identities, [this](std::size_t identity) { return known_.contains(identity); });
      if (is_known && cue.kind == Cue::Kind::kCall) repeated.insert(cue.call.get());
      cue.counts = cue.position > after_seq && !is_known && !repeated.contains(cue.call.get());
    }
    for (const Cue& cue : cues) known_.insert(cue.identities.begin(), cue.identities.end());
    if (std::ranges::none_of(cues, &Cue::counts)) cues.clear();
  }

  Task<> Sit(std::shared_ptr<Sitting> sitting) {
    Trial& trial = *sitting->trial;
    const auto parent_runs = [&] {
      const auto own = std::ranges::find(sittings_, sitting);
      return sitting->agent && std::any_of(sittings_.begin(), own, [&](const auto& each) {
               return !each->has_ended && each->trial->session_id() == sitting->agent->parent_id;
             });
    };
    while (parent_runs()) co_await changed_.Wait();
    const auto progress = [this, &own = *sitting](std::int64_t seq) { Advance(own, seq); };
    try {
      if (!failure_) Inherit(*sitting);
      if (!failure_)
        (co_await trial.Run(std::move(sitting->cues), inheritances_, progress)).value();
    } catch (const ResultError& error) {
      Fail({error.code(), error.what()});
    } catch (...) {
      Fail({ErrorCode::kInternal, ExceptionMessage(std::current_exception())});
    }
    co_await trial.Close();
  }

  // If its parent is not tested, a mod has what the recorded one of its name had.
  void Inherit(Sitting& sitting) {
    Candidates& candidates = sitting.trial->candidates();
    if (auto own = inheritances_.extract(sitting.trial->session_id())) {
      candidates.state() = std::move(own.mapped());
      return;
    }
    for (const ListenerUse& use : candidates.uses())
      candidates.state().insert(sitting.recorded_inheritance.extract(use.owner));
  }

  void Advance(Sitting& sitting, std::int64_t seq) {
    if (seq <= sitting.done) return;
    done_ += seq - std::exchange(sitting.done, seq);
    if (options_.on_progress) options_.on_progress(done_);
  }

  void End(Sitting& sitting) {
    Advance(sitting, sitting.records);
    sitting.has_ended = true;
    --running_;
    for (; !sittings_.empty() && sittings_.front()->has_ended; sittings_.pop_front())
      Report(*sittings_.front()->trial);
    changed_.NotifyAll();
  }

  void Report(Trial& trial) {
    const std::size_t first = report_.changes.size();
    ++report_.sessions;
    report_.decisions += trial.report.decisions;
    AppendInOrder(std::move(trial.report.changes), report_.changes);
    AppendInOrder(std::move(trial.report.failures), report_.failures);
    AppendInOrder(std::move(trial.report.undetermined), report_.undetermined);
    if (first < report_.changes.size()) report_.changes[first].first = true;
    AddUses(trial.candidates().uses(), report_.listeners);
    if (options_.on_steps)
      options_.on_steps(trial.session_id(), trial.root(), std::move(trial.steps));
  }

  void Fail(Error error) {
    if (!failure_) failure_ = std::move(error);
  }

  asio::any_io_executor executor_;
  std::shared_ptr<EventStore> store_;
  const BacktestOptions& options_;
  BacktestReport& report_;
  Condition changed_;
  std::set<std::string> unread_;
  std::multimap<std::string, BacktestSubject> waiting_;  // By their parents.
  std::deque<std::shared_ptr<Sitting>> sittings_;        // Those that are not yet reported.
  std::unordered_set<std::size_t> known_;                // The identities of the cues so far.
  Inheritances inheritances_;
  int running_ = 0;
  std::int64_t done_ = 0;
  std::optional<Error> failure_;
};

}  // namespace
}  // namespace engine

Task<Result<void>> Backtest(std::shared_ptr<EventStore> store,
                            std::vector<BacktestSubject> subjects, const BacktestOptions& options,
                            BacktestReport& report) {
  if (options.jobs < 1)
    co_return Error{ErrorCode::kInvalidArgument, "a backtest needs at least one job"};
  // It is never cut short, since the sessions that run beside it refer to this task's frame.
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  engine::Backtester backtester(co_await asio::this_coro::executor, std::move(store), options,
                                report);
  const Result<void> tested = co_await backtester.Run(std::move(subjects));
  co_await asio::this_coro::reset_cancellation_state();
  co_return tested;
}

Task<Result<void>> Backtest(std::shared_ptr<EventStore> store, std::string session_id,
                            const BacktestOptions& options, BacktestReport& report,
                            std::int64_t after_seq) {
  const std::size_t damaged = report.damage.size();
  std::vector<BacktestSubject> subjects{{std::move(session_id), after_seq}};
  BOOST_OUTCOME_CO_TRY(co_await Backtest(std::move(store), std::move(subjects), options, report));
  co_return report.damage.size() > damaged ? Result<void>(report.damage.back()) : Ok();
}

Task<Result<EventsOutcome>> TryEvents(std::shared_ptr<EventStore> store, std::string root,
                                      std::vector<PastEvent> events,
                                      const BacktestOptions& options) {
  std::vector<engine::Cue> cues;
  for (const PastEvent& event : events) {
    BOOST_OUTCOME_CO_TRY(engine::Cue cue, engine::CueOf(event, cues.size() + 1));
    cues.push_back(std::move(cue));
  }
  const BacktestOptions own{.mods_for = options.mods_for,
                            .more_events = options.more_events,
                            .on_session = options.on_session};
  // A hook may keep files under the session's id.
  BOOST_OUTCOME_CO_TRY(std::string id, ChooseSessionId(""));
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  engine::Trial trial(std::move(store), std::move(id), own);
  engine::Inheritances unused;
  Result<void> tried = co_await trial.Open({.settings = {.root = std::move(root)}});
  if (tried) tried = co_await trial.Run(std::move(cues), unused);
  co_await trial.Close();
  co_await asio::this_coro::reset_cancellation_state();
  BOOST_OUTCOME_CO_TRY(tried);
  co_return trial.last();
}

}  // namespace modrail
