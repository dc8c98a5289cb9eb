#include "tests/mods/configured_rig.hpp"

namespace modrail::test {
namespace {

using StandardTools = ConfiguredRig;

TEST_F(StandardTools, AModsOwnToolTakesThePlaceOfOneWhereverTheModStands) {
  const Strings names{"WebFetch", "WebSearch", "TodoWrite", "AskUserQuestion", "ExitPlanMode"};
  const Mod own{"namesakes", [names](Registrar& on, const Json&) {
                  const auto run = [](Host&, const ToolInvocation&) -> Task<ToolResult> {
                    co_return ToolResult::Success("its own");
                  };
                  for (const std::string& name : names)
                    on.Tool({.name = name, .read_only = true, .run = run});
                }};
  flags.permission_mode = "default";
  for (const bool is_first : {true, false}) {
    Configure();
    std::vector<Mod>& mods = runner_options.builtin_mods;
    mods.insert(is_first ? mods.begin() : mods.end(), own);
    for (const std::string& name : names) EXPECT_EQ(Try(name, {{"any", 1}}), "its own") << name;
  }
}

}  // namespace
}  // namespace modrail::test
