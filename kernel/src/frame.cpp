#include "modrail/kernel/frame.hpp"

#include "kernel/src/route.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "modrail/kernel/bus.hpp"

namespace modrail::kernel {

struct CallState {
  std::string id;
  std::shared_ptr<CallState> outer;
  bool settled = false;
  bool reported = false;
};

Scope::Scope(std::shared_ptr<Bus> bus, std::string key, int depth)
    : bus_(std::move(bus)), key_(std::move(key)), depth_(depth) {}

std::string_view Scope::origin() const {
  return caller_ ? std::string_view(caller_->handler().mod) : kEngine;
}

Tier Scope::origin_tier() const { return caller_ ? caller_->handler().tier : Tier::kCore; }

Outlet* Scope::outlet() const { return route_ ? route_->outlet.get() : nullptr; }

Scope Scope::Along(std::shared_ptr<const Route> route) const {
  Scope along = *this;
  along.route_ = std::move(route);
  return along;
}

bool Scope::HasCaller(const Handler& handler) const {
  for (const Frame* frame = caller_.get(); frame != nullptr; frame = frame->scope().caller_.get()) {
    if (&frame->handler() == &handler) return true;
  }
  return false;
}

const OwnHearing* Scope::HearingOfCaller(const std::string& mod) const {
  const OwnHearing& hearing = caller_->own_hearing();
  return hearing && caller_->handler().mod == mod ? &hearing : nullptr;
}

Scope Scope::Extended(std::string_view suffix) const {
  Scope extended = *this;
  extended.key_ += suffix;
  return extended;
}

Scope Scope::About(std::string subject) const {
  Scope about = *this;
  about.subject_ = std::move(subject);
  return about;
}

Scope Scope::Among(bool (*takes)(const Handler&)) const {
  Scope among = *this;
  among.takes_ = takes;
  return among;
}

std::optional<std::string> Scope::Refusal(std::string_view event) const {
  if (bus_->closed()) return "the session is closed";
  const auto report = [&](const std::string& reason) {
    bus_->OnTrace(*this, {.key = key_ + "/refused",
                          .event = event,
                          .mod = std::string(kEngine),
                          .action = Action::kFailed,
                          .message = reason});
  };
  for (CallState* call = call_.get(); call != nullptr; call = call->outer.get()) {
    if (!call->settled) continue;
    std::string reason = Concat("mod \"", origin(), "\" acted under the call ", call->id,
                                ", which has already ended");
    if (!std::exchange(call->reported, true)) report(reason);
    return reason;
  }
  if (depth_ <= bus_->options().depth_max) return std::nullopt;
  std::string reason =
      Concat("mod \"", origin(), "\" nested host calls deeper than ", bus_->options().depth_max);
  report(reason);
  return reason;
}

Call::Call(Scope scope, std::string id) : scope_(std::move(scope)) {
  scope_.subject_ = id;
  scope_.call_ = std::make_shared<CallState>(CallState{std::move(id), scope_.call_});
}

Call::~Call() { scope_.call_->settled = true; }

void Frame::StopClock() {
  spent_ = OwnTime();
  if (++pauses_ == 1 && live_) --scope_.bus().frames_at_work_;
}

void Frame::StartClock() {
  if (--pauses_ > 0) return;
  running_since_ = scope_.bus().options().clock->Elapsed();
  if (live_) ++scope_.bus().frames_at_work_;
}

Frame::Frame(Scope scope, std::shared_ptr<const Handler> handler, std::string label)
    : scope_(std::move(scope)),
      handler_(std::move(handler)),
      label_(std::move(label)),
      running_since_(scope_.bus().options().clock->Elapsed()) {}

void Frame::SetLive(bool live) {
  if (std::exchange(live_, live) != live && pauses_ == 0)
    scope_.bus().frames_at_work_ += live ? 1 : -1;
}

Scope Frame::Enter() {
  if (revoked_) ThrowCancelled();
  Scope entered = scope_.Extended(Concat("/", label_, ".", ++host_calls_));
  entered.caller_ = shared_from_this();
  entered.route_.reset();
  entered.takes_ = nullptr;
  ++entered.depth_;
  return entered;
}

Duration Frame::OwnTime() const {
  if (pauses_ > 0) return spent_;
  return spent_ + scope_.bus().options().clock->Elapsed() - running_since_;
}

}  // namespace modrail::kernel
