"""A scratch project, in which an agent and a person take turns at the files."""

import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "program"))

from project import BIN, ROOT, Project, assert_sound, bash, call, until  # noqa: E402

__all__ = ["BIN", "ROOT", "bash", "call", "until"]

BYPASS = ["--permission-mode", "bypassPermissions"]
DONE = {"text": "done"}
LINES = "".join(f"line {number}\n" for number in range(1, 21))
GIT_SETTINGS = """
[user]
name = t
email = t@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""


def named(name, reply):
    """Gives the reply's one call the id `name`."""
    return {"tool_calls": [{**reply["tool_calls"][0], "id": name}]}


def write(path, content):
    return call("Write", file_path=path, content=content)


def read(path):
    return call("Read", file_path=path)


def edit(path, old, new):
    return call("Edit", file_path=path, old_string=old, new_string=new)


def command_hook(event, matcher, command):
    """The flags for one hook."""
    entry = {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}
    return ["--settings", json.dumps({"hooks": {event: [entry]}})]


def files_in(folder, passing_over=(".git",)):
    """Each path with its kind, its mode and its content."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in passing_over]
        for name in {*folders, *names} - {*passing_over}:
            path = Path(parent, name)
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                state = ("link", 0, os.readlink(path))
            elif stat.S_ISREG(mode):
                state = ("file", stat.S_IMODE(mode), path.read_bytes())
            else:
                state = ("folder" if stat.S_ISDIR(mode) else "special", stat.S_IMODE(mode), None)
            found[str(path.relative_to(folder))] = state
    return found


def as_git_sees(files):
    return {
        path: (kind, bool(mode & stat.S_IXUSR), content)
        for path, (kind, mode, content) in files.items()
        if kind != "folder"
    }


def by_path(entries, field="status"):
    return {each["path"]: each[field] for each in entries}


def bytes_in(*paths):
    everything = [each for path in paths for each in (path, *path.rglob("*"))]
    return sum(each.stat().st_size for each in everything if each.is_file())


def stores_in(folder):
    return sorted(each.parent for each in folder.glob("*/HEAD"))


def content_of(store):
    """All of a store's objects, as git reads them."""
    words = ["git", "--git-dir", store, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.check_output(words)


class Pause:
    """Holds a command of the agent's until it is released, or the scratch folder goes."""

    def __init__(self, scratch):
        self.mark = Path(tempfile.mkdtemp(dir=scratch)) / "waiting"
        mark = shlex.quote(str(self.mark))
        self.command = f"touch {mark}; while [ -e {mark} ]; do sleep 0.02; done"

    def reached(self):
        until(self.mark.exists)

    def release(self):
        self.mark.unlink()


class History(Project):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.trees = self.home / "log.db.trees"
        self.replies = {}
        self.write(self.home / ".gitconfig", GIT_SETTINGS)

    def words_of_run(self, replies, session="s", flags=(), prompt="go"):
        """The session's script grows, since its Nth request gets the Nth reply."""
        script = self.replies.setdefault(session, [])
        script += [*replies, DONE]
        model = self.write(self.scratch / f"model of {session}.json", script)
        return ["run", prompt, "--session", session, "--model", f"script/{model}", *BYPASS, *flags]

    def agent(self, *replies, session="s", flags=(), prompt="go", may_fail=False, **more):
        """One run. A text stands for a call of Bash."""
        replies = [bash(each) if isinstance(each, str) else each for each in replies]
        words = self.words_of_run(replies, session, flags, prompt)
        ran = self.modrail(*words, "--output-format", "stream-json", **more)
        for record in map(json.loads, ran.stdout.splitlines()):
            self.assertNotEqual(record.get("type"), "call.denied", record)
            if record.get("type") == "tool.finished" and not may_fail:
                self.assertFalse(record["payload"]["result"].get("isError"), record)
        return ran

    def agent_paused(self, *replies, command, then="true", later=(), session="s", flags=()):
        """Starts a run, and waits until its call "paused" is between `command` and `then`."""
        pause = Pause(self.scratch)
        paused = named(
            f"paused{len(self.replies.get(session, [])) or ''}",
            bash(f"{command}; {pause.command}; {then}"),
        )
        run = self.start(*self.words_of_run([*replies, paused, *later], session, flags))
        pause.reached()
        return run, pause

    def subagent(self, *replies):
        """A call of Agent, whose subagent makes these replies."""
        model = self.write(self.scratch / "helper.json", [*replies, DONE])
        definition = f"---\ndescription: Helps.\nmodel: script/{model}\n---\nHelp."
        self.write(self.home / ".claude/agents/helper.md", definition)
        return call("Agent", prompt="help", subagent_type="helper")

    def person(self, command, cwd=None):
        """Runs a shell's command line outside any session."""
        where = {"cwd": cwd or self.folder, "env": self.environment}
        ran = subprocess.run(["bash", "-ec", command], capture_output=True, **where)
        self.assertEqual(ran.returncode, 0, (command, ran.stderr))
        return os.fsdecode(ran.stdout)

    def commit_all(self, cwd=None):
        self.person("git init -q; git add -A; git commit -qm all --allow-empty", cwd)

    def replace(self, name, old, new):
        self.assertIn(old, self.text(name))
        self.write(name, self.text(name).replace(old, new))

    def text(self, name):
        return (self.folder / name).read_bytes().decode()

    def files(self):
        return files_in(self.folder)

    def copy(self, folder=None):
        """A copy of the files as they are now, without any .git."""
        target = Path(tempfile.mkdtemp(dir=self.scratch)) / "copy"
        passed_over = shutil.ignore_patterns(".git")
        return shutil.copytree(folder or self.folder, target, symlinks=True, ignore=passed_over)

    def patch(self, *flags, session="s"):
        words = [BIN / "modrail", "changes", session, *map(str, flags)]
        ran = subprocess.run(words, cwd=self.folder, env=self.environment, capture_output=True)
        assert_sound(ran.stderr.decode(errors="replace"))
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return ran.stdout

    def apply(self, patch, folder):
        words = ["git", "apply", "--whitespace=nowarn"]
        environment = {**self.environment, "GIT_CEILING_DIRECTORIES": str(folder.parent)}
        ran = subprocess.run(words, input=patch, cwd=folder, env=environment, capture_output=True)
        self.assertEqual(ran.returncode, 0, (ran.stderr, patch[:3000]))

    def assert_patch_leads_here(self, copy, *flags, session="s", folder=None):
        self.apply(self.patch(*flags, session=session), copy)
        self.assertEqual(as_git_sees(files_in(copy)), as_git_sees(files_in(folder or self.folder)))

    def changed(self, *flags, session="s"):
        """The status of each path that `changes` has."""
        return by_path(self.json("changes", session, *map(str, flags))["files"])

    def left_out(self, session="s"):
        return by_path(self.json("changes", session)["left_out"], "reason")

    def rewind(self, *flags, session="s", **more):
        return self.json("rewind", session, *map(str, flags), **more)

    def assert_refused(self, *flags, session="s"):
        """Gives the paths of the conflicts."""
        before = self.files()
        report = self.rewind(*flags, session=session, status=1)
        self.assertEqual((report["status"], report["files"]), ("refused", []))
        self.assertEqual(self.files(), before)
        return [each["path"] for each in report["conflicts"]]

    def seq_of(self, call_id, kind="call.answered", session="s"):
        (seq,) = [
            each["seq"]
            for each in self.json("show", session)
            if each["type"] == kind and each["payload"]["tool_use_id"] == call_id
        ]
        return seq

    def snapshots(self, session="s"):
        """What the log holds of each attempt at a snapshot."""
        effects = self.records("effect.finished", session)
        return [each["value"] for each in effects if "snapshots.take" in each.values()]

    def store(self):
        (store,) = stores_in(self.trees)
        return store

    def stored(self):
        return b"".join(map(content_of, stores_in(self.trees)))
