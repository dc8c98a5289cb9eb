"""What a scenario is, and the words in which the table is written.

In any text of a scenario, @PROJECT@, @HOME@ and @SCRATCH@ stand for its folders, and @MOCK@ for the
mock's address. Text between « and » is a marker: the outcome says which markers reached a model.
`sleep $SETTLE` gives a program time for what it does in the background.
"""

import json
import shlex
from dataclasses import dataclass, field

# A prompt that holds one of these belongs to a subagent, or to a hook's model.
SUBTASK = "Do the subtask."
QUESTION = "Judge the event."
ERROR = "error"
NO_START = {"refused to start": True}


@dataclass
class Scenario:
    name: str
    # The model's replies, in order; after them it says "done". With [ERROR] each request fails.
    replies: list = field(default_factory=list)
    subagent: list = field(default_factory=list)
    judge: list = field(default_factory=list)
    is_overloaded: bool = False  # Then only a model with "other" in its name answers.

    # These go into the user's settings.
    allow: list = field(default_factory=list)
    ask: list = field(default_factory=list)
    deny: list = field(default_factory=list)
    hooks: dict = field(default_factory=dict)  # By event: hooks, or groups of them.
    settings: dict = field(default_factory=dict)

    # Text, JSON or a Link, by its path from the project. `~/` is home, `/etc/claude-code/` works.
    files: dict = field(default_factory=dict)
    prepare: str = ""  # A shell command, run in the project once the files are there.
    start_in: str = "."
    environment: dict = field(default_factory=dict)
    mode: str = "default"
    flags: list = field(default_factory=list)
    trusted: bool = True
    prompts: list = field(default_factory=lambda: ["go"])  # Each later one resumes the session.

    # What else the outcome holds: these fields of the events that WATCH saw (`*` and `NAME.*` give
    # the types of all), whether these tools were offered, whether these phrases reached a model,
    # and the exit status.
    fields: list = field(default_factory=list)
    offered: list = field(default_factory=list)
    phrases: list = field(default_factory=list)
    exit_status: bool = False

    # By the topic of a row in the docs' table of differences: the facts in which modrail's outcome
    # is not Claude Code's. A number stands for that call of the model's, and the value None for a
    # fact that modrail's lacks. NO_START stands for the whole outcome.
    differs: dict = field(default_factory=dict)

    @property
    def is_managed(self):
        return any(name.startswith("/etc/") for name in self.files)

    @property
    def is_sandboxed(self):
        return "sandbox" in self.settings


@dataclass
class Link:
    target: str


def call(tool, **arguments):
    return {"tool_calls": [{"name": tool, "input": arguments}]}


def together(*replies):
    return {"tool_calls": [use for reply in replies for use in reply["tool_calls"]]}


def bash(*commands):
    """A reply for each command."""
    return [call("Bash", command=command) for command in commands]


def read(*paths):
    return [call("Read", file_path=path) for path in paths]


def write(*paths):
    return [call("Write", file_path=path, content="new") for path in paths]


def delegate(kind="general-purpose", **more):
    more = {"run_in_background": False, **more}
    return [call("Agent", description="A subtask", prompt=SUBTASK, subagent_type=kind, **more)]


def hook(command, **more):
    return {"type": "command", "command": command, **more}


def on(matcher, *hooks):
    return {"matcher": matcher, "hooks": list(hooks)}


def say(text):
    """A command that prints a marker, and does not hold it: errors may quote their command."""
    return f"printf '\\302\\253%s\\302\\273\\n' \"{text}\""


def note(text):
    """A command that adds a line to the project's file `notes`."""
    return f'echo "{text}" >> "@PROJECT@/notes"'


def prints(answer):
    return f"printf '%s\\n' {shlex.quote(json.dumps(answer))}"


def specific(event, **fields):
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def answers(event, **fields):
    return hook(prints(specific(event, **fields)))


def decides(decision, **fields):
    return answers("PreToolUse", permissionDecision=decision, **fields)


def blocks(reason):
    return hook(f"{say(reason)} >&2; exit 2")


def once(command):
    """A hook that runs `command` the first time only."""
    return hook(f'mkdir "@SCRATCH@/once" 2>/dev/null || exit 0; {command}')


def hooks_of(**events):
    """The `hooks` object of a settings file. A hook that is in no group gets its own."""
    return {
        event: [each if "hooks" in each else {"hooks": [each]} for each in entries]
        for event, entries in events.items()
    }


def markdown(body, **front):
    return (
        "---\n"
        + "".join(f"{k.replace('_', '-')}: {v}\n" for k, v in front.items())
        + f"---\n{body}\n"
    )


def servers(*names, **more):
    """MCP servers that the mock plays."""
    entries = {name: {"type": "http", "url": f"@MOCK@/mcp/{name}", **more} for name in names}
    return {"mcpServers": entries}


WATCH = hook('printf "%s\\n" "$(cat)" >> "@SCRATCH@/events"', timeout=60)
