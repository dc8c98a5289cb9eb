"""The program in a terminal emulator, which shows what a person would see."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

from project import BIN, PATIENCE_SECONDS, Project, assert_sound

# scripts/setup installs it for the system's Python, which need not be the one on PATH.
sys.path.append("/usr/lib/python3/dist-packages")
import pyte

UP, DOWN, RIGHT, LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
HOME, END, DELETE = "\x1b[H", "\x1b[F", "\x1b[3~"
CTRL_C, CTRL_D, CTRL_R, CTRL_Z = "\x03", "\x04", "\x12", "\x1a"
PASTE_MODE = 2004 << 5  # As pyte numbers the private modes.


def pasted(text):
    return "\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~"


class Window:
    def __init__(self, words, rows=60, columns=100, **more):
        self.near, self.far = pty.openpty()
        self.settings = termios.tcgetattr(self.far)
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.received = b""
        self.resize(rows, columns)
        os.set_blocking(self.near, False)
        streams = {name: self.far for name in ("stdin", "stdout", "stderr")}
        # A shell's background job, as these tests may be, ignores SIGQUIT.
        start = ["setsid", "--ctty", "env", "--default-signal"]
        self.process = subprocess.Popen([*start, *words], **streams, **more)

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.near, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, seconds=0.01):
        while select.select([self.near], [], [], seconds)[0]:
            more = os.read(self.near, 65536)
            self.received += more
            self.stream.feed(more)
            seconds = 0

    @property
    def lines(self):
        return self.text.split("\n")

    @property
    def text(self):
        rows = (self.screen.buffer[row] for row in range(self.screen.lines))
        columns = range(self.screen.columns)
        return "\n".join("".join(row[x].data for x in columns).rstrip() for row in rows).rstrip()

    @property
    def cursor(self):
        """The row that it is in, and its column."""
        lines = self.lines + [""] * self.screen.lines
        return lines[self.screen.cursor.y], self.screen.cursor.x

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "it did not happen in:\n" + self.text
            self.read()

    def expect(self, text, count=1):
        self.until(lambda: self.text.count(text) >= count)

    def expect_last(self, *lines):
        self.until(lambda: self.lines[-len(lines) :] == list(lines))

    def type(self, text):
        keys = memoryview(text.encode())
        while keys:
            readable, writable, _ = select.select([self.near], [self.near], [], PATIENCE_SECONDS)
            assert readable or writable, self.text
            keys = keys[os.write(self.near, keys[:65536]) :] if writable else keys
            self.read(0)

    def enter(self, line, answer="turn"):
        """Sends a line, and waits for one more `answer` and then for the prompt."""
        count = self.text.count(answer)
        self.type(line + "\r")
        self.expect(answer, count + 1)
        self.expect_last(">")

    def finish(self):
        self.until(lambda: self.process.poll() is not None)
        self.read(0)
        assert_sound(self.received.decode(errors="replace"))
        return self.process.returncode

    def is_as_it_was(self):
        return termios.tcgetattr(self.near) == self.settings and PASTE_MODE not in self.screen.mode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.near)
        os.close(self.far)


class InWindow(Project):
    def setUp(self):
        super().setUp()
        self.environment["TERM"] = "xterm-256color"

    def open(self, *words, program=BIN / "modrail", **more):
        window = Window([program, *words], cwd=self.folder, env=self.environment, **more)
        self.addCleanup(window.close)
        return window

    def converse(self, *replies, flags=(), **more):
        """The prompt loop of the session "s", in which all calls are allowed."""
        flags = ["--session", "s", "--permission-mode", "bypassPermissions", *flags]
        window = self.open(*self.script(*replies), *flags, **more)
        window.expect_last(">")
        return window

    def leave(self, window):
        window.type(CTRL_D)
        self.assertEqual(window.finish(), 0, window.text)

    def prompts(self, session="s"):
        return [each["prompt"] for each in self.records("run.started", session)]
