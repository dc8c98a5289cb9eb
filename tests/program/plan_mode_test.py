"""Entering and leaving plan mode."""

import json

from project import Project, call, until
from questions_test import hook_that_says

PLAN = ["--permission-mode", "plan"]
ENTER = call("EnterPlanMode")
EXIT = call("ExitPlanMode", plan="# Steps\n1. Write it")
PAUSE = {"text": "ok"}


def write(name):
    return call("Write", file_path=name, content="x")


class PlanMode(Project):
    def refusals(self, session="s"):
        return [each["reason"] for each in self.records("call.denied", session)]

    def waiting(self):
        return [each["tool"] for each in self.json("approvals", "s")]

    def test_an_approved_plan_ends_the_mode_until_it_is_chosen_again(self):
        replies = [write("early"), EXIT, write("a"), PAUSE, write("b"), PAUSE, write("c")]
        flags = ["--allowedTools", "ExitPlanMode,Edit"]
        shown = self.play(*replies, flags=[*PLAN, *flags], status=3).stderr
        self.assertIn("| # Steps\n    | 1. Write it", shown)
        self.assertIn("plan mode", self.records("prompt.accepted")[0]["context"][0])
        self.modrail("approve", "s", "call_2_1")
        self.modrail("resume", "s")
        self.play(*replies)
        self.play(*replies, flags=PLAN)
        self.assertEqual([self.exists(each) for each in ("early", "a", "b", "c")], [0, 1, 1, 0])
        self.assert_replays()

    def test_a_kill_after_the_mode_has_ended_does_not_undo_the_approval(self):
        waits = {"type": "command", "command": "touch seen; until test -e go; do sleep .01; done"}
        hooks = json.dumps({"hooks": {"PostToolUse": [{"hooks": [waits]}]}})
        flags = [*PLAN, "--allowedTools", "Edit", "--settings", hooks]
        self.play(EXIT, write("a"), flags=flags, status=3)
        self.modrail("approve", "s", "call_1_1")
        running = self.start("resume", "s")
        until(lambda: self.exists("seen"))
        running.kill()
        running.wait()
        self.write("go", "")
        self.modrail("resume", "s")
        self.assertEqual((self.refusals(), self.exists("a")), ([], True))
        self.assert_replays()

    def test_a_refused_plan_leaves_the_mode_as_it_is(self):
        self.play(EXIT, write("a"), flags=[*PLAN, "--allowedTools", "Edit"], status=3)
        self.modrail("deny", "s", "call_1_1", "--reason", "Too bold")
        self.modrail("resume", "s")
        self.assertEqual(
            self.refusals(), ["Too bold", "plan mode allows only reading and searching"]
        )

    def test_it_goes_back_to_the_mode_that_it_came_from_and_no_further(self):
        replies = [EXIT, ENTER, PAUSE, ENTER, write("early"), EXIT, write("a"), write("../far")]
        self.play(*replies, flags=["--permission-mode", "acceptEdits"])
        self.play(*replies, status=3)
        self.modrail("approve", "s", "call_6_1")
        self.modrail("resume", "s", status=3)
        self.assertIn("not in plan mode", self.refusals()[0])
        self.assertEqual(
            (self.exists("early"), self.exists("a"), self.waiting()), (0, 1, ["Write"])
        )
        self.assert_replays()

    def test_the_person_chooses_whether_edits_are_accepted(self):
        self.environment["NO_COLOR"] = "1"
        noted = {"type": "command", "command": "cat > seen.json"}
        hooks = json.dumps({"hooks": {"PostToolUse": [{"hooks": [noted]}]}})
        model = self.script(EXIT, EXIT, write("a"), ENTER, EXIT, write("b"))
        terminal = self.on_terminal(
            "run", "go", "--session", "s", *model, *PLAN, "--settings", hooks
        )
        for line in ("a", "n add tests", "e", "y"):
            terminal.expect("Carry it out?")
            terminal.type(line + "\n")
        self.assertEqual((terminal.finish(), self.exists("a"), self.exists("b")), (0, True, True))
        self.assertEqual(self.refusals(), ["the user said no: add tests"])
        seen = json.loads((self.folder / "seen.json").read_text())
        self.assertEqual(seen["permission_mode"], "acceptEdits")
        self.assert_replays()

    def test_a_hook_approves_only_by_handing_the_plan_back(self):
        allow = {"behavior": "allow"}
        for session, flags in {
            "pre": hook_that_says("PreToolUse", permissionDecision="allow"),
            "request": hook_that_says("PermissionRequest", decision=allow),
        }.items():
            self.play(EXIT, flags=[*PLAN, *flags], session=session, status=3)
        allow["updatedInput"] = {"plan": "Do less."}
        self.play(EXIT, flags=[*PLAN, *hook_that_says("PermissionRequest", decision=allow)])
        self.assertTrue(self.results()[0].endswith("as it was edited:\n\nDo less."))

    def test_a_subagent_that_only_plans_is_not_freed_with_its_parent(self):
        script = self.write("own.json", [write("by-agent"), PAUSE])
        front = f"description: d\npermissionMode: plan\nmodel: script/{script}"
        self.write(self.home / ".claude/agents/own.md", f"---\n{front}\n---\nWork.")
        start = call("Agent", description="d", prompt="p", subagent_type="own")
        self.play(EXIT, start, write("a"), flags=[*PLAN, "--allowedTools", "Edit"], status=3)
        self.modrail("approve", "s", "call_1_1")
        self.modrail("resume", "s")
        self.assertEqual((self.exists("by-agent"), self.exists("a")), (False, True))

    def test_an_unattended_run_is_offered_only_the_way_out(self):
        for session, flags, tools in (("s", [], []), ("p", PLAN, ["ExitPlanMode"])):
            self.play(flags=flags, session=session)
            names = [
                each["name"] for each in self.records("session.configured", session)[0]["tools"]
            ]
            self.assertEqual([each for each in names if "PlanMode" in each], tools)
