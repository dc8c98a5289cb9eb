// A backtest of typed rules on the server, and the marks on its hits.
import {get, post} from '../api.js';
import {fill, h} from '../dom.js';
import {commandView} from '../widgets/exact.js';
import {number} from '../words.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {{kind: string, rules: string, session_id?: string}} Trial
 */

const POLL_MS_MAX = 250;

/** It goes on while other views are shown, and coming back to it runs nothing again. @type {{trial: string, route: Promise<string>} | undefined} */
let latest;

export function stopBacktest() {
  // If this fails, the server has no such backtest.
  latest?.route.then((route) => post(`${route}/stop`, {})).catch(() => {});
  latest = undefined;
}

/**
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(share: number) => void} onProgress
 */
async function waitForEnd(route, signal, onProgress) {
  for (let pause = 10; ; pause = Math.min(2 * pause, POLL_MS_MAX)) {
    const {has_ended: hasEnded, records_done: done, records} = await get(route, {}, signal);
    if (hasEnded) return;
    onProgress(records > 0 ? done / records : 0);
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

/**
 * @param {Trial} trial
 * @param {AbortSignal} signal It ends only the waiting.
 * @param {(share: number) => void} onProgress
 * @returns {Promise<Fields>} The report, with its `route`.
 */
export async function backtest(trial, signal, onProgress) {
  if (latest?.trial !== JSON.stringify(trial)) stopBacktest();
  latest ??= {trial: JSON.stringify(trial), route: post('backtests', trial).then(({id}) => `backtests/${id}`)};
  const route = await latest.route;
  await waitForEnd(route, signal, onProgress);
  return {route, ...await get(`${route}/report`, {}, signal)};
}

/**
 * Saves the marks on a report's hits, and says what can be done with them.
 * @param {Fields} report
 * @param {string} kind
 */
export function markingOf({route, hits, rules, cases_file: file, cases_error: problem}, kind) {
  const advice = h('div.advice');
  const tally = h('span');
  const command = commandView(['modrail', 'backtest', '--settings', JSON.stringify({permissions: {[kind]: rules}}), '--expect', file]);
  const countOf = (/** @type {string} */ mark) => hits.filter((/** @type {Fields} */ hit) => hit.mark === mark).length;
  const draw = () => fill(tally, `${number(countOf('right'))} marked right and ${number(countOf('wrong'))} wrong.`);
  draw();
  if (problem) return {advice: fill(advice, h('p.problem', `Hits cannot be marked, since the file of cases cannot be read: ${problem}`))};
  fill(advice, hits.length > 0 && h('p', tally, ' Marks are saved at once in ', h('code', file),
    '. This command checks all of that file, and fails while the rule hits a wrong one or misses a right one:'), hits.length > 0 && command);
  const save = async (/** @type {Fields} */ hit, /** @type {string} */ mark) => {
    await post(`${route}/marks`, {hit: hits.indexOf(hit), mark});
    hit.mark = mark;
    draw();
  };
  return {advice, save};
}
