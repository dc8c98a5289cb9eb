"""The outcomes that Claude Code gave, and those that follow from them for modrail."""

import json
from pathlib import Path

from scenario import NO_START
from scenarios import SUBJECTS

FOLDER = Path(__file__).with_name("claude-code")


def file_of(subject):
    return FOLDER / f"{subject.__name__.rpartition('.')[2]}.json"


def load():
    """Gives {"version": ..., "outcomes": {scenario: facts}}, from the files of all subjects."""
    files = [json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))]
    [version] = {each["version"] for each in files}
    outcomes = {name: facts for each in files for name, facts in each["outcomes"].items()}
    return {"version": version, "outcomes": outcomes}


def save(version, outcomes):
    for subject in SUBJECTS:
        own = {each.name: outcomes[each.name] for each in subject.SCENARIOS}
        text = json.dumps({"version": version, "outcomes": own}, indent=1, ensure_ascii=False)
        file_of(subject).write_text(text + "\n", encoding="utf-8")


def expected_of_modrail(scenario, seen):
    """Claude Code's facts, with the scenario's differences. Each of those must be one."""
    expected = dict(seen)
    for topic, changes in scenario.differs.items():
        assert changes, f"{topic}: no fact is named"
        if changes == NO_START:
            expected = {}
        for key, value in changes.items():
            if isinstance(key, int):
                [key] = [each for each in seen if each.startswith(f"{key}. ")]
            assert seen.get(key) != value, f"{topic}: Claude Code too gives {key}: {value}"
            expected[key] = value
    return {key: value for key, value in expected.items() if value is not None}


def mismatches(expected, got):
    return [
        f"{key}: expected {expected.get(key)!r}, got {got.get(key)!r}"
        for key in expected | got
        if expected.get(key) != got.get(key)
    ]
