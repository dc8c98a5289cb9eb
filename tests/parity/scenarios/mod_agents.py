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
FROM_WITHIN = """[
  id === await $.session.id(), (await $.session.messages())[0].text, await $.session.model(),
  (await $.agent.list()).map((x) => [x.id === e.agentId, x.name, x.status, x.parentId])]"""
ADDING = """
  const note = (text) => ({type: 'user', content: [{type: 'text', text}]});
  await $.tool.register({name: 'late', description: 'L'});
  await $.env.set('ADDED', 'yes');
  await $.session.append({message: note('«noted»')});
  await $.session.append({agentId: e.agentId, message: note('«noted within»')});
  await $.session.send({to: {agentId: e.agentId}, text: '«sent»'});"""
LISTING = "seen.push((await $.agent.list()).some((x) => x.status === 'running'));"
LAUNCHING = """
  const r = await next(e);
  if (e.tool === 'Agent') seen.push([r.result.status, r.result.isAsync, typeof r.result.agentId]);
  return r;"""
NAMING = f"""
  await $.agent.spawn({{prompt: '{SUBTASK}', name: 'ann', cwd: '@PROJECT@/there'}});
  await $.session.send({{to: 'ann', text: '«sent»'}});"""


def awaiting(name):
    return f"timeout 30 sh -c 'until [ -e {name} ]; do sleep 0.01; done'"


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
    kit(
        "a hook within a subagent asks the session at the top",
        [
            "let id, seen;",
            before("session.start", "id = await $.session.id();"),
            before("tool.call", f"if (e.agentId) seen = {FROM_WITHIN};"),
            at_the_end("seen"),
        ],
        delegate(name="ann", model="haiku"),
        bash("true"),
    ),
    kit(
        "what a hook within a subagent adds is the session's",
        [before("tool.call", f"if (e.command === 'true') {{ {ADDING} }}")],
        [*delegate(), *bash("printenv ADDED > top")],
        bash("true", "printenv ADDED > within"),
        offered=["mcp__kit__late"],
    ),
    kit(
        "a subagent is listed as running from its spawn to its end",
        [
            "const seen = [];",
            handling("agent.spawn", f"const r = await next(e); {LISTING} return r;"),
            before("turn.complete", f"if (e.agentId) {{ {LISTING} }} else {{ {noting('seen')} }}"),
        ],
        delegate(),
        bash("true"),
    ),
    kit(
        "a mod watches the model's subagent in the background",
        [
            "const seen = [];",
            before("agent.spawn", "seen.push([e.background, e.name, e.provider.plugin]);"),
            handling("tool.call", LAUNCHING),
            before("prompt.submit", "seen.push([e.origin.kind, /<result>found</.test(e.text)]);"),
            before("classic.Stop", "seen.push(e.background_tasks.map((x) => x.agent_type));"),
            before("turn.complete", f"seen.push(!!e.agentId); {noting('seen')}"),
        ],
        delegate(run_in_background=True, name="ann"),
        [*bash(awaiting("seen")), {"text": "found"}],
        mode="bypassPermissions",
    ),
    kit(
        "a mod starts a subagent by name in a directory, and writes to it",
        [before("tool.call", f"if (!e.agentId) {{ {NAMING} }}")],
        bash(awaiting("now")),
        bash("sleep $SETTLE; pwd > @PROJECT@/where", "touch @PROJECT@/now"),
        files={"there/file": ""},
        mode="bypassPermissions",
    ),
]
