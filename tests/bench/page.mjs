// How soon the debugger's page shows a long session and a large log. See docs/performance.md.
// Usage: node page.mjs [--json] [SHARE]    SHARE, such as 0.1, makes both logs smaller.
import {fileURLToPath} from 'node:url';

process.env.MODRAIL_BIN ??= fileURLToPath(new URL('../../build/release/bin', import.meta.url));
const {closeAll, closeTabs, Home, open} = await import('../page/harness.mjs');
const {importInto} = await import('../page/logs.mjs');

const SHARE = Number(process.argv.slice(2).find(Number) ?? 1);
const TURNS = Math.round(7150 * SHARE); // Each is seven records.
const SESSIONS = Math.round(10000 * SHARE);
const ROUNDS = 3;

const step = (i) => ({text: 'Next I will look at what that file does.', tokens: 1000 + ((i * 7919) % 5000),
  calls: [['Bash', {command: `grep -n total src/part${i}.ts`}, `${i}: const total = parts.reduce(add, 0);\n`.repeat(1 + (i % 7))]]});
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The page's own clock, which starts as it is asked for, in the frame in which `selector` has the text. */
function timeOf(page, selector, text) {
  return page.evaluate(async ([selector, text]) => {
    const holds = () => [...document.querySelectorAll(selector)].some((each) => new RegExp(text).test(each.textContent));
    while (!holds()) await new Promise(requestAnimationFrame);
    return performance.now();
  }, [selector, text]);
}

/** The 95th percentile of the time between frames, while scrolling by 120 pixels in each. */
function frameTime(page) {
  return page.locator('.rows, .tall-list').evaluate(async (list) => {
    list.scrollTop = list.scrollHeight / 2;
    const times = [];
    for (let frame = 0; frame <= 120; ++frame) {
      times.push(await new Promise(requestAnimationFrame));
      list.scrollTop += 120;
    }
    return times.slice(1).map((time, i) => time - times[i]).sort((a, b) => a - b)[113];
  });
}

async function longSession(home) {
  const url = await home.serve();
  const first = await open(`${url}#/session/long`);
  const figures = {'long session, first rows': await timeOf(first, '.item', 'grep')};
  home.server.kill();
  await closeTabs();
  const page = await open(`${await home.serve()}#/session/long/conversation?call=long-${TURNS}-0`);
  figures['long session, all records and the last call'] = await timeOf(page, '.item.chosen', 'grep');
  for (const [key, tab] of [['1', 'conversation'], ['2', 'waterfall'], ['3', 'records']]) {
    await page.keyboard.press(key);
    figures[`a frame of scrolling the ${tab}, 95th percentile`] = await frameTime(page);
  }
  return figures;
}

async function largeLog(home) {
  const url = await home.serve();
  const page = await open(`${url}#/?sort=cost`);
  const whole = `^${SESSIONS.toLocaleString('en')} sessions$`;
  const figures = {'large log, first rows': await timeOf(page, '.row', 'Task'), 'large log, all counted and sorted by cost': await timeOf(page, '.tally', whole)};
  await page.reload();
  figures['large log, the same on a reload'] = await timeOf(page, '.tally', whole);
  figures['large log, sorted by refusals instead'] = await page.evaluate(async () => {
    const start = performance.now();
    document.querySelector('button.refusals').click();
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
  });
  return figures;
}

const [long, large] = [new Home(), new Home()];
importInto(long, {long: ['Go on and on', ...Array.from({length: TURNS}, (_, i) => step(i))]});
importInto(large, Object.fromEntries(Array.from({length: SESSIONS}, (_, i) => [`s${i}`, [`Task ${i}`, ...[0, 1, 2, 3, 4].map((turn) => step(i + turn)), {text: 'Done.'}]])));
const rounds = [];
for (let round = 0; round < ROUNDS; ++round) {
  rounds.push({});
  for (const [measure, home] of [[longSession, long], [largeLog, large]]) {
    Object.assign(rounds[round], await measure(home));
    await closeTabs();
    home.server.kill();
  }
}
const sizes = {records: long.json('sessions')[0].records, sessions: SESSIONS};
await closeAll();
const ms = Object.fromEntries(Object.keys(rounds[0]).map((name) => [name, Math.round(median(rounds.map((each) => each[name])))]));
if (process.argv.includes('--json')) console.log(JSON.stringify({...sizes, ms}));
else console.log([`The long session has ${sizes.records} records, and the large log ${SESSIONS} sessions.`, ...Object.entries(ms).map(([name, value]) => `${`${value}`.padStart(6)} ms  ${name}`)].join('\n'));
