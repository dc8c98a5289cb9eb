// The public face: each call hops to the runner's strand and back.

#include "modrail/runner.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "engine/src/loop.hpp"
#include "engine/src/opening.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

template <class T>
Task<T> RunOn(asio::any_io_executor strand, Task<T> task) {
  std::optional<T> result;
  co_await asio::co_spawn(strand, StoreResult(std::move(task), result), asio::use_awaitable);
  co_return std::move(*result);
}

Task<Result<RunResult>> RunOnce(std::shared_ptr<const RunnerOptions> runner, SessionOptions options,
                                std::string prompt) {
  BOOST_OUTCOME_CO_TRY(CheckPrompt(prompt));
  BOOST_OUTCOME_CO_TRY(const auto leg, co_await engine::OpenLeg(runner, std::move(options)));
  Result<RunResult> result = Error{ErrorCode::kCancelled, "cancelled before the run began"};
  const asio::cancellation_state cancellation = co_await asio::this_coro::cancellation_state;
  if (cancellation.cancelled() == asio::cancellation_type::none) {
    result = co_await engine::RunLeg(leg, std::move(prompt));
  }
  co_await asio::this_coro::reset_cancellation_state();
  const Result<void> closed = co_await engine::CloseLeg(leg, "other");
  if (result && !closed) co_return closed.error();
  co_return result;
}

Task<> CloseUnattended(std::shared_ptr<engine::Leg> leg) {
  (void)co_await engine::CloseLeg(std::move(leg), "other");
}

}  // namespace

RunResult ResultOf(std::string session_id, const SessionState& state) {
  const RunState& run = state.run.value();
  return {std::move(session_id), run.status, run.text, run.steps, run.usage, run.error,
          state.mod_failures};
}

Result<void> CheckPrompt(std::string_view prompt) {
  if (prompt.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return Error{ErrorCode::kInvalidArgument, "the prompt is empty"};
  }
  if (prompt.size() <= kPromptBytesMax) return Ok();
  return Error{ErrorCode::kTooLarge,
               Concat("the prompt is larger than the limit of ", kPromptBytesMax, " bytes")};
}

Session::~Session() {
  if (leg_ && !leg_->released) {
    const asio::any_io_executor strand = leg_->executor();
    asio::co_spawn(strand, CloseUnattended(std::move(leg_)), asio::detached);
  }
}

const std::string& Session::id() const { return leg_->info.id; }

const SessionState& Session::state() const { return leg_->state(); }

Task<Result<RunResult>> Session::Run(std::string prompt) {
  return RunOn(leg_->executor(), engine::RunLeg(leg_, std::move(prompt)));
}

Task<Result<RunResult>> Session::Resume() {
  return RunOn(leg_->executor(), engine::RunLeg(leg_, std::nullopt));
}

void Session::Cancel() {
  asio::post(leg_->executor(), [leg = leg_] {
    if (leg->run_job) leg->run_job->Cancel();
  });
}

Task<Result<void>> Session::Close(std::string reason) {
  return RunOn(leg_->executor(), engine::CloseLeg(leg_, std::move(reason)));
}

Runner::Runner(const asio::any_io_executor& executor, RunnerOptions options)
    : strand_(asio::make_strand(executor)),
      options_(std::make_shared<const RunnerOptions>(std::move(options))) {}

Task<Result<Session>> Runner::Open(SessionOptions options) const {
  return RunOn(strand_,
               [](Task<Result<std::shared_ptr<engine::Leg>>> opening) -> Task<Result<Session>> {
                 BOOST_OUTCOME_CO_TRY(auto leg, co_await std::move(opening));
                 co_return Session(std::move(leg));
               }(engine::OpenLeg(options_, std::move(options))));
}

Task<Result<RunResult>> Runner::Run(SessionOptions options, std::string prompt) const {
  return RunOn(strand_, RunOnce(options_, std::move(options), std::move(prompt)));
}

}  // namespace modrail
