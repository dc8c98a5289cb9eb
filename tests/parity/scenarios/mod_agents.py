"""Mods: one copy for the main agent and its subagents."""

from scenario import SUBTASK, bash, call, delegate

from .mod_bus import before, handling, noting, with_mods

KEY = "{plugin: 'kit', key: 'count'}"
COUNTING = f"""
  const {{value = 0}} = await $.state.get({KEY});
  await $.state.set({KEY}, value + 1);"""
SPAWNING = f"""
  const begun = await $.agent.spawn({{prompt: '{SUBTASK}', description: 'A subtask'}});
  const end = new Promise((resolve) => waiting.set(begun.agentId, resolve));
  order.push('begun');
  const {{answer, reason}} = await end;
  {noting("[order, answer, reason, 'text' in begun]")}"""


def kit(name, hooks, replies, subagent, **more):
    return with_mods(name, {"kit": "\n".join(hooks)}, replies, subagent=subagent, **more)


def at_the_end(value):
    return before("turn.complete", f"if (!e.agentId) {{ {noting(value)} }}")


SCENARIOS = [
    kit(
        "a mod's variables are shared with a subagent",
        [
            "const seen = [];",
            before("session.start", "seen.push('start');"),
            before("session.end", "seen.push('end');"),
            before("tool.call", "seen.push([e.tool, !!e.agentId]);"),
            at_the_end("seen"),
        ],
        [*delegate(), *bash("true")],
        bash("true"),
    ),
    kit(
        "a mod's state is shared with a subagent",
        [before("tool.call", COUNTING), at_the_end(f"(await $.state.get({KEY})).value")],
        [*delegate(), *bash("true")],
        bash("true", "true"),
    ),
    kit(
        "a subagent has the tools that a mod has registered",
        [
            "let calls = 0;",
            before("session.start", "await $.tool.register({name: 'count', description: 'C'});"),
            "on('tool.call', {tool: 'mcp__kit__count'}, () => ({result: `${++calls}`}));",
            at_the_end("calls"),
        ],
        delegate(),
        [call("mcp__kit__count")],
        allow=["mcp__kit__count"],
    ),
    kit(
        "agent.spawn resolves at the start",
        [
            "const order = [], waiting = new Map();",
            before("turn.complete", "waiting.get(e.agentId)?.(e);"),
            handling(
                "tool.call",
                f"if (e.agentId) order.push('call'); else {{ {SPAWNING} }} return next(e);",
            ),
        ],
        bash("true"),
        [*bash("true"), {"text": "found"}],
    ),
]
