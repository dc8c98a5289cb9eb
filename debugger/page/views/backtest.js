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

/** The last one that ended, so that coming back from a hit runs nothing again. */
let latest = {trial: '', route: ''};

export function forgetBacktest() {
  latest = {trial: '', route: ''};
}

/**
 * @param {Trial} trial
 * @param {AbortSignal} signal It stops the backtest too.
 * @param {(share: number) => void} onProgress
 */
async function runToEnd(trial, signal, onProgress) {
  const route = `backtests/${(await post('backtests', trial)).id}`;
  try {
    for (let pause = 10; ; pause = Math.min(2 * pause, POLL_MS_MAX)) {
      const {has_ended: hasEnded, records_done: done, records} = await get(route, {}, signal);
      if (hasEnded) return route;
      onProgress(records > 0 ? done / records : 0);
      await new Promise((resume) => setTimeout(resume, pause));
    }
  } finally {
    // If this fails the server is gone, and the backtest with it.
    if (signal.aborted) post(`${route}/stop`, {}).catch(() => {});
  }
}

/**
 * @param {Trial} trial
 * @param {AbortSignal} signal
 * @param {(share: number) => void} onProgress
 * @returns {Promise<Fields>} The report, with its `route`.
 */
export async function backtest(trial, signal, onProgress) {
  const read = async () => ({route: latest.route, ...await get(`${latest.route}/report`, {}, signal)});
  const kept = latest.trial === JSON.stringify(trial) && await read().catch(() => undefined);
  if (kept) return kept;
  latest = {trial: JSON.stringify(trial), route: await runToEnd(trial, signal, onProgress)};
  return read();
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
  fill(advice, hits.length > 0 && h('p', tally, ' A mark is saved at once, as a case in ', h('code', file),
    '. This command checks every case in that file, and fails as long as a wrong hit is hit or a right one is missed:'), hits.length > 0 && command);
  const save = async (/** @type {Fields} */ hit, /** @type {string} */ mark) => {
    await post(`${route}/marks`, {hit: hits.indexOf(hit), mark});
    hit.mark = mark;
    draw();
  };
  return {advice, save};
}
