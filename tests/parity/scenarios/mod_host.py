"""What mods add to the host and to the model's tools, and what they change of the settings."""

from scenario import Scenario, bash, call, write

from scenarios.mod_session import PREAMBLE, after_turn, at_first


def with_mods(name, files=None, flags=(), environment=None, plugins=None, **more):
    """`plugins` has the handlers of each, from the outermost."""
    own, words = {}, list(flags)
    for plugin, handlers in plugins.items():
        own[f"../{plugin}/.claude-plugin/plugin.json"] = {"name": plugin}
        own[f"../{plugin}/hooks/hooks.json"] = {"modules": ["./register.js"]}
        own[f"../{plugin}/hooks/register.js"] = PREAMBLE + handlers + "\n};"
        words += ["--plugin-dir", f"@SCRATCH@/{plugin}"]
    return Scenario(
        f"a mod and the host: {name}",
        files=own | (files or {}),
        flags=words,
        environment={"CLAUDE_CODE_ENABLE_FUNCTION_HOOKS": "1", **(environment or {})},
        **more,
    )


def with_one(name, *handlers, **more):
    return with_mods(name, plugins={"mod": "\n".join(handlers)}, **more)


def at_start(code):
    return at_first("session.start", code)


CALCULATOR = """
on('engine.create', async ($, e, next) => {
  const built = await next(e);
  return {...built, calc: {
    add: ({a, b}) => a + b,
    echo: (given) => ({given}),
    say: async ({word}) => (await built.process.run(['echo', word])).stdout,
    fail: () => { throw new Error('no'); },
    stub: () => { throw new Error('a hook serves it'); },
  }};
});
on('calc.stub', () => ({value: 'hooked'}));
"""
USER = at_start(
    """await note($, 'sum', $.calc.add({a: 1, b: 2}));
    await note($, 'bare', $.calc.echo());
    await note($, 'text', $.calc.echo('word'));
    await note($, 'said', $.calc.say({word: 'hi'}));
    await note($, 'failure', $.calc.fail({}));
    await note($, 'stub', $.calc.stub({}));
    await note($, 'missing', (async () => $.nothing.here({}))());"""
)
GUARD = """on('calc.add', async ($, e, next) => {
  if (e.a === 13) return {deny: 'unlucky'};
  const answer = await next({...e, b: 10});
  await note($, 'heard', [e, answer, next.event, next.origin.plugin]);
  return answer;
});"""
NOTES_START = "on('session.start', async ($, e, next) => (await note($, '%s', 1), next(e)));"
BYPASS = {"mode": "bypassPermissions"}

SCENARIOS = [
    with_mods("a noun serves a mod above", plugins={"user": USER, "calculator": CALCULATOR}),
    with_mods("a noun serves a mod beneath", plugins={"calculator": CALCULATOR, "user": USER}),
    with_mods(
        "a hook beneath a noun's mod rewrites and refuses its calls",
        plugins={
            "calculator": CALCULATOR
            + at_start(
                """await note($, 'sum', $.calc.add({a: 1, b: 2}));
                await note($, 'unlucky', $.calc.add({a: 13, b: 2}));"""
            ),
            "guard": GUARD,
        },
    ),
    with_mods(
        "it judges the plugins beneath it",
        plugins={
            "first": NOTES_START % "first",
            "judge": """on('plugin.register', async ($, e, next) => {
              const {tier, provenance, uses: {events, calls}} = e;
              await note($, `of-${e.name}`, [tier, provenance, events, calls]);
              return e.name === 'bad' ? {refuse: 'no'} : next(e);
            });""",
            "bad": NOTES_START % "bad",
            "good": NOTES_START % "good",
        },
    ),
    with_one(
        "it takes a tool from the model, and adds one",
        """on('tool.list', async ($, e, next) => {
          const kept = (await next(e)).value.filter(({name}) => name !== 'Write');
          return {value: [...kept, {name: 'Extra', description: 'More.', mcp: false}]};
        });
        on('tool.call', {tool: 'Extra'}, () => ({result: marked('extra')}));""",
        replies=[*write("new"), call("Extra")],
        offered=["Read", "Write", "Extra"],
        **BYPASS,
    ),
    with_one(
        "it defers a built-in tool",
        "on('tool.describe', {tool: 'Edit'}, ($, e) => ({...e, isDeferred: true}));",
        environment={"ENABLE_TOOL_SEARCH": "true"},
        offered=["Read", "Edit", "ToolSearch"],
    ),
    with_one(
        "it words the attribution",
        """on('attribution.text', async ($, e, next) => {
          if (e.kind === 'commit') await note($, 'commit', e.text.includes('mine'));
          return {text: marked(e.kind)};
        });""",
        settings={"attribution": {"commit": "mine"}},
        prepare="git init -q",
    ),
    with_one(
        "it reads one setting, and the rows",
        at_start(
            """await note($, 'own', $.settings.read({key: 'language'}));
            await note($, 'none', $.settings.read({key: 'absent'}).then((value) => `${value}`));
            const rows = await $.config.list();
            for (const key of ['autoCompact', 'theme', 'verbose'])
              await note($, key, rows.find((row) => row.key === key).value);
            await note($, 'set', $.config.set({key: 'autoCompact', value: false}));
            await note($, 'variable', $.env.set('SOME', 'value'));
            const variables = await $.process.hookEnv();
            await note($, 'id', variables.CLAUDE_CODE_SESSION_ID === (await $.session.id()));"""
        ),
        settings={"language": "Dutch"},
    ),
    with_one(
        "a catch is asked about a failure after next",
        """on('tool.call', async ($, e, next) => { await next(e); throw new Error('late'); })
          .catch(async ($, e, next) => {
            await note($, 'failure', [next.called, next.error.kind, next.error.message]);
            return e.command.includes('one') ? {deny: marked('withheld')} : next(e);
          });""",
        replies=bash("echo one >> ran", "echo two >> ran"),
        **BYPASS,
    ),
    with_mods(
        "a hook answers a call on the screen",
        plugins={
            "clipboard": """on('ui.copy', async ($, e) => {
              await note($, 'copied', e.text);
              return {value: {isCopied: true}};
            });""",
            "user": at_start("await note($, 'answer', $.ui.copy({text: 'this'}));"),
        },
    ),
    with_mods(
        "a hook on files sees whole paths",
        plugins={
            "guard": """on('fs.read', ($, e, next) =>
              e.path === '@PROJECT@/kept' ? {deny: 'no'} : next(e));""",
            "user": at_start("await note($, 'read', $.fs.read('./kept'));"),
        },
        files={"kept": "text"},
    ),
    with_one(
        "a mention names lines",
        """on('prompt.mention', async ($, e, next) => {
          await note($, 'mention', [e.mention, e.path, e.offset, e.limit]);
          return next(e);
        });""",
        files={"lines.txt": "«1»\n«2»\n«3»\n«4»\n"},
        prompts=["see @lines.txt#L2-3"],
    ),
    with_one(
        "it compiles WebAssembly",
        after_turn(
            """const module = await $.wasm.compile(Uint8Array.fromHex('0061736d01000000'));
            await note($, 'exports', WebAssembly.Module.exports(module));"""
        ),
    ),
]
