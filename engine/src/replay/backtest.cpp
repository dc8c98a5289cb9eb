#include "engine/src/replay/detached.hpp"
#include "engine/src/replay/dry_run_driver.hpp"
#include "engine/src/replay/questions.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/replay.hpp"

namespace modrail {
namespace engine {
namespace {

Say Strongest(const std::vector<Say>& says) {
  const auto strongest = std::ranges::max_element(says, {}, &Say::verdict);
  return strongest == says.end() ? Say() : *strongest;
}

// The candidates, on a bus of their own, for one session.
class Trial {
 public:
  Trial(std::shared_ptr<EventStore> store, std::string session_id, const BacktestOptions& options,
        std::int64_t after_seq)
      : store_(std::move(store)),
        id_(std::move(session_id)),
        options_(options),
        after_seq_(after_seq) {}

  Task<Result<void>> Put(const SessionState& state, std::vector<Question> questions) {
    std::erase_if(questions, [this](const Question& question) {
      return std::max(question.finding.seq,
                      question.records.empty() ? 0 : question.records.back().seq) <= after_seq_;
    });
    if (questions.empty()) co_return Ok();
    if (!leg_) {
      BOOST_OUTCOME_CO_TRY(co_await Open(state));
    }
    const auto warm = leg_->jobs().KeepWarm();
    Condition ended(leg_->executor());
    std::vector<std::shared_ptr<Job>> jobs;
    std::size_t running = 0;
    for (Question& question : questions) {
      if (!Concerns(question)) continue;
      // The directory is the bus's, and a candidate's state must see the decisions in their order.
      // The first decision runs alone, to show whether the candidates write any.
      const auto must_wait = [&] {
        const bool alone = question.cwd != leg_->state().cwd || !leg_->state().mod_state.empty() ||
                           report.decisions == 1 || options_.prepare;
        return running >= (alone ? 1 : static_cast<std::size_t>(options_.jobs));
      };
      while (must_wait()) co_await ended.Wait();
      SessionState& scratch = leg_->journal().state_for_driver();
      scratch.seq = std::max(scratch.seq, question.finding.seq);
      scratch.cwd = question.cwd;
      ++running;
      jobs.push_back(Job::Start(leg_->executor(),
                                Decide(question, Concat("trial/", ++report.decisions)),
                                [&] { --running, ended.NotifyAll(); }));
    }
    co_await Job::Join(std::move(jobs));
    leg_->journal().state_for_driver().effects.clear();
    co_return Ok();
  }

  Task<> Close() {
    if (leg_) co_await DropDetached(leg_);
  }

  BacktestReport report;

 private:
  Task<Result<void>> Open(const SessionState& state) {
    if (options_.on_session) options_.on_session(state);
    BOOST_OUTCOME_CO_TRY(auto mods, options_.mods_for(state.settings.root));
    for (const Mod& mod : mods) names_.insert(mod.name);
    leg_ = std::make_shared<Leg>(
        co_await asio::this_coro::executor,
        LegOptions{std::make_shared<const RunnerOptions>(RunnerOptions{store_, std::move(mods)}),
                   id_});
    driver_ = &Detach<DryRunDriver>(
        *leg_, {.settings = state.settings, .agent = state.agent, .cwd = state.settings.root});
    StandInForHost(leg_->wiring());
    BOOST_OUTCOME_CO_TRY(co_await RegisterDetached(*leg_, state.settings.root, /*principal=*/""));
    co_await kernel::Ask(leg_->Station("trial/0"), SessionOpen{state.settings.root});
    for (const Record& record : driver_->TakeTrace("trial/0")) {
      if (const auto* failed = record.As<HandlerFailed>())
        report.failures.push_back(
            {id_, 1, failed->event, {}, {}, {}, {}, {}, failed->mod, failed->message});
    }
    co_return Ok();
  }

  // Prompts count only where there is something to say about them.
  bool Concerns(const Question& question) const {
    return question.finding.event != UserPromptSubmit::kName ||
           leg_->HasHandlers(UserPromptSubmit::kName) || leg_->HasHandlers(PromptSubmit::kName) ||
           Strongest(question.says).verdict == Verdict::kDeny;
  }

  // The recorded says that still count.
  std::vector<Say> Standing(const Question& question) const {
    const auto is_gone = [&](const Say& say) {
      if (say.by == "user" || say.by == "transcript") return false;
      return options_.replaces ? options_.replaces(say, question.records) : names_.contains(say.by);
    };
    std::vector<Say> standing = question.says;
    std::erase_if(standing, [&](const Say& say) { return !say.answers_ask && is_gone(say); });
    return standing;
  }

  Task<> Decide(const Question& question, std::string key) {
    if (const auto ready =
            options_.prepare ? co_await options_.prepare(id_, question.as_of_seq) : Ok();
        !ready) {
      Finding& finding = report.undetermined.emplace_back(question.finding);
      finding.session_id = id_;
      finding.by = kernel::kEngine;
      finding.reason = ready.error().message;
      co_return;
    }
    std::vector<Say> says = Standing(question);
    const bool rewritten = std::ranges::count(says, Verdict::kRewrite, &Say::verdict) != 0;
    Say own = co_await question.put(
        leg_->Station(key).About(question.finding.tool_use_id.value_or("")), rewritten);

    Finding finding = question.finding;
    finding.session_id = id_;
    finding.after = finding.before = Strongest(question.says).verdict;
    if (!TakeTrouble(key, finding, own)) co_return;
    says.insert(says.begin(), own);
    // An answer that no person gave stands only as long as something asks.
    if (std::ranges::count(says, Verdict::kAsk, &Say::verdict) == 0)
      std::erase_if(says, [](const Say& say) {
        return say.answers_ask && say.by != "user" && say.by != "transcript";
      });
    finding.after = Strongest(says).verdict;
    if (finding.after < finding.before) {
      const Say gone = Strongest(question.says);
      finding.by = gone.by;
      finding.reason = "no longer: " + gone.reason;
    } else {
      const bool rewrites_otherwise = finding.after == Verdict::kRewrite && !own.reason.empty();
      if (finding.after == finding.before && !rewrites_otherwise) co_return;
      finding.by = own.by;
      finding.reason = own.reason;
    }
    report.changes.push_back(std::move(finding));
  }

  // Reports what went wrong under `key`, and names the author of `own`. Says whether that can be
  // trusted.
  bool TakeTrouble(const std::string& key, Finding finding, Say& own) {
    const std::vector<Record> records = driver_->TakeTrace(key);
    if (const auto need = driver_->TakeNeed(key)) {
      finding.by = need->mod;
      finding.reason = need->reason;
      report.undetermined.push_back(std::move(finding));
      return false;
    }
    bool sound = true;
    for (const Record& record : records) {
      if (const auto* acted = record.As<HandlerActed>();
          acted != nullptr && own.by.empty() && !acted->after.empty())
        own.by = acted->mod;
      const auto* failed = record.As<HandlerFailed>();
      if (failed == nullptr) continue;
      finding.by = failed->mod;
      finding.reason = failed->message;
      report.failures.push_back(finding);
      sound = sound && failed->outcome() != FailureOutcome::kRefused &&
              failed->outcome() != FailureOutcome::kAsked && own.verdict != Verdict::kAllow;
    }
    return sound;
  }

  std::shared_ptr<EventStore> store_;
  std::string id_;
  const BacktestOptions& options_;
  std::int64_t after_seq_;
  std::shared_ptr<Leg> leg_;
  DryRunDriver* driver_ = nullptr;  // The leg's.
  std::set<std::string> names_;
};

// An empty page is the session's end.
Task<Result<void>> PutPage(const std::vector<StoredRecord>& page, Questions& questions,
                           Trial& trial) {
  for (const StoredRecord& stored : page) {
    BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(stored));
    questions.Add(record);
  }
  if (page.empty()) questions.TakeCalls(true);
  co_return co_await trial.Put(questions.state(), std::exchange(questions.ready, {}));
}

Task<Result<void>> PutAll(EventStore& store, const std::string& session_id,
                          const BacktestOptions& options, Trial& trial) {
  constexpr std::int64_t kPageRecords = 128;  // Small enough for progress to be seen.
  Questions questions(options);
  BOOST_OUTCOME_CO_TRY(auto page, co_await store.Read(session_id, {0, kPageRecords}));
  while (!page.empty()) {
    // The store reads the next page while this one is decided.
    std::optional<Result<std::vector<StoredRecord>>> next;
    std::optional<Result<void>> put;
    std::vector<Task<>> both;
    both.push_back(StoreResult(store.Read(session_id, {page.back().seq, kPageRecords}), next));
    both.push_back(StoreResult(PutPage(page, questions, trial), put));
    co_await WhenAll(std::move(both));
    BOOST_OUTCOME_CO_TRY(*put);
    BOOST_OUTCOME_CO_TRY(page, std::move(*next));
    if (options.on_progress) options.on_progress(questions.state().seq);
  }
  co_return co_await PutPage(page, questions, trial);
}

// Decisions end in any order.
void AppendInOrder(std::vector<Finding> findings, std::vector<Finding>& all) {
  std::ranges::sort(findings, {}, [](const Finding& each) {
    return std::tie(each.seq, each.tool_use_id, each.reason);
  });
  std::ranges::move(findings, std::back_inserter(all));
}

}  // namespace
}  // namespace engine

Task<Result<void>> Backtest(std::shared_ptr<EventStore> store, std::string session_id,
                            const BacktestOptions& options, BacktestReport& report,
                            std::int64_t after_seq) {
  if (options.jobs < 1)
    co_return Error{ErrorCode::kInvalidArgument, "a backtest needs at least one job"};
  // A decision is never cut short, since the others that run beside it refer to this task's frame.
  co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
  engine::Trial trial(store, session_id, options, after_seq);
  const Result<void> put = co_await engine::PutAll(*store, session_id, options, trial);
  co_await trial.Close();
  co_await asio::this_coro::reset_cancellation_state();
  const std::size_t first = report.changes.size();
  ++report.sessions;
  report.decisions += trial.report.decisions;
  engine::AppendInOrder(std::move(trial.report.changes), report.changes);
  engine::AppendInOrder(std::move(trial.report.failures), report.failures);
  engine::AppendInOrder(std::move(trial.report.undetermined), report.undetermined);
  if (first < report.changes.size()) report.changes[first].first = true;
  co_return put;
}

}  // namespace modrail
