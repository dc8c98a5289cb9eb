"""Language servers: the tool, diagnostics, failures and configuration."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from project import ROOT, Project, bash, call, until

TOY = Path(__file__).with_name("language_server.py")
PYRIGHT = ROOT / "build/npm-lsp/node_modules/.bin/pyright-langserver"
PATIENT = {"diagnosticsTimeout": 60_000, "startupTimeout": 60_000, "requestTimeout": 60_000}


def lsp(operation, path, line=1, character=1, **more):
    return call("LSP", operation=operation, filePath=path, line=line, character=character, **more)


def put(path, content):
    return call("Write", file_path=path, content=content)


def edit(path, old, new):
    return call("Edit", file_path=path, old_string=old, new_string=new)


class WithServer(Project):
    def toy(self, *manner, **more):
        return {
            "command": sys.executable,
            "args": [str(self.write("server.py", TOY.read_bytes())), *manner],
            "extensionToLanguage": {".toy": "toy"},
            "env": {"STARTS": str(self.folder / "starts")},
            **more,
        }

    def work(self, server, *replies, deny=(), flags=(), session="s"):
        permissions = {"allow": ["Edit", "Bash", "Agent"], "deny": list(deny)}
        settings = {"lspServers": {"it": PATIENT | server}, "permissions": permissions}
        file = self.write(self.scratch / "settings.json", settings)
        flags = ["--settings", file, "--on-ask", "deny", *flags]
        self.ran = self.play(*replies, flags=flags, session=session)
        self.assert_replays(session)
        return self.results(session)

    def news(self, session="s"):
        """The lines that the model was told after each step, without their heading."""
        batches = self.records("batch.finished", session)
        return ["".join(each.get("context", [])).splitlines()[1:] for each in batches]

    def starts(self):
        return (self.folder / "starts").read_text().split() if self.exists("starts") else []


class Queries(WithServer):
    def test_positions_count_characters_whatever_the_file_is_like(self):
        self.write("a b/é 1%.toy", "\ufeff😀 é total\r\n\r\n  😀😀 total\r\n")
        [found] = self.work(self.toy(), lsp("findReferences", "a b/é 1%.toy", 3, 6))
        self.assertEqual(found, "a b/é 1%.toy:1:5: 😀 é total\na b/é 1%.toy:3:6: 😀😀 total\n")

    def test_the_rules_for_reading_hold_for_input_and_results(self):
        self.write("a_secret.toy", "total hunter2")
        self.write("b.toy", "total")
        (self.folder / "c.toy").symlink_to("a_secret.toy")
        (self.folder / "d.toy").symlink_to(self.write("../outside.toy", "total hunter2"))
        refused = [lsp("hover", name) for name in ("a_secret.toy", "c.toy", "d.toy")]
        asked = [lsp("findReferences", "b.toy"), lsp("hover", "b.toy")]
        found, hover = self.work(self.toy(), *refused, *asked, deny=["Read(a_secret.toy)"])
        self.assertTrue(found.startswith("b.toy:1:1: total\n(3 left out"), found)
        self.assertNotIn("secret", found)
        self.assertIn("the rules keep", hover)
        self.assertNotIn(b"hunter2", self.stored_bytes())

    def test_a_denied_files_copy_in_a_worktree_is_kept_back_too(self):
        self.write("a_secret.toy", "total hunter2")
        self.write("b.toy", "total")
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        for words in ("init -q", "add -A", "commit -qm first", "worktree add -q trees/v"):
            subprocess.run(git + words.split(), cwd=self.folder, env=self.environment, check=True)
        rule = f"Read(/{self.folder}/a_secret.toy)"
        [found] = self.work(self.toy(), lsp("findReferences", "b.toy"), deny=[rule])
        self.assertIn("trees/v/b.toy", found)
        self.assertNotIn(b"hunter2", self.stored_bytes())

    def test_bad_input_is_explained_and_starts_nothing_needlessly(self):
        results = self.work(self.toy(), lsp("hover", "a.txt"), lsp("hover", "none.toy"))
        self.assertIn("No language server", results[0])
        self.assertIn("none.toy", results[1])
        self.assertEqual(self.starts(), [])

    def test_a_subagent_shares_the_server_which_has_no_key_and_ends_with_the_session(self):
        self.environment["ANTHROPIC_API_KEY"] = "sk-made-up-0123456789abcdef"
        self.write("a.toy", "total")
        script = self.write(self.scratch / "sub.json", [lsp("hover", "a.toy"), {"text": "seen"}])
        agent = f"---\nname: sub\ndescription: Looks.\nmodel: script/{script}\n---\nLook.\n"
        self.write(self.home / ".claude/agents/sub.md", agent)
        delegate = call("Agent", description="Look", prompt="Look", subagent_type="sub")
        self.assertEqual(self.work(self.toy(), delegate, lsp("hover", "a.toy"))[-1], "«one of 1»")
        self.assertEqual(len(self.json("calls", "--tool", "LSP")), 2)
        [process] = self.starts()
        status = Path(f"/proc/{process}/cmdline")
        until(lambda: not status.exists() or not status.read_bytes())

    def test_it_runs_in_the_sandbox(self):
        probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
        if not shutil.which("bwrap") or subprocess.run(probe, capture_output=True).returncode:
            self.skipTest("this needs bubblewrap and user namespaces")
        replies = [put("a.toy", "BAD_one"), lsp("hover", "a.toy")]
        server = self.toy(command="python3")
        results = self.work(server, *replies, flags=["--environment", "sandbox"])
        self.assertEqual(results[1], "«one of 1»")
        self.assertEqual(self.news()[0], ["a.toy:1:1: error: «BAD_one»"])
        self.assertLess(int(self.starts()[0]), 100)  # It has process ids of its own.


class Diagnostics(WithServer):
    def test_only_new_ones_are_told_whether_they_are_pushed_or_pulled(self):
        replies = [
            put("a.toy", "😀 BAD_one\n"),
            edit("a.toy", "😀", "BAD_two\n😀"),
            edit("a.toy", "BAD_one", "fine"),
            edit("a.toy", "fine", "BAD_one"),
            bash("rm a.toy"),
        ]
        for manner in ("", "pull"):
            self.work(self.toy(manner), *replies, session=f"s{manner}")
            one, two = "a.toy:%d:3: error: «BAD_one»", "a.toy:1:1: error: «BAD_two»"
            self.assertEqual(self.news(f"s{manner}"), [[one % 1], [two], [], [one % 2], []])

    def test_they_are_bounded(self):
        self.work(self.toy(), put("a.toy", "".join(f"BAD_{n}{'x' * 999}\n" for n in range(500))))
        [lines] = self.news()
        self.assertEqual(lines[10:], ["(and 490 more)"])
        self.assertLess(len("".join(lines)), 5000)

    def test_late_ones_come_with_a_later_step(self):
        server = self.toy("late", diagnosticsTimeout=1)
        self.work(server, put("a.toy", "BAD_one"), lsp("hover", "a.toy"))
        self.assertEqual(self.news(), [[], ["a.toy:1:1: error: «BAD_one»"]])


class Failures(WithServer):
    def test_each_is_named_and_the_run_goes_on(self):
        self.write("a.toy", "total")
        for name, server, words in (
            ("missing", self.toy(command="no-such-server"), "no-such-server"),
            ("crash", self.toy("crash"), "out of cheese"),
            ("hang", self.toy("hang", requestTimeout=50), "did not answer textDocument/hover"),
            ("mute", self.toy("mute", startupTimeout=50), "did not start within 50 ms"),
        ):
            [result] = self.work(server, lsp("hover", "a.toy"), session=name)
            self.assertIn("the language server it ", result)
            self.assertIn(words, result)

    def test_restarts_are_bounded(self):
        self.write("a.toy", "total")
        results = self.work(self.toy("crash", maxRestarts=1), *[lsp("hover", "a.toy")] * 3)
        self.assertIn("not started again", results[2])
        self.assertEqual(len(self.starts()), 2)

    def test_an_edit_succeeds_without_its_server_and_the_user_is_told_once(self):
        self.work(self.toy(command="no-such-server"), put("a.toy", "1"), put("b.toy", "2"))
        self.assertTrue(self.exists("b.toy"))
        self.assertEqual(self.ran.stderr.count("no diagnostics"), 1, self.ran.stderr)


class Configuration(WithServer):
    def test_check_lists_servers_and_names_what_is_lacking(self):
        entry = {"command": "no-such-server", "extensionToLanguage": {".x": "x"}}
        broken = {**entry, "transport": "socket"}
        self.write("kit/.lsp.json", {"x": {**entry, "shutdownTimeout": 1}, "y": broken, "z": entry})
        checked = self.json("check", "--plugin-dir", "kit")
        listed = [each["text"] for each in checked["active"] if each["kind"] in ("lsp", "off")]
        off = "the language server kit:z for .x, by kit:x"
        self.assertEqual(listed, ["kit:x: no-such-server, for .x", off])
        paths = [each["path"] for each in checked["problems"]]
        self.assertCountEqual(paths, ["x.shutdownTimeout", "x.command", "y.transport"])

    def test_a_projects_server_needs_trust(self):
        self.write(".modrail/settings.json", {"lspServers": {"it": self.toy()}})
        self.assertIn("language servers", self.play(put("a.toy", ""), status=2).stderr)

    def test_without_a_server_there_is_no_tool(self):
        self.play()
        self.assertNotIn('"LSP"', json.dumps(self.records("session.configured")))


class RealServers(WithServer):
    def clangd(self):
        if not shutil.which("clangd-19"):
            self.skipTest("clangd-19 is missing; run scripts/setup --tests")
        return {"command": "clangd-19", "extensionToLanguage": {".c": "c", ".h": "c"}}

    def pyright(self):
        if not PYRIGHT.exists():
            self.skipTest("pyright is missing; run scripts/setup --tests")
        languages = {".py": "python"}
        return {"command": str(PYRIGHT), "args": ["--stdio"], "extensionToLanguage": languages}

    def test_clangd(self):
        self.write("é h.h", "/* 😀 */ int twice(int n);\r\n")
        source = '#include "é h.h"\r\nint f(void) { /* é😀 */ return twice(nope); }\r\n'
        results = self.work(
            self.clangd(),
            put("a.c", source),
            edit("a.c", "nope", "2"),
            lsp("goToDefinition", "a.c", 2, 31),
            lsp("hover", "a.c", 2, 31),
            lsp("documentSymbol", "a.c"),
        )
        self.assertRegex(self.news()[0][0], "^a.c:2:37: error: .*nope")
        self.assertEqual(self.news()[1], [])
        self.assertEqual(results[2], "é h.h:1:13: /* 😀 */ int twice(int n);\n")
        self.assertIn("int twice(int n)", results[3])
        self.assertEqual(results[4], "a.c:2:5: function f\n")

    def test_clangd_judges_by_the_headers_as_they_are_and_leaves_no_files(self):
        self.write("h.h", "int one(void);\n")
        both = [edit("a.c", "two", "three"), edit("h.h", "two", "three")]
        self.work(
            self.clangd(),
            put("a.c", '#include "h.h"\nint f(void) { return one(); }\n'),
            bash("sed -i s/one/two/ h.h"),
            edit("a.c", "one", "two"),
            call("Read", file_path="h.h"),
            {"tool_calls": [each["tool_calls"][0] for each in both]},
            edit("a.c", "three", "four"),
        )
        self.assertEqual(self.news()[:5], [[]] * 5)
        self.assertIn("four", self.news()[5][0])
        self.assertEqual(list(self.scratch.glob("tmp/*.pch")), [])

    def test_pyright_judges_each_step_at_once_and_by_the_files_as_they_are(self):
        self.write("b.py", "ONE = 1\n")
        self.work(
            self.pyright(),
            put("a.py", "from b import ONE\n"),
            put("new.py", "print(nope)\n"),
            bash("sed -i s/ONE/TWO/ b.py; echo 'SIX = 6' >c.py"),
            put("a.py", "from b import TWO\nfrom c import SIX\n"),
            call("Read", file_path="c.py"),
            edit("c.py", "SIX", "TEN"),
        )
        news = self.news()
        self.assertEqual([len(each) for each in news], [0, 1, 0, 0, 0, 1], news)
        self.assertRegex(news[1][0], "^new.py:1:7: error: .*nope")
        self.assertRegex(news[5][0], "^a.py:2:15: error: .*SIX")

    def test_pyright(self):
        self.write("lib.py", "def twice(n: int) -> int:\r\n    return 2 * n\r\n")
        results = self.work(
            self.pyright(),
            put("a.py", 'from lib import twice\ndef f():\n    print("😀", twice("é"))\n'),
            lsp("findReferences", "a.py", 3, 16),
            lsp("incomingCalls", "lib.py", 1, 5),
            lsp("workspaceSymbol", "a.py", query="twice"),
        )
        self.assertRegex(self.news()[0][0], "^a.py:3:22: error: .*int")
        places = [line.split(": ")[0] for line in results[1].splitlines()]
        self.assertCountEqual(places, ["lib.py:1:5", "a.py:1:17", "a.py:3:16"])
        self.assertEqual(results[2:], ["a.py:2:5: function f\n", "lib.py:1:5: function twice\n"])
