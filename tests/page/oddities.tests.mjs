// Logs that are out of the ordinary.
import assert from 'node:assert/strict';
import {cpSync} from 'node:fs';
import {test} from 'node:test';
import {Home, open, shows} from './harness.mjs';
import {importInto} from './logs.mjs';

const STATE = '.local/state/modrail';

test('every type of record can be stepped through with a held key, in every tab', async () => {
  const home = new Home();
  cpSync(new URL('../release/0.1/log.db', import.meta.url), `${home.folder}/${STATE}/log.db`);
  const page = await open(await home.serve());
  for (const {session_id: id, records} of home.json('sessions').filter((each) => each.records > 0)) {
    for (const tab of id === 'main' ? ['conversation', 'waterfall', 'records'] : ['records']) {
      await page.goto(`${home.url}#/session/${id}/${tab}?all=1&at=${records}`);
      await shows(page, '.about', id);
      await shows(page, '.session-tabs [aria-current]', tab);
      await page.locator('.pane h2').first().waitFor();
      const trouble = await page.evaluate(async () => {
        const pane = document.querySelector('.pane > .sheet');
        const press = (key) => document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
        press('Home');
        for (let shown; shown !== pane.firstChild; await null) {
          shown = pane.firstChild;
          if (!document.getElementById('trouble').hidden || /undefined|NaN|\[object/.test(pane.textContent)) return document.body.innerText;
          press('j');
        }
        return '';
      });
      assert.equal(trouble, '', `${id} ${tab}`);
    }
    await page.waitForURL(new RegExp(`at=${records}\\b`));
  }
});

test('what a hook saw is a conversation, and a transcript of it doubles nothing', async () => {
  const home = new Home();
  home.write('rules.json', {permissions: {deny: ['Bash(rm *)']}});
  for (const event of [{hook_event_name: 'UserPromptSubmit', prompt: 'Tidy up'},
    {hook_event_name: 'PreToolUse', tool_name: 'Bash', tool_input: {command: 'rm x'}, tool_use_id: 'both-1-0'}]) {
    home.write('event.json', {session_id: 'both', cwd: home.place.cwd, ...event});
    home.shell('modrail hook --settings ../rules.json < ../event.json');
  }
  const page = await open(`${await home.serve()}#/session/both`);
  await shows(page, 'h1', 'Tidy up');
  await shows(page, '.call.refused', 'Refused by “permissions”');
  assert.doesNotMatch(await page.textContent('.figures'), /of work/);
  importInto(home, {both: ['Tidy up', {calls: [['Bash', {command: 'rm x'}, 'Not allowed']]}, {text: 'I may not.'}]});
  await shows(page, '.item', 'I may not.');
  assert.deepEqual(await page.locator('.item').evaluateAll((items) => items.map((item) => item.classList[1])), ['prompt-item', 'call-item', 'reply-item']);
  await shows(page, '.figures', '1 call1 refused');
});

test('inputs of any shape are shown, and a damaged session as far as it goes', async () => {
  const home = new Home();
  const inputs = [{edits: [null, 3]}, {todos: [null]}, {patch: '--- a\u2028b\n+++ c\n@@ -1 +1 @@\n-old\n+new\nand a tail'}, {command: 7, file_path: {}}, {file_path: 'x.constructor', content: 'plain'},
    {command: 'cat \u202etxt.exe\x07'}, {about: 'x'.repeat(200), key: 'PROJ-7', size: 4711}];
  importInto(home, {odd: ['Be \u202eodd\n\n[unseen]: /a "by people"', {calls: inputs.map((input) => ['Odd', input, 'so'])}, {text: 'Whole.'}, 'Go on', {text: 'Spoilt.'}]});
  home.shell(`sqlite3 ~/${STATE}/log.db "UPDATE records SET checksum = 0 WHERE position = (SELECT max(position) FROM records WHERE type = 'model.replied')"`);
  const page = await open(`${await home.serve()}#/session/odd`);
  await shows(page, '#trouble', /damaged/);
  await shows(page, 'header.session .badge', 'damaged');
  await shows(page, '.item', 'Whole.');
  await shows(page, '.code', /\+new\s+and a tail/);
  await shows(page, '.bubble', 'by people');
  await shows(page, '.call', 'cat \\u{202e}txt.exe\\u{7}');
  assert.doesNotMatch(await page.innerText('main'), /\u202e/);
  assert.equal(await page.locator('.call').count(), inputs.length);
  await page.fill('input[type=search]', 'proj-7 4711');
  await shows(page, '.tally', '1 match');
});
