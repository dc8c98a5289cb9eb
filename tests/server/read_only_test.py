"""Logs in a folder that cannot be written."""

import os
import shutil
import subprocess

from harness import MODRAIL, Site, run_words

COMMANDS = [
    "sessions",
    "approvals",
    "verify",
    "show s",
    "usage",
    "diff s s",
    "export s",
    "replay s",
    "hold",
    "erase --receipts",
    "erase s --dry-run",
    "debug s --html page.html",
]


class ReadOnly(Site):
    def setUp(self):
        super().setUp()
        self.shelf = self.folder / "back?up #1 100%"
        self.shelf.mkdir()
        self.copy = self.shelf / "log.db"

    def read(self, *words, status=0):
        """Runs a command on the copy, without root's right to write where others cannot."""
        for each in self.shelf.iterdir():
            each.chmod(0o444)
        self.shelf.chmod(0o555)
        before = {each: each.read_bytes() for each in self.shelf.iterdir()}
        modest = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
        ran = subprocess.run(
            [*modest, MODRAIL, *words, "--log", self.copy],
            cwd=self.folder,
            env=self.environment(),
            text=True,
            capture_output=True,
        )
        self.assertEqual(ran.returncode, status, (words, ran.stderr))
        self.assertEqual({each: each.read_bytes() for each in self.shelf.iterdir()}, before)
        return ran.stdout + ran.stderr

    def test_each_command_that_only_reads_works_on_a_backup_and_the_others_say_why_not(self):
        self.modrail(*run_words("s"))
        self.modrail("backup", self.copy)
        for command in COMMANDS:
            self.read(*command.split())
        self.assertEqual(self.read("export", "s"), self.modrail("export", "s"))
        self.assertIn("Sessions: 1,", self.read("backtest", status=1))
        self.read("backup", "again.db")
        for words in (run_words("new"), ["resume", "s", "on"], ["fork", "s"], ["erase", "s"]):
            self.assertIn("read-only", self.read(*words, status=2))

    def test_a_log_from_0_1_is_read_without_a_migration(self):
        self.log = self.copy
        self.start_from_release()
        self.assertIn("main", self.read("sessions"))
        for words in (["verify"], ["approvals"], ["show", "main"], ["erase", "--receipts"]):
            self.read(*words)

    def test_a_copy_has_the_commits_that_its_wal_holds_with_or_without_its_shm(self):
        api = self.serve()
        api.reaches(api.submit(prompt="in the wal"))
        api.stop()
        for suffixes in (["", "-wal"], ["-shm"]):
            self.shelf.chmod(0o755)
            for suffix in suffixes:
                shutil.copyfile(self.log + suffix, f"{self.copy}{suffix}")
            self.assertIn("in the wal", self.read("sessions"))
