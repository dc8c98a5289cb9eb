"""Claude Code's own variables, which a mod sets in the middle of a session."""

from scenario import bash, delegate

from scenarios.mod_session import at_first, with_mod

SUBAGENT = "CLAUDE_CODE_SUBAGENT_MODEL"
BREAKDOWN = """const {breakdown} = (await $.session.usage({breakdown: 'summary'})).context;
  await note($, 'told', [breakdown.rawMaxTokens, breakdown.isAutoCompactEnabled]);"""


def setting(name, variables, *replies, then=""):
    calls = "".join(f"await $.env.set('{k}', '{v}');" for k, v in variables.items())
    return with_mod(
        f"a variable {name}",
        at_first("tool.call", calls + then),
        replies=[*bash("true"), *replies],
        allow=["Bash"],
    )


SCENARIOS = [
    setting("names the subagents' model", {SUBAGENT: "claude-other"}, *delegate()),
    setting("gives way to a choice", {SUBAGENT: "claude-other"}, *delegate(model="haiku")),
    setting(
        "forces the subagents' model",
        {SUBAGENT: "claude-other", f"{SUBAGENT}_FORCE": "1"},
        *delegate(model="haiku"),
    ),
    setting(
        "says what haiku is",
        {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-other"},
        *delegate(model="haiku"),
    ),
    setting("narrows the window", {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "50000"}, then=BREAKDOWN),
    setting("switches compaction off", {"DISABLE_AUTO_COMPACT": "1"}, then=BREAKDOWN),
    setting(
        "keeps Bash in the project",
        {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"},
        *bash("mkdir inner; cd inner", "touch here"),
    ),
]
