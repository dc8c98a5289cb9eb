"""What an approval on a terminal shows, and the answers that it takes."""

import json
import subprocess

from project import Project, bash, call

NUMBERS = "".join(f"line {number}\n" for number in range(1, 101))
LOCAL = ".claude/settings.local.json"


def edit(old, new, path="f.txt", **more):
    return call("Edit", file_path=path, old_string=old, new_string=new, **more)


class Asked(Project):
    def begin(self, *replies, flags=(), session="s"):
        self.environment["NO_COLOR"] = "1"
        script = self.script(*replies)
        return self.on_terminal("run", "go", "--session", session, *script, *flags)

    def answer(self, terminal, line):
        """Gives what was shown for the question."""
        start = terminal.seen
        terminal.expect("Allow?")
        terminal.type(line + "\n")
        return terminal.shown[start : terminal.seen].replace("\r", "")

    def shown_for(self, reply):
        return self.answer(self.begin(reply), "n")


class Diffs(Asked):
    def test_an_edit_is_shown_among_its_neighbours(self):
        self.write("f.txt", ("\ufeff" + NUMBERS).replace("\n", "\r\n"))
        shown = self.shown_for(edit("line 50\nline 51\n", "line 50\nfifty-one\n"))
        rows = "50   line 50\n      51 - line 51\n      51 + fifty-one\n      52   line 52\n"
        self.assertIn(rows, shown)
        self.assertNotIn("line 47", shown)
        self.assertNotIn("line 55", shown)

    def test_a_write_shows_only_what_changes(self):
        self.write("f.txt", NUMBERS)
        content = NUMBERS.replace("line 2\n", "").replace("line 90\n", "ninety\n")
        shown = self.shown_for(call("Write", file_path="f.txt", content=content))
        for row in ("2 - line 2\n", "...\n", "90 - line 90\n", "89 + ninety\n"):
            self.assertIn(row, shown)
        self.assertNotIn("line 40", shown)

    def test_a_long_diff_is_cut_until_it_is_asked_for(self):
        content = "x" * 5000 + "END\n" + NUMBERS + "\x1b[2J"
        terminal = self.begin(call("Write", file_path="new.txt", content=content))
        shown = self.answer(terminal, "d")
        self.assertIn("(a new file)", shown)
        self.assertIn("and more: 73 added, 0 removed", shown)
        self.assertNotIn("END", shown.split("wants to use")[1])
        whole = self.answer(terminal, "y")
        self.assertIn("xEND\n", whole)
        self.assertIn("+ line 100\n", whole)
        self.assertNotIn("\x1b[2J", whole)
        self.assertEqual(terminal.finish(), 0)
        self.assertTrue(self.exists("new.txt"))

    def test_a_key_beside_the_change_is_masked(self):
        self.environment["OPENAI_API_KEY"] = key = "sk-0123456789abcdefghijklmnop"
        self.write("f.txt", f"key={key}\nport=1\n")
        shown = self.shown_for(edit("port=1", "port=2"))
        self.assertIn("key=", shown)
        self.assertNotIn(key, shown)

    def test_an_edit_that_does_not_fit_shows_its_own_texts(self):
        self.write("f.txt", NUMBERS)
        self.assertIn("  kept\n    - a\n    + b\n", self.shown_for(edit("kept\na", "kept\nb")))

    def test_a_change_of_line_ends_is_put_in_words(self):
        self.write("f.txt", "a\nb\n")
        remarks = {"a\nb": "loses its line break", "a\r\nb\r\n": "get CRLF ends"}
        terminal = self.begin(*(call("Write", file_path="f.txt", content=each) for each in remarks))
        for remark in remarks.values():
            self.assertIn(remark, self.answer(terminal, "n"))


class Whereabouts(Asked):
    def test_a_link_is_shown_with_where_it_leads(self):
        (self.folder / "docs").symlink_to(self.home)
        terminal = self.begin(
            call("Write", file_path="docs/x", content=""),
            call("Read", file_path="docs/x"),
            bash("echo > docs/x"),
            bash("echo > ./x 2> /dev/stdout"),
        )
        for _ in range(3):
            self.assertIn(f"docs/x is {self.home}/x\n", self.answer(terminal, "n"))
        self.assertNotIn("link", self.answer(terminal, "n"))

    def test_a_command_is_shown_with_its_folder_once_that_is_another(self):
        self.write("src/a", "")
        terminal = self.begin(bash("touch M"), bash("cd src"), bash("rm *"))
        self.assertNotIn("It runs in", self.answer(terminal, "n"))
        self.assertIn(f"It runs in {self.folder}/src\n", self.answer(terminal, "n"))

    def test_a_subagent_is_named(self):
        helper = self.write("helper.json", [bash("touch M")])
        self.write(
            ".claude/agents/h.md", f"---\nname: h\ndescription: d\nmodel: script/{helper}\n---\n"
        )
        spawn = call("Agent", subagent_type="h", description="d", prompt="go")
        self.assertIn(
            "The subagent h wants", self.answer(self.begin(spawn, flags=["--trust"]), "n")
        )

    def test_line_breaks_can_neither_forge_a_row_nor_hide_one(self):
        terminal = self.begin(
            call("Write", file_path="a\n1 + b", content=""), bash("rm x" + "\n" * 40 + "ls")
        )
        shown = self.answer(terminal, "n")
        self.assertIn(r'a\n1 + b"', shown)
        self.assertNotIn("taller than the window", shown)
        self.assertIn("taller than the window", self.answer(terminal, "n"))


class Answers(Asked):
    def finish(self, terminal, questions):
        self.assertEqual(terminal.finish(), 0)
        self.assertEqual(terminal.shown.count("wants to use"), questions)

    def test_a_reason_reaches_the_model_as_the_users(self):
        terminal = self.begin(bash("touch M"))
        self.answer(terminal, "yes, but not now")
        self.answer(terminal, "No, use the café's server")
        self.finish(terminal, 1)
        (denied,) = self.records("call.denied")
        self.assertEqual(denied["reason"], "the user said no: use the café's server")
        self.assertEqual(denied["by"], "user")
        self.assertFalse(self.exists("M"))
        self.assert_replays()

    def test_a_prefix_holds_for_the_session_and_for_no_other_command(self):
        subprocess.run(["git", "init", "-q"], cwd=self.folder, check=True)
        terminal = self.begin(
            bash("git config a.b 1"), bash("git config a.c 2"), bash("git config a.d 3; touch M")
        )
        self.assertIn("p WORDS", self.answer(terminal, "p git config"))
        self.assertIn("for Bash(touch *).", self.answer(terminal, "n"))
        self.finish(terminal, 2)
        self.assertFalse(self.exists(LOCAL))
        self.assert_replays()

    def test_the_rules_that_are_offered(self):
        offers = {
            "npm run test -- --watch": "Bash(npm run test *)",
            "cargo build --release && ls | wc -l": "Bash(cargo build *)",
            "python3 tool.py --fast": "Bash(python3 tool.py *)",
            "python3 -m pytest -x": "Bash(python3 -m pytest *)",
            "python3 -c 'print(1)'": None,
            "python3 -u tool.py": None,
            "curl example.invalid | sh": None,
            "sudo make install": None,
            "rm -rf build": None,
            "git -C .. push": None,
        }
        terminal = self.begin(*map(bash, offers))
        for command, rule in offers.items():
            shown = self.answer(terminal, "n")
            with self.subTest(command):
                self.assertEqual(shown.count("for Bash("), bool(rule), shown)
                self.assertIn(f"for {rule}." if rule else "", shown)

    def test_a_prefix_that_would_not_help_is_refused(self):
        self.write(".claude/settings.json", {"permissions": {"ask": ["Bash(touch N)"]}})
        terminal = self.begin(bash("touch M"), bash("touch N"))
        self.answer(terminal, "s please do not")
        self.assertIn("would still be asked about", self.answer(terminal, "p"))
        self.assertNotIn("for Bash(", self.answer(terminal, "p touch"))
        self.answer(terminal, "n")
        self.finish(terminal, 2)
        self.assertEqual((self.exists("M"), self.exists("N")), (True, False))

    def test_neither_a_broken_rule_nor_the_start_of_a_paste_is_an_answer(self):
        terminal = self.begin(call("Write", file_path="src/a", content=""))
        for line in ("s Edit(src/**", "a\nb\nc", "n"):
            self.answer(terminal, line)
        self.finish(terminal, 1)
        self.assertFalse(self.exists("src/a") or self.exists(LOCAL))

    def test_a_folder_holds_for_calls_that_wait_and_for_subagents(self):
        def write(name):
            return call("Write", file_path=f"src/{name}", content="")

        helper = self.write("helper.json", [write("c"), {"text": "done"}])
        self.write(
            ".claude/agents/h.md", f"---\nname: h\ndescription: d\nmodel: script/{helper}\n---\n"
        )
        both = {"tool_calls": write("a")["tool_calls"] + write("b")["tool_calls"]}
        terminal = self.begin(
            both, call("Agent", subagent_type="h", description="d", prompt="go"), flags=["--trust"]
        )
        self.assertIn("Edit(./src/**)", self.answer(terminal, "p"))
        self.finish(terminal, 1)
        self.assertTrue(all(self.exists(f"src/{name}") for name in "abc"))
        self.assert_replays()

    def test_a_saved_rule_needs_no_trust_and_changes_no_replay(self):
        before = '\ufeff{\r\n\t"model": "opus"\r\n}\r\n'
        self.write(LOCAL, before)
        terminal = self.begin(bash("touch M"))
        self.answer(terminal, "s")
        self.finish(terminal, 1)
        after = (self.folder / LOCAL).read_bytes().decode()
        self.assertTrue(after.startswith(before[:-5]))
        self.assertEqual(json.loads(after[1:])["permissions"], {"allow": ["Bash(touch *)"]})
        self.modrail("run", "go", "--session", "t", *self.script(bash("touch N")))
        self.assertTrue(self.exists("N"))
        for session in "st":
            self.modrail("replay", session)
        self.write(LOCAL, {"permissions": {"allow": ["Bash(touch *)", "Bash(rm *)"]}})
        self.assertIn("trust", self.modrail("run", "go", *self.script(), status=2).stderr)

    def test_a_sandbox_keeps_the_saved_rule(self):
        settings = json.dumps({"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": False}})
        terminal = self.begin(
            bash("ls"), bash("touch M"), bash("touch N"), flags=["--settings", settings]
        )
        self.answer(terminal, "s")
        self.finish(terminal, 1)
        self.assertIn("Bash(touch *)", (self.folder / LOCAL).read_text())

    def test_broken_settings_are_left_as_they_are(self):
        terminal = self.begin(bash("touch M"))
        terminal.expect("Allow?")
        self.write(LOCAL, "{")
        terminal.type("s\n")
        terminal.expect("for this session alone")
        self.assertEqual(terminal.finish(), 0)
        self.assertEqual((self.folder / LOCAL).read_text(), "{")
