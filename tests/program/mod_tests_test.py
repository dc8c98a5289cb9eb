"""`mod test` on files for claude-code/testing, and the TypeScript that mods are written in."""

import shutil
import unittest
from pathlib import Path

from project import BIN, Project

KIT = Path(__file__).parent / "kit"
IMPORT = "import {expect, test} from 'claude-code/testing';\n"
GREETS = "export const register = (on) => on('command.run', () => ({text: 'hello'}));"
GREETING = f"""{IMPORT}test('greets', async ($) => {{
    expect(await $.command.run({{command: 'a', args: ''}})).toEqual({{text: 'hello'}});
}});"""


def verdict(test):
    return "passes" if test["passed"] else "skipped" if test["skipped"] else "fails"


class ModTests(Project):
    def test_each_test_of_the_kit_ends_as_its_name_says(self):
        shutil.copytree(KIT, self.folder / "my kit")
        report = self.json("mod", "test", "my kit", status=1)
        for test in report["tests"]:
            self.assertEqual(verdict(test), test["name"].split()[0], test)
        self.assertEqual([report[each] for each in ("passed", "failed", "skipped")], [16, 6, 1])
        by_name = {test["name"]: test for test in report["tests"]}
        self.assertRegex(
            by_name["fails > a wrong value"]["problems"][0],
            r"^the lead: toEqual\({ a: 2 }\) does not hold for { a: 1 } \(kit.test.ts:\d+\)$",
        )

    def test_tests_and_scenarios_share_a_report(self):
        self.modrail("mod", "new", "guard")
        self.write("guard/hello.ts", GREETS)
        self.write("guard/hello.test.ts", "\ufeff" + GREETING.replace("\n", "\r\n"))
        self.write("guard/pane.test.tsx", IMPORT + "test('draws', ($) => $.ui.render(<a/>));")
        self.write("guard/other.test.ts", "import {it} from 'another-runner'; it('x');")
        self.write("guard/node_modules/a/a.test.ts", IMPORT + "test('a', () => expect(1).toBe(2));")
        self.assertEqual(
            self.modrail("mod", "test", cwd=self.folder / "guard").stdout.splitlines(),
            [
                "ok    hello.test.ts: greets",
                "skip  other.test.ts",
                "        it does not import claude-code/testing",
                "skip  pane.test.tsx: draws",
                "        $.ui.render needs a screen",
                "ok    scenarios/forced-push.json",
                "2 passed, 0 failed, 2 skipped",
            ],
        )

    def test_a_flag_names_the_mod(self):
        self.write("a.test.ts", GREETING)
        self.write("hello.ts", GREETS)
        self.write("marketplace.json", {"plugins": []})
        self.assertIn("no implementation", self.modrail("mod", "test", status=1).stdout)
        self.modrail("mod", "test", "--mod", "hello.ts")

    def test_the_systems_own_esbuild_will_do(self):
        self.environment["MODRAIL_ESBUILD"] = "esbuild"
        self.write("a.ts", GREETS)
        self.write("a.test.ts", f"import {{atom}} from 'claude-code'; atom({{}}, 1); {GREETING}")
        self.assertEqual(self.json("mod", "test")["passed"], 1)

    def test_a_broken_file_fails_and_the_others_run(self):
        self.write("a.test.ts", IMPORT + "test('a', () => {")
        self.write("b.test.ts", IMPORT + "expect(1).toBe(1);")
        ends = "test('ends', () => process.exit(3));"
        drops = "test('drops', () => void Promise.reject(new Error('lost')));"
        self.write("c.test.ts", f"{IMPORT}{ends}{drops}test('goes on', () => {{}});")
        tests = self.json("mod", "test", status=1)["tests"]
        self.assertEqual([verdict(each) for each in tests], ["fails"] * 4 + ["passes"])
        causes = ["does not compile", "has no test", "status 3", "lost"]
        for test, cause in zip(tests, causes, strict=False):
            self.assertIn(cause, test["problems"][0])


class Syntax(Project):
    def answer(self, source):
        self.write("m.tsx", source)
        self.write("m.test.tsx", GREETING)
        self.modrail("mod", "test")
        self.assertEqual(self.json("check", "--mod", "m.tsx")["problems"], [])

    @unittest.skipUnless((BIN / "modrail-esbuild").exists(), "scripts/setup has not been run")
    def test_current_typescript_compiles(self):
        self.write("words.json", {"first": "he"})
        self.write("same.ts", "export const same = <const T,>(x: T) => x; export type A = {};")
        self.write("types.ts", "export type * from './same.ts';")
        self.answer("""
            import words from './words.json' with {type: 'json'};
            import {same} from './same.ts';
            import './types.js';
            function rest() {
              const parts = ['l', 'o', 'l'];
              { using _ = {[Symbol.dispose]: () => parts.unshift('')}; }
              return Object.groupBy(parts.toSorted(), () => 'all').all.join('') + parts[0];
            }
            export const register = (on) =>
              on('command.run', () => ({text: same(words.first) + rest()}) satisfies object);
        """)

    def test_a_tsconfig_for_another_runtime_does_no_harm(self):
        options = {"jsx": "react-jsx", "jsxImportSource": "claude-code", "target": "ES2025"}
        self.write("tsconfig.json", {"extends": "./absent.json", "compilerOptions": options})
        self.answer(f"export const pane = () => <box/>; {GREETS}")
