"""A mod's prompts and forks, and the built-in commands."""

from scenario import bash, markdown

from scenarios.mod_session import after_turn, with_mod

# Of a turn's text, the programs agree on the first two lines.
TURNS = """const turns = [];
on('turn.start', ($, e, next) => (turns.push(e.text.split('\\n').slice(0, 2)), next(e)));
on('turn.complete', {}, ($, e, next) => (turns.push('ends'), next(e)));
on('session.end', async ($, e, next) => (await note($, 'turns', turns), next(e)));"""
WAITING = {"replies": bash("until test -e sent; do sleep 0.05; done"), "allow": ["Bash"]}


def during_the_turn(call):
    """A timer makes `call` while a tool runs. The hook that has set it has ended by then."""
    return f"""let due = false;
    on('tool.call', ($, e, next) => ((due = true), next(e)));
    on('session.start', ($, e, next) => {{
      const timer = $.clock.every(20, async () => {{
        if (!due) return;
        timer.cancel();
        {call}.catch(() => {{}});
        await $.clock.sleep(50);
        await $.fs.write('@PROJECT@/sent', '');
      }});
      return next(e);
    }});"""


def forking(name, *replies):
    fork = "const {text, reason} = await $.model.fork({prompt: 'why?'});"
    code = after_turn(fork + "await note($, 'fork', {text, reason});")
    return with_mod(name, code, replies=[{"text": "first"}, *replies])


SCENARIOS = [
    with_mod(
        "a timer's prompt waits for a turn of its own",
        TURNS,
        during_the_turn("$.prompt.submit({text: 'more'})"),
        **WAITING,
    ),
    with_mod(
        "a prompt as the user's is bare",
        TURNS,
        during_the_turn("$.prompt.submit({text: 'more', asUser: true})"),
        **WAITING,
    ),
    with_mod(
        "a timer's command waits for a turn of its own",
        TURNS,
        during_the_turn("$.command.run({command: 'greet'})"),
        files={".claude/commands/greet.md": markdown("«greet»", description="Greets")},
        **WAITING,
    ),
    with_mod(
        "a prompt runs no command",
        after_turn("await note($, 'sent', $.prompt.submit({text: '/clear', asUser: true}));"),
    ),
    forking("a fork is asked again after a call", *bash("touch ran"), {"text": "in words"}),
    forking("a fork is asked twice at most", *bash("touch ran", "touch ran", "touch ran")),
    with_mod(
        "it runs /usage, /cost and /config",
        after_turn("""for (const command of ['usage', 'cost', 'config'])
          await note($, command, $.command.run({command}).then(({text}) => text.length > 0));"""),
    ),
    with_mod(
        "it cannot register a built-in name",
        after_turn("""for (const name of ['review', 'status', 'handoff'])
          await note($, name, $.command.register({name, description: 'Its own'}));"""),
    ),
]
