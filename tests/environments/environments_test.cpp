// The parts of environments that are out of the program's reach: the seams, and hostile answers.

#include "environments/environment.hpp"
#include "environments/files/tree.hpp"
#include "modrail/mods/configuration.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

using environments::TreeEntry;
using testing::ElementsAre;

TEST(Tree, NoEntryLeadsOutOfItsTop) {
  const Scratch scratch;
  const fs::path top = scratch.path() / "top";
  const auto write = [&](const TreeEntry& entry) {
    return environments::WritePieces(top, {{entry}}).has_value();
  };
  ASSERT_TRUE(write({.path = "link", .kind = TreeEntry::Kind::kLink, .content = scratch.path()}));
  for (const std::string& path :
       Strings{"../out", "link/out", scratch.path() / "out", "a/../../out", ".", "", "a\\000b"}) {
    EXPECT_FALSE(write({.path = path, .mode = 0644})) << path;
    EXPECT_FALSE(environments::RemoveEntries(top, {path})) << path;
  }
  EXPECT_TRUE(write({.path = "link", .mode = 04755}));
  EXPECT_EQ(fs::symlink_status(top / "link").permissions(), static_cast<fs::perms>(0755));
  EXPECT_FALSE(fs::exists(scratch.path() / "out"));
}

TEST(CutSecrets, BothSidesOfEachCutLoseTheirParts) {
  Json answer{{"output", "a sk-0123\n[9 bytes left out]\n6789 b sk-01234…"}, {"other", "sk-0123"}};
  environments::DropCutSecrets(answer, Strings{"sk-0123456789"});
  EXPECT_EQ(answer, (Json{{"output", "a \n[9 bytes left out]\n b …"}, {"other", "sk-0123"}}));
}

// An embedder's kind, whose places are folders of this machine.
class FolderLauncher final : public environments::Launcher {
 public:
  explicit FolderLauncher(environments::Order order) : order_(std::move(order)) {}

  Task<Result<environments::Site>> Check() override {
    co_return environments::Site{.root = order_.target + "/copy",
                                 .home = order_.target,
                                 .folder = order_.target,
                                 .copies = true};
  }
  Task<Result<void>> Start(std::string) override {
    fs::create_directories(order_.target + "/copy");
    co_return Ok();
  }
  Strings ExecutorCommand(const std::string&, const Strings& arguments) const override {
    return {order_.executor, arguments.at(0), arguments.at(1)};
  }
  Task<Result<bool>> Exists(std::string) override {
    co_return boost::outcome_v2::success(fs::exists(order_.target));
  }
  Task<Result<void>> Remove(std::string) override {
    fs::remove_all(order_.target);
    co_return Ok();
  }

 private:
  environments::Order order_;
};

class OwnKind : public Rig {};

TEST_F(OwnKind, GetsTheToolsTheCopyAndTheSaving) {
  const Scratch elsewhere;
  const environments::Kind kind{
      "folder",
      [](const environments::Order& order) -> Result<std::unique_ptr<environments::Launcher>> {
        return std::make_unique<FolderLauncher>(order);
      }};
  const fs::path place = elsewhere.path() / "place";
  const mods::ConfigurationFlags flags{.permission_mode = "bypassPermissions",
                                       .environment = "folder:" + place.string()};
  const mods::Places places{.state = elsewhere.path() / "state"};
  ReplaceFile(scratch.path() / "given", "text\n", {}).value();
  const auto all =
      mods::Configuration::Load(scratch.path(), flags, places, {kind}).Mods(true).value();
  runner_options.builtin_mods.insert(runner_options.builtin_mods.end(), all.begin(), all.end());

  EXPECT_EQ(Call("Bash", {{"command", "pwd; cp given made"}}).text(), place.string() + "/copy\n");
  EXPECT_FALSE(fs::exists(place) || fs::exists(scratch.path() / "made"));
  EXPECT_EQ(ReadWhole(fs::directory_iterator(places.Registry())->path() / "files/made"), "text\n");
}

class Reattaching : public Rig {};

TEST_F(Reattaching, AnInterruptedCallGoesToItsToolAgain) {
  Strings attempts;
  AddMod("far", [&](Registrar& on) {
    on.Tool({.name = "far",
             .run = [&](Host&, const ToolInvocation& call) -> Task<ToolResult> {
               attempts.push_back(call.is_reattached ? "again" : "first");
               co_return ToolResult::Success("real");
             },
             .reattaches = true});
  });
  replies = {Calls({Use("c", "far")})};
  Run();
  ForkAt(LastSeqOf<ToolStarted>());
  Resume().value();
  EXPECT_THAT(attempts, ElementsAre("first", "again"));
  EXPECT_EQ(Told("c"), "real");
  EXPECT_EQ(Logged<ToolStarted>().back().reattached, true);
}

class SessionSeams : public Rig {};

TEST_F(SessionSeams, ModsShareOneObjectAnOpeningAndTheFingerprintLastsButForForks) {
  std::vector<int> counts;
  Strings fingerprints;
  replays = false;
  AddMod("first", [](Registrar& on) { ++*on.session().Shared<int>(); });
  AddMod("second", [&](Registrar& on) {
    counts.push_back(*on.session().Shared<int>());
    on.Event<SessionOpen>(
        [&, &session = on.session()](const SessionOpen&) -> std::optional<Observed> {
          fingerprints.push_back(session.fingerprint);
          return std::nullopt;
        });
  });
  Run();
  Run();
  ForkAt(LastSeqOf<RunEnded>());
  Run();
  EXPECT_THAT(counts, ElementsAre(1, 1, 1));
  EXPECT_EQ(fingerprints.at(0), fingerprints.at(1));
  EXPECT_NE(fingerprints.at(0), fingerprints.at(2));
}

}  // namespace
}  // namespace modrail::test
