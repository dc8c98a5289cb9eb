"""What snapshots cost. See docs/performance.md."""

import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "environments"))
from harness import BYPASS, Placed, bash, call  # noqa: E402

ROUNDS = 5
FOLDERS = 2500
FILES = 25_000


def text_of(size, seed):
    """Lines of words, which compress about as well as source code does."""
    chance = random.Random(seed)
    words = [
        "".join(chance.choices("abcdefghijklmnopqrstuvwxyz_", k=7)) for _ in range(size // 200)
    ]
    lines = (f"{index} {' '.join(chance.choices(words, k=6))}\n" for index in range(size // 54))
    return "".join(lines)


def edits(name, count):
    """Each changes another line, and the next round changes it back."""
    pairs = [(f"\n{index} ", f"\n{index}: ") for index in range(1, 1 + count // 2)]
    return [
        call("Edit", file_path=name, old_string=old, new_string=new)
        for old, new in pairs + [pair[::-1] for pair in pairs]
    ]


def milliseconds(project, replies, snapshots):
    project.sessions += 1
    session = f"s{project.sessions}"
    words = ["run", "go", "--session", session, *project.script(*replies), *BYPASS]
    start = time.monotonic()
    project.modrail(*words, "--snapshots", snapshots)
    elapsed = 1000 * (time.monotonic() - start)
    assert not any(
        each["result"].get("isError") for each in project.records("tool.finished", session)
    )
    return elapsed


def added_ms(project, replies):
    """What snapshots add to each of the calls. A run of one command has the first snapshot."""
    each = []
    for _ in range(ROUNDS):
        first, all_calls = (
            milliseconds(project, [bash("true"), *more], "on")
            - milliseconds(project, [bash("true"), *more], "off")
            for more in ([], replies)
        )
        each.append((all_calls - first) / len(replies))
    return statistics.median(each)


def git_status_ms(project):
    times = []
    for _ in range(21):
        start = time.monotonic()
        subprocess.run(["git", "status"], cwd=project.folder, stdout=subprocess.DEVNULL, check=True)
        times.append(1000 * (time.monotonic() - start))
    return statistics.median(times)


def make_repository(project):
    for index in range(FILES):
        project.write(f"src/{index % 50}/{index % FOLDERS}/{index}.txt", text_of(2000, index))
    project.write("src/7/7/small.txt", text_of(10_000, 1))
    project.write("src/7/7/large.txt", text_of(550_000, 2))
    project.write(".gitignore", "build/\n*.o\n")
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "all"]):
        subprocess.run(["git", *identity, *words], cwd=project.folder, check=True)


def measure_times(project):
    make_repository(project)
    first = [bash("true")]
    plain_ms = milliseconds(project, first, "off")
    writes = [
        call("Write", file_path="src/7/7/new.txt", content=text_of(2000, n)) for n in range(200)
    ]
    return {
        "the first snapshot of a store, ms": milliseconds(project, first, "on") - plain_ms,
        "the first snapshot of a later session, ms": milliseconds(project, first, "on") - plain_ms,
        "a Read, ms": added_ms(project, [call("Read", file_path=".gitignore")] * 1000),
        "a Write of 2 kB, ms": added_ms(project, writes),
        "an Edit of 10 kB, ms": added_ms(project, edits("src/7/7/small.txt", 200)),
        "an Edit of 550 kB, ms": added_ms(project, edits("src/7/7/large.txt", 100)),
        "a Bash call, ms": added_ms(project, [bash("true")] * 40),
        "git status, ms": git_status_ms(project),
    }


def measure_room(project):
    project.write("large.txt", text_of(550_000, 2))
    milliseconds(project, edits("large.txt", 400)[:200], "on")
    stored = [*project.home.glob("log.db*"), *project.home.glob("log.db.trees/**/*")]
    return {
        "200 edits of 550 kB, MB on disk": sum(each.stat().st_blocks for each in stored) * 512e-6
    }


def main():
    figures = {}
    for measure in (measure_times, measure_room):
        project = Placed()
        project.setUp()
        try:
            figures |= measure(project)
        finally:
            project.doCleanups()
    if "--json" in sys.argv:
        print(json.dumps(figures))
        return
    for name, figure in figures.items():
        print(f"{name}: {figure:.2f}")


main()
