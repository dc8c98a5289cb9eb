// The page on third parties' real histories.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {open, shows} from './harness.mjs';
import {real, withoutData} from './logs.mjs';

const WITH_SUBAGENTS = '5c0375b4-57a5-4f26-b12d-d022ee4e51b7';

test('each real session has the figures of `usage`', {skip: withoutData}, async () => {
  const home = await real();
  const {rows} = home.json('usage');
  const page = await open(home.url);
  await shows(page, '.tally', new RegExp(`^${rows.length} sessions$`));
  const costOf = (usd) => (usd === null ? 'unknown' : `$${usd.toFixed(usd >= 1 ? 2 : 4)}`);
  for (const {session_id: id, replies, tool_calls: calls, cost_usd: usd} of rows)
    assert.deepEqual(await page.locator(`.row[href*="${id}"] > :is(.replies, .calls, .cost)`).allTextContents(), [`${replies}`, `${calls}`, costOf(usd)]);
  await page.click(`.row[href*="${WITH_SUBAGENTS}"]`);
  await shows(page, '.figures', `${costOf(rows.find((row) => row.session_id === WITH_SUBAGENTS).cost_usd)} costwith its 2 subagents`);
  await page.selectOption('.chart select', 'cost');
  await shows(page, '.legend', /up to \$0\.0\d+/);
});

test('every real call is in its conversation, with the outcome that `calls` gives', {skip: withoutData}, async () => {
  const home = await real();
  const calls = home.json('calls');
  const page = await open(home.url, {viewport: {width: 600, height: 800}});
  for (const id of new Set(calls.map((call) => call.session_id))) {
    await page.goto(`${home.url}#/session/${id}`);
    await shows(page, '.about', id);
    await page.locator('.item').first().waitFor();
    const seen = await page.evaluate(async () => {
      const states = [];
      for (const chunk of document.querySelectorAll('.chunk')) {
        while (chunk.children.length === 0) await new Promise((resolve) => (chunk.scrollIntoView(), requestAnimationFrame(resolve)));
        for (const call of chunk.querySelectorAll('.call')) states.push(`${call.querySelector('b').textContent} ${call.classList[1]}`);
      }
      return states;
    });
    const own = calls.filter((call) => call.session_id === id).sort((a, b) => a.seq - b.seq);
    assert.deepEqual(seen, own.map(({tool, outcome, may_be_refused: isUnsure}) => `${tool} ${isUnsure ? 'failed' : outcome}`), id);
  }
});

test('an imported Agent call and its subagent lead to each other, and the place is kept', {skip: withoutData}, async () => {
  const page = await open(`${(await real()).url}#/session/${WITH_SUBAGENTS}`);
  await page.click('.call:has-text("Check package configuration") .agent a');
  await shows(page, '.bubble', 'Examine the package.json');
  await page.goBack();
  await shows(page, '.item.chosen', 'Check package configuration');
  await page.goForward();
  await page.click('.origin a');
  await shows(page, '.item.chosen', 'Check package configuration');
  await page.keyboard.press('2');
  await shows(page, '.shares', /Model 1 min 23 s 58%Subagents 59.7 s 42%Tools \d+ ms 0%/);
  await page.keyboard.press('3');
  await shows(page, '.row[aria-selected=true]', 'starts, a general-purpose');
  await page.keyboard.press('ArrowUp');
  await shows(page, '.row[aria-selected=true]', 'Agent Check package configuration');
});
