"""Which of a mod's hooks hear its own calls, and the order of a start and of a compaction."""

from scenario import bash

from scenarios.mod_session import with_mod

HEARD = "const heard = [];"
TELL = """on('session.end', async ($, e, next) => {
  await note($, 'heard', heard); return next(e); });"""
CALLS = "await $.store.get('key'); await $.fs.write('@PROJECT@/called', '');"
# The turn lasts until the calls have been made.
WAITING = {"replies": bash("until test -e called; do sleep 0.05; done"), "allow": ["Bash"]}
# By the time of `due`, the hook on prompt.submit has ended.
DUE = """let due = false;
on('tool.call', ($, e, next) => { due = true; return next(e); });"""


def hearing(*events):
    return "\n".join(
        f"on('{event}', ($, e, next) => {{ heard.push('{event}'); return next(e); }});"
        for event in events
    )


def calling(name, code):
    hook = f"on('prompt.submit', async ($, e, next) => {{ {code} return next(e); }});"
    own = "on('store.get', {key: 'key'}, ($, e, next) => { heard.push(e.key); return next(e); });"
    return with_mod(name, HEARD, TELL, DUE, own, hook, **WAITING)


SCENARIOS = [
    calling("its other hooks hear a hook's call", CALLS),
    calling(
        "none of its hooks hears a timer's call",
        f"""const timer = $.clock.every(20, async () => {{
          if (due) {{ timer.cancel(); {CALLS} }} }});""",
    ),
    calling(
        "none of its hooks hears work that has outlasted a hook",
        f"void (async () => {{ while (!due) await $.clock.sleep(20); {CALLS} }})();",
    ),
    with_mod(
        "SessionStart comes before session.start",
        HEARD,
        TELL,
        hearing("session.start", "classic.SessionStart"),
    ),
    with_mod(
        "session.compact wraps the classic events",
        HEARD,
        TELL,
        hearing("classic.PreCompact", "classic.SessionStart", "classic.PostCompact"),
        """on('session.compact', async ($, e, next) => {
          heard.push('begins');
          const answer = await next(e);
          heard.push('ends');
          return answer;
        });""",
        replies=[{"text": "done"}, {"text": "<summary>short</summary>"}],
        prompts=["go", "/compact"],
    ),
]
