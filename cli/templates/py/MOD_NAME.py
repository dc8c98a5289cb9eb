import re

from modrail import Answer, Event, Host, Next, On, Options


def register(on: On, options: Options) -> None:
    @on("tool.call", "Bash(git push *)")
    async def guard(host: Host, e: Event, next: Next) -> Answer:
        line = await host.shell.parse(e["command"])
        pushes = [c for c in line["commands"] if (c["program"], c["subcommand"]) == ("git", "push")]
        words = [word for c in pushes for word in c["flags"] + c["operands"]]  # -f brings --force.
        if any(word.startswith(("--force", "--mirror", "+")) for word in words):
            return {"deny": "no forced pushes"}
        may_hide_one = not line["isComplete"] and re.search(r"\bpush\b", e["command"])
        if may_hide_one or not all(c["isKnown"] for c in pushes):
            return {"deny": "push alone, in plain words"}
        return await next(e)
