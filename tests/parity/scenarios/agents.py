"""Subagents and their files."""

from scenario import (
    WATCH,
    Scenario,
    answers,
    bash,
    delegate,
    hook,
    markdown,
    note,
    on,
    once,
    say,
    write,
)

TOOLS = ["Read", "Bash", "Write"]
HOOKS = """hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - type: command
          command: exit 2
  Stop:
    - hooks:
        - type: command
          command: echo stopped >> notes"""


def agent(name, front="", subagent=(), files=None, **more):
    """The model hands a task to the type `helper`, whose front matter also has these lines."""
    text = f"---\nname: helper\ndescription: Helps.\n{front}\n---\n«role»\n"
    files = {".claude/agents/helper.md": text, **(files or {})}
    return Scenario(name, delegate("helper"), list(subagent), files=files, **more)


SCENARIOS = [
    Scenario(
        "a subagent's answer",
        delegate(),
        [*bash(f"{say('inner')}"), {"text": "«answer»"}],
        allow=["Bash"],
        prompts=["«prompt»"],
    ),
    Scenario(
        "a subagent meets the rules",
        delegate(),
        bash("touch A", "touch B", "touch C"),
        allow=["Bash(touch A)"],
        deny=["Bash(touch B)"],
    ),
    Scenario("a subagent has its parent's mode", delegate(), write("M"), mode="acceptEdits"),
    Scenario(
        "the events of a subagent",
        delegate(),
        bash("true"),
        hooks={
            event: [WATCH]
            for event in (
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "SubagentStart",
                "SubagentStop",
                "Stop",
            )
        },
        fields=["agent_type", "tool_name", "session_id"],
    ),
    Scenario(
        "the fields of a subagent's events",
        delegate(),
        hooks={"SubagentStart": [WATCH], "SubagentStop": [WATCH]},
        fields=["*"],
        differs={
            "Fields of events": {
                "SubagentStart: permission_mode": "text",
            }
        },
    ),
    Scenario(
        "SubagentStart: context",
        delegate(),
        hooks={"SubagentStart": [answers("SubagentStart", additionalContext="«context»")]},
    ),
    Scenario(
        "SubagentStop: status 2 goes on",
        delegate(),
        hooks={"SubagentStop": [once(f"{say('more')} >&2; exit 2")]},
    ),
    Scenario(
        "Task in a matcher",
        delegate(),
        hooks={
            "PreToolUse": [
                on(each, hook(note(each))) for each in ("Task", "Agent", "^Task$", "^(?!Agent$)")
            ]
        },
    ),
    Scenario(
        "Task in a rule",
        delegate(),
        deny=["Task(general-purpose)"],
        differs={"PostToolUseFailure after a refusal": {1: "refused"}},
    ),
    Scenario(
        "a subagent in the background",
        delegate(run_in_background=True),
        hooks={
            "PostToolUse": [WATCH],
            "Stop": [hook("touch stopped")],
            "SubagentStop": [hook("until [ -e stopped ]; do sleep 0.01; done", timeout=30)],
        },
        fields=["tool_response.status"],
    ),
    Scenario("a type that does not exist", delegate("missing")),
    agent(
        "a deny on a type",
        deny=["Agent(helper)"],
        differs={"PostToolUseFailure after a refusal": {1: "refused"}},
    ),
    agent("an agent's tools", "tools: Read, Bash", write("M"), mode="acceptEdits", offered=TOOLS),
    agent("an agent's tools as a list", "tools:\n  - Read", offered=TOOLS),
    agent("an agent's tools under a quoted key", '"tools": Read', offered=TOOLS),
    agent("an agent's empty tools", "tools: []", offered=TOOLS),
    agent(
        "an agent's tools with a specifier",
        "tools: Read, Bash(git *)",
        bash("touch M"),
        allow=["Bash"],
        offered=TOOLS,
        differs={
            "An agent's file": {
                "subagent 1. Bash touch M": "refused",
                "file M": None,
                "subagent was offered Bash": None,
            }
        },
    ),
    agent("an agent's tools that modrail lacks", "tools: Read, WebFetch, TodoWrite", offered=TOOLS),
    agent("an agent's disallowed tools", "disallowedTools: Bash", offered=TOOLS),
    agent(
        "an agent's allowed-tools",
        "allowed-tools: Read",
        offered=TOOLS,
        differs={
            "An agent's file": {
                1: "failed",
                "subagent heard «role»": None,
                "subagent requests": None,
                "subagent was offered Bash": None,
                "subagent was offered Read": None,
                "subagent was offered Write": None,
            }
        },
    ),
    agent("an agent's keys for display", "color: blue\nmodel: inherit"),
    agent(
        "an agent's model",
        "model: claude-other",
    ),
    agent(
        "an agent's turns",
        "maxTurns: 1",
        bash("touch A", "touch B"),
        allow=["Bash"],
        differs={"`Agent`": {1: "failed"}},
    ),
    agent(
        "an agent's mode",
        "permissionMode: acceptEdits",
        write("M"),
        differs={"An agent's file": {"subagent 1. Write M": "asked", "file M": None}},
    ),
    agent(
        "an agent's stricter mode",
        "permissionMode: plan",
        write("M"),
        allow=["Write"],
        differs={"`plan`": {"subagent 1. Write M": "refused"}},
    ),
    agent("an agent's hooks", HOOKS, bash("true")),
    agent(
        "an agent of the user and of the project",
        files={
            "~/.claude/agents/helper.md": markdown(
                "«user's role»", name="helper", description="Helps."
            )
        },
    ),
    Scenario(
        "an agent's description that is no YAML",
        delegate("helper"),
        files={
            ".claude/agents/helper.md": markdown(
                "«role»",
                name="helper",
                description='Use it when: asked. Example: <a>b</a>\\nuser: "hi"',
                tools="Read",
            )
        },
        offered=TOOLS,
    ),
    Scenario(
        "an agent in a folder, named otherwise",
        delegate("helper"),
        files={
            ".claude/agents/team/other.md": markdown("«role»", name="helper", description="Helps.")
        },
    ),
]
