// Typed rules, the marks on their hits, and the reports of other backtests.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {demo, Home, lacks, open, shows} from './harness.mjs';

let made;

async function makeHome() {
  const home = new Home();
  const commands = ['rm -f one', 'echo two', 'rm -rf "<i>three</i>"'];
  home.write('s.json', [{tool_calls: commands.map((command) => ({name: 'Bash', input: {command}}))}, {text: 'done'}]);
  home.shell(`modrail run go --session s --model script/../s.json --permission-mode bypassPermissions --snapshots off
    modrail backtest --disallowedTools 'Bash(rm *)' --json > ../report.json; modrail debug s --backtest ../report.json --html ../s.html`);
  await home.serve('--backtest', '../report.json');
  return home;
}

const home = () => (made ??= makeHome());

test('a rule is typed, its hits are marked, and the shown command fails until the rule is mended', async () => {
  const own = await home();
  const page = await open(`${own.url}#/session/s/rules`);
  const tryRule = async (rule) => (await page.fill('textarea', rule), page.keyboard.press('Enter'));
  const check = async () => own.shell(await page.innerText('.command-line pre')).status;
  await tryRule('Bash(rm *');
  await shows(page, '.result .problem', 'The rule "Bash(rm *"');
  await tryRule('Bash(rm *)');
  await shows(page, '.findings h2', '2 hits among 3 calls in 1 session');
  for (const key of ['ArrowDown', 'w', 'j', 'r']) await page.keyboard.press(key);
  await shows(page, '.advice', '1 marked right and 1 wrong');
  assert.equal(await check(), 1);
  await page.keyboard.press('Enter');
  await shows(page, '.pane', 'call_1_3');
  await page.goBack();
  await shows(page, '.finding:focus', 'rm -rf "<i>three</i>"');
  await page.reload();
  await shows(page, '.finding:has(.wrong[aria-pressed=true])', 'rm -f one');
  await tryRule('Bash(rm -rf *)');
  await shows(page, '.findings h2', '1 hit among');
  assert.equal(await check(), 0);
});

test('a report links to the third call of a reply, and a good report follows a bad one', async () => {
  const own = await home();
  const page = await open(own.url);
  await page.getByRole('link', {name: 'three'}).click();
  await shows(page, '.pane', /call_1_3[^]*three/);
  await page.goBack();
  for (const [text, cause] of [['{', 'it is not JSON'], ['{"changes": [null]}', 'it has no list of changes']]) {
    own.write('bad.json', text);
    await page.setInputFiles('input[type=file]', `${own.folder}/bad.json`);
    await shows(page, '.problem', `The file bad.json is not what backtest --json prints: ${cause}.`);
  }
  await page.setInputFiles('input[type=file]', `${own.folder}/report.json`);
  await shows(page, '.findings', /2 changes[^]*From report.json/);
  assert.equal(await page.locator('.problem:visible').count(), 0);
});

test('a written file shows its report with no control', async () => {
  const page = await open((await home()).fileUrl('s.html'));
  await shows(page, '.finding a', 'rm -f one');
  assert.equal(await page.locator('main :is(button, textarea, select, input)').count(), 0);
});

test('a backtest goes on while other views are used, and can be stopped', async () => {
  const page = await open(`${(await demo()).url}#/rules`);
  await page.route(/backtests\/\w+$/, (route) => route.fulfill({json: {has_ended: false, records_done: 1, records: 4}}));
  await page.getByRole('link', {name: 'Edit('}).click();
  await page.locator('progress[value="0.25"]').waitFor();
  await page.route(/backtests$/, (route) => route.abort());
  await page.keyboard.press('s');
  await shows(page, '.row', 'Mend the failing test.sh');
  await page.goBack();
  await page.locator('progress[value="0.25"]').waitFor();
  const [stop] = await Promise.all([page.waitForResponse(/stop$/), page.getByRole('button', {name: 'Stop'}).click()]);
  assert.equal(stop.status(), 200);
  await shows(page, '.result', 'The backtest was stopped.');
});

test('erased text leaves the hits and the given report', async () => {
  const own = await home();
  const page = await open(`${own.url}#/rules?kind=ask&rules=Bash`);
  await shows(page, '.finding', '<i>three</i>');
  own.shell("modrail erase --text '<i>three</i>'");
  await lacks(page, '.finding', 'three');
  await shows(page, '.findings h2', '3 hits');
  await page.getByRole('link', {name: 'Rules', exact: true}).click();
  await shows(page, '.problem', 'Something was erased from the log after this backtest');
  assert.doesNotMatch(await page.content(), /i>three|i&gt;three/);
});
