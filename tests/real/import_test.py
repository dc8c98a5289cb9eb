"""`import` on what the real programs write. scripts/test-real runs this, off the network."""

import shlex
import unittest

from histories import SUBTASK, WithClaudeCode, WithCodex, WithGemini
from project import BIN, bash, call
from scenario import hook, hooks_of, prints, specific

PATCH = "*** Begin Patch\n*** Add File: a\n+one\n*** Update File: f\n@@\n-x\n+y\n*** End Patch\n"


def when(word, command):
    """A hook that runs `command` for the calls that hold `word`."""
    return hook(f"grep -q {word} || exit 0; {command}")


def decision(verdict):
    return prints(specific("PreToolUse", permissionDecision=verdict, permissionDecisionReason="no"))


class ClaudeCode(WithClaudeCode):
    def imported(self):
        self.assertEqual(self.json("import")["session_ids"], [self.session])
        self.assertEqual(self.json("import")["records"], 0)

    def test_refusals_are_told_from_failures_and_by_who_refused(self):
        self.write("secret", "")
        fates = [
            (bash("touch by-exit"), "pre_tool_use"),
            (bash("touch by-json"), "pre_tool_use"),
            (call("Write", file_path=str(self.folder / "by-json"), content=""), "pre_tool_use"),
            (bash("touch by-asking"), "approval"),
            (bash("rm nothing"), "tool_check"),
            (call("Read", file_path=str(self.folder / "secret")), "tool_check"),
            (bash("unheard-of"), "approval"),
            (bash("ls nowhere"), "failed"),
            (call("Read", file_path=str(self.folder / "nowhere")), "failed"),
            (call("Bash"), "failed"),
            (bash("touch objected-afterwards"), "ran"),
        ]
        self.replies = [reply for reply, _ in fates]
        hooks = hooks_of(
            PreToolUse=[
                when("by-exit", "echo no >&2; exit 2"),
                when("by-json", decision("deny")),
                when("by-asking", decision("ask")),
            ],
            PostToolUse=[when("afterwards", "echo no >&2; exit 2")],
        )
        rules = {"allow": ["Bash(touch *)", "Bash(ls *)"], "deny": ["Bash(rm *)", "Read(./secret)"]}
        self.converse("go", settings={"hooks": hooks, "permissions": rules})
        self.imported()
        self.assertEqual(self.fates(self.session), [fate for _, fate in fates])

    def test_a_person_who_refuses_differs_from_one_who_interrupts(self):
        self.replies = [bash("unheard-of"), bash("touch started; sleep 60")]
        flags = ["--permission-mode", "default", "--permission-prompt-tool", "stdio"]
        process = self.claude(*flags, "--allowedTools", "Bash(touch *),Bash(sleep *)")
        self.say(process, "go")
        answer = {"request_id": self.expect(process, "control_request")["request_id"]}
        answer |= {"subtype": "success", "response": {"behavior": "deny", "message": "no"}}
        self.send(process, {"type": "control_response", "response": answer})
        self.await_file("started")
        interrupt = {"request_id": "1", "request": {"subtype": "interrupt"}}
        self.send(process, {"type": "control_request", **interrupt})
        process.communicate()
        self.imported()
        self.assertEqual(self.fates(self.session), ["approval", "failed"])
        self.assertEqual(self.prompts(self.session), ["go"])

    def test_prompts_steering_notices_and_local_commands_are_told_apart(self):
        self.write(".claude/commands/fix.md", "Mend $ARGUMENTS")
        self.replies = [bash("true", run_in_background=True), bash("touch started; sleep 2")]
        process = self.claude("--allowedTools", "Bash")
        self.say(process, "go")
        self.await_file("started")
        self.say(process, "meanwhile")
        self.expect(process)
        for prompt in ("/context", "/model sonnet", "/fix it", "/compact", "last"):
            self.say(process, prompt)
            self.expect(process)
        self.finish(process)
        self.imported()
        self.assertEqual(self.prompts(self.session), ["go", "/fix it", "last"])
        self.assertEqual(self.steering(self.session), ["meanwhile"])
        shown = self.modrail("show", self.session).stdout
        self.assertRegex(shown, "context +The user ran /model sonnet")
        self.assertRegex(shown, "context +<task-notification>")

    def test_the_hook_and_the_transcript_make_one_session_even_within_a_run(self):
        words = [str(BIN / "modrail"), "hook", "--disallowedTools", "Bash(touch forbidden)"]
        events = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop")
        hooks = hooks_of(**{event: [hook(shlex.join(words))] for event in events})
        wait = "touch started; until [ -e imported ]; do sleep 0.05; done"
        helps = call("Agent", description="Help", prompt=SUBTASK, run_in_background=False)
        self.replies = [bash("touch fine"), bash(wait), bash("touch forbidden"), helps]
        self.subagent_replies = [bash("touch forbidden")]
        process = self.claude("--allowedTools", "Bash", settings={"hooks": hooks})
        self.say(process, "go")
        self.await_file("started")
        self.modrail("import")
        self.write("imported", "")
        self.finish(process)
        self.imported()
        self.assertEqual(self.fates(self.session), ["ran", "ran", "pre_tool_use", "ran"])
        self.assertEqual(self.prompts(self.session), ["go"])
        for identity in ("toolu_3_0", "toolu_5_0"):
            says = self.json("why", self.session, identity)["says"]
            self.assertEqual([say["by"] for say in says], ["permissions", "transcript"])
        self.assertFalse(self.json("replay", self.session)["diverged"])
        self.assertTrue(self.json("verify")["ok"])
        self.assertEqual(self.totals()[:2], (self.requests, 5))


class Codex(WithCodex):
    def imported(self):
        (session,) = self.json("import")["session_ids"]
        self.assertEqual(self.json("import")["records"], 0)
        self.assertEqual(self.prompts(session), ["go"])
        replies, _, tokens = self.totals()
        self.assertEqual((replies, sum(tokens.values())), (self.requests, 107 * self.requests))
        return [(each["name"], each["fate"]) for each in self.calls(session)]

    def test_commands_and_patches_are_modrails_calls_with_their_fates(self):
        self.write("f", "x\n")
        rules = 'prefix_rule(pattern=["by-rule"], decision="forbidden")\n'
        rules += 'prefix_rule(pattern=["by-asking"], decision="prompt")\n'
        self.write(self.home / ".codex/rules/default.rules", rules)
        hooks = hooks_of(PreToolUse=[when("by-hook", "echo no >&2; exit 2")])
        self.write(self.home / ".codex/hooks.json", {"hooks": hooks})
        commands = ["echo fine", "ls nowhere", "by-rule", "by-asking", "by-hook"]
        self.replies = [call("exec_command", cmd=command) for command in commands]
        self.replies += [{"tool_calls": [{"name": "apply_patch", "input": PATCH}]}] * 2
        flags = ["--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"]
        self.codex("--model", "gpt-5.5", *flags, "go")
        fates = ["ran", "failed", "tool_check", "approval", "pre_tool_use"]
        patches = [(tool, fate) for fate in ("ran", "failed") for tool in ("Write", "Edit")]
        self.assertEqual(self.imported(), [("Bash", fate) for fate in fates] + patches)

    def test_the_calls_that_a_script_makes_are_seen(self):
        self.write("f", "x\n")
        script = f"await tools.exec_command({{cmd: 'false'}}); await tools.apply_patch({PATCH!r});"
        self.replies = [{"tool_calls": [{"name": "exec", "input": script}]}]
        self.codex("--sandbox", "workspace-write", "go")
        expected = [("exec", "ran"), ("Bash", "failed"), ("Write", "ran"), ("Edit", "ran")]
        self.assertEqual(self.imported(), expected)


class Gemini(WithGemini):
    def test_commands_and_files_are_modrails_calls_with_their_fates(self):
        self.write("f", "x\n")
        rule = 'toolName = "run_shell_command"\ncommandPrefix = "by-rule"\ndecision = "deny"'
        self.write(self.home / ".gemini/policies/p.toml", f"[[rule]]\n{rule}\npriority = 900\n")
        commands = ["echo fine", "ls nowhere", "by-rule", "by-hook"]
        self.replies = [call("run_shell_command", command=command) for command in commands] + [
            call("read_file", file_path="nowhere"),
            call("write_file", file_path="a", content="one"),
            call("replace", file_path="f", old_string="x", new_string="y", instruction="Change it"),
            call("invoke_agent", agent_name="generalist", prompt=SUBTASK),
        ]
        self.subagent_replies = [call("complete_task", result={"response": "helped"})]
        hooks = hooks_of(BeforeTool=[when("by-hook", "echo no >&2; exit 2")])
        self.gemini("--yolo", "-p", "go", settings={"hooks": hooks})
        (session,) = self.json("import")["session_ids"]
        self.gemini("--resume", "latest", "-p", "again")
        self.assertEqual(self.json("import")["replies"], 1)
        calls = self.calls(session)
        fates = [("Bash", fate) for fate in ("ran", "failed", "tool_check", "pre_tool_use")]
        fates += [("Read", "failed"), ("Write", "ran"), ("Edit", "ran"), ("Agent", "ran")]
        self.assertEqual([(each["name"], each["fate"]) for each in calls], fates)
        self.assertEqual(calls[5]["input"]["file_path"], str(self.folder / "a"))
        self.assertEqual(self.prompts(session), ["go", "again"])
        self.assertEqual(len(self.records("agent.finished", session)), 1)
        replies, _, tokens = self.totals()
        self.assertEqual((replies, sum(tokens.values())), (self.requests, 110 * self.requests))


if __name__ == "__main__":
    unittest.main()
