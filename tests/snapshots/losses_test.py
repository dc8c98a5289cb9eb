"""The ways in which other agents' checkpoints have lost people's work, or filled their disks."""

import random
import shutil

from history import History, bash, by_path, bytes_in, files_in, named, read, write

WARNING = "No snapshot was taken"


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


class Coverage(History):
    def assert_undone(self, *replies):
        before = self.files()
        self.agent(*replies)
        self.assertNotEqual(self.files(), before)
        self.rewind()
        self.assertEqual(self.files(), before)

    def test_what_a_command_deleted_in_a_plain_folder_comes_back(self):
        self.write("work/notes", "two days of work\n")
        self.assert_undone("rm -r work")

    def test_what_a_subagent_overwrote_comes_back(self):
        self.write("notes", "mine\n")
        self.assert_undone(self.subagent(read("notes"), write("notes", "theirs\n")))

    def test_an_edit_from_outside_is_not_overwritten(self):
        self.agent(write("notes", "theirs\n"))
        self.write("notes", "mine\n")
        self.assertEqual(self.assert_refused(), ["notes"])

    def test_a_write_through_a_symbolic_link_is_undone_at_its_target(self):
        self.write("target", "mine\n")
        self.person("ln -s target link")
        self.assert_undone(read("link"), write("link", "theirs\n"))

    def test_a_change_through_a_hard_link_is_undone_under_both_names(self):
        self.person("echo mine >one; ln one two")
        self.assert_undone("echo theirs >>one")

    def test_an_untracked_file_of_several_megabytes_comes_back(self):
        self.commit_all()
        self.write("data", noise(3 << 20))
        self.assert_undone("rm data")

    def test_the_earliest_of_more_than_a_hundred_snapshots_stays(self):
        self.write("notes", "mine\n")
        self.assert_undone("rm notes", *[write("count", f"{each}\n") for each in range(105)])

    def test_old_snapshots_stay_while_their_session_does(self):
        self.write("notes", "mine\n")
        self.agent("rm notes")
        self.person("find . -exec touch -d '400 days ago' {} +", self.trees)
        self.agent("touch other", session="t")
        self.modrail("erase", "t")
        self.modrail("prune", "--older-than", "30d")
        self.rewind()
        self.assertEqual(self.text("notes"), "mine\n")


class Space(History):
    def test_calls_and_sessions_share_what_has_not_changed(self):
        self.write("data", noise(2_000_000))
        for session in ("s", "t", "u"):
            self.agent(
                *[f"touch data; echo {each} >{session}" for each in range(3)], session=session
            )
        self.assertTrue(2_000_000 < bytes_in(self.trees) < 2_500_000, bytes_in(self.trees))

    def test_killed_runs_leave_no_abandoned_files_behind(self):
        for number in range(40):
            self.write(f"data/{number}", noise(100_000, number))
        for session in ("a", "b", "c"):
            known = len(list(self.trees.glob("*/objects/*/*")))
            run = self.start(*self.words_of_run([bash("touch made")], session))
            while run.poll() is None and len(list(self.trees.glob("*/objects/*/*"))) <= known:
                continue
            run.kill()
            run.wait()
        self.agent("touch other")
        self.assertTrue(4_000_000 < bytes_in(self.trees) < 5_000_000, bytes_in(self.trees))
        self.modrail("verify")
        for session in ("a", "b", "c", "s"):
            self.modrail("erase", session)
        self.assertLess(bytes_in(self.trees), 10_000)

    def test_an_ignored_folder_takes_no_space(self):
        self.write(".gitignore", "build/\n")
        self.write("build/large", noise(2_000_000))
        self.agent("cp build/large build/twin; touch made")
        self.assertEqual(self.changed(), {"made": "added"})
        self.assertLess(bytes_in(self.trees), 100_000)

    def test_a_home_folder_and_what_is_above_it_are_not_captured_and_that_is_said_once(self):
        self.write(self.home / "diary", "private words\n")
        for session, folder in (("s", self.home), ("t", self.scratch)):
            runs = [self.agent("touch a", "touch b", session=session, cwd=folder) for _ in range(2)]
            self.assertEqual([each.stderr.count(WARNING) for each in runs], [1, 0])
            self.assertIn("home folder", runs[0].stderr)
            self.modrail("rewind", session, status=1)
            self.assertTrue((folder / "a").exists())
        self.assertNotIn(b"private words", self.stored())

    def test_a_project_of_too_many_bytes_is_not_captured(self):
        self.person("for each in $(seq 170); do truncate -s 50M sparse$each; done")
        ran = self.agent("touch a", "touch b")
        self.assertEqual(ran.stderr.count(WARNING), 1)
        self.assertLess(bytes_in(self.trees), 100_000)


class FailedSnapshots(History):
    def test_a_nested_repository_without_commits_makes_no_snapshot_stale(self):
        self.write("notes", "old\n")
        self.commit_all()
        self.agent("touch first")
        self.person("git init -q nested; echo draft >nested/draft; echo two days of work >notes")
        before = self.files()
        self.agent("echo theirs | tee notes nested/draft")
        self.rewind()
        self.assertEqual(self.files(), before)

    def test_nothing_is_deleted_once_the_store_is_gone(self):
        self.write("notes", "mine\n")
        self.agent("echo more >>notes; touch made")
        shutil.rmtree(self.trees)
        self.assert_refused()
        self.rewind("--force")
        self.assertIn("mine\n", self.text("notes"))
        self.assertNotEqual(self.modrail("changes", "s", status=None).stderr, "")

    def test_after_the_store_is_deleted_in_a_run_later_snapshots_are_whole(self):
        self.write("notes", "mine\n")
        later = [named("later", bash("rm notes"))]
        run, pause = self.agent_paused(bash("touch early"), command="touch made", later=later)
        shutil.rmtree(self.trees)
        pause.release()
        self.assertEqual(run.wait(), 0)
        self.assert_refused()
        self.rewind("--before", "later")
        self.assertEqual(sorted(self.files()), ["early", "made", "notes"])
        self.assertEqual(self.text("notes"), "mine\n")

    def test_a_store_that_cannot_be_written_gives_missing_snapshots_and_the_calls_go_on(self):
        self.write("notes", "mine\n")
        later = [named("unseen", bash("echo theirs >notes"))]
        run, pause = self.agent_paused(command="true", then="echo x >made", later=later)
        # A file in its place stops root too, which a mode would not.
        aside = self.trees.rename(self.scratch / "aside")
        self.trees.write_text("")
        pause.release()
        self.assertEqual(run.wait(), 0)
        self.trees.unlink()
        aside.rename(self.trees)
        self.assertEqual(self.text("notes"), "theirs\n")
        unseen = [each for each in self.snapshots() if each["call"] == "unseen"]
        self.assertEqual({("missing" in each, "tree" in each) for each in unseen}, {(True, False)})
        self.assertIn("is missing", str(self.json("changes", "s")["notes"]))
        self.assert_refused()
        self.assert_replays()


class Ignoring(History):
    def test_a_file_that_has_become_ignored_is_not_deleted(self):
        self.write("notes", "mine\n")
        self.agent("echo more >>notes; echo x >made")
        self.write(".gitignore", "notes\nmade\n")
        before = self.files()
        self.assertEqual(
            sorted(by_path(self.rewind("--force")["left"], "reason")), ["made", "notes"]
        )
        self.assertEqual(self.files(), before)

    def test_a_file_that_the_agent_stopped_ignoring_is_not_taken_for_its_work(self):
        self.write(".gitignore", "local.env\ndata/\n")
        self.write("local.env", "mine\n")
        self.write("data/deep/only-copy", "mine too\n")
        before = self.files()
        self.agent("rm .gitignore")
        self.assertEqual(self.changed(), {".gitignore": "deleted"})
        self.rewind("--force")
        self.assertEqual(self.files(), before)

    def test_undoing_an_ignore_rule_deletes_nothing_that_it_hid(self):
        self.commit_all()
        self.agent("echo data/ >.gitignore")
        self.write("data/only-copy", "mine\n")
        for _ in range(2):
            self.rewind("--to", 0, "--force")
            self.assertEqual(sorted(self.files()), ["data", "data/only-copy"])


class Repositories(History):
    def setUp(self):
        super().setUp()
        self.write("part/file", "one\n")
        self.write("other/file", "one\n")
        self.commit_all()

    def test_work_elsewhere_in_a_large_repository_stays(self):
        self.agent("echo two >file", cwd=self.folder / "part")
        self.person("echo mine >other/file; echo mine >other/new")
        self.rewind(cwd=self.folder / "part")
        self.assertEqual(self.person("git status --short"), " M other/file\n?? other/new\n")

    def test_a_nested_repository_is_whole_during_a_call_and_after_a_crash(self):
        self.commit_all(self.folder / "part")
        before = files_in(self.folder / "part", passing_over=())
        run, _ = self.agent_paused(bash("touch early"), command="touch made")
        self.assertEqual(files_in(self.folder / "part", passing_over=()), before)
        run.kill()
        run.wait()
        self.assertEqual(files_in(self.folder / "part", passing_over=()), before)

    def test_the_history_of_a_repository_that_the_agent_made_is_not_deleted(self):
        self.agent("git init -q new; echo x >new/file")
        self.commit_all(self.folder / "new")
        self.rewind("--force")
        self.assertFalse(self.exists("new/file"))
        self.assertEqual(self.person("git -C new log --format=%s"), "all\n")

    def test_later_commits_stay_on_the_branch(self):
        self.agent("echo two >part/file")
        self.person("echo mine >other/file; git commit -qam later")
        self.rewind()
        self.assertEqual(self.person("git log --format=%s"), "later\nall\n")
        self.assertEqual((self.text("part/file"), self.text("other/file")), ("one\n", "mine\n"))

    def test_the_staging_area_stays(self):
        self.person("echo staged >part/file; git add part/file; echo unstaged >part/file")
        self.agent("echo theirs >part/file")
        self.rewind()
        self.assertEqual(self.person("git show :part/file; cat part/file"), "staged\nunstaged\n")

    def test_no_command_puts_an_object_or_a_reference_into_the_repository(self):
        before = files_in(self.folder / ".git")
        self.agent("echo two >part/file", write("new", "new\n"))
        self.modrail("blame", "new")
        self.modrail("bisect", "s", "--", "test ! -e new")
        self.modrail("fork", "s", "--workspace", self.scratch / "fork")
        self.rewind()
        self.modrail("erase", "s")
        self.assertEqual(files_in(self.folder / ".git"), before)
