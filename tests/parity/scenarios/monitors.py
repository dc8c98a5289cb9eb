"""Monitor, and more on subagents in the background."""

from scenario import SUBTASK, Scenario, bash, call, delegate, hook, markdown, on, say

from .mod_agents import LAUNCHING, at_the_end, awaiting, kit
from .mod_bus import before, handling

WATCHING = """
  const r = await next(e);
  if (e.tool === 'Monitor') {
    id = r.result.taskId;
    seen.push([e.description, r.result.timeoutMs, r.result.persistent]);
  }
  return r;"""
NOTIFIED = """
  const tag = (name) => new RegExp(`<${name}>([^]*)</${name}>`).exec(e.text)?.[1] ?? null;
  if (e.origin.kind === 'task-notification') {
    seen.push([tag('task-id') === id, tag('status'), tag('event')]);
    await $.fs.write('../told', '');
  }"""
LISTED = """
  if (!types) types = e.background_tasks.map((x) => x.type);
  await $.fs.write('../stopped', '');"""
WRITING = """
  if (e.tool === 'Bash' && !e.agentId)
    seen.push((await $.session.send({to: 'ann', text: '«again»'})).isDelivered);"""
PRINTING = f"{awaiting('../stopped')}; echo one; echo two >&2; {awaiting('../told')}; exit 3"


def monitor(command, **more):
    return call("Monitor", command=command, description="Watch", **more)


SCENARIOS = [
    kit(
        "a mod follows a monitor to its end",
        [
            "const seen = []; let id, types;",
            handling("tool.call", WATCHING),
            before("prompt.submit", NOTIFIED),
            before("classic.Stop", LISTED),
            at_the_end("[types, seen]"),
        ],
        [monitor(PRINTING, timeout_ms=3000000)],
        [],
        mode="bypassPermissions",
    ),
    Scenario(
        "Bash's rules and hooks judge a monitor",
        [monitor("touch a"), monitor("touch b")],
        allow=["Bash"],
        deny=["Bash(touch a)"],
        hooks={
            "PreToolUse": [
                on("Bash", hook(f"! grep -q 'touch b' || {{ {say('no')} >&2; exit 2; }}"))
            ]
        },
        differs={"`Monitor`": {1: "failed", 2: "failed"}},
    ),
    Scenario("a deny rule on Bash takes Monitor away", deny=["Bash"], offered=["Monitor", "Read"]),
    kit(
        "a mod's message has a subagent go on after its end",
        [
            "const seen = [];",
            before("agent.spawn", "seen.push([e.prompt, !!e.resume]);"),
            before("tool.call", WRITING),
            at_the_end("seen"),
        ],
        [*delegate(name="ann"), *bash("true")],
        [{"text": "«first»"}, *bash(awaiting("seen")), {"text": "«second»"}],
        mode="bypassPermissions",
    ),
    kit(
        "an agent's file puts it in the background",
        [
            "const seen = [];",
            before("agent.spawn", "seen.push(e.background);"),
            handling("tool.call", LAUNCHING),
            before("classic.SubagentStop", "seen.push(e.background_tasks.map((x) => x.type));"),
            at_the_end("seen"),
        ],
        delegate("far"),
        bash(awaiting("seen")),
        files={
            ".claude/agents/far.md": markdown(
                "Work.", name="far", description="Far", background="true"
            )
        },
        mode="bypassPermissions",
    ),
    kit(
        "a call of Agent says nothing of the background",
        ["const seen = [];", before("agent.spawn", "seen.push(e.background);"), at_the_end("seen")],
        [call("Agent", description="A subtask", prompt=SUBTASK)],
        bash("sleep $SETTLE"),
        mode="bypassPermissions",
        differs={"`Agent`": {"file seen": "[false]", "model requests": 2}},
    ),
]
