// What the calls changed, the files at a record, and blame.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {bash, Home, lacks, open, shows} from './harness.mjs';

const ODD_NAME = '<img src=x onerror=alert(1)>.txt';
const call = (name, input) => ({tool_calls: [{name, input}]});
const run = (session) => `modrail run go --session ${session} --model script/../${session}.json --permission-mode bypassPermissions`;

let made;

async function makeHome() {
  const home = new Home();
  home.write('s.json', [call('Write', {file_path: 'src/a.py', content: 'one = 1\ntwo = 2\n'}), bash('true'),
    bash(`echo 'three = 3' >> src/a.py; printf 'a\\0b' > blob; echo '<b>bold</b>' > '${ODD_NAME}'`), {text: 'done'}]);
  home.shell(`${run('s')}; modrail debug s --html ../s.html`);
  await home.serve();
  return home;
}

const home = () => (made ??= makeHome());

test('keys lead from a change to its file, through the records, and by blame to the call', async () => {
  const page = await open(`${(await home()).url}#/session/s/changes`);
  await shows(page, '.diff-line.added', 'three = 3');
  await page.keyboard.press('End');
  await shows(page, '.changes h2', 'call_3_1');
  await shows(page, '.changed-file', /blob[^]*It is binary/);
  await shows(page, '.changed-file', `${ODD_NAME}added`);
  await shows(page, '.diff-line', '<b>bold</b>');
  await page.reload();
  await page.locator('.changed-file', {hasText: 'src/a.py'}).getByRole('link').click();
  await shows(page, '.file-line', /Bash call_3_1.*three = 3/);
  await page.keyboard.press('ArrowLeft');
  await lacks(page, '.file-line', 'three = 3');
  await page.keyboard.press('Backspace');
  await shows(page, '.member[aria-selected=true]', 'a.py');
  await page.keyboard.press('Enter');
  await page.click('.who a');
  await shows(page, '.pane', /Write[^]*call_1_1/);
  await page.getByRole('link', {name: 'What it changed'}).click();
  await shows(page, '.deed[aria-selected=true]', 'Write src/a.py');
  assert.equal(await page.locator('main img').count(), 0);
});

test('a written file has the changes that a model saw, and nothing that needs a server', async () => {
  const page = await open(`${(await home()).fileUrl('s.html')}#/session/s/changes?call=call_1_1`, {viewport: {width: 390, height: 800}});
  await shows(page, '.diff-line.added', 'two = 2');
  await page.keyboard.press('End');
  await shows(page, '.changed-file', /src.a.py[^]*this file leaves them out/);
  assert.doesNotMatch(await page.content(), /\+three = 3/);
  assert.doesNotMatch(await page.locator('#top, .session-tabs, .changes').allInnerTexts().then((texts) => texts.join()), /Files|Rules|Approvals|Try a rule|whole file/);
  assert.ok(await page.evaluate(() => [...document.querySelectorAll('html, .sheet')].every((each) => each.scrollWidth <= each.clientWidth)));
  await page.evaluate(() => (location.hash = '#/approvals'));
  await shows(page, '#trouble', 'This file does not hold that');
});

test('the changes follow a live run, and text that is erased goes', async () => {
  const own = await home();
  own.write('live.json', [bash('echo first > live.txt'), bash('read word < ../pipe; echo $word >> live.txt'), {text: 'done'}]);
  own.shell('mkfifo ../pipe');
  own.start(...run('live').split(' ').slice(1));
  own.shell('until test -e live.txt; do sleep 0.02; done');
  const page = await open(`${own.url}#/session/live/changes`);
  await shows(page, '.diff-line.added', 'first');
  own.shell('echo swordfish > ../pipe');
  await shows(page, '.diff-line.added', 'swordfish');
  await shows(page, 'header.session', 'completed');
  own.shell('until modrail erase --text swordfish; do sleep 0.02; done');
  await shows(page, '.remark', 'A version of live.txt was erased');
  assert.doesNotMatch(await page.content(), /swordfish/);
});

test('an imported history says that it has no snapshots, and has its recorded edits', {skip: !process.env.MODRAIL_TEST_DATA && 'MODRAIL_TEST_DATA is not set'}, async () => {
  const own = new Home();
  own.shell(`modrail import '${process.env.MODRAIL_TEST_DATA}'/transcripts/5c0375b4-*.jsonl`);
  const {session_id: id} = own.json('sessions').find((each) => !each.agent);
  const {files} = own.json(`changes ${id}`);
  const page = await open(`${await own.serve()}#/session/${id}/changes`);
  await shows(page, '.remark', 'This session has no snapshots');
  await shows(page, '.changed-file', files[0].path);
  assert.deepEqual(await page.locator('.changed-file .path').allInnerTexts(), files.map((file) => file.path));
});
