"""Runs scenarios under Claude Code, and stores their outcomes for the everyday test.

Usage: record.py [PATTERN]    By default those that have no outcome yet.
"""

import os
import re
import sys

import outcomes
from scenarios import SCENARIOS
from stage import ClaudeCode, perform_all


def record(pattern):
    claude = ClaudeCode(os.environ["CLAUDE_PROGRAM"])
    stored = outcomes.load()
    seen = stored["outcomes"] if stored["version"] == claude.version() else {}
    chosen = [
        each
        for each in SCENARIOS
        if each.name not in seen or (pattern and re.search(pattern, each.name))
    ]
    for scenario, (got, _) in perform_all(chosen, claude):
        if changes := outcomes.mismatches(seen.get(scenario.name, {}), got):
            print(scenario.name, *changes, sep="\n  ")
        seen[scenario.name] = got
    outcomes.save(claude.version(), seen)


if __name__ == "__main__":
    record(sys.argv[1] if sys.argv[1:] else None)
