"""The real kubectl, except that it also plays the node which the test cluster lacks.

Usage: kubectl_stand_in.py FOLDER KUBECTL WORD...
FOLDER holds busybox in `image`, and in `pods` a folder for each pod that has been started.
Whatever image a pod names, its first container runs on busybox, in a bubblewrap sandbox.
"""

import contextlib
import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

GLOBAL_FLAGS = {"--context", "--namespace", "-n", "--request-timeout"}
FLAGS_WITH_VALUES = GLOBAL_FLAGS | {"--container", "-c", "--for", "--timeout"}
NS_GET_USERNS = 0xB701
IMAGE_USER = 1000
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def parse(words):
    """Gives the flags, the other words before `--`, and the words after it."""
    flags, plain, rest = {}, [], iter(words)
    for word in rest:
        if word == "--":
            break
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            plain.append(word)
        elif name in FLAGS_WITH_VALUES and not equals:
            flags[name] = next(rest, "")
        else:
            flags[name] = value
    return flags, plain, list(rest)


def start_time(process):
    """Tells a process from a later one with the same id. It is None once the process has ended."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


def main_process(folder):
    """The id of the main process of the pod in `folder`, if that is running."""
    with contextlib.suppress(FileNotFoundError):
        process, started = json.loads((folder / "process").read_text())
        if started and start_time(process) == started:
            return process
    return None


def remove_pod(folder):
    # The kernel ends a PID namespace with its first process.
    if process := main_process(folder):
        with contextlib.suppress(ProcessLookupError):
            handle = os.pidfd_open(process)
            signal.pidfd_send_signal(handle, signal.SIGKILL)
            select.select([handle], [], [], 60)
            os.close(handle)
    # A pod may have closed its own folders to writing.
    subprocess.run(["chmod", "-R", "u+rwX", folder], stderr=subprocess.DEVNULL)
    shutil.rmtree(folder, ignore_errors=True)


def copy(source, target):
    with contextlib.suppress(BrokenPipeError):
        while data := os.read(source, 65536):
            while data:
                data = data[os.write(target, data) :]


def relay(source, target, pipe):
    """Copies in the background, and then closes `pipe`, which is one of the two."""

    def work():
        with pipe:
            copy(source, target)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


class Pod:
    def __init__(self, folder, description):
        self.image = folder / "image"
        self.folder = folder / "pods" / description["metadata"]["uid"]
        self.name = description["metadata"]["name"]
        self.spec = description["spec"]
        self.container = self.spec["containers"][0]
        self.directory = self.container.get("workingDir", "/")
        security = self.spec.get("securityContext", {}) | self.container.get("securityContext", {})
        self.user = security.get("runAsUser", IMAGE_USER)
        self.group = security.get("runAsGroup", 0)

    def variables(self):
        given = {each["name"]: each.get("value", "") for each in self.container.get("env", [])}
        return {"PATH": PATH, "HOME": "/", "HOSTNAME": self.name, **given}

    def volumes(self):
        empty = {each["name"] for each in self.spec.get("volumes", []) if "emptyDir" in each}
        words = []
        for mount in sorted(self.container.get("volumeMounts", []), key=lambda m: m["mountPath"]):
            if mount["name"] in empty:
                source = self.folder / "volumes" / mount["name"] / mount.get("subPath", "")
                source.mkdir(parents=True, exist_ok=True)
                kind = "--ro-bind" if mount.get("readOnly") else "--bind"
                words += [kind, source, mount["mountPath"]]
        return words

    def sandbox(self):
        return [
            *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
            *("--uid", str(self.user), "--gid", str(self.group), "--cap-drop", "ALL"),
            *("--as-pid-1", "--hostname", self.name[:63]),
            *("--ro-bind", self.image, "/bin", "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp"),
            *self.volumes(),
            *("--dir", self.directory, "--chdir", self.directory, "--remount-ro", "/", "--"),
            *self.container.get("command", [] if "args" in self.container else ["sh"]),
            *self.container.get("args", []),
        ]

    def running(self):
        """Gives the id of the main process, starting it as the restart policy allows."""
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            may_start = self.spec["restartPolicy"] != "Never" or not self.has_started()
            if may_start and not main_process(self.folder):
                self.start()
            return main_process(self.folder) or sys.exit(self.failure())

    def has_started(self):
        return (self.folder / "process").exists()

    def failure(self):
        log = (self.folder / "log").read_text(errors="replace")
        return f"error: the container of pod {self.name} is not running\n{log}".strip()

    def start(self):
        reading, writing = os.pipe()
        with (self.folder / "log").open("w") as log:
            sandbox = subprocess.Popen(
                [shutil.which("bwrap"), "--info-fd", str(writing), *self.sandbox()],
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log},
                env=self.variables(),
                cwd="/",
                pass_fds=[writing],
                start_new_session=True,
            )
        os.close(writing)
        with open(reading) as report:
            process = json.loads(report.read() or sys.exit(self.failure()))["child-pid"]
        (self.folder / "process").write_text(json.dumps([process, start_time(process)]))
        # The report comes before the mounts are made, and the command starts after them.
        try:
            while os.path.samefile(f"/proc/{process}/exe", shutil.which("bwrap")):
                time.sleep(0.002)
        except OSError:
            # It is ending, and must not be taken for running meanwhile.
            sandbox.wait()

    def entrance(self):
        """The words that run a command in the sandbox."""
        process = self.running()
        enter = [shutil.which("nsenter"), "--preserve-credentials"]
        # For any user but root, bubblewrap nests a second user namespace in the one that owns
        # the others, and only the owner may enter them.
        owner = fcntl.ioctl(os.open(f"/proc/{process}/ns/mnt", os.O_RDONLY), NS_GET_USERNS)
        nested = not os.path.samestat(os.fstat(owner), os.stat(f"/proc/{process}/ns/user"))
        return [
            *(*enter, f"--user=/proc/{os.getpid()}/fd/{owner}"),
            *(*enter, f"--target={process}", "--mount", "--pid", "--net", "--ipc", "--uts"),
            *(["--user"] if nested else []),
            *("-W", self.directory, "--"),
        ]

    def execute(self, command, with_input):
        # The streams pass through this process, so that killing it breaks them as it would
        # break a connection, and leaves the command running.
        child = subprocess.Popen(
            [*self.entrance(), *command],
            stdin=subprocess.PIPE if with_input else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self.variables(),
            start_new_session=True,
        )
        if with_input:
            relay(0, child.stdin.fileno(), child.stdin)
        outputs = {1: child.stdout, 2: child.stderr}
        for thread in [relay(pipe.fileno(), target, pipe) for target, pipe in outputs.items()]:
            thread.join()
        status = child.wait()
        return status if status >= 0 else 128 - status


class Kubectl:
    def __init__(self, folder, program, words):
        self.folder = Path(folder)
        self.program = program
        self.words = words
        self.flags, self.plain, self.command = parse(words)

    def ask(self, *words):
        """Gives the real kubectl's output, or fails as it does."""
        chosen = [f"{name}={value}" for name, value in self.flags.items() if name in GLOBAL_FLAGS]
        ran = subprocess.run(
            [self.program, *chosen, *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        return ran.stdout if ran.returncode == 0 else sys.exit(ran.returncode)

    def pod(self):
        name = self.plain[-1].rpartition("/")[2]
        return Pod(self.folder, json.loads(self.ask("get", "pod", name, "--output=json")))

    def make_ready(self):
        pod = self.pod()
        pod.running()
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        patch = json.dumps({"status": status})
        self.ask("patch", "pod", pod.name, "--subresource=status", "--type=merge", "-p", patch)

    def execute(self):
        pod = self.pod()
        wanted = self.flags.get("-c") or self.flags.get("--container") or pod.container["name"]
        if wanted != pod.container["name"]:
            sys.exit(f"Error from server: container {wanted} is not valid for pod {pod.name}")
        if not self.command:
            sys.exit("error: you must specify at least one command for the container")
        status = pod.execute(self.command, "-i" in self.flags or "--stdin" in self.flags)
        if status != 0:
            print(f"command terminated with exit code {status}", file=sys.stderr)
        return status

    def delete(self):
        status = subprocess.run([self.program, *self.words]).returncode
        # The folders are listed first, or a pod that is made meanwhile would seem deleted.
        folders = list((self.folder / "pods").iterdir())
        if folders:
            left = self.ask("get", "pods", "-A", "--output=jsonpath={.items[*].metadata.uid}")
            for folder in folders:
                if folder.name not in left.decode().split():
                    remove_pod(folder)
        return status

    def run(self):
        verb = self.plain[0] if self.plain else ""
        if verb == "exec":
            return self.execute()
        if verb == "delete":
            return self.delete()
        if verb == "wait" and self.flags.get("--for", "").lower() == "condition=ready":
            self.make_ready()
        os.execv(self.program, [self.program, *self.words])


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(Kubectl(sys.argv[1], sys.argv[2], sys.argv[3:]).run())
