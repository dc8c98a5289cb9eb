#include "mods/support/retry.hpp"

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods {
namespace {

constexpr std::int64_t kDefaultRetries = 4;
constexpr std::int64_t kFirstDelayMs = 500;
constexpr std::int64_t kDoublingsMax = 4;
constexpr std::int64_t kRequestedDelayMaxMs = 120'000;

// Up to a quarter is taken off, so that sessions spread out. It comes from a digest and not from
// chance, so that a resumed run asks for the same sleep.
std::int64_t BackOffMs(const std::string& session_id, const TurnStep& step, std::int64_t retry) {
  const std::int64_t delay = kFirstDelayMs << std::min(retry, kDoublingsMax);
  const std::string digest = ShortDigest({session_id, Concat(step.message_count, " ", retry)});
  return delay - delay * std::stoi(digest.substr(0, 2), nullptr, 16) / 1024;
}

}  // namespace

void RegisterRetries(Registrar& on, const std::string& provider,
                     std::optional<std::int64_t> retries) {
  on.Event<TurnStep>(
      {{"model", Regex("^" + provider + "/")}},
      [limit = retries.value_or(kDefaultRetries)](Host& host, const TurnStep& step,
                                                  Next<TurnStep> next) -> Task<TurnStep::Answer> {
        for (std::int64_t retry = 0;; ++retry) {
          TurnStep::Answer answer = co_await next(step);
          if (!answer.error || !answer.error->retryable || retry >= limit) co_return answer;
          const std::int64_t delay =
              answer.error->retry_after_ms.value_or(BackOffMs(host.session().id, step, retry));
          if (delay > kRequestedDelayMaxMs) co_return answer;
          (void)co_await host.Log(Concat("retry ", retry + 1, " of ", limit, " in ", delay, " ms"));
          if (!co_await host.Sleep(std::chrono::milliseconds(delay))) co_return answer;
        }
      });
}

}  // namespace modrail::mods
