// The records, the waterfall, the filter, the chart and the keys.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {bash, demo, Home, lacks, open, shows} from './harness.mjs';
import {importInto, made} from './logs.mjs';

const CHOSEN = '.row[aria-selected=true]';

test('the filter reads whole texts, combines words, says when nothing matches, and stays with its session', async () => {
  const page = await open(`${(await made()).url}#/session/varied/records?at=1`);
  await shows(page, '.pane', 'session.opened');
  await page.keyboard.press('/');
  await page.keyboard.type('Haystack twice');
  await shows(page, '.tally', /^1 match$/);
  await shows(page, '.record', 'FAILED');
  assert.equal(await page.isVisible('.pane'), false);
  await page.keyboard.press('ArrowDown');
  await shows(page, CHOSEN, 'FAILED');
  await shows(page, '.pane', 'needle haystack');
  await page.fill('input[type=search]', 'haystack third');
  await shows(page, '.empty', 'Nothing in this session matches the filter.');
  await page.click('#top >> text=Sessions');
  await page.click('.row >> text=Get help');
  await shows(page, '.item', 'Helped.');
  assert.equal(await page.inputValue('input[type=search]'), '');
});

test('Enter opens a session with the focus in it, and the arrows go from turn to turn in every tab', async () => {
  const page = await open(`${(await demo()).url}#/?q=demo`);
  await shows(page, '.row', 'Mend');
  for (const key of ['ArrowDown', 'Enter']) await page.keyboard.press(key);
  await shows(page, '.item', 'total.sh now adds');
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), 'The conversation');
  for (const [tab, chosen] of [['1', '.item.chosen'], ['2', CHOSEN], ['3', CHOSEN]]) {
    for (const key of [tab, 'Home', 'ArrowRight', 'ArrowRight', 'ArrowRight', 'ArrowLeft']) await page.keyboard.press(key);
    await shows(page, chosen, 'Changing the test would be quickest');
    await shows(page, '.pane h2', 'Turn 2');
    await shows(page, '.legend', 'in turn 2');
  }
});

test('each edge of a tall bar leads to the turn that is drawn', async () => {
  const page = await open(`${(await made()).url}#/session/tall/records?chart=tokens`);
  await shows(page, '.legend', 'up to 900K');
  const {x, y, width} = await page.locator('.bar[title^="Turn 302:"] > span').boundingBox();
  for (const edge of [x + 0.6, x + width - 0.6]) {
    await page.keyboard.press('Home');
    await shows(page, '.pane', 'session.opened');
    await page.mouse.click(edge, y + 5);
    await shows(page, '.pane', 'echo step302.');
  }
});

test('the waterfall has hooks beneath their calls, and opens subagents in place', async () => {
  const page = await open(`${(await demo()).url}#/session/demo/waterfall`);
  await shows(page, '.shares', 'Hooks and mods');
  assert.match((await page.locator('.row .label').allTextContents()).join('\n'), /^Edit refused test.sh\nHook sh ..\/guards\/protect-tests.sh$/m);

  const boss = await open(`${(await made()).url}#/session/boss/waterfall`);
  await boss.click('.agent-span button');
  await boss.locator('.agent-span button[aria-expanded=false]').waitFor();
  const [call, agent, inner] = await boss.locator('.row:is(.tool-span, .agent-span) .track > span').evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().toJSON()));
  for (const [outer, within] of [[call, agent], [agent, inner]]) assert.ok(outer.left <= within.left && within.right <= outer.right + 3);
  await boss.locator('.row.tool-span').nth(1).click();
  await boss.reload();
  await shows(boss, '.pane', 'Open the general-purpose subagent');
  assert.equal(await boss.locator(CHOSEN).evaluate((row) => row.style.getPropertyValue('--depth')), '3');
});

test('the waterfall gives imported calls their own times, and a pause or a crash none', async () => {
  const home = new Home();
  importInto(home, {slow: ['Go', {calls: [['Bash', {command: 'make'}, 'made', 30], ['Bash', {command: 'lint'}, 'clean', -24]], seconds: 10}, {text: 'Done.', seconds: 44}]});
  home.shell(`sed s/slow-/later-/g ../history/slow.jsonl | sed s/2025-03-01/2025-03-09/ > ../later; (echo; cat ../later) >> ../history/slow.jsonl; modrail import ../history`);
  const page = await open(`${await home.serve()}#/session/slow/waterfall`);
  await shows(page, '.shares', 'Model 1 min 50%');
  await shows(page, '.shares', 'Tools 1 min 50%');
  const [track, bar] = await Promise.all(['.tool-span .track', '.tool-span .track > span'].map((each) => page.locator(each).first().boundingBox()));
  assert.ok(Math.abs(bar.width / track.width - 0.25) < 0.01);
  assert.deepEqual(await page.locator('.row.tool-span .took').allTextContents(), ['30 s', '6 s', '30 s', '6 s']);
  assert.equal((await page.locator('.tool-span .track > span').nth(1).boundingBox()).x, bar.x);
  await shows(page, '.legend', 'up to 40 s');
  home.shell(`sed 's/"sessionId"/"agentId":"a1","isSidechain":true,&/' ../history/slow.jsonl > ../agent-a1.jsonl; modrail import ../agent-a1.jsonl`);
  await shows(page, '.row.agent-span .took', /^2 min$/);

  home.write('model.json', [bash('touch began; exec sleep 5'), {text: 'Done.'}]);
  home.shell(`modrail run go --session cut --model script/../model.json --permission-mode bypassPermissions > /dev/null 2>&1 &
    until [ -e began ]; do sleep 0.02; done; kill -9 $!; wait; modrail resume cut`);
  await page.goto(`${home.url}#/session/cut/waterfall`);
  await shows(page, '.row.tool-span', /sleep 5unknown$/);
});

test('at 50,000 records only what is in sight exists', {skip: Boolean(process.env.MODRAIL_SANITIZED)}, async () => {
  const home = new Home();
  importInto(home, {long: ['Go on and on', ...Array.from({length: 7200}, (_, i) => ({calls: [['Bash', {command: `echo ${i}.`}, `${i}`]]}))]});
  const page = await open(`${await home.serve()}#/session/long/conversation?call=long-7200-0`);
  await shows(page, '.item.chosen', 'echo 7199.');
  for (const tab of ['2', '3', '1']) {
    await page.keyboard.press(tab);
    await page.locator('.rows, .tall-list').evaluate((list) => new Promise(requestAnimationFrame).then(() => (list.scrollTop = list.scrollHeight / 2)));
    await shows(page, '.row, .item', /echo 3[56]\d\d\./);
    await lacks(page, '.row, .item', 'echo 7199.');
    assert.ok((await page.locator('*').count()) < 3000);
  }
});
