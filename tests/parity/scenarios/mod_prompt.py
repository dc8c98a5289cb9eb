"""Mods on what the model is told, on the settings and on MCP servers; and output styles."""

from scenario import Scenario, answers, bash, call, delegate, markdown, read, servers

from .plugins import plugin

NOTE = """
const lines = [];
const inOrder = (_, value) =>
  value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort())
    : value;
function note($, ...values) {
  lines.push(values.map((each) => JSON.stringify(each, inOrder)).join(' '));
  return $.fs.write('@PROJECT@/notes', [...new Set(lines)].join('\\n'));
}
const outcome = (promise) => promise.catch(() => 'rejected');
"""
TERSE = markdown("«terse»", name="Terse", description="Few words")
SHOW_STYLE = """on('prompt.compose', async ($, e, next) => {
  const answer = await next(e);
  await note($, e.outputStyle, answer.sections.some((each) => each.id === 'doing_tasks'));
  return answer;
});"""


def mod(name, body, replies=(), *, files=None, own=None, flags=(), **more):
    """`files` are the project's, and `own` the plugin's. In `body`, `note` writes to `notes`."""
    source = f"{NOTE}\nexport function register(on) {{\n{body}\n}}\n"
    parts = {"hooks/hooks.json": {"modules": ["./mod.js"]}, "hooks/mod.js": source, **(own or {})}
    scenario = plugin(name, replies, files=parts, **more)
    scenario.files |= files or {}
    scenario.flags = [*scenario.flags, *flags]
    return scenario


def at_end(calls):
    return f"on('turn.complete', async ($, e, next) => {{ {calls}; return next(e); }});"


SCENARIOS = [
    mod(
        "a mod finds the system prompt's sections by their ids, and adds its own",
        """on('prompt.compose', async ($, e, next) => {
          const {sections} = await next(e);
          const shared = sections.filter((each) => each.scope === 'shared').map((each) => each.id);
          await note($, shared, e.model, e.traits.includes('print'), e.surfaces, e.outputStyle);
          await note($, e.tools.includes('Bash'));
          const edited = sections.map((s) => (s.id === 'tone' ? {...s, text: '«tone»'} : s));
          return {sections: [...edited, {id: 'kit:own', text: '«own»', scope: 'session'}]};
        });""",
    ),
    mod(
        "a mod's section and a subagent",
        """on('prompt.compose', async ($, e, next) => {
          const {sections} = await next(e);
          return {sections: [...sections, {id: 'kit:own', text: '«own»', scope: 'session'}]};
        });""",
        delegate(),
    ),
    mod(
        "a section that follows a mod's state",
        """on('prompt.compose', async ($, e, next) => {
          const {value} = await $.state.get({plugin: 'kit', key: 'mode'});
          const own = {id: 'kit:mode', text: value ? '«later»' : '«first»', scope: 'session'};
          return {sections: [...(await next(e)).sections, own]};
        });
        on('tool.call', async ($, e, next) => {
          await $.state.set({plugin: 'kit', key: 'mode'}, true);
          return next(e);
        });""",
        bash("ls"),
        differs={"`prompt.compose`": {"model heard «later»": True}},
    ),
    mod(
        "a mod rewords a section, and adds to an empty one",
        """on('prompt.section', {name: 'env_info_simple'}, ($, e) => ({text: `${e.text} «env»`}));
        on('prompt.section', {name: 'memory'}, async ($, e, next) => {
          return {text: `${(await next(e)).text ?? ''} «memory»`};
        });""",
    ),
    mod(
        "a mod's block of context reaches the model and a subagent",
        """on('prompt.context', async ($, e, next) => {
          await note($, e.blocks.some((each) => each.name === 'claudeMd'), e.instructionFiles);
          return next({...e, blocks: [...e.blocks, {name: 'own', text: '«block»'}]});
        });""",
        delegate(),
        files={"CLAUDE.md": "«rules» @more.md", "more.md": "«more»"},
    ),
    mod(
        "a mod drops the block of instructions",
        """on('prompt.context', async ($, e, next) => {
          return {blocks: (await next(e)).blocks.filter((each) => each.name !== 'claudeMd')};
        });""",
        files={"CLAUDE.md": "«rules»"},
    ),
    mod(
        "a mod exchanges a file of instructions",
        """on('prompt.context', ($, e, next) => {
          const file = {path: '@PROJECT@/OTHER.md', kind: 'project', content: '«other»'};
          return next({...e, instructionFiles: [file]});
        });""",
        files={"CLAUDE.md": "«rules»"},
    ),
    mod(
        "a mod rewords a hook's context, and drops a mentioned file",
        """on('prompt.attachment', {type: 'hook_additional_context'}, async ($, e) => {
          await note($, e.origin);
          return {text: '«reworded»'};
        });
        on('prompt.attachment', {type: 'file'}, () => ({text: null}));""",
        bash("ls"),
        hooks={"PostToolUse": [answers("PostToolUse", additionalContext="«hook»")]},
        files={"a.txt": "«file»"},
        prompts=["see @a.txt"],
    ),
    mod(
        "a mod refuses one mention, redirects one, and adds to one",
        """on('prompt.mention', {path: /secret/}, () => ({deny: 'no'}));
        on('prompt.mention', {mention: 'a.txt'}, ($, e, next) => {
          return next({...e, path: '@PROJECT@/b.txt'});
        });
        on('prompt.mention', {mention: 'c.txt'}, async ($, e, next) => {
          return {...(await next(e)), context: ['«added»']};
        });""",
        files={"secret.txt": "«secret»", "a.txt": "«a»", "b.txt": "«b»", "c.txt": "«c»"},
        prompts=["see @secret.txt @a.txt @c.txt"],
    ),
    mod(
        "a mod rewords a command and a skill",
        """on('skill.prompt', async ($, e, next) => {
          await note($, e.skill, e.source, e.frontmatter, e.path);
          return {text: (await next(e)).text.replace('body', 'edited')};
        });""",
        [call("Skill", skill="tidy")],
        files={
            ".claude/commands/go.md": markdown("«command body»", description="Goes"),
            ".claude/skills/tidy/SKILL.md": markdown("«skill body»", description="Tidies"),
        },
        allow=["Skill"],
        prompts=["/go"],
    ),
    mod(
        "a mod rewords a tool's description",
        """on('tool.describe', {tool: 'Skill'}, async ($, e) => {
          await note($, e.provider);
          return {...e, description: '«described»'};
        });""",
        files={".claude/skills/tidy/SKILL.md": markdown("Tidy.", description="Tidies")},
    ),
    mod(
        "a type of agent that a mod does not offer cannot be started",
        """on('agent.offer', {agent: 'helper'}, async ($, e) => {
          await note($, e.source, e.description, e.provider);
          return {isOffered: false};
        });""",
        delegate("helper"),
        files={".claude/agents/helper.md": markdown("Help.", name="helper", description="Helps")},
    ),
    mod(
        "a mod renders the system prompt",
        """on('prompt.section', {name: 'env_info_simple'}, () => ({text: 'here'}));"""
        + at_end("""const {sections} = await $.prompt.compose();
          await note($, sections[0].id, sections.find((each) => each.id === 'env_info_simple'))"""),
    ),
    mod(
        "a mod reads the settings, merged and by layer",
        at_end("""const all = await $.settings.read();
          await note($, all.own_key, all.permissions.deny);
          for (const source of ['project', 'local', 'policy', 'other'])
            await note($, source, await outcome($.settings.read({source})))"""),
        deny=["Bash(rm *)"],
        settings={"own_key": {"a": 1, "b": 1}},
        files={
            ".claude/settings.json": {"own_key": {"b": 2}},
            ".claude/settings.local.json": {"permissions": {"deny": ["Bash(mv *)"]}},
        },
    ),
    mod(
        "a mod chooses an output style",
        at_end("""const row = (await $.config.list()).find((each) => each.key === 'outputStyle');
          await note($, row.kind, row.value, row.options.includes('Learning'), row.provider);
          await note($, await $.config.set({key: 'outputStyle', value: 'Learning'}));
          await note($, Object.keys(await $.config.set({key: 'outputStyle', value: 7})));
          await note($, await outcome($.config.set({key: 'nothing', value: 1})))"""),
    ),
    mod(
        "a mod sets the permission mode",
        at_end("""const answer = await $.config.set({key: 'permissionMode', value: 'acceptEdits'});
          await note($, Object.keys(answer))"""),
        differs={"`$.config.set`": {"notes": ['["deny"]']}},
    ),
    mod(
        "a mod calls its plugin's MCP server",
        at_end("""const {isConnected, server} = await $.mcp.connect('own');
          await note($, isConnected, server, (await $.mcp.connect('none')).reason);
          for (const tool of ['look', 'fail', 'none']) {
            const answer = await outcome($.mcp.call(server, tool, {text: 'said'}));
            await note($, tool, answer.content?.[0].text ?? answer, answer.isError);
          }"""),
        own={".mcp.json": servers("own")},
        allow=["mcp__plugin_kit_own"],
    ),
    mod(
        "a mod calls an MCP tool that a rule denies",
        at_end("await outcome($.mcp.call('plugin:kit:own', 'pay', {}))"),
        own={".mcp.json": servers("own")},
        deny=["mcp__plugin_kit_own__pay"],
        differs={"`$.mcp.call`": {"server own ran pay": None}},
    ),
    mod(
        "the records of the built-in tools",
        """on('tool.call', async ($, e, next) => {
          const answer = await next(e);
          const {stdout, interrupted, file, type, filePath, structuredPatch, originalFile, numFiles,
                 totalMatches, status, agentType, totalToolUseCount} = answer.result;
          await note($, e.tool, answer.isReadOnly, answer.isError, {
            stdout: stdout?.trim(), interrupted, start: file?.startLine, type, filePath, numFiles,
            patch: structuredPatch?.map((each) => [each.oldStart, each.newLines, each.lines]),
            originalFile, totalMatches, status, agentType, totalToolUseCount});
          return answer;
        });""",
        [
            *bash("cat a.txt", "echo x > b.txt", "exit 3"),
            *read("a.txt"),
            call("Edit", file_path="@PROJECT@/a.txt", old_string="two", new_string="2"),
            call("Write", file_path="@PROJECT@/c.txt", content="new"),
            call("Grep", pattern="one", glob="*.txt"),
            call("Glob", pattern="*.txt"),
            *delegate(),
        ],
        files={"a.txt": "one\ntwo\n"},
        mode="bypassPermissions",
        # Claude Code offers these two only if they are named.
        flags=["--allowedTools", "Grep,Glob"],
    ),
    Scenario(
        "the user's output style reaches the model and no subagent",
        delegate(),
        files={"~/.claude/output-styles/terse.md": TERSE},
        settings={"outputStyle": "Terse"},
    ),
    mod(
        "a project's output style goes before the user's, and may keep the advice on coding",
        SHOW_STYLE,
        files={
            "~/.claude/output-styles/terse.md": TERSE,
            ".claude/output-styles/Terse.md": markdown("«own»", keep_coding_instructions="true"),
        },
        settings={"outputStyle": "Terse"},
    ),
    mod(
        "a plugin's output style has the plugin's name",
        SHOW_STYLE,
        own={"styles/terse.md": TERSE},
        manifest={"outputStyles": "./styles"},
        settings={"outputStyle": "kit:Terse"},
    ),
    plugin(
        "a plugin forces its output style",
        files={"output-styles/loud.md": markdown("«loud»", force_for_plugin="true")},
        settings={"outputStyle": "Explanatory"},
    ),
    plugin("an output style that nobody chose", files={"output-styles/terse.md": TERSE}),
    Scenario("the setting for the language", settings={"language": "«Welsh»"}),
]
