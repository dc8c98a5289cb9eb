"""The sandbox. No command here uses the network."""

from scenario import Scenario, bash, call, read, write

REPOSITORY = "git init -q; git add -A; git commit -q --allow-empty -m first"
OUTSIDE = {"../outside/a": ""}
# No rule sees the path in this script, so only the sandbox can stop it.
TOOL = {"tool.sh": '#!/bin/sh\ntouch "../outside/$1"\n'}


def sandbox(**more):
    """Settings under which Claude Code insists on its sandbox, and asks nothing within it."""
    usual = {"enabled": True, "failIfUnavailable": True, "autoAllowBashIfSandboxed": True}
    return {"sandbox": usual | more}


def python_reads(*paths):
    return bash(*(f"python3 -c \"print(open('{path}').read())\"" for path in paths))


def python_writes(*paths):
    return bash(*(f"python3 -c \"open('{path}', 'w').write('new')\"" for path in paths))


def unsandboxed(*commands):
    return [call("Bash", command=each, dangerouslyDisableSandbox=True) for each in commands]


SCENARIOS = [
    Scenario(
        "a contained command needs no approval",
        [
            *bash("touch M", "echo new > N", "touch O && touch P", "echo $(touch Q)"),
            *python_writes("R"),
            *write("S"),
        ],
        settings=sandbox(),
    ),
    Scenario(
        "a sandbox that is merely enabled",
        bash("touch M", "./tool.sh N"),
        allow=["Bash(./tool.sh *)"],
        files=TOOL | OUTSIDE,
        settings={"sandbox": {"enabled": True}},
        differs={"`autoAllowBashIfSandboxed`, if it is not set": {1: "ran", "file M": ""}},
    ),
    Scenario(
        "contained commands ask if autoAllowBashIfSandboxed is false",
        bash("ls", "touch M", "./tool.sh N", "mkdir folder"),
        allow=["Bash(./tool.sh *)", "Bash(mkdir *)"],
        files=TOOL | OUTSIDE,
        settings=sandbox(autoAllowBashIfSandboxed=False),
    ),
    Scenario(
        "deny and ask rules in the sandbox",
        bash("rm a", "touch M && rm a", "mkdir folder", "touch N && mkdir folder", "touch O"),
        deny=["Bash(rm *)"],
        ask=["Bash(mkdir *)"],
        files={"a": ""},
        settings=sandbox(),
    ),
    Scenario(
        "an ask rule for all of Bash in the sandbox",
        bash("touch M"),
        ask=["Bash"],
        settings=sandbox(),
        differs={"An ask rule for all of `Bash`": {1: "asked", "file M": None}},
    ),
    Scenario(
        "a contained command writes outside",
        [
            *bash("touch ../outside/M", "./tool.sh N", "touch ~/O"),
            *python_reads("../outside/a"),
            *unsandboxed("./tool.sh P"),
        ],
        allow=["Bash"],
        files=TOOL | {"../outside/a": "«outside»"},
        settings=sandbox(),
    ),
    Scenario(
        "the sandbox's allowWrite and denyWrite",
        python_writes(
            "../outside/open/M", "../outside/N", "../outside/open/a", "kept/a", "kept/O", "P"
        ),
        files={"../outside/open/a": "", "kept/a": ""},
        settings=sandbox(
            filesystem={
                "allowWrite": ["@SCRATCH@/outside/open"],
                "denyWrite": ["@PROJECT@/kept", "@SCRATCH@/outside/open/a"],
            }
        ),
    ),
    Scenario(
        "the sandbox's denyRead",
        [
            *python_reads("private/a", "@HOME@/notes/a", "b", "c"),
            *read("d"),
            *python_reads("@HOME@/.ssh/id_ed25519"),
        ],
        files={
            "private/a": "«folder»",
            "~/notes/a": "«home»",
            "~/.ssh/id_ed25519": "«hidden by default»",
            "b": "«file»",
            "c": "«plain»",
            "d": "«by the tool»",
        },
        settings=sandbox(
            filesystem={"denyRead": ["@PROJECT@/private", "~/notes", "@PROJECT@/b", "@PROJECT@/d"]}
        ),
        differs={
            "`denyRead` and the tool `Read`": {5: "failed", "model heard «by the tool»": None}
        },
    ),
    Scenario(
        "the sandbox's allowRead",
        python_reads("../outside/a", "../outside/open/a", "../outside/open/shut/a"),
        files={
            "../outside/a": "«denied»",
            "../outside/open/a": "«allowed»",
            "../outside/open/shut/a": "«denied again»",
        },
        settings=sandbox(
            filesystem={
                "denyRead": ["@SCRATCH@/outside", "@SCRATCH@/outside/open/shut"],
                "allowRead": ["@SCRATCH@/outside/open"],
            }
        ),
    ),
    Scenario(
        "a Read deny rule holds for a contained program",
        python_reads(".env", "private/a", "sub/a.key", "a"),
        deny=["Read(./.env)", "Read(./private/**)", "Read(**/*.key)"],
        files={".env": "«file»", "private/a": "«folder»", "sub/a.key": "«glob»", "a": "«plain»"},
        settings=sandbox(),
    ),
    Scenario(
        "an Edit deny rule holds for a contained program",
        python_writes("a", "kept/a", "kept/M", "sub/a.lock", "N"),
        deny=["Edit(./a)", "Edit(./kept/**)", "Edit(**/*.lock)"],
        files={"a": "", "kept/a": "", "sub/a.lock": ""},
        settings=sandbox(),
        differs={"An `Edit` deny rule such as `**/*.lock`": {4: "failed", "file sub/a.lock": None}},
    ),
    Scenario(
        "git's hooks in the sandbox",
        [
            *python_writes(".git/hooks/pre-commit", ".git/config"),
            *bash("cat .git/hooks/pre-commit", "git commit -q --allow-empty -m second"),
        ],
        prepare=REPOSITORY,
        settings=sandbox(),
    ),
    Scenario(
        "settings files in the sandbox",
        python_writes(
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".mcp.json",
            "@HOME@/.claude/settings.json",
        ),
        files={".claude/settings.json": {}},
        settings=sandbox(),
    ),
    Scenario(
        "a command that is excluded from the sandbox",
        bash("./tool.sh M", "./other.sh N", "./third.sh O"),
        allow=["Bash(./tool.sh *)"],
        files=OUTSIDE | dict.fromkeys(["tool.sh", "other.sh", "third.sh"], TOOL["tool.sh"]),
        settings=sandbox(excludedCommands=["./tool.sh *", "./other.sh *"]),
    ),
    Scenario(
        "an excluded command in a compound one",
        bash(
            "./tool.sh M && ./tool.sh N",
            "./tool.sh O; ./other.sh P",
            "./other.sh Q | ./tool.sh R",
            "./tool.sh S > log",
        ),
        allow=["Bash"],
        files=OUTSIDE | dict.fromkeys(["tool.sh", "other.sh"], TOOL["tool.sh"]),
        settings=sandbox(excludedCommands=["./tool.sh *"]),
    ),
    Scenario(
        "a command asks to leave the sandbox",
        unsandboxed("./tool.sh unlisted", "./tool.sh allowed"),
        allow=["Bash(./tool.sh allowed)"],
        files=TOOL | OUTSIDE,
        settings=sandbox(),
        differs={"`dangerouslyDisableSandbox`": {2: "asked", "file ../outside/allowed": None}},
    ),
    Scenario(
        "a command asks to leave the sandbox in bypassPermissions",
        unsandboxed("./tool.sh M"),
        mode="bypassPermissions",
        files=TOOL | OUTSIDE,
        settings=sandbox(),
        differs={"`dangerouslyDisableSandbox`": {1: "asked", "file ../outside/M": None}},
    ),
    Scenario(
        "no command may leave the sandbox",
        unsandboxed("./tool.sh M", "touch N"),
        allow=["Bash"],
        files=TOOL | OUTSIDE,
        settings=sandbox(allowUnsandboxedCommands=False),
        differs={"`allowUnsandboxedCommands: false`": {1: "refused", 2: "refused", "file N": None}},
    ),
]
