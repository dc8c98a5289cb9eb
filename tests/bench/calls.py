"""How long `modrail calls --grep` takes over an imported history. See docs/performance.md.

Usage: calls.py [--json] [CALLS]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

BIN = Path(os.environ.get("MODRAIL_BIN", Path(__file__).parents[2] / "build/release/bin"))
CALLS_A_SESSION = 100
ROUNDS = 5
COMMANDS = ["git status", "git diff", "npm test", "make", "ls src", "grep -rn", "cargo build"]
# Each is timed with the number of calls that it finds in every hundred.
SEARCHES = {"no-such-text": 0, "git commit": 1, "src/": 100}


def tool_use(index: int, chance: random.Random) -> tuple[str, dict[str, str]]:
    path = f"src/{chance.getrandbits(32):x}.ts"
    if index == 0:
        return "Bash", {"command": f"git add {path} && git commit -m 'Mend it'"}
    if index % 20 == 1:
        return "Write", {"file_path": path, "content": chance.randbytes(2000).hex()}
    if index % 3 == 0:
        return "Read", {"file_path": path}
    return "Bash", {"command": f"{chance.choice(COMMANDS)} {path}", "description": "Look at it"}


def messages(session: str, chance: random.Random) -> Iterator[tuple[str, object]]:
    """Most results have some hundred bytes, and one in ten has 8 KB."""
    yield "user", {"content": "Mend the failing test"}
    for index in range(CALLS_A_SESSION):
        id = f"toolu_{chance.getrandbits(96):024x}"
        name, input = tool_use(index, chance)
        use = {"type": "tool_use", "id": id, "name": name, "input": input}
        text = {"type": "text", "text": "Next I will look at what that file does."}
        yield "assistant", {"id": f"msg_{session}_{index}", "content": [text, use]}
        output = chance.randbytes(4000 if index % 10 == 5 else chance.randrange(400)).hex()
        result = {"type": "tool_result", "tool_use_id": id, "content": f"Exit code 1\n{output}"}
        yield "user", {"content": [{**result, "is_error": index % 25 == 0}]}


def write_history(folder: Path, calls: int) -> None:
    chance = random.Random(1)
    for number in range(calls // CALLS_A_SESSION):
        session = f"session-{number}"
        shared = {"sessionId": session, "cwd": "/project", "timestamp": "2025-03-01T10:00:00Z"}
        lines = (
            json.dumps({**shared, "type": kind, "uuid": str(index), "message": message}) + "\n"
            for index, (kind, message) in enumerate(messages(session, chance))
        )
        (folder / f"{session}.jsonl").write_text("".join(lines))


def seconds_to_find(log: Path, text: str, expected: int) -> float:
    start = time.monotonic()
    words = [BIN / "modrail", "calls", "--grep", text, "--log", log]
    found = subprocess.run(words, capture_output=True, check=True).stdout
    elapsed = time.monotonic() - start
    assert len(found.splitlines()[1:]) == expected, text
    return elapsed


def main() -> None:
    calls = next((int(word) for word in sys.argv[1:] if word.isdigit()), 100_000)
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log.db"
        write_history(Path(folder), calls)
        words = [BIN / "modrail", "import", folder, "--log", log]
        subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
        for text, share in SEARCHES.items():
            found = calls // CALLS_A_SESSION * share
            times = [seconds_to_find(log, text, found) for _ in range(ROUNDS)]
            figures[text] = {"calls": calls, "found": found, "seconds": statistics.median(times)}
    if "--json" in sys.argv:
        print(json.dumps(figures))
        return
    for figure in figures.values():
        print("calls --grep finds {found:,} of {calls:,} calls in {seconds:.2f} s".format(**figure))


if __name__ == "__main__":
    main()
