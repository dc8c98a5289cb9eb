"""The title of a session: who gives it, and where it shows."""

import json

from mod_session_test import WithAModel, later
from project import until

SECRET = "sk-ant-k3yQ9zX71LmPw4Rt"
ANSWERS = """on('classic.UserPromptSubmit', async ($, e, next) => {
  await note($, 'seen', e.session_title ?? 'none');
  return {...(await next(e)), sessionTitle: ` On ${e.prompt} `};
});"""


class Titles(WithAModel):
    def title(self):
        [session] = self.json("sessions")
        return session.get("title")

    def test_a_mod_gives_it_and_sees_it_after_a_resume(self):
        self.mod(ANSWERS)
        for prompt in ("cats", "dogs", "dogs"):
            self.run_once(prompt)
        self.assertEqual(self.notes("seen"), ["none", "On cats", "On dogs"])
        self.assertEqual(self.notes_of_engine(), ["On cats", "On dogs"])
        self.assertEqual(self.title(), "On dogs")
        self.assertIn("On dogs", self.modrail("sessions").stdout)
        self.assertRegex(self.modrail("show", "s").stdout, "title +On cats")
        self.assert_replays()

    def notes_of_engine(self):
        return [each["data"] for each in self.records("mod.recorded") if each["mod"] == "engine"]

    def test_a_hook_gives_it_at_the_start(self):
        answer = {"hookSpecificOutput": {"hookEventName": "SessionStart", "sessionTitle": "Early"}}
        file = self.write(self.scratch / "answer", json.dumps(answer))
        hook = {"type": "command", "command": f"cat {file}"}
        self.write(".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
        self.run_once()
        self.assertEqual(self.title(), "Early")
        self.assert_replays()

    def test_rename_asks_no_model_and_a_clear_keeps_the_title(self):
        self.assertIn("has no title", self.run_once("/rename").stdout)
        self.assertIsNone(self.title())
        self.run_once("/rename Größe 2")
        self.run_once("/clear")
        self.assertEqual((self.title(), self.server.requests), ("Größe 2", []))
        self.assert_replays()

    def test_a_timer_and_a_person_rename_it_at_the_prompt(self):
        self.mod(later("await $.command.run({command: 'rename', args: 'By a timer'});"))
        window = self.loop()
        window.enter("go")
        until(lambda: self.title() == "By a timer")
        window.enter("/rename By hand", "title is: By hand")
        self.finish(window)
        self.assertEqual(self.title(), "By hand")

    def test_it_is_masked_cut_and_erased(self):
        self.environment["ANTHROPIC_API_KEY"] = SECRET
        self.mod(ANSWERS)
        self.run_once(f"swordfish {SECRET} " + "x" * 1000)
        self.assertRegex(self.title(), r"^On swordfish \[masked\] x{400,490}\W+$")
        self.modrail("erase", "--text", "swordfish")
        self.assertNotIn("swordfish", self.title())
