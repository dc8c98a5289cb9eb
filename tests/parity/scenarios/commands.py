"""Slash commands from markdown files."""

from scenario import WATCH, Scenario, bash, delegate, markdown


def command(name, text, arguments="", replies=(), files=None, **more):
    # With no description, the first line would be shown to the model as it stands in the file.
    text = text if "---" in text else markdown(text, description="Does it.")
    files = {".claude/commands/do.md": text, **(files or {})}
    more.setdefault("prompts", [f"/do {arguments}".strip()])
    return Scenario(name, list(replies), files=files, **more)


SCENARIOS = [
    command("a command's arguments", "«all: $ARGUMENTS» «second: $ARGUMENTS[1]»", 'a "b c" d'),
    command("a command's arguments from $0", "«$0 then $1»", "a b"),
    command(
        "a command's arguments from $1",
        "«$1 then $2»",
        "a b c",
        differs={
            "`$1` in a command": {"model heard «b then c»": None, "model heard «a then b»": True}
        },
    ),
    command("a command with too few arguments", "«$0 and $1 and $ARGUMENTS[2]»", "a"),
    command("a command with no arguments", "«all: $ARGUMENTS.»"),
    command("a command with no place for arguments", "«body»", "«extra»"),
    command(
        "a command's named arguments",
        markdown("«$file on $branch»", description="Does it.", arguments="[file, branch]"),
        "a.txt main",
    ),
    command("dollars that are no arguments", "«costs \\$5» «awk '{print $1}'»"),
    command("an argument that looks like a placeholder", "«$0 and $1»", "'$1' b"),
    command("a command's variables", "«${CLAUDE_SESSION_ID}» «${CLAUDE_PROJECT_DIR}»"),
    command(
        "a command's front matter is not sent",
        markdown("«body»", description="Does it.", argument_hint="[a] [b]", other="«front»"),
    ),
    command(
        "a command with a byte-order mark and CRLF",
        "\ufeff" + markdown("«body»", allowed_tools="Bash(touch *)").replace("\n", "\r\n"),
        replies=bash("touch M"),
    ),
    command("a command's shell output", "«it says !`echo hello` »"),
    command("a command's fenced shell output", "«it says\n```!\necho hello\n```\n»"),
    command("a command's shell call that nobody allowed", "«body» !`touch M`", exit_status=True),
    command(
        "a command's shell call that it allows",
        markdown("«body» !`touch M`", allowed_tools="Bash(touch *)"),
    ),
    command(
        "a command's shell call that is denied",
        markdown("«body» !`touch M`", allowed_tools="Bash(touch *)"),
        deny=["Bash(touch *)"],
        exit_status=True,
    ),
    command("a command's shell call fails", "«body» !`ls missing`", exit_status=True),
    command(
        "a command's shell call and hooks",
        "!`echo hello`",
        hooks={"PreToolUse": [WATCH]},
        differs={"Hooks and commands": {"events": "PreToolUse"}},
    ),
    command(
        "an argument within a shell call",
        markdown("Say:\n«!`echo $ARGUMENTS` »", allowed_tools="Bash"),
        "a; touch M",
    ),
    command(
        "a shell call within an argument",
        markdown("Say $ARGUMENTS", allowed_tools="Bash"),
        "!`touch M`",
    ),
    command(
        "shell calls are disabled",
        markdown("«body» !`touch M`", allowed_tools="Bash(touch *)"),
        settings={"disableSkillShellExecution": True},
    ),
    command(
        "a command's allowed tools last for its run",
        markdown("Do it.", allowed_tools="Bash(touch *), Read"),
        replies=[*bash("touch M"), {"text": "done"}, *bash("touch N")],
        prompts=["/do", "again"],
    ),
    command(
        "a command's disallowed tools",
        markdown("Do it.", disallowed_tools="Bash"),
        replies=bash("touch M"),
        allow=["Bash"],
    ),
    command(
        "a command's hooks",
        markdown("Do it.", hooks='{PreToolUse: [{hooks: [{type: command, command: "exit 2"}]}]}'),
        replies=bash("touch M"),
        allow=["Bash"],
    ),
    command(
        "a command's model",
        markdown("Do it.", model="claude-other"),
    ),
    command(
        "a command names a file",
        "Look at @a.txt",
        files={"a.txt": "«attached»"},
    ),
    command(
        "a command's prompt, as hooks see it",
        "Expanded.",
        "a b",
        hooks={"UserPromptSubmit": [WATCH]},
        fields=["prompt"],
    ),
    command(
        "a command of the user and of the project",
        "«project»",
        files={"~/.claude/commands/do.md": markdown("«user»", description="Does it.")},
        differs={
            "Two commands with one name": {
                "model heard «user»": None,
                "model heard «project»": True,
            }
        },
    ),
    Scenario(
        "commands in folders",
        files={
            ".claude/commands/web/deploy.md": "Deploy.\n«web»",
            ".claude/commands/api/deploy.md": "Deploy.\n«api»",
        },
        prompts=["/web:deploy", "/api:deploy"],
    ),
    Scenario("a command that does not exist", prompts=["/missing «text»"]),
    Scenario("a prompt that starts with a path", prompts=["/usr/bin/env is «what»"]),
    Scenario("a built-in command", prompts=["/cost"]),
    Scenario(
        "a built-in command that modrail lacks",
        prompts=["/resume"],
        differs={"Slash commands": {"model requests": 1}},
    ),
    command(
        "a command that is not for users",
        markdown("«body»", description="Does it.", user_invocable="false"),
    ),
    command(
        "a command's allowed tools as a list",
        markdown("Do it.", allowed_tools='["Bash(touch *)", Read]'),
        replies=bash("touch M"),
    ),
    command(
        "a command's allowed tools under managed rules",
        markdown("Do it.", allowed_tools="Bash"),
        replies=bash("touch M"),
        files={"/etc/claude-code/managed-settings.json": {"allowManagedPermissionRulesOnly": True}},
    ),
    Scenario(
        "a parent folder's commands and agents",
        delegate("helper"),
        files={
            ".claude/commands/do.md": "Do it.\n«body»",
            ".claude/agents/helper.md": markdown("«role»", name="helper", description="Helps."),
            "sub/a": "",
        },
        start_in="sub",
        prepare="git init -q",
        prompts=["/do"],
    ),
]
