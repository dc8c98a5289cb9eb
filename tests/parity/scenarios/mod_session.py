"""What a mod does to turns and to the conversation."""

from scenario import WATCH, Scenario, bash, markdown

# `note` writes a value, or that it was rejected, to a file of the project.
PREAMBLE = """
async function note($, name, value) {
  const shown = await Promise.resolve(value).catch(() => 'rejected');
  await $.fs.write(`@PROJECT@/${name}`, JSON.stringify(shown));
}
const marked = (text) => `\\u00ab${text}\\u00bb`;
export const register = (on) => {
  let count = 0;
"""
COMMANDS = {
    ".claude/commands/greet.md": markdown("«greet $ARGUMENTS»", description="Greets"),
    ".claude/skills/tidy/SKILL.md": markdown("«tidy»", description="Tidies"),
}


def with_mod(name, *handlers, files=None, **more):
    own = {
        "../mod/.claude-plugin/plugin.json": {"name": "mod"},
        "../mod/hooks/hooks.json": {"modules": ["./register.js"]},
        "../mod/hooks/register.js": PREAMBLE + "\n".join(handlers) + "\n};",
    }
    return Scenario(
        f"a mod and its session: {name}",
        files=own | (files or {}),
        flags=["--plugin-dir", "@SCRATCH@/mod"],
        environment={"CLAUDE_CODE_ENABLE_FUNCTION_HOOKS": "1"},
        **more,
    )


def at_first(event, code):
    return f"""on('{event}', async ($, e, next) => {{
      if (++count === 1) {{ {code} }}
      return next(e);
    }});"""


def after_turn(code):
    return at_first("turn.complete", code)


SCENARIOS = [
    with_mod(
        "a prompt from turn.complete is a turn",
        after_turn("await $.prompt.submit({text: marked('again')});"),
        "let starts = 0;",
        "on('turn.start', async ($, e, next) => (await note($, 'starts', ++starts), next(e)));",
    ),
    with_mod(
        "a single prompt waits for no timer",
        after_turn("$.clock.after(30000, () => $.prompt.submit({text: marked('late')}));"),
    ),
    with_mod(
        "it runs a markdown command, and no unknown one",
        after_turn(
            """await note($, 'unknown', $.command.run({command: 'nope'}));
            await note($, 'known', $.command.run({command: 'greet', args: 'Ann'}));"""
        ),
        files=COMMANDS,
    ),
    with_mod(
        "it runs a skill", after_turn("await $.command.run({command: 'tidy'});"), files=COMMANDS
    ),
    with_mod(
        "it lists the commands with their sources",
        after_turn(
            """await note($, 'registered', $.command.register({name: 'own', description: 'Own'}));
            const all = await $.command.list();
            for (const name of ['own', 'greet', 'tidy', 'clear', 'compact']) {
              const {source, plugin} = all.find((each) => each.name === name);
              await note($, name, [source, plugin]);
            }"""
        ),
        files=COMMANDS,
    ),
    with_mod(
        "it answers in the place of a markdown command",
        "on('command.run', async ($, e) => {",
        "  await note($, 'ran', [e.command, e.args]); return {text: 'x'}; });",
        files=COMMANDS,
        prompts=["/greet Ann"],
    ),
    with_mod(
        "clear keeps its variables and drops its state",
        after_turn(
            """await $.state.set({plugin: 'mod', key: 'k'}, 1);
            await note($, 'cleared', $.command.run({command: 'clear'}).then(({text}) => text));
            await note($, 'after', [count, (await $.state.get({plugin: 'mod', key: 'k'})).version]);
            await $.prompt.submit({text: marked('anew')});"""
        ),
        "const ends = [];",
        "on('session.end', async ($, e, next) => {",
        "  ends.push(e.reason); await note($, 'ends', ends); return next(e); });",
        hooks={"SessionStart": [WATCH], "SessionEnd": [WATCH]},
        fields=["source", "reason"],
    ),
    with_mod(
        "the prompt /clear asks no model",
        hooks={"SessionStart": [WATCH], "SessionEnd": [WATCH], "UserPromptSubmit": [WATCH]},
        fields=["source", "reason"],
        prompts=["/clear"],
    ),
    with_mod(
        "compact is done on return",
        "on('session.compact', ($, e) =>",
        "  ({messages: [{role: 'user', text: e.trigger, toolUses: []}]}));",
        after_turn(
            """await $.command.run({command: 'compact'});
            const texts = (await $.session.messages()).map((each) => each.text);
            await note($, 'summary', texts.includes('manual'));"""
        ),
    ),
    with_mod(
        "a hook that the turn waits for neither compacts nor clears",
        at_first(
            "tool.call",
            """await note($, 'compact', $.session.compact());
            await note($, 'clear', $.command.run({command: 'clear'}));""",
        ),
        replies=bash("echo hello"),
    ),
    with_mod(
        "a note reaches the model, and a notice does not",
        at_first(
            "turn.start",
            """for (const type of ['user', 'system'])
              await $.session.append({
                message: {type, content: [{type: 'text', text: marked(type)}]}});""",
        ),
        replies=bash("echo hello"),
    ),
    with_mod(
        "it aborts the turn before a tool runs",
        "let turnId; on('turn.start', ($, e, next) => (({turnId} = e), next(e)));",
        at_first("tool.call", "await $.turn.abort({turnId});"),
        """on('turn.complete', async ($, e, next) => {
          await note($, 'end', [e.reason, e.isAborted]);
          await note($, 'late', $.turn.abort({turnId}));
          return next(e);
        });""",
        replies=bash("touch ran"),
        allow=["Bash"],
    ),
    with_mod(
        "what it learns of a headless session",
        "on('session.start', async ($, e, next) => {",
        "  await note($, 'start', [e.surface, e.isInteractive]); return next(e); });",
        "on('prompt.submit', async ($, e, next) => (await note($, 'origin', e.origin), next(e)));",
        after_turn(
            """await note($, 'surfaces', [await $.session.surfaces(), await $.session.surface()]);
            await note($, 'agents', $.agent.list());
            await note($, 'type', $.agent.register({name: 'judge', description: 'J', prompt: 'P'}));
            await note($, 'credential', (await $.session.authorize()) === null);
            await note($, 'version', /^\\d+\\.\\d+\\.\\d+$/.test((await $.session.version()).base));
            const {root, remote} = await $.session.repo();
            await note($, 'repository', [root, remote]);
            await note($, 'sent', (await $.session.send({to: 'nobody', text: 'x'})).isDelivered);
            await note($, 'stranger', Object.keys(await $.session.messages({agentId: 'nobody'})));
            const [last] = await $.session.messages({last: 1});
            await note($, 'messages', [last.text, await $.session.messages({after: last.uuid})]);"""
        ),
        prepare="git init -q; git remote add origin https://example.invalid/team/shop.git",
    ),
    with_mod(
        "a row says where it comes from",
        """on('session.append', {door: ['tool-result', 'response']}, async ($, e, next) => {
          await note($, e.door, [e.origin.kind, e.origin.tool]);
          return next(e);
        });""",
        replies=bash("echo hello"),
    ),
    with_mod(
        "a resume tells of the context",
        """on('classic.SessionStart', async ($, e, next) => {
          await note($, e.source, [e.context_tokens, typeof e.seconds_since_last_response]);
          return next(e);
        });""",
        prompts=["go", "again"],
    ),
]
