"""Erasure, backups, exports and damage, and what the store may hold."""

import json
import random
import zlib

from history import History, bash, bytes_in, command_hook, edit, named, read, write

KEY = "sk-ant-api03-0123456789abcdefghijKLMNOP"
PASSWORD = "hunter2-Zq81xkfp04Lw"


class Erasure(History):
    def work(self, session):
        """A session whose snapshots alone hold the words "only of SESSION"."""
        self.write("draft", f"only of {session}\n")
        self.agent(named("a", bash("echo x >>draft")), "rm draft", session=session)

    def holders(self):
        stored = self.stored()
        return [each for each in "stu" if f"only of {each}".encode() in stored]

    def test_erase_removes_what_no_other_session_needs(self):
        self.write("common", "of both\n")
        self.work("s")
        self.work("t")
        self.modrail("erase", "s", "--dry-run")
        self.assertEqual(self.holders(), ["s", "t"])
        self.modrail("erase", "s")
        self.assertEqual(self.holders(), ["t"])
        self.modrail("verify")
        self.rewind(session="t")
        self.assertEqual(self.text("draft"), "only of t\n")
        self.modrail("erase", "t")
        self.assertEqual(self.stored(), b"")

    def test_a_fork_keeps_its_trees_and_no_later_ones(self):
        self.work("s")
        self.modrail("fork", "s", "--session", "fork")
        self.write("later", "after the fork\n")
        self.agent("rm later")
        self.modrail("erase", "s")
        self.assertNotIn(b"after the fork", self.stored())
        self.modrail("verify")
        self.rewind(session="fork")
        self.assertEqual(self.text("draft"), "only of s\n")
        self.modrail("erase", "fork")
        self.assertEqual(self.holders(), [])

    def test_a_subagents_snapshots_go_with_its_parent(self):
        self.write("draft", "only of s\n")
        self.agent(self.subagent(bash("rm draft")))
        self.assertEqual(self.holders(), ["s"])
        self.modrail("erase", "s")
        self.assertEqual(self.holders(), [])

    def test_prune_passes_over_a_session_on_hold(self):
        self.work("s")
        self.work("t")
        self.modrail("hold", "t")
        for words in (["t"], ["t", "--text", "only of t"], ["--text", "only of t"]):
            self.modrail("erase", *words, status=None)
            self.assertEqual(self.holders(), ["s", "t"], words)
        self.modrail("prune", "--older-than", "2999-01-01", "--dry-run")
        self.assertEqual(self.holders(), ["s", "t"])
        self.modrail("prune", "--older-than", "2999-01-01")
        self.assertEqual(self.holders(), ["t"])
        self.modrail("verify")

    def test_an_erasure_spares_a_session_that_is_at_work(self):
        self.write("common", "of both\n")
        self.work("t")
        run, pause = self.agent_paused(command="rm common")
        self.modrail("erase", "t")
        pause.release()
        self.assertEqual(run.wait(), 0)
        self.rewind()
        self.assertEqual(self.text("common"), "of both\n")

    def assert_erases_password(self, *words):
        self.assertIn(PASSWORD.encode(), self.stored())
        self.modrail("erase", *words)
        self.assertNotIn(PASSWORD.encode(), self.stored() + self.stored_bytes() + self.patch())
        self.modrail("verify")
        self.assertIn("harmless", self.changed())
        self.rewind()
        self.assertFalse(self.exists("harmless"))

    def test_a_text_that_is_in_a_file_and_in_no_record(self):
        self.write("leak", f"password={PASSWORD}\n")
        self.agent("rm leak", "echo x >harmless")
        self.assert_erases_password("--text", PASSWORD)
        self.assertFalse(self.exists("leak"))

    def test_a_text_in_one_session_and_in_versions_that_have_been_packed(self):
        filler = random.Random(1).randbytes(40_000).hex("\n", 30)
        self.write("leak", f"{PASSWORD}\n{filler}\n")
        self.agent(*["echo more >>leak"] * 25, "rm leak", "echo x >harmless")
        self.assert_erases_password("s", "--text", PASSWORD)

    def test_the_text_of_one_record(self):
        self.agent(
            named("a", write("leak", f"password={PASSWORD}\n")), "rm leak", "echo x >harmless"
        )
        self.assert_erases_password("s", "--seq", str(self.seq_of("a", "tool.finished")))


class Copies(History):
    def setUp(self):
        super().setUp()
        self.write("bystander", "never read\n")
        self.write("doomed", b"\0doomed")
        self.before = self.copy()
        self.agent("rm doomed", self.subagent(bash("echo made >made")))

    def move_to_another_log(self, *flags):
        exported = self.write(self.scratch / "s.jsonl", self.modrail("export", "s", *flags).stdout)
        self.environment["MODRAIL_LOG"] = str(self.scratch / "other.db")
        self.trees = self.scratch / "other.db.trees"
        self.modrail("import", exported)
        self.modrail("verify")

    def test_a_backup_stands_alone(self):
        self.modrail("backup", self.scratch / "copy.db")
        self.modrail("erase", "s")
        self.environment["MODRAIL_LOG"] = str(self.scratch / "copy.db")
        self.assertEqual((self.scratch / "copy.db.trees").stat().st_mode & 0o777, 0o700)
        self.modrail("verify")
        self.assert_patch_leads_here(self.before)
        self.rewind()
        self.assertEqual(self.text("doomed"), "\0doomed")

    def test_the_snapshots_can_be_moved_with_the_log(self):
        self.person("mkdir moved; mv home/log.db* moved", self.scratch)
        self.environment["MODRAIL_LOG"] = str(self.scratch / "moved/log.db")
        self.assert_patch_leads_here(self.before)

    def test_an_export_carries_all_the_files(self):
        self.move_to_another_log()
        self.assert_patch_leads_here(self.before)
        self.modrail("fork", "s", "--workspace", self.scratch / "fork")
        self.assertEqual((self.scratch / "fork/bystander").read_text(), "never read\n")

    def test_an_export_carries_nothing_of_another_session(self):
        self.write("other", "of another\n")
        self.agent("rm other", session="t")
        self.move_to_another_log()
        self.assertIn(b"never read", self.stored())
        self.assertNotIn(b"of another", self.stored())

    def test_an_export_without_files(self):
        self.move_to_another_log("--no-files")
        self.assertEqual(self.stored(), b"")
        self.assertTrue(self.json("changes", "s")["notes"])
        self.assert_refused()


class Damage(History):
    def setUp(self):
        super().setUp()
        self.write("notes", "mine\n")
        blob = self.person("git hash-object notes").strip()
        self.agent("echo theirs >notes; touch made")
        self.assertTrue(self.json("verify")["ok"])
        self.object = self.store() / "objects" / blob[:2] / blob[2:]
        self.object.unlink()

    def assert_noticed(self):
        self.assertRegex(self.modrail("verify", status=1).stdout, r"(?s)session s\b.*notes")
        self.assertFalse(self.json("verify", "s", status=1)["ok"])
        self.assert_refused()

    def test_a_missing_object(self):
        self.assert_noticed()

    def test_an_object_that_a_loss_of_power_has_emptied_and_a_later_snapshot_mends(self):
        self.object.write_bytes(b"")
        self.assert_noticed()
        self.write("again", "mine\n")
        self.agent("rm again", session="t")
        self.rewind(session="t")
        self.assertEqual(self.text("again"), "mine\n")

    def test_an_object_with_other_content(self):
        self.object.write_bytes(zlib.compress(b"blob 5\0evil\n"))
        self.assert_noticed()

    def test_an_object_that_is_cut_short(self):
        self.object.write_bytes(zlib.compress(b"blob 5\0mine\n")[:-8])
        self.assert_noticed()


class Store(History):
    def test_it_is_private_and_git_accepts_it(self):
        self.write(".gitignore", "*.log\n")
        for name in ("a/file", "a.b", "a-b", "a0", "run.log"):
            self.write(name, name, 0o600)
        self.agent("mkdir empty; ln -s a link; chmod +x a0", umask=0)
        self.assertEqual(self.trees.stat().st_mode & 0o777, 0o700)
        report = self.person(f"git --git-dir {self.store()} fsck --full --no-dangling 2>&1")
        self.assertNotRegex(report, "error|warning|missing|broken")

    def test_a_providers_key_in_a_file_never_gets_there(self):
        self.environment["ANTHROPIC_API_KEY"] = KEY
        self.write("settings.env", f"KEY={KEY}\n")
        self.write("grows", "harmless\n")
        self.agent("cp settings.env twin; cat settings.env >>grows; touch made")
        self.assertEqual(
            self.left_out(), dict.fromkeys(("settings.env", "twin", "grows"), "secret")
        )
        self.rewind("--force")
        self.assertEqual(sorted(self.files()), ["grows", "settings.env", "twin"])
        self.assertIn(b"harmless", self.stored())
        self.assertNotIn(KEY.encode(), self.stored() + self.stored_bytes())

    def test_a_rewind_in_a_shell_without_the_key_does_not_store_it_either(self):
        self.write("settings.env", f"KEY={KEY}\n")
        self.agent("touch made", env=self.environment | {"ANTHROPIC_API_KEY": KEY})
        self.rewind()
        self.assertEqual(list(self.files()), ["settings.env"])
        self.assertNotIn(KEY.encode(), self.stored())

    def test_a_key_is_left_out_though_another_session_has_stored_its_file(self):
        key = "sk-ant-api03-0123456789abcdefghijKLMNOP"
        self.write("settings", f"key = {key}\n")
        self.agent("touch first", session="unaware")
        self.environment["ANTHROPIC_API_KEY"] = key
        self.agent("touch second")
        self.assertEqual(self.left_out(), {"settings": "secret"})

    def test_the_users_own_ignore_file_holds_in_a_repository(self):
        self.write(self.home / ".config/git/ignore", "*.secret\n")
        self.commit_all()
        self.write("a.secret", "private words\n")
        self.agent("touch made")
        self.assertEqual(self.left_out(), {"a.secret": "ignored"})
        self.assertNotIn(b"private words", self.stored())


class Size(History):
    def test_many_edits_of_a_large_file_take_little_space_and_a_hook_gets_the_original(self):
        chance = random.Random(1)
        original = "".join(f"<{n:05}> {chance.randbytes(23).hex()}\n" for n in range(10_000))
        self.assertEqual(len(original), 550_000)
        self.write("large", original)
        before = self.copy()
        seen = self.scratch / "seen.json"
        hook = command_hook("PostToolUse", "Edit", f"cat >{seen}")
        edits = [edit("large", f"<{n * 50:05}>", f"[{n * 50:05}]") for n in range(200)]
        self.agent(read("large"), *edits, flags=hook, may_fail=True)
        self.assertEqual(self.text("large").count("["), 200)
        self.assertLessEqual(bytes_in(*self.home.glob("log.db*")), 5_000_000)
        given = json.loads(seen.read_text())["tool_response"]["originalFile"]
        self.assertTrue(given == self.text("large").replace("[09950]", "<09950>"))
        self.person(f"git --git-dir {self.store()} fsck --full")
        self.assert_patch_leads_here(before)
        self.assert_replays()
        self.rewind()
        self.assertTrue(self.text("large") == original)
