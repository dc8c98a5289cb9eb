"""EnterWorktree and ExitWorktree, with their hooks."""

from scenario import WATCH, Scenario, bash, call, delegate, hook, on, write

REPOSITORY = "git init -q; git commit -q --allow-empty -m first"
WHERE = bash('basename "$PWD" >> @PROJECT@/notes')
BYPASS = {"prepare": REPOSITORY, "mode": "bypassPermissions"}
MAKE = hook("mkdir -p @SCRATCH@/outside/own; echo @SCRATCH@/outside/own")


def enter(**arguments):
    return [call("EnterWorktree", **arguments)]


def leave(action, **more):
    return [call("ExitWorktree", action=action, **more)]


def failing(*calls):
    return {"An `ExitWorktree` that cannot be done": dict.fromkeys(calls, "failed")}


SCENARIOS = [
    Scenario(
        "a worktree is entered, kept, entered again and removed",
        leave("keep")
        + enter(name="a/b")
        + bash("git branch --show-current > branch")
        + leave("keep")
        + enter(name="other")
        + leave("remove")
        + enter(name="a/b")
        + write("@PROJECT@/astray")
        + leave("remove"),
        hooks={"PostToolUse": [on("EnterWorktree", WATCH)]},
        fields=["tool_response.worktreePath", "tool_response.worktreeBranch", "cwd"],
        differs=failing(1, 9),
        **BYPASS,
    ),
    Scenario(
        "a worktree with a commit goes only if that is discarded",
        enter(name="w")
        + bash("git commit -q --allow-empty -m more")
        + leave("remove")
        + leave("remove", discard_changes=True)
        + bash("git branch > branches"),
        differs=failing(3),
        **BYPASS,
    ),
    Scenario(
        "a worktree that is entered by its path is not removed",
        enter(path=".claude/worktrees/w") + leave("remove") + write("new") + leave("keep"),
        prepare=REPOSITORY + "; git worktree add -q .claude/worktrees/w",
        mode="acceptEdits",
        differs=failing(2),
    ),
    Scenario(
        "a worktree elsewhere asks",
        enter(path="../beside"),
        prepare=REPOSITORY + "; git worktree add -q ../beside",
    ),
    Scenario(
        "hooks make and remove a worktree",
        enter(name="w") + WHERE + leave("remove") + leave("remove", discard_changes=True) + WHERE,
        hooks={"WorktreeCreate": [WATCH, MAKE], "WorktreeRemove": [WATCH]},
        fields=["name", "worktree_path"],
        differs=failing(3),
        **BYPASS,
    ),
    Scenario(
        "the worktree that a hook has made for a subagent stays",
        delegate(isolation="worktree"),
        subagent=WHERE,
        hooks={"WorktreeCreate": [MAKE], "WorktreeRemove": [WATCH]},
        **BYPASS,
    ),
    Scenario(
        "making a worktree needs no allow rule",
        enter(name="w"),
        prepare=REPOSITORY,
        differs={"Making a worktree": {1: "failed", "file .claude/worktrees/w/.git": None}},
    ),
]
