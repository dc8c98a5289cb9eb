"""What a mod is told of subagents, summaries and the repository."""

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
        replies=[{"text": "done"}, {"text": "<summary>short</summary>"}],
        prompts=["go", "/compact"],
    ),
    with_mod(
        "it finds the repository of a path",
        "on('turn.start', async ($, e, next) => {",
        "  for (const [name, path] of Object.entries({tree: '../tree', sub: 'sub', none: '/'})) {",
        "    const copy = await $.vcs.detect({path});",
        "    await note($, `of-${name}`, copy && [copy.vcs, copy.root, copy.mainRoot, copy.branch,",
        "      copy.revision.length, copy.defaultBranch, copy.remote]); }",
        "  return next(e); });",
        files={"sub/file": "text"},
        prepare="git init -q && git checkout -qb trunk && git add sub && "
        "git -c user.name=a -c user.email=a@example.com commit -qm first && "
        "git remote add origin https://me:word@example.com/a/b.git && "
        "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk && "
        "git update-ref refs/remotes/origin/trunk HEAD && git worktree add -q --detach ../tree",
    ),
]
