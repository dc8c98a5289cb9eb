"""Mods: the chain, streams, models and programs."""

from scenario import Scenario, bash, delegate, hook, markdown, note

MANAGED = "/etc/claude-code"


def plugin(folder, hooks):
    return {
        f"{folder}/.claude-plugin/plugin.json": {"name": folder.rpartition("/")[2]},
        f"{folder}/hooks/hooks.json": {"modules": ["./mod.ts"]},
        f"{folder}/hooks/mod.ts": f"export function register(on) {{ {hooks} }}",
    }


def with_mods(name, mods, replies=(), files=None, **more):
    """Each of `mods`, by its name, is the body of a register function."""
    files, flags = dict(files or {}), []
    for folder, hooks in mods.items():
        files |= plugin(f"../{folder}", hooks)
        flags += ["--plugin-dir", f"@SCRATCH@/{folder}"]
    return Scenario(name, list(replies), files=files, flags=flags, **{"allow": ["Bash"], **more})


def noting(value):
    return f"await $.fs.write('seen', JSON.stringify({value}));"


def handling(event, body):
    return f"on('{event}', async ($, e, next) => {{ {body} }});"


def before(event, body):
    return handling(event, f"{body} return next(e);")


def tracing(onward="next(e)"):
    seen = "next.trace.map((x) => [x.plugin, x.tier, x.outcome, x.received.command].join(' '))"
    return handling("tool.call", f"const r = await {onward}; {noting(seen)} return r;")


def managed(hooks, **settings):
    shop = {"name": "shop", "owner": {"name": "test"}}
    source = {"source": "directory", "path": f"{MANAGED}/shop"}
    return {
        **plugin(f"{MANAGED}/shop/kit", hooks),
        f"{MANAGED}/shop/.claude-plugin/marketplace.json": {
            **shop,
            "plugins": [{"name": "kit", "source": "./kit"}],
        },
        f"{MANAGED}/managed-settings.json": {
            "extraKnownMarketplaces": {"shop": {"source": source}},
            "enabledPlugins": {"kit@shop": True},
            **settings,
        },
    }


DENYING = handling("tool.call", "return {deny: 'no'};")
SPAWNING = """
    const seen = [];
    for (const line of ['cat; exit 3', 'echo wrong >&2', 'kill $$']) {
      const program = $.process.spawn({argv: ['sh', '-c', line], input: 'given'});
      for await (const {stream, text} of program) seen.push(stream, text);
      const {code, signal} = await program.result;
      seen.push(code, signal);
    }"""
WITHOUT_SCREEN = """[
    await $.ui.panes(), (await $.ui.open({id: 'a'})).isPlaced, (await $.prompt.read()).text,
    (await $.prompt.fill({text: 'x'})).isFilled, (await $.prompt.suggest({text: 'x'})).isShown,
    (await $.ui.copy({text: 'x'})).isCopied, await $.ui.selection(),
    h($.ui.resolve({surface: 'terminal', component: 'Pane'}).Box, {gap: 1}, 'x', ['y'])]"""
FORKING = noting("await $.model.fork({prompt: '«aside»'}).then((r) => r.text ?? r.reason)")

SCENARIOS = [
    with_mods(
        "next.trace",
        {
            "outer": tracing(),
            "passing": before("tool.call", ""),
            "rewriting": handling("tool.call", "return next({...e, command: 'echo b'});"),
        },
        bash("echo a"),
    ),
    with_mods(
        "next.trace ends at an answer", {"outer": tracing(), "inner": DENYING}, bash("echo a")
    ),
    with_mods(
        "next.to jumps over the user's mods",
        {"own": DENYING},
        bash("echo a"),
        managed(tracing("next.to(e, 'append')"), prependPlugins=["kit@shop"]),
    ),
    with_mods(
        "a managed mod is prepended",
        {"own": DENYING},
        bash("echo a"),
        managed(tracing("next.to(e, 'core')")),
    ),
    with_mods(
        "next.to meets a deny rule",
        {},
        bash("echo a"),
        managed(handling("tool.call", "return next.to(e, 'core');")),
        deny=["Bash(echo *)"],
    ),
    with_mods(
        "an appended mod",
        {"own": tracing()},
        bash("echo a"),
        managed(DENYING, prependPlugins=[], appendPlugins=["kit@shop"]),
    ),
    with_mods(
        "a step's chunks",
        {
            "kit": """on('turn.step', async function* ($, e, next) {
              const seen = [e.model, await $.session.model()];
              for await (const c of next(e)) {
                if (c.kind !== 'engine') seen.push(c.kind, c.text ?? c.name ?? c.usage?.model);
                yield c.kind === 'input' ? {...c, json: c.json.replace('first', 'other')} : c;
              }
              await $.fs.write(`step ${e.index}`, JSON.stringify(seen));
            });"""
        },
        bash("touch first"),
    ),
    with_mods("model.fork", {"kit": before("turn.complete", FORKING)}),
    with_mods("model.fork before any reply", {"kit": before("session.start", FORKING)}),
    with_mods("process.spawn", {"kit": before("turn.start", SPAWNING + noting("seen"))}),
    with_mods(
        "env.set",
        {"kit": before("turn.start", "await $.env.set('ADDED', 'a'); await $.env.set('GIVEN');")},
        bash('echo "$ADDED ${GIVEN-gone}" > seen'),
        environment={"GIVEN": "given"},
        hooks={"Stop": [hook(note("$ADDED ${GIVEN-gone}"))]},
    ),
    with_mods("calls without a screen", {"kit": before("turn.start", noting(WITHOUT_SCREEN))}),
    Scenario(
        "an agent's model is an alias",
        delegate("quick"),
        files={
            "~/.claude/agents/quick.md": markdown(
                "Be quick.", name="quick", description="Quick.", model="haiku"
            )
        },
        environment={"ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-other"},
    ),
    Scenario(
        "the Agent tool names an alias",
        delegate(model="opus"),
        environment={"ANTHROPIC_DEFAULT_OPUS_MODEL": "claude-other"},
    ),
]
