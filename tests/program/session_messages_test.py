"""What mods send out of a session: messages to one that waits in the prompt loop, and copies."""

from mod_session_test import WithAModel, later
from project import until

SEND = """on('session.start', async ($, e, next) => {
  await $.command.register({name: 'say', description: 'Says it to s'});
  return next(e);
});
on('command.run', {command: 'say'}, async ($, e) => {
  const {isDelivered} = await $.session.send({to: {sessionId: 's'}, text: e.args});
  return {text: `delivered: ${isDelivered}`};
});
on('session.send', async ($, e, next) => (await note($, 'from', e.origin), next(e)));
on('session.receive', async ($, e, next) => {
  await note($, 'received', [e.origin.kind, e.text]);
  return e.text === 'for the mod' ? {consumed: 'taken'} : next(e);
});"""


class Messages(WithAModel):
    def setUp(self):
        super().setUp()
        self.mod(SEND)

    def send(self, text):
        return self.modrail("run", f"/say {text}", "--session", "t", *self.flags[2:]).stdout

    def test_a_message_starts_one_turn_and_runs_no_command(self):
        window = self.loop()
        self.assertIn("delivered: true", self.send("wake up"))
        window.expect("reply 1")
        self.assertIn("delivered: true", self.send("/clear"))
        window.expect("reply 2")
        window.expect_last(">")
        window.enter("go")
        window.expect("reply 3")
        self.finish(window)
        self.assertEqual(self.notes("received"), [["peer", "wake up"], ["peer", "/clear"]])
        self.assertEqual([self.told().count(each) for each in ("wake up", "/clear")], [1, 1])
        self.assertEqual(self.told().count("not from the user"), 2)
        self.assertEqual(len(self.server.requests), 3)
        origin = self.records("mod.recorded", "t")[0]["data"]["is"]
        self.assertEqual(origin, {"kind": "plugin", "name": "m"})

    def test_a_hook_keeps_it_from_the_model(self):
        window = self.loop()
        self.send("for the mod")
        until(lambda: self.records("run.ended"))
        self.finish(window)
        self.assertEqual(self.notes("received"), [["peer", "for the mod"]])
        self.assertEqual(self.server.requests, [])

    def test_a_session_that_is_closed_gets_none(self):
        window = self.loop()
        window.enter("go")
        window.expect("reply 1")
        self.finish(window)
        self.assertIn("delivered: false", self.send("wake up"))


class Clipboard(WithAModel):
    def setUp(self):
        super().setUp()
        self.mod(later("await note($, 'copy', $.ui.copy({text: 'café'}));"))
        self.environment |= {"DISPLAY": "", "WAYLAND_DISPLAY": ""}

    def copy(self):
        window = self.loop()
        window.enter("go")
        until(lambda: self.notes("copy"))
        self.finish(window)
        self.assertEqual(self.notes("copy"), [{"isCopied": True}])
        return window.received

    def test_the_desktops_program_gets_the_text(self):
        program = self.write("bin/xclip", f"#!/bin/sh\ncat > '{self.folder}/copied'\n")
        program.chmod(0o755)
        path = f"{program.parent}:{self.environment['PATH']}"
        self.environment |= {"DISPLAY": "made-up", "PATH": path}
        self.copy()
        self.assertEqual((self.folder / "copied").read_text(), "café")

    def test_the_terminal_is_asked_without_a_desktop(self):
        self.assertIn(b"]52;c;Y2Fmw6k=", self.copy())
