// Takes an event down its chain. What becomes of one handler's call is in handler_call.cpp.

#include "kernel/src/around_frame.hpp"
#include "kernel/src/route.hpp"

namespace modrail::kernel {
namespace {

// A handler does not see what it raises itself, unless its mod has chosen otherwise.
bool IsKeptFrom(const Handler& handler, const EventType& type, const Scope& scope,
                const void* input) {
  if (const OwnHearing* hearing = scope.OwnHearingOf(handler.mod)) {
    if (const auto hears = (*hearing)(Boxing<JsonEvent>::OpenInput(type, input))) return !*hears;
  }
  return scope.IsUnder(handler) || (handler.around_catch && scope.IsUnder(*handler.around_catch));
}

bool Concerns(const Link& link, const EventType& type, const Scope& scope, const void* input) {
  return scope.Takes(*link.handler) && !IsKeptFrom(*link.handler, type, scope, input) &&
         link.matcher.Matches(input);
}

std::shared_ptr<AroundFrame> StartFrame(const std::shared_ptr<Dispatch>& dispatch,
                                        std::size_t index, const Scope& scope, const Input& input,
                                        bool must_time_out) {
  auto frame = std::make_shared<AroundFrame>(dispatch, index, scope, input,
                                             std::exchange(dispatch->notes.for_catch, {}));
  AroundFrame::Start(frame, must_time_out);
  return frame;
}

bool Reaches(const Link& link, const Chain& chain, const Scope& scope, const void* input) {
  return Concerns(link, *chain.type, scope, input) &&
         (scope.route() == nullptr || scope.route()->Admits(link, *chain.type, input));
}

// Of the route, only the outlet holds for the bottom, and so for the events that it raises.
Task<std::any> RunBottomOnRoute(const Dispatch& dispatch, const Scope& scope, const Input& input) {
  const Route& route = *scope.route();
  const auto rest = std::make_shared<Route>();
  rest->outlet = route.outlet;
  route.NoteBottom(*dispatch.chain, input.get());
  Clock& clock = *scope.bus().options().clock;
  const Duration start = clock.Elapsed();
  std::any answer = co_await dispatch.bottom(scope.Along(rest->outlet ? rest : nullptr), input);
  route.NoteEnd(dispatch.chain->links.size(), LinkOutcome::kReturned, *dispatch.chain->type, answer,
                clock.Elapsed() - start);
  co_return answer;
}

Task<std::any> RunBottom(const Dispatch& dispatch, const Scope& scope, const Input& input) {
  if (scope.route() != nullptr) return RunBottomOnRoute(dispatch, scope, input);
  return dispatch.bottom(scope, input);
}

// Puts the event to the handlers from `index` on, until one answers, and then to the bottom.
Task<std::any> Descend(const std::shared_ptr<Dispatch>& dispatch, std::size_t index,
                       const Scope& scope, const Input& input) {
  Bus& bus = scope.bus();
  for (; index < dispatch->chain->links.size(); ++index) {
    const Link& link = dispatch->chain->links[index];
    if (!Reaches(link, *dispatch->chain, scope, input.get())) continue;
    ++link.meter->calls;
    ++link.handler->calls;
    std::any answer;
    std::shared_ptr<AroundFrame> frame;
    HandlerCall call{*dispatch->chain->type, dispatch->notes, link, scope, input.get()};
    const std::optional<FailureOutcome> timeout = bus.EarlierTimeout(scope, link.label);
    if (timeout && timeout != FailureOutcome::kKept) {
      call.own_time = bus.options().handler_budget;
      answer = call.FailBeforeNext(*call.Judge(nullptr, {}));
    } else if (link.handler->plain) {
      Duration now = bus.options().clock->RoughlyElapsed();
      answer = call.RunPlain(now);
    } else {
      frame = StartFrame(dispatch, index, scope, input, timeout.has_value());
    }
    // Once for an around handler, and once more if a catch takes a failed one's place.
    while (frame || dispatch->notes.for_catch) {
      if (!frame)
        frame = StartFrame(dispatch, index, scope, input,
                           bus.EarlierTimeout(scope, link.label + kCatchMark).has_value());
      try {
        if (!frame->has_ended()) co_await frame->Await();
      } catch (...) {
        frame->GiveUp();
        throw;
      }
      if (std::any given = std::exchange(frame, nullptr)->Conclude(); given.has_value())
        co_return given;
    }
    if (answer.has_value()) co_return answer;
  }
  try {
    co_return co_await RunBottom(*dispatch, scope, input);
  } catch (...) {
    dispatch->thrown_by_bottom.push_back(std::current_exception());
    throw;
  }
}

}  // namespace

Task<std::any> NextCall::Run() const {
  const auto& caller = static_cast<const AroundFrame&>(frame_);
  return Descend(caller.dispatch(), caller.index() + 1, beneath_ ? *beneath_ : caller.scope(),
                 input_);
}

Progress Begin(const Scope& scope, std::string_view event, const void* input) {
  Progress progress;
  Bus& bus = scope.bus();
  if (auto reason = scope.Refusal(event))
    progress.answer = bus.type(event).refuse(std::move(*reason));
  const Chain* chain = progress.answer.has_value() ? nullptr : bus.chain(event);
  if (chain == nullptr) return progress;
  const bool may_time_out = bus.MayRepeatTimeouts();
  Duration now = bus.options().clock->RoughlyElapsed();
  Notes notes;
  for (const Link& link : chain->links) {
    if (!Concerns(link, *chain->type, scope, input)) continue;
    if (may_time_out || !link.handler->plain || link.handler->around_catch) {
      progress.chain = chain->shared_from_this();
      progress.index = &link - chain->links.data();
      break;
    }
    ++link.meter->calls;
    ++link.handler->calls;
    std::any answer = HandlerCall{*chain->type, notes, link, scope, input}.RunPlain(now);
    if (!answer.has_value()) continue;
    progress.answer = std::move(answer);
    break;
  }
  progress.trace = std::move(notes.trace);
  return progress;
}

Task<> Finish(Progress& progress, Scope scope, Input input, Bottom bottom) {
  const auto dispatch = std::make_shared<Dispatch>(Dispatch{std::move(progress.chain),
                                                            std::move(bottom),
                                                            co_await asio::this_coro::executor,
                                                            {std::move(progress.trace)}});
  progress.answer = co_await Descend(dispatch, progress.index, scope, input);
  progress.trace = std::move(dispatch->notes.trace);
}

Task<Raised<std::any>> RaiseErased(Scope scope, std::string_view event, Input input,
                                   Bottom bottom) {
  Progress progress = Begin(scope, event, input.get());
  if (progress.chain) {
    co_await Finish(progress, std::move(scope), std::move(input), std::move(bottom));
  } else if (!progress.answer.has_value()) {
    progress.answer = co_await bottom(std::move(scope), std::move(input));
  }
  co_return Raised<std::any>{std::move(progress.answer), std::move(progress.trace)};
}

Bottom Always(std::any answer) {
  return [answer = std::move(answer)](const Scope&, const Input&) -> Task<std::any> {
    co_return answer;
  };
}

}  // namespace modrail::kernel
