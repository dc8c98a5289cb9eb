#include "engine/src/run/interjections.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/journal/effects.hpp"
#include "engine/src/loop/commands.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

// Its text is for the user alone, since the model is in the middle of something else.
Task<> RunCommandAtOnce(kernel::Scope scope, CommandRun event) {
  Journal& journal = JournalOf(scope);
  event.command = CommandMeantBy(Leg::Of(scope), event.command);
  // Any other is served by whoever has interjected it.
  const bool is_of_mod = KindOfCommand(Leg::Of(scope), event.command) == CommandKind::kOfMod;
  const CommandRun::Answer bottom = is_of_mod ? UnservedCommand(event) : CommandRun::Answer();
  const auto [answer, trace] = co_await kernel::Ask(scope, event, bottom);
  // As an effect, so that in a replay its notes go with the same message.
  (void)co_await Remember(journal, scope.Extended("/answered"), CommandRun::kName, nullptr, true);
  const std::string mod = AnsweredBy(trace);
  if (const std::string key = scope.key() + "/text"; !answer.text.value_or("").empty())
    journal.WriteOnce(key, NoticeLogged{key, mod, Severity::kInfo, *answer.text});
  for (int count = 0; const std::string& text : answer.context) {
    const std::string key = Concat(scope.key(), "/note", ++count);
    journal.WriteOnce(key, PromptQueued{key, mod, text, true});
  }
}

Task<> RaiseInterjection(kernel::Scope scope, Json given) {
  const bool is_counted = StringMember(given, "event") == CommandRun::kName;
  const absl::Cleanup end = [&leg = Leg::Of(scope), is_counted] {
    if (is_counted) --leg.leftovers().open;
  };
  const Result<Json> recorded = co_await Remember(JournalOf(scope), scope.Extended("/event"),
                                                  "interjection", nullptr, std::move(given));
  if (!recorded) co_return;
  const std::string& event = StringMember(recorded.value(), "event");
  const Json& fields = Member(recorded.value(), "fields");
  if (event == Notification::kName)
    co_await kernel::Ask(scope, FromJson<Notification>(fields).value());
  if (event == SessionActivity::kName)
    co_await kernel::Ask(scope, FromJson<SessionActivity>(fields).value());
  if (event == CommandRun::kName)
    co_await RunCommandAtOnce(scope, FromJson<CommandRun>(fields).value());
}

Task<bool> RecordInterjection(Leg& leg, std::string key) {
  if (leg.interjections().waiting.empty()) co_return false;
  leg.journal().Write(TimerFired{std::move(key), std::string(kernel::kEngine)});
  co_return !leg.journal().failure();
}

void StartBeside(Leg& leg, Task<> work) {
  (void)leg.timers().Count();  // It forgets those that have ended.
  leg.timers().Add(Job::Start(leg.executor(), std::move(work)));
}

Task<> FireInterjections(std::shared_ptr<Leg> leg) {
  auto& [waiting, count] = leg->interjections();
  const std::string timer = Key::OfTimer(leg->state().openings, std::string_view("interjections"));
  while (true) {
    const std::string key = Concat(timer, "/", count + 1);
    if (!co_await leg->driver().Fire(key, RecordInterjection(*leg, key))) co_return;
    ++count;
    Json given;
    if (!waiting.empty()) {
      given = std::move(waiting.front());
      waiting.pop_front();
    }
    StartBeside(*leg, RaiseInterjection(leg->Station(key), std::move(given)));
  }
}

}  // namespace

void Interject(Leg& leg, std::string_view event, Json fields) {
  const SessionState& state = leg.state();
  if (leg.run().is_closing() || !leg.HasHandlers(event) ||
      (state.run_open() && state.run->progress.cancelling))
    return;
  // So that whoever is about to close the session for it can wait until the mods have heard.
  if (event == CommandRun::kName) ++leg.leftovers().open;
  leg.interjections().waiting.push_back({{"event", event}, {"fields", std::move(fields)}});
  TakeInterjections(leg);
}

void TakeInterjections(Leg& leg) {
  if (leg.info().edition >= 2 && !leg.state().agent)
    StartBeside(leg, FireInterjections(leg.shared_from_this()));
}

}  // namespace modrail::engine
