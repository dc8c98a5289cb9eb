"""Skills: what tests/parity cannot show, such as trust, replays, compaction and `check`."""

import json

from project import bash, call, until
from providers import WithProvider
from window import InWindow

USE = call("Skill", skill="do")
GUARD = '{PreToolUse: [{matcher: Bash, hooks: [{type: command, command: "exit 2"}]}]}'


def text(body="<body>", **front):
    front = {"description": "Does it.", **front}
    lines = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in front.items())
    return f"---\n{lines}---\n{body}\n"


class Skills(WithProvider):
    def skill(self, content, name="do", place=".claude"):
        return self.write(self.folder / place / "skills" / name / "SKILL.md", content)

    def own_skill(self, content, name="do"):
        return self.skill(content, name, self.home / ".claude")

    def ask_strictly(self, prompt):
        self.modrail("run", prompt, "--session", "s", "--model", self.model, "--on-ask", "deny")

    def tool(self):
        return next((each for each in self.last.body["tools"] if each["name"] == "Skill"), None)

    def test_the_tool_is_offered_only_if_there_is_a_skill_for_the_model(self):
        self.serve()
        self.skill(text(disable_model_invocation="true"))
        self.ask()
        self.assertIsNone(self.tool())
        self.skill(text(), "other", ".agents")
        self.ask()
        self.assertTrue(self.tool()["description"].endswith("Skills:\n- other: Does it."))

    def test_trust_is_needed_only_for_what_runs_or_permits(self):
        for content, needs in [
            (text(disallowed_tools="Bash", context="fork", paths="src", model="claude-x"), False),
            (text(allowed_tools="Bash"), True),
            (text(hooks=GUARD), True),
            (text("!`date`"), True),
            (text(model="openai/x"), True),
        ]:
            self.skill(content)
            self.assertEqual(bool(self.json("check")["needs_trust"]), needs, content)
            self.play(status=2 if needs else 0)

    def test_the_listing_keeps_to_its_budget_and_to_every_name(self):
        for number in range(100):
            self.skill(text(description="long " * 400), f"s{number}")
        self.skill(text(description="Is short."), "brief")
        self.serve()
        self.ask()
        listing = self.tool()["description"].split("Skills:")[1]
        self.assertTrue(7000 < len(listing.encode()) <= 8000, len(listing))
        self.assertEqual(listing.count("\n- "), 101)
        self.assertIn("brief: Is short.", listing)

    def test_a_file_as_windows_saves_it(self):
        content = "\ufeff" + text("<$0>", description="Use when: é").replace("\n", "\r\n")
        self.skill(content)
        self.serve(call("Skill", skill="do", args="a"))
        self.ask()
        self.assertIn("do: Use when: é", self.tool()["description"])
        self.assertTrue(self.results()[0].endswith("\n\n<a>"))

    def test_a_rule_holds_under_every_name(self):
        self.write("kit/skills/do/SKILL.md", text(name="alias"))
        for number, rule in enumerate(["Skill(kit:do)", "Skill(kit:*)", "Skill(kit:do *)"]):
            calls = [call("Skill", skill=name) for name in ("do", "/kit:do", "alias")]
            flags = ["--plugin-dir", "kit", "--disallowedTools", rule]
            self.play(*calls, flags=flags, session=f"s{number}")
            self.assertEqual(len(self.records("call.denied", f"s{number}")), 3, rule)

    def test_an_approval_resumes_and_replays(self):
        self.own_skill(text("It says !`echo hello`", allowed_tools="Bash(touch *)"))
        self.play(USE, bash("touch M"), flags=["--on-ask", "suspend"], status=3)
        self.modrail("approve", "s", "call_1_1")
        self.modrail("resume", "s")
        self.assertTrue(self.exists("M"))
        self.assertIn("It says hello", str(self.results()))
        self.assert_replays()

    def test_a_shell_call_that_was_denied_or_killed_replays(self):
        self.own_skill(text("!`touch begun; sleep 30`"))
        self.play(USE, flags=["--on-ask", "suspend"], status=3)
        self.modrail("deny", "s", self.json("approvals")[0]["tool_use_id"])
        self.modrail("resume", "s")
        self.assert_replays()
        run = self.start("run", "go", "--session", "t", "--allowedTools", "Bash", *self.script(USE))
        until(lambda: self.exists("begun"))
        run.kill()
        run.wait()
        self.modrail("resume", "t")
        self.assertIn("Outcome unknown", self.results("t")[0])
        self.assert_replays("t")

    def test_its_own_files_can_be_read_once_it_is_loaded_and_no_others(self):
        folder = self.own_skill(text(), "do").parent
        self.write(folder / "more.md", "<more>")
        (folder / "link").symlink_to(self.write(self.home / "secret", "<secret>"))
        more, link = (call("Read", file_path=str(folder / name)) for name in ("more.md", "link"))
        for environment in ("local", "sandbox"):
            flags = ["--on-ask", "deny", "--environment", environment]
            for _ in range(2):
                self.play(more, USE, link, {"text": "done"}, more, flags=flags, session=environment)
            self.assertEqual(len(self.records("call.denied", environment)), 2)
            self.assertIn("<more>", self.results(environment)[-1])
            self.assert_replays(environment)

    def test_it_returns_after_a_compaction_and_its_hooks_last(self):
        self.own_skill(text("<body>" + "x" * 30_000 + "<end>", hooks=GUARD))
        self.own_skill(text("<unused>"), "other")
        self.serve()
        for prompt in ("/do", "go on", "and on"):
            self.ask(prompt=prompt)
        self.modrail("compact", "s")
        (returned,) = self.records("compaction.finished")[0]["context"]
        self.assertIn("<body>", returned)
        self.assertNotIn("<end>", returned)
        self.serve(bash("echo hello"))
        self.ask()
        self.assertIn("<body>", self.last.text)
        self.assertEqual(len(self.records("call.denied")), 1)
        self.assert_replays()

    def test_its_model_lasts_for_the_run(self):
        self.own_skill(text(model="cheap"))
        self.serve(USE)
        for _ in range(2):
            self.ask("--settings", '{"roles": {"cheap": {"model": "anthropic/small"}}}')
        models = [each.body["model"] for each in self.server.requests]
        self.assertEqual(models, ["mock", "small", "mock"])
        self.assert_replays()

    def test_a_fork_has_the_grants_and_its_parent_has_not(self):
        self.own_skill(text(context="fork", allowed_tools="Bash(touch *)"))
        self.serve(bash("touch M"), {"text": "<answer>"}, bash("touch N"))
        self.ask_strictly("/do")
        self.assertEqual([self.exists("M"), self.exists("N")], [True, False])
        self.assertIn("<answer>", self.last.text)
        self.assertNotIn("<body>", self.last.text)
        self.assert_replays()

    def test_a_subagents_prompt_starts_no_skill(self):
        self.own_skill(text(disable_model_invocation="true"))
        self.serve(call("Agent", prompt="/do"))
        self.ask()
        self.assertNotIn("<body>", self.server.requests[1].text)

    def test_a_nested_skill_permits_nothing_and_outlasts_the_opening(self):
        self.skill(text(allowed_tools="Bash"), place="web/.claude")
        self.write("web/a", "a")
        self.serve(call("Read", file_path="web/a"), {"text": "done"}, USE, bash("touch M"))
        for _ in range(2):
            self.ask_strictly("go")
        self.assertIn("<body>", self.results()[1])
        self.assertFalse(self.exists("M"))
        self.assert_replays()

    def test_an_agent_starts_only_the_types_that_it_names(self):
        self.write("kit/agents/lead.md", text("Lead.", tools="Agent(a, b), Read"))
        for name in "ac":
            self.write(f"kit/agents/{name}.md", text(f"<role {name}>"))
        lead, a, c = (
            call("Agent", prompt="go", subagent_type=f"kit:{name}") for name in ("lead", "a", "c")
        )
        self.serve(lead, c, a)
        self.ask("--plugin-dir", "kit")
        heard = "".join(each.text for each in self.server.requests)
        self.assertIn("<role a>", heard)
        self.assertNotIn("<role c>", heard)

    def test_check_names_what_is_in_force_and_what_modrail_lacks(self):
        self.write("kit/.claude-plugin/plugin.json", {"name": "kit", "themes": "./themes"})
        self.write("kit/workflows/a.js", "")
        self.write("kit/skills/do/SKILL.md", text(shell="powershell", version=1))
        self.write("kit/commands/go.md", text(allowed_tools="Task, Skill, Teleport(x), Read"))
        self.write("kit/agents/a.md", text(tools="Read, Levitate", initialPrompt="Hello"))
        found = self.json("check", "--plugin-dir", "kit")
        active = [(each["kind"], each["text"]) for each in found["active"]]
        self.assertLessEqual({("skill", "/kit:do"), ("unused", "the key version")}, set(active))
        self.assertEqual(len(found["problems"]), 6, found["problems"])
        for word in ("themes", "workflows", "shell", "Teleport", "Levitate", "initialPrompt"):
            self.assertIn(word, json.dumps(found["problems"]))


class InTheLoop(InWindow):
    def test_help_and_completion_have_the_skills_for_users(self):
        self.write(".claude/skills/tidy-up/SKILL.md", text(argument_hint="[file]"))
        self.write(".claude/skills/tidy-not/SKILL.md", text(user_invocable="false"))
        window = self.converse()
        window.enter("/help", "Ctrl-R searches")
        self.assertRegex(window.text, r"/tidy-up \[file\] +Does it\.")
        window.enter("/tid\ta")
        self.assertIn("<body>", self.records("prompt.accepted")[0]["text"])
