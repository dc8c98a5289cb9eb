#include "tests/kernel/toy_bus.hpp"

namespace modrail::test {
namespace {

auto Caller(Strings& steps, const std::string& name) {
  return [&steps, name](ToyHost& host, const Door& e, Next<Door> next) -> Task<Verdict> {
    steps.push_back(name + " sees " + e.text + " of " + host.origin());
    co_await host.Call(Door{e.text + name});
    co_return co_await next(e);
  };
}

TEST_F(Kernel, ACycleOfExtensionCallsEndsByItself) {
  On<Door>("A", Caller(bus->steps, "A"));
  On<Door>("B", Caller(bus->steps, "B"));
  Raise(Door{"x"});
  // A's own call passes it by; B's call does not, since `next` adds no frame.
  EXPECT_THAT(bus->steps, ElementsAre("A sees x of engine", "B sees xA of A", "bottom xAB",
                                      "bottom xA", "B sees x of engine", "A sees xB of B",
                                      "bottom xBA", "bottom xB", "bottom x"));
}

TEST_F(Kernel, OnlyTheCallingHandlerIsSkippedNotItsMod) {
  On<Door>("A", Caller(bus->steps, "A"));
  On<Door>("A", Wrapper("second"), {{"text", "xA"}});
  Raise(Door{"x"});
  EXPECT_THAT(bus->steps, testing::Contains("second in"));
}

TEST_F(Kernel, ParallelCallsKeepTheirOwnFrames) {
  Condition both_live(loop.get_executor());
  int live = 0;
  for (const std::string name : {"A", "B"}) {
    On<JsonEvent>(
        name,
        [&, name](ToyHost& host, const JsonEvent& e, Next<JsonEvent> next) -> Task<Json> {
          const std::string text = e.fields["text"];
          if (text == name) co_await host.Call(Bell{"from " + name});
          if (text == "probe")
            bus->steps.push_back(name + " sees the probe for " + e.fields["id"].get<std::string>());
          co_return co_await next(e);
        },
        {}, "*");
  }
  On<Bell>("C", [&](ToyHost& host, const Bell& e, Next<Bell> next) -> Task<Verdict> {
    ++live;
    both_live.NotifyAll();
    while (live < 2) co_await both_live.Wait();
    co_await host.Call(Vault{"probe", host.origin()});
    co_return co_await next(e);
  });
  const auto raise = [this](std::string name) -> Task<> {
    co_await RaiseToy(kernel::Scope(bus, name), Door{name});
  };
  std::vector<Task<>> both;
  both.push_back(raise("A"));
  both.push_back(raise("B"));
  Await(loop, WhenAll(std::move(both)));
  std::erase_if(bus->steps, [](const std::string& step) { return step.starts_with("bottom"); });
  EXPECT_THAT(bus->steps, UnorderedElementsAre("B sees the probe for A", "A sees the probe for B"));
  EXPECT_THAT(bus->keys, testing::IsSupersetOf({"A/toy.door:A#1.1/toy.bell:C#1.1",
                                                "B/toy.door:B#1.1/toy.bell:C#1.1"}));
}

TEST_F(Kernel, AnEventUnderASettledCallIsRefusedAndReportedOnce) {
  std::optional<ToyHost> kept;
  On<Door>("A",
           [](ToyHost& host, const Door&, Next<Door>) { return host.Call(Bell{"x", "call-1"}); });
  On<Bell>("B",
           [&](ToyHost& host, const Bell& e, Next<Bell> next) { return kept = host, next(e); });
  Raise(Door{"x"});
  bus->steps.clear();
  bus->traced.clear();
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(Await(loop, kept->Call(Vault{"late"})).text,
              R"(refused: mod "B" acted under the call call-1, which has already ended)");
  }
  EXPECT_THAT(bus->steps, IsEmpty());
  EXPECT_THAT(bus->traced, ElementsAre("engine failed refused"));
}

TEST_F(Kernel, AHostKeptFromTheBussOwnDispatchWorksUntilTheBusCloses) {
  std::optional<ToyHost> kept;
  On<Door>("A",
           [&](ToyHost& host, const Door& e, Next<Door> next) { return kept = host, next(e); });
  Raise(Door{"x"});
  EXPECT_EQ(Await(loop, kept->Call(Bell{"later"})).text, "got later");
  bus->Close();
  EXPECT_EQ(Await(loop, kept->Call(Bell{"later"})).text, "refused: the session is closed");
}

TEST_F(Kernel, DepthIsBounded) {
  for (int i = 0; i < 20; ++i) {
    On<Door>("m" + std::to_string(i),
             [](ToyHost& host, const Door& e, Next<Door>) { return host.Call(e); });
  }
  EXPECT_EQ(Answer(Door{"x"}), R"(refused: mod "m16" nested host calls deeper than 16)");
}

}  // namespace
}  // namespace modrail::test
