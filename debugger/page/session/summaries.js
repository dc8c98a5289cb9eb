// What sessions add up to. debugger/catalogue.cpp counts each by itself.
import {get} from '../api.js';
import {badge} from '../dom.js';
import {duration, money} from '../words.js';

/**
 * @typedef {{replies: number, calls: number, refusals: number, tokens: number, cost: number, unpriced: number}} Figures
 *   `cost` is that of the replies that are not `unpriced`.
 * @typedef {Figures & {session_id: string, started?: number, updated: number, records: number, work_ms: number, prompt?: string,
 *   title?: string, project?: string, model?: string, status?: string, live?: boolean, error?: string, subagents?: string[],
 *   agent?: {type: string, parent_id: string}, fork?: {id: string, seq: number}}} Summary
 */

/** @type {Record<string, string>} */
const STATUS_TONES = {running: 'accent', suspended: 'warn', interrupted: 'warn', failed: 'bad', damaged: 'bad'};

/** @param {Summary} summary */
export function statusOf({status, live, error}) {
  if (error) return 'damaged';
  return status === 'running' && !live ? 'interrupted' : status ?? 'no run';
}

/** @param {Summary} summary */
export function statusBadge(summary) {
  return badge(statusOf(summary), STATUS_TONES[statusOf(summary)] ?? 'faint');
}

/** @param {Summary} summary */
export function titleOf({title, prompt, session_id: id}) {
  return (title ?? prompt)?.trim().slice(0, 300).replace(/\s+/g, ' ') || id;
}

/**
 * A session that only a hook has seen has no run to time.
 * @param {Summary} summary
 */
export function workInWords({status, work_ms: ms}) {
  return status ? duration(ms) : '–';
}

/**
 * A plus stands for replies that have no price.
 * @param {Figures} figures
 */
export function costInWords({cost, unpriced}) {
  if (unpriced === 0) return money(cost);
  return cost > 0 ? `${money(cost)}+` : 'unknown';
}

/**
 * A session's figures with those of its subagents, as `modrail usage ID` gives them.
 * @param {Summary} summary
 * @param {Map<string, Summary>} known
 */
export function withSubagents(summary, known) {
  const total = {replies: 0, calls: 0, refusals: 0, tokens: 0, cost: 0, unpriced: 0};
  const members = new Set([summary]);
  for (const member of members) {
    for (const name of /** @type {(keyof Figures)[]} */ (Object.keys(total))) total[name] += member[name];
    for (const id of member.subagents ?? []) members.add(known.get(id) ?? summary);
  }
  return {...total, subagents: members.size - 1};
}

/** All sessions of the log. It outlives the views, so that coming back to a list shows it at once. */
export const listing = {
  /** @type {Map<string, Summary>} */
  sessions: new Map(),
  version: 0,
  uncounted: 0,

  /**
   * Fetches what has changed, and says whether anything had.
   * @param {AbortSignal} signal
   */
  async read(signal) {
    const {version, uncounted, sessions} = await get('sessions', {after: this.version || undefined}, signal);
    for (const each of sessions) this.sessions.set(each.session_id, each);
    Object.assign(this, {version, uncounted});
    return sessions.length > 0;
  },
};
