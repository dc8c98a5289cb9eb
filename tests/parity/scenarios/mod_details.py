"""Titles, worktrees, and the finer points of what a mod is given."""

from scenario import WATCH, Scenario, answers, bash, delegate, hook, markdown

from scenarios.mod_session import after_turn, at_first, with_mod

TITLE = {"fields": ["session_title"]}
REPOSITORY = "git init -q; echo old > kept; git add kept; git commit -qm first"
IN_WORKTREE = markdown("Work.", name="loner", description="Works", isolation="worktree")
WHERE = """git rev-parse --git-dir | grep -c /worktrees/ > @PROJECT@/where
cat kept > @PROJECT@/seen"""
# The worktrees' names differ, so their files are moved out.
TREES = hook(
    "git worktree list | wc -l > trees; git branch | wc -l > branches;"
    "mv .claude/worktrees/*/new left 2>/dev/null; rm -rf .claude/worktrees"
)

SCENARIOS = [
    Scenario(
        "a title: a hook gives it, and a resume keeps it",
        hooks={
            "SessionStart": [WATCH],
            "UserPromptSubmit": [WATCH, answers("UserPromptSubmit", sessionTitle=" A  title ")],
            "Stop": [WATCH],
        },
        prompts=["go", "go on"],
        **TITLE,
    ),
    Scenario(
        "a title: the start of a session gives it",
        hooks={
            "SessionStart": [answers("SessionStart", sessionTitle="Early")],
            "UserPromptSubmit": [WATCH],
        },
        **TITLE,
    ),
    Scenario(
        "a title: /rename gives it, and asks no model",
        hooks={"UserPromptSubmit": [WATCH]},
        prompts=["go", "/rename By hand", "go on"],
        **TITLE,
    ),
    Scenario(
        "a title: a hook's replaces the user's",
        hooks={"UserPromptSubmit": [WATCH, answers("UserPromptSubmit", sessionTitle="Hooked")]},
        prompts=["/rename By hand", "go", "go on"],
        **TITLE,
    ),
    with_mod(
        "it gives a title by its answer",
        "on('classic.UserPromptSubmit', async ($, e, next) => {",
        "  await note($, 'title', [e.session_title]);",
        "  return {...(await next(e)), sessionTitle: 'Of a mod'}; });",
        prompts=["go", "go on"],
    ),
    with_mod(
        "it sees the title that a hook beneath gives",
        "on('classic.UserPromptSubmit', async ($, e, next) => {",
        "  const answer = await next(e);",
        "  await note($, 'title', [answer.sessionTitle]); return answer; });",
        hooks={"UserPromptSubmit": [answers("UserPromptSubmit", sessionTitle="Hooked")]},
    ),
    with_mod(
        "it renames the session, and clears it",
        after_turn(
            """await $.command.run({command: 'rename', args: 'Renamed'});
            await note($, 'listed', (await $.command.list()).some(({name}) => name === 'rename'));
            await $.command.run({command: 'clear'});
            await $.prompt.submit({text: 'anew'});"""
        ),
        hooks={"SessionStart": [WATCH], "UserPromptSubmit": [WATCH]},
        **TITLE,
    ),
    with_mod(
        "the conversation at the start of a turn ends with its prompt",
        """on('turn.start', async ($, e, next) => {
          const {role, text} = (await $.session.messages()).at(-1);
          await note($, e.text, [role, text.includes(e.text), await $.session.turns()]);
          return next(e);
        });""",
        prompts=["first", "second"],
    ),
    with_mod(
        "a program that it does not read never ends",
        after_turn(
            """const {result} = $.process.spawn({argv: ['sh', '-c', 'echo a; exit 3']});
            const late = $.clock.sleep(300).then(() => ({code: 'never'}));
            await note($, 'code', (await Promise.race([result, late])).code);"""
        ),
    ),
    with_mod(
        "a field of its own does not keep an event from the hooks",
        "on('classic.PostToolUse', ($, e, next) => next({...e, own_field: 1}));",
        replies=bash("echo one"),
        hooks={"PostToolUse": [WATCH]},
    ),
    with_mod(
        "its start goes on past options and schemas that are unusual",
        at_first(
            "session.start",
            """const agent = {description: 'Works', prompt: 'Work.'};
            await $.agent.register({...agent, name: 'a', isolation: 'worktree', skills: []});
            await $.agent.register({...agent, name: 'b', permissionMode: 'plan', effort: 50});
            await note($, 'tool', $.tool.register({name: 't', description: 'T', inputSchema: {}}));
            """,
        ),
    ),
    Scenario(
        "a worktree: one that is left as it was is removed",
        files={".claude/agents/loner.md": IN_WORKTREE},
        prepare=REPOSITORY + "; echo changed > kept",
        mode="bypassPermissions",
        replies=delegate("loner"),
        subagent=bash(WHERE),
        hooks={"Stop": [TREES]},
    ),
    Scenario(
        "a worktree: one that has changes stays",
        prepare=REPOSITORY,
        mode="bypassPermissions",
        replies=delegate(isolation="worktree"),
        subagent=bash("echo new > new"),
        hooks={"Stop": [TREES]},
    ),
    Scenario(
        "a worktree: there is none outside a repository",
        files={".claude/agents/loner.md": IN_WORKTREE},
        mode="bypassPermissions",
        replies=delegate("loner"),
        subagent=bash("touch new"),
    ),
]
