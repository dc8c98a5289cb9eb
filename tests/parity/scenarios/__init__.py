"""The table of scenarios, a file for each subject."""

from . import (
    agents,
    commands,
    hook_answers,
    hook_events,
    instructions,
    language_servers,
    mcp,
    plugins,
    rules,
    sandbox,
    settings,
    skills,
)

SUBJECTS = (
    hook_events,
    hook_answers,
    rules,
    settings,
    plugins,
    commands,
    skills,
    instructions,
    agents,
    mcp,
    sandbox,
    language_servers,
)
SCENARIOS = [scenario for subject in SUBJECTS for scenario in subject.SCENARIOS]
