"""Questions and prompts on a terminal."""

import termios

from project import Project, bash, call, until


class Questions(Project):
    def run_on_terminal(self, *replies):
        return self.on_terminal("run", "go", "--session", "s", *self.script(*replies))

    def test_a_second_yes_does_not_answer_the_next_question(self):
        self.write("calc.py", "")
        slow = bash("touch M; until [ -e go ]; do sleep 0.01; done")
        terminal = self.run_on_terminal(slow, bash("rm calc.py"))
        terminal.expect("Allow?")
        terminal.type("y\n")
        until(lambda: self.exists("M"))
        terminal.type("y\ny")
        terminal.expect("y\r\ny")
        self.write("go", "")
        terminal.expect("rm calc.py")
        terminal.expect("Allow?")
        terminal.type("n\n")
        self.assertEqual(terminal.finish(), 0)
        self.assertEqual((self.exists("M"), self.exists("calc.py")), (True, True))
        self.assertEqual(
            [each["allow"] for each in self.records("approval.answered")], [True, False]
        )
        self.assertIn("typed before this question is ignored", terminal.shown)

    def test_lines_pasted_after_a_prompt_answer_no_question(self):
        terminal = self.on_terminal("run", *self.script(bash("touch M")))
        terminal.expect("> ")
        terminal.type("go\n" + "y\n" * 5000)
        terminal.expect("Allow?")
        terminal.type("n\n")
        terminal.expect("done")
        self.assertFalse(self.exists("M"))

    def test_input_typed_ahead_does_not_trust_a_project(self):
        hook = {"hooks": [{"type": "command", "command": "touch M"}]}
        self.write(".claude/settings.json", {"hooks": {"Stop": [hook]}})
        terminal = self.run_on_terminal()
        terminal.type("y\n")
        terminal.expect("[y/n]")
        terminal.type("n\n")
        self.assertEqual(terminal.finish(), 2)
        self.assertFalse(self.exists("M"))

    def test_input_typed_ahead_does_not_answer_a_mod(self):
        mod = self.write(
            "chooser.py",
            "def register(on, options):\n"
            "    @on('turn.start')\n"
            "    async def start(host, event, next):\n"
            "        await host.fs.write('chosen', await host.ui.ask('Which?', ['a', 'b']))\n"
            "        return await next(event)\n",
        )
        terminal = self.on_terminal("run", *self.script(), "--mod", mod)
        terminal.expect("> ")
        terminal.type("go\n1\n")
        terminal.expect("Type a number")
        terminal.type("2\n")
        terminal.expect("done")
        self.assertEqual((self.folder / "chosen").read_text(), "b")

    def test_a_question_shows_every_field(self):
        command = bash("touch M", run_in_background=True, timeout=7, description="one\ntwo")
        terminal = self.run_on_terminal(command)
        terminal.expect("Allow?")
        for field in ("$ touch M", "run_in_background: true", "timeout: 7", r'"one\ntwo"'):
            self.assertIn(field, terminal.shown)

    def test_the_answer_is_logged_as_the_users(self):
        terminal = self.run_on_terminal(call("Write", file_path="M", content=""))
        terminal.expect("Allow?")
        terminal.type("y\n")
        self.assertEqual(terminal.finish(), 0)
        (answer,) = self.records("approval.answered")
        self.assertEqual(answer["by"], "user")
        self.assertRegex(self.modrail("show", "s").stdout, r"approved .*by user")
        self.assertIn("approved by user", self.modrail("why", "s", answer["tool_use_id"]).stdout)
        self.assert_replays()


class Prompts(Project):
    def converse(self, *replies):
        terminal = self.on_terminal("run", "--session", "s", *self.script(*replies))
        terminal.expect("> ")
        return terminal

    def prompts_at_the_end(self, terminal):
        terminal.expect("> ")
        terminal.type("\x04")
        self.assertEqual(terminal.finish(), 0)
        return [each["prompt"] for each in self.records("run.started")]

    def test_a_long_line_arrives_whole(self):
        lines = ["a" * 6000 + "end", "é b " * 200_000]
        terminal = self.converse()
        terminal.type(lines[0] + "\n")
        terminal.expect("done")
        terminal.expect("> ")
        terminal.type(lines[1] + "\n")
        terminal.expect("done")
        self.assertTrue(self.prompts_at_the_end(terminal) == lines)

    def test_a_long_line_pasted_during_a_run_arrives_whole(self):
        self.write(self.home / ".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
        terminal = self.converse(bash("touch began; until [ -e M ]; do sleep 0.01; done"))
        terminal.type("first\n")
        until(lambda: self.exists("began"))
        terminal.type("b" * 6003 + "\n")
        self.write("M", "")
        terminal.expect("done")
        terminal.expect("done")
        self.assertEqual([len(each) for each in self.prompts_at_the_end(terminal)], [5, 6003])

    def test_keys_erase_and_the_terminal_is_left_as_it_was(self):
        terminal = self.converse()
        terminal.type("gone\x15one twö\x7f\x7fhree four \x17five\x04\n")
        terminal.expect("done")
        self.assertEqual(self.prompts_at_the_end(terminal), ["one three five"])
        wanted = termios.ICANON | termios.ECHO
        self.assertEqual(termios.tcgetattr(terminal.near)[3] & wanted, wanted)
