#include "environments/executor/once.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kAnswersKeptMax = 256;

Error Unknown() {
  return {ErrorCode::kOutcomeUnknown, "its environment has no record of how it ended"};
}

}  // namespace

OnceLog::OnceLog(std::filesystem::path folder) : folder_(std::move(folder)) {
  const auto stored = ReadFile(folder_ / "instance", 100, {});
  instance_ = stored ? stored.value() : RandomToken();
  if (!stored) ReplaceFile(folder_ / "instance", instance_, {}).value();
}

Task<Result<Json>> OnceLog::Do(Once once, Work work) {
  if (!std::ranges::all_of(once.id, absl::ascii_isalnum) ||
      (!once.instance.empty() && once.instance != instance_))
    co_return Unknown();
  std::shared_ptr<Running> running = running_.contains(once.id) ? running_.at(once.id) : nullptr;
  if (!running) {
    if (std::error_code ignored; std::filesystem::exists(folder_ / once.id, ignored))
      co_return Recall(once.id);
    // It is durable before the work begins, so that not even a loss of power makes that run twice.
    BOOST_OUTCOME_CO_TRY(ReplaceFile(folder_ / once.id, "", {}));
    const auto executor = co_await asio::this_coro::executor;
    running = running_[once.id] = std::make_shared<Running>(Running{Condition(executor)});
    running->job = Job::Start(executor, Perform(once.id, running, std::move(work)));
  }
  while (!running->answer) co_await running->ended.Wait();
  co_return *running->answer;
}

Task<> OnceLog::Perform(std::string id, std::shared_ptr<Running> running, Work work) {
  const absl::Cleanup announce = [&] {
    if (!running->answer) running->answer.emplace(Unknown());
    running->ended.NotifyAll();
    running_.erase(id);
  };
  running->answer.emplace(co_await work());
  Keep(id, *running->answer);
}

Result<Json> OnceLog::Recall(const std::string& id) const {
  const auto text = ReadFile(folder_ / id, kMessageLimits.bytes_max, {});
  const auto kept = ParseJson(text ? text.value() : "", kMessageLimits);
  if (!kept) return Unknown();
  if (kept.value().contains("result")) return kept.value()["result"];
  BOOST_OUTCOME_TRY(const Failure failure, FromJson<Failure>(kept.value()));
  return failure.error;
}

// On a full disk the answer still reaches whoever is waiting.
void OnceLog::Keep(const std::string& id, const Result<Json>& answer) {
  const Json kept = answer ? Json{{"result", answer.value()}} : ToJson(Failure{answer.error()});
  (void)ReplaceFile(folder_ / id, DumpJson(kept), {});
  kept_.push_back(id);
  if (kept_.size() <= kAnswersKeptMax) return;
  std::error_code ignored;
  std::filesystem::resize_file(folder_ / kept_.front(), 0, ignored);
  kept_.pop_front();
}

void OnceLog::Cancel(const std::string& id) {
  if (running_.contains(id)) running_.at(id)->job->Cancel();
}

Task<> OnceLog::CancelAll() {
  for (const auto& [id, running] : std::map(running_)) {
    running->job->Cancel();
    while (!running->answer) co_await running->ended.Wait();
  }
}

}  // namespace modrail::environments
