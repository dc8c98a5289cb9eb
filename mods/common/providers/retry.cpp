#include "mods/common/providers/retry.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/providers/suspects.hpp"

namespace modrail::mods {
namespace {

constexpr std::int64_t kFirstDelayMs = 500;
constexpr std::int64_t kRequestedDelayMaxMs = 120'000;
constexpr std::int64_t kOutagePatienceMs = 300'000;
constexpr int kTrialsMax = 200;
constexpr int kRepeatsOfAFault = 2;
constexpr std::int64_t kRetriesBeforeASpare = 2;

struct Patience {
  std::int64_t retries;
  std::int64_t doublings_max;
};
constexpr Patience kForAFault{4, 4};
constexpr Patience kForAnOutage{120, 6};

std::string OmissionInWords(const Omission& omission) {
  std::vector<std::string> parts = omission.tools;
  const auto add = [&](std::size_t count, const char* noun) {
    if (count > 0) parts.push_back(Concat(count, " ", noun, count == 1 ? "" : "s"));
  };
  add(omission.images.size(), "image");
  add(omission.messages.size(), "message");
  if (omission.thinking) parts.emplace_back("the earlier thinking");
  return Concat("left out from here on: ", absl::StrJoin(parts, ", "), "; ", omission.reason);
}

bool HasSpare(const SessionInfo& session, const TurnStep& step) {
  const auto spares = session.Shared<SpareModels>();
  const auto last = spares->last_by_session.find(session.id);
  return last != spares->last_by_session.end() && last->second != step.model;
}

// The attempts at one step.
class Attempts {
 public:
  Attempts(Host& host, Next<TurnStep> next, std::optional<std::int64_t> retries)
      : host_(host), next_(std::move(next)), retries_(retries) {}

  Task<TurnStep::Answer> Run(TurnStep step) {
    const std::size_t given = step.omissions.size();
    TurnStep::Answer answer = co_await Confirm(step);
    if (IsSuspicious(answer)) answer = co_await TrySuspects(step, std::move(answer));
    // No suspect was the cause, so the server's trouble may be its own.
    while (IsSuspicious(answer) && answer.error->retryable && co_await Wait(step, *answer.error))
      answer = co_await Persist(step);
    if (answer.error && has_waited_out_) answer = co_await TryLastResorts(step, std::move(answer));
    for (std::size_t i = given; answer.reply && i < step.omissions.size(); ++i)
      (void)co_await host_.Log(OmissionInWords(step.omissions[i]), Severity::kWarning);
    co_return answer;
  }

 private:
  static bool IsSuspicious(const TurnStep::Answer& answer) {
    return answer.error && !answer.error->suspects.empty();
  }

  // Sends one request until it is answered, or until waiting will not help.
  Task<TurnStep::Answer> Persist(const TurnStep& step) {
    while (true) {
      TurnStep::Answer answer = co_await next_(step);
      if (!answer.error || !answer.error->retryable || IsSuspicious(answer) ||
          !co_await Wait(step, *answer.error))
        co_return answer;
    }
  }

  // The same, but a refusal must come again before it counts. Otherwise one that would have passed
  // by itself is blamed on the first suspect, which then stays out for good.
  Task<TurnStep::Answer> Confirm(const TurnStep& step) {
    TurnStep::Answer answer = co_await Persist(step);
    for (int repeats = 0; IsSuspicious(answer); ++repeats) {
      const bool may_pass = answer.error->retryable;
      if (repeats >= (may_pass ? kRepeatsOfAFault : 1)) break;
      if (may_pass && !co_await Wait(step, *answer.error)) break;
      answer = co_await Persist(step);
    }
    co_return answer;
  }

  Task<TurnStep::Answer> TrySuspects(TurnStep& step, TurnStep::Answer answer) {
    for (std::size_t tried = 0, trials = 0;
         answer.error && tried < answer.error->suspects.size() && trials < kTrialsMax; ++trials) {
      step.omissions.push_back(answer.error->suspects[tried++]);
      TurnStep::Answer trial = co_await Persist(step);
      // Once the tool at an index has gone, the same words are about the next one.
      const bool has_moved_on = tried == 1 && BlamedToolIndex(answer.error->message);
      if (trial.error && !has_moved_on && trial.error->code == answer.error->code &&
          AreOneComplaint(trial.error->message, answer.error->message)) {
        step.omissions.pop_back();
        continue;
      }
      answer = std::move(trial);  // If it is another complaint, that one was a cause too.
      tried = 0;
    }
    co_return answer;
  }

  Task<TurnStep::Answer> TryLastResorts(TurnStep& step, TurnStep::Answer answer) {
    for (const Omission& omission : answer.error->last_resorts) {
      step.omissions.push_back(omission);
      if (TurnStep::Answer trial = co_await next_(step); trial.reply) co_return trial;
      step.omissions.pop_back();
    }
    co_return answer;
  }

  Task<bool> Wait(const TurnStep& step, const ModelError& error) {
    const bool by_time = error.outage == true && !retries_;
    const Patience patience = error.outage == true ? kForAnOutage : kForAFault;
    const std::int64_t limit = retries_.value_or(patience.retries);
    std::int64_t& retry = by_time ? outages_ : faults_;
    const std::int64_t delay =
        error.retry_after_ms.value_or(BackOffMs(step, retry, patience.doublings_max));
    has_waited_out_ = by_time && (retry >= limit || waited_ms_ >= kOutagePatienceMs);
    if (has_waited_out_ || retry >= limit || delay > kRequestedDelayMaxMs) co_return false;
    waited_ms_ += delay;
    (void)co_await host_.Log(
        Concat("retry ", ++retry, by_time ? "" : Concat(" of ", limit), " in ", delay, " ms"));
    co_return (co_await host_.Sleep(std::chrono::milliseconds(delay))).has_value();
  }

  // Up to a quarter is taken off, so that sessions spread out. It comes from a digest and not from
  // chance, so that a resumed run asks for the same sleep.
  std::int64_t BackOffMs(const TurnStep& step, std::int64_t retry,
                         std::int64_t doublings_max) const {
    const std::int64_t delay = kFirstDelayMs << std::min(retry, doublings_max);
    const std::string digest =
        ShortDigest({host_.session().id, Concat(step.message_count, " ", retry)});
    return delay - delay * std::stoi(digest.substr(0, 2), nullptr, 16) / 1024;
  }

  Host& host_;
  Next<TurnStep> next_;
  std::optional<std::int64_t> retries_;
  std::int64_t faults_ = 0;
  std::int64_t outages_ = 0;
  std::int64_t waited_ms_ = 0;
  bool has_waited_out_ = false;
};

}  // namespace

void RegisterRetries(Registrar& on, const std::string& provider,
                     std::optional<std::int64_t> retries) {
  on.Event<TurnStep>(
      {{"model", Regex("^" + provider + "/")}},
      [retries](Host& host, const TurnStep& step, Next<TurnStep> next) -> Task<TurnStep::Answer> {
        const bool hurries = !retries && HasSpare(host.session(), step);
        co_return co_await Attempts(host, std::move(next), hurries ? kRetriesBeforeASpare : retries)
            .Run(step);
      });
}

}  // namespace modrail::mods
