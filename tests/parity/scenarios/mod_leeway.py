"""What mods get away with: spare fields, a path that they work out, and calls on files."""

from scenario import bash

from scenarios.mod_session import with_mod


def at_the_end(name, *lines):
    return with_mod(
        name, "on('turn.complete', async ($, e, next) => {", *lines, "return next(e);});"
    )


SCENARIOS = [
    with_mod(
        "a field too many costs an answer nothing",
        "on('classic.UserPromptSubmit', ($, e) => ({...e, additionalContext: [marked('added')]}));",
        "on('tool.check', () => ({decision: 'allow', decider: 'person', plugin: 'mod'}));",
        "on('tool.call', async ($, e, next) =>",
        "  ({...await next(e), own: 1, context: [marked('after')]}));",
        replies=bash("touch made"),
    ),
    with_mod(
        "what it allows for the session is not asked again",
        "on('classic.PermissionRequest', async ($, e) => {",
        "  await note($, 'asked', ++count);",
        "  const rules = [{toolName: 'Bash', ruleContent: 'python3 -V'}];",
        "  const update = {type: 'addRules', behavior: 'allow', destination: 'session', rules};",
        "  return {decision: {behavior: 'allow', updatedPermissions: [update]}}; });",
        replies=bash("python3 -V", "python3 -V"),
    ),
    at_the_end(
        "it finds the transcript by the session's folder and id",
        "const folder = (await $.session.root()).replace(/[^a-zA-Z0-9]/g, '-');",
        "const home = await $.env.get('HOME');",
        "const file = `${home}/.claude/projects/${folder}/${await $.session.id()}.jsonl`;",
        "for (let i = 0; i < 50 && !(await $.fs.exists(file)); ++i) await $.clock.sleep(50);",
        "await note($, 'read', $.fs.read(file).then((text) => text.includes('\"user\"')));",
        "await note($, 'run', $.process.run(['test', '-s', file]).then((ran) => ran.exitCode));",
    ),
    at_the_end(
        "it copies, renames and removes files",
        "const cause = (work) => work.then(() => 'done', (x) => x.message.split(' ').pop());",
        "await $.fs.write('d/a', {base64: 'AP8A'});",
        "await $.fs.copy('d/a', 'e/b');",
        "await $.fs.rename('e/b', 'f/c');",
        "await note($, 'bytes', $.fs.read('f/c', {as: 'bytes'}));",
        "const causes = [await cause($.fs.rename('absent', 'g'))];",
        "for (const path of ['f', 'f/c', 'f/c', 'f', 'd/a'])",
        "  causes.push(await cause($.fs.remove(path)));",
        "await note($, 'causes', causes);",
    ),
    at_the_end(
        "it reads and removes a stored value by its version",
        "await $.store.set('k', {b: 1, a: 2});",
        "const {value, version} = await $.store.get('k', {isVersioned: true});",
        "const {isDeleted} = await $.store.delete('k', {ifVersion: version});",
        "const {isSet} = await $.state.set({plugin: 'mod', key: 'k'}, 1, {lasts: 'transcript'});",
        "await note($, 'seen', [value, isDeleted, isSet, new Map().getOrInsert('a', 1)]);",
    ),
]
