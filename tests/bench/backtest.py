"""How fast script mods are backtested. See docs/performance.md."""

import argparse
import json
import random
import resource
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "program"))
from project import Project  # noqa: E402

BAR = 5000
PROJECTS = 20
HISTORIES = {"5 to 50 calls a session": (5, 50), "5 calls a session": (5, 5)}
# Each keeps a count in a module that it imports, and refuses the third push of a session.
FILES = {
    "count.ts": "export const pushes = {count: 0};",
    "guard.ts": r"""import {pushes} from './count';
export const register = (on) => {
  on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
    if (/\bgit\b.*\bpush\b/.test(e.command) && ++pushes.count === 3) return {deny: 'enough'};
    return next(e);
  });
};""",
    "count.py": "import itertools\npushes = itertools.count(1)",
    "guard.py": r"""import re
import count
def register(on, options):
    @on("tool.call", {"tool": "Bash"})
    async def guard(host, e, go_on):
        if re.search(r"\bgit\b.*\bpush\b", e["command"]) and next(count.pushes) == 3:
            return {"deny": "enough"}
        return await go_on(e)""",
}
CANDIDATES = {
    "A rule": ["--disallowedTools", "Bash(rm *)"],
    "TypeScript": ["--mod", "guard.ts"],
    "Python": ["--mod", "guard.py"],
}


def transcript(session, root, commands):
    messages = [("user", f"task {session}")]
    for index, command in enumerate(commands):
        name = f"{session}-call{index}"
        use = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": name, "content": f"{name} " * 20}
        messages += [("assistant", [use]), ("user", [result])]
    for index, (role, content) in enumerate(messages):
        yield {
            "type": role,
            "uuid": f"{session}-{index}",
            "parentUuid": f"{session}-{index - 1}" if index else None,
            "sessionId": session,
            "cwd": str(root),
            "timestamp": "2026-01-01T00:00:00Z",
            "message": {"role": role, "id": f"{session}-message{index}", "content": content},
        }


def make_history(project, calls, sizes):
    """Gives the number of calls, and of the sessions that push three times."""
    chance = random.Random(1)
    made = hits = 0
    while made < calls:
        root = project.folder / f"project{chance.randrange(PROJECTS)}"
        root.mkdir(exist_ok=True)
        words = ["git push origin", "make test", "ls -la", "cat README", "git diff"]
        commands = [f"{chance.choice(words)} {n}" for n in range(chance.randint(*sizes))]
        lines = map(json.dumps, transcript(f"s{made}", root, commands))
        project.write(f"history/s{made}.jsonl", "\n".join(lines) + "\n")
        made += len(commands)
        hits += sum("push" in each for each in commands) >= 3
    project.modrail("import", "history")
    return made, hits


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(project, flags, calls, hits):
    start, cpu = time.perf_counter(), cpu_seconds()
    report = project.json("backtest", *flags, status=None)
    elapsed = time.perf_counter() - start
    assert (report["decisions"], report["failures"]) == (calls, []), report["failures"][:1]
    assert len(report["changes"]) == (hits if "--mod" in flags else 0)
    return {"rate": calls / elapsed, "cpu_us": 1e6 * (cpu_seconds() - cpu) / calls}


def measure_history(sizes, arguments):
    project = Project()
    project.setUp()
    try:
        for name, text in FILES.items():
            project.write(name, text)
        history = make_history(project, arguments.calls, sizes)
        rounds = [
            {name: measure(project, flags, *history) for name, flags in CANDIDATES.items()}
            for _ in range(arguments.rounds)
        ]
    finally:
        project.doCleanups()
    return {
        name: {key: statistics.median(each[name][key] for each in rounds) for key in figures}
        for name, figures in rounds[0].items()
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench --backtest", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--calls", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    figures = {name: measure_history(sizes, arguments) for name, sizes in HISTORIES.items()}
    if arguments.json:
        print(json.dumps(figures))
        return
    for history, candidates in figures.items():
        for name, figure in candidates.items():
            print(
                f"{history:25}{name:12}{figure['rate']:8,.0f} decisions/s"
                f"{figure['cpu_us']:7.0f} µs of CPU each  "
                f"{'met' if figure['rate'] >= BAR else 'NOT MET'}"
            )


main()
