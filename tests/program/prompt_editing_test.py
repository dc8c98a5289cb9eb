"""Typing at the prompt, as a terminal emulator shows it."""

import random
import signal

from project import BIN
from window import (
    CTRL_C,
    CTRL_R,
    CTRL_Z,
    DELETE,
    DOWN,
    END,
    HOME,
    LEFT,
    RIGHT,
    UP,
    InWindow,
    pasted,
)


class Editing(InWindow):
    def test_keys_move_and_erase_and_unknown_codes_leave_nothing(self):
        window = self.converse()
        window.type(f"xwörld 日本{HOME}{DELETE}hello {END}{LEFT}\x1b[15~\x1b[1;2P\x1bOQ")
        window.until(lambda: window.cursor == ("> hello wörld 日本", 16))
        window.enter("\x1b[1;5D\x17")
        self.assertEqual(self.prompts(), ["hello 日本"])

    def test_esc_alone_does_nothing_and_alt_goes_by_words(self):
        window = self.converse()
        window.enter(f"one two\x1b{LEFT}\x1bb!")
        self.assertEqual(self.prompts(), ["one !two"])

    def test_a_paste_is_one_prompt_and_waits_for_enter(self):
        text = "één\n\ttwo\\\n/exit\n"
        self.environment["LANG"] = "C"
        window = self.converse()
        window.type(pasted(text))
        window.expect_last("> één", "      two\\", "  /exit")
        window.enter("!")
        self.assertEqual(self.prompts(), [text + "!"])

    def test_lines_that_come_at_once_are_one_prompt_without_the_marks_too(self):
        window = self.converse()
        window.enter("one\r\n\ttwo\r\n\r\nthree")
        self.assertEqual(self.prompts(), ["one\n\ttwo\n\nthree"])

    def test_a_large_paste_arrives_whole_and_does_not_flood_the_window(self):
        text = "".join(f"line {number}\té\n" for number in range(30_000))
        window = self.converse(rows=40)
        window.type(pasted(text) + "end")
        window.expect_last("  line 29999    é", "  end")
        window.enter("")
        self.assertTrue(self.prompts() == [text + "end"])
        self.assertIn("more bytes", window.text)
        self.assertLess(len(window.received), 20_000)

    def test_pasted_codes_are_spelled_out(self):
        window = self.converse()
        window.type(pasted("a\x1b[2Jb\x03c"))
        window.expect_last(r"> a\u001b[2Jb\u0003c")

    def test_several_lines_are_typed_and_the_arrows_go_through_them(self):
        window = self.converse()
        window.type("one\\\r")
        window.until(lambda: window.cursor == ("", 2))
        window.type(f"two\x1b\rthree{UP}!{UP}{DOWN}")
        window.expect_last("> one", "  two!", "  three")
        window.enter("")
        self.assertEqual(self.prompts(), ["one\ntwo!\nthree"])

    def test_ctrl_c_clears_the_line_and_does_not_leave(self):
        window = self.converse()
        window.enter(f"gone{CTRL_C}{CTRL_C}kept")
        self.assertEqual(self.prompts(), ["kept"])
        self.assertNotIn("gone", window.text)

    def test_editrc_can_choose_the_keys_of_vi(self):
        self.write(self.home / ".editrc", "bind -v\n")
        window = self.converse()
        window.enter(f"xone two{LEFT}\x1b0x")
        window.enter("three")
        self.assertEqual(self.prompts(), ["one two", "three"])

    def test_the_window_shows_the_text_after_any_edits(self):
        chance = random.Random(19)
        window = self.converse(columns=12)
        top = len(window.lines) - 1
        text, cursor = "", 0
        for _ in range(150):
            key = chance.choice([*"abcdeéfgh", LEFT, LEFT, RIGHT, "\x7f"])
            window.type(key)
            if key in (LEFT, RIGHT):
                cursor = min(max(cursor + (1 if key == RIGHT else -1), 0), len(text))
            else:
                start = text[: max(cursor - 1, 0)] if key == "\x7f" else text[:cursor] + key
                text, cursor = start + text[cursor:], len(start)
            wanted = ("> " + text).strip(), (top + (cursor + 2) // 12, (cursor + 2) % 12)
            at = window.screen.cursor
            window.until(lambda w=wanted, at=at: ("".join(window.lines[top:]), (at.y, at.x)) == w)


class History(InWindow):
    def test_it_comes_from_the_projects_sessions_and_can_be_searched(self):
        for session, prompt in [("a", "mend the parser"), ("b", "add a test")]:
            self.modrail("run", prompt, "--session", session, *self.script())
        self.modrail("run", "of another project", *self.script(), cwd=self.home)
        window = self.converse()
        window.type("draft" + UP)
        window.expect_last("> add a test")
        window.type(UP + UP)
        window.expect_last("> mend the parser")
        window.type(DOWN + DOWN)
        window.expect_last("> draft")
        window.enter(f"{CTRL_C}{CTRL_R}pars")
        self.assertEqual(self.prompts(), ["mend the parser"])

    def test_it_has_no_secret_and_nothing_of_an_erased_session(self):
        key = self.environment["ANTHROPIC_API_KEY"] = "sk-ant-0123456789abcdefXYZ"
        self.modrail("run", f"use {key}", *self.script())
        self.modrail("run", "private", "--session", "gone", *self.script())
        self.modrail("erase", "gone")
        window = self.converse()
        window.type(UP)
        window.expect_last("> use [masked]")

    def test_a_long_draft_is_not_given_up_for_it(self):
        window = self.converse()
        window.enter("first")
        window.enter(f"{'x' * 3000}{UP}{DOWN}")
        self.assertEqual(self.prompts(), ["first", "x" * 3000])


class Completion(InWindow):
    def test_commands_of_the_program_of_files_and_of_mods(self):
        self.write(".claude/commands/deploy.md", "Deploy it.")
        mod = self.write(
            "greeter.py",
            "def register(on, options):\n"
            "    @on('session.start')\n"
            "    async def start(host, event, next):\n"
            "        await host.command.register({'name': 'greet', 'description': 'Says hello'})\n"
            "        return await next(event)\n",
        )
        window = self.converse(flags=["--mod", mod])
        for start, whole in [("/he", "/help"), ("/de", "/deploy"), ("/gr", "/greet")]:
            window.type(f"\x15{start}\t")
            window.expect_last(f"> {whole}")
        window.type("\x15/c\t")
        window.expect("/cost")
        self.assertNotIn("/rewind", window.text)
        window.enter("\x15/help", "Says hello")

    def test_files(self):
        for name in ("src/my nötes.md", "src/main.c", "src/.hidden"):
            self.write(name, "")
        window = self.converse()
        window.type("see @s\t\t")
        window.expect_last("> see @src/m")
        window.type("\t")
        window.expect_last("main.c  my nötes.md", "> see @src/m")
        window.enter("y\tnow")
        self.assertEqual(self.prompts(), [r"see @src/my\ nötes.md now"])


class TheTerminal(InWindow):
    def test_it_is_left_as_it_was_after_any_end(self):
        for end in ("exit\r", "quit\r", "/exit\r", "\x04", "TERM", "HUP", "QUIT", "USR1"):
            with self.subTest(end):
                window = self.converse()
                self.assertFalse(window.is_as_it_was())
                if end.isupper():
                    window.process.send_signal(signal.Signals["SIG" + end])
                else:
                    window.type(end)
                self.assertEqual(window.finish() == 0, not end.isupper())
                self.assertTrue(window.is_as_it_was())
        self.assertEqual(self.prompts(), [])

    def test_ctrl_z_gives_it_back_and_fg_brings_the_draft_back(self):
        # Unlike bash, dash leaves the terminal's settings to the program.
        self.environment["PS1"] = "$ "
        window = self.open("-i", program="dash")
        window.expect_last("$")
        window.type(f"{BIN / 'modrail'} --session s {' '.join(self.script())}\r")
        window.expect_last(">")
        window.type("half")
        window.expect_last("> half")
        window.type(CTRL_Z)
        window.expect_last("$")
        self.assertTrue(window.is_as_it_was())
        window.type("fg\r")
        window.expect_last("> half")
        window.enter(f"{LEFT}{END} more")
        self.assertEqual(self.prompts(), ["half more"])
        window.type("exit\r")
        window.expect_last("$")

    def test_a_resized_window_wraps_at_its_new_width(self):
        window = self.converse()
        window.type("abcdefghij" * 2)
        window.expect_last("> " + "abcdefghij" * 2)
        window.resize(60, 30)
        window.type("ABCDEFGHIJ" * 2 + HOME + "!")
        window.expect_last("> !" + "abcdefghij" * 2 + "ABCDEFG", "HIJABCDEFGHIJ")

    def test_no_color_and_a_dumb_terminal(self):
        self.environment["NO_COLOR"] = "1"
        window = self.converse()
        window.enter("go")
        self.leave(window)
        self.assertNotRegex(window.received, rb"\x1b\[[0-9;]*m")
        self.environment.update(NO_COLOR="", TERM="dumb")
        window = self.converse()
        window.type("gé")
        window.expect_last("> gé")
        window.enter("\x7fo on")
        self.assertIn("> go on", window.lines)
        self.assertNotIn(b"\x1b", window.received)
