#include "tests/kernel/toy_bus.hpp"

namespace modrail::test {
namespace {

template <class E>
std::optional<Verdict> Throws(const E&) {
  throw std::runtime_error("boom");
}

template <class E>
Task<Verdict> ThrowsAfterNext(ToyHost&, const E& e, Next<E> next) {
  co_await next(e);
  throw std::runtime_error("boom");
}

TEST_F(Kernel, AFailureBeforeNextRefusesAGate) {
  On<Door>("a", Throws<Door>);
  EXPECT_EQ(Answer(Door{"x"}), R"(refused: mod "a" failed: boom)");
  EXPECT_THAT(bus->steps, IsEmpty());
  EXPECT_THAT(bus->traced, ElementsAre("a failed refused"));
}

TEST_F(Kernel, AnyOtherEventGoesOn) {
  On<Bell>("a", Throws<Bell>);
  On<Bell>("b", [](ToyHost&, const Bell&, Next<Bell>) -> Task<Verdict> { throw 5; });
  EXPECT_EQ(Answer(Bell{"x"}), "got x");
  EXPECT_THAT(bus->traced, ElementsAre("a failed went_on", "b failed went_on"));
}

TEST_F(Kernel, AHandlerThatFailsOpenIsStillReported) {
  On<Door>("a", Throws<Door>).FailOpen();
  EXPECT_EQ(Answer(Door{"x"}), "got x");
  EXPECT_THAT(bus->traced, ElementsAre("a failed went_on"));
}

TEST_F(Kernel, AfterNextTheAnswerFromBeneathStandsAndNothingReruns) {
  On<Door>("a", ThrowsAfterNext<Door>).Catch([](const Door&, const HandlerFailure&) {
    return Verdict{"caught"};
  });
  EXPECT_EQ(Answer(Door{"x"}), "got x");
  EXPECT_THAT(bus->steps, ElementsAre("bottom x"));
  EXPECT_THAT(bus->traced, ElementsAre("a failed kept"));
}

TEST_F(Kernel, ACatchAnswersOrPassesInTheHandlersPlace) {
  On<Door>("a", Throws<Door>)
      .Catch([](const Door& e, const HandlerFailure& failure) -> std::optional<Verdict> {
        if (e.text == "pass") return std::nullopt;
        if (e.text == "throw") throw std::runtime_error("again");
        return Verdict{"caught " + failure.message};
      });
  EXPECT_EQ(Answer(Door{"x"}), "caught boom");
  EXPECT_EQ(Answer(Door{"pass"}), "got pass");
  EXPECT_THAT(Answer(Door{"throw"}),
              AllOf(StartsWith("refused"), HasSubstr("its catch failed too: again")));
  EXPECT_THAT(bus->traced, ElementsAre("a failed caught", "a failed went_on", "a failed refused"));
}

TEST_F(Kernel, ACancellationIsToldByWhatWasThrownAndNotByItsText) {
  On<Bell>("a", [](const Bell& e) -> std::optional<Verdict> {
    if (e.text == "cancel") ThrowCancelled();
    throw std::runtime_error("Operation canceled");
  });
  EXPECT_TRUE(Raise(Bell{"cancel"}).trace.at(0).was_cancelled);
  EXPECT_FALSE(Raise(Bell{"text"}).trace.at(0).was_cancelled);
}

TEST_F(Kernel, AWrongShapeIsAFailure) {
  On<Door>("typed", [](const Door&) { return Verdict{"flawed"}; }, {{"text", "typed"}});
  On<JsonEvent>("json", [](const JsonEvent&) { return Json{{"txet", "a"}}; }, {}, "toy.door");
  EXPECT_THAT(Answer(Door{"typed"}), HasSubstr("wrong shape: it is flawed"));
  EXPECT_THAT(Answer(Door{"x"}), HasSubstr("wrong shape: /txet: no such field"));
}

TEST_F(Kernel, ChangingAPinnedFieldIsAFailure) {
  On<Door>("a",
           [](ToyHost&, const Door& e, Next<Door> next) { return next(Door{e.text, "other"}); });
  EXPECT_THAT(Answer(Door{"x", "1"}), HasSubstr(R"(changed the pinned field "id")"));
  EXPECT_THAT(bus->steps, IsEmpty());
}

TEST_F(Kernel, AHandlerThatNeverYieldsIsJudgedWhenItReturnsOrCallsNext) {
  On<Door>("plain", [this](const Door&) { return clock->Advance(11s), Verdict{"late"}; },
           {{"text", "plain"}});
  On<Door>("around", [this](ToyHost&, const Door& e, Next<Door> next) {
    return clock->Advance(11s), next(e);
  });
  EXPECT_THAT(Answer(Door{"plain"}), HasSubstr("more than 10000 ms of its own time"));
  EXPECT_THAT(Answer(Door{"x"}), StartsWith("refused"));
  EXPECT_THAT(bus->steps, IsEmpty());
  EXPECT_THAT(bus->traced, ElementsAre("plain timed_out refused", "around timed_out refused"));
}

TEST_F(Kernel, AHandlerThatIgnoresCancellationIsLeftBehindAndCanNoLongerAct) {
  std::function<void()> wake;
  On<Bell>("stuck", [&](ToyHost&, const Bell& e, Next<Bell> next) -> Task<Verdict> {
    asio::post(loop, [this] { clock->Advance(10s); });
    co_await AwaitCallback([&](std::function<void()> resume) { wake = std::move(resume); });
    co_await asio::this_coro::reset_cancellation_state();
    bus->steps.push_back("woke with " + e.text);
    co_return co_await next(e);
  });
  EXPECT_EQ(Answer(Bell{"x"}), "got x");
  std::exchange(wake, nullptr)();
  loop.run();
  EXPECT_THAT(bus->steps, ElementsAre("bottom x", "woke with x"));
  EXPECT_THAT(bus->traced, ElementsAre("stuck timed_out went_on"));
}

TEST_F(Kernel, TheClockStopsInsideNextAndHostCallsAndAddsUpOutside) {
  bus->at_bottom = [this]() -> Task<> {
    co_await Delay(1ms);
    clock->Advance(60s);
    co_await Delay(1ms);
  };
  Duration own = 4s;
  On<Door>("a", [&](ToyHost& host, const Door& e, Next<Door> next) -> Task<Verdict> {
    clock->Advance(own);
    co_await host.Call(Bell{"call"});
    const Verdict verdict = co_await next(e);
    clock->Advance(own);
    co_return Verdict{verdict.text + "!"};
  });
  EXPECT_EQ(Answer(Door{"x"}), "got x!");
  own = 6s;
  EXPECT_EQ(Answer(Door{"x"}), "got x");
  EXPECT_THAT(bus->traced, ElementsAre("a answered", "a timed_out kept"));
}

TEST_F(Kernel, WhatTheBottomThrowsIsNoHandlersFault) {
  bus->at_bottom = []() -> Task<> { throw std::out_of_range("bottom"); };
  On<Door>("a", Wrapper("a"));
  EXPECT_THROW(Raise(Door{"x"}), std::out_of_range);
  EXPECT_THAT(bus->traced, IsEmpty());
}

TEST_F(Kernel, CancellingADispatchIsNoFailure) {
  bus->at_bottom = [] { return Delay(1h); };
  On<Door>("a", Wrapper("a"));
  On<Door>("b", Wrapper("b"));
  const auto raise = [this]() -> Task<> { co_await RaiseToy(kernel::Scope(bus, "k"), Door{"x"}); };
  const auto job = Job::Start(loop.get_executor(), raise());
  loop.poll();
  job->Cancel();
  loop.run();
  EXPECT_TRUE(IsCancellation(job->exception()));
  EXPECT_THAT(bus->steps, ElementsAre("a in", "b in", "bottom x"));
  EXPECT_THAT(bus->traced, IsEmpty());
}

TEST_F(Kernel, ASealedEventFailsClosedEvenAfterNextAndItsTraceKeepsNoValues) {
  On<Vault>("late", ThrowsAfterNext<Vault>, {{"text", "late"}}).FailOpen();
  On<Vault>("a", [](ToyHost&, const Vault&, Next<Vault> next) { return next(Vault{"clean"}); });
  EXPECT_THAT(Answer(Vault{"late"}), AllOf(StartsWith("refused"), Not(HasSubstr("boom"))));
  const auto raised = Raise(Vault{"secret"});
  ASSERT_EQ(raised.trace.size(), 1);
  EXPECT_TRUE(raised.trace[0].before.is_null() && raised.trace[0].after.is_null());
}

}  // namespace
}  // namespace modrail::test
