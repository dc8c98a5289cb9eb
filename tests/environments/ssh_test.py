"""Another machine, over a real sshd on loopback."""

import shutil
import signal
import time

from conformance import Conformance
from harness import Remote, bash, call, until
from reattaching import WAITING, CrashSweep, Reattaching, release
from sshd import Sshd


class OverSsh(Remote):
    make_peer = Sshd

    def setUp(self):
        super().setUp()
        self.root = self.scratch / "far 'away' $é"
        self.root.mkdir()
        self.where = f"ssh:tester@box:{self.root}"

    def tearDown(self):
        release()
        for place in self.listed():
            self.modrail("environments", "prune", place["name"], "--force")

    def left(self):
        return self.root

    def places(self):
        return list(self.peer.home.glob(".cache/modrail/environments/*"))


class Conforms(Conformance, OverSsh):
    def test_an_unknown_or_changed_host_key_is_refused(self):
        for host in ("stranger", "impostor"):
            self.where = f"ssh:{host}:{self.root}"
            ran = self.play(bash("touch ran"), flags=self.flags(), status=2)
            self.assertIn("Host key verification failed", ran.stderr)
        self.assertEqual(list(self.root.iterdir()), [])

    def test_a_subfolders_instructions_and_a_skills_files_arrive(self):
        self.write(self.root / "src/CLAUDE.md", "«src» @more.md @../../secret")
        self.write(self.root / "src/more.md", "«more»")
        self.write(self.root / "src/a", "a")
        self.write(self.scratch / "secret", "«secret»")
        self.write(self.home / ".claude/skills/do/SKILL.md", "Do it.")
        self.write(self.home / ".claude/skills/do/more.md", "«own»")
        files = [call("Skill", skill="do", file=name) for name in ("more.md", "../../../../secret")]
        texts = self.act(call("Read", file_path="src/a"), *files)
        self.assertEqual(texts[1], "«own»")
        self.assertIn("not within", texts[2])
        told = str(self.records("batch.finished", self.session))
        self.assertRegex(told, "«src».*«more»")
        self.assertNotIn("«secret»", told)

    def test_a_missing_folder_is_named(self):
        self.where = "ssh:box:absent"
        self.assertIn("has no folder ./absent", self.play(flags=self.flags(), status=2).stderr)

    def test_the_home_the_rules_and_the_instructions_are_those_of_that_side(self):
        self.write(self.peer.home / "work/AGENTS.md", "«far»")
        self.write(self.peer.home / "work/src/kept", "kept")
        self.write(self.peer.home / "secret", "hush")
        self.where = "ssh:box:~/work"
        rules = {"permissions": {"deny": ["Read(~/secret)", "Edit(/src/**)"]}}
        texts = self.act(
            call("Read", file_path="~/secret"),
            call("Write", file_path="src/kept", content="x"),
            call("Write", file_path="docs/new", content="x"),
            settings=rules,
        )
        self.assert_all(texts, "Read(~/secret)", "Edit(/src/**)", "Created")
        self.assertIn("«far»", self.records("session.configured", self.session)[0]["system"])
        stricter = '{"permissions": {"deny": ["Edit(/docs/**)"]}}'
        found = self.modrail("backtest", "--settings", stricter, status=1).stdout
        self.assertIn("docs/new", found)

    def test_nothing_but_the_executor_is_left_there(self):
        self.sh("sleep 600 &")
        self.assertEqual((self.places(), self.listed()), ([], []))
        until(lambda: set(self.peer.processes().values()) <= {"sshd", "bwrap"})


class Reattaches(Reattaching, OverSsh):
    def drop_connection(self):
        self.peer.stop_listening()
        self.peer.drop_connections()
        time.sleep(0.5)
        self.peer.listen()

    def test_a_host_that_stays_away_makes_the_outcome_unknown_and_loses_nothing(self):
        runner = self.begin(WAITING, settings={"environmentOptions": {"reconnectSeconds": 0.5}})
        self.peer.stop_listening()
        self.addCleanup(self.peer.listen)
        self.peer.drop_connections()
        runner.wait()
        self.peer.listen()
        self.assertIn("Outcome unknown", self.answers()[0])
        self.assertEqual([each["status"] for each in self.listed()], ["abandoned"])

    def test_a_cancel_does_not_wait_for_a_host_that_is_away(self):
        runner = self.begin(WAITING, settings={"environmentOptions": {"reconnectSeconds": 3600}})
        self.peer.stop_listening()
        self.peer.drop_connections()
        runner.send_signal(signal.SIGINT)
        self.assertEqual(runner.wait(60), 130)
        self.peer.listen()

    def test_a_place_whose_folder_is_gone_can_be_pruned(self):
        self.crash(WAITING)
        shutil.rmtree(self.root)
        self.modrail("environments", "prune", "s")
        self.assertEqual(self.places(), [])

    def test_a_call_that_began_here_is_not_run_again_there(self):
        there, self.where = self.where, "local"
        self.crash(WAITING)
        self.modrail("resume", "s", "--environment", there)
        self.assertIn("Outcome unknown", self.answers()[0])
        self.assertEqual(list(self.root.iterdir()), [])


class Sweep(CrashSweep, OverSsh):
    first_kill = 2
