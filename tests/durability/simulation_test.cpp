// A seed picks the model's replies, the mods, every delay, the faults, and what the user does when.
// MODRAIL_TEST_SEED=N runs that seed alone, and MODRAIL_TEST_SEEDS=N so many.
#include <random>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "tests/durability/simulated.hpp"
#include "tests/durability/world.hpp"

namespace modrail::test {
namespace {

using Dice = std::function<int(int sides)>;

// What a mod does follows from the event alone, as it must for a run to be resumed.
bool Picks(const std::string& id, int one_in) {
  return std::stoi(ShortDigest({id}).substr(0, 3), nullptr, 16) % one_in == 0;
}

std::vector<Mod> ModsToChooseFrom() {
  std::vector<Mod> all;
  const auto add = [&](const char* name, std::function<void(Registrar&)> body) {
    all.push_back({name, [body = std::move(body)](Registrar& on, const Json&) { body(on); }});
  };
  add("idle", [](Registrar&) {});
  add("passes", [](Registrar& on) {
    on.Pattern("*", [](Host&, const JsonEvent& e, Next<JsonEvent> next) -> Task<Json> {
      co_return co_await next(e);
    });
  });
  add("retries", [](Registrar& on) {
    on.Event<TurnStep>(
        [](Host& host, const TurnStep& e, Next<TurnStep> next) -> Task<TurnStep::Answer> {
          TurnStep::Answer answer = co_await next(e);
          if (answer.error && co_await host.Sleep(700ms)) answer = co_await next(e);
          co_return answer;
        });
    on.Event<ToolCall>({{"tool", "look"}},
                       [](Host&, const ToolCall& e, Next<ToolCall> next) -> Task<ToolOutcome> {
                         co_await next(e);
                         co_return co_await next(e);
                       });
  });
  add("decides", [](Registrar& on) {
    on.Event<PreToolUse>([](const PreToolUse& e) -> std::optional<PreToolUse::Answer> {
      if (Picks(e.tool_use_id + "throw", 9)) throw std::runtime_error("broken");
      if (Picks(e.tool_use_id + "deny", 9)) return PreToolUse::Deny("no");
      return Picks(e.tool_use_id, 7) && e.tool != "look" ? std::optional(PreToolUse::Defer())
                                                         : std::nullopt;
    });
  });
  add("rewrites", [](Registrar& on) {
    on.Event<ToolCall>([](Host&, const ToolCall& e, Next<ToolCall> next) -> Task<ToolOutcome> {
      ToolCall changed = e;
      changed.input["extra"] = 1;
      co_return co_await next(changed);
    });
  });
  add("nests", [](Registrar& on) {
    on.Event<PreToolUse>(
        [](Host& host, const PreToolUse& e, Next<PreToolUse> next) -> Task<PreToolUse::Answer> {
          if (Picks(e.tool_use_id, 3))
            co_await host.CallTool(Picks(e.tool_use_id, 2) ? "gated" : "charge", Json::object());
          co_return co_await next(e);
        });
  });
  add("hangs", [](Registrar& on) {
    on.Event<PostToolUse>(
        [](Host&, const PostToolUse& e, Next<PostToolUse> next) -> Task<PostToolUse::Answer> {
          if (Picks(e.tool_use_id, 6))
            co_await Condition(co_await asio::this_coro::executor).Wait();
          co_return co_await next(e);
        });
  });
  add("insists", [](Registrar& on) {
    on.Pattern("classic.*", {{"stop_hook_active", false}},
               [](const JsonEvent&) { return Json{{"block", "more"}}; });
  });
  return all;
}

std::vector<Reply> RandomScript(const Dice& roll, const std::string& prefix, int steps) {
  const std::array tools{"look", "look", "charge", "charge", "gated", "Agent"};
  std::vector<Reply> script;
  for (int id = 0; std::ssize(script) < steps;) {
    std::vector<ToolUse> uses;
    for (int count = 1 + roll(3); count > 0; --count) {
      Json input{{"prompt", "help"}};
      if (roll(4) == 0) input[roll(2) == 0 ? "nest" : "refuse"] = true;
      uses.push_back(Use(Concat(prefix, ++id), tools.at(roll(tools.size())), std::move(input)));
    }
    script.push_back(Calls(std::move(uses)));
  }
  return script;
}

class Simulation {
 public:
  explicit Simulation(int seed) : random_(seed) {
    store_->next_latency = [this] { return roll_(8) == 0 ? 80ms : roll_(3) * 1ms; };
    store_->next_fault = [this] {
      if (faults_left_ == 0 || roll_(25) != 0) return SimulatedStore::Fault::kNone;
      --faults_left_;
      return static_cast<SimulatedStore::Fault>(1 + roll_(3));
    };
    faults_left_ = roll_(6);
    world_.clock = clock_;
    world_.take_time = [this] { return clock_->Sleep(roll_(300) * 1ms); };
    world_.model_fails = [this] { return roll_(30) == 0; };
    world_.root_script = RandomScript(roll_, "r", 1 + roll_(4));
    world_.child_script = RandomScript(roll_, "c", roll_(2));
    world_.compact_after = Concat(roll_(3) == 0 ? "c" : "r", 1 + roll_(4));
    if (roll_(4) == 0) world_.limits = {.turns = 1, .suspend = true};
    ChooseMods();
  }

  Strings Run() { return clock_->Simulate(loop_, RunAndCheck()); }

  // A replay has the real clock, so it gets a real store.
  std::string Divergence() {
    asio::io_context loop(1);
    const auto copy = OpenSqliteStore(":memory:").value();
    for (const auto& [id, records] : store_->sessions)
      Await(loop, copy->Append(Await(loop, copy->Acquire(id)).value(), 0, records)).value();
    return Await(loop, world_.Divergence(copy, ModsToChooseFrom()));
  }

  std::string Log() const {
    std::string text;
    for (const auto& [id, records] : store_->sessions) {
      for (const StoredRecord& each : records)
        text +=
            Concat(id, " ", each.seq, " ", each.time_ms, " ", each.type, " ", each.payload, "\n");
    }
    return text;
  }

 private:
  void ChooseMods() {
    world_.more_mods = {ModsToChooseFrom().front()};
    for (Mod& mod : ModsToChooseFrom()) {
      if (mod.name != "idle" && roll_(2) == 0)
        world_.more_mods.insert(
            world_.more_mods.begin() + roll_(static_cast<int>(world_.more_mods.size())),
            std::move(mod));
    }
  }

  // Any of it may come too early, too late or during a crash.
  Task<bool> Meddle() {
    for (int left = roll_(4); left > 0; --left) {
      co_await clock_->Sleep(roll_(2000) * 1ms);
      const int choice = roll_(7);
      if (choice < 3) (void)co_await SteerRun(*store_, kRoot, Concat("steer ", left));
      if (choice >= 3 && choice < 6) (void)co_await PreemptRun(*store_, kRoot);
      if (choice == 6) (void)co_await CancelRun(store_, kRoot, clock_);
    }
    co_return true;
  }

  Task<> DriveThroughFaults() {
    for (Result<void> driven = Ok(); !(driven = co_await world_.Drive(store_));) {
      const ErrorCode code = driven.error().code;
      if (code != ErrorCode::kIo && code != ErrorCode::kBusy && code != ErrorCode::kConflict)
        driven.value();
      co_await clock_->Sleep(1s);
      store_->crashed = false;
      if (roll_(3) == 0) ChooseMods();
    }
  }

  Task<Strings> RunAndCheck() {
    std::optional<bool> meddled;
    std::vector<Task<>> both;
    both.push_back(DriveThroughFaults());
    both.push_back(StoreResult(Meddle(), meddled));
    co_await WhenAll(std::move(both));
    faults_left_ = 0;
    store_->crashed = false;
    co_await DriveThroughFaults();
    co_return co_await world_.Violations(*store_);
  }

  asio::io_context loop_{1};
  std::mt19937 random_;
  Dice roll_ = [this](int sides) { return static_cast<int>(random_() % sides); };
  std::shared_ptr<SimulatedClock> clock_ = std::make_shared<SimulatedClock>();
  std::shared_ptr<SimulatedStore> store_ = std::make_shared<SimulatedStore>(clock_);
  World world_;
  int faults_left_ = 0;
};

int NumberFrom(const char* variable, int fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr ? fallback : std::stoi(text);
}

constexpr int kSimulationParts = 5;
using Simulated = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Part, Simulated, testing::Range(0, kSimulationParts));

TEST_P(Simulated, EverySeedKeepsTheInvariantsAndGivesTheSameLogAgain) {
  const int only = NumberFrom("MODRAIL_TEST_SEED", 0);
  const int last = only != 0 ? only : NumberFrom("MODRAIL_TEST_SEEDS", 500 / kThinning);
  for (int seed = std::max(only, 1) + GetParam(); seed <= last; seed += kSimulationParts) {
    SCOPED_TRACE(Concat("MODRAIL_TEST_SEED=", seed));
    Simulation first(seed);
    Strings violations;
    ASSERT_NO_THROW(violations = first.Run());
    ASSERT_THAT(violations, IsEmpty()) << (only != 0 ? first.Log() : "");
    ASSERT_EQ(first.Divergence(), "") << (only != 0 ? first.Log() : "");
    Simulation second(seed);
    second.Run();
    ASSERT_TRUE(second.Log() == first.Log());
  }
}

TEST(SimulatedSeeds, DifferAndTogetherReachEveryKindOfTrouble) {
  Strings missing{"Outcome unknown",    "effect.mismatched", R"("timed_out":true)",
                  "cancel.requested",   "preempted",         "max_turns",
                  "steer.delivered",    "context.compacted", "model.failed",
                  R"("deferred":true)", "stop.blocked",      "agent.finished"};
  std::set<std::string> logs;
  for (int seed = 1; seed <= 500 && !missing.empty(); ++seed) {
    Simulation simulation(seed);
    simulation.Run();
    const std::string log = simulation.Log();
    EXPECT_TRUE(logs.insert(log).second);
    std::erase_if(missing,
                  [&](const std::string& each) { return log.find(each) != std::string::npos; });
  }
  EXPECT_THAT(missing, IsEmpty());
}

}  // namespace
}  // namespace modrail::test
