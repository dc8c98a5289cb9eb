"""A scratch project whose sessions run in one kind of environment."""

import json
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "program"))

from documents import notebook, pdf  # noqa: E402
from project import BIN, Project, bash, call, until  # noqa: E402

__all__ = [
    "BIN",
    "BYPASS",
    "Placed",
    "Remote",
    "Sandboxed",
    "bash",
    "call",
    "notebook",
    "pdf",
    "until",
]

BYPASS = ["--permission-mode", "bypassPermissions"]


def require_sandbox():
    if not shutil.which("bwrap"):
        raise unittest.SkipTest("bubblewrap is not installed")
    words = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    if subprocess.run(words, capture_output=True).returncode != 0:
        raise unittest.SkipTest("user namespaces are forbidden here")


class Placed(Project):
    # The sandbox has a /tmp of its own, which would hide what these tests want it to refuse.
    scratch_parent = "/var/tmp"
    where = "local"

    def setUp(self):
        super().setUp()
        self.sessions = 0
        self.root = self.folder

    def flags(self, settings=None, mode=BYPASS):
        chosen = ["--settings", json.dumps(settings)] if settings else []
        return ["--environment", self.where, *mode, *chosen]

    def act(self, *replies, settings=None, mode=BYPASS, more=(), **rest):
        """Runs the replies in a new session. Gives what the model read of each call."""
        self.sessions += 1
        self.session = f"s{self.sessions}"
        flags = [*self.flags(settings, mode), *more]
        self.ran = self.play(*replies, flags=flags, session=self.session, **rest)
        return self.answers()

    def sh(self, *commands, **more):
        return self.act(*map(bash, commands), **more)

    def answers(self, session=None):
        texts = []
        for record in self.json("show", session or self.session):
            payload = record["payload"]
            if record["type"] == "call.denied":
                texts.append("denied: " + payload["reason"])
            elif record["type"] in ("tool.finished", "call.answered") and "result" in payload:
                texts.append("".join(each.get("text", "") for each in payload["result"]["content"]))
        return texts

    def seed(self, name, content, mode=0o644):
        """Puts a file where the tools will find it."""
        return self.write(self.root / name, content, mode)

    def left(self):
        """The folder that holds the files as the last session left them."""
        return self.root

    def assert_all(self, texts, *parts):
        self.assertEqual(len(texts), len(parts), texts)
        for text, part in zip(texts, parts, strict=True):
            self.assertIn(part, text)


class Sandboxed(Placed):
    where = "sandbox"

    def setUp(self):
        require_sandbox()
        super().setUp()

    def git(self, *words, cwd=None):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.check_output(
            ["git", *identity, *words],
            cwd=cwd or self.folder,
            env=self.environment,
            text=True,
            stderr=subprocess.STDOUT,
        )

    def make_repository(self):
        self.write(self.home / ".gitconfig", "[user]\nname = t\nemail = t@example.com\n")
        self.git("init", "-q", "-b", "main")
        self.write("tracked", "one\n")
        self.git("add", "-A")
        self.git("commit", "-qm", "first")


class Remote(Placed):
    """`peer` is made once for the class, and has the folder of its client as `bin`."""

    make_peer = None

    @classmethod
    def setUpClass(cls):
        linked = subprocess.run(["ldd", BIN / "modrail-executor"], capture_output=True)
        if linked.returncode == 0:
            raise unittest.SkipTest("this build's executor is not static")
        cls.peer = cls.enterClassContext(cls.make_peer())

    def setUp(self):
        super().setUp()
        self.environment["PATH"] = f"{self.client_folder()}:{self.environment['PATH']}"

    def client_folder(self):
        return self.peer.bin

    def listed(self):
        return self.json("environments")

    def left(self):
        (place,) = self.json("environments", "list", self.session)
        return Path(place["files"])
