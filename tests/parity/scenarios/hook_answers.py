"""What a hook's answer does."""

import json
from urllib.parse import quote

from scenario import (
    NO_START,
    QUESTION,
    WATCH,
    Scenario,
    answers,
    bash,
    blocks,
    decides,
    hook,
    note,
    once,
    prints,
    say,
    specific,
    write,
)


def posts(status, body="", **more):
    text = body if isinstance(body, str) else json.dumps(body)
    return {"type": "http", "url": f"@MOCK@/hook/{status}/{quote(text, safe='')}", **more}


def guarded(name, *hooks, allow=("Bash",), **more):
    """One call, which makes the file M unless these PreToolUse hooks stop it."""
    return Scenario(name, bash("touch M"), allow=list(allow), hooks={"PreToolUse": hooks}, **more)


def requested(name, decision, replies=None, **more):
    """A call that asks, and a PermissionRequest hook that answers."""
    # The first answer may cut the other hooks short, and one of those notes the question.
    answer = prints(specific("PermissionRequest", decision=decision))
    hooks = {"PermissionRequest": [hook(f"sleep $SETTLE; {answer}")]}
    return Scenario(name, replies or bash("touch M"), hooks=hooks, **more)


def after(name, *hooks, **more):
    return Scenario(name, bash(say("output")), allow=["Bash"], hooks={"PostToolUse": hooks}, **more)


DENY = specific("PreToolUse", permissionDecision="deny", permissionDecisionReason="«reason»")
ALLOW = specific("PreToolUse", permissionDecision="allow")
ASKED = {1: "asked", "file M": None}
HALT = hook(prints({"continue": False, "stopReason": "enough"}))
JUDGE = {"type": "prompt", "prompt": f"{QUESTION} $ARGUMENTS"}
OBJECTION = {"text": '{"ok": false, "reason": "«objection»"}'}
CONSENT = {"text": '{"ok": true, "reason": "fine"}'}
TOUCH = [{"toolName": "Bash", "ruleContent": "touch *"}]

SCENARIOS = [
    guarded("PreToolUse: status 2 refuses", blocks("reason")),
    guarded("PreToolUse: plain output is nothing", hook(say("chatter"))),
    guarded("PreToolUse: an empty object abstains", hook("echo {}"), allow=[]),
    guarded("PreToolUse: deny", hook(prints(DENY))),
    guarded("PreToolUse: deny with no reason", decides("deny")),
    guarded("PreToolUse: allow", decides("allow", permissionDecisionReason="«why»"), allow=[]),
    guarded(
        "PreToolUse: ask",
        decides("ask"),
        differs={"A hook's `ask`, without a terminal": {1: "asked"}},
    ),
    guarded(
        "PreToolUse: ask in bypassPermissions",
        decides("ask"),
        mode="bypassPermissions",
        differs={"A hook's `ask`, without a terminal": {1: "asked"}},
    ),
    guarded("PreToolUse: allow in dontAsk", decides("allow"), allow=[], mode="dontAsk"),
    guarded("PreToolUse: allow against a deny rule", decides("allow"), deny=["Bash(touch *)"]),
    guarded("PreToolUse: allow against an ask rule", decides("allow"), ask=["Bash(touch *)"]),
    guarded("PreToolUse: ask against a deny rule", decides("ask"), deny=["Bash(touch *)"]),
    guarded("PreToolUse: deny beats allow", decides("allow"), decides("deny"), decides("ask")),
    guarded(
        "PreToolUse: ask beats allow",
        decides("ask"),
        decides("allow"),
        differs={"A hook's `ask`, without a terminal": {1: "asked"}},
    ),
    guarded("PreToolUse: a refusal cancels no sibling", blocks("reason"), hook(note("ran"))),
    guarded("PreToolUse: the older block", hook(prints({"decision": "block", "reason": "«old»"}))),
    guarded("PreToolUse: the older approve", hook(prints({"decision": "approve"})), allow=[]),
    guarded(
        "PreToolUse: the older approve beside deny", hook(prints({"decision": "approve", **DENY}))
    ),
    guarded(
        "PreToolUse: the older block beside allow", hook(prints({"decision": "block", **ALLOW}))
    ),
    guarded("PreToolUse: status 2 with deny", hook(f"{prints(DENY)}; {say('error')} >&2; exit 2")),
    guarded(
        "PreToolUse: status 2 with allow", hook(f"{prints(ALLOW)}; {say('error')} >&2; exit 2")
    ),
    guarded("PreToolUse: status 1 with deny", hook(f"{prints(DENY)}; exit 1")),
    guarded(
        "PreToolUse: status 1 with allow",
        hook(f"{prints(ALLOW)}; exit 1"),
        allow=[],
        differs={"A guard that fails": ASKED},
    ),
    guarded("PreToolUse: deny over many lines", hook(f"echo; echo '{json.dumps(DENY, indent=2)}'")),
    guarded("PreToolUse: deny with unknown keys", hook(prints({**DENY, "extra": 1}))),
    guarded(
        "PreToolUse: deny after a byte-order mark",
        hook(f"printf '\\357\\273\\277'; {prints(DENY)}"),
    ),
    guarded(
        "PreToolUse: every context is kept",
        answers("PreToolUse", additionalContext="«one»"),
        decides("allow", additionalContext="«two»"),
    ),
    guarded("PreToolUse: context beside a refusal", decides("deny", additionalContext="«context»")),
    guarded("PreToolUse: systemMessage is for the user", hook(prints({"systemMessage": "«note»"}))),
    guarded(
        "PreToolUse: continue false",
        HALT,
        differs={'`"continue": false`': {"file M": None}},
    ),
    guarded("PreToolUse: a rewrite", answers("PreToolUse", updatedInput={"command": "touch N"})),
    guarded(
        "PreToolUse: rules judge the rewrite",
        decides("allow", updatedInput={"command": "touch N"}),
        deny=["Bash(touch N)"],
    ),
    guarded(
        "PreToolUse: a rewrite away from a deny rule",
        answers("PreToolUse", updatedInput={"command": "touch N"}),
        deny=["Bash(touch M)"],
    ),
    guarded("PreToolUse: a rewrite that is no input", decides("allow", updatedInput={"cmd": "x"})),
    guarded(
        "PreToolUse: competing rewrites",
        hook(
            'until [ -e "@SCRATCH@/second" ]; do sleep 0.01; done; sleep $SETTLE; '
            + prints(specific("PreToolUse", updatedInput={"command": "touch slow"}))
        ),
        hook(
            prints(specific("PreToolUse", updatedInput={"command": "touch last"}))
            + '; touch "@SCRATCH@/second"'
        ),
        differs={"Competing rewrites": {"file slow": None, "file last": ""}},
    ),
    guarded(
        "PreToolUse: deny with a null reason",
        decides("deny", permissionDecisionReason=None),
        differs={"Null in a hook's answer": {1: "refused", "file M": None}},
    ),
    guarded(
        "PreToolUse: deny beside null fields",
        hook(prints({**DENY, "decision": None, "reason": None})),
        differs={
            "Null in a hook's answer": {1: "refused", "file M": None, "model heard «reason»": True}
        },
    ),
    guarded(
        "PreToolUse: keys that only say to go on",
        hook(prints({"continue": True, "suppressOutput": True})),
    ),
    guarded("PreToolUse: the event is echoed", hook("cat")),
    guarded(
        "PreToolUse: a rewrite into an ask rule",
        decides("allow", updatedInput={"command": "touch N"}),
        ask=["Bash(touch N)"],
    ),
    guarded(
        "PreToolUse: a rewrite with an unknown field",
        hook(prints(specific("PreToolUse", updatedInput={"command": "touch M", "unknown": 1}))),
        differs={"A rewrite with a field that the tool lacks": {1: "refused", "file M": None}},
    ),
    guarded(
        "PreToolUse: defer",
        decides("defer"),
        exit_status=True,
        differs={"`defer`": {"exit status": 3}},
    ),
    guarded("a guard exits with 1", hook("exit 1"), differs={"A guard that fails": ASKED}),
    guarded("a guard is killed", hook("kill -9 $$"), differs={"A guard that fails": ASKED}),
    guarded("a guard is missing", hook("./missing.sh"), differs={"A guard that fails": ASKED}),
    guarded(
        "a guard times out", hook("sleep 30", timeout=0.2), differs={"A guard that fails": ASKED}
    ),
    guarded(
        "a guard prints broken JSON", hook("echo '{bad}'"), differs={"A guard that fails": ASKED}
    ),
    guarded(
        "a guard fails in bypassPermissions",
        hook("exit 1"),
        mode="bypassPermissions",
        differs={"A guard that fails": ASKED},
    ),
    guarded(
        "a guard has CRLF",
        hook("./guard.sh"),
        files={"guard.sh": "#!/bin/sh\r\nexit 2\r\n"},
        differs={"A guard that fails": ASKED},
    ),
    guarded("a guard has no shebang", hook("./guard.sh"), files={"guard.sh": "exit 2\n"}),
    guarded("a guard fails, with onFailure block", hook("exit 1", onFailure="block")),
    guarded(
        "a guard fails, with onFailure allow",
        hook("exit 1", onFailure="allow"),
        differs={'`"onFailure": "allow"`': {1: "ran", "file M": ""}},
    ),
    guarded("a guard fails, with onFailure continue", hook("exit 1", onFailure="continue")),
    guarded(
        "a guard's decision follows other output",
        hook(f"echo hello; {prints(DENY)}"),
        differs={"A decision amid other output, or misplaced": ASKED},
    ),
    guarded(
        "a guard's decision is misplaced",
        hook(prints({"permissionDecision": "deny"})),
        differs={"A decision amid other output, or misplaced": ASKED},
    ),
    guarded(
        "a guard names another event",
        answers("PostToolUse", permissionDecision="deny"),
        differs={"A guard that fails": ASKED},
    ),
    guarded(
        "a guard's decision is unknown", decides("never"), differs={"A guard that fails": ASKED}
    ),
    guarded(
        "a guard uses bash's syntax",
        hook("cat <<< x >/dev/null"),
        differs={"Shell of hooks": {1: "ran", "file M": ""}},
    ),
    guarded(
        "a guard asks for bash",
        hook("cat <<< x >/dev/null", shell="bash"),
        differs={"Shell of hooks": {1: "ran", "file M": ""}},
    ),
    guarded(
        "a guard leaves a process on its pipes",
        hook(f"{prints(ALLOW)}; sleep 5 &"),
        allow=[],
        differs={"A descendant that keeps a hook's pipes": {1: "ran", "file M": ""}},
    ),
    guarded(
        "a guard with args has no shell", hook("touch", args=["${CLAUDE_PROJECT_DIR}/a $HOME; b"])
    ),
    guarded("an async hook cannot refuse", hook("exit 2", **{"async": True})),
    guarded("an HTTP hook denies", posts(200, DENY)),
    guarded("an HTTP hook with no body abstains", posts(200)),
    guarded("an HTTP hook answers 500", posts(500, DENY), differs={"A guard that fails": ASKED}),
    guarded(
        "an HTTP hook's header has only the listed variables",
        posts(200, headers={"x-marker": "$LISTED-${OTHER}-"}, allowedEnvVars=["LISTED"]),
        environment={"LISTED": "a", "OTHER": "b"},
    ),
    guarded(
        "an HTTP hook outside allowedHttpHookUrls",
        posts(200, DENY),
        settings={"allowedHttpHookUrls": ["@MOCK@/observe"]},
        differs={"Broken settings": NO_START},
    ),
    guarded("a prompt hook consents", JUDGE, judge=[CONSENT]),
    guarded("a prompt hook objects", JUDGE, judge=[OBJECTION]),
    guarded(
        "a prompt hook objects, and the run goes on",
        {**JUDGE, "continueOnBlock": True},
        judge=[OBJECTION],
    ),
    guarded("a prompt hook names a model", {**JUDGE, "model": "claude-other"}, judge=[CONSENT]),
    guarded(
        "a prompt hook names an alias",
        {**JUDGE, "model": "haiku"},
        judge=[CONSENT],
        environment={"ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-other"},
    ),
    guarded(
        "what a prompt hook is told",
        JUDGE,
        judge=[CONSENT],
        phrases=["tool_input", "transcript_path"],
        differs={
            "The event given to a `prompt` or `agent` hook": {"judge heard transcript_path": None}
        },
    ),
    Scenario("a prompt hook on Stop", hooks={"Stop": [JUDGE]}, judge=[OBJECTION, CONSENT]),
    requested("PermissionRequest: allow", {"behavior": "allow"}),
    requested("PermissionRequest: deny", {"behavior": "deny", "message": "«reason»"}),
    requested("PermissionRequest: interrupt", {"behavior": "deny", "interrupt": True}),
    requested(
        "PermissionRequest: allow against an ask rule", {"behavior": "allow"}, ask=["Bash(touch *)"]
    ),
    requested("PermissionRequest: not raised in dontAsk", {"behavior": "allow"}, mode="dontAsk"),
    requested(
        "PermissionRequest: a rewrite",
        {"behavior": "allow", "updatedInput": {"command": "touch N"}},
    ),
    requested(
        "PermissionRequest: rules judge the rewrite",
        {"behavior": "allow", "updatedInput": {"command": "touch N"}},
        deny=["Bash(touch N)"],
    ),
    requested(
        "PermissionRequest: a rule for the session",
        {
            "behavior": "allow",
            "updatedPermissions": [
                {"type": "addRules", "rules": TOUCH, "behavior": "allow", "destination": "session"}
            ],
        },
        bash("touch M", "touch N"),
    ),
    requested(
        "PermissionRequest: a rule for the settings",
        {
            "behavior": "allow",
            "updatedPermissions": [
                {
                    "type": "addRules",
                    "rules": TOUCH,
                    "behavior": "allow",
                    "destination": "localSettings",
                }
            ],
        },
        bash("touch M", "touch N"),
        differs={"`updatedPermissions`": {"file .claude/settings.local.json": None}},
    ),
    requested(
        "PermissionRequest: a new mode",
        {
            "behavior": "allow",
            "updatedPermissions": [
                {"type": "setMode", "mode": "acceptEdits", "destination": "session"}
            ],
        },
        write("M", "N"),
    ),
    Scenario(
        "PermissionRequest: status 2 is nothing",
        bash("touch M"),
        hooks={"PermissionRequest": [blocks("reason")]},
    ),
    after("PostToolUse: status 2 is told", blocks("reason")),
    after("PostToolUse: block", hook(prints({"decision": "block", "reason": "«reason»"}))),
    after(
        "PostToolUse: context",
        answers("PostToolUse", additionalContext="«context»"),
        hook(say("chatter")),
    ),
    after("PostToolUse: a failure changes nothing", hook(f"{say('error')} >&2; exit 1")),
    after("PostToolUse: continue false", HALT),
    after(
        "PostToolUse: new output",
        answers(
            "PostToolUse", updatedToolOutput={"stdout": "«new»", "stderr": "", "interrupted": False}
        ),
    ),
    after(
        "PostToolUse: new output as a string",
        answers("PostToolUse", updatedToolOutput="«new»"),
        differs={"`updatedToolOutput`": {"model heard «output»": None, "model heard «new»": True}},
    ),
    after(
        "PostToolUse: a long reason",
        hook(f"(printf '%20000s' x | tr ' ' x; {say('end')}) >&2; exit 2"),
        differs={"A reason of over 10,000 characters": {"model heard «end»": None}},
    ),
    Scenario(
        "PostToolUseFailure: context and status 2",
        bash("exit 3"),
        allow=["Bash"],
        hooks={
            "PostToolUseFailure": [
                answers("PostToolUseFailure", additionalContext="«context»"),
                blocks("reason"),
            ]
        },
    ),
    Scenario(
        "PostToolBatch: context",
        bash("true"),
        hooks={"PostToolBatch": [answers("PostToolBatch", additionalContext="«context»")]},
    ),
    Scenario(
        "PostToolBatch: status 2 ends the run",
        bash("true"),
        hooks={"PostToolBatch": [blocks("reason")]},
    ),
    Scenario(
        "UserPromptSubmit: output and context",
        hooks={
            "UserPromptSubmit": [
                hook(say("plain")),
                answers("UserPromptSubmit", additionalContext="«context»"),
            ]
        },
    ),
    Scenario(
        "UserPromptSubmit: status 2",
        hooks={"UserPromptSubmit": [blocks("reason")]},
        exit_status=True,
        differs={"A blocked prompt": {"exit status": 1}},
    ),
    Scenario("UserPromptSubmit: continue false", hooks={"UserPromptSubmit": [HALT]}),
    Scenario(
        "UserPromptSubmit: a blocked prompt is forgotten",
        hooks={
            "UserPromptSubmit": [
                hook(f"if grep -q secret; then {prints({'decision': 'block', 'reason': 'no'})}; fi")
            ]
        },
        prompts=["«first»", "«secret»", "«third»"],
    ),
    Scenario(
        "UserPromptSubmit: a guard fails",
        hooks={"UserPromptSubmit": [hook("exit 1")]},
        differs={"A guard that fails": {"model requests": None}},
    ),
    Scenario(
        "SessionStart: output and context",
        hooks={
            "SessionStart": [
                hook(say("plain")),
                answers("SessionStart", additionalContext="«context»"),
            ]
        },
    ),
    Scenario("SessionStart: status 2 stops nothing", hooks={"SessionStart": [blocks("reason")]}),
    Scenario(
        "SessionStart: continue false",
        hooks={"SessionStart": [HALT]},
        differs={'`"continue": false`': {"model requests": None}},
    ),
    Scenario(
        "SessionStart: output of a failure",
        hooks={"SessionStart": [hook(f"{say('plain')}; exit 1")]},
    ),
    Scenario(
        "SessionStart: JSON that is no answer",
        hooks={"SessionStart": [hook(prints({"branch": "«main»"}))]},
    ),
    Scenario(
        "SessionStart: long output is cut",
        hooks={
            "SessionStart": [hook(f"{say('start')}; printf '%20000s' x | tr ' ' x; {say('end')}")]
        },
    ),
    Scenario(
        "SessionStart: initialUserMessage",
        hooks={"SessionStart": [answers("SessionStart", initialUserMessage="«first»")]},
        differs={"`initialUserMessage`": {"model requests": 1}},
    ),
    Scenario(
        "SessionStart: exports reach Bash",
        bash(note("$GREETING")),
        mode="bypassPermissions",
        hooks={"SessionStart": [hook('echo "export GREETING=hello" >> "$CLAUDE_ENV_FILE"')]},
    ),
    Scenario(
        "Stop: status 2 goes on",
        hooks={"Stop": [once(f"{say('more')} >&2; exit 2"), WATCH]},
        fields=["stop_hook_active"],
    ),
    Scenario(
        "Stop: block goes on",
        hooks={"Stop": [once(prints({"decision": "block", "reason": "«more»"}))]},
    ),
    Scenario("Stop: block with no reason", hooks={"Stop": [once(prints({"decision": "block"}))]}),
    Scenario(
        "Stop: context goes on",
        hooks={"Stop": [once(prints(specific("Stop", additionalContext="«more»")))]},
    ),
    Scenario("Stop: approve ends", hooks={"Stop": [hook(prints({"decision": "approve"}))]}),
    Scenario("Stop: continue false beats a block", hooks={"Stop": [blocks("more"), HALT]}),
    Scenario("Stop: endless blocks are capped", hooks={"Stop": [blocks("more")]}),
    Scenario(
        "Stop: a call between blocks",
        [{"text": "done"}, *bash("true")] * 9,
        hooks={"Stop": [blocks("more")]},
        differs={"Blocks of Stop": {18: None, "model requests": 17}},
    ),
    Scenario(
        "Stop: the variable for the cap",
        hooks={"Stop": [blocks("more")]},
        environment={"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "2"},
        differs={"Blocks of Stop": {"model requests": 9}},
    ),
    Scenario(
        "PreCompact: status 2",
        hooks={"PreCompact": [blocks("reason")], "PostCompact": [WATCH]},
        prompts=["go", "/compact"],
    ),
    Scenario(
        "PreCompact: output instructs the summary",
        [{"text": "done"}, {"text": "<summary>It is done.</summary>"}],
        hooks={"PreCompact": [hook(say("keep this"))]},
        prompts=["go", "/compact"],
    ),
]
