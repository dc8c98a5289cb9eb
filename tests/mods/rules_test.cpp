#include "rules/policy.hpp"
#include "tests/mods/configured_rig.hpp"

namespace modrail::test {
namespace {

using rules::Mode;
using rules::Rule;
using rules::Stance;

class Rules : public testing::Test {
 public:
  Rules() { Set({}, {}); }

  void Set(const Strings& allow, const Strings& deny, const Strings& ask = {}) {
    policy = {.mode = policy.mode, .root = project.path(), .home = home.path()};
    const auto add = [&](std::vector<Rule>& into, const Strings& texts, Stance stance) {
      for (const std::string& text : texts)
        into.push_back(
            Rule::Parse(text, stance, {project.path(), project.path(), home.path()}, "f").value());
    };
    add(policy.allow, allow, Stance::kPermits);
    add(policy.deny, deny, Stance::kRestricts);
    add(policy.ask, ask, Stance::kRestricts);
  }

  std::string Judge(const std::string& tool, const Json& input) const {
    const ToolCheck call{tool, "id", input, tool == "Read" || tool == "Grep", project.path(), hook};
    const Decision decision = policy.Judge(call).answer.decision;
    EXPECT_TRUE(decision == Decision::kDeny || !policy.Forbids(call));
    return std::string(EnumName(decision));
  }
  std::string File(const std::string& tool, const std::string& path) const {
    return Judge(tool, {{"file_path", path}});
  }

  void Expect(const std::string& decision, const Strings& commands) const {
    for (const std::string& command : commands)
      EXPECT_EQ(Judge("Bash", {{"command", command}}), decision) << command;
  }

  Scratch project;
  Scratch home;
  rules::Policy policy;
  std::optional<Decision> hook;
};

TEST_F(Rules, ACommandPatternCoversAWholeSubcommand) {
  Set({"Bash(make test)", "Bash(go:*)", "Bash(car*)", "Bash(svn * dev)", "Bash(df -h *)",
       "Bash(* --help *)", "Bash(npm run 'a b')"},
      {});
  Expect("allow",
         {"make test", "make  'te'\"st\"", "go", "go vet ./...", "cargo", "svn up origin dev",
          "df -h", "tar --help x", "npm run \"a b\"", "go vet && make test | head -3; go $X",
          "timeout -s KILL 5 nice -n 3 nohup go test", "NODE_ENV=test go x", "time go x",
          "for f in a b; do go $f; done", "go vet 2>&1 >/dev/null", "go x <<'E'\n$(rm x)\nE",
          "go \"$(cat <<'E'\nit's (fine)\nE\n)\""});
  Expect("ask",
         {"make test -j2", "gofmt", "svn up", "tar --help", "make $X", "go vet; rm x", "go $(rm x)",
          "go x &&", "PATH=. go x", "PATH=.; go x", "go x >out", "npx go", "sudo go x", "/tmp/go x",
          "xargs -n1 go", "go x <<E\n$(rm x)\nE", "go $((x))", "go " + std::string(10'000, 'x')});
}

TEST_F(Rules, ADenyRuleIsFoundWhereverBashWouldRunIt) {
  policy.mode = Mode::kBypassPermissions;
  Set({"Bash"}, {"Bash(touch *)", "Bash(git push:*)"});
  Expect("deny", {"touch",
                  "t'ou'\\ch M",
                  "$'\\x74ouch' M",
                  "/usr/bin/touch M",
                  "a | touch M",
                  "a\ntouch M",
                  "(touch M)",
                  "{ touch M; }",
                  "! touch M",
                  "a \"`touch M`\"",
                  "a <(touch M)",
                  "a ${x:-$(touch M)}",
                  "a >$(touch M)",
                  "cat <<E\n$(touch M)\nE",
                  "x=$(touch M)",
                  "x=($(touch M))",
                  "if a; then touch M; fi",
                  "while a; do touch M; done",
                  "case a in a) touch M;; esac",
                  "f() { touch M; }",
                  "[[ $(touch M) ]]",
                  ">x touch M",
                  "A=1 B=2 touch M",
                  "command touch M",
                  "env -u A B=1 touch M",
                  "sudo -u me touch M",
                  "xargs -I{} touch {}",
                  "exec touch M",
                  "bash -lc 'a; touch M'",
                  "eval touch M",
                  "trap 'touch M' EXIT",
                  "find . -exec touch {} \\;",
                  "timeout --signal KILL 5 touch M",
                  "git  push",
                  "git {push,origin}",
                  "$(echo touch) M",
                  "{touch,M}",
                  "bash <<E\ntouch M\nE",
                  "echo touch M | sh -s a",
                  "bash -c -o pipefail 'touch M'"});
  Expect("allow",
         {"echo touch M", "a 'b; touch M'", "a # ; touch M", "cat <<'E'\n$(touch M)\nE",
          "command -v touch", "git commit -m \"$X\"", "touchy", "\"$HOME/bin/tool\" x", "ls *.c",
          "$HOME/bin/tool x", "bash -e script.sh", "bash --version", "echo $((1 + 2))"});
  Expect("ask", {"git $VERB", "git $NOTHING push", "echo push | xargs git"});
}

TEST_F(Rules, WhatCannotBeParsedNeverGetsPastADenyRuleInAnyMode) {
  const Strings unreadable{"echo 'open",
                           "a &&",
                           "$X M",
                           "$(cat f) M",
                           "/usr/bin/tou?h M",
                           "eval \"$X\"",
                           "sh -c \"$X\"",
                           "to\\\nuch M",
                           "coproc touch M",
                           "echo ${x@P}",
                           "x='a[$(touch M)]'; echo $((x))",
                           std::string(500, '(') + " a",
                           "alias a=touch",
                           "bash <<E\n$X\nE",
                           "cat f | sh -s a",
                           "source <(echo touch M)"};
  hook = Decision::kAllow;
  for (const Mode mode : {Mode::kDefault, Mode::kAcceptEdits, Mode::kPlan, Mode::kDontAsk,
                          Mode::kBypassPermissions}) {
    policy.mode = mode;
    for (const char* rule : {"Bash(touch *)", "Read(.env)"}) {
      Set({"Bash"}, {rule});
      Expect("deny", unreadable);
    }
  }
  Set({}, {"WebFetch"});
  Expect("allow", unreadable);
}

TEST_F(Rules, CommandsThatOnlyLookNeedNoRule) {
  Expect("allow", {"ls -la | wc -l", "cd sub && git log -3", "find . -name '*.c'", "git branch -a",
                   "[ -f x ] && cat x", "wc <f"});
  Expect("ask",
         {"cd /tmp", "cd .. && git status", "cd $X; git log", "find . -delete", "find . $X",
          "git branch -D x", "git diff --output=x", "git -c a=b log", "echo a >f", "echo a | tee f",
          "wc </etc/passwd", "echo -delete | xargs find", "ls() { make; }; ls"});
  Set({"Bash(find *)", "Bash(watch *)", "Bash(find . -name x -delete)"}, {});
  Expect("ask", {"find . -exec make \\;", "watch ls"});
  Expect("allow", {"find . -name x -delete"});
}

TEST_F(Rules, PathsHaveAnchorsAndFollowGitignore) {
  Set({}, {"Read(.env)", "Read(secrets/**)", "Edit(/docs/*.md)", "Read(~/.ssh/**)",
           "Read(//etc/shadow)", "Edit(**/*.lock)"});
  policy.mode = Mode::kBypassPermissions;
  for (const std::string& path : Strings{".env", "a/b/.env", "a/../.env", "secrets",
                                         "a/secrets/b/c", home / ".ssh/id", "/etc/shadow"}) {
    EXPECT_EQ(File("Read", path) + File("Write", path), "denydeny") << path;
  }
  for (const char* path : {".env.example", "docs/a.md", "/elsewhere/.env", "my-secrets/a"})
    EXPECT_EQ(File("Read", path), "allow") << path;
  EXPECT_EQ(File("Edit", "docs/a.md") + File("Edit", "docs/deep/a.md") + File("Write", "x/a.lock"),
            "denyallowdeny");
  EXPECT_EQ(Judge("Grep", {{"path", "secrets"}}), "deny");
  project.Write(".env", "");
  Expect("deny",
         {"cat .env", "head -n1 ./a/../.env", "cat .en?", "wc <.env", "cd docs; echo >a.md",
          "echo | tee -a a.lock", "sed -i s/a/b/ docs/a.md", "cat ~/.ssh/id",
          "cat \"$HOME/.ssh/id\"", "cp .env x", "rm -r secrets", "grep --file=.env x",
          "git show HEAD:.env", "git diff --no-index a .env", "cp x/a.md docs/", "mv x/a.lock ."});
  Expect("allow",
         {"echo .env", "grep .env README", "cat docs/a.md", "echo a >~/notes", "cat '~/.ssh/id'"});
  Expect("ask", {"cat $FILE"});
}

TEST_F(Rules, ALinkIsDeniedByEitherEndAndAllowedOnlyByBoth) {
  project.Write("src/real", "");
  fs::create_directories(home / ".ssh/deep");
  fs::create_symlink(home / ".ssh/new", project / "src/key");
  fs::create_symlink(home / ".ssh/deep", project / "deep");
  fs::create_symlink("src/real", project / "alias");
  Set({"Edit(src/**)"}, {});
  EXPECT_EQ(File("Write", "src/real") + File("Write", "src/key") + File("Write", "alias") +
                File("Write", "lib/src/a"),
            "allowaskaskask");
  EXPECT_EQ(File("Read", "alias") + File("Read", "src/key"), "allowask");
  Set({"Edit"}, {"Read(~/.ssh/**)", "Edit(alias)"});
  EXPECT_EQ(File("Write", "src/key") + File("Write", "alias") + File("Write", "other"),
            "denydenyallow");
  Expect("deny", {"cat deep/../id"});
}

TEST_F(Rules, ToolsAreNamedByServerGlobParameterOrDomain) {
  Set({"mcp__db", "mcp__fs__read*", "WebFetch(domain:*.example.com)"},
      {"mcp__*__drop", "mcp__db__query(table:user*)"}, {"Bash(run_in_background:true)"});
  EXPECT_EQ(Judge("mcp__db__query", {}) + Judge("mcp__dbx__query", {}) +
                Judge("mcp__fs__read_all", {}) + Judge("mcp__db__drop", {}),
            "allowaskallowdeny");
  EXPECT_EQ(Judge("mcp__db__query", {{"table", "users"}}), "deny");
  EXPECT_EQ(Judge("Bash", {{"command", "ls"}, {"run_in_background", true}}), "ask");
  EXPECT_EQ(Judge("WebFetch", {{"url", "https://a.b.Example.com./x"}}) +
                Judge("WebFetch", {{"url", "https://example.com"}}) +
                Judge("WebFetch", {{"url", "https://a.example.com@example.org"}}),
            "allowaskask");
}

TEST_F(Rules, ARuleMayNameAnMcpToolAsItsServerDoesOrSpellOutAPipeline) {
  policy.mode = Mode::kBypassPermissions;
  Set({}, {"mcp__my.srv", "mcp__s__a.b", "Edit(*.{pem,key})", "Bash(make * | tee *)",
           "Bash(rm\u00A0*)"});
  EXPECT_EQ(Judge("mcp__my_srv__x", {}) + Judge("mcp__s__a_b", {}) + File("Write", "a.key"),
            "denydenydeny");
  Expect("deny", {"make a | tee b", "cd . && make a|tee b; ls", "rm a"});
  Expect("allow", {"make a", "cmake a | tee b"});
}

TEST_F(Rules, EachModeDecidesWhatRulesLeaveOpen) {
  policy.mode = Mode::kAcceptEdits;
  EXPECT_EQ(File("Write", "a") + File("Write", "../a") + File("Read", "/etc/passwd"),
            "allowaskask");
  Expect("allow", {"mkdir -p a && touch a/b; mv a c; rm -r c", "echo a >f", "sed -i 's/a/b/g' f"});
  Expect("ask", {"cp a ../b", "cp -r a/. .", "cp a/.mcp.json .", "cp -t.. a", "rm $X",
                 "sed -i 's/a/b/e' f", "sed -e p -e 'e make' f", "echo a >~/f", "make"});
  policy.mode = Mode::kPlan;
  Set({"Edit", "Bash"}, {});
  hook = Decision::kAllow;
  EXPECT_EQ(File("Write", "a") + File("Read", "a"), "denyallow");
  Expect("allow", {"git log | head"});
  Expect("deny", {"make", "echo a >f"});
  policy.mode = Mode::kBypassPermissions;
  Set({"Bash"}, {}, {"Bash(make *)"});
  Expect("ask", {"ls; make all"});
}

TEST_F(Rules, ProtectedAndCriticalPathsAreBeyondAllowRules) {
  Set({"Edit", "Bash"}, {});
  for (const char* path : {".git/hooks/pre-commit", ".claude/settings.json",
                           ".modrail/settings.json", ".mcp.json", ".claude/worktrees/a/.git"}) {
    EXPECT_EQ(File("Write", path), "ask") << path;
  }
  EXPECT_EQ(File("Write", ".claude/worktrees/a/b") + File("Write", ".gitignore") +
                File("Read", ".git/config"),
            "allowallowallow");
  Expect("ask", {"echo a >>.git/config"});
  policy.mode = Mode::kBypassPermissions;
  hook = Decision::kAllow;
  EXPECT_EQ(File("Write", ".git/config"), "allow");
  Expect("ask", {"rm -rf /", "rm -rf /usr", "rm -rf /*", "rm -r ~", "rm -rf \"$HOME\"", "rmdir .",
                 "rm -rf ..", "rm -rf \"$DIR\"/*", "sudo rm -rf /etc/"});
  Expect("allow", {"rm -rf build", "rm -f /tmp/a/b", "rm \"$DIR\"/a", "rm *"});
}

using Permitting = ConfiguredRig;

TEST_F(Permitting, AnAskGoesToThePersonAndAlwaysLastsForTheSession) {
  flags.on_ask = "prompt";
  flags.permission_mode.reset();
  std::vector<mods::Approval> answers{mods::Approval::kAlways, mods::Approval::kNo,
                                      mods::Approval::kYes};
  Strings askers;
  approver = [&](const PermissionRequest& request) -> Task<mods::Approval> {
    askers.push_back(request.asked_by);
    co_return answers.at(askers.size() - 1);
  };
  Configure(Hooks("PreToolUse", {Decides("ask", "sure?")}, "Read"));
  EXPECT_EQ(Bash("printf a") + Bash("printf a"), "aa");
  EXPECT_THAT(Bash("printf b"), HasSubstr("the user said no"));
  EXPECT_THAT(Try("Read", {{"file_path", scratch.Write("f", "text")}}), HasSubstr("text"));
  EXPECT_THAT(askers, ElementsAre("permissions", "permissions", "hooks"));
  flags.permission_mode = "dontAsk";
  Configure();
  EXPECT_THAT(Bash("printf a") + Try("Read", {{"file_path", "f"}}),
              testing::MatchesRegex(".*dontAsk.*sure.*dontAsk"));
}

TEST_F(Permitting, AHooksAllowWaivesTheOrdinaryAskOnly) {
  flags.permission_mode.reset();
  Json settings = Hooks("PreToolUse", {Decides("allow")});
  settings["permissions"]["ask"] = {"Bash(touch *)"};
  Configure(settings);
  EXPECT_EQ(Bash("printf a"), "a");
  EXPECT_THAT(Bash("touch M"), HasSubstr("nobody to ask"));
}

TEST_F(Permitting, ABareDenyHidesTheToolAndSearchesLeaveDeniedFilesOut) {
  flags.disallowed_tools = {"Bash, Read(./my keys/**) Read(.env)"};
  scratch.Write(".env", "key=1");
  scratch.Write("my keys/a", "key=2");
  scratch.Write("README", "key=?");
  Configure();
  EXPECT_THAT(Bash("ls"), HasSubstr("deny rule Bash in --disallowedTools"));
  EXPECT_EQ(std::ranges::count(Load().configuration.tools, "Bash", &ToolDefinition::name), 0);
  EXPECT_EQ(Try("Grep", {{"pattern", "key="}, {"output_mode", "content"}}),
            "README:1:key=?\n(files left out by the rules: 2)\n");
}

}  // namespace
}  // namespace modrail::test
