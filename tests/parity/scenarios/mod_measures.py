"""When a mod hears of the size of its session, and where its programs are found."""

from scenario import bash

from scenarios.mod_session import at_first, with_mod

SCENARIOS = [
    with_mod(
        "it is measured once, after the turn",
        "const order = [];",
        "on('turn.complete', ($, e, next) => (order.push('complete'), next(e)));",
        "on('session.measure', async ($, e, next) => {",
        "  order.push('measure');",
        "  await note($, 'order', order);",
        "  return next(e); });",
        replies=bash("true", "true"),
    ),
    with_mod(
        "a program is found on the PATH that it is given",
        at_first(
            "turn.complete",
            """await $.process.run(['sh', '-c', 'mkdir ../own; cp /bin/echo ../own/mine']);
            const ran = $.process.run(['mine', 'found'], {env: {PATH: '@SCRATCH@/own'}});
            await note($, 'output', ran.then((each) => each.stdout));""",
        ),
    ),
]
