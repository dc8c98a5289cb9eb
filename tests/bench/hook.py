"""A firing of `modrail hook` with a script mod, against a bare hook. See docs/performance.md."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

from compare import GUARDS

sys.path.insert(0, str(Path(__file__).parents[1] / "program"))
from project import BIN, ROOT, Project  # noqa: E402

BARE = "A bare Python hook"


def commands():
    modrail = f"{shlex.quote(str(BIN / 'modrail'))} hook --mod"
    return {
        BARE: f"{shlex.quote(sys.executable)} -S hook.py",
        "TypeScript, warm": f"{modrail} guard.ts",
        "Python, warm": f"{modrail} guard.py",
        "TypeScript, --idle 0": f"{modrail} guard.ts --idle 0",
        "Python, --idle 0": f"{modrail} guard.py --idle 0",
    }


def fire(project, name, command, number):
    """Gives the milliseconds until the hook has ended and its output is closed."""
    is_refused = number % 10 == 0
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "".join(filter(str.isalnum, name)),
        "cwd": str(project.folder),
        "transcript_path": "/dev/null",
        "tool_name": "Read",
        "tool_use_id": f"call{number}",
        "tool_input": {"file_path": ".env" if is_refused else "note"},
    }
    start = time.perf_counter()
    ran = subprocess.run(
        ["sh", "-c", command],
        input=json.dumps(event).encode(),
        cwd=project.folder,
        env=project.environment | {"MODRAIL_PYTHON": sys.executable},
        capture_output=True,
    )
    elapsed = time.perf_counter() - start
    if name == BARE:
        assert ran.returncode == 2 * is_refused, ran
    else:
        assert (ran.returncode, b'"deny"' in ran.stdout) == (0, is_refused), ran
    return 1000 * elapsed


def measure(project, firings):
    times = {name: [] for name in commands()}
    for number in range(firings):
        for name, command in commands().items():
            if "--idle" not in name or number < 10:
                times[name].append(fire(project, name, command, number))
    tenth = max(firings // 10, 1)
    return {
        name: {"ms": statistics.median(each[1:]), "last_ms": statistics.median(each[-tenth:])}
        for name, each in times.items()
    }


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench --hook", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--firings", type=int, default=500)
    arguments = parser.parse_args()
    project = Project()
    project.scratch_parent = os.environ.get("MODRAIL_BENCH_DIR", ROOT / "build")
    project.setUp()
    try:
        for name, text in GUARDS.items():
            project.write(name, text)
        os.sync()  # Or an fsync would wait for what was built.
        figures = measure(project, max(arguments.firings, 2))
    finally:
        project.doCleanups()
    if arguments.json:
        print(json.dumps(figures))
        return
    for name, figure in figures.items():
        ratio = figure["ms"] / figures[BARE]["ms"]
        verdict = ("met" if ratio < 1 else "NOT MET") if "warm" in name else ""
        print(
            f"{name:22}{figure['ms']:7.1f} ms{ratio:6.2f}x"
            f"{figure['last_ms']:8.1f} ms in the last tenth  {verdict}".rstrip()
        )


main()
