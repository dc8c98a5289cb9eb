"""What Claude Code's files forbid is forbidden here too, or `check` says that it is not."""

import json
import subprocess
import unittest

from loopback import Loopback, Response
from project import Project, bash, call

BYPASS = ["--permission-mode", "bypassPermissions"]
REFUSING = {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}
SERVERS = {
    "tool": {"command": "run-tool", "args": ["-x"]},
    "web": {"url": "https://Mcp.Example.com.:443/a/b"},
}


class Checked(Project):
    def check(self, *flags, status=0):
        return self.json("check", "--trust", *flags, status=status)

    def active(self, kind, *flags):
        return [each["text"] for each in self.check(*flags)["active"] if each["kind"] == kind]

    def problems(self, *flags, status=0):
        return "\n".join(each["message"] for each in self.check(*flags, status=status)["problems"])

    def may_touch(self, session="s"):
        self.play(bash("touch " + session), flags=[*BYPASS, "--trust"], session=session)
        return self.exists(session)

    def make_worktree(self):
        """Moves the project to a worktree, and gives the main checkout."""
        main, self.folder = self.folder, self.scratch / "tree"
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
        for words in ("init", "commit --allow-empty -m start", "worktree add ../tree"):
            subprocess.run([*git, *words.split()], cwd=main, check=True, capture_output=True)
        return main


class ProjectFiles(Checked):
    def test_they_cannot_choose_to_bypass_permissions(self):
        self.write(".claude/settings.json", {"permissions": {"defaultMode": "bypassPermissions"}})
        self.assertIn("a project cannot choose", self.problems())
        self.play(bash("touch M"), flags=["--trust"], status=3)

    def test_they_are_read_up_to_the_top_of_the_repository_and_need_trust(self):
        self.write("../.mcp.json", {"mcpServers": {"beyond": SERVERS["tool"]}})
        self.write(".mcp.json", {"mcpServers": {"above": SERVERS["tool"]}})
        self.write(".claude/commands/deploy.md", "Deploy.")
        self.write(".git/HEAD", "")
        self.folder = self.write("a/b/file", "").parent
        active = str(self.check()["active"])
        self.assertIn("above", active)
        self.assertIn("deploy", active)
        self.assertNotIn("beyond", active)
        self.assertIn("../../.mcp.json", self.play(status=2).stderr)


class Servers(Checked):
    def test_the_lists_choose_by_name_command_and_url(self):
        self.write(".mcp.json", {"mcpServers": SERVERS})
        allowed, denied = "allowedMcpServers", "deniedMcpServers"
        for settings, started in [
            ({denied: [{"serverName": "tool"}]}, ["web"]),
            ({denied: [{"serverCommand": ["run-tool", "-x"]}]}, ["web"]),
            ({denied: [{"serverCommand": ["run-tool"]}]}, ["tool", "web"]),
            ({denied: [{"serverUrl": "https://mcp.example.com"}]}, ["tool"]),
            ({denied: [{"serverUrl": "*://*.example.com/a/*"}]}, ["tool"]),
            ({allowed: []}, []),
            ({allowed: [{"serverUrl": "https://*/b"}, {"serverName": "web"}]}, []),
            ({allowed: [{"serverUrl": "https://*"}, {"serverName": "tool"}]}, ["tool", "web"]),
            ({allowed: [{"serverName": "web"}], denied: [{"serverName": "web"}]}, []),
        ]:
            with self.subTest(settings):
                self.assertEqual(self.active("mcp", "--settings", json.dumps(settings)), started)

    def test_a_list_that_cannot_be_read_is_an_error(self):
        for settings in ({"deniedMcpServers": ["tool"]}, {"deniedMCPServers": []}):
            self.check("--settings", json.dumps(settings), status=2)

    def test_a_server_that_was_switched_off_for_the_repository_stays_off(self):
        main = self.make_worktree()
        lists = {"disabledMcpServers": ["tool"], "disabledMcpjsonServers": ["own"]}
        self.write(
            self.home / ".claude.json", {"mcpServers": SERVERS, "projects": {str(main): lists}}
        )
        self.write(".mcp.json", {"mcpServers": {"own": SERVERS["tool"]}})
        self.assertEqual(self.active("mcp"), ["web"])
        self.assertEqual(self.active("off"), ["the MCP server tool, by disabledMcpServers"])

    def test_another_profile_has_its_own(self):
        self.write(self.home / ".claude.json", {"mcpServers": {"home": SERVERS["tool"]}})
        self.write(self.home / "work/.claude.json", {"mcpServers": {"work": SERVERS["tool"]}})
        for spelling in (str(self.home / "work"), "~/work", "../home/work/"):
            self.environment["CLAUDE_CONFIG_DIR"] = spelling
            self.assertEqual(self.active("mcp"), ["work"])


class Guards(Checked):
    def test_the_main_checkouts_local_rules_hold_in_a_worktree(self):
        main = self.make_worktree()
        self.write(
            main / ".claude/settings.local.json", {"permissions": {"deny": ["Bash(touch *)"]}}
        )
        self.assertFalse(self.may_touch())

    def test_hooks_in_a_marketplace_entry(self):
        plugins = self.home / ".claude/plugins"
        entry = {"name": "guard", "source": "./guard", "strict": False, "hooks": REFUSING}
        catalog = plugins / "marketplaces/shop/.claude-plugin/marketplace.json"
        self.write(catalog, {"plugins": [entry]})
        copy = self.write(plugins / "cache/shop/guard/1/README.md", "").parent
        self.write(self.home / ".claude/settings.json", {"enabledPlugins": {"guard@shop": True}})
        self.assertFalse(self.may_touch("listed"))
        catalog.unlink()
        installed = {"installPath": str(copy), "entryDeclarations": {"hooks": REFUSING}}
        self.write(plugins / "installed_plugins.json", {"plugins": {"guard@shop": [installed]}})
        self.assertFalse(self.may_touch("remembered"))

    def test_hooks_of_a_plugin_among_the_skills(self):
        folder = self.home / ".claude/skills/folder"
        self.write(folder / ".claude-plugin/plugin.json", {"name": "guard"})
        self.write(folder / "hooks/hooks.json", {"hooks": REFUSING})
        self.assertFalse(self.may_touch("on"))
        self.write(".claude/settings.json", {"enabledPlugins": {"guard@skills-dir": False}})
        self.assertTrue(self.may_touch("off"))

    def test_a_projects_plugin_among_the_skills_needs_trust(self):
        self.write(".claude/skills/guard/.claude-plugin/plugin.json", {"hooks": REFUSING})
        self.assertEqual(self.json("check")["needs_trust"], ["a plugin in .claude/skills/guard"])

    def test_a_script_that_cannot_start_is_named(self):
        for command, script, cause in [
            ("./guard.sh", "#!/bin/sh\r\nexit 2\r\n", "cannot start: it has CRLF"),
            ("./guard.sh", "#!/usr/bin/env python3\r\nexit(2)\r\n", "cannot start: it has CRLF"),
            ("bash guard.sh", "exit 2\r\n", "cannot start: it has CRLF"),
            ("./guard.sh", "\ufeff#!/usr/bin/env python3\n", "byte-order mark"),
            ("./guard.sh", "#!/no/such/shell\n", "/no/such/shell is not there"),
            ("./guard.sh", "#!/usr/bin/env no-such\n", "no-such is not on PATH"),
            ("./guard.sh", "#!/usr/bin/env bash -e\n", "write env -S"),
            ("no-such --strict", "", "no-such is not on PATH"),
            ("python3 guard.sh", "exit(2)\r\n", None),
            ("./guard.sh", "#!/usr/bin/env -S bash -e\n", None),
        ]:
            with self.subTest(script):
                self.write("guard.sh", script, 0o755)
                hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}
                said = self.problems("--settings", json.dumps({"hooks": hooks}))
                self.assertTrue(cause in said if cause else not said, said)


class Models(Checked):
    def test_one_that_is_ruled_out_is_never_asked(self):
        provider = Loopback(lambda _: Response("", 400))
        self.addCleanup(provider.close)
        self.environment.update(ANTHROPIC_BASE_URL=provider.url, ANTHROPIC_API_KEY="made-up-key")
        for settings, asked in [
            ({"availableModels": ["haiku"]}, False),
            ({"deniedModels": ["claude-sonnet-4-5"]}, False),
            ({"availableModels": ["sonnet"]}, True),
        ]:
            flags = ["--model", "anthropic/claude-sonnet-4-5", "--settings", json.dumps(settings)]
            ran = self.modrail("run", "go", *flags, status=None)
            self.assertEqual(bool(provider.requests), asked)
            self.assertEqual(next(iter(settings)) in ran.stderr, not asked, ran.stderr)


class NotHonoured(Checked):
    def test_it_is_an_error(self):
        self.write(".claude/agents/reader.md", "---\ndescription: R\npermissionMode: plan\n---\n")
        for settings in [
            {"agent": "reader"},
            {"agent": "nobody"},
            {"permissions": {"blockWhatIsNew": True}},
            {"permissions": {"disableBypassPermissionsMode": True}},
            {"env": {"CLAUDE_CODE_RESTRICTED": "1"}},
        ]:
            with self.subTest(settings):
                self.check("--settings", json.dumps(settings), status=2)

    def test_it_stops_a_run_and_no_replay(self):
        self.play()
        self.write(self.home / ".claude/settings.json", {"env": {"CLAUDE_CODE_RESTRICTED": "1"}})
        self.assertIn("cannot honour", self.play(session="t", status=2).stderr)
        self.assert_replays()

    def test_a_project_cannot_switch_the_sandbox_off_untrusted(self):
        self.write(self.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
        self.write(".claude/settings.json", {"sandbox": {"enabled": False}})
        self.assertIn("not trusted", self.play(status=2).stderr)


class Agents(Checked):
    def run_agent(self, front_matter, *calls, session="s"):
        """Gives the id of the session of an agent that makes these calls."""
        model = self.write(self.scratch / "agent.json", [*calls, {"text": "done"}])
        self.write(
            ".claude/agents/a.md",
            f"---\n{front_matter.replace('MODEL', f'script/{model}')}\n---\nWork.",
        )
        self.play(call("Agent", prompt="go", subagent_type="a"), flags=BYPASS, session=session)
        return self.records("agent.spawned", session)[0]["agent_id"]

    def test_tools_are_read_in_every_spelling_of_yaml(self):
        for index, front_matter in enumerate([
            'description: d\nmodel: MODEL\n"tools": Read',
            "{description: d, model: MODEL, tools: [Read]}",
            "  description: d\n  model: MODEL\n  tools: Read",
            "base: &b {tools: Read}\n<<: *b\ndescription: d\nmodel: MODEL",
            "description: When: asked.\n<example>\nuser: a\nuser: b\n"
            "model: MODEL\n'tools':\n- Read",
        ]):  # fmt: skip
            with self.subTest(front_matter):
                agent = self.run_agent(front_matter, session=f"s{index}")
                tools = self.records("session.configured", agent)[-1]["tools"]
                self.assertEqual({each["name"] for each in tools} - {"ReadResult"}, {"Read"})

    def test_a_limit_that_is_not_understood_defines_no_agent(self):
        for lines, advice in [
            ("allowed-tools: Read", "write tools"),
            ("denied_tools: Bash", "write disallowedTools"),
            ("tools: Read\ntools: Bash", "stands twice"),
            ("  tools: Read", "not valid YAML"),
            ("tools:Read", "not valid YAML"),
            ("tools = Read", "not valid YAML"),
            ("permissionMode: readonly", "must be default"),
            ("isolation: remote", "more than modrail can give"),
        ]:
            with self.subTest(lines):
                self.write(".claude/agents/a.md", f"---\ndescription: d\n{lines}\n---\nWork.")
                self.assertEqual(self.active("agent"), [])
                self.assertIn(advice, self.problems())

    def test_a_key_without_effect_is_named(self):
        self.write(".claude/agents/a.md", "---\ndescription: d\nmemory: user\n---\nWork.")
        self.assertEqual(self.active("agent"), ["a"])
        self.assertIn("has no effect", self.problems())

    def test_an_agent_that_only_plans_writes_nothing(self):
        nested = call("Agent", prompt="go")
        agent = self.run_agent(
            "description: d\nmodel: MODEL\npermissionMode: plan", bash("touch M"), nested
        )
        self.assertFalse(self.exists("M"))
        self.assertEqual(len(self.records("call.denied", agent)), 2)
        self.assert_replays()


if __name__ == "__main__":
    unittest.main()
