"""Slash commands from markdown files."""

import unittest

from project import Project, bash, call


class Commands(Project):
    def define(self, name, text):
        self.write(f".claude/commands/{name}.md", text)

    def use(self, prompt, *replies, flags=(), **more):
        words = ["run", prompt, "--session", "s", "--trust", *self.script(*replies), *flags]
        return self.modrail(*words, **more)

    def expansion(self, prompt, *flags):
        self.use(prompt, {"text": "done"}, {"text": "done"}, flags=flags)
        return self.records("prompt.accepted")[-1]["text"]

    def test_folders_are_a_part_of_the_name(self):
        for name in ("web/deploy", "api/deploy", "api/v2/only"):
            self.define(name, name)
        for prompt, name in [("/web:deploy", "web/deploy"), ("/api:deploy", "api/deploy")]:
            self.assertEqual(self.expansion(prompt), name)
        self.assertEqual(self.expansion("/only"), "api/v2/only")
        self.assertIn("/api:deploy or /web:deploy", self.use("/deploy", status=None).stderr)

    def test_dollars_that_are_no_arguments_are_kept(self):
        self.define("do", r"\$5 \$100 $100 awk '{print $1}' $ARGUMENTS[2] \$x $HOME")
        kept = r"$5 $100 $100 awk '{print $1}' $ARGUMENTS[2] \$x $HOME"
        self.assertEqual(self.expansion("/do"), kept)
        self.define("do", "Cost: $3.")
        self.assertEqual(self.expansion("/do a"), "Cost: $3.\n\nARGUMENTS: a")
        self.define("do", "!`echo a b $2 | awk '{print $2}'`")
        self.assertEqual(self.expansion("/do", "--allowedTools", "Bash"), "b")

    def test_named_arguments_and_variables(self):
        body = "$file on $branch$filed !`printf %s ${CLAUDE_PROJECT_DIR}`"
        self.define("do", f"---\narguments: [file, branch]\nallowed-tools: Bash\n---\n{body}")
        self.assertEqual(self.expansion("/do a.txt"), f"a.txt on $filed {self.folder}")

    def test_a_fenced_block_is_a_shell_call(self):
        self.define("do", "See:\n```!\necho $ARGUMENTS\necho b\n```\n```sh\necho c\n```")
        self.assertEqual(self.expansion("/do a"), "See:\na\nb\n```sh\necho c\n```")

    def test_a_shell_call_that_fails_stops_the_prompt(self):
        self.define("do", "Commit !`ls missing`")
        self.assertIn("No such file", self.use("/do", status=1).stderr)
        self.assertEqual(self.records("model.requested"), [])

    def test_the_settings_may_forbid_shell_calls(self):
        self.define("do", "---\nallowed-tools: Bash\n---\nSee !`touch M`")
        told = self.expansion("/do", "--settings", '{"disableSkillShellExecution": true}')
        self.assertFalse(self.exists("M"))
        self.assertIn("not run", told)

    def test_disallowed_tools_hold_for_the_run_its_subagents_and_its_resumption(self):
        self.define("do", "---\ndisallowed-tools: Bash(touch *)\n---\nWork.")
        model = self.write(self.scratch / "agent.json", [bash("touch S"), {"text": "done"}])
        self.write(".claude/agents/a.md", f"---\ndescription: d\nmodel: script/{model}\n---\n")
        replies = [bash("touch M"), call("Agent", prompt="go", subagent_type="a"), bash("mkdir d")]
        replies += [bash("touch N"), {"text": "done"}, bash("touch O")]
        self.use("/do", *replies, flags=["--allowedTools", "Bash(touch *)"], status=None)
        self.modrail("approve", "s", self.records("approval.requested")[0]["tool_use_id"])
        self.modrail("resume", "s")
        self.use("again", *replies)
        self.assertEqual([name for name in "MSdNO" if self.exists(name)], ["d", "O"])
        self.assert_replays()

    def test_a_command_whose_limits_cannot_be_honoured_is_refused(self):
        for lines in ("hooks: {PreToolUse: [", "disallowed-tools: [Bash", "user-invocable: no"):
            self.define("do", f"---\n{lines}\n---\nWork.")
            self.assertIn("/do is refused", self.use("/do", status=None).stderr)


if __name__ == "__main__":
    unittest.main()
