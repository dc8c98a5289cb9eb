"""Mods that decide which MCP servers start."""

from scenario import bash, call, delegate, servers

from .mod_prompt import at_end, mod

DENY = "return {deny: '«held»'};"
LOOK = "await note($, 'look', (await outcome($.mcp.call('held', 'look', {}))).isError);"


def guarded(name, decision, replies=(), *, hooks="", **more):
    """`decision` runs for the session's own start of the server `held`."""
    guard = f"""on('mcp.connect', async ($, e, next) => {{
      if (e.server === 'held' && next.origin.plugin === 'engine') {{ {decision} }}
      return next(e);
    }});"""
    return mod(
        name,
        guard + hooks,
        replies,
        files={"~/.claude.json": servers("free", "held")},
        allow=["Bash", "mcp__held"],
        offered=["mcp__free__look", "mcp__held__look"],
        **more,
    )


SCENARIOS = [
    guarded(
        "a hook hears the start of an MCP server",
        "await note($, e, next.origin); const r = await next(e); await note($, r); return r;",
    ),
    guarded(
        "a hook holds a plugin's MCP server back by its whole name",
        "",
        hooks="on('mcp.connect', {server: 'plugin:kit:own'}, () => ({deny: 'held'}));",
        own={".mcp.json": servers("own", "other")},
    ),
    guarded(
        "a hook holds an MCP server back, also from a subagent and after a resume",
        DENY,
        delegate(),
        hooks=at_end(LOOK),
        prompts=["go", "again"],
    ),
    guarded(
        "a hook that answers for an MCP server keeps it from starting",
        "return {value: {isConnected: true, server: 'held'}};",
    ),
    guarded("a denial after an MCP server's start changes nothing", f"await next(e); {DENY}"),
    guarded("a hook that throws holds no MCP server back", "throw new Error('slip');"),
    guarded("a hook cannot start another MCP server", "return next({...e, server: 'free'});"),
    guarded(
        "a mod starts an MCP server that was held back",
        DENY,
        [*bash("true"), call("mcp__held__look")],
        hooks="""on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
          await note($, await $.mcp.connect('held'));
          return next(e);
        });""",
    ),
]
