"""Mods of several files, as their authors publish them, and the values that they keep."""

from scenario import bash

from scenarios.mod_bus import DENYING, before, handling, managed, noting, with_mods


def published(name, head, value, files):
    """A plugin that begins with `head`, notes `value`, and has these other files."""
    hook = before("turn.start", noting(value))
    own = {**files, "hooks/mod.ts": f"{head}\nexport function register(on) {{ {hook} }}"}
    scenario = with_mods(f"a published mod: {name}", {"kit": ""})
    scenario.files |= {f"../kit/{path}": content for path, content in own.items()}
    return scenario


SCENARIOS = [
    published(
        "the endings of imports",
        "import a from '../src/a.js'; const late = await Promise.resolve(4);",
        "[a, late]",
        {
            "src/a.ts": "import b from './b.js'; import c from './c'; export default [1, b, c];",
            "src/b.tsx": "const Box = 'Box'; export default <Box gap={2}>text</Box>;",
            "src/c/index.ts": "export default 3;",
        },
    ),
    published(
        "types from a file of declarations",
        "import type {Register} from 'claude-code'; import {type Count} from '../types';",
        "1 as Count",
        {
            "tsconfig.json": {"compilerOptions": {"verbatimModuleSyntax": True}},
            "types/index.d.ts": "export type Count = number;",
        },
    ),
    published(
        "an import for its effect",
        "import {list} from './list'; import './fill';",
        "list",
        {
            "package.json": {"type": "module", "sideEffects": False},
            "hooks/list.ts": "export const list = [];",
            "hooks/fill.ts": "import {list} from './list'; list.push(1);",
        },
    ),
    published(
        "each file has its own import.meta",
        "import {places} from '../lib/places';",
        "[...places, import.meta.url].map((each) => each.split('/kit/')[1])",
        {"lib/places.ts": "const m = import.meta; export const places = [m.url, m.dir, m.file];"},
    ),
    published(
        "the order of keys",
        "const value = {z: 1, a: [{y: 1, b: 2}, {b: 3, y: 4}]};",
        """(await $.store.set('k', value), await $.state.set({plugin: 'kit', key: 'k'}, value), [
          JSON.stringify(await $.store.get('k')), await $.store.keys(),
          JSON.stringify((await $.state.get({plugin: 'kit', key: 'k'})).value)])""",
        {},
    ),
    with_mods(
        "a user's mod cannot refuse a managed plugin",
        {"own": handling("plugin.register", "return {refuse: 'no'};")},
        bash("touch made"),
        managed(DENYING, prependPlugins=[], appendPlugins=["kit@shop"]),
    ),
    with_mods(
        "a judge that fails refuses no plugin",
        {"own": handling("plugin.register", "throw new Error('slip');"), "kit": DENYING},
        bash("touch made"),
    ),
]
