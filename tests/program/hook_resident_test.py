"""`modrail hook` keeps a script mod's process between firings."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from project import BIN, Project, until


def is_alive(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


PROCESSES = set()


def tearDownModule():
    """A keeper takes a moment to miss its socket, so all are awaited together."""
    until(lambda: not any(map(is_alive, PROCESSES)))


class Firing(Project):
    """The guard refuses each call, and tells in its reason what it sees."""

    def setUp(self):
        super().setUp()
        self.processes = set()
        self.addCleanup(self.end_residents)
        self.write(*self.guard)
        self.write(self.words[0], self.words[1] % "one")

    def end_residents(self):
        shutil.rmtree(self.home / ".cache", ignore_errors=True)
        PROCESSES.update(self.processes)

    def event(self, command="ls", session="s"):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return json.dumps({"hook_event_name": "PreToolUse", "session_id": session, **call})

    def fire(self, *flags, command="ls", session="s", variables=None, **more):
        event = self.event(command, session)
        environment = self.environment | (variables or {})
        words = ["hook", "--mod", self.guard[0], *flags]
        return self.modrail(*words, input=event, env=environment, **more)

    def seen(self, *flags, **more):
        ran = self.fire(*flags, **more)
        self.errors = ran.stderr
        answer = json.loads(ran.stdout)["hookSpecificOutput"]
        self.assertEqual(answer["permissionDecision"], "deny")
        seen = json.loads(answer["permissionDecisionReason"])
        self.processes |= {seen["process"], seen["keeper"]}
        return seen

    def warm(self):
        """A file that was saved just as it was compiled would be compiled again anyway."""
        time.sleep(0.03)
        return self.seen()

    def sockets(self):
        return list(self.home.glob(".cache/modrail/residents/*"))


class EachLanguage:
    def test_the_process_stays_and_each_firing_is_fresh(self):
        first = self.warm()
        self.assertEqual(first["counts"], [1, 1])
        self.assertEqual(self.seen(session="other", variables={"MARK": "é"}), first | {"mark": "é"})
        self.assertEqual(self.seen(), first)
        self.assertEqual(self.errors, "printed\n")
        answer = json.loads(self.fire("--fail-closed", command="crash").stdout)
        self.assertEqual(answer["hookSpecificOutput"]["permissionDecision"], "deny")
        self.assertIn("exited with status 7", answer["systemMessage"])
        self.assertEqual(self.seen()["counts"], [1, 1])

    def test_a_later_process_has_nothing_of_the_first_firing(self):
        large = {
            f"LARGE{number}": "x" * 100_000 for number in range(4)
        }  # More than a socket holds.
        first = self.seen(variables={"MARK": "first", **large}, umask=0o022)
        os.kill(first["process"], signal.SIGKILL)
        later = self.seen(umask=0o022)
        self.assertEqual((later["keeper"], later.get("mark")), (first["keeper"], None))
        self.assertEqual(self.seen(umask=0o022)["umask"], 0o022)
        self.assertEqual(self.seen(umask=0o077)["umask"], 0o077)

    def test_it_follows_an_import_that_leads_elsewhere(self):
        name, text = self.words
        for word in ("a", "b"):
            self.write(f"{word}/{self.index}", text % word)
        for link, inner in [("words", ""), (name, self.index)]:
            (self.folder / name).unlink(missing_ok=True)
            # The file comes second, and so in TypeScript hides the folder.
            for word in ("a", "b"):
                (self.folder / link).unlink(missing_ok=True)
                (self.folder / link).symlink_to(Path(word, inner))
                self.assertEqual(self.warm()["word"], word)
            if self.index == "__init__.py":
                (self.folder / "words").unlink(missing_ok=True)

    def test_it_follows_edits_of_the_mod_and_of_its_imports(self):
        self.warm()
        self.write(self.words[0], self.words[1] % "two")
        self.assertEqual(self.seen()["word"], "two")
        self.write(self.guard[0], self.guard[1].replace("MARK", "HOME"))
        self.assertEqual(self.seen()["mark"], str(self.home))
        (self.folder / self.words[0]).unlink()
        self.fire(status=2)
        self.write(self.words[0], self.words[1] % "six")
        self.assertEqual(self.seen()["word"], "six")


class InTypeScript(EachLanguage, Firing):
    index = "index.ts"
    words = (
        "words.ts",
        "export const word = '%s'; let count = 0; export const bump = () => ++count;",
    )
    guard = (
        "guard.ts",
        """import {bump, word} from './words';
        let own = 0;
        export const register = (on) => on('tool.call', ($, e) => {
          if (e.command === 'crash') process.exit(7);
          console.log('printed');
          const seen = {process: process.pid, keeper: process.ppid, counts: [++own, bump()], word};
          return {deny: JSON.stringify({...seen, mark: process.env.MARK, umask: process.umask(0)})};
        });""",
    )

    def test_it_follows_an_alias_that_leads_elsewhere(self):
        self.write(
            "tsconfig.json", {"compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["./*"]}}}
        )
        self.write("guard.ts", self.guard[1].replace("./words", "@/lib"))
        self.write("lib/index.ts", self.words[1] % "folder")
        self.assertEqual(self.warm(), self.seen())
        self.write("lib.ts", self.words[1] % "file")
        self.assertEqual(self.seen()["word"], "file")


class InPython(EachLanguage, Firing):
    index = "__init__.py"
    words = ("words.py", "word = '%s'\ncount = iter(range(1, 9))")
    guard = (
        "guard.py",
        """import json, os, words
own = iter(range(1, 9))
def register(on, options):
    @on("tool.call")
    async def guard(host, e, _):
        if e["command"] == "crash":
            os._exit(7)
        if e["command"] == "spin":
            open("spinning", "w").close()
            while True:
                pass
        print("printed")
        seen = {"process": os.getpid(), "keeper": os.getppid(), "word": words.word}
        seen |= {"counts": [next(own), next(words.count)], "directory": os.getcwd()}
        seen["umask"] = os.umask(0)
        return {"deny": json.dumps({**seen, "mark": os.environ.get("MARK")})}""",
    )


class Keeping(Firing):
    words, guard = InPython.words, InPython.guard

    def test_each_project_is_the_directory_of_its_firings(self):
        for project in (self.home, self.folder, self.home):
            seen = self.seen(variables={"CLAUDE_PROJECT_DIR": str(project)})
            self.assertEqual(seen["directory"], str(project))

    def test_it_ends_when_idle_and_on_uninstalling(self):
        self.seen("--idle", "1")
        until(lambda: not any(map(is_alive, self.processes)))
        self.assertEqual(self.sockets(), [])
        self.modrail("hook", "install", "--mod", "guard.py")
        self.seen()
        self.modrail("hook", "uninstall")
        until(lambda: not any(map(is_alive, self.processes)))

    def test_in_a_backtest_it_touches_nothing(self):
        ran = self.fire(variables={"MODRAIL_BACKTEST": "1"}, status=1)
        self.assertIn("pass the mod to the backtest with --mod", ran.stderr)
        self.assertEqual((ran.stdout, list(self.home.iterdir())), ("", []))

    def test_none_is_kept_on_request(self):
        self.assertFalse(is_alive(self.seen("--idle", "0")["process"]))
        self.assertEqual(self.sockets(), [])

    def test_one_that_is_dead_or_hung_is_passed_over(self):
        after = self.seen()
        for number in (signal.SIGKILL, signal.SIGSTOP):
            for which in ("process", "keeper"):
                before = after
                os.kill(before[which], number)
                try:
                    after = self.seen()
                    self.assertNotEqual(after["process"], before["process"])
                finally:
                    if (number, which) == (signal.SIGSTOP, "keeper"):
                        os.kill(before[which], signal.SIGCONT)
                until(lambda: not is_alive(before["process"]))  # noqa: B023

    def test_a_firing_that_is_killed_takes_the_process_along(self):
        before = self.seen()
        firing = self.start("hook", "--mod", "guard.py", stdin=subprocess.PIPE)
        firing.stdin.write(self.event("spin").encode())
        firing.stdin.close()
        until(lambda: self.exists("spinning"))
        firing.kill()
        until(lambda: not is_alive(before["process"]))
        self.seen()

    def test_firings_of_several_sessions_run_together(self):
        with ThreadPoolExecutor(6) as pool:
            seen = list(pool.map(lambda number: self.seen(session=f"s{number % 3}"), range(6)))
        self.assertEqual([each["counts"] for each in seen], [[1, 1]] * 6)

    def test_another_program_or_interpreter_has_its_own(self):
        before = self.seen()
        self.assertNotEqual(
            self.seen(variables={"PYTHONPATH": "/none"})["keeper"], before["keeper"]
        )
        copy = shutil.copy(BIN / "modrail", self.scratch)
        self.assertNotEqual(self.seen(executable=copy)["keeper"], before["keeper"])

    def test_only_its_user_outside_a_sandbox_reaches_it(self):
        self.seen()
        (path,) = self.sockets()
        self.assertEqual(
            [each.stat().st_mode & 0o777 for each in (path.parent, path)], [0o700, 0o600]
        )
        self.assertTrue(path.is_socket())
        borrow = [sys.executable, "-c", BORROW, path.name]
        if not shutil.which("bwrap"):
            self.skipTest("it needs bubblewrap")
        contained = ["bwrap", "--ro-bind", "/", "/", *borrow]
        self.assertEqual(subprocess.check_output(contained, cwd=path.parent), b"0\n")
        # This comes last, since the keeper ends when a loan is not given back.
        self.assertEqual(subprocess.check_output(borrow, cwd=path.parent), b"3\n")

    def test_a_long_session_is_loaded_from_a_snapshot(self):
        self.write("guard.py", COUNTING)
        for count in range(1, 15):
            self.assertIn(f"call {count}", self.fire().stdout)
        self.assert_replays()
        self.modrail("verify")
        with closing(sqlite3.connect(self.log)) as log:
            self.assertGreater(log.execute("SELECT seq FROM snapshots").fetchone()[0], 60)


COUNTING = """
def register(on, options):
    @on("tool.call")
    async def guard(host, e, _):
        count = (await host.state.get("count"))["version"] + 1
        await host.state.set("count", count)
        return {"deny": f"call {count}"}
"""
# Prints how many pipes the keeper at that socket lends.
BORROW = """
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
try:
    connection.send(b"a" + bytes(2))
    print(len(socket.recv_fds(connection, 1, 3)[1]))
except ConnectionError:
    print(0)
"""
