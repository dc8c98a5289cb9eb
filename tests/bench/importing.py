"""How the cost of `import` grows with a session's subagents. See docs/performance.md."""

import json
import resource
import shutil
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "program"))
from project import Project  # noqa: E402
from transcripts import Transcript  # noqa: E402

SUBAGENTS = (100, 1000)
CALLS_EACH = 5
ROUNDS = 3


def write_session(project, subagents):
    """Each subagent has a file of its own, as Claude Code keeps them."""
    shutil.rmtree(project.folder / "history", ignore_errors=True)
    parent = Transcript().user("go")
    for index in range(subagents):
        parent.call(f"asks{index}", "Agent", prompt=f"task {index}").result(f"asks{index}")
        helper = Transcript(isSidechain=True, agentId=f"a{index}").user(f"task {index}")
        for number in range(CALLS_EACH):
            helper.call(f"call{index}_{number}").result(f"call{index}_{number}")
        project.write(f"history/talk/subagents/agent-{index}.jsonl", helper.say("done").text)
    project.write("history/talk.jsonl", parent.say("done").text)


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_import(project, log, subagents):
    start, processor_start = time.monotonic(), processor_seconds()
    report = project.json("import", "history", "--log", log)
    assert report["subagents"] == subagents, report
    return time.monotonic() - start, processor_seconds() - processor_start


def measure(project, subagents):
    write_session(project, subagents)
    rounds = []
    for number in range(ROUNDS):
        log = project.home / f"{subagents}-{number}.db"
        rounds.append((*timed_import(project, log, subagents), timed_import(project, log, 0)[0]))
    medians = map(statistics.median, zip(*rounds, strict=True))
    figure = dict(zip(("seconds", "cpu_seconds", "again_seconds"), medians, strict=True))
    return {"subagents": subagents, "calls": subagents * (CALLS_EACH + 1), **figure}


def main():
    project = Project()
    project.setUp()
    try:
        small, large = (measure(project, count) for count in SUBAGENTS)
    finally:
        project.doCleanups()
    growth = large["cpu_seconds"] / small["cpu_seconds"]
    if "--json" in sys.argv:
        print(json.dumps({"sizes": [small, large], "growth": growth}))
        return
    for each in (small, large):
        print(
            "import of {subagents} subagents with {calls} calls: {seconds:.2f} s, "
            "{cpu_seconds:.2f} s of CPU; again with nothing new: {again_seconds:.2f} s".format(
                **each
            )
        )
    print(f"Ten times the input costs {growth:.1f} times the CPU.")


main()
