"""A mod that holds a call for a button or an approval, in the prompt loop and without one."""

from mod_session_test import WithAModel
from project import bash
from window import CTRL_C

HOLD = """let held = null;
on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
  const mine = held = {command: e.command};
  %s;
  for (let n = 0; !mine.choice && n < 12; n++) %s;
  held = null;
  return mine.choice === 'go' ? next(e) : {deny: `held: ${mine.choice}`};
});"""
CARD = """on('ui.render', {component: '%s'}, ($, e, next) => {
  if (!held) return next(e);
  const {Box, Text, Button} = $.ui.resolve(e);
  return Box({flexDirection: 'column', children: [
    Text({children: ['Really ', held.command, '?']}), %s]});
});"""
BUTTONS = """Button({label: 'Stop', onPress: () => { held.choice = 'stop'; }}),
  Button({children: 'Go on', onPress: () => { held.choice = 'go'; }})"""
REDRAW = "$.ui.invalidate('ui.render')"
PAUSE = "await $.clock.sleep(1)"


class Cards(WithAModel):
    def hold(self, show=REDRAW, pause=PAUSE, site="AbovePrompt", buttons=BUTTONS):
        self.mod(HOLD % (show, pause), CARD % (site, buttons))
        self.replies = [bash("touch made")]

    def asked(self):
        window = self.loop()
        window.type("go\r")
        window.expect("Really touch made?")
        window.expect("Keep waiting")
        return window

    def choose(self, answer):
        window = self.asked()
        window.type(f"{answer}\r")
        window.expect("reply 2")
        self.finish(window)

    def test_the_buttons_above_the_prompt_are_a_question(self):
        self.hold(pause="await $.process.run(['sleep', '0.01'])")
        self.choose("go on")
        self.assertTrue(self.exists("made"))

    def test_so_are_those_of_a_pane(self):
        self.hold(show="await $.ui.open({id: 'p'})", site="Pane")
        self.choose(1)
        self.assertIn("held: stop", self.told())
        self.assertFalse(self.exists("made"))

    def test_to_keep_waiting_presses_nothing_and_is_asked_once(self):
        self.hold()
        self.choose(3)
        self.assertIn("held: undefined", self.told())

    def test_a_card_that_has_changed_is_not_pressed(self):
        change = "if (held.draws = (held.draws ?? 0) + 1, held.draws === 2) held.command = 'other';"
        card = CARD.replace("  const {Box", change + "const {Box")
        self.mod(HOLD % (REDRAW, PAUSE), card % ("AbovePrompt", BUTTONS))
        self.replies = [bash("touch made")]
        window = self.asked()
        window.type("2\r")
        window.expect("Really other?")
        window.expect("Keep waiting", 2)
        window.type("1\r")
        window.expect("reply 2")
        self.finish(window)
        self.assertIn("held: stop", self.told())

    def test_calls_that_are_held_together_are_asked_about_in_turn(self):
        self.mod(
            """const queue = [];
            on('tool.call', {tool: 'Read'}, async ($, e) => {
              const mine = {file: e.file_path.slice(-3)};
              queue.push(mine);
              $.ui.invalidate('ui.render');
              while (!mine.choice) await $.clock.sleep(5);
              return {deny: `${mine.file}: ${mine.choice}`};
            });
            on('ui.render', ($, e) => {
              const {Box, Button} = $.ui.resolve(e);
              const press = (label) => () => { queue.shift().choice = label; };
              const button = (label) => Button({label, onPress: press(label)});
              return Box({children: [`Open ${queue[0].file}?`, button('Yes'), button('No')]});
            });"""
        )
        reads = [{"name": "Read", "input": {"file_path": name}} for name in ("aaa", "bbb")]
        self.replies = [{"tool_calls": reads}]
        window = self.loop()
        window.type("go\r")
        for number, name in enumerate(("aaa", "bbb"), 1):
            window.expect(f"Open {name}?")
            window.expect("Answer?", number)
            window.type(f"{number}\r")
        window.expect("reply 2")
        self.finish(window)
        self.assertRegex(self.told(), "aaa: Yes.*bbb: No")

    def test_a_cancel_at_the_question_is_no_failure(self):
        self.hold()
        self.cancel(self.asked())

    def test_without_a_person_the_mod_is_named_and_nothing_is_pressed(self):
        self.hold()
        self.replies *= 2
        self.run_once()
        self.assertEqual(len(self.warnings()), 1)
        self.assertIn("held: undefined", self.told())
        self.assert_replays()

    def test_a_card_without_buttons_is_told_of(self):
        self.hold(buttons="")
        window = self.loop()
        window.enter("go", "reply 2")
        window.expect("m: its hook is waiting")
        self.finish(window)

    def test_a_hook_that_watches_something_else_is_left_alone(self):
        self.hold(pause=f"{{ {PAUSE}; await $.fs.exists('answer'); }}")
        self.run_once()
        self.assertEqual(self.warnings(), [])
        self.assertIn("held: undefined", self.told())

    def test_a_cancel_at_the_approval_of_a_mods_call_is_no_failure(self):
        self.flags[-1] = "default"
        self.mod(
            """on('prompt.submit', async ($, e, next) => {
              await $.tool.call({tool: 'Bash', command: 'touch made'});
              return next(e);
            });""",
            # With a hook in between, the cancel reaches the question before its handler.
            "on('tool.call', async ($, e, next) => ({...(await next(e))}));",
        )
        window = self.loop()
        window.type("go\r")
        window.expect("Allow?")
        self.cancel(window)

    def cancel(self, window):
        window.type(CTRL_C)
        self.finish(window)
        self.assertEqual(self.records("run.ended")[0]["status"], "cancelled")
        self.assertEqual(self.records("handler.failed"), [])
        self.assertFalse(self.exists("made"))

    def warnings(self):
        return [e for e in self.records("notice.logged") if "is waiting" in e["text"]]
