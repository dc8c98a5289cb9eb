from modrail import Answer, Event, Host, Next, On, Options


def register(on: On, options: Options) -> None:
    @on("tool.call", "Bash(git push *)")
    async def guard(host: Host, e: Event, next: Next) -> Answer:
        line = await host.shell.parse(e["command"])
        pushes = [c for c in line["commands"] if (c["program"], c["subcommand"]) == ("git", "push")]
        words = [word for c in pushes for word in c["flags"] + c["operands"]]  # -f brings --force.
        if any(word.startswith(("--force", "+")) for word in words):
            return {"deny": "no forced pushes"}
        if (pushes or "push" in e["command"]) and not line["isKnown"]:
            return {"deny": "push alone, in plain words"}
        return await next(e)
