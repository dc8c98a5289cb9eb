#include "tests/mods/configured_rig.hpp"

namespace modrail::test {
namespace {

using Settings = ConfiguredRig;

TEST_F(Settings, ScalarsComeFromTheBestLayerAndListsAddUp) {
  const auto layer = [](const std::string& name, const Json& env) {
    Json settings =
        Hooks("PreToolUse", {Prints("PreToolUse", {{"additionalContext", name}}), "echo >>shared"});
    settings.update(
        {{"env", env}, {"permissions", {{"deny", {"Bash(" + name + ")"}}}}, {"unknown", 1}});
    return settings.dump();
  };
  home.Write(".claude/settings.json", layer("user", {{"A", "user"}, {"B", "user"}, {"C", 1}}));
  home.Write("config/settings.json", layer("xdg", {{"B", "xdg"}}));
  scratch.Write(".claude/settings.json", layer("project", {{"A", "project"}, {"D", "project"}}));
  scratch.Write(".claude/settings.local.json", layer("local", {{"D", "local"}, {"E", "local"}}));
  flags.settings = {layer("flag", {{"E", "flag"}, {"F", "flag"}})};
  home.Write("managed/managed-settings.d/10.json", layer("managed", {{"F", "managed"}}));
  Configure();
  EXPECT_EQ(Bash("echo $A $B $C $D $E $F $CLAUDECODE"), "project xdg 1 local flag managed 1\n");
  EXPECT_THAT(UserText(), testing::MatchesRegex(".*user.*xdg.*project.*local.*flag.*managed.*"));
  EXPECT_EQ(scratch.Read("shared"), "\n");
  EXPECT_THAT(Bash("user"), HasSubstr("deny rule"));
}

TEST_F(Settings, OnlyManagedSettingsCanSwitchOffOrLockWhatTheyHold) {
  home.Write("managed/managed-settings.json", Hooks("PreToolUse", {"echo managed >>ran"}).dump());
  Json project = Hooks("PreToolUse", {"echo project >>ran"});
  project.update({{"disableAllHooks", true}, {"permissions", {{"allow", {"Bash"}}}}});
  Configure(project);
  Bash("true");
  EXPECT_EQ(scratch.Read("ran"), "managed\n");
  home.Write(
      "managed/managed-settings.json",
      R"({"allowManagedPermissionRulesOnly": true, "permissions": {"disableBypassPermissionsMode": "disable"}})");
  EXPECT_THAT(Problems(), testing::IsSupersetOf({HasSubstr("managed settings allow only their own"),
                                                 HasSubstr("bypassPermissions is ruled out")}));
}

class Managed : public ConfiguredRig {
 public:
  void Decree(const Json& settings) {
    home.Write("managed/managed-settings.json", settings.dump());
  }
  Strings InForce(const std::string& kind) {
    Strings texts;
    for (const mods::ActiveEntry& entry : Configuration().Active()) {
      if (entry.kind == kind) texts.push_back(entry.text);
    }
    return texts;
  }
};

TEST_F(Managed, ServersAreTheOnlyOnes) {
  scratch.Write(".mcp.json", R"({"mcpServers": {"own": {"command": "true"}}})");
  home.Write("managed/managed-mcp.json", R"({"mcpServers": {"given": {"command": "true"}}})");
  EXPECT_THAT(InForce("mcp"), ElementsAre("given"));
  flags.mcp_configs = {scratch / ".mcp.json"};
  EXPECT_THAT(Problems(), ElementsAre(AllOf(StartsWith("error"), HasSubstr("only its own"))));
}

TEST_F(Managed, ListOfServersMayBeClosedToOtherLayers) {
  scratch.Write(".mcp.json", R"({"mcpServers": {"own": {"command": "true"}}})");
  flags.settings = {R"({"allowedMcpServers": [{"serverName": "own"}]})"};
  Decree(R"({"allowedMcpServers": []})"_json);
  EXPECT_THAT(InForce("mcp"), ElementsAre("own"));
  Decree(R"({"allowedMcpServers": [], "allowManagedMcpServersOnly": true})"_json);
  EXPECT_THAT(InForce("mcp"), IsEmpty());
}

TEST_F(Managed, PluginsKeepTheirHooksUnlessTheirMarketplaceIsRuledOut) {
  home.Write(".claude/plugins/cache/market/guard/1/hooks/hooks.json",
             Hooks("PreToolUse", {"exit 2"}).dump());
  Json settings =
      R"({"enabledPlugins": {"guard@market": true}, "allowManagedHooksOnly": true})"_json;
  Decree(settings);
  EXPECT_EQ(InForce("hook").size(), 1);
  settings["strictKnownMarketplaces"] = Json::array();
  Decree(settings);
  EXPECT_THAT(InForce("hook"), IsEmpty());
}

TEST_F(Managed, SettingsMayLeaveCommandsAndServersToPlugins) {
  scratch.Write(".mcp.json", R"({"mcpServers": {"own": {"command": "true"}}})");
  scratch.Write(".claude/commands/own.md", "Work.");
  scratch.Write("p/commands/given.md", "Work.");
  flags.plugin_dirs = {"p"};
  Decree({{"strictPluginOnlyCustomization", true}});
  EXPECT_THAT(InForce("mcp"), IsEmpty());
  EXPECT_THAT(InForce("command"), ElementsAre("/p:given"));
}

TEST_F(Settings, AFileThatCannotBeReadIsAnErrorWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{\r\n  \"a\": 1,\r\n}", "line 3, column 1"},
      {R"({"hooks": {}, "hooks": {}})", "stands twice"},
      {"[]", "one JSON object"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {"/* \" */" + std::string(100'000, '['), "nested deeper"}};
  for (const auto& [text, expected] : cases) {
    scratch.Write(".claude/settings.json", text);
    EXPECT_THAT(Problems(), ElementsAre(AllOf(StartsWith("error"), HasSubstr(expected))));
  }
  scratch.Write(".claude/settings.json", " \n");
  EXPECT_THAT(Problems(), IsEmpty());
  flags.settings = {"none.json"};
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("No such file")));
}

TEST_F(Settings, WhatCanNeverWorkIsNamedWithACureAndIsAnErrorIfItMightBeAGuard) {
  const auto rule = [](const char* list, const Json& rules) {
    return Json{{"permissions", {{list, rules}}}};
  };
  const std::vector<std::tuple<Json, std::string, std::string>> cases{
      {rule("deny", {"Read ~/.ssh/**"}), "error permissions.deny[0]", "write Read(~/.ssh/**)"},
      {rule("allow", {"Bash:*"}), "warning permissions.allow[0]", "write Bash"},
      {rule("ask", {"Write(src/**)"}), "error permissions.ask[0]", "write Edit(src/**)"},
      {rule("deny", {"Write(a)", "Edit(a)"}), "warning permissions.deny[0]", "never matches"},
      {rule("deny", {"bash(rm *)"}), "error permissions.deny[0]", "write Bash"},
      {rule("deny", {"Bash(command:rm *)"}), "error", "leave out \"command:\""},
      {rule("deny", {"Read($HOME/x)"}), "error", "write ~/"},
      {rule("deny", {"Edit(" + scratch / "x)"}), "error", "write Edit(//"},
      {Hooks("PreToolUse", {{{"command", "true"}, {"onfailure", "block"}}}), "error",
       "write onFailure"},
      {Hooks("PreToolUse", {{{"command", "true"}, {"onFailure", "block"}, {"async", true}}}),
       "warning", "cannot block"},
      {Hooks("PreToolUse", {"sh '${CLAUDE_PROJECT_DIR}/g.sh'"}), "warning", "single quotes"},
      {rule("deny", "Bash"), "error permissions.deny", "must be an array"},
      {rule("Deny", {"Bash"}), "error permissions.Deny", "write \"deny\""},
      {Hooks("PreToolUse", {"true"}, "Edit|bash"), "error hooks.PreToolUse[0].matcher",
       "write Bash"},
      {Hooks("PreToolUse", {"true"}, "Bash(git *)"), "error", "put the rule in \"if\""},
      {Hooks("PreToolUse", {"true"}, "*.py"), "error", "no valid regex"},
      {Hooks("PreToolUse", {"true"}, "CronCreate"), "warning", "matches no tool here"},
      {Hooks("PostToolUse", {"true"}, "mcp__db"), "warning", "write mcp__db__.*"},
      {Hooks("PreTooluse", {"true"}), "error hooks.PreTooluse", "write PreToolUse"},
      {Hooks("Stopp", {"true"}), "warning hooks.Stopp", "unknown event"},
      {Hooks("TeammateIdle", {"true"}), "warning hooks.TeammateIdle", "never raises"},
      {Hooks("PreToolUse", {"\"$CLAUDE_PROJECT_DIR\"/gone.sh"}),
       "warning hooks.PreToolUse[0].hooks[0].command", "gone.sh does not exist"},
      {Hooks("Stop", {"sh -u hooks/gone.sh"}), "warning", "hooks/gone.sh does not exist"},
      {Hooks("Stop", {{{"command", "true"}, {"timeout", 30000}}}),
       "warning hooks.Stop[0].hooks[0].timeout", "write 30"},
      {Hooks("Stop", {{{"command", "true"}, {"if", "Bash"}}}), "warning", "only on tool events"},
      {Hooks("PreToolUse", {{{"type", "comand"}}}), "error hooks.PreToolUse[0].hooks[0].type",
       "must be command"},
      {Hooks("PreToolUse", {"true"})["hooks"], "error PreToolUse", "move it into \"hooks\""}};
  for (const auto& [settings, start, cure] : cases) {
    EXPECT_THAT(Problems(settings), ElementsAre(AllOf(StartsWith(start), HasSubstr(cure))))
        << settings;
    EXPECT_EQ(Configuration().Mods(true).has_error(), start.starts_with("error")) << settings;
  }
}

TEST_F(Settings, WhateverAProjectWouldRunOrPermitNeedsTrust) {
  const std::vector<std::pair<const char*, std::string>> files{
      {".claude/settings.json", Hooks("Stop", {"true"}).dump()},
      {".claude/settings.local.json", R"({"permissions": {"allow": ["Bash"]}})"},
      {".claude/settings.json", R"({"permissions": {"defaultMode": "acceptEdits"}})"},
      {".claude/settings.json", R"({"permissions": {"additionalDirectories": ["/"]}})"},
      {".claude/settings.json", R"({"env": {"BASH_ENV": "x"}})"},
      {".claude/settings.json", R"({"disableAllHooks": true})"},
      {".claude/settings.json", R"({"enabledPlugins": {"guard@market": false}})"},
      {".modrail/settings.json", R"({"mods": {"openai": {"retries": 1}}})"},
      {".claude/commands/c.md", "---\nallowed-tools: Bash\n---\nx"},
      {".mcp.json", R"({"mcpServers": {"s": {"command": "true"}}})"}};
  for (const auto& [name, text] : files) {
    const std::string file = scratch.Write(name, text);
    EXPECT_THAT(Failure(Configuration().Mods(false)), HasSubstr("not trusted")) << text;
    fs::remove(file);
  }
  scratch.Write(".claude/settings.json", R"({"permissions": {"deny": ["Bash"], "ask": ["Edit"]}})");
  flags.settings = {scratch.Write("named.json", Hooks("Stop", {"true"}).dump())};
  EXPECT_EQ(Failure(Configuration().Mods(false)), "ok");
}

TEST_F(Settings, AnInstalledPluginGetsItsVariablesOptionsAndBin) {
  const std::string root = ".claude/plugins/cache/market/guard/1.10.0/";
  home.Write(".claude/plugins/cache/market/guard/1.9.0/hooks/hooks.json", "broken");
  home.Write(
      root + ".claude-plugin/plugin.json",
      R"({"name": "guard", "hooks": "./hooks/hooks.json", "userConfig": {"level": {"default": 1}, "who": {}}})");
  home.Write(root + "hooks/hooks.json",
             Hooks("SessionStart",
                   {{{"command", "sh"},
                     {"args",
                      {"-c", R"(echo "$0 $CLAUDE_PLUGIN_OPTION_LEVEL" >>"$CLAUDE_PLUGIN_DATA/ran")",
                       "${user_config.who}"}}}})
                 .dump());
  fs::permissions(home.Write(root + "bin/greet", "#!/bin/sh\necho hello"), fs::perms::owner_all);
  home.Write(".claude/settings.json",
             R"({"enabledPlugins": {"guard@market": true, "off@market": false, "gone@market": true},
                                          "pluginConfigs": {"guard@market": {"options": {"who": "the user"}}}})");
  Configure(R"({"pluginConfigs": {"guard@market": {"options": {"who": "the project"}}}})"_json);
  EXPECT_EQ(Bash("greet"), "hello\n");
  EXPECT_EQ(home.Read(".claude/plugins/data/guard-market/ran"), "the user 1\n");
  EXPECT_THAT(
      Problems(),
      ElementsAre(StartsWith("warning enabledPlugins.gone@market: is enabled but not installed")));
}

TEST_F(Settings, APluginsMisplacedHooksAreAnError) {
  scratch.Write("p/hooks/hooks.json", R"({"hooks": {}, "PreToolUse": []})");
  flags.plugin_dirs = {"p"};
  EXPECT_THAT(Problems(), ElementsAre(StartsWith("error PreToolUse: is never read here")));
}

TEST_F(Settings, ASlashCommandIsExpandedAndItsToolsAreAllowedForThatRunAlone) {
  flags.permission_mode.reset();
  scratch.Write(".claude/commands/deep/fix.md",
                "\xEF\xBB\xBF---\r\nargument-hint: [a] [b]\r\nallowed-tools: Bash(printf:*), "
                "Read\r\n---\r\n\r\nFix $1 (all: $ARGUMENTS) on !`printf %s \"<$2>\"`\r\n");
  scratch.Write("p/commands/plain.md", "Look in ${CLAUDE_PLUGIN_ROOT}");
  flags.plugin_dirs = {"p"};
  Configure();
  Run("/fix é '$(touch M)'");
  EXPECT_EQ(UserText(), "Fix é (all: é '$(touch M)') on <$(touch M)>");
  EXPECT_FALSE(scratch.Has("M"));
  Configure();
  replies = {Calls({Use("a", "Bash", {{"command", "printf a"}})}), Says(""),
             Calls({Use("b", "Bash", {{"command", "printf b"}})})};
  Run("/fix");
  Run("/p:plain now");
  Run("/usr/bin is a path");
  EXPECT_EQ(Told("a"), "a");
  EXPECT_THAT(Told("b"), HasSubstr("needs approval"));
  EXPECT_THAT(UserText(),
              testing::EndsWith("Look in " + scratch / "p\n\nARGUMENTS: now/usr/bin is a path"));
}

TEST_F(Settings, EveryPublishedFileLoadsAndItsKnownFaultsAreFound) {
  const char* data = std::getenv("MODRAIL_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "MODRAIL_TEST_DATA is not set";
  flags.permission_mode.reset();
  std::map<std::string, std::string> found;
  for (const auto& entry : fs::directory_iterator(fs::path(data) / "configs")) {
    if (entry.path().extension() != ".json") continue;
    flags.settings = {entry.path()};
    std::string& problems = found[entry.path().stem()];
    for (const std::string& problem : Problems()) problems += problem + "\n";
    EXPECT_THAT(problems, Not(HasSubstr("error : "))) << entry.path();
    const bool guards_broken = Configuration().Mods(true).has_error();
    EXPECT_TRUE(!guards_broken || entry.path().stem().string().starts_with("dwarvesf") ||
                entry.path().stem().string().starts_with("SchemaStore"))
        << entry.path() << problems;
  }
  EXPECT_GT(found.size(), 30);
  EXPECT_THAT(
      found["dwarvesf__claude-guardrails"],
      HasSubstr("error permissions.deny[0]: the rule \"Read ~/.ssh/**\" is outside the grammar"));
  EXPECT_THAT(found["diet103__claude-code-infrastructure-showcase"],
              HasSubstr("\"Bash:*\" is outside the grammar"));
  EXPECT_THAT(found["pedrohcgs__claude-code-my-workflow"],
              HasSubstr("\"Write(**)\" never matches"));
  EXPECT_THAT(found["plastic-labs__claude-honcho"], HasSubstr("looks like milliseconds"));
  flags.settings = {fs::path(data) / "configs/SchemaStore__schemastore.json"};
  std::string active;
  for (const mods::ActiveEntry& entry : Configuration().Active()) active += entry.text + "\n";
  EXPECT_THAT(active, AllOf(HasSubstr("mcp__linter__lint_file"), HasSubstr("Stop: prompt: Check"),
                            HasSubstr("PreToolUse [Write]: echo")));
}

}  // namespace
}  // namespace modrail::test
