#include "kernel/src/handler_call.hpp"

#include "kernel/src/route.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"

namespace modrail::kernel {
namespace {

// Leaves in two objects only the members that differ.
void KeepDifferences(Json& before, Json& after) {
  if (!before.is_object()) return;
  for (auto item = before.begin(); item != before.end();) {
    const auto other = after.find(item.key());
    if (other == after.end() || *other != *item) {
      ++item;
      continue;
    }
    after.erase(other);
    item = before.erase(item);
  }
}

LinkOutcome OutcomeOfLink(const HandlerFailure& failure, FailureOutcome outcome) {
  if (outcome == FailureOutcome::kCaught) return LinkOutcome::kCaught;
  if (failure.timed_out) return LinkOutcome::kExpired;
  if (outcome == FailureOutcome::kRefused) return LinkOutcome::kRejected;
  return outcome == FailureOutcome::kKept ? LinkOutcome::kKept : LinkOutcome::kSkipped;
}

}  // namespace

void HandlerCall::Note(TraceEntry entry, std::string_view key_suffix) const {
  entry.key =
      Concat(scope.key(), "/", link.label, catching ? kCatchMark : "", "!", EnumName(entry.action));
  entry.key += key_suffix;
  entry.event = type.name;
  entry.mod = link.handler->mod;
  entry.own_time_ms = Milliseconds(own_time);
  KeepDifferences(entry.before, entry.after);
  if (type.sealed || type.bulky) entry.before = entry.after = nullptr;
  scope.bus().OnTrace(scope, entry);
  notes.trace.push_back(std::move(entry));
}

void HandlerCall::NoteAnswer(const std::any& answer, const std::any& beneath) const {
  if (const Route* route = scope.route())
    route->NoteEnd(link.index, catching ? LinkOutcome::kCaught : LinkOutcome::kReturned, type,
                   answer, own_time);
  if (beneath.has_value() && type.same_answer(answer, beneath)) return;
  Note({.action = Action::kAnswered,
        .before = beneath.has_value() ? type.AnswerToJson(beneath) : Json(),
        .after = type.AnswerToJson(answer)});
}

std::optional<HandlerFailure> HandlerCall::Judge(const std::exception_ptr& exception,
                                                 const std::any& answer) const {
  const Duration budget = scope.bus().options().handler_budget;
  if (own_time >= budget) {
    return HandlerFailure{Concat("used more than ", Milliseconds(budget), " ms of its own time"),
                          true};
  }
  if (exception) {
    return HandlerFailure{type.sealed ? "threw (the text is withheld, as it may hold a secret)"
                                      : ExceptionMessage(exception),
                          false, IsCancellation(exception)};
  }
  const std::string_view flaw = answer.has_value() ? type.flaw(answer) : "";
  if (flaw.empty()) return std::nullopt;
  return HandlerFailure{"answered in the wrong shape: " + std::string(flaw)};
}

std::any HandlerCall::Fail(const HandlerFailure& failure, FailureOutcome outcome,
                           std::any answer) const {
  if (outcome == FailureOutcome::kRefused) {
    answer = type.refuse("mod \"" + link.handler->mod + "\" failed: " + failure.message);
  }
  if (const Route* route = scope.route())
    route->NoteEnd(link.index, OutcomeOfLink(failure, outcome), type, answer, own_time);
  Note({.action = failure.timed_out ? Action::kTimedOut : Action::kFailed,
        .after = outcome == FailureOutcome::kCaught && answer.has_value()
                     ? type.AnswerToJson(answer)
                     : Json(),
        .message = failure.message,
        .outcome = outcome,
        .leaves_doubt =
            outcome == FailureOutcome::kAsked || (outcome == FailureOutcome::kKept && type.gate &&
                                                  link.handler->on_failure != OnFailure::kAllow),
        .was_cancelled = failure.was_cancelled});
  return answer;
}

std::any HandlerCall::FailBeforeNext(HandlerFailure failure) const {
  const Handler& handler = *link.handler;
  if (handler.around_catch && !catching) {
    notes.for_catch = failure;
    return Fail(failure, FailureOutcome::kCaught);
  }
  if (handler.recover && !catching) {
    std::any answer;
    std::exception_ptr exception;
    try {
      answer = handler.recover(type, input, failure);
    } catch (...) {
      exception = std::current_exception();
    }
    if (const auto second = HandlerCall{type, notes, link, scope, input}.Judge(exception, answer)) {
      failure.message += "; its catch failed too: " + second->message;
    } else if (answer.has_value()) {
      return Fail(failure, FailureOutcome::kCaught, std::move(answer));
    } else if (!type.sealed) {
      return Fail(failure, FailureOutcome::kWentOn);
    }
  }
  const OnFailure course = type.gate ? handler.on_failure : OnFailure::kAllow;
  if (type.sealed || course == OnFailure::kBlock) return Fail(failure, FailureOutcome::kRefused);
  return Fail(failure,
              course == OnFailure::kAsk ? FailureOutcome::kAsked : FailureOutcome::kWentOn);
}

void HandlerCall::EndPlain(std::any& answer, Duration& now) {
  Clock& clock = *scope.bus().options().clock;
  own_time = clock.RoughlyElapsed() - now;
  link.meter->time += own_time;
  const auto* thrown = std::any_cast<std::exception_ptr>(&answer);
  if (auto failure = Judge(thrown != nullptr ? *thrown : nullptr, answer)) {
    answer = FailBeforeNext(std::move(*failure));
  } else if (answer.has_value()) {
    NoteAnswer(answer, {});
  }
  now = clock.RoughlyElapsed();
}

}  // namespace modrail::kernel
