#include "engine/src/session/background_work.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/journal/effects.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// With null for the news, the work is no longer open.
void NoteOpenWork(Leg& leg, const std::string& id, const Json& news_if_lost) {
  Json open = OpenWork(leg.info().id, leg.state());
  open[id] = news_if_lost;
  if (news_if_lost.is_null()) open.erase(id);
  leg.journal().Write(
      StateWritten{.key = Key::OfSubagent(id, {}, news_if_lost.is_null() ? "closed" : "open"),
                   .mod = std::string(kernel::kEngine),
                   .name = NameOfOpenWork(leg.info().id, leg.state()),
                   .value = std::move(open)});
}

// No station closes between the two records. So after a crash there, the state still has the key of
// the first, and the news is not written again.
void TellOfWorksEnd(Leg& leg, const std::string& id, const TaskNews& news) {
  const SessionState& state = leg.state();
  const std::string key = Key::OfSubagent(id, {}, "end");
  PromptQueued queued{key, std::string(PromptQueued::kFromTask), TextOfNews(news)};
  const bool goes_on = state.run_open() && !state.run->progress.cancelling;
  if (news.status == TaskNews::kKilled && !goes_on) queued.is_note = true;
  leg.journal().WriteOnce(key, std::move(queued));
  NoteOpenWork(leg, id, nullptr);
  leg.run().Announce();
}

void TellOfProgress(Leg& leg, const TaskNews& news, int count) {
  const std::string key = Key::OfSubagent(news.id, {}, Concat("news", count));
  leg.journal().Write(PromptQueued{key, std::string(PromptQueued::kFromTask), TextOfNews(news)});
  leg.run().Announce();
}

Task<> SeeWorkOut(std::shared_ptr<Leg> leg, std::shared_ptr<FollowedWork> followed) {
  const absl::Cleanup unlist = [&] {
    leg->followed().remove(followed);
    leg->run().Announce();
  };
  const auto is_told = [&] { return !followed->is_stopping && !leg->run().is_closing(); };
  TaskNews news = co_await followed->work.await_end();
  for (int count = 1; news.status == TaskNews::kRunning; ++count) {
    if (is_told()) TellOfProgress(*leg, news, count);
    news = co_await followed->work.await_end();
  }
  if (followed->is_stopping) followed->news = news;
  if (is_told()) TellOfWorksEnd(*leg, followed->work.task.id, news);
}

bool IsAtOrBeneath(const FollowedWork& followed, const Leg& leg) {
  for (auto each = followed.leg.lock(); each;
       each = each->parent() ? each->parent()->leg : nullptr) {
    if (each.get() == &leg) return true;
  }
  return false;
}

Task<Result<Json>> StopWorkNow(Leg& leg, std::string id) {
  const auto found = std::ranges::find_if(leg.followed(), [&](const auto& each) {
    return each->work.task.id == id && !each->is_stopping && IsAtOrBeneath(*each, leg);
  });
  if (found == leg.followed().end())
    co_return Error{ErrorCode::kNotFound,
                    Concat("no task \"", Abbreviate(id, 140), "\" is under way")};
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the list changes meanwhile.
  const std::shared_ptr<FollowedWork> followed = *found;
  const std::shared_ptr<Leg> owner = followed->leg.lock();
  followed->is_stopping = true;
  // If the stop fails or is cancelled, the model is still owed the news.
  absl::Cleanup go_on = [&] {
    followed->is_stopping = false;
    if (followed->news && !owner->run().is_closing()) TellOfWorksEnd(*owner, id, *followed->news);
  };
  BOOST_OUTCOME_CO_TRY(co_await followed->work.stop());
  std::move(go_on).Cancel();
  if (!owner->run().is_closing()) NoteOpenWork(*owner, id, nullptr);
  co_return ToJson(followed->work.task);
}

}  // namespace

Result<void> FollowWork(const kernel::Scope& scope, BackgroundWork work) {
  Leg& leg = Leg::Of(scope);
  if (auto reason = scope.Refusal("work")) return Error{ErrorCode::kRefused, *reason};
  if (work.task.id.empty() || !work.await_end || !work.stop)
    return Error{ErrorCode::kInvalidArgument, "work needs an id, and both of its functions"};
  if (!leg.info().is_recorded) return Ok();
  NoteOpenWork(leg, work.task.id, ToJson(work.news_if_lost));
  if (leg.run().is_closing()) return Ok();
  const auto followed =
      std::make_shared<FollowedWork>(FollowedWork{leg.weak_from_this(), std::move(work)});
  leg.followed().push_back(followed);
  leg.timers().Add(Job::Start(leg.executor(), SeeWorkOut(leg.shared_from_this(), followed)));
  return Ok();
}

Task<Result<BackgroundTask>> StopFollowedWork(kernel::Scope scope, std::string id) {
  Leg& leg = Leg::Of(scope);
  if (const auto refusal = leg.driver().RefuseInBacktest(scope, "a cancel")) co_return *refusal;
  if (Key(scope.key()).is_ahead()) co_await Abandon();
  const auto stop = [&] { return StopWorkNow(leg, id); };
  BOOST_OUTCOME_CO_TRY(const Json task,
                       co_await PerformEffect(leg.journal(), scope, {"work.stop", id, true, stop}));
  co_return FromJson<BackgroundTask>(task);
}

std::vector<BackgroundTask> WorkUnderWay(Leg& leg) {
  std::vector<BackgroundTask> tasks;
  for (const auto& each : leg.followed()) {
    if (!each->is_stopping && IsAtOrBeneath(*each, leg)) tasks.push_back(each->work.task);
  }
  return tasks;
}

// What an erasure has spoilt is only forgotten.
void TellOfLostWork(Leg& leg) {
  const Json open = OpenWork(leg.info().id, leg.state());
  for (const auto& each : open.items()) {
    if (const Result<TaskNews> news = FromJson<TaskNews>(each.value())) {
      TellOfWorksEnd(leg, each.key(), news.value());
    } else {
      NoteOpenWork(leg, each.key(), nullptr);
    }
  }
}

}  // namespace modrail::engine
