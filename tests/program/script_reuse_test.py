"""A backtest keeps a script mod's processes, and still gives each session a fresh mod."""

import json
import tempfile
import unittest
from pathlib import Path

from project import Project

SESSIONS = 6
CALLS = 2


class Reusing:
    """`mod` gives the file of a guard that refuses each call with the JSON of `report`."""

    imported = None

    def setUp(self):
        super().setUp()
        if Reusing.imported is None:
            roots = tempfile.TemporaryDirectory(prefix="modrail-")
            unittest.addModuleCleanup(roots.cleanup)
            Reusing.roots = Path(roots.name).resolve()
            self.import_history()
            Reusing.imported = self.log.read_bytes()
        self.log.write_bytes(Reusing.imported)

    def import_history(self):
        for session in range(SESSIONS):
            root = self.roots / f"root{session % 2}"
            root.mkdir(exist_ok=True)
            lines = []
            for call in range(CALLS):
                name = f"s{session}c{call}"
                use = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": name}}
                result = {"type": "tool_result", "tool_use_id": name, "content": f"out of {name}"}
                lines += [("assistant", [use]), ("user", [result])]
            entries = [
                {
                    "type": role,
                    "uuid": f"{session}-{index}",
                    "parentUuid": f"{session}-{index - 1}" if index else None,
                    "sessionId": f"s{session}",
                    "cwd": str(root),
                    "timestamp": f"2026-01-01T00:{session:02}:{index:02}Z",
                    "message": {"role": role, "id": f"m{session}-{index}", "content": content},
                }
                for index, (role, content) in enumerate([("user", f"go {session}"), *lines])
            ]
            self.write(f"history/s{session}.jsonl", "\n".join(map(json.dumps, entries)) + "\n")
        self.modrail("import", "history")

    def backtest(self, file, *flags):
        return self.json("backtest", "--mod", file, *flags, status=None)

    def reports(self, file, *flags):
        """By call. Each is the process's id, and what the mod had to say."""
        report = self.backtest(file, *flags)
        self.assertEqual((report["failures"], len(report["changes"])), ([], SESSIONS * CALLS))
        return {each["tool_use_id"]: json.loads(each["reason"]) for each in report["changes"]}

    def assert_counts_afresh(self, file, is_reused=True):
        reports = self.reports(file, "--jobs", "1")
        for name, (_, counts) in reports.items():
            self.assertEqual(set(counts), {int(name[-1]) + 1}, name)
        processes = {process for process, _ in reports.values()}
        self.assertLessEqual(len(processes), 4 if is_reused else SESSIONS)

    def test_variables_are_fresh_in_a_process_that_is_kept(self):
        self.write(*self.counter)
        self.assert_counts_afresh(self.mod(*self.counting))

    def test_timers_and_stray_calls_end_with_their_session(self):
        self.assert_counts_afresh(self.mod(*self.straying))
        self.assertFalse(list(self.roots.glob("*/late")))

    def test_each_session_has_its_own_directory(self):
        for name, (_, directory) in self.reports(self.mod("", self.directory)).items():
            self.assertEqual(directory, str(self.roots / f"root{int(name[1:-2]) % 2}"))

    def test_a_process_that_cannot_be_tidied_is_replaced(self):
        reports = self.reports(self.mod(self.spoiling, "0"))
        self.assertEqual(len({process for process, _ in reports.values()}), SESSIONS)

    def test_a_crash_fails_only_its_own_call(self):
        report = self.backtest(self.mod("", self.crashing))
        self.assertEqual([each["tool_use_id"] for each in report["failures"]], ["s3c0"])
        self.assertEqual(len(report["changes"]), SESSIONS * CALLS - 1)

    def test_every_way_to_call_next_gets_the_answer_from_beneath(self):
        self.write("inner.py", INNER)
        reports = self.reports(self.write(*self.passing), "--mod", "inner.py")
        for name, (_, words) in reports.items():
            self.assertEqual(words, f"{name} edited and seen")

    def test_the_transcript_is_there_for_a_mod_that_reads_it(self):
        for name, text in self.reading:
            report = self.backtest(self.write(name, text), "--event", "PostToolUse")
            self.assertEqual((report["failures"], len(report["changes"])), ([], SESSIONS * CALLS))
            for each in report["changes"]:
                self.assertIn(each["tool_use_id"], each["reason"])


INNER = """
def register(on, options):
    on("tool.call", lambda host, e, next: {"deny": '[0, "%s"]' % e["command"]})
"""


class InTypeScript(Reusing, Project):
    counter = ("counter.ts", "let count = 0; export const bump = () => ++count;")
    counting = (
        "import {bump} from './counter'; let own = 0; const all: any = globalThis;",
        """[++own, bump(), all.count = (all.count ?? 0) + 1, (process.env.N += '1').slice(9).length,
        process.count = (process.count ?? 0) + 1,
        (process.argv = [...process.argv, 'x']).length - 3]""",
    )
    straying = (
        """import {writeFileSync} from 'node:fs';
        const all: any = globalThis; const self = (all.self_ = {});
        setInterval(() => all.self_ !== self && writeFileSync('late', ''), 1).unref();
        const stray = async ($) => { for (;;) await $.state.set('mine', $.plugin.name); };
        let own = 0;""",
        "(own || void stray($), await new Promise((go) => setTimeout(go, 5)), [++own])",
    )
    directory = "process.cwd()"
    spoiling = "process.on('exit', () => {});"
    crashing = "e.command === 's3c0' ? process.exit(7) : 0"
    passing = (
        "guard.ts",
        """const seen = (answer) => ({deny: answer.deny.replace('"]', ' seen"]')});
        const and = (answer) => ({deny: answer.deny.replace('"]', ' and"]')});
        export const register = (on) => {
          on('tool.call', ($, e, next) => next(e));
          on('tool.call', async ($, e, next) => next(e));
          on('tool.call', async ($, e, next) => { await $.clock.now(); return next(e); });
          on('tool.call', async ($, e, next) => next(e).then(seen));
          on('tool.call', async ($, e, next) => and(await (async () => next(e))()));
          on('tool.call', async ($, e, next) => next({...e, command: `${e.command} edited`}));
        };""",
    )
    reading = [
        (
            "guard.ts",
            """import {readFileSync} from 'node:fs';
            export const register = (on) => on('classic.PostToolUse', ($, e) =>
              ({block: readFileSync(e.transcript_path, 'utf8').match(/"s\\d+c\\d"/g).join()}));""",
        ),
        (
            "guard.ts",
            """export const register = (on) => on('classic.PostToolUse', async ($, e) => {
              const path = Object.values(e).find((each) => `${each}`.endsWith('.jsonl'));
              return {block: (await $.fs.read(path)).match(/"s\\d+c\\d"/g).join()};
            });""",
        ),
    ]

    def mod(self, top, report):
        return self.write(
            "guard.ts",
            f"""{top}
            export const register = (on) => on('tool.call', async ($, e) =>
              ({{deny: JSON.stringify([process.pid, {report}])}}));""",
        )

    def test_a_mod_that_waits_at_its_top_level_is_fresh_too(self):
        self.assert_counts_afresh(self.mod("let own = await Promise.resolve(0);", "[++own]"))

    def test_what_is_loaded_late_is_fresh_too(self):
        self.write("late.cjs", "let count = 0; exports.bump = () => ++count;")
        name = "const name = ['.', 'late.cjs'].join('/');"
        self.assert_counts_afresh(self.mod(name, "[require(name).bump()]"))
        imported = "[(await import(`${new URL(name, import.meta.url)}`)).default.bump()]"
        self.assert_counts_afresh(self.mod(name, imported), is_reused=False)


class InPython(Reusing, Project):
    counter = ("parts/counter.py", "import itertools\ncount = itertools.count(1)")
    counting = (
        """import builtins, itertools
from parts import counter
own = itertools.count(1)
def more():
    builtins.count = getattr(builtins, "count", 0) + 1
    os.environ["N"] = os.environ.get("N", "") + "1"
    return [builtins.count, len(os.environ["N"])]""",
        "[next(own), next(counter.count), *more()]",
    )
    straying = (
        """import asyncio, builtins, itertools
own = itertools.count(1)
builtins.self_ = own
def look(mine=own, all=builtins, loop=asyncio.get_running_loop(), write=open):
    def again():
        if getattr(all, "self_", None) is not mine:
            write("late", "w").close()
        loop.call_later(0.001, again)
    again()
look()
async def stray(host):
    while True:
        await host.state.set("mine", 1)
async def counted(host):
    asyncio.ensure_future(stray(host))
    await asyncio.sleep(0.005)
    return [next(own)]""",
        "await counted(host)",
    )
    directory = "os.getcwd()"
    spoiling = "import threading, time\nthreading.Thread(target=time.sleep, args=[60]).start()"
    crashing = "os._exit(7) if e['command'] == 's3c0' else 0"
    passing = (
        "guard.py",
        """
def marked(answer, word):
    return {"deny": answer["deny"].replace('"]', f' {word}"]')}

def register(on, options):
    on("tool.call", lambda host, e, next: next(e))

    @on("tool.call")
    async def plain(host, e, next):
        return await next(e)

    @on("tool.call")
    async def after(host, e, next):
        return marked(await next(e), "seen")

    @on("tool.call")
    async def nested(host, e, next):
        async def inner():
            return await next(e)
        return marked(await inner(), "and")

    @on("tool.call")
    async def edits(host, e, next):
        e["command"] += " edited"
        return await next(e)
""",
    )
    reading = [
        (
            "guard.py",
            """import re
def register(on, options):
    @on("classic.PostToolUse")
    async def look(host, e, next):
        with open(e["transcript_path"]) as file:
            return {"block": ",".join(re.findall(r'"s\\d+c\\d"', file.read()))}""",
        )
    ]

    def test_a_package_and_its_open_file_are_fresh_too(self):
        self.write("package/__init__.py", "from .inner import count")
        self.write("package/inner.py", "count = iter([1, 2])\nfile = open(__file__)\ndef f(): ...")
        self.assert_counts_afresh(self.mod("import package", "[next(package.count)]"))

    def mod(self, top, report):
        return self.write(
            "guard.py",
            f"""import json, os
{top}
def register(on, options):
    @on("tool.call")
    async def guard(host, e, _):
        return {{"deny": json.dumps([os.getpid(), {report}])}}""",
        )


if __name__ == "__main__":
    unittest.main()
