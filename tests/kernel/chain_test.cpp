#include "tests/kernel/toy_bus.hpp"

namespace modrail::test {
namespace {

TEST_F(Kernel, HandlersWrapEachOtherInOrderAndPassingLeavesNoTrace) {
  On<Door>("a", Wrapper("a"));
  On<Door>("b", [this](const Door&) { return bus->steps.emplace_back("b"), std::nullopt; });
  On<Door>("c", Wrapper("c"));
  const auto raised = Raise(Door{"x"});
  EXPECT_THAT(bus->steps, ElementsAre("a in", "b", "c in", "bottom x", "c out", "a out"));
  EXPECT_EQ(raised.answer.text, "got x");
  EXPECT_THAT(raised.trace, IsEmpty());
}

TEST_F(Kernel, AnAnswerWithoutNextHidesAllBeneath) {
  On<Door>("a", Wrapper("a"));
  On<Door>("b",
           [](ToyHost&, const Door&, Next<Door>) -> Task<Verdict> { co_return Verdict{"mine"}; });
  On<Door>("c", Wrapper("c"));
  EXPECT_EQ(Answer(Door{"x"}), "mine");
  EXPECT_THAT(bus->steps, ElementsAre("a in", "a out"));
  EXPECT_THAT(bus->traced, ElementsAre("b answered"));
}

TEST_F(Kernel, NextAgainRunsAllBeneathAgainUnderAnotherKey) {
  On<Door>("retry", [](ToyHost&, const Door& e, Next<Door> next) -> Task<Verdict> {
    co_await next(e);
    co_return co_await next(e);
  });
  On<Door>("b", Wrapper("b"));
  Raise(Door{"x"});
  EXPECT_THAT(bus->steps, ElementsAre("b in", "bottom x", "b out", "b in", "bottom x", "b out"));
  EXPECT_THAT(bus->keys, ElementsAre("k", "k/toy.door:retry#1~2"));
}

TEST_F(Kernel, TheTraceHoldsWhatChangedBeforeAndAfter) {
  On<Door>("a", [](ToyHost&, const Door& e, Next<Door> next) -> Task<Verdict> {
    co_return Verdict{(co_await next(Door{"y", e.id})).text + "!"};
  });
  const auto raised = Raise(Door{"x", "1"});
  EXPECT_EQ(raised.answer.text, "got y!");
  ASSERT_THAT(bus->traced, ElementsAre("a rewrote", "a answered"));
  EXPECT_EQ(raised.trace[0].before.dump() + raised.trace[0].after.dump(),
            R"({"text":"x"}{"text":"y"})");
  EXPECT_EQ(raised.trace[1].before.dump() + raised.trace[1].after.dump(),
            R"({"text":"got y"}{"text":"got y!"})");
}

TEST_F(Kernel, AnEqualCopyIsNoRewrite) {
  On<Door>("a", [](ToyHost&, const Door& e, Next<Door> next) { return next(Door(e)); });
  EXPECT_THAT(Raise(Door{"x"}).trace, IsEmpty());
}

TEST_F(Kernel, MatchersSelectByValueListRegexAndPath) {
  const auto says = [](const char* text) { return [text](const Door&) { return Verdict{text}; }; };
  On<Door>("m", says("value"), {{"text", "a"}});
  On<Door>("m", says("list"), {{"text", {"b", "c"}}});
  On<Door>("m", says("both"), {{"text", Regex("^d+$")}, {"id", "1"}});
  On<Door>("m", says("path"), {{"detail.size.bytes", 5}});
  EXPECT_EQ(Answer(Door{"a"}), "value");
  EXPECT_EQ(Answer(Door{"c"}), "list");
  EXPECT_EQ(Answer(Door{"ddd", "1"}), "both");
  EXPECT_EQ(Answer(Door{"ddd", "2"}), "got ddd");
  EXPECT_EQ(Answer(Door{"z", "", {{"size", {{"bytes", 5}}}}}), "path");
  EXPECT_EQ(Answer(Door{"z", "", {{"size", "5"}}}), "got z");
}

TEST_F(Kernel, AMatcherSeesTheRewrittenEvent) {
  On<Door>("a", [](ToyHost&, const Door&, Next<Door> next) { return next(Door{"y"}); });
  On<Door>("b", [](const Door&) { return Verdict{"saw y"}; }, {{"text", "y"}});
  EXPECT_EQ(Answer(Door{"x"}), "saw y");
}

TEST_F(Kernel, HandlersOnAPatternSeeAndRewriteJson) {
  On<JsonEvent>(
      "all", [this](const JsonEvent& e) { return bus->steps.push_back(e.name), std::nullopt; }, {},
      "*");
  On<JsonEvent>(
      "toys",
      [](ToyHost&, const JsonEvent& e, Next<JsonEvent> next) {
        JsonEvent changed = e;
        changed.fields["text"] = "json";
        return next(changed);
      },
      {}, "toy.*");
  EXPECT_EQ(Answer(Bell{"x"}), "got json");
  EXPECT_EQ(Answer(Vault{"x"}), "got x");
  EXPECT_THAT(bus->steps, ElementsAre("toy.bell", "bottom json", "vault.open", "bottom x"));
}

TEST_F(Kernel, MiswiringIsRefused) {
  const auto add = [this](const std::string& pattern, const Matcher& matcher) {
    return Failure(bus->Add(kernel::MakeHandler<JsonEvent, ToyHost>(
        "m", pattern, matcher, [](const JsonEvent&) { return std::nullopt; })));
  };
  EXPECT_EQ(add("toy.dor", {}), R"(miswired: unknown event "toy.dor")");
  EXPECT_EQ(add("none.*", {}), R"(miswired: unknown event "none.*")");
  EXPECT_THAT(add("toy.door", {{"txet", "a"}}), HasSubstr(R"(the field "txet")"));
  EXPECT_THAT(add("toy.door", {{"text.name", "a"}}), HasSubstr(R"(the field "text.name")"));
  EXPECT_THAT(add("*", {{"text", Regex("(")}}), HasSubstr("bad regex"));
}

}  // namespace
}  // namespace modrail::test
