"""A real OpenSSH server on loopback, with keys, a user and a home of its own."""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 60
SERVER_PATH = f"{ROOT}/build/sshd/usr/sbin:/usr/sbin:/usr/local/sbin:/usr/bin"
USER = "tester"
USER_ID = 1000

SERVER_SETTINGS = """
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host_key"
PidFile "{folder}/sshd.pid"
AuthorizedKeysFile "{folder}/client_key.pub"
AuthenticationMethods publickey
DisableForwarding yes
MaxStartups 100
PrintLastLog no
# Otherwise it would refuse keys that lie beneath a shared temporary folder.
StrictModes no
UsePAM no
"""

CLIENT_SETTINGS = """
Host box
  HostKeyAlias box
Host impostor
  HostKeyAlias impostor
# Any other name is a stranger at the same address, so that no test reaches another machine.
Host *
  HostKeyAlias stranger
  HostName 127.0.0.1
  Port {port}
  User {user}
  IdentityFile "{folder}/client_key"
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile "{folder}/known_hosts"
  GlobalKnownHostsFile /dev/null
  CheckHostIP no
  UpdateHostKeys no
  # The default exchange is slow, and tests connect often.
  KexAlgorithms curve25519-sha256
"""


def find(program, path=None):
    if not (found := shutil.which(program, path=path)):
        raise unittest.SkipTest(f"{program} is not installed; run scripts/setup --tests")
    return found


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill(processes):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    return processes


def newer_settings(server):
    """Since version 9.8 the server has helpers, and shuts out addresses whose logins fail."""
    helpers = Path(server).parents[1] / "lib/openssh"
    text = ""
    if (helpers / "sshd-session").exists():
        text += f'SshdSessionPath "{helpers}/sshd-session"\nPerSourcePenalties no\n'
    if (helpers / "sshd-auth").exists():
        text += f'SshdAuthPath "{helpers}/sshd-auth"\n'
    return text


class Sshd:
    """Put `bin` first on PATH, and reach the hosts `box`, `stranger` and `impostor`.

    The remote side sees this machine's files and process ids, with the rights of whoever runs
    the tests. It logs in with `shell`, and starts in `home`.
    """

    def __init__(self, shell="/bin/sh"):
        self.shell = shell
        self.cleanups = contextlib.ExitStack()
        self.listener = None
        self.namespaces = []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        try:
            self.prepare()
            self.cleanups.callback(self.end_processes)
            self.listen()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.cleanups.close()

    def listen(self):
        """Starts the listener, always at the same port."""
        if self.listener:
            return
        record, log = self.folder / "sshd.pid", self.folder / "sshd.log"
        record.write_text("")
        words = [*self.as_user(), self.server, "-D", "-e", "-f", self.folder / "sshd_config"]
        with log.open("a") as output:
            self.listener = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env={}, cwd="/"
            )
        until(lambda: record.read_text() or self.listener.poll() is not None)
        assert self.listener.poll() is None, log.read_text()
        # Holding the namespace open keeps its identity from passing to another.
        self.namespaces.append(os.open(f"/proc/{self.listener_id()}/ns/user", os.O_RDONLY))

    def stop_listening(self):
        """Refuses new connections. Those that are open stay so."""
        if not self.listener:
            return
        if self.listener.poll() is None:
            kill([self.listener_id() or self.listener.pid])
        self.listener.wait()
        self.listener = None

    def drop_connections(self):
        """Breaks each open connection. What they started only loses its input and output."""
        spared = self.listener_id()
        servers = {each for each, name in self.processes().items() if name.startswith("sshd")}
        dropped = kill(servers - {spared})
        until(lambda: not dropped & self.processes().keys())

    def processes(self):
        """Maps the id of each living process on the remote side to its program's name."""
        ours = {os.fstat(each).st_ino for each in self.namespaces}
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "ns/user").stat().st_ino in ours:
                    found[int(process.name)] = (process / "exe").readlink().name
        return found

    def listener_id(self):
        return int((self.folder / "sshd.pid").read_text() or 0) if self.listener else 0

    def prepare(self):
        self.server = find("sshd", SERVER_PATH)
        # The path is short so that there is room for the names of sockets beneath the home.
        scratch = tempfile.TemporaryDirectory(prefix="modrail-sshd-", dir="/tmp")
        self.folder = Path(self.cleanups.enter_context(scratch)).resolve()
        self.bin = self.folder / "bin"
        self.home = self.folder / "home"
        self.port = free_port()
        for folder in (self.bin, self.home):
            folder.mkdir()
        self.make_user()
        self.make_keys()
        self.write_settings()

    def as_user(self):
        """The words that run a program as a user who exists only for it.

        The server takes the home and the shell from /etc/passwd. As root it would also need an
        account and a folder that only its installed package makes.
        """
        identity = ["--unshare-user", "--uid", str(USER_ID), "--gid", str(USER_ID)]
        files = ["--dev-bind", "/", "/", "--ro-bind", self.folder / "passwd", "/etc/passwd"]
        return [find("bwrap"), *identity, *files, "--cap-drop", "ALL"]

    def make_user(self):
        line = f"{USER}:*:{USER_ID}:{USER_ID}::{self.home}:{self.shell}\n"
        (self.folder / "passwd").write_text(line)
        tried = subprocess.run([*self.as_user(), "true"], capture_output=True, text=True)
        if tried.returncode != 0:
            raise unittest.SkipTest(f"bubblewrap does not work here: {tried.stderr}")

    def make_keys(self):
        public = {}
        for name in ("host_key", "client_key", "other_key"):
            words = ["-q", "-t", "ed25519", "-N", "", "-C", name, "-f", self.folder / name]
            subprocess.run([find("ssh-keygen"), *words], check=True)
            public[name] = (self.folder / f"{name}.pub").read_text()
        known = f"box {public['host_key']}impostor {public['other_key']}"
        (self.folder / "known_hosts").write_text(known)

    def write_settings(self):
        values = {"folder": self.folder, "port": self.port, "user": USER}
        server = SERVER_SETTINGS.format(**values) + newer_settings(self.server)
        (self.folder / "sshd_config").write_text(server)
        (self.folder / "ssh_config").write_text(CLIENT_SETTINGS.format(**values))
        client = shlex.join([find("ssh"), "-F", str(self.folder / "ssh_config")])
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        (self.bin / "ssh").chmod(0o755)

    def end_processes(self):
        self.stop_listening()
        until(lambda: not kill(self.processes()))
        while self.namespaces:
            os.close(self.namespaces.pop())
