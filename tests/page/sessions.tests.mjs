// The start page, the search of calls, and comparisons.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {demo, Home, open, shows} from './harness.mjs';
import {importInto, made} from './logs.mjs';

const column = (page, name) => page.locator(`.row > .${name}`).allTextContents();

test('sessions sort by their figures, of which cost goes by the prices in the settings', async () => {
  const home = new Home();
  const spend = (tokens) => [`Spend ${tokens}`, {text: 'Spent.', tokens}];
  importInto(home, Object.fromEntries(Array.from({length: 100}, (_, i) => [`s${i}`, spend(3000 * ((i * 7) % 100))])));
  home.shell(`mkdir -p ~/.config/modrail; echo '{"prices": {"anthropic/claude-sonnet-4-20250514": {"input": 10, "output": 0}}}' > ~/.config/modrail/settings.json`);
  const page = await open(await home.serve());
  await shows(page, '.tally', /^100 sessions$/);
  await page.click('button.cost');
  assert.deepEqual((await column(page, 'cost')).slice(0, 3), ['$2.97', '$2.94', '$2.91']);
  assert.ok((await page.locator('.row').count()) < 40);
  await page.keyboard.press('Enter');
  assert.deepEqual((await column(page, 'cost')).slice(0, 2), ['$0.00', '$0.0300']);
  importInto(home, {late: spend(5000000)});
  await page.click('button.cost');
  await shows(page, '.row:first-child', '$50.00');

  const guarded = await open(`${(await demo()).url}#/?sort=refusals&q=failing+test`);
  await shows(guarded, '.row:first-child[href*="/demo/"] > .refusals', '1');
});

test('a subagent is counted under its parent, and stands by itself if the log lacks that', async () => {
  const home = await made();
  const page = await open(`${home.url}#/?q=help`);
  await shows(page, '.row', '3 subagents');
  assert.equal(await page.locator('.row').count(), 1);

  const lone = new Home();
  const task = {type: 'user', uuid: 'u', sessionId: 'gone', agentId: 'a1', isSidechain: true, cwd: '/', timestamp: '2025-03-01T00:00:00Z', message: {content: 'An orphan’s task'}};
  importInto(lone, {other: ['Unrelated', {text: 'Yes.'}]});
  lone.write('agent-a1.jsonl', task);
  lone.shell('modrail import ../agent-a1.jsonl');
  const list = await open(await lone.serve());
  await shows(list, '.tally', '2 sessions');
  await list.click('.row >> text=An orphan’s task');
  await shows(list, '.origin', 'subagent of gone, which is not here');
});

test('calls are found across sessions by words, tool and outcome, and each leads to its call', async () => {
  const page = await open(`${(await made()).url}#/calls`);
  await page.fill('input[type=search]', 'haystack make');
  await shows(page, '.tally', /^1 call$/);
  await shows(page, '.row mark', 'haystack');
  await page.fill('input[type=search]', 'haystack third');
  await shows(page, '.empty', 'No call’s input has all of those words');

  const guarded = await open(`${(await demo()).url}#/calls?tool=Edit&q=test.sh`);
  await shows(guarded, '.row', 'unguarded');
  await guarded.selectOption('[aria-label=Outcome]', 'refused');
  await guarded.click('.row:has-text("mend the code"):has-text("demo")');
  await shows(guarded, '.item.chosen', 'Refused by “hooks”');
});

test('a comparison with a fork tells of the fork and its flags, and its rows open, also in a file', async () => {
  const home = await demo();
  const page = await open(`${home.url}#/session/demo/compare`);
  await page.click('.candidate:has-text("a fork of this one")');
  await shows(page, '.cause', 'unguarded is a fork of demo');
  await shows(page, '.cause .after', 'bypassPermissions');
  await shows(page, '.card', 'deny by hooks');

  home.shell('modrail debug demo --compare unguarded --html ../both.html');
  const file = await open(home.fileUrl('both.html'));
  await shows(file, '.parting', 'Goes its own way at record');
  await file.click('.line.first:has-text("refused")');
  await shows(file, '.pane', 'Refused by “hooks”');
});

test('replies that differ are where two sessions part', async () => {
  const home = new Home();
  importInto(home, {a: ['Choose', {text: 'Left.'}], b: ['Choose', {text: 'Right.'}]});
  const page = await open(`${await home.serve()}#/session/a/compare?with=b`);
  await shows(page, '.parting', 'Goes its own way');
  assert.deepEqual(await page.locator('.line.first').allTextContents(), ['model Left.', 'model Right.']);
  assert.deepEqual(await page.locator('.line.shared').allTextContents(), ['prompt Choose', 'prompt Choose']);
});
