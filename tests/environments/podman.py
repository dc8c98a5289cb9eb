"""Real rootless podman with storage of its own, and images that are made without a registry."""

import contextlib
import io
import json
import os
import pwd
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

PATIENCE_SECONDS = 60
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

SETTINGS = {
    # These need no systemd, writable cgroups, network helper or shared memory.
    "containers.conf": """
[containers]
default_sysctls = []
http_proxy = false
log_driver = "k8s-file"
netns = "none"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
pull_policy = "never"
runtime = "runc"
""",
    # Without subordinate ids, the files of an image can have only one owner.
    "storage.conf": """
[storage]
driver = "vfs"

[storage.options.vfs]
ignore_chown_errors = "true"
""",
    # Docker's client pulls a missing image whatever the policy above says.
    "registries.conf": """
[[registry]]
location = "docker.io"
blocked = true

[[registry]]
location = "localhost"
blocked = true
""",
}


def find(program):
    path = shutil.which(program) or shutil.which(program, path=SYSTEM_PATH)
    if not path:
        raise unittest.SkipTest(f"{program} is not installed")
    return path


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)


def write_wrapper(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)


def libraries(program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(/\S+) \(0x", listing)


def archive(programs, links):
    """A root filesystem. `programs` maps its paths to files, and `links` lead to busybox."""
    for program in list(programs.values()):
        programs = programs | {each[1:]: each for each in libraries(program)}
    result = io.BytesIO()
    with tarfile.open(fileobj=result, mode="w") as tar:
        for name, source in programs.items():
            content = Path(source).read_bytes()
            tar.addfile(entry(name, size=len(content)), io.BytesIO(content))
        for name in links:
            tar.addfile(entry(name, type=tarfile.SYMTYPE, linkname="busybox"))
        if links:
            tar.addfile(entry("tmp", type=tarfile.DIRTYPE, mode=0o1777))
            tar.addfile(entry("root", type=tarfile.DIRTYPE))
    return result.getvalue()


def entry(name, **fields):
    made = tarfile.TarInfo(name)
    for field, value in {"mode": 0o755, **fields}.items():
        setattr(made, field, value)
    return made


def accepts_connections(path):
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(path)) == 0


def processes_in(namespace):
    """The living processes of the user namespace that is open as `namespace`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            inside = os.path.samestat((process / "ns/user").stat(), os.fstat(namespace))
            if inside and (process / "exe").readlink():
                found.append(int(process.name))
    return found


def kill(processes):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    return processes


class Podman:
    """Put `bin` first on PATH. Nothing is ever pulled.

    Containers have no network. Docker's client must ask for that with `--network none`.
    """

    image = "localhost/modrail-busybox:test"
    bash_image = "localhost/modrail-bash:test"
    bare_image = "localhost/modrail-bare:test"

    def __init__(self):
        self.cleanups = contextlib.ExitStack()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        try:
            self.prepare()
            self.cleanups.callback(self.end_processes)
            self.make_images()
            self.check("run", "--rm", self.image, "true")
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.cleanups.close()

    def run(self, *words, **more):
        """Runs podman to its end. Input and output are bytes."""
        more = {"input": b"", "capture_output": True, "timeout": PATIENCE_SECONDS, **more}
        return subprocess.run([self.bin / "podman", *words], **more)

    def containers(self):
        """Maps the name of each container to its state, such as "running" or "exited"."""
        listed = json.loads(self.run("ps", "--all", "--format", "json", check=True).stdout)
        return {each["Names"][0]: each["State"] for each in listed}

    def serve_docker(self):
        """Gives a folder for PATH whose `docker` is Docker's client, talking to this podman."""
        wrapper = self.folder / "docker-bin/docker"
        if wrapper.exists():
            return wrapper.parent
        client = find("docker")
        if b"Docker version" not in subprocess.check_output([client, "--version"]):
            raise unittest.SkipTest("the installed docker is not Docker's own client")
        address = self.start_service()
        words = [client, "--config", str(self.folder / "docker"), "--host", address]
        write_wrapper(
            wrapper,
            "unset DOCKER_CONTEXT DOCKER_HOST DOCKER_TLS DOCKER_TLS_VERIFY DOCKER_CERT_PATH",
            f'exec {shlex.join(words)} "$@"',
        )
        return wrapper.parent

    def prepare(self):
        find("runc")
        # The paths of sockets must be short, and TMPDIR may be closed to other users.
        scratch = tempfile.TemporaryDirectory(prefix="modrail-podman-", dir="/tmp")
        self.folder = Path(self.cleanups.enter_context(scratch))
        self.bin = self.folder / "bin"
        self.home = self.folder / "home"
        for name in ("run", "tmp", ".config/containers"):
            (self.home / name).mkdir(mode=0o700, parents=True)
        for name, text in SETTINGS.items():
            (self.home / ".config/containers" / name).write_text(text)
        write_wrapper(
            self.bin / "podman",
            "cd /",
            "unset CONTAINER_HOST CONTAINER_CONNECTION CONTAINERS_STORAGE_CONF",
            "unset DBUS_SESSION_BUS_ADDRESS NO_PROXY no_proxy",
            "export " + shlex.join(f"{name}={value}" for name, value in self.variables().items()),
            f'exec {shlex.join([*self.leave_root(), find("podman")])} "$@"',
        )

    def variables(self):
        return {
            "PATH": SYSTEM_PATH,
            "HOME": self.home,
            "TMPDIR": self.home / "tmp",
            "XDG_RUNTIME_DIR": self.home / "run",
            "XDG_CACHE_HOME": self.home / ".cache",
            "XDG_CONFIG_HOME": self.home / ".config",
            "XDG_DATA_HOME": self.home / ".local/share",
            "CONTAINERS_CONF": self.home / ".config/containers/containers.conf",
            "CONTAINERS_REGISTRIES_CONF": self.home / ".config/containers/registries.conf",
            # Nothing can listen at port 0, so this cuts off the registries that are not blocked.
            "HTTP_PROXY": "http://127.0.0.1:0",
            "HTTPS_PROXY": "http://127.0.0.1:0",
        }

    def leave_root(self):
        """For root, hands the home to nobody, and gives the words that run a program as nobody."""
        if os.geteuid() != 0:
            return []
        user = pwd.getpwnam("nobody")
        self.folder.chmod(0o711)
        for path in (self.home, *self.home.rglob("*")):
            os.chown(path, user.pw_uid, user.pw_gid)
        identity = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        return [find("env"), "USER=nobody", find("setpriv"), *identity]

    def check(self, *words, **more):
        ran = self.run(*words, **more)
        if ran.returncode != 0:
            raise unittest.SkipTest(f"rootless podman does not work here: {ran.stderr.decode()}")

    def make_images(self):
        busybox = find("busybox")
        applets = subprocess.check_output([busybox, "--list"], text=True).split()
        links = [f"bin/{each}" for each in applets if each not in ("bash", "busybox")]
        for name, content in {
            self.image: archive({"bin/busybox": busybox}, links),
            self.bash_image: archive({"bin/busybox": busybox, "bin/bash": find("bash")}, links),
            # Busybox's shell runs its applets without looking at PATH, so it would not be bare.
            self.bare_image: archive({"bin/sh": find("dash")}, []),
        }.items():
            self.check("import", "--change", 'CMD ["/bin/sh"]', "-", name, input=content)

    def start_service(self):
        path = self.home / "run/docker.socket"
        words = [self.bin / "podman", "system", "service", "--time", "0", f"unix://{path}"]
        log = self.folder / "service.log"
        with log.open("w") as output:
            service = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.cleanups.callback(service.wait)
        self.cleanups.callback(service.kill)
        until(lambda: accepts_connections(path) or service.poll() is not None)
        assert service.poll() is None, log.read_text()
        return f"unix://{path}"

    def end_processes(self):
        """Ends all in podman's user namespace. Its mounts go with the last of them."""
        try:
            pause = int((self.home / "run/libpod/tmp/pause.pid").read_text())
            namespace = os.open(f"/proc/{pause}/ns/user", os.O_RDONLY)
        except FileNotFoundError:
            return
        try:
            assert os.getpid() not in processes_in(namespace)
            self.remove_containers(namespace)
        finally:
            os.close(namespace)

    def remove_containers(self, namespace):
        try:
            self.run("rm", "--all", "--force", "--time", "0")
            # Files may belong to subordinate ids, which only that namespace can remove.
            self.run("unshare", "rm", "-rf", self.home / ".local/share/containers/storage/vfs")
        finally:
            until(lambda: not kill(processes_in(namespace)))
