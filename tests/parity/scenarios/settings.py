"""Settings files, their layers, and trust."""

import json

from scenario import NO_START, Scenario, bash, hook, hooks_of, note, on, write

USER = "~/.claude/settings.json"
PROJECT = ".claude/settings.json"
LOCAL = ".claude/settings.local.json"
MANAGED = "/etc/claude-code/managed-settings.json"
FLAG = ["--settings", "@SCRATCH@/flag.json"]
GUARD = {"permissions": {"allow": ["Bash"], "deny": ["Bash(touch M)"]}}
REPOSITORY = "git init -q; git commit -q --allow-empty -m first"


def noting(text, **more):
    return {"hooks": hooks_of(Stop=[hook(note(text))]), **more}


def rules(**lists):
    return {"permissions": lists}


def saved_as(name, text, **more):
    """The project's settings hold `text`, which means to deny the one call."""
    return Scenario(name, bash("touch M"), allow=["Bash"], files={PROJECT: text}, **more)


SCENARIOS = [
    Scenario(
        "the best layer gives a value",
        hooks={"Stop": [hook(note("$A $B $C $D"))]},
        settings={"env": dict.fromkeys("ABCD", "user")},
        files={
            PROJECT: {"env": dict.fromkeys("BCD", "project")},
            LOCAL: {"env": dict.fromkeys("CD", "local")},
            "../flag.json": {"env": {"D": "flag"}},
        },
        environment={"A": "inherited"},
        flags=FLAG,
    ),
    Scenario(
        "hooks add up",
        settings=noting("user"),
        files={PROJECT: noting("project"), LOCAL: noting("local"), "../flag.json": noting("flag")},
        flags=FLAG,
    ),
    Scenario(
        "a hook in two layers runs once", settings=noting("same"), files={PROJECT: noting("same")}
    ),
    Scenario(
        "a hook under two matchers runs once",
        bash("true"),
        hooks={
            "PreToolUse": [on("Bash", hook(note("same"))), on("*", hook(note("same"), timeout=9))]
        },
    ),
    Scenario(
        "a lower layer's deny beats a better one's allow",
        bash("touch M", "touch N"),
        deny=["Bash(touch M)"],
        files={LOCAL: rules(allow=["Bash(touch *)"])},
    ),
    Scenario(
        "settings as text in a flag",
        bash("touch M", "touch N"),
        flags=["--settings", json.dumps(GUARD)],
    ),
    Scenario(
        "two settings flags",
        flags=[
            "--settings",
            json.dumps(noting("first")),
            "--settings",
            json.dumps(noting("second")),
        ],
        differs={"Several `--settings`": {"notes": ["first", "second"]}},
    ),
    Scenario(
        "a mode from the settings",
        write("M"),
        mode="",
        files={PROJECT: rules(defaultMode="acceptEdits")},
    ),
    Scenario(
        "a mode from a flag beats the settings'",
        write("M"),
        files={PROJECT: rules(defaultMode="acceptEdits")},
    ),
    Scenario(
        "bypassPermissions from the user's settings",
        bash("touch M"),
        mode="",
        settings=rules(defaultMode="bypassPermissions"),
    ),
    Scenario(
        "bypassPermissions from a project's settings",
        bash("touch M"),
        mode="",
        files={PROJECT: rules(defaultMode="bypassPermissions")},
    ),
    Scenario(
        "bypassPermissions from local settings",
        bash("touch M"),
        mode="",
        files={LOCAL: rules(defaultMode="bypassPermissions")},
    ),
    Scenario(
        "bypassPermissions from a project's settings, over the user's mode",
        write("M"),
        mode="",
        settings=rules(defaultMode="acceptEdits"),
        files={PROJECT: rules(defaultMode="bypassPermissions")},
    ),
    Scenario(
        "bypassPermissions is disabled",
        bash("touch M"),
        mode="bypassPermissions",
        settings=rules(disableBypassPermissionsMode="disable"),
        differs={"`disableBypassPermissionsMode`": NO_START},
    ),
    Scenario(
        "disableAllHooks",
        settings=noting("user"),
        files={PROJECT: noting("project", disableAllHooks=True)},
    ),
    Scenario(
        "disableAllHooks is overruled",
        settings=noting("user", disableAllHooks=True),
        files={LOCAL: {"disableAllHooks": False}},
    ),
    Scenario(
        "a parent folder's settings are not read",
        files={PROJECT: noting("project"), LOCAL: noting("local"), "sub/a": ""},
        start_in="sub",
    ),
    Scenario(
        "local settings at the repository's top",
        files={PROJECT: noting("project"), LOCAL: noting("local"), "sub/a": ""},
        start_in="sub",
        prepare=REPOSITORY,
    ),
    Scenario(
        "local settings of the main checkout, in a worktree",
        bash("touch M"),
        allow=["Bash"],
        files={LOCAL: GUARD},
        prepare=f"{REPOSITORY}; git worktree add -q ../outside",
        start_in="../outside",
    ),
    Scenario(
        "another profile",
        settings=noting("home"),
        files={"../profile/settings.json": noting("profile")},
        environment={"CLAUDE_CONFIG_DIR": "@SCRATCH@/profile"},
    ),
    saved_as(
        "settings with a byte-order mark and CRLF",
        "\ufeff" + json.dumps(GUARD, indent=2).replace("\n", "\r\n"),
    ),
    saved_as("settings with unknown keys", {"$schema": "x", "somethingNew": [1], **GUARD}),
    saved_as("settings that are empty", ""),
    saved_as(
        "settings with a comment",
        "// Ours.\n" + json.dumps(GUARD),
        differs={"Comments in settings": {1: "refused", "file M": None}},
    ),
    saved_as(
        "settings with a syntax error",
        json.dumps(GUARD)[:-1],
        differs={"Broken settings": NO_START},
    ),
    saved_as(
        "settings with a repeated key",
        json.dumps(GUARD)[:-1] + ', "permissions": {}}',
        differs={"Broken settings": NO_START},
    ),
    saved_as(
        "settings with a broken guard",
        {**GUARD, "hooks": {"PreToolUse": [on({"type": "always"}, hook("true"))]}},
        differs={"Broken settings": NO_START},
    ),
    saved_as(
        "settings with a broken deny rule",
        rules(deny=["Bash(touch", "Bash(touch M)"]),
        differs={"Broken settings": NO_START},
    ),
    saved_as(
        "settings with a broken allow rule", rules(allow=["Bash(touch"], deny=["Bash(touch M)"])
    ),
    saved_as(
        "settings with an unknown event", {**GUARD, "hooks": hooks_of(Sometime=[hook("true")])}
    ),
    Scenario(
        "a number in env",
        hooks={"Stop": [hook(note("$A $B"))]},
        settings={"env": {"A": 5, "B": True}},
    ),
    Scenario(
        "an untrusted project's hooks",
        files={PROJECT: noting("project")},
        trusted=False,
        differs={"Trust, without a terminal": NO_START},
    ),
    Scenario(
        "an untrusted project's deny rules",
        bash("touch M"),
        allow=["Bash"],
        files={PROJECT: rules(deny=["Bash(touch M)"])},
        trusted=False,
    ),
    Scenario(
        "settings are edited during a run",
        bash("cp next.json .claude/settings.json; sleep $SETTLE", "touch M"),
        mode="bypassPermissions",
        files={PROJECT: {}, "next.json": GUARD},
        differs={"Edits of settings": {2: "ran", "file M": ""}},
    ),
    Scenario(
        "more headers for the provider",
        settings={"env": {"ANTHROPIC_CUSTOM_HEADERS": "X-Marker: sent"}},
    ),
    Scenario(
        "managed settings beat all others",
        bash("touch M", "touch N", "touch O"),
        allow=["Bash"],
        hooks={"Stop": [hook(note("$A"))]},
        files={
            MANAGED: {"env": {"A": "managed"}, **rules(deny=["Bash(touch M)"])},
            "/etc/claude-code/managed-settings.d/more.json": rules(deny=["Bash(touch N)"]),
            "../flag.json": {"env": {"A": "flag"}},
        },
        flags=FLAG,
    ),
    Scenario(
        "managed hooks cannot be disabled",
        settings=noting("user", disableAllHooks=True),
        files={MANAGED: noting("managed")},
    ),
    Scenario(
        "only managed hooks",
        settings=noting("user"),
        files={MANAGED: noting("managed", allowManagedHooksOnly=True)},
    ),
    Scenario(
        "only managed rules",
        bash("touch M", "touch N", "touch O", "ls"),
        allow=["Bash(touch M)"],
        deny=["Bash(ls)"],
        flags=["--allowedTools", "Bash(touch O)"],
        files={
            MANAGED: {"allowManagedPermissionRulesOnly": True, **rules(allow=["Bash(touch N)"])}
        },
    ),
    Scenario(
        "a managed mode",
        bash("touch M"),
        mode="",
        settings=rules(defaultMode="bypassPermissions"),
        files={MANAGED: rules(defaultMode="dontAsk")},
    ),
    Scenario(
        "managed keys in the user's settings",
        bash("touch M"),
        allow=["Bash"],
        settings=noting("user", allowManagedHooksOnly=True, allowManagedPermissionRulesOnly=True),
    ),
    Scenario(
        "an untrusted project's allow rules",
        bash("touch M"),
        files={PROJECT: rules(allow=["Bash"])},
        trusted=False,
        differs={"Trust, without a terminal": NO_START},
    ),
]
