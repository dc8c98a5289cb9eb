"""What mods read and change of the settings, and their calls of MCP servers."""

import json

from mcp_servers import WithServers, line, text
from project import Project, bash

OPTIONS = {
    "level": {"type": "number", "title": "Level", "default": 1, "min": 0, "max": 5},
    "mode": {"type": "string", "options": ["a", "b"], "default": "a"},
    "loud": {"type": "boolean"},
    "pin": {"type": "string", "sensitive": True},
}


class WithPlugin(Project):
    def plugin(self, body, name="kit"):
        """A plugin whose mod runs `body` as the session opens, and logs what that returns."""
        folder = self.scratch / name
        self.write(folder / ".claude-plugin/plugin.json", {"name": name, "userConfig": OPTIONS})
        self.write(folder / "hooks/hooks.json", {"modules": ["./m.ts"]})
        source = f"""export const register = (on, options) => {{
          on('session.start', async ($, e, next) => {{
            const set = (key, value) => $.config.set({{key, value}});
            await $.ui.log(JSON.stringify(await (async () => {{ {body} }})().catch(String)));
            return next(e);
          }});
        }};"""
        self.write(folder / "hooks/m.ts", source)
        return ["--plugin-dir", folder]

    def outcome(self, body, *flags, session="s"):
        self.play(flags=[*self.plugin(body), *flags], session=session)
        [note] = [each for each in self.records("notice.logged", session) if each["mod"] == "kit"]
        return json.loads(note["text"])

    @property
    def users(self):
        return self.home / ".claude/settings.json"


class Reading(WithPlugin):
    def test_secrets_reach_the_mod_and_not_the_log(self):
        secrets = {"apiKey": "Zq81hGk2Lp07Xw45Tn", "db": "postgres://me:hunter@db/x"}
        options = {"pluginConfigs": {"kit": {"options": {"pin": "open sesame"}}}}
        self.write(self.users, {"own": secrets, **options})
        body = "const all = await $.settings.read(); return [all.own.apiKey.length, all];"
        length, _ = self.outcome(body)
        self.assertEqual(length, 18)
        for secret in (b"Zq81hGk2", b"hunter", b"open sesame"):
            self.assertNotIn(secret, self.stored_bytes())

    def test_a_replay_has_the_settings_of_its_time(self):
        self.write(self.users, {"own": 1})
        self.assertEqual(self.outcome("return $.settings.read({source: 'user'});"), {"own": 1})
        self.write(self.users, {"own": 2})
        self.assert_replays()

    def test_a_replay_has_the_options_of_its_time(self):
        def choosing(**options):
            return {"pluginConfigs": {"kit": {"options": options}}}

        self.write(self.users, choosing(level=2, pin="open sesame"))
        self.assertEqual(self.outcome("return options.level;"), 2)
        self.assertNotIn(b"open sesame", self.stored_bytes())
        self.write(self.users, choosing(level=3))
        self.assert_replays()
        self.modrail("replay", "s", "--settings", json.dumps(choosing(level=4)), status=1)

    def test_rows_have_the_options_that_are_no_secret(self):
        rows = {each["key"]: each for each in self.outcome("return $.config.list();")}
        self.assertNotIn("kit.pin", rows)
        self.assertEqual(rows["kit.mode"]["options"], ["a", "b"])
        self.assertTrue(rows["permissionMode"]["isLocked"])
        provider = {"plugin": "kit", "tier": "user"}
        level = {"key": "kit.level", "label": "Level", "kind": "number", "value": 1}
        self.assertEqual(rows["kit.level"], {**level, "provider": provider, "isLocked": False})


class Changing(WithPlugin):
    def test_values_are_written_into_the_file_as_it_is(self):
        before = '\ufeff{\r\n\t"z": 1.50,\r\n\t"pluginConfigs": {"kit": {"options": {"level": 2}}}'
        self.write(self.users, before + "\r\n}\r\n")
        body = """
          await Promise.all([set('kit.level', 3), set('kit.mode', 'b'), set('kit.loud', true)]);
          const rows = await $.config.list();
          return rows.filter((r) => r.provider.plugin === 'kit').map((r) => r.value);"""
        self.assertEqual(self.outcome(body), [3, True, "b"])
        after = self.users.read_bytes().decode()
        self.assertTrue(after.startswith(before.replace(": 2", ": 3")[:-1]), after)
        self.assertNotIn("\n", after.replace("\r\n", ""))
        self.assert_replays()
        options = self.outcome("return options;", session="later")
        self.assertEqual(options, {"level": 3, "mode": "b", "loud": True, "pin": ""})

    def test_what_must_not_change_is_denied(self):
        fixed = json.dumps({"pluginConfigs": {"kit": {"options": {"loud": False}}}})
        changes = [
            ("kit.level", 6),
            ("kit.level", "2"),
            ("kit.mode", "c"),
            ("kit.loud", True),
            ("guard.level", 2),
            ("permissionMode", "bypassPermissions"),
        ]
        body = f"return Promise.all({json.dumps(changes)}.map((each) => set(...each)));"
        self.write(self.scratch / "guard/.claude-plugin/plugin.json", {"userConfig": OPTIONS})
        answers = self.outcome(body, "--settings", fixed, "--plugin-dir", self.scratch / "guard")
        self.assertEqual([list(each) for each in answers], [["deny"]] * len(changes))
        self.assertFalse(self.users.exists())

    def test_a_key_that_is_no_row_is_rejected(self):
        self.assertIn("no row", self.outcome("return set('permissions.allow', ['Bash']);"))

    def test_a_file_that_cannot_be_edited_in_place_stays_as_it_is(self):
        for name, content in {
            "notes": '{"a": 1 /* why */}',
            "list": '{"pluginConfigs": []}',
        }.items():
            self.write(self.users, content)
            self.assertIn("deny", self.outcome("return set('kit.level', 2);", session=name))
            self.assertEqual(self.users.read_text(), content)

    def test_another_mod_sees_the_change_and_bounds_it(self):
        source = """export const register = (on) => {
          on('config.set', {key: 'kit.level', origin: {name: 'kit'}}, ($, e, next) =>
            next({...e, value: e.previous + 1}));
          on('config.describe', {key: 'kit.mode'}, ($, e, next) => next({...e, isHidden: true}));
        };"""
        body = "return [await set('kit.level', 5), (await $.config.list()).map((r) => r.key)];"
        answer, keys = self.outcome(body, "--mod", self.write("bound.ts", source))
        self.assertEqual(answer, {"value": 2})
        self.assertEqual([each for each in keys if "." in each], ["kit.level", "kit.loud"])


class Servers(WithPlugin, WithServers):
    def test_a_call_before_the_servers_have_started(self):
        answer = {**text("paid"), "structuredContent": {"said": "paid"}}
        flags = self.flags(self.stdio(line(answer)))
        body = "return Promise.all([$.mcp.connect('s'), $.mcp.call('s', 'pay', {sum: 1})]);"
        status, result = self.outcome(body, *flags)
        self.assertEqual(status, {"isConnected": True, "server": "s"})
        self.assertEqual(result, {**answer, "isError": False})
        self.assertEqual(self.records("call.requested")[0]["requestedBy"], "kit")
        self.assert_replays()
        self.assertEqual((self.folder / "calls").read_text(), "pay\n")

    def test_a_plugins_own_server_needs_no_allow_rule_but_heeds_the_others(self):
        self.write(self.scratch / "kit/.mcp.json", {"mcpServers": {"own": self.stdio()}})
        body = "return (await $.mcp.call('own', 'pay')).content[0].text;"
        self.assertEqual(self.outcome(body), "paid")
        for stance in ("ask", "deny"):
            rules = {"permissions": {stance: ["mcp__plugin_kit_own"], "defaultMode": "dontAsk"}}
            refusal = self.outcome(body, "--settings", json.dumps(rules), session=stance)
            self.assertIn("Error", refusal)
        self.assertEqual((self.folder / "calls").read_text(), "pay\n")

    def test_only_a_call_of_the_server_itself_is_spared_the_allow_rule(self):
        body = """const direct = await $.mcp.call('s', 'pay');
          return [direct, await $.tool.call({tool: 'mcp__s__pay'}).catch(String)];"""
        _, by_name = self.outcome(body, *self.flags(self.stdio()), "--on-ask", "deny")
        self.assertIn("no allow rule", str(by_name))
        self.assertEqual((self.folder / "calls").read_text(), "pay\n")

    def test_a_server_that_does_not_start(self):
        self.play(
            flags=[*self.plugin("return $.mcp.connect('s');"), *self.flags({"command": "false"})]
        )
        status = json.loads(self.records("notice.logged")[0]["text"])
        self.assertEqual((status["isConnected"], status["reason"]), (False, "failed"))

    def test_a_call_waits_for_approval_and_is_made_once(self):
        source = """export const register = (on) => on('tool.call', {tool: 'Bash'}, async ($) =>
          ({result: (await $.mcp.call('s', 'pay')).content[0].text}));"""
        flags = ["--mod", self.write("m.ts", source)]
        flags += self.flags(self.stdio(), {"permissions": {"ask": ["mcp__s"]}})
        self.play(bash("true"), flags=[*flags, "--on-ask", "suspend"], status=3)
        self.assertFalse(self.exists("calls"))
        self.modrail("approve", "s", self.records("approval.requested")[0]["tool_use_id"])
        self.modrail("resume", "s")
        self.assertIn("paid", str(self.records("call.answered")[-1]))
        self.assertEqual((self.folder / "calls").read_text(), "pay\n")
        self.assert_replays()
