"""Sessions that have only their records to tell what they changed."""

import json
import os
import re
import shutil
from pathlib import Path

from history import LINES, ROOT, History, edit, named, read, write


def transcript(folder, calls):
    """Claude Code's, from a (tool, input, structured result) for each call. None is a failure."""
    turns = [("user", {"content": "Mend it"}, {})]
    for number, (tool, arguments, result) in enumerate(calls):
        use = {"type": "tool_use", "id": f"c{number}", "name": tool, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": f"c{number}", "content": "said"}
        turns.append(("assistant", {"id": f"m{number}", "model": "model", "content": [use]}, {}))
        answer["is_error"] = result is None
        turns.append(("user", {"content": [answer]}, {"toolUseResult": result or "Error"}))
    lines = [
        {"type": role, "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, **more}
        | {"sessionId": "s", "cwd": str(folder), "timestamp": f"2026-01-01T00:00:{n:02}.000Z"}
        | {"message": {"role": role, **message}}
        for n, (role, message, more) in enumerate(turns)
    ]
    return "".join(json.dumps(each) + "\n" for each in lines)


class Recorded(History):
    def assert_known_from_records(self, before, edited_by):
        """The session has edited line 7 of "code", written "new" and run two commands."""
        self.assertEqual(self.changed(), {"code": "modified", "new": "added"})
        self.assert_patch_leads_here(before)
        lines = self.json("blame", "code")
        self.assertEqual(
            [(each["line"], each["tool_use_id"], each["prompt"]) for each in lines if each["tool"]],
            [(7, edited_by, "Mend it")],
        )
        for words in (["changes", "s"], ["blame", "code"]):
            self.assertRegex(self.modrail(*words).stderr, r"\b2 (Bash calls|commands)")
        files = self.files()
        self.assertIn("no snapshot", self.modrail("rewind", "s", "--force", status=1).stderr)
        self.modrail("bisect", "s", "--", "test ! -e new", status=1)
        self.assertEqual(self.files(), files)

    def test_snapshots_switched_off(self):
        self.write("code", LINES)
        before = self.copy()
        self.agent(
            read("code"),
            named("a", edit("code", "line 7\n", "seven\n")),
            write("new", "new\n"),
            "touch unseen",
            "rm unseen",
            flags=["--snapshots", "off"],
            prompt="Mend it",
        )
        self.assertEqual((self.snapshots(), self.trees.exists()), ([], False))
        self.assert_known_from_records(before, "a")

    def test_the_setting_switches_them_off_and_a_session_remembers_the_flag(self):
        self.write(self.home / ".config/modrail/settings.json", {"snapshots": False})
        self.agent("touch a")
        self.assertEqual(self.snapshots(), [])
        (self.home / ".config/modrail/settings.json").unlink()
        self.agent("touch b", session="t", flags=["--snapshots", "off"])
        self.agent("touch c", session="t")
        self.assertEqual(self.snapshots("t"), [])

    def test_a_transcript(self):
        code, new = str(self.write("code", LINES)), str(self.folder / "new")
        before = self.copy()
        replacement = {"file_path": code, "old_string": "line 7\n", "new_string": "seven\n"}
        calls = [
            ("Edit", replacement, {"filePath": code, "originalFile": LINES}),
            ("Edit", {**replacement, "old_string": "line 9\n"}, None),
            ("Write", {"file_path": new, "content": "new\n"}, {"type": "create"}),
            *[("Bash", {"command": "make"}, {"stdout": ""})] * 2,
        ]
        self.modrail("import", self.write(self.scratch / "s.jsonl", transcript(self.folder, calls)))
        self.replace("code", "line 7\n", "seven\n")
        self.write("new", "new\n")
        self.assert_known_from_records(before, "c0")

    def test_the_log_of_the_first_release(self):
        shutil.copyfile(ROOT / "tests/release/0.1/log.db", self.log)
        for session in ("main", "imported", "interrupted", "erased"):
            self.assertEqual(self.changed(session=session), {})
        self.assertIn("no snapshot", self.modrail("rewind", "main", "--dry-run", status=1).stderr)
        self.agent(named("a", write("code", "new\n")))
        self.assertEqual([each["tool_use_id"] for each in self.json("blame", "code")], ["a"])
        self.rewind()
        self.assertEqual(self.files(), {})
        self.assertTrue(self.json("verify")["ok"])


class RealHistories(History):
    def test_each_file_that_they_edited_is_in_a_patch_that_git_reads(self):
        data = os.environ.get("MODRAIL_TEST_DATA") or self.skipTest("MODRAIL_TEST_DATA is not set")
        sessions = self.json("import", Path(data) / "transcripts")["session_ids"]
        self.assertEqual(len(sessions), 3)
        found = set()
        for session in sessions:
            report = self.json("changes", session)
            self.assertRegex(str(report["notes"]), r"\d+ (Bash calls|commands)")
            paths = [each["path"] for each in report["files"]]
            found.update(paths)
            patch = self.write(self.scratch / "patch", self.patch(session=session))
            counts = self.person(f"git apply --numstat --allow-empty {patch}").splitlines()
            self.assertEqual([line.split("\t")[2] for line in counts], paths)
        calls = "".join(each.read_text() for each in Path(data).glob("transcripts/*.jsonl"))
        inputs = re.findall(
            r'"name":"(?:Write|Edit|MultiEdit)","input":{"file_path":"(.*?)"', calls
        )
        self.assertEqual(found, {path.removeprefix("/path/to/Demo/") for path in inputs})
