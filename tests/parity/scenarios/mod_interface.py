"""The less common options and forms of what a mod is given."""

from scenario import bash, call, read

from scenarios.mod_session import after_turn, at_first, with_mod

# Three pixels by two.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAAAAAC4HznGAAAAC0lEQVR4nGNggAAAAAgAAbdYc5UAAAAASUVORK5CYII="
BRANCHES = (
    "git init -q && git commit -qm first --allow-empty && git init -q --bare ../remote && "
    "git remote add origin ../remote && for name in one two; do git checkout -qb $name main; "
    "touch $name; git add $name; git commit -qm $name; done && git checkout -q main"
)
# `all` gives what each call gives, or the last word of its failure.
ALL = """const all = async (...calls) => {
  const given = [];
  for (const each of calls) given.push(await each().catch((e) => e.message.split(' ').at(-1)));
  return given; };"""
DRAIN = """const drain = async (stream) => {
  let text = '';
  for await (const piece of stream) text += piece.text;
  return [text, await stream.result]; };
const exit = async (stream) => {
  const [text, {code, signal}] = await drain(stream);
  return [text, code, signal]; };"""


def of_records(name, facts, **more):
    """`facts` is an expression in `r`, the record of each call."""
    hook = f"""on('tool.call', async ($, e, next) => {{
      const answer = await next(e), r = answer.result;
      await note($, `../outside/${{++count}}`, {facts});
      return answer; }});"""
    scenario = with_mod(name, hook, mode="bypassPermissions", **more)
    scenario.flags += ["--allowedTools", "Grep,Glob"]  # Otherwise Claude Code offers neither.
    return scenario


RECORDS = [
    of_records(
        "the record of Bash",
        "[r.stdout.slice(0, 9), r.isImage, r.noOutputExpected, r.exitMeaning]",
        files={"a": "a\n", "b": "b\n"},
        replies=bash(
            r"printf '\n \n  a \n\n'",
            "mkdir folder",
            "true",
            "grep z a",
            "diff a b",
            "test -f z",
            f"echo 'data:image/png;base64,{PNG}'",
        ),
    ),
    of_records(
        "a long output is in a file",
        "[r.persistedOutputSize, (await $.fs.read(r.persistedOutputPath)).split('\\n')[9999]]",
        replies=bash("seq 20000"),
    ),
    of_records(
        "what git and gh have done",
        "(({commit, push, branch, pr} = {}) => [commit?.kind, push?.branch, branch?.ref,"
        " branch?.action, pr?.number, pr?.url, pr?.action])(r.gitOperation)",
        files={"../bin/gh.sh": "#!/bin/sh\necho https://github.com/a/b/pull/12\n"},
        prepare=f"mv ../bin/gh.sh ../bin/gh && {BRANCHES}",
        replies=bash(
            "git merge one",
            "git cherry-pick two",
            "git push -u origin main",
            "git checkout -q two && git rebase main",
            "PATH=../bin:$PATH; gh pr create --fill",
            "PATH=../bin:$PATH; gh pr merge 12 --squash",
            "PATH=../bin:$PATH; gh pr view 12",
        ),
    ),
    of_records(
        "the counts of searches and the size of an image",
        "[r.totalFiles, r.totalLines, r.appliedOffset, r.countIsComplete,"
        " r.file?.dimensions.originalWidth, r.file?.dimensions.displayHeight]",
        files={"a.txt": "one\ntwo\none\n", "b.txt": "one\n"},
        prepare=f"echo {PNG} | base64 -d > dot.png",
        replies=[
            call("Grep", pattern="one"),
            call("Grep", pattern="one", output_mode="content", offset=1),
            call("Glob", pattern="*.txt"),
            *read("dot.png"),
        ],
    ),
    of_records(
        "the order of a call's keys",
        "Object.keys(e)",
        replies=[
            call("Write", content="a", file_path="file"),
            call("Bash", timeout=30000, description="Nothing", command="true"),
        ],
    ),
]

HOOKS = [
    with_mod(
        "a catch is asked about a wrong answer after next",
        "on('tool.call', async ($, e, next) => { await next(e); }).catch(async ($, e, next) => {",
        "  await note($, 'caught', [next.called, next.error.kind, next.error.budget > 0]);",
        "  return {deny: marked('caught')}; });",
        allow=["Bash"],
        replies=bash("echo ran >> notes"),
    ),
    with_mod(
        "the next of a catch runs nothing twice",
        "on('tool.call', () => { throw new Error('early'); })",
        "  .catch(async ($, e, next) => { await next(e); return next(e); });",
        allow=["Bash"],
        replies=bash("echo ran >> notes"),
    ),
    with_mod(
        "a catch is asked about a step that fails after its reply",
        "on('turn.step', {index: 0}, async function* ($, e, next) {",
        "  yield* next(e); throw new Error('late'); }).catch(async function* ($, e, next) {",
        "  await note($, 'caught', [next.called, next.error.message]);",
        "  return yield* next(e); });",
        allow=["Bash"],
        replies=bash("echo ran >> notes"),
    ),
    with_mod(
        "session.start adds hooks",
        "on('session.start', ($, e, next) => {",
        "  on('tool.call', {command: /no/}, () => ({deny: marked('late')}));",
        "  return next(e); });",
        allow=["Bash"],
        replies=bash("echo no", "echo yes"),
    ),
    with_mod(
        "a hook on state has the id and the previous value",
        "on('state.*', {plugin: 'mod'}, async ($, e, next) => {",
        "  if (e.value) await note($, `set-${e.value}`, [e.plugin, e.key, e.id, e.previous]);",
        "  return next(e); });",
        after_turn(
            "await $.state.set({plugin: 'mod', key: 'row', id: 'a/b'}, 1);"
            "await $.state.set({plugin: 'mod', key: 'row', id: 'a/b'}, 2, {lasts: 'transcript'});"
        ),
    ),
    with_mod(
        "a generator stands between a program and its caller",
        DRAIN,
        """on('process.spawn', async function* ($, e, next) {
          if (e.argv[0] === 'refused') return {deny: 'no'};
          if (e.argv[0] === 'played') {
            yield {stream: 'stdout', text: 'given'};
            return {value: {code: 3, signal: null}}; }
          yield {stream: 'stdout', text: '>'};
          const stream = next(e);
          for await (const piece of stream) yield {...piece, text: piece.text.toUpperCase()};
          return await stream.result; });""",
        after_turn("""
          const run = (...argv) => exit($.process.spawn({argv}));
          await note($, 'exited', run('sh', '-c', 'echo a; exit 130'));
          await note($, 'killed', run('sh', '-c', 'kill -TERM $$'));
          await note($, 'played', run('played'));
          await note($, 'refused', run('refused'));"""),
    ),
    with_mod(
        "a tool's answer has blocks for the model, and ends the turn",
        "on('session.start', async ($, e, next) => {",
        "  await $.tool.register({name: 'last', description: 'Ends', isDeferred: false});",
        "  return next(e); });",
        "on('tool.run', {tool: 'mcp__mod__last'}, ($, e) => ({result: marked('record'),",
        "  content: [{type: 'text', text: marked('block')}], isEnd: ++count === 2}));",
        allow=["mcp__mod__last", "Bash"],
        replies=[call("mcp__mod__last"), call("mcp__mod__last"), *bash("echo ran >> notes")],
        exit_status=True,
    ),
]

CALLS = [
    with_mod(
        "files are copied, moved and removed",
        ALL,
        after_turn("""await note($, 'given', all(
          () => $.fs.write('a', {base64: 'aGk='}), () => $.fs.copy('a', 'b/copy'),
          () => $.fs.rename('a', 'c/moved'), () => $.fs.remove('b'), () => $.fs.remove('a'),
          () => $.fs.remove('old')));"""),
        files={"old": "old"},
    ),
    with_mod(
        "a guard of writes holds for removing and moving",
        "on('fs.write', {path: /kept$/}, () => ({deny: 'no'}));",
        after_turn("""
          await note($, 'removed', $.fs.remove('kept'));
          await note($, 'moved', $.fs.rename('kept', 'other'));
          await note($, 'replaced', $.fs.copy('free', 'kept'));
          await $.fs.rename('free', 'gone');"""),
        files={"kept": "kept", "free": "free"},
    ),
    with_mod(
        "a file is changed only at its version",
        after_turn("""
          const made = await $.fs.write('new/a', 'first', {ifVersion: 0});
          const again = await $.fs.write('new/a', 'second', {ifVersion: 0});
          const {version} = await $.fs.stat('new/a');
          const changed = await $.fs.write('new/a', 'the third', {ifVersion: version});
          const late = await $.fs.remove('new/a', {ifVersion: version});
          await note($, 'given', [made.isSet, again.isSet, made.version === version, changed.isSet,
            late.isDeleted, late.version === changed.version]);"""),
    ),
    with_mod(
        "a key of the store is claimed, let go and claimed again",
        after_turn("""
          const claim = () => $.store.set('owner', 'me', {ifVersion: 0});
          const [first, second] = [await claim(), await claim()];
          const held = await $.store.get('owner', {isVersioned: true});
          const {isDeleted} = await $.store.delete('owner', {ifVersion: held.version});
          const {version} = await $.store.get('owner', {isVersioned: true});
          await note($, 'given',
            [first.isSet, second.isSet, held.value, isDeleted, version,
            (await claim()).isSet]);"""),
    ),
    with_mod(
        "what it has registered is disposed of",
        at_first(
            "session.start",
            """const spec = (name) => ({name, description: 'A thing', isDeferred: false});
            await (await $.tool.register(spec('gone'))).dispose();
            const earlier = await $.tool.register(spec('kept'));
            await $.tool.register({...spec('kept'), description: 'Another'});
            await earlier.dispose();""",
        ),
        offered=["mcp__mod__gone", "mcp__mod__kept"],
    ),
    with_mod(
        "the end waits for its work",
        after_turn("$.session.waitUntil($.clock.sleep(300).then(() => note($, 'late', true)));"),
    ),
    with_mod(
        "it finds the transcript among the projects",
        after_turn("""
          const projects = `${await $.env.get('HOME')}/.claude/projects`;
          const [{name}] = await $.fs.list(projects);
          const path = `${projects}/${name}/${await $.session.id()}.jsonl`;
          for (let tries = 0; tries < 50 && !(await $.fs.exists(path)); tries++)
            await $.clock.sleep(100);
          const rows = (await $.fs.read(path)).trim().split('\\n').map((line) => JSON.parse(line));
          const {message, userType, promptId} = rows.find((row) => row.type === 'user');
          const {exitCode} = await $.process.run(['grep', '-q', '"type":"user"', path]);
          await note($, 'found', [name === (await $.session.root()).replace(/[^a-zA-Z0-9]/g, '-'),
            message.content, userType, typeof promptId, exitCode]);"""),
    ),
    with_mod(
        "it asks about the machine, the mode and the messages",
        after_turn("""
          const {sysname, runtimes} = await $.session.machine();
          await note($, 'machine', [sysname, Array.isArray(runtimes)]);
          await note($, 'mode', (await $.state.get({plugin: 'engine', key: 'mode'})).value);
          const {breakdown} = (await $.session.usage({breakdown: 'full'})).context;
          const [{name, callTokens}] = breakdown.messageBreakdown.toolCallsByType;
          await note($, 'calls', [name, callTokens > 0,
            Object.keys(breakdown.messageBreakdown).sort()]);
          await note($, 'redacted', $.session.redact(
            `a ghp_${'x1'.repeat(18)} password=hunter2222 https://me:word@example.com/ b`));"""),
        mode="acceptEdits",
        replies=bash("true"),
    ),
]

SCENARIOS = RECORDS + HOOKS + CALLS
