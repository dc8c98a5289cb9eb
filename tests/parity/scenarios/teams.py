"""Messages between agents, and commands in the background."""

from scenario import bash, call, delegate

from .mod_agents import at_the_end, awaiting, kit
from .mod_bus import before, handling

SENDING = """
  seen.push([e.to, e.text, e.origin.kind]);
  if (e.to === 'peer:yes') return {isDelivered: true};
  if (e.to === 'peer:no') return {isDelivered: false, reason: '«no link»'};
  const r = await next(e);
  seen.push(r.isDelivered);
  return r;"""
SENT = """
  const r = await next(e);
  if (e.tool === 'SendMessage') seen.push([r.result.success, typeof r.result.resumedAgentId]);
  if (e.tool === 'ListAgents') seen.push(r.result.sections[0].rows.map((x) => [x.name, x.status]));
  return r;"""
STARTED = """
  const r = await next(e);
  if (e.run_in_background) id = r.result.backgroundTaskId;
  return r;"""
NOTIFIED = """
  if (e.origin.kind === 'task-notification')
    seen.push([e.text.includes(`<task-id>${id}<`), /<status>(.*)</.exec(e.text)[1]]);"""
STOPPING = """
  for (const x of e.background_tasks) {
    const {result} = await $.tool.call({tool: 'TaskStop', task_id: x.id});
    seen.push([x.id === id, x.type, x.status, x.description, x.command]);
    seen.push([result.task_id === id, result.task_type, result.command]);
  }"""
REAPED = "until [ -s ../pid ] && ! kill -0 $(cat ../pid) 2>/dev/null; do sleep 0.01; done"


def send(to, message):
    return call("SendMessage", to=to, message=message)


def in_background(command, **more):
    return call("Bash", command=command, run_in_background=True, **more)


SCENARIOS = [
    kit(
        "a message has a subagent go on after its end",
        [
            "const seen = []; let id;",
            handling(
                "agent.spawn",
                """seen.push([e.prompt, e.name, e.background, e.resume?.agentId === id]);
                const r = await next(e); id = r.agentId; return r;""",
            ),
            handling("tool.call", SENT),
            before("prompt.submit", NOTIFIED),
            at_the_end("seen"),
        ],
        [*delegate(name="ann"), send("ann", "«again»"), call("ListAgents")],
        [{"text": "«first»"}, *bash(awaiting("seen")), {"text": "«second»"}],
        mode="bypassPermissions",
    ),
    kit(
        "a mod takes the model's messages",
        [
            "const seen = [];",
            handling("session.send", SENDING),
            handling("tool.call", SENT),
            at_the_end("seen"),
        ],
        [send("peer:yes", "a"), send("peer:no", "b"), send("nobody", "c")],
        [],
        offered=["SendMessage", "ListAgents", "TaskStop"],
    ),
    kit(
        "a mod follows commands in the background",
        [
            "const seen = []; let id;",
            handling("tool.call", STARTED),
            before("prompt.submit", NOTIFIED),
            before("classic.Stop", STOPPING),
            at_the_end("seen"),
        ],
        [
            in_background("echo $$ > ../pid; exit 3"),
            *bash(f"{REAPED}; sleep $SETTLE"),
            in_background("sleep 30", description="Wait"),
        ],
        [],
        mode="bypassPermissions",
    ),
    kit(
        "a command in the background outlasts the last answer",
        [],
        [in_background("sleep 15; touch late")],
        [],
        mode="bypassPermissions",
        differs={"A command in the background": {"file late": None, "model requests": 2}},
    ),
]
