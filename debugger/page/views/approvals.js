// The calls that wait for approval, and the notices that lead to them.
import {get, isFile} from '../api.js';
import {fill, h, link, set} from '../dom.js';
import {pageAddress, sessionAddress} from '../router.js';
import {listing} from '../session/summaries.js';
import {count} from '../words.js';
import {WaitingCall} from './waiting-call.js';
import './approvals.css';

/** @typedef {import('../dom.js').Fields} Fields */

const REFRESHES_PER_PREVIEW = 5;
const NOTICE_MS = 3000;

/**
 * A line for the start page, which shows itself while calls wait.
 * @param {AbortSignal} signal
 */
export function waitingNotice(signal) {
  const notice = set(link(pageAddress('approvals')), {className: 'waiting-notice', hidden: true});
  const look = async () => {
    // A large log is counted first, and the page itself says when the server does not answer.
    const answer = document.hidden || listing.uncounted > 0 ? undefined : await get('approvals', {}, signal).catch(() => undefined);
    if (answer) fill(notice, `${count(answer.calls.length, 'call waits', 'calls wait')} for your approval →`).hidden = answer.calls.length === 0;
    if (!signal.aborted) setTimeout(look, NOTICE_MS);
  };
  if (!isFile) look();
  return notice;
}

/**
 * Where one can go from a call's story: to answer it, or to see what it changed.
 * @param {import('../session/calls.js').Call} call
 * @param {string} sessionId
 */
export function linksOfCall({id, tool, state, asked}, sessionId) {
  if (state === 'waiting') return !isFile && h('p', link(pageAddress('approvals', {session: sessionId, call: id}), 'Approve or deny it →'));
  const mayHaveWritten = ['Bash', 'Edit', 'MultiEdit', 'Write'].includes(tool) && ['ok', 'failed'].includes(state);
  return mayHaveWritten && h('p', link(sessionAddress(sessionId, 'changes', {call: id, at: asked.seq}), 'What it changed in the files →'));
}

/**
 * The address may name the call to begin at, by `session` and `call`.
 * @param {import('../shell.js').ViewContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
export async function approvalsView({place: {query}, signal, fail}) {
  let refreshes = 0;
  /** A card stays once it is there, and new ones come last, so that no button moves under the pointer. @type {Map<string, WaitingCall>} */
  const cards = new Map();
  const heading = set(h('h1'), {role: 'status'});
  const list = h('div');
  const problems = h('div');
  const advice = h('p.faint', 'A call waits here when a rule or a hook asks about it and there is no terminal to ask on, or the run has ', h('code', '--on-ask suspend'), '.');

  async function refresh() {
    const {calls, unreadable} = await get('approvals', {}, signal);
    const previewsAll = ++refreshes % REFRESHES_PER_PREVIEW === 0;
    const previewed = previewsAll ? [...cards.values()].filter(({call}) => ['Write', 'Edit'].includes(call.tool)) : [];
    const described = [];
    for (const call of calls) {
      const name = `${call.session_id} ${call.request}`;
      if (cards.has(name)) continue;
      const card = new WaitingCall(call, signal);
      cards.set(name, card);
      previewed.push(card);
      described.push(card.describe());
    }
    await Promise.all([...described, ...previewed.map((card) => card.preview()), ...[...cards.values()].map((card) => card.follow(calls))]).finally(() => {
      list.append(...[...cards.values()].slice(list.children.length).map((card) => card.element));
    });
    const title = calls.length > 0 ? `${count(calls.length, 'call waits', 'calls wait')} for approval` : 'No call waits for approval';
    if (heading.textContent !== title) fill(heading, title);
    advice.hidden = cards.size > 0;
    fill(problems, unreadable.slice(0, 3).map((/** @type {string} */ cause) => h('p.problem', `A session is left out: ${cause}`)));
  }

  /** @param {number} distance */
  function step(distance) {
    const all = [...cards.values()].map((card) => card.element);
    const next = all[Math.max(Math.min(all.findIndex((each) => each.contains(document.activeElement)) + distance, all.length - 1), 0)];
    next?.focus({preventScroll: true});
    next?.scrollIntoView({block: 'nearest'});
  }

  list.addEventListener('answered', () => refresh().catch(fail));
  await refresh();
  const named = [...cards.values()].find(({call}) => call.session_id === query.session && call.tool_use_id === query.call)?.element;
  requestAnimationFrame(() => named?.scrollIntoView({block: 'nearest'}));
  return {element: h('div.sheet.approvals', h('div.measure', heading, advice, problems, list)), focus: named, refresh, keys: {j: () => step(1), k: () => step(-1)}};
}
