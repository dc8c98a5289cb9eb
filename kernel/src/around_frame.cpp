#include "kernel/src/around_frame.hpp"

#include <absl/cleanup/cleanup.h>

#include <stdexcept>

#include "kernel/src/route.hpp"
#include "modrail/base/text.hpp"

namespace modrail::kernel {

AroundFrame::AroundFrame(std::shared_ptr<Dispatch> dispatch, std::size_t index, const Scope& scope,
                         Input input, std::optional<HandlerFailure> failure)
    : Frame(scope,
            failure ? dispatch->chain->links[index].handler->around_catch
                    : dispatch->chain->links[index].handler,
            dispatch->chain->links[index].label + (failure ? kCatchMark : "")),
      dispatch_(std::move(dispatch)),
      index_(index),
      input_(std::move(input)),
      failure_(std::move(failure)) {}

void AroundFrame::Start(const std::shared_ptr<AroundFrame>& self, bool must_time_out) {
  self->must_time_out_ = must_time_out;
  self->SetLive(true);
  // The dispatch keeps the frame until the job ends or is disowned. Sharing it here would cost an
  // allocation.
  self->job_ =
      self->scope().bus().jobs().Start(self->dispatch_->executor, self->handler().around(self),
                                       [frame = self.get()] { frame->End(); });
}

Task<> AroundFrame::Await() {
  const asio::any_io_executor& executor = dispatch_->executor;
  while (!job_->done() && TimeLeft() > Duration::zero()) {
    if (!changed_) changed_.emplace(executor);
    const Clock::Alarm alarm = scope().bus().options().clock->After(
        executor, std::max<Duration>(TimeLeft(), std::chrono::milliseconds(10)),
        [this] { changed_->NotifyAll(); });
    co_await changed_->Wait();
  }

  if (!job_->done() || job_->abandoned()) GiveUp();
  if (job_->abandoned()) co_await Abandon();
}

void AroundFrame::GiveUp() {
  End();
  Revoke();
  job_->Disown();
  job_->Cancel();
}

std::any AroundFrame::Conclude() {
  if (must_time_out_) ended_at_ = scope().bus().options().handler_budget;
  const std::exception_ptr& exception = job_->exception();
  // What the bottom throws is no fault of the handlers that it passes on its way up.
  if (exception && std::ranges::count(dispatch_->thrown_by_bottom, exception) != 0 &&
      !IsCancellation(exception))
    std::rethrow_exception(exception);
  const HandlerCall ended = call();
  auto failure = ended.Judge(exception, answer_);
  if (!failure) {
    ended.NoteAnswer(answer_, beneath_);
    return std::move(answer_);
  }
  if (attempts_ == 0) return ended.FailBeforeNext(std::move(*failure));
  if (!beneath_.has_value() || type().sealed) return ended.Fail(*failure, FailureOutcome::kRefused);
  return ended.Fail(*failure, FailureOutcome::kKept, std::move(beneath_));
}

HandlerCall AroundFrame::call() const {
  return {type(),
          dispatch_->notes,
          dispatch_->chain->links[index_],
          scope(),
          input_.get(),
          ended_at_ ? *ended_at_ : OwnTime(),
          failure_.has_value()};
}

void AroundFrame::End() {
  SetLive(false);
  if (!ended_at_) dispatch_->chain->links[index_].meter->time += ended_at_.emplace(OwnTime());
  if (changed_) changed_->NotifyAll();
}

bool AroundFrame::IsRewritten(const Input& changed) const {
  if (changed == input_) return false;
  bool differs = false;
  for (const EventType::Field& field : type().fields) {
    if (field.IsEqual(input_.get(), changed.get())) continue;
    if (field.pinned)
      throw std::invalid_argument(Concat("changed the pinned field \"", field.name, "\""));
    differs = true;
  }
  return differs;
}

NextCall::NextCall(Frame& frame, const Input& input, const NextOptions* options)
    : frame_(frame), input_(input), options_(options) {
  auto& caller = static_cast<AroundFrame&>(frame);
  if (caller.ended_at_) throw std::logic_error("called next after the handler had ended");
  caller.StopClock();
  absl::Cleanup restart_if_refused = [&] {
    caller.StartClock();
    if (options != nullptr && options->outlet) options->outlet->Close();
  };
  if (caller.TimeLeft() <= Duration::zero()) ThrowCancelled();
  const Route* above = caller.scope().route();
  auto route = options != nullptr ? Route::Beneath(above, caller.call().link, *options) : nullptr;
  if (caller.IsRewritten(input)) {
    caller.call().Note({.action = Action::kRewrote,
                        .before = caller.type().InputToJson(caller.input_.get()),
                        .after = caller.type().InputToJson(input.get())},
                       std::to_string(caller.attempts_ + 1));
  }
  caller.beneath_.reset();
  // A first attempt adds nothing, so keys do not depend on which mods pass an event on.
  if (++caller.attempts_ > 1)
    beneath_ = std::make_shared<const Scope>(
        caller.scope().Extended(Concat("/", caller.label(), "~", caller.attempts_)));
  if (route)
    beneath_ = std::make_shared<const Scope>(
        (beneath_ ? *beneath_ : caller.scope()).Along(std::move(route)));
  if (above != nullptr) above->ForgetBeneath(caller.index());
  std::move(restart_if_refused).Cancel();
}

NextCall::~NextCall() {
  frame_.StartClock();
  if (options_ != nullptr && options_->outlet) options_->outlet->Close();
}

std::any NextCall::Finish(std::any answer) const {
  auto& caller = static_cast<AroundFrame&>(frame_);
  if (caller.IsRewritten(input_)) caller.type().carry(input_.get(), answer);
  caller.beneath_ = answer;
  return answer;
}

const EventType& TypeOf(const Frame& frame) {
  return static_cast<const AroundFrame&>(frame).type();
}

const Input& InputOf(const Frame& frame) { return static_cast<const AroundFrame&>(frame).input(); }

const std::optional<HandlerFailure>& FailureOf(const Frame& frame) {
  return static_cast<const AroundFrame&>(frame).failure();
}

void SetAnswer(Frame& frame, std::any answer) {
  static_cast<AroundFrame&>(frame).set_answer(std::move(answer));
}

}  // namespace modrail::kernel
