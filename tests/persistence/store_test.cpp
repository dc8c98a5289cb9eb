// What every EventStore must do.

#include "modrail/base/async.hpp"
#include "tests/persistence/store_fixture.hpp"

namespace modrail::test {
namespace {

class Store : public StoreFixture, public testing::WithParamInterface<bool> {
 public:
  Store() { store = OpenSqliteStore(GetParam() ? path : ":memory:").value(); }
};

INSTANTIATE_TEST_SUITE_P(Sqlite, Store, testing::Bool(),
                         [](auto each) { return each.param ? "File" : "Memory"; });

TEST_P(Store, ReadsBackInPagesByTypeAndFromEitherEnd) {
  ASSERT_EQ(Append(Acquire("s"), 0, {"a1", "b2", "a3", "b4"}), "ok");
  ASSERT_EQ(Append(Acquire("other"), 0, {"x"}), "ok");
  EXPECT_THAT(Read("s"), ElementsAre("a1", "b2", "a3", "b4"));
  EXPECT_THAT(Read("s", {.after_seq = 1, .limit = 2}), ElementsAre("b2", "a3"));
  EXPECT_THAT(Read("s", {.limit = 1, .types = {"note.a"}, .newest_first = true}),
              ElementsAre("a3"));
  EXPECT_THAT(Read("s", {.after_seq = 4}), IsEmpty());
  EXPECT_THAT(Read("none"), ElementsAre(StartsWith("not_found")));
}

TEST_P(Store, StoresAllOrNone) {
  const Hold hold = Acquire("s");
  ASSERT_EQ(Append(hold, 0, {"a"}), "ok");
  EXPECT_THAT(Append(hold, 0, {"b"}), StartsWith("conflict"));
  EXPECT_THAT(Append(hold, 2, {"b"}), StartsWith("conflict"));
  EXPECT_THAT(
      Failure(Await(loop, store->Append(hold, 1, {{2, 0, "t", 1, "1"}, {4, 0, "t", 1, "2"}}))),
      HasSubstr("out of sequence"));
  EXPECT_THAT(Read("s"), ElementsAre("a"));
}

TEST_P(Store, AHoldIsExclusiveAndAnOldEpochIsRefused) {
  const Hold first = Acquire("s");
  EXPECT_THAT(Failure(Await(loop, store->Acquire("s"))), StartsWith("busy"));
  Await(loop, store->Release(first)).value();
  EXPECT_THAT(Append(first, 0, {"a"}), StartsWith("stale_epoch"));
  const Hold second = Acquire("s");
  EXPECT_GT(second.epoch, first.epoch);
  Await(loop, store->Release(first)).value();
  EXPECT_THAT(Append(first, 0, {"a"}), StartsWith("stale_epoch"));
  EXPECT_EQ(Append(second, 0, {"a"}), "ok");
}

TEST_P(Store, ARefusedAppendDoesNotHarmThoseCommittedWithIt) {
  std::vector<Hold> holds;
  holds.reserve(40);
  for (int i = 0; i < 40; ++i) holds.push_back(Acquire("s" + std::to_string(i)));
  const auto append = [&](int i) -> Task<> {
    const auto result = co_await store->Append(holds[i], i % 2, {{i % 2 + 1, 0, "t", 1, "\"x\""}});
    EXPECT_EQ(result.has_value(), i % 2 == 0);
  };
  std::vector<Task<>> all;
  all.reserve(40);
  for (int i = 0; i < 40; ++i) all.push_back(append(i));
  Await(loop, WhenAll(std::move(all)));
  EXPECT_EQ(Await(loop, store->List()).value().size(), 20);
}

TEST_P(Store, AForkSeesOnlyItsPrefixAndLeavesItsParentAlone) {
  const Hold parent = Acquire("parent");
  Append(parent, 0, {"a", "b", "c"});
  Await(loop, store->Fork({"parent", 2}, "child")).value();
  EXPECT_EQ(Append(Acquire("child"), 2, {"x", "y"}), "ok");
  Append(parent, 3, {"d"});
  Await(loop, store->Fork({"child", 3}, "late")).value();
  Await(loop, store->Fork({"child", 1}, "early")).value();
  EXPECT_THAT(Read("parent"), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(Read("child", {.newest_first = true}), ElementsAre("y", "x", "b", "a"));
  EXPECT_THAT(Read("late"), ElementsAre("a", "b", "x"));
  EXPECT_THAT(Read("early"), ElementsAre("a"));
  EXPECT_THAT(Failure(Await(loop, store->Fork({"parent", 5}, "new"))), HasSubstr("1 to 4, not 5"));
  EXPECT_THAT(Failure(Await(loop, store->Fork({"parent", 1}, "child"))),
              StartsWith("already_exists"));
  const auto entries = Await(loop, store->List()).value();
  const auto late = std::ranges::find(entries, "late", &SessionEntry::id);
  EXPECT_EQ(std::tie(late->last_seq, late->held, late->parent),
            std::tuple(3, false, ForkPoint{"child", 3}));
}

TEST_P(Store, TheInboxNeedsNoHoldAndKeepsItsOrder) {
  Acquire("s");
  Acquire("other");
  const auto first = Await(loop, store->Post("s", "steer", {{"text", "left"}})).value();
  Await(loop, store->Post("other", "cancel", nullptr)).value();
  Await(loop, store->Post("s", "cancel", nullptr)).value();
  EXPECT_EQ(Await(loop, store->ReadInbox("s", 0)).value().at(0).payload["text"], "left");
  const auto later = Await(loop, store->ReadInbox("s", first)).value();
  ASSERT_EQ(later.size(), 1);
  EXPECT_EQ(later[0].kind, "cancel");
  EXPECT_THAT(Failure(Await(loop, store->Post("none", "cancel", nullptr))),
              StartsWith("not_found"));
}

}  // namespace
}  // namespace modrail::test
