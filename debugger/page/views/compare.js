// Two sessions side by side: why they may differ, where they part, and what each made of it.
import {get} from '../api.js';
import {badge, fill, fold, h, link, searchBox, set} from '../dom.js';
import {addressWith, callAddress, sessionAddress} from '../router.js';
import {gistOf, stateBadge} from '../session/call-parts.js';
import {changesView} from '../session/call-story.js';
import {sessionCalled} from '../session/frame.js';
import {costInWords, listing, statusBadge, titleOf, withSubagents, workInWords} from '../session/summaries.js';
import {diffOfTexts} from '../widgets/diff.js';
import {partList} from '../widgets/list.js';
import {withoutControls} from '../widgets/output.js';
import {ago, compact, count, matcher, number} from '../words.js';
import {wordsOf} from './records.js';
import './compare.css';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('../dom.js').Child} Child
 * @typedef {import('../session/session.js').Session} Session
 * @typedef {import('../session/session.js').Item} Item
 * @typedef {import('../session/summaries.js').Summary} Summary
 */

const SHARED_ITEMS_SHOWN = 2;

/**
 * @param {import('../views.js').TabContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
async function pickerView({session, signal, fail}) {
  const list = h('div');
  const box = searchBox('Filter the sessions', '', draw);
  const kinship = (/** @type {Summary} */ {session_id: id, fork}) => (fork?.id === session.id ? 'a fork of this one' : id === session.summary?.fork?.id ? 'this one’s origin' : '');

  function draw() {
    const matches = matcher(box.value);
    const others = [...listing.sessions.values()].filter((each) => each.session_id !== session.id && matches(`${each.session_id} ${each.title ?? ''} ${each.prompt ?? ''}`.toLowerCase()))
      .sort((a, b) => Number(!kinship(a)) - Number(!kinship(b)) || Number(Boolean(a.agent)) - Number(Boolean(b.agent)) || b.updated - a.updated);
    fill(list, others.length === 0 && h('p.empty', 'There is no other such session.'), partList(others, (each) =>
      set(link(addressWith({with: each.session_id}), h('span.cut', titleOf(each)), kinship(each) && badge(kinship(each), 'accent'), h('small.cut.faint', `${each.session_id} · ${ago(each.updated)}`)), {className: 'candidate'}), 50));
  }

  async function readRest() {
    while (listing.uncounted > 0) if (await listing.read(signal)) draw();
  }

  await listing.read(signal);
  draw();
  readRest().catch(fail);
  return {element: h('div.sheet', h('div.comparison', h('h2', 'Compare this session with…'), h('div.toolbar', box), list))};
}

/**
 * The last record of a type before the parting.
 * @param {Session} session
 * @param {string} type
 * @param {number} [parting]
 */
function inForce({entries}, type, parting = Infinity) {
  return entries.findLast((entry) => entry.type === type && entry.seq <= parting)?.payload;
}

/**
 * @param {Session[]} sessions
 * @param {Fields[]} sides
 */
function causeView(sessions, sides) {
  const forks = sessions.flatMap(({id, summary}) => (summary?.fork ? [h('p', h('b', id), ' is a fork of ', link(sessionAddress(summary.fork.id, 'conversation', {at: summary.fork.seq}), `${summary.fork.id} at record ${summary.fork.seq}`), '.')] : []));
  const [a, b] = sessions.map((session, index) => {
    const {settings: {embedder, ...settings} = /** @type {Fields} */ ({}), mods} = inForce(session, 'session.opened', sides[index].parts_at) ?? {};
    return {...settings, ...embedder, mods};
  });
  const changes = changesView(a, b, '', true);
  const [left, right] = sessions.map((session, index) => inForce(session, 'session.configured', sides[index].parts_at)?.system ?? '');
  return h('section.card.cause', forks,
    changes.length > 0 ? [h('p', 'They ran with different settings: ', h('span.bad', `− ${sessions[0].id}`), ', ', h('span.good', `+ ${sessions[1].id}`), '.'), ...changes] : h('p.faint', 'They ran with the same flags, model and mods.'),
    left !== right && fold('Their system prompts differ', () => diffOfTexts(left, right)));
}

/** @param {Session[]} sessions */
function totalsView(sessions) {
  const summaries = sessions.flatMap(({summary, family}) => (summary ? [{...summary, ...withSubagents(summary, family), subagents: undefined}] : []));
  const line = (/** @type {string} */ name, /** @type {(summary: Summary) => Child} */ cell) => h('tr', h('th', name), summaries.map((each) => h('td', cell(each))));
  return h('table.totals', line('', ({session_id: id}) => link(sessionAddress(id), h('b', id))), line('Status', statusBadge), line('Time', workInWords),
    line('Replies', (each) => number(each.replies)), line('Calls', (each) => number(each.calls)), line('Refused', (each) => number(each.refusals)),
    line('Tokens', (each) => compact(each.tokens)), line('Cost', costInWords));
}

/**
 * A reply parts with the record that takes it into the conversation, and a call with its own first record.
 * @param {Session} session
 * @param {number} [seq]
 */
function partingIndex({entries, items}, seq = Infinity) {
  const entry = entries[seq - 1];
  const reply = entry?.type === 'step.finished' && items.findLast((item) => item.turn && item.entry.seq <= seq)?.entry;
  const index = items.findIndex((item) => item.entry === reply || (entry?.call ? item.call === entry.call : false) || item.seq >= seq);
  return index < 0 ? items.length : index;
}

/**
 * @param {Item} item
 * @param {Session} session
 * @param {string} kind
 */
function lineView({kind: itemKind, entry, call}, session, kind) {
  const said = entry.payload.reply?.content?.map((/** @type {Fields} */ block) => (block.type === 'text' ? block.text : '')).join(' ').slice(0, 400);
  const parts = call ? [h('b', `${call.tool} `), stateBadge(call, session), ' ', h('code', gistOf(call, session)), kind === 'first' && h('div.faint.cut', withoutControls(call.refusal?.reason ?? call.result?.content?.[0]?.text ?? '').slice(0, 300))]
    : [h('span.faint', `${itemKind === 'reply' ? 'model' : entry.moments[0]?.[0] ?? 'system'} `), itemKind === 'system' ? 'prompt' : said ?? wordsOf(entry)];
  return set(link(sessionAddress(session.id, 'conversation', {at: entry.seq, call: call?.id}), parts), {className: `line ${kind}`});
}

/**
 * @param {Session} session
 * @param {Fields} side
 */
function sideView(session, {parts_at: seq}) {
  const index = partingIndex(session, seq);
  return h('div', h('h2.cut', session.id), session.items.slice(Math.max(index - SHARED_ITEMS_SHOWN, 0), index).map((item) => lineView(item, session, 'shared')),
    h('div.parting', seq ? link(sessionAddress(session.id, 'records', {at: seq}), `Goes its own way at record ${number(seq)}`) : 'Has nothing that the other lacks'),
    partList(session.items.slice(index), (item) => lineView(item, session, item === session.items[index] ? 'first' : 'own'), 40));
}

/**
 * @param {Fields} difference
 * @param {Session[]} sessions
 */
function callDifferenceView({a, b}, sessions) {
  const outcome = (/** @type {Fields | undefined} */ call, /** @type {Session} */ {id}) => (call
    ? h('div', link(callAddress(id, call.tool_use_id, call.seq), badge(`${call.verdict}${call.by ? ` by ${call.by}` : ''}`, call.verdict === 'deny' ? 'bad' : 'good'), ` in ${id}`), h('pre', withoutControls(call.result).trim() || '(nothing)'))
    : h('div.faint', `${id} does not make this call.`));
  return h('div.card', h('div.cut', h('b', `${(a ?? b).tool} `), h('code', gistOf(a ?? b, sessions[0]))), h('div.sides', outcome(a, sessions[0]), outcome(b, sessions[1])));
}

/**
 * @param {import('../views.js').TabContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
export async function compareView(context) {
  const {place, session, signal} = context;
  if (!place.query.with) return pickerView(context);
  const other = sessionCalled(place.query.with);
  const sessions = [session, other];
  const [diff] = await Promise.all([get(`diff/${encodeURIComponent(session.id)}/${encodeURIComponent(other.id)}`, {}, signal), other.readFamily(signal), session.catchUp(), other.catchUp()]);
  const sides = [diff.a, diff.b];
  const differences = diff.calls ?? [];
  const isSame = sides.every((side) => !side.parts_at);
  return {element: h('div.sheet', h('div.comparison',
    h('div.toolbar', h('h2', isSame ? `This session and ${other.id} said and decided the same` : `How ${other.id} differs`), link(addressWith({with: ''}), 'Choose another')),
    h('div.overview', causeView(sessions, sides), totalsView(sessions)),
    !isSame && [h('h3', 'Where they part'), h('div.sides', sessions.map((each, index) => sideView(each, sides[index])))],
    h('h3', `${count(differences.length, 'call differs', 'calls differ')}, and ${count(diff.same_calls, 'is', 'are')} the same`),
    partList(differences, (/** @type {Fields} */ each) => callDifferenceView(each, sessions), 40)))};
}
