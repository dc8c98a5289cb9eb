"""The debugger's routes for what the calls did to the files."""

import json
import os
import unittest
from pathlib import Path

from debug_client import Debugged
from project import bash, call

FREELY = ["--permission-mode", "bypassPermissions"]


class Files(Debugged):
    def work(self, *replies, flags=(), **more):
        self.play(*replies, flags=[*FREELY, *flags], **more)

    def deeds(self, page, session="s"):
        """Each deed, with its files by their paths."""
        listing = page.get(f"changes/{session}")
        for deed in listing["deeds"]:
            change = page.get(f"changes/{listing['top_session_id']}/{deed['index']}")
            deed["files"] = {each["path"]: each for each in change["files"]}
        return listing["deeds"]

    def test_each_call_has_its_changes_and_each_line_its_call(self):
        self.write("src/a.txt", "one\ntwo\n")
        self.work(
            call("Read", file_path="src/a.txt"),
            call("Edit", file_path="src/a.txt", old_string="two", new_string="2"),
            bash("echo three >> src/a.txt; echo new > b.txt"),
            bash("true"),
        )
        page = self.debug()
        edit, command = self.deeds(page)
        self.assertEqual((edit["tool_use_id"], edit["prompt"]), ("call_2_1", "go"))
        self.assertEqual(edit["files"]["src/a.txt"]["hunks"], "@@ -1,2 +1,2 @@\n one\n-two\n+2\n")
        self.assertEqual(command["paths"], ["b.txt", "src/a.txt"])
        self.assertEqual(command["files"]["b.txt"]["status"], "added")
        patch = self.json("changes", "s")["patch"]
        net = page.get("changes/s/all")["files"]
        self.assertEqual([each["hunks"] in patch for each in net], [True, True])

        def tree(at, path):
            return page.get("tree/s", at=at, path=path)

        self.assertEqual(tree(edit["seq"] - 1, "src/a.txt")["text"], "one\ntwo\n")
        self.assertEqual(tree(edit["seq"], "b.txt")["kind"], "absent")
        top = tree(edit["seq"], "")["members"]
        self.assertEqual(top, [{"path": "src", "kind": "folder", "is_touched": True}])
        self.assertEqual(tree(edit["seq"], "src/a.txt")["blame"], [None, 0])
        file = page.get("tree/s", path="src/a.txt")
        calls = [at if at is None else file["authors"][at]["tool_use_id"] for at in file["blame"]]
        self.assertEqual(calls, [each["tool_use_id"] for each in self.json("blame", "src/a.txt")])
        self.assertEqual(calls, [None, "call_2_1", "call_3_1"])
        self.assertIn("no record 9999", page.get("tree/s", 400, at=9999))
        self.assertIn("whole number", page.get("tree/s", 400, at="x"))
        self.assertIn("no such change", page.get("changes/s/2", 404))
        self.assertIn("no session", page.get("changes/other", 404))

    def test_odd_files_are_named_and_not_sent(self):
        self.write(".gitignore", "*.log\n")
        self.write("run.sh", "true\n")
        self.write("old.txt", "the same text\n")
        self.work(
            bash(
                r"printf 'a\0b' > binary; seq 400000 > long; echo x > out.log; chmod +x run.sh;"
                r"mv old.txt new.txt; ln -s long link; echo odd > $'caf\xe9 \\+%.txt'"
            )
        )
        page = self.debug()
        files = self.deeds(page)[0]["files"]
        omitted = {path: each["omitted"] for path, each in files.items() if "omitted" in each}
        self.assertEqual(omitted, {"binary": "binary", "long": "long", "out.log": "ignored"})
        self.assertEqual(files["run.sh"]["modes"], ["644", "755"])
        self.assertEqual(files["new.txt"]["old_path"], "old.txt")
        self.assertNotIn("old.txt", files)
        odd = next(path for path in files if path.startswith("caf"))
        self.assertEqual(page.get("tree/s", path=odd)["text"], "odd\n")
        binary = page.get("tree/s", path="binary")
        self.assertEqual(binary, {"kind": "file", "omitted": "binary", "bytes": 3})
        long = page.get("tree/s", path="long")
        self.assertEqual((long["is_cut"], len(long["text"])), (True, 512 * 1024))
        self.assertEqual(page.get("tree/s", path="link")["kind"], "link")
        self.assertEqual(page.get("tree/s", path="out.log"), {"kind": "ignored"})
        self.assertEqual(page.get("tree/s", path="../model.json"), {"kind": "absent"})

    def test_it_follows_the_log_and_tells_whose_change_it_is(self):
        self.work(bash("echo agent > a"))
        page = self.debug()
        stamp = page.get("changes/s")["stamp"]
        self.assertEqual(page.get("changes/s", stamp=stamp), {"stamp": stamp})
        self.write("mine", "private words\n")
        self.work({}, {}, call("Agent", description="d", prompt="p"), bash("echo more >> a"))
        self.modrail("rewind", "s")
        self.assertNotEqual(page.get("changes/s", stamp=stamp)["stamp"], stamp)
        authors = [(each["author"], each["paths"]) for each in self.deeds(page)]
        self.assertEqual(authors[:2], [("agent", ["a"]), ("person", ["mine"])])
        self.assertEqual(authors[-1][0], "rewind")
        answers, _ = self.written_page()
        self.assertEqual(answers["changes/s/0"]["files"][0]["omitted"], "unseen")
        self.assertNotIn("+agent", json.dumps(answers))
        self.assertNotIn("private words", json.dumps(answers))

    def test_a_subagent_shows_its_own_changes_and_its_parent_all(self):
        script = self.write(self.scratch / "sub.json", [bash("echo sub > b"), {"text": "done"}])
        head = f"name: helper\ndescription: d\nmodel: script/{script}"
        self.write(".claude/agents/helper.md", f"---\n{head}\n---\nHelp.")
        self.work(
            bash("echo top > a"),
            call("Agent", description="d", prompt="p", subagent_type="helper"),
            flags=["--trust"],
        )
        page = self.debug()
        top, sub = self.deeds(page)
        self.assertEqual((top["session_id"], sub["paths"]), ("s", ["b"]))
        self.assertEqual(self.deeds(page, sub["session_id"]), [sub])
        self.assertEqual(page.get(f"tree/{sub['session_id']}", path="a")["text"], "top\n")

    def test_without_snapshots_the_recorded_edits_count(self):
        self.work(
            call("Write", file_path="src/a.txt", content="one\n"),
            bash("echo unseen > b"),
            flags=["--snapshots", "off"],
        )
        page = self.debug()
        listing = page.get("changes/s")
        self.assertEqual((listing["has_snapshots"], listing["unseen_commands"]), (False, 1))
        self.assertEqual([each["paths"] for each in listing["deeds"]], [["src/a.txt"]])
        self.assertEqual([each["path"] for each in page.get("tree/s")["members"]], ["src"])
        self.assertEqual(page.get("tree/s", path="src/a.txt")["blame"], [0])

    def test_erased_text_goes_also_if_no_record_had_it(self):
        self.work(bash("echo hunter$((40 + 2))x > a"), bash("echo swordfish > b"))
        page = self.debug()
        for text, path in [("hunter42x", "a"), ("swordfish", "b")]:

            def shown(path=path):
                return json.dumps(
                    [self.deeds(page), page.get("changes/s/all"), page.get("tree/s", path=path)]
                )

            self.assertIn(text, shown())
            stamp = page.get("changes/s")["stamp"]
            self.modrail("erase", "--text", text)
            self.assertNotEqual(page.get("changes/s")["stamp"], stamp)
            self.assertNotIn(text, shown())
            self.assertEqual(page.get("tree/s", path=path)["omitted"], "erased")

    def test_a_written_page_holds_changes_up_to_its_bound(self):
        writes = [call("Write", file_path=f"a{n}", content="a" * 250_000) for n in range(28)]
        self.work(*writes)
        answers, said = self.written_page()
        self.assertIn("only the first 8 MiB", said)
        self.assertEqual(len(answers["changes/s"]["deeds"]), 28)
        self.assertEqual([f"changes/s/{index}" in answers for index in (0, 27)], [True, False])

    @unittest.skipUnless("MODRAIL_TEST_DATA" in os.environ, "MODRAIL_TEST_DATA is not set")
    def test_real_histories_agree_with_the_command(self):
        for folder in ("transcripts", "histories"):
            self.modrail("import", Path(os.environ["MODRAIL_TEST_DATA"]) / folder)
        page = self.debug()
        changed = 0
        for session in self.json("sessions"):
            name = session["session_id"]
            if not self.deeds(page, name):
                continue
            changed += 1
            paths = [each["path"] for each in page.get(f"changes/{name}/all")["files"]]
            self.assertEqual(paths, [each["path"] for each in self.json("changes", name)["files"]])
            self.assertEqual(page.get(f"tree/{name}")["kind"], "folder")
        self.assertGreater(changed, 0)
