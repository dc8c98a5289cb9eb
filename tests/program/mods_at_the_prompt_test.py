"""What a script leaves on the prompt loop's screen, and when the person there is asked."""

from mod_session_test import WithAModel, later
from project import bash
from window import CTRL_C


class AtThePrompt(WithAModel):
    def test_a_status_stays_until_its_mod_clears_it(self):
        self.mod(
            "on('session.start', ($, e, next) => ($.ui.status('ready'), next(e)));",
            later("$.ui.status('rested');"),
            "on('prompt.submit', {text: 'wipe'}, ($, e, next) => ($.ui.status(''), next(e)));",
        )
        window = self.loop()
        window.expect_last("  m: ready", ">")
        window.enter("go")
        window.expect_last("  m: rested", ">")
        window.enter("wipe")
        self.assertNotIn("m: re", window.text)
        self.finish(window)

    def test_a_prompt_that_a_mod_drops_returns_to_the_line(self):
        hook = {"type": "command", "command": "echo not now >&2; exit 2"}
        self.write(".claude/settings.json", {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
        self.mod("on('prompt.submit', {text: 'vague'}, () => ({drop: 'say more'}));")
        window = self.loop()
        window.enter("other", "0 turns")
        window.type("vague\r")
        window.expect("say more")
        window.expect_last("> vague")
        window.type(CTRL_C)
        self.finish(window)

    def test_the_person_is_asked_whenever_a_hook_leaves_the_question_open(self):
        self.flags[-1] = "default"
        self.replies = [bash("touch silent"), bash("touch failing")]
        self.mod("""on('classic.PermissionRequest', async ($, e, next) => {
          if (e.tool_input.command.includes('silent')) return {};
          await next(e);
          throw new Error('it broke');
        });""")
        window = self.loop()
        window.type("go\r")
        for name in ("silent", "failing"):
            window.expect(f"$ touch {name}")
            window.type("y\r")
            window.until(lambda name=name: self.exists(name))
        window.expect("failures of m: 1")
        self.finish(window)
