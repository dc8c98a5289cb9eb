#include "engine/src/replay/backtest/trial.hpp"

#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// How many cues may lie between a call's gates and its end, where the call waits for that.
constexpr std::size_t kCuesWithinCallMax = 64;

// For work that goes on even if the handler that waits for it gives up.
class Errand {
 public:
  explicit Errand(const asio::any_io_executor& executor) : executor_(executor), ended_(executor) {}

  static Task<> Run(std::shared_ptr<Errand> self, std::function<Task<>()> work) {
    if (!self->job_ && !self->is_closed_)
      self->job_ = Job::Start(self->executor_, work(), [self] { self->ended_.NotifyAll(); });
    while (self->job_ && !self->job_->done()) co_await self->ended_.Wait();
  }
  Task<> Close() {
    is_closed_ = true;
    while (job_ && !job_->done()) co_await ended_.Wait();
    if (const auto job = std::exchange(job_, {}); job && job->exception())
      std::rethrow_exception(job->exception());
  }

 private:
  asio::any_io_executor executor_;
  Condition ended_;
  std::shared_ptr<Job> job_;
  bool is_closed_ = false;
};

EventsOutcome OutcomeOf(const Candidates::Heard& heard) {
  EventsOutcome outcome{heard.say};
  if (heard.need) {
    outcome.trouble = Concat(heard.need->mod, ": ", heard.need->reason);
  } else if (!heard.is_sound()) {
    outcome.trouble =
        Concat(heard.failures.front().mod, " failed: ", heard.failures.front().message);
  }
  return outcome;
}

}  // namespace

Task<Result<void>> Trial::Open(const SessionState& recorded) {
  root_ = recorded.settings.root;
  return candidates_.Open(recorded);
}

Task<Result<void>> Trial::Run(std::vector<Cue> cues, Inheritances& inheritances,
                              std::function<void(std::int64_t)> on_progress) {
  cues_ = std::move(cues);
  inheritances_ = &inheritances;
  on_progress_ = std::move(on_progress);
  while (next_ < cues_.size() && !failure_) {
    co_await Put(next_++);
    if (first_tries_.empty() && !failure_) candidates_.Forget();
  }
  cues_.clear();
  co_return failure_ ? Result<void>(*failure_) : Ok();
}

std::string Trial::NewKey() { return Concat("trial/", ++stations_); }

Task<> Trial::PutUpTo(std::size_t end) {
  while (next_ <= end && !failure_) co_await Put(next_++);
}

// Sees to it that the candidates are as fresh as they were at `cue`, and know of their opening.
Task<> Trial::Start(const Cue& cue) {
  if (is_started_) {
    if (const Result<void> opened = co_await candidates_.Reopen(); !opened) {
      failure_ = opened.error();
      co_return;
    }
  }
  is_started_ = true;
  const Cue opening{.event = SessionOpen::kName,
                    .seq = cue.seq,
                    .time_ms = cue.time_ms,
                    .cwd = cue.cwd,
                    .records = cue.records,
                    .counts = cue.counts};
  Judge(opening, Precedence(opening, candidates_, options_),
        co_await candidates_.PutEvent(NewKey(), opening));
}

Task<> Trial::Put(std::size_t index) {
  const Cue& cue = cues_[index];
  if (on_progress_) on_progress_(cue.position);
  if (!is_started_ || cue.reopens) co_await Start(cue);
  if (failure_) co_return;
  const Precedence precedence(cue, candidates_, options_);
  const bool is_call = cue.kind == Cue::Kind::kCall || cue.kind == Cue::Kind::kFirstTry;
  const auto hears = [this](std::string_view event) { return candidates_.Hears(event); };
  const bool matters =
      is_call || precedence.has_gaps() ||
      (cue.event != SessionOpen::kName && std::ranges::any_of(EventsOf(cue), hears));
  last_ = {};
  if (options_.on_steps && (matters || cue.reopens))
    steps.push_back({PastEventOf(cue), cue.seq, FindingOf(cue).tool_use_id});
  if (!matters) co_return;
  const std::size_t step = steps.size();
  Candidates::Heard heard;
  if (const auto ready =
          options_.prepare ? co_await options_.prepare(session_id_, cue.position) : Ok();
      !ready) {
    heard.need = {std::string(kernel::kEngine), ready.error().message};
  } else if (is_call) {
    heard = co_await PutCall(index, precedence);
  } else {
    heard = co_await candidates_.PutEvent(NewKey(), cue);
  }
  if (cue.kind != Cue::Kind::kFirstTry) Judge(cue, precedence, heard);
  last_ = OutcomeOf(heard);
  if (!options_.on_steps) co_return;
  BacktestStep& noted = steps[step - 1];
  if (heard.say.by != kernel::kEngine) noted.say = heard.say;
  noted.is_decision =
      cue.counts && IsDecision(cue) && heard.is_sound() && heard.say.by != kernel::kEngine;
  noted.was_heard = heard.has_fired;
}

// Where the call's end is, if the call is to wait for all up to there, as it did when it ran.
std::optional<std::size_t> Trial::EndWithin(std::size_t index) const {
  const Cue& call = cues_[index];
  if (call.is_firing || !call.call->result) return std::nullopt;
  const std::size_t last = std::min(cues_.size(), index + kCuesWithinCallMax);
  for (std::size_t end = index + 1; end < last && !cues_[end].reopens; ++end) {
    if (cues_[end].kind != Cue::Kind::kEnd || cues_[end].call != call.call) continue;
    const auto hears = [this](std::string_view event) { return candidates_.Hears(event); };
    const bool is_idle = end == index + 1 && std::ranges::none_of(EventsOf(cues_[end]), hears);
    return is_idle ? std::nullopt : std::optional(end);
  }
  return std::nullopt;
}

Task<Candidates::Heard> Trial::PutCall(std::size_t index, const Precedence& precedence) {
  const Cue& cue = cues_[index];
  Script script = precedence.ScriptOfCall();
  const auto errand = std::make_shared<Errand>(co_await asio::this_coro::executor);
  const auto bequeath = [this, &cue] {
    for (const std::string& id : cue.call->agent_ids)
      inheritances_->try_emplace(id, candidates_.state());
  };
  if (const auto end = cue.kind == Cue::Kind::kCall ? EndWithin(index) : std::nullopt) {
    script.while_running = std::bind_front(Errand::Run, errand, [this, bequeath, end] {
      bequeath();
      return PutUpTo(*end);
    });
  }
  auto first = first_tries_.extract(cue.call.get());
  const std::string key = first ? first.mapped().first : NewKey();
  Candidates::Heard heard = co_await candidates_.PutCall(key, cue, std::move(script));
  co_await errand->Close();
  if (cue.kind == Cue::Kind::kFirstTry) {
    first_tries_[cue.call.get()] = {key, heard};
  } else if (first) {
    Candidates::Heard& earlier = first.mapped().second;
    heard.was_asked = heard.was_asked || earlier.was_asked;
    const bool is_own = earlier.say.by != kernel::kEngine;
    if (!earlier.is_sound() || (is_own && earlier.say.verdict > heard.say.verdict))
      heard = std::move(earlier);
  }
  if (cue.kind == Cue::Kind::kCall) bequeath();
  co_return heard;
}

Finding Trial::FindingOf(const Cue& cue) const {
  Finding finding{.session_id = session_id_,
                  .seq = cue.seq,
                  .event = std::string(cue.event),
                  .root = root_,
                  .cwd = cue.cwd};
  if (cue.call) {
    finding.tool_use_id = cue.call->use.id;
    finding.tool = cue.call->use.name;
    finding.input = cue.call->use.input;
  } else if (cue.event == UserPromptSubmit::kName) {
    finding.input = cue.subject;
  }
  return finding;
}

void Trial::Judge(const Cue& cue, const Precedence& precedence, const Candidates::Heard& heard) {
  if (heard.need) hindered_.insert(heard.need->mod);
  if (!cue.counts) return;
  report.decisions += IsDecision(cue) ? 1 : 0;
  const auto note = [&](std::vector<Finding>& list, std::string by, std::string reason) {
    Finding& finding = list.emplace_back(FindingOf(cue));
    finding.after = finding.before = precedence.before();
    finding.by = std::move(by);
    finding.reason = std::move(reason);
  };
  if (heard.need) return note(report.undetermined, heard.need->mod, heard.need->reason);
  for (const HandlerFailed& failed : heard.failures)
    note(report.failures, failed.mod, failed.message);
  const auto change =
      heard.is_sound() && IsDecision(cue) ? precedence.Compare(heard) : std::nullopt;
  if (!change) return;
  if (change->after < precedence.before() && hindered_.contains(change->by))
    return note(report.undetermined, change->by,
                "it may need what it could not do earlier in the session");
  note(report.changes, change->by, change->reason);
  report.changes.back().after = change->after;
}

}  // namespace modrail::engine
