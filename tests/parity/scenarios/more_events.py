"""The events of commands, tasks and directories, and commands that mods register or wrap."""

from scenario import NO_START, WATCH, Scenario, answers, bash, blocks, call, hook, on

from scenarios.mod_session import with_mod

NOTE = {".claude/commands/note.md": "«note» $ARGUMENTS"}

SCENARIOS = [
    Scenario(
        "a hook adds to a command's expansion",
        hooks={
            "UserPromptExpansion": [
                on("note", WATCH, answers("UserPromptExpansion", additionalContext="«more»"))
            ],
            "UserPromptSubmit": [WATCH],
        },
        files=NOTE,
        prompts=["/note a b"],
        fields=["expansion_type", "command_name", "command_args", "command_source", "prompt"],
    ),
    Scenario(
        "a hook blocks a command's expansion",
        hooks={"UserPromptExpansion": [blocks("no")]},
        files=NOTE,
        prompts=["/note"],
    ),
    Scenario(
        "a hook keeps a task open",
        [
            call("TaskCreate", subject="«subject»", description="d"),
            call("TaskUpdate", taskId="1", status="completed"),
        ],
        hooks={"TaskCreated": [WATCH], "TaskCompleted": [WATCH, blocks("not yet")]},
        environment={"CLAUDE_CODE_ENABLE_TASKS": "1"},
        fields=["task_id", "task_subject", "task_description"],
    ),
    Scenario(
        "a settings file changes",
        bash("true"),
        hooks={
            "PreToolUse": [hook("sleep 1; echo {} > .claude/settings.local.json; sleep 3")],
            "ConfigChange": [WATCH],
        },
        files={".claude/settings.local.json": {"env": {"A": "1"}}},
        fields=["source", "file_path"],
    ),
    Scenario(
        "a hook for an event that modrail lacks",
        hooks={"Setup": [WATCH]},
        flags=["--init"],
        differs={"The events DirectoryAdded, Setup and TeammateIdle; the mode `auto`": NO_START},
    ),
    with_mod(
        "it adds a field to a classic event",
        "on('classic.Stop', ($, e, next) => next({...e, colour: 'red'}));",
        hooks={"Stop": [WATCH]},
        fields=["colour"],
    ),
    with_mod(
        "its command has an alias, and is no prompt",
        """on('session.start', async ($, e, next) => {
          await $.command.register({name: 'mark', description: 'd', aliases: ['mk']});
          return next(e);
        });
        on('command.run', {command: 'mark'}, async ($, e) => {
          await $.fs.write('marked', e.args);
          return {text: 'done'};
        });""",
        hooks={"UserPromptSubmit": [WATCH]},
        prompts=["/mk it"],
    ),
]
