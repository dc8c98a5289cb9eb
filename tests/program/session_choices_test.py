"""The model and the effort that are chosen within a session, and what mods set for its tools."""

from mod_session_test import after_first_turn
from project import bash
from session_events_test import WithHooks, noting


def setting(name, value):
    return f"""on('session.start', async ($, e, next) =>
      (await $.env.set('{name}', '{value}'), next(e)));"""


class Choices(WithHooks):
    def asked(self, session="s"):
        """The model and the effort of a run that names neither."""
        self.modrail("run", "go", "--session", session)
        request = self.records("model.requested", session)[-1]
        return request["model"], request.get("effort")

    def test_they_outlast_an_erasure_and_a_fork_into_another_folder(self):
        self.run_once("/model anthropic/acme-large")
        self.modrail("run", "/effort low", "--session", "s")
        self.replies = [bash("touch new")]
        self.assertEqual(self.asked(), ("anthropic/acme-large", "low"))
        self.modrail("run", "/model anthropic/acme-small", "--session", "s")
        self.modrail("fork", "s", "--session", "f", "--workspace", "../fork")
        self.assertEqual(self.asked("f"), ("anthropic/acme-small", "low"))
        self.modrail("run", "/model anthropic/acme-tiny", "--session", "s")
        self.modrail("erase", "--text", "acme")
        self.assertEqual(self.asked(), ("anthropic/acme-tiny", "low"))

    def test_a_model_that_could_not_be_asked_is_refused(self):
        self.write(".claude/settings.json", {"availableModels": ["sonnet"]})
        self.flags += ["--max-budget-usd", "10"]
        for name, why in [
            ("opus", "availableModels"),
            ("anthropic/sonnet-of-no-price", "price"),
            ("the data in 3 tables", "no model"),
            ("anthropic/", "no model"),
        ]:
            refused = self.run_once(f"/model {name}", status=1)
            self.assertIn(why, refused.stdout + refused.stderr)
        self.assertEqual(self.asked(), ("anthropic/claude-sonnet-4-5", None))
        self.assert_replays()

    def test_a_mods_variable_is_the_effort(self):
        self.mod(setting("CLAUDE_CODE_EFFORT_LEVEL", "low"), noting("classic.Stop", "e.effort"))
        self.assertIn("for as long as a mod", self.run_once("/effort high").stdout)
        self.assertEqual(self.asked()[1], "low")
        self.assertEqual(self.notes("classic.Stop"), [{"level": "low"}])
        self.assert_replays()

    def test_a_mods_variable_bounds_the_output_of_bash(self):
        self.mod(setting("BASH_MAX_OUTPUT_LENGTH", "60000"))
        self.replies = [bash("seq 10000"), bash("cat /proc/$CLAUDE_PID/comm")]
        self.run_once()
        self.assertEqual(self.results()[0].split(), [str(n) for n in range(1, 10001)])
        self.assertEqual(self.results()[1], "modrail\n")

    def test_a_mod_and_a_person_ask_what_fills_the_context(self):
        self.mod(after_first_turn("await note($, 'told', $.command.run({command: 'context'}));"))
        window = self.loop()
        window.enter("go", "reply 1")
        window.enter("/context", "Messages:")
        self.finish(window)
        self.assertRegex(self.notes("told")[0]["text"], r"about 900\d\d of 200000 tokens \(45%\)")
        self.assertEqual(len(self.server.requests), 1)
