"""Files of instructions: their order, their limits, and what a project may not pull in."""

import re

from project import Project, call

RULE = "---\npaths:\n  - src/**/*.c\n---\n<rule>\n"


def markers(value):
    return re.findall(r"<(\w+)>", str(value))


class Instructions(Project):
    def first(self, *flags, session="s", **more):
        self.ran = self.play(flags=flags, session=session, **more)
        self.assert_replays(session)
        return markers(self.records("session.configured", session)[0]["system"])

    def later(self, session="s"):
        return [markers(each) for each in self.records("batch.finished", session)]

    def test_the_nearest_come_last_and_a_copy_comes_once(self):
        self.write(".git/HEAD", "")
        self.write(self.home / ".claude/CLAUDE.md", "<user>")
        self.write("AGENTS.md", "\ufeff<top> @docs/é\\ a.md.\r\n")
        self.write("CLAUDE.md", "<top> @docs/é\\ a.md.\n")
        self.write("docs/é a.md", "<imported>")
        self.write("sub/CLAUDE.local.md", "<local>")
        self.write("sub/CLAUDE.md", "<sub> @AGENTS.md")
        self.write("sub/AGENTS.md", "<agents>")
        order = ["user", "top", "imported", "agents", "sub", "local"]
        self.assertEqual(self.first(cwd=self.folder / "sub"), order)

    def test_a_project_pulls_nothing_from_outside_in_any_mode(self):
        secret = self.write(self.home / "secret.md", "<secret>")
        self.write("CLAUDE.md", f"<top> @~/secret.md @{secret} @link @.env @asked")
        self.write(".env", "<secret>")
        self.write("asked", "<secret>")
        (self.folder / "link").symlink_to(secret)
        (self.folder / ".claude").mkdir()
        (self.folder / ".claude/rules").symlink_to(self.home)
        rules = '{"permissions": {"deny": ["Read(.env)"], "ask": ["Read(asked)"]}}'
        flags = ["--settings", rules, "--permission-mode", "bypassPermissions"]
        self.assertEqual(self.first(*flags), ["top"])
        self.assertIn("outside the project", self.ran.stderr)
        self.assertNotIn(b"<secret>", self.stored_bytes())

    def test_a_rule_that_names_the_file_lets_it_in(self):
        self.write(self.home / "mine.md", "<mine>")
        self.write("CLAUDE.local.md", "@~/mine.md")
        self.assertEqual(self.first("--allowedTools", "Read(~/mine.md)"), ["mine"])

    def test_what_cannot_be_taken_is_named(self):
        self.write("CLAUDE.md", "<top> @wide.md @large.md")
        self.write("wide.md", "text".encode("utf-16"))
        self.write("large.md", "x" * 300_000)
        self.assertEqual(self.first(), ["top"])
        self.assertRegex(self.ran.stderr, r"(?s)wide\.md.*UTF-8.*large\.md")

    def test_later_ones_come_once_and_again_after_a_compaction(self):
        self.write("src/CLAUDE.md", "<src>")
        self.write(".claude/rules/c.md", RULE)
        reads = [call("Read", file_path=str(self.write(f"src/{n}", ""))) for n in ("a.h", "b.c")]
        for environment in ("local", "sandbox"):
            self.write("CLAUDE.md", "<old>")
            replies = [*reads, {"text": "done"}, reads[1], *[{"text": "done"}] * 2, reads[1]]
            more = {"flags": ["--environment", environment], "session": environment}
            self.play(*replies, **more)
            self.play(*replies, **more)
            self.write("CLAUDE.md", "<new>")
            self.modrail("compact", environment)
            self.assertEqual(markers(self.records("compaction.finished", environment)), ["new"])
            self.play(*replies, **more)
            self.assertEqual(self.later(environment), [["src"], ["rule"], [], ["src", "rule"]])
        for name in ("CLAUDE.md", "src/CLAUDE.md", ".claude/rules/c.md"):
            (self.folder / name).unlink()
        self.assert_replays("local")
        self.assert_replays("sandbox")

    def test_patterns_as_people_write_them(self):
        read = call("Read", file_path=str(self.write("src/a.c", "")))
        forms = ["**/*.c", "*.h, *.c", "\n  - *.h\n  - **/*.{c,h}", "[*.h, 'src/']", "{src,lib}/**"]
        for number, form in enumerate([*forms, "*.h", "[src, '!*.c']"]):
            self.write(f".claude/rules/{number}.md", f"---\npaths: {form}\n---\n<{number}>")
        self.play(read)
        self.assertEqual(self.later(), [list("01234")])

    def test_check_lists_them(self):
        self.write("CLAUDE.md", "@a.md @~/b.md")
        for name in ("a.md", self.home / "b.md"):
            self.write(name, "text")
        self.write(".claude/rules/c.md", RULE)
        listed = [
            (each["kind"], each["file"].split("/")[-1], each["text"].split(";")[0])
            for each in self.json("check")["active"][1:]
        ]
        self.assertEqual(
            listed,
            [
                ("instructions", "CLAUDE.md", "of the project"),
                ("instructions", "a.md", "imported"),
                ("off", "b.md", "these instructions, as it lies outside the project"),
                ("instructions", "c.md", "of the project, for src/**/*.c"),
            ],
        )
