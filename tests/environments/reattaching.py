"""What holds where a command outlives the runner. A test class mixes this into a remote harness."""

import subprocess

from conformance import sleeper, sleeping
from harness import bash, call, until

# It counts its runs, and ends when the test kills its `sleep`.
WAITING = bash(f"echo ran >>runs; echo before; {sleeper(984)}; echo after; exit 7")


def release():
    for process in sleeping(984):
        subprocess.run(["kill", str(process)])


class Reattaching:
    def begin(self, *replies, session="s", settings=None):
        """Gives the runner, in the middle of the command that waits."""
        self.session = session
        self.addCleanup(release)
        words = ["run", "go", "--session", session, *self.script(*replies)]
        runner = self.start(*words, *self.flags(settings))
        until(lambda: sleeping(984) or runner.poll() is not None)
        self.assertIsNone(runner.poll())
        return runner

    def crash(self, *replies, **more):
        runner = self.begin(*replies, **more)
        runner.kill()
        runner.wait()

    def assert_ran_once(self):
        self.assertRegex(self.answers()[0], "(?s)^Exit code 7\nbefore\n.*after\n$")
        self.assertEqual((self.left() / "runs").read_text(), "ran\n")
        self.assert_replays(self.session)
        self.modrail("verify", self.session)

    def test_resume_waits_for_a_command_that_still_runs(self):
        self.crash(WAITING)
        resumed = self.start("resume", "s")
        until(lambda: len(self.records("tool.started")) == 2)
        self.assertTrue(sleeping(984))
        release()
        self.assertEqual(resumed.wait(), 0)
        self.assert_ran_once()

    def test_resume_records_a_command_that_has_ended_meanwhile(self):
        self.crash(WAITING)
        release()
        self.modrail("resume", "s")
        self.assert_ran_once()

    def test_a_fork_does_not_run_it_again(self):
        self.crash(WAITING)
        self.modrail("fork", "s", "--session", "f")
        self.modrail("resume", "f")
        self.assertIn("Outcome unknown", self.answers("f")[0])
        self.assertEqual(len(sleeping(984)), 1)

    def test_a_dropped_connection_is_made_again(self):
        runner = self.begin(WAITING, call("Write", file_path="later", content="x"))
        self.drop_connection()
        release()
        self.assertEqual(runner.wait(), 0)
        self.assert_ran_once()
        self.assertTrue((self.left() / "later").exists())

    def drop_connection(self):
        (place,) = self.listed()
        subprocess.run(["pkill", "-KILL", "-f", f"exec -i {place['name']} "], check=True)

    def test_prune_waits_for_a_command_and_then_removes_all_but_the_work(self):
        self.crash(WAITING)
        (kept,) = self.json("environments", "prune")
        self.assertEqual(kept["status"], "abandoned")
        self.assertIn("still running", kept["error"])
        release()
        until(lambda: not any("error" in each for each in self.json("environments", "prune")))
        self.assertEqual(self.places(), [])
        self.assertEqual((self.left() / "runs").read_text(), "ran\n")
        self.modrail("resume", "s")
        self.assertIn("Outcome unknown", self.answers()[0])
        self.assertEqual((self.left() / "runs").read_text(), "ran\n")

    def test_a_cancel_after_the_crash_ends_the_command_and_keeps_the_work(self):
        self.crash(WAITING)
        self.modrail("cancel", "s")
        until(lambda: not sleeping(984))
        self.assertEqual(self.places(), [])
        self.assertEqual((self.left() / "runs").read_text(), "ran\n")

    def test_prune_leaves_one_that_is_in_use(self):
        runner = self.begin(WAITING)
        (kept,) = self.json("environments", "prune", "s", "--force")
        self.assertEqual(kept["status"], "in_use")
        release()
        self.assertEqual(runner.wait(), 0)
        self.assert_ran_once()


class CrashSweep:
    """Kills the runner after every other record of a run, and resumes it.

    All kinds have the same executor, so they share the records between them.
    """

    first_kill = 1

    def test_each_call_has_its_real_result_and_has_run_once(self):
        for kill_after in range(self.first_kill, 100, 2):
            self.session = f"s{kill_after}"
            if not self.run_until_killed(kill_after):
                break
            with self.subTest(kill_after):
                self.modrail("resume", self.session)
                self.check_sweep()
        self.assertGreater(kill_after, 10)

    def run_until_killed(self, kill_after):
        """Counts records from the prompt on. Says whether the run had that many."""
        runs = f"runs-{self.session}"
        script = self.script(
            bash(f"echo ran >>{runs}; sleep 0.2; echo printed; exit 7"),
            call("Edit", file_path=runs, old_string="ran", new_string="ran edited"),
        )
        words = ["run", "go", "--session", self.session, *script, *self.flags()]
        runner = self.start(*words, "--output-format", "stream-json", stdout=subprocess.PIPE)
        with runner.stdout as lines:
            next(line for line in lines if b'"prompt.accepted"' in line)
            seen = [next(lines, b"") for _ in range(kill_after)]
            if b'"session.closed"' in b"".join(seen):
                runner.wait()
                return False
            runner.kill()
        runner.wait()
        return True

    def check_sweep(self):
        self.assert_all(self.answers(), "Exit code 7\nprinted\n", "Edited")
        self.assertEqual(self.places(), [])
        self.assertEqual((self.left() / f"runs-{self.session}").read_text(), "ran edited\n")
        self.assertIn("@@ -0,0 +1 @@\n+ran edited\n", self.modrail("changes", self.session).stdout)
        self.assert_replays(self.session)
