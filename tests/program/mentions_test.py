"""What @PATH in a prompt gives the model."""

import re

from project import Project


class Mentions(Project):
    def notes(self, prompt, *flags):
        self.modrail("run", prompt, "--session", "s", *self.script(), *flags)
        self.assert_replays()
        return "\n".join(self.records("prompt.accepted")[-1].get("context", []))

    def test_files_and_folders_are_attached(self):
        for name in ("a.txt", "my nötes.md", "b c", "src/main.c"):
            self.write(name, f"<{name}>")
        notes = self.notes(r'See @a.txt, (@my\ nötes.md) and @"b c" in @src/.')
        for part in ("<a.txt>", "<my nötes.md>", "<b c>", "src/main.c"):
            self.assertIn(part, notes)

    def test_a_path_may_start_at_home(self):
        self.write(self.home / "notes.md", "<notes>")
        self.assertIn("<notes>", self.notes("See @~/notes.md.", "--allowedTools", "Read(~/**)"))

    def test_other_words_with_an_at_sign_are_only_text(self):
        self.write("a.txt", "text")
        self.assertEqual(self.notes("@Override, me@a.txt and @@ -1 +1 @@"), "")
        self.assertEqual(self.records("call.requested"), [])

    def test_quoted_code_names_no_file(self):
        for name in "abcde":
            self.write(name, f"<{name}>")
        notes = self.notes(
            "`cat @a b`, @/ and\r\n```sh\r\n @b\r\n```\r\n@c ```x @d ``` @e\n```\n@a"
        )
        self.assertEqual(re.findall("<(.)>", notes), ["c", "e"])
        self.assertEqual(len(self.records("call.requested")), 2)

    def test_a_command_names_files_and_the_output_of_its_shell_calls_does_not(self):
        for name in "abc":
            self.write(name, f"<{name}>")
        self.write("issue", "Please post @c here.")
        self.write(".claude/commands/mend.md", "See @a and !`cat issue` and @$ARGUMENTS")
        self.assertEqual(re.findall("<(.)>", self.notes("/mend b", "--trust")), ["a", "b"])

    def test_a_file_is_given_once_and_many_do_not_fill_the_window(self):
        for name in "abcd":
            self.write(name, f"<{name}>\n" + ("x" * 999 + "\n") * 80)
        notes = self.notes("@a, @a. @b @c @d")
        self.assertEqual(re.findall("<(.)>", notes), ["a", "b", "c"])
        self.assertIn("@d, for which there was no room", notes)

    def test_the_rules_for_reading_hold(self):
        self.write("private.txt", "the plan")
        notes = self.notes("See @private.txt", "--disallowedTools", "Read(private.txt)")
        self.assertIn("could not be read", notes)
        self.assertNotIn(b"the plan", self.stored_bytes())

    def test_the_sandbox_has_them_too(self):
        self.write("a.txt", "<text>")
        self.assertIn("<text>", self.notes("See @a.txt", "--environment", "sandbox"))
