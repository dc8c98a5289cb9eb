"""A script's values keep the order of their keys, and stay what they are for all others."""

import json

from mod_host_test import WithHandlers

VALUE = {"z": 1, "a": [{"y": 1, "b": 2}, {"b": 3, "y": 4}], "m": {"é": None, "c": {}}}


class Order(WithHandlers):
    def texts(self, session="s"):
        return [json.dumps(json.loads(each)) for each in self.seen(session)]

    def test_the_state_and_the_store_keep_it(self):
        text = json.dumps(VALUE)
        body = f"""$.state.set('k', {text});
          await see(JSON.stringify((await $.state.get('k')).value));
          await $.store.set('k', {text});"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.texts(), [text])
        written = {each["name"]: each["value"] for each in self.records("state.written")}
        self.assertEqual(written["k"], VALUE)
        self.assert_replays()
        body = """await see(JSON.stringify(await $.store.get('k')));
          await see(JSON.stringify(await $.store.keys()));"""
        self.play(flags=self.mod(body), session="t")
        self.assertEqual(self.texts("t"), [text, '["k"]'])

    def test_a_write_that_is_not_made_leaves_it(self):
        body = """await $.state.set('k', {b: 1, a: 1});
          await $.state.set('k', {a: 1, b: 1}, {ifVersion: 7});
          await see(Object.keys((await $.state.get('k')).value));
          await $.state.set('k', {a: 1, b: 1}, {ifVersion: 1});
          await see(Object.keys((await $.state.get('k')).value));"""
        self.play(flags=self.mod(body))
        self.assertEqual(self.seen(), [["b", "a"], ["a", "b"]])

    def test_updates_at_once_lose_neither_keys_nor_their_order(self):
        source = """import {atom, read, update} from 'claude-code';
          const seen = atom({plugin: 'own', key: 'seen'}, {z: 0, y: 0});
          export const register = (on) => on('turn.start', async ($, e, next) => {
            const add = (key) => update($, seen, (all) => ({...all, [key]: 1}));
            await Promise.all(['c', 'b', 'a'].map(add));
            await $.session.record('seen', [Object.keys(await read($, seen)).join('')]);
            return next(e);
          });"""
        self.play(flags=["--mod", self.write("own.ts", source)])
        self.assertEqual(self.seen(), ["zycba"])
        self.assert_replays()

    def test_a_hook_hears_only_the_value_and_what_it_replaces(self):
        hook = """on('state.set', {plugin: 'own'}, async ($, e, next) => {
          await see($, [e.key, e.previous ?? 'none']);
          return next({...e, value: {...e.value, added: 1}});
        });"""
        body = """for (const z of [1, 2]) await $.state.set('k', {z, b: 0});
          await see(Object.keys((await $.state.get('k')).value));"""
        self.play(flags=[*self.handlers(hook, "watcher"), *self.mod(body, name="own")])
        first = {"z": 1, "b": 0, "added": 1}
        self.assertEqual(self.seen(), [["k", "none"], ["k", first], ["z", "b", "added"]])
        self.assert_replays()
