"""What the sandbox adds to a command. See docs/performance.md."""

import json
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "environments"))
from harness import Sandboxed, bash  # noqa: E402

COMMANDS = 300
ROUNDS = 5
FOLDERS = 2500
RULES = {"permissions": {"deny": ["Read(.env)", "Read(**/*.pem)", "Edit(*.lock)"]}}


def milliseconds(project, where, commands, settings):
    project.where = where
    project.sessions += 1
    flags = [*project.flags(settings), "--durability", "process"]
    start = time.monotonic()
    project.play(*[bash("cat tracked")] * commands, flags=flags, session=f"s{project.sessions}")
    elapsed = 1000 * (time.monotonic() - start)
    assert set(project.results(f"s{project.sessions}")) == {"one\n"}
    return elapsed


def measure(project, settings):
    """The first command has the start of the sandbox, so it is measured apart."""
    first, each = [], []
    for _ in range(ROUNDS):
        one, many = (
            milliseconds(project, "sandbox", count, settings)
            - milliseconds(project, "local", count, settings)
            for count in (1, 1 + COMMANDS)
        )
        first.append(one)
        each.append((many - one) / COMMANDS)
    return {"first_ms": statistics.median(first), "each_ms": statistics.median(each)}


def main():
    project = Sandboxed()
    project.setUp()
    try:
        project.make_repository()
        figures = {"a small repository": measure(project, None)}
        for index in range(10 * FOLDERS):
            project.write(f"src/{index % 50}/{index % FOLDERS}/{index}.txt", "")
        project.write(".env", "")
        figures["25,000 files and three rules with wildcards"] = measure(project, RULES)
    finally:
        project.doCleanups()
    if "--json" in sys.argv:
        print(json.dumps(figures))
        return
    for name, figure in figures.items():
        print(f"{name}: {figure['each_ms']:.2f} ms a command, {figure['first_ms']:.0f} ms at first")


main()
