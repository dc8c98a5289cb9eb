"""When hooks run, and what they are told."""

from scenario import (
    ERROR,
    NO_START,
    WATCH,
    Scenario,
    answers,
    bash,
    blocks,
    call,
    hook,
    note,
    on,
    prints,
    read,
    specific,
    together,
    write,
)

TOOL_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch"]
RUN_EVENTS = ["SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "SessionEnd"]
PID = "@SCRATCH@/pid"
AWAIT_HOOK = f"while kill -0 $(cat {PID}); do sleep 0.02; done"


def in_background(command, **more):
    return hook(f"echo $$ > {PID}; {command}", **{"async": True}, **more)


def watching(*events):
    return {event: [WATCH] for event in events}


def result_of(name, replies, **more):
    """The shapes of the last call's input and result."""
    tool = replies[-1]["tool_calls"][0]["name"]
    fields = ["tool_input", "tool_response.*", "tool_response.file.*"]
    return Scenario(name, replies, hooks={"PostToolUse": [on(tool, WATCH)]}, fields=fields, **more)


def conditions(name, replies, *rules, **more):
    """Notes which hooks run, of one for each `if`."""
    hooks = [
        hook(f'echo "$(grep -o "toolu_[a-z0-9]*") {rule}" >> "@PROJECT@/notes"', **{"if": rule})
        for rule in rules
    ]
    return Scenario(name, replies, hooks={"PreToolUse": hooks}, **more)


MATCHERS = ["", "*", "Bash", "Read|Bash", "Read, Bash", "B.*", "^ash", "as.", "Read", "(?!Read)^.+"]

SCENARIOS = [
    Scenario(
        "the events of a run", bash("true", "ls missing"), hooks=watching(*RUN_EVENTS, *TOOL_EVENTS)
    ),
    Scenario(
        "the fields of a run's events",
        hooks=watching(*RUN_EVENTS),
        fields=["*"],
        differs={
            "Fields of events": {
                "SessionStart: model": "text",
                "SessionStart: permission_mode": "text",
                "SessionEnd: permission_mode": "text",
            }
        },
    ),
    Scenario(
        "the fields of a call's events",
        bash("true"),
        hooks=watching(*TOOL_EVENTS),
        fields=["*", "tool_calls.0.*"],
    ),
    Scenario(
        "the fields of a failure",
        bash("ls missing"),
        hooks=watching("PostToolUseFailure"),
        fields=["*"],
    ),
    Scenario(
        "the fields of a question",
        bash("touch M"),
        hooks=watching("PermissionRequest"),
        fields=["*"],
        differs={
            "PermissionRequest": {
                "PermissionRequest: asked_by": "text",
                "PermissionRequest: reason": "text",
                "PermissionRequest: tool_use_id": "text",
            },
        },
    ),
    Scenario(
        "the values of a resumed session's events",
        hooks=watching(*RUN_EVENTS),
        mode="acceptEdits",
        prompts=["first", "second"],
        fields=["source", "reason", "prompt", "last_assistant_message", "session_id"],
    ),
    Scenario(
        "the events of a model's error", [ERROR], hooks=watching(*RUN_EVENTS), exit_status=True
    ),
    Scenario(
        "the events of a compaction",
        [{"text": "done"}, {"text": "<summary>«summary»</summary>"}],
        hooks=watching("PreCompact", "PostCompact", "SessionStart", "UserPromptSubmit", "Stop"),
        prompts=["go", "/compact briefly", "more"],
        fields=["trigger", "custom_instructions", "source", "compact_summary"],
    ),
    Scenario(
        "the events of a refused call",
        bash("touch M"),
        deny=["Bash(touch *)"],
        hooks=watching(*TOOL_EVENTS, "PermissionDenied"),
        differs={"PermissionDenied": {"events": "PreToolUse PermissionDenied PostToolBatch"}},
    ),
    Scenario(
        "the events of an unknown tool and of a wrong input",
        [call("Missing", what="x"), call("Bash", comand="true")],
        hooks=watching(*TOOL_EVENTS),
    ),
    Scenario(
        "the events of two calls in one reply",
        [together(*bash("touch M", "touch N"))],
        allow=["Bash"],
        hooks=watching(*TOOL_EVENTS),
    ),
    Scenario(
        "a call after a failed one in its reply",
        [together(*bash("exit 3", "touch N"))],
        allow=["Bash"],
    ),
    Scenario(
        "status 1 that is no failure",
        bash("grep x a", "diff a b", "test -e c", "false", "cat a | grep x"),
        allow=["Bash"],
        files={"a": "a", "b": "b"},
    ),
    Scenario(
        "the event of a file of instructions",
        hooks=watching("InstructionsLoaded"),
        files={"CLAUDE.md": "«instructions»"},
    ),
    result_of(
        "the result of Bash",
        bash("echo hello"),
    ),
    result_of("the result of Read", read("a.txt"), files={"a.txt": "a\n"}),
    result_of(
        "the result of Write",
        write("~/../project/a.txt"),
        mode="acceptEdits",
        differs={"Fields of `tool_response`": {"PostToolUse: tool_response.userModified": None}},
    ),
    result_of(
        "the result of Edit",
        [*read("a.txt"), call("Edit", file_path="a.txt", old_string="a", new_string="b")],
        files={"a.txt": "a\n"},
        mode="acceptEdits",
        differs={
            "Fields of events": {
                "PostToolUse: tool_input": {
                    "file_path": "@PROJECT@/a.txt",
                    "old_string": "a",
                    "new_string": "b",
                }
            }
        },
    ),
    result_of(
        "the result of Grep",
        [call("Grep", pattern="a")],
        files={"a.txt": "a\n"},
        flags=["--allowedTools", "Grep"],
    ),
    result_of(
        "the result of Glob",
        [call("Glob", pattern="*.txt")],
        files={"a.txt": "a\n"},
        flags=["--allowedTools", "Glob"],
    ),
    Scenario(
        "matchers",
        bash("true"),
        hooks={"PreToolUse": [on(each, hook(note(f"[{each}]"))) for each in MATCHERS]},
    ),
    Scenario(
        "matchers that are near misses",
        bash("true"),
        hooks={
            "PostToolUse": [on(each, hook(note(each))) for each in ("bash", "Bas", "Bash(true)")]
        },
    ),
    Scenario(
        "a guard whose matcher can never match",
        bash("true"),
        hooks={"PreToolUse": [on("Bash(true)", blocks("reason"))]},
        differs={"Broken settings": NO_START},
    ),
    Scenario(
        "matchers on other events",
        hooks={
            "SessionStart": [on(each, hook(note(each))) for each in ("startup", "resume")],
            "Stop": [on("anything", hook(note("Stop")))],
        },
    ),
    conditions(
        "conditions on commands",
        bash(
            "git status",
            "X=1 git log",
            "true && git log",
            "echo $(git log)",
            "echo git log",
            "echo $HOME",
        ),
        "Bash(git *)",
        "Bash(git log *)",
        mode="bypassPermissions",
        prepare="git init -q; git commit -q --allow-empty -m first",
    ),
    conditions(
        "conditions on paths",
        write("src/a.ts", "lib/src/b.py"),
        "Write(*.ts)",
        "Edit(*.ts)",
        "Edit",
        "Write(src/**)",
        "Write(**/src/**)",
        mode="acceptEdits",
        differs={
            "`if` with `Edit`": {
                "notes": [
                    "toolu_model1 Edit",
                    "toolu_model1 Edit(*.ts)",
                    "toolu_model1 Write(**/src/**)",
                    "toolu_model1 Write(*.ts)",
                    "toolu_model1 Write(src/**)",
                    "toolu_model2 Edit",
                    "toolu_model2 Write(**/src/**)",
                ]
            }
        },
    ),
    Scenario(
        "a condition on an event with no tool",
        hooks={"Stop": [hook(note("ran"), **{"if": "Bash(*)"})]},
    ),
    Scenario(
        "a hook's directory and variables",
        bash("cd sub", "true"),
        files={"sub/a": ""},
        settings={"env": {"FROM_SETTINGS": "set"}},
        hooks={
            "PreToolUse": [
                hook(
                    note(
                        "$PWD $CLAUDE_PROJECT_DIR $CLAUDECODE $CLAUDE_CODE_SESSION_ID "
                        "$FROM_SETTINGS ${ANTHROPIC_API_KEY:+key}"
                    )
                ),
                WATCH,
            ]
        },
        fields=["cwd"],
    ),
    Scenario(
        "a hook marked once, in settings",
        bash("true", "pwd"),
        hooks={"PreToolUse": [hook(note("ran"), once=True)]},
    ),
    Scenario(
        "the transcript",
        bash("echo hello"),
        hooks={
            "SessionEnd": [
                hook(
                    'file=$(sed \'s/.*"transcript_path":"\\([^"]*\\)".*/\\1/\'); '
                    'grep -oE \'"(role":"assistant|type":"tool_use|type":"tool_result|'
                    'toolUseResult|gitBranch)"\' "$file" '
                    '| tr -d \'"\' | sort -u >> "@PROJECT@/notes"',
                    timeout=30,
                )
            ]
        },
        differs={
            "The transcript": {
                "notes": ["role:assistant", "toolUseResult", "type:tool_result", "type:tool_use"]
            }
        },
    ),
    Scenario(
        "an async hook's context arrives later",
        bash(f"until [ -s {PID} ]; do sleep 0.01; done; {AWAIT_HOOK}", "sleep $SETTLE", "true"),
        mode="bypassPermissions",
        hooks={
            "UserPromptSubmit": [
                in_background(prints(specific("UserPromptSubmit", additionalContext="«late»")))
            ]
        },
    ),
    Scenario(
        "an async hook's timeout",
        bash(f"sleep $SETTLE; {AWAIT_HOOK}"),
        mode="bypassPermissions",
        hooks={"UserPromptSubmit": [in_background(f"sleep 8; {note('outlived it')}", timeout=0.3)]},
        differs={"`async` hooks": {"notes": None}},
    ),
    Scenario(
        "later hooks are told the rewritten input",
        bash("touch M"),
        allow=["Bash"],
        hooks={
            "PreToolUse": [answers("PreToolUse", updatedInput={"command": "touch N"})],
            **watching("PostToolUse", "PostToolBatch"),
        },
        fields=["tool_input", "tool_calls.0.tool_input"],
    ),
    Scenario(
        "the model's name in an event",
        bash("true"),
        hooks=watching("PreToolUse", "Stop"),
        fields=["model"],
    ),
    Scenario(
        "the mode in an event",
        bash("true"),
        hooks=watching("UserPromptSubmit", "PreToolUse"),
        mode="acceptEdits",
        fields=["permission_mode"],
    ),
    Scenario(
        "the failure of a file tool", read("missing"), hooks=watching("PreToolUse", "PostToolUse")
    ),
    Scenario(
        "a call that times out",
        [call("Bash", command="true; sleep 5; touch M", timeout=200)],
        allow=["Bash"],
        differs={"A command that times out": {1: "failed", "file M": None, "model requests": 2}},
    ),
    Scenario(
        "Bash's output in an event",
        bash("echo out; echo err >&2"),
        allow=["Bash"],
        hooks=watching("PostToolUse"),
        fields=["tool_response.stdout", "tool_response.stderr"],
    ),
    Scenario(
        "a hook's directory after cd leaves the project",
        bash("cd ..", "true"),
        mode="bypassPermissions",
        hooks=watching("PreToolUse"),
        fields=["cwd"],
        differs={"`cd` out of the project": {"PreToolUse 2: cwd": "@SCRATCH@"}},
    ),
]
