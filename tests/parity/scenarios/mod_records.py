"""What a mod is told of the work that other models have done."""

from scenario import delegate

from scenarios.mod_session import with_mod

SCENARIOS = [
    with_mod(
        "the record of Agent names the subagent's model",
        "on('tool.call', {tool: 'Agent'}, async ($, e, next) => {",
        "  const answer = await next(e);",
        "  await note($, 'same', answer.result.resolvedModel === (await $.session.model()));",
        "  return answer; });",
        replies=delegate(),
    ),
    with_mod(
        "a compaction tells what its summary has used",
        "on('session.compact', async ($, e, next) => {",
        "  const answer = await next(e);",
        "  await note($, 'used', [answer.usage.input_tokens > 0, answer.usage.output_tokens > 0]);",
        "  return answer; });",
        prompts=["go", "go on", "/compact"],
    ),
]
