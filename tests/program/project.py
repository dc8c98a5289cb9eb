"""A scratch project and home, in which tests run the built program."""

import json
import os
import pty
import select
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MODRAIL_BIN", ROOT / "build/release/bin"))
PATIENCE_SECONDS = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return value


def call(tool, **arguments):
    """A model's reply that makes one call."""
    return {"tool_calls": [{"name": tool, "input": arguments}]}


def bash(command, **more):
    return call("Bash", command=command, **more)


def assert_sound(errors):
    assert "Sanitizer" not in errors and "runtime error:" not in errors, errors


class Terminal:
    """The program on a terminal of its own."""

    def __init__(self, words, **more):
        self.near, far = pty.openpty()
        self.shown = ""
        self.seen = 0
        # The terminal must control the program, or Ctrl-C would mean nothing to it.
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *words], stdin=far, stdout=far, stderr=far, **more
        )
        os.close(far)

    def read(self):
        assert select.select([self.near], [], [], PATIENCE_SECONDS)[0], self.shown
        try:
            more = os.read(self.near, 65536)
        except OSError:
            return False
        self.shown += more.decode(errors="replace")
        return bool(more)

    def expect(self, text):
        """Waits for `text`, after what was expected before."""
        while (found := self.shown.find(text, self.seen)) < 0:
            assert self.read(), f"never saw {text!r} in: {self.shown}"
        self.seen = found + len(text)

    def type(self, text):
        os.write(self.near, text.encode())

    def finish(self):
        while self.read():
            pass
        assert_sound(self.shown)
        return self.process.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.near)


class Project(unittest.TestCase):
    scratch_parent = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(
            prefix="modrail-", dir=self.scratch_parent, ignore_cleanup_errors=True
        )
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name).resolve()
        self.folder = self.scratch / "my projéct"
        self.home = self.scratch / "home"
        for folder in (self.folder, self.home, self.scratch / "tmp"):
            folder.mkdir()
        self.log = self.home / "log.db"
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        self.environment = {
            "PATH": f"{BIN}:/usr/bin:/bin:{node}",
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch / "tmp"),
            "MODRAIL_LOG": str(self.log),
        }

    def write(self, name, content, mode=0o644):
        """Writes text, bytes or JSON at `name`, which starts at the project."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def exists(self, name):
        return (self.folder / name).exists()

    def script(self, *replies):
        """Gives the flags for a model that makes these replies, and then says "done"."""
        path = self.write(self.scratch / "model.json", [*replies, *[{"text": "done"}] * 4])
        return ["--model", f"script/{path}"]

    def modrail(self, *words, status=0, input="", **more):
        """Runs the program to its end. With `status=None` any exit status will do."""
        ran = subprocess.run(
            [BIN / "modrail", *words],
            **{"cwd": self.folder, "env": self.environment, **more},
            input=input,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=2 * PATIENCE_SECONDS,
        )
        assert_sound(ran.stderr)
        if status is not None:
            self.assertEqual(ran.returncode, status, (words, ran.stdout, ran.stderr))
        return ran

    def json(self, *words, **more):
        return json.loads(self.modrail(*words, "--json", **more).stdout)

    def play(self, *replies, flags=(), session="s", **more):
        """Runs a scripted model's replies in a session."""
        words = ["run", "go", "--session", session, *self.script(*replies), *flags]
        return self.modrail(*words, **more)

    def start(self, *words, **more):
        """Starts the program, and kills it when the test ends."""
        quiet = {name: subprocess.DEVNULL for name in ("stdin", "stdout", "stderr")}
        settings = {"cwd": self.folder, "env": self.environment, **quiet, **more}
        process = subprocess.Popen([BIN / "modrail", *words], **settings)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def on_terminal(self, *words):
        terminal = Terminal([BIN / "modrail", *words], cwd=self.folder, env=self.environment)
        self.addCleanup(terminal.close)
        return terminal

    def records(self, kind, session="s"):
        """The payloads of the session's records of one type."""
        return [each["payload"] for each in self.json("show", session) if each["type"] == kind]

    def results(self, session="s"):
        """The text of each tool's result, in order."""
        return [
            "".join(part.get("text", "") for part in each["result"]["content"])
            for each in self.records("tool.finished", session)
        ]

    def stored_bytes(self):
        return b"".join(each.read_bytes() for each in self.home.glob("log.db*") if each.is_file())

    def assert_replays(self, session="s", *flags):
        self.modrail("replay", session, *flags)
