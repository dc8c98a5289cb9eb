#include "engine/src/session/run_control.hpp"

namespace modrail::engine {
namespace {

constexpr std::chrono::seconds kAbortGrace{1};

}  // namespace

void RunControl::Start(Task<> work) {
  job_ = Job::Start(executor_, std::move(work), [changed = changed_] { changed->NotifyAll(); });
}

Task<> RunControl::AwaitWork() {
  while (!job_->done()) co_await changed_->Wait();
}

void RunControl::Finish() {
  job_.reset();
  aborter_.reset();
  abort_alarm_ = {};
  changed_->NotifyAll();
}

Task<> RunControl::AwaitIdle() {
  while (job_) co_await changed_->Wait();
}

void RunControl::Cancel(std::optional<Error> overrun, std::optional<std::string> by) {
  if (!job_ || job_->done()) return;
  if (journal_.state().run_open() && !journal_.state().run->progress.cancelling)
    journal_.Write(CancelRequested{{}, std::move(overrun), std::move(by)});
  job_->Cancel();
}

void RunControl::AbortSoon(std::string by, Clock& clock) {
  if (aborter_) return;
  aborter_ = std::move(by);
  abort_alarm_ = clock.After(executor_, kAbortGrace, [this] {
    if (aborter_ && !is_ending()) Cancel({}, std::exchange(aborter_, std::nullopt));
  });
}

void RunControl::TakeAbort() {
  if (!aborter_ || !journal_.state().run_open() || is_ending()) return;
  Cancel({}, std::exchange(aborter_, std::nullopt));
  ThrowCancelled();
}

std::shared_ptr<void> RunControl::EnterEnding(std::string key) {
  aborter_.reset();
  open_ending_ = std::move(key);
  return {nullptr, [this](void*) {
            open_ending_.clear();
            Announce();
          }};
}

std::shared_ptr<void> RunControl::Hold(std::string key) {
  return {this, [this, place = holders_.insert(std::move(key))](void*) {
            holders_.erase(place);
            Announce();
          }};
}

bool RunControl::IsWithinHold(Key key) const {
  return std::ranges::any_of(holders_, [key](Key holder) { return key.IsAtOrBeneath(holder); });
}

Task<> RunControl::AwaitRelease() {
  while (is_held()) co_await changed_->Wait();
}

void RunControl::EndOpening() {
  is_opening_ = false;
  Announce();
}

bool RunControl::BeginClosing() {
  Announce();
  return !std::exchange(is_closing_, true);
}

Task<> RunControl::Suspend(RunSuspended suspended) {
  if (!suspension_) suspension_ = std::move(suspended);
  return Abandon();
}

void RunControl::EndClosing() {
  is_closed_ = true;
  changed_->NotifyAll();
}

Task<> RunControl::AwaitClosed() {
  while (!is_closed_) co_await changed_->Wait();
}

}  // namespace modrail::engine
