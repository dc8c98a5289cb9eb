"""The table of scenarios, a file for each subject."""

from . import agents, commands, hook_answers, hook_events, mcp, plugins, rules, sandbox, settings

SUBJECTS = (hook_events, hook_answers, rules, settings, plugins, commands, agents, mcp, sandbox)
SCENARIOS = [scenario for subject in SUBJECTS for scenario in subject.SCENARIOS]
