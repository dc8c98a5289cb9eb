"""AskUserQuestion, which waits and is answered as an approval is."""

import json
import shlex

from debug_client import Debugged
from project import call
from providers import KEY

QUESTIONS = [
    {
        "question": "Which store?",
        "header": "Store",
        "options": [{"label": "SQLite", "description": "One file"}, {"label": "PostgreSQL"}],
    },
    {
        "question": "Which checks?",
        "multiSelect": True,
        "options": [{"label": "Lint"}, {"label": "Tests"}, {"label": "Fuzz"}],
    },
]
ASK = call("AskUserQuestion", questions=QUESTIONS)
ANSWERS = {"Which store?": "PostgreSQL", "Which checks?": "Lint, Fuzz"}
BYPASS = ["--permission-mode", "bypassPermissions"]


def hook_that_says(event, **fields):
    answer = json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})
    hooks = [{"hooks": [{"type": "command", "command": f"echo {shlex.quote(answer)}"}]}]
    return ["--settings", json.dumps({"hooks": {event: hooks}})]


class Questions(Debugged):
    def assert_answered(self, answers=ANSWERS, session="s"):
        [finished] = self.records("tool.finished", session)
        self.assertEqual(finished["result"]["structured"]["answers"], answers)
        self.assertIn('"Which store?"="PostgreSQL"', self.results(session)[0])
        self.assert_replays(session)

    def offered(self, session="s"):
        return [each["name"] for each in self.records("session.configured", session)[-1]["tools"]]

    def test_it_suspends_the_run_in_any_mode_until_the_command_answers(self):
        flags = [*BYPASS, "--allowedTools", "AskUserQuestion"]
        self.assertIn("modrail answer s call_1_1", self.play(ASK, flags=flags, status=3).stderr)
        self.assertIn("1. SQLite\n         One file", self.modrail("approvals").stdout)
        for wrong in (["approve"], ["answer", "1"], ["answer", "3", "1"], ["answer", "1,2", "1"]):
            self.modrail(wrong[0], "s", "call_1_1", *wrong[1:], status=2)
        self.modrail("resume", "s", status=3)
        self.modrail("answer", "s", "call_1_1", "2", "1, 3")
        self.modrail("answer", "s", "call_1_1", "1", "1", status=1)
        self.modrail("resume", "s")
        self.assert_answered()
        self.assertEqual(self.json("suggest")["permissions"]["allow"], [])

    def test_a_mod_adds_the_answers_to_the_call(self):
        hook = f"($, e, next) => next({{...e, answers: {json.dumps(ANSWERS)}}})"
        mod = self.write("m.js", f"export const register = (on) => on('tool.call', {hook});")
        self.play(ASK, flags=["--mod", mod])
        self.assert_answered()

    def test_the_model_cannot_answer_for_the_user(self):
        own = call("AskUserQuestion", questions=QUESTIONS, answers=ANSWERS)
        self.play(own, flags=hook_that_says("PreToolUse", permissionDecision="allow"), status=3)
        self.assertNotIn("answers", self.json("approvals")[0]["input"])
        self.modrail("deny", "s", "call_1_1", "--reason", "You choose")
        self.modrail("resume", "s")
        self.assertEqual(self.records("call.denied")[0]["reason"], "You choose")

    def test_a_hook_answers_it_only_with_answers(self):
        given = {"questions": QUESTIONS, "answers": {**ANSWERS, "Which checks?": ["Lint", "Fuzz"]}}
        allow = {"behavior": "allow"}
        self.play(ASK, flags=hook_that_says("PermissionRequest", decision=allow), status=3)
        for session, flags in {
            "early": hook_that_says("PreToolUse", permissionDecision="allow", updatedInput=given),
            "late": hook_that_says("PermissionRequest", decision={**allow, "updatedInput": given}),
        }.items():
            self.play(ASK, flags=flags, session=session)
            self.assert_answered(session=session)

    def test_it_is_asked_at_a_terminal_and_again_after_a_kill(self):
        self.environment |= {"NO_COLOR": "1", "ANTHROPIC_API_KEY": KEY}
        first = self.on_terminal("run", "go", "--session", "s", *self.script(ASK))
        first.expect("Answer?")
        first.process.kill()
        first.process.wait()
        terminal = self.on_terminal("resume", "s", "--output-format", "json")
        terminal.expect("Store: Which store?")
        for line in ("7", "2", f"all, with {KEY}"):
            terminal.expect("Answer?")
            terminal.type(line + "\n")
        self.assertEqual(terminal.finish(), 0)
        self.assertNotIn(KEY.encode(), self.stored_bytes())
        self.assert_answered({**ANSWERS, "Which checks?": "all, with [masked]"})

    def test_the_debugger_answers_it(self):
        self.play(ASK, status=3)
        page = self.debug()
        [waiting] = page.get("approvals")["calls"]
        route, body = "approvals/s/call_1_1", {"request": waiting["request"], "allow": True}
        self.assertIn("needs an answer", page.post(route, 400, **body))
        page.post(route, 400, **body, answers={**ANSWERS, "Other?": "x"})
        page.post(route, 200, **body, answers=ANSWERS)
        self.modrail("resume", "s")
        self.assert_answered()

    def test_it_is_not_offered_where_nobody_can_answer(self):
        runs = {"usual": [], "bypass": BYPASS, "waits": [*BYPASS, "--on-ask", "suspend"]}
        for session, flags in runs.items():
            self.play(flags=flags, session=session)
            self.assertEqual("AskUserQuestion" in self.offered(session), session != "bypass")
        self.play(ASK, flags=["--on-ask", "deny"])
        self.assertNotIn("AskUserQuestion", self.offered())
        self.assertIn("nobody to ask", self.records("call.denied")[0]["reason"])
