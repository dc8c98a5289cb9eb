"""What published mods lean on in matchers, verdicts and the records of tools."""

from scenario import bash, call, markdown

from scenarios.mod_session import with_mod


def noting(event, name, matcher):
    return f"on('{event}', {matcher}, async ($, e, next) => (await note($, '{name}', 1), next(e)));"


HIDE = """on('tool.call', async ($, e, next) => {
  const {result} = await next(e);
  return {result: JSON.parse(JSON.stringify(result).replaceAll('token', 'hidden'))}; });"""

SCENARIOS = [
    with_mod(
        "a regex takes a value of any type, but no absent one",
        noting("turn.complete", "number", "{durationMs: /^\\d/}"),
        noting("session.start", "boolean", "{isInteractive: /false/}"),
        noting("session.start", "null", "{surface: /(?:)/}"),
        noting("turn.start", "absent", "{agentId: /(?:)/}"),
    ),
    with_mod(
        "a matcher takes a list for one of its items",
        noting("session.measure", "regex", "{changed: /(?<any>)/}"),
        noting("session.measure", "value", "{changed: 'context'}"),
        noting("session.measure", "other", "{changed: ['other']}"),
        noting("session.measure", "empty", "{rateLimits: /(?:)/}"),
        noting("session.append", "block", "{door: 'response', message: {content: {type: 'text'}}}"),
    ),
    with_mod(
        "a field of its own costs a prompt nothing",
        "on('prompt.submit', ($, e, next) => next({...e, own: 1, context: [marked('added')]}));",
    ),
    with_mod(
        "a verdict names the rule or the hook behind it",
        "on('classic.PreToolUse', {command: 'touch hooked'}, () => ({ask: 'why'}));",
        "on('tool.check', async ($, e, next) => {",
        "  const verdict = await next(e);",
        "  await note($, `verdict${++count}`, [verdict.decision, verdict.rule, verdict.hook]);",
        "  return {...verdict, decision: 'deny', reason: 'no'}; });",
        replies=bash("touch in asked", "touch allowed", "touch hooked", "touch other"),
        ask=["Bash(touch in *)"],
        allow=["Bash(touch allowed)"],
    ),
    with_mod(
        "its copy of an Edit's record shows nothing of the file",
        HIDE,
        files={"file": "«far» token\n" + "line\n" * 20 + "last\n"},
        replies=[
            call("Read", file_path="@PROJECT@/file", offset=22),
            call("Edit", file_path="@PROJECT@/file", old_string="last", new_string="end"),
        ],
        allow=["Edit"],
    ),
    with_mod(
        "its copy of a Read's record keeps the numbers of the lines",
        HIDE,
        files={"file": "one\ntwo\ntoken\n"},
        replies=[call("Read", file_path="@PROJECT@/file", offset=2)],
        phrases=["3\thidden"],
    ),
    with_mod(
        "it hands a shorter list of skills to next",
        "on('prompt.attachment', {type: 'skill_listing'}, ($, e, next) =>",
        "  next({...e, text: e.text.replace(/^- hidden:.*$/m, '')}));",
        files={
            f".claude/skills/{name}/SKILL.md": markdown("Work.", description=f"«{name}»")
            for name in ("hidden", "shown")
        },
    ),
]
