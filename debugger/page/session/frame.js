// What a session's tabs share: its heading, its figures, and its records as they arrive.
import {boot, isFile} from '../api.js';
import {fill, h, link, set} from '../dom.js';
import {go, sessionAddress} from '../router.js';
import {focusOn} from '../shell.js';
import {TABS} from '../views.js';
import {compact, count, duration, moment, number} from '../words.js';
import {Session} from './session.js';
import {costInWords, statusBadge, titleOf, withSubagents} from './summaries.js';
import './frame.css';

/**
 * @typedef {import('../shell.js').View} View
 * @typedef {import('../router.js').Place} Place
 */

const SESSIONS_KEPT_MAX = 4;
const REDRAW_MS = 250;

/** The latest come last. Coming back from a subagent reads nothing again. @type {Map<string, Session>} */
const kept = new Map();

/** @param {string} id */
export function sessionCalled(id) {
  const session = kept.get(id) ?? new Session(id);
  kept.delete(id);
  kept.set(id, session);
  if (kept.size > SESSIONS_KEPT_MAX) kept.delete([...kept.keys()][0]);
  return session;
}

/** @param {Session} session */
function parentAddress({id, summary, family}) {
  const parent = summary?.agent?.parent_id ?? '';
  return family.has(parent) ? sessionAddress(parent, 'conversation', {agent: id}) : '';
}

/** @param {Session} session */
function headingOf(session) {
  const {summary, family} = session;
  if (!summary) return [];
  const total = withSubagents(summary, family);
  const {agent, fork} = summary;
  const figure = (/** @type {string} */ value, /** @type {string} */ name, tone = '') => h(`span.figure.${tone}`, h('b', value), ` ${name}`);
  const parent = family.get(agent?.parent_id ?? '');
  return [
    agent && h('div.origin.cut', parent ? link(parentAddress(session), `↑ A ${agent.type} subagent of “${titleOf(parent)}”`) : `A ${agent.type} subagent of ${agent.parent_id}, which is not here`),
    fork && h('div.origin.cut', 'Forked from ', link(sessionAddress(fork.id, 'conversation', {at: fork.seq}), `${fork.id} at record ${fork.seq}`), ' · ',
      link(sessionAddress(session.id, 'compare', {with: fork.id}), 'Compare')),
    h('div.name', set(h('h1.cut', titleOf(summary)), {title: summary.prompt ?? ''}), statusBadge(summary)),
    h('div.about.cut', [summary.session_id, summary.model, summary.project, moment(summary.updated)].filter(Boolean).join(' · ')),
    h('div.figures', summary.status && figure(duration(summary.work_ms), 'of work'), figure(number(total.replies), total.replies === 1 ? 'reply' : 'replies'),
      figure(number(total.calls), total.calls === 1 ? 'call' : 'calls'), total.refusals > 0 && figure(number(total.refusals), 'refused', 'bad'),
      total.tokens > 0 && figure(compact(total.tokens), 'tokens'), total.unpriced > 0 && total.cost === 0 ? h('span.figure', 'cost unknown') : figure(costInWords(total), 'cost'),
      total.subagents > 0 && h('span', `with its ${count(total.subagents, 'subagent')}`)),
  ];
}

/**
 * @param {import('../shell.js').ViewContext} context
 * @returns {Promise<View>}
 */
export async function sessionFrame({place, signal, fail}) {
  const session = sessionCalled(place.session);
  const tabs = TABS.filter((tab) => !isFile || tab.isInFile?.());
  const heading = h('header.session');
  const bar = set(h('nav.tabs.session-tabs'), {ariaLabel: 'Views of the session'});
  const body = h('div.stack');
  /** @type {{name: string, leave: AbortController, view?: View}} */
  let shown = {name: '', leave: new AbortController()};
  let headed = '';
  let redrawn = -Infinity;

  const addressOf = (/** @type {string} */ tab) => {
    // A row of a subagent has no counterpart in the other tabs.
    const {at = '', call = '', agent = ''} = place.query.in ? {} : place.query;
    const {q} = place.query;
    return sessionAddress(session.id, tab, {at, call, agent, q, with: tab === 'compare' && session.id === boot.session && boot.compare});
  };

  async function readHeading() {
    await session.readFamily(signal);
    if (session.familyVersion !== headed) fill(heading, headingOf(session));
    headed = session.familyVersion;
    document.title = `${session.summary ? titleOf(session.summary).slice(0, 60) : session.id} · modrail`;
  }

  /** @param {Place} next */
  async function update(next) {
    place = next;
    fill(bar, tabs.map((tab) => set(link(addressOf(tab.name), tab.title), {ariaCurrent: tab.name === place.tab ? 'page' : null})));
    if (place.tab === shown.name && shown.view?.update) return shown.view.update(place);
    shown.leave.abort();
    const mine = (shown = /** @type {typeof shown} */ ({name: place.tab, leave: new AbortController()}));
    const tab = TABS.find((each) => each.name === place.tab);
    fill(body);
    if (!tab) throw new Error('A session has no such view.');
    const view = await tab.open({place, session, fail, signal: AbortSignal.any([signal, mine.leave.signal])});
    if (mine !== shown) return;
    mine.view = view;
    fill(body, view.element);
    if (body.isConnected) focusOn(view);
    requestAnimationFrame(() => bar.querySelector('[aria-current]')?.scrollIntoView({block: 'nearest', inline: 'center'}));
  }

  async function readRecords() {
    await session.catchUp(undefined, () => {
      if (signal.aborted || performance.now() < redrawn + REDRAW_MS) return;
      shown.view?.grow?.();
      redrawn = performance.now();
    }).finally(() => signal.aborted || shown.view?.grow?.());
  }

  const reading = readRecords().catch(fail);
  await readHeading();
  await update(place).catch(fail);
  return {
    element: h('div.stack', heading, bar, body),
    update,
    async refresh() {
      await reading;
      await readHeading();
      await readRecords();
      await shown.view?.refresh?.();
    },
    get focus() {
      return shown.view?.focus ?? shown.view?.element;
    },
    get keys() {
      return {...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => go(addressOf(tab.name))])),
        u: () => parentAddress(session) && go(parentAddress(session)), ...shown.view?.keys};
    },
  };
}
