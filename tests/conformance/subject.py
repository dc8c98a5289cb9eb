"""See subject.cpp."""

import asyncio
import re
from functools import partial
from pathlib import Path


def run(host, command):
    return host.tool.call(tool="Bash", command=command)


def order(on):
    async def wrap(name, host, e, next):
        await host.ui.log(f"{name} in")
        outcome = await next(e)
        await host.ui.log(f"{name} out")
        return outcome

    on("tool.call", partial(wrap, "a"))
    on("tool.call", partial(wrap, "b"))
    on("tool.call", {"tool": ["Edit", "Write"]}, lambda *_: {"deny": "wrong tool"})
    on("tool.call", {"command": re.compile("^never")}, lambda *_: {"deny": "wrong command"})


def shell(on):
    @on("tool.call", "Bash(git push *)")
    async def tell(host, e, next):
        for each in (await host.shell.parse(e["command"]))["commands"]:
            redirects = [f">{redirect['path']}" for redirect in each["redirects"]]
            words = [each["program"], each["subcommand"] or "-", *each["flags"], *redirects]
            await host.ui.log(" ".join(words) + ("" if each["isKnown"] else " ?"))
        return await next(e)

    refusal = {"decision": "deny", "reason": "selected"}
    on("tool.check", ["Bash(never *)", "Edit(src/**)"], lambda *_: refusal)

    @on("classic.PostToolUseFailure", "Bash(git *)")
    async def failed(host, e, next):
        await host.ui.log("git failed")
        return await next(e)


def rewrites(pinned, on):
    on("tool.call", lambda _, e, next: next({**e, "command": "echo rewritten >> ran", **pinned}))


def retry(on):
    @on("tool.call")
    async def twice(host, e, next):
        await next(e)
        return await next(e)


def fails(name, on):
    @on("tool.call")
    async def broken(host, e, next):
        if name == "shape":
            return {}
        if name == "late":
            await next(e)
        raise RuntimeError("it broke")

    async def recover(host, e, next):
        await host.ui.log(next.error["message"])
        return {"deny": "caught it"} if name == "caught" else None

    if name in ("caught", "forgiven"):
        broken.catch(recover)


def frames(on):
    @on("tool.call")
    async def outer(host, e, next):
        await host.ui.log(f"seen from {next.origin['plugin']}")
        return await next(e)

    @on("tool.call")
    async def inner(host, e, next):
        await run(host, "echo inner >> ran")
        return await next(e)


def at_stop(commands, on):
    @on("classic.Stop")
    async def call_each(host, e, next):
        for command in commands:
            outcome = await run(host, command)
            kind = "deny" if "deny" in outcome else "error" if "isError" in outcome else "ok"
            await host.ui.log(f"{kind}: {outcome.get('deny') or outcome['text']}")
        return await next(e)


def settled(on):
    released = asyncio.Event()
    late = []

    async def act_late(host):
        await released.wait()
        await run(host, "echo late >> ran")
        return await run(host, "echo late >> ran")

    @on("tool.call", {"command": "true"})
    async def keep(host, e, next):
        late.append(asyncio.create_task(act_late(host)))
        return await next(e)

    @on("classic.Stop")
    async def release(host, e, next):
        await run(host, "true")
        released.set()
        await host.ui.log((await late[0])["deny"])
        return await next(e)


async def use_the_host(host, e, next):
    stored = await host.store.entry("count")
    count = stored.get("value", 0) + 1
    await host.store.set("count", count, if_version=stored["version"])
    stale = (await host.store.set("count", 0, if_version=stored["version"]))["isSet"]
    await host.fs.write("made/file", "é")
    read = await host.fs.read("made/file")
    ran = await host.process.run(["tr", "a", "b"], stdin="aa")
    token = await host.env.get("TOKEN")
    random = await host.random.bytes(4)
    await host.ui.log(f"{count}{' stale' * stale} {read} {ran['stdout']} {token} {len(random)}")
    return await next(e)


async def use_timers(host, e, next):
    host.clock.after(50, lambda: host.ui.log("cancelled")).cancel()
    host.clock.after(60, lambda: host.state.set("rung", True))
    while (await host.state.get("rung"))["version"] == 0:
        await host.clock.sleep(20)
    await host.ui.log("rung")
    return await next(e)


def registers(on):
    @on("session.start")
    async def start(host, e, next):
        await host.command.register(name="greet", description="Greets")
        await host.tool.register(name="double", description="Doubles")
        return await next(e)

    on("tool.run", {"tool": "mcp__subject__double"}, lambda _, e, __: {"result": str(2 * e["n"])})

    @on("command.run")
    async def greet(host, e, next):
        doubled = await host.tool.call(tool="mcp__subject__double", n=21)
        return {"text": f"hello {e['args']} {doubled['text']}", "exitCode": 7}


CASES = {
    "order": order,
    "shell": shell,
    "misspelt": lambda on: on("tool.call", "bash(ls)", lambda _, e, next: next(e)),
    "rewrite": partial(rewrites, {}),
    "pinned": partial(rewrites, {"tool": "Read"}),
    "answer": lambda on: on("tool.call", lambda *_: {"result": "from the mod"}),
    "retry": retry,
    **{name: partial(fails, name) for name in ("early", "late", "shape", "caught", "forgiven")},
    "frames": frames,
    "extension": partial(at_stop, ["printf one", "touch two", "exit 3"]),
    "approval": partial(at_stop, ["echo before >> ran", "touch asked; echo asked >> ran"]),
    "kill": partial(
        at_stop, ["echo before >> ran", "echo killer >> ran; kill -9 $PPID", "echo after >> ran"]
    ),
    "settled": settled,
    "host": lambda on: on("classic.Stop", use_the_host),
    "timer": lambda on: on("classic.Stop", use_timers),
    "registers": registers,
}


def register(on, options):
    CASES.get(Path("case").read_text().strip(), lambda _: None)(on)
