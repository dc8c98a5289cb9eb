#include "modrail/mods/mod_tests.hpp"

#include <absl/cleanup/cleanup.h>

#include "modrail/base/text.hpp"
#include "modrail/mods/configuration.hpp"
#include "mods/remote/launch.hpp"
#include "mods/remote/methods.hpp"

namespace modrail::mods {
namespace {

constexpr std::chrono::seconds kTestLoadLimit{60};
// A test's process holds it to its own limit, unless it spins.
constexpr std::chrono::seconds kTestGrace{3};

std::filesystem::path RootOfTested(const ModFile& mod) {
  return mod.root.empty() ? mod.path.parent_path() : mod.root;
}

Json DescribeTested(const ModFile& mod) {
  const auto manifest = ReadSettingsFile(RootOfTested(mod) / ".claude-plugin/plugin.json");
  const Json declared = manifest ? Member(manifest.value(), "userConfig") : Json();
  return {{"name", mod.name},
          {"root", RootOfTested(mod)},
          {"file", mod.path},
          {"options", mod.options},
          {"declared", declared.is_object() ? declared : Json::object()}};
}

Task<TestOutcome> RunOneTest(RpcPeer& peer, std::size_t index, Json test) {
  const Json& given = Member(test, "timeoutMs");
  const std::chrono::milliseconds limit(given.is_number() ? remote::WholeMilliseconds(given) : 0);
  TestOutcome outcome{.name = StringMember(test, "name")};
  const Result<Json> ran = co_await peer.Ask("run", {{"index", index}}, limit + kTestGrace);
  if (!ran) {
    outcome.problems = {ran.error().message};
    co_return outcome;
  }
  if (ran.value().contains("skipped")) outcome.skipped = StringMember(ran.value(), "skipped");
  outcome.problems = ran.value().value("problems", std::vector<std::string>());
  co_return outcome;
}

// Runs the tests that have no outcome yet, and says whether some are left because its process
// ended.
Task<Result<bool>> RunLeftTests(const Command& command, const Json& subject,
                                std::vector<TestOutcome>& outcomes) {
  BOOST_OUTCOME_CO_TRY(const auto peer, RpcPeer::Start(co_await asio::this_coro::executor, command,
                                                       remote::ModProtocol([](RpcPeer&, auto) {})));
  const absl::Cleanup end = [&] { peer->End("has run its tests"); };
  const Result<Json> tests = co_await peer->Ask("load", subject, kTestLoadLimit);
  if (!tests) {
    outcomes.push_back({.problems = {tests.error().message}});
    co_return false;
  }
  if (tests.value().is_null()) {
    outcomes.push_back({.skipped = "it does not import claude-code/testing"});
  } else if (tests.value().empty()) {
    outcomes.push_back({.problems = {"it has no test"}});
  }
  while (outcomes.size() < tests.value().size()) {
    if (peer->ended()) co_return true;
    outcomes.push_back(co_await RunOneTest(*peer, outcomes.size(), tests.value()[outcomes.size()]));
  }
  co_return false;
}

}  // namespace

Task<Result<std::vector<TestOutcome>>> RunTestFile(std::filesystem::path file,
                                                   std::vector<ModFile> mods,
                                                   std::filesystem::path cache) {
  BOOST_OUTCOME_CO_TRY(std::vector<std::string> arguments,
                       co_await RunBlocking([&] { return remote::ArgumentsForTests(cache); }));
  const Command command{std::move(arguments),
                        mods.empty() ? file.parent_path() : RootOfTested(mods[0])};
  Json subject{{"file", file}, {"mods", Json::array()}};
  for (const ModFile& mod : mods) subject["mods"].push_back(DescribeTested(mod));
  std::vector<TestOutcome> outcomes;
  for (bool has_more = true; has_more;) {
    BOOST_OUTCOME_CO_TRY(has_more, co_await RunLeftTests(command, subject, outcomes));
  }
  co_return outcomes;
}

}  // namespace modrail::mods
