"""What @PATH in a prompt gives the model."""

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

    def test_the_rules_for_reading_hold(self):
        self.write("private.txt", "the plan")
        notes = self.notes("See @private.txt", "--disallowedTools", "Read(private.txt)")
        self.assertIn("could not be read", notes)
        self.assertNotIn(b"the plan", self.stored_bytes())

    def test_the_sandbox_has_them_too(self):
        self.write("a.txt", "<text>")
        self.assertIn("<text>", self.notes("See @a.txt", "--environment", "sandbox"))
