// A session as it was said: prompts, replies, and each call with what came of it.
import {isFile} from '../api.js';
import {badge, fold, h, link, set} from '../dom.js';
import {addressWith, pageAddress} from '../router.js';
import {agentView, briefInputView, contentView, gistOf, isRewritten, refuserInWords, stateBadge} from '../session/call-parts.js';
import {isTrouble} from '../session/session.js';
import {IMPORTED_TIMES} from '../session/spans.js';
import {pick, stage} from '../session/stage.js';
import {speechView} from '../session/turn-story.js';
import {markdown} from '../widgets/markdown.js';
import {outputBlock} from '../widgets/output.js';
import {TallList} from '../widgets/tall-list.js';
import {count, duration, moment, money, number} from '../words.js';
import './conversation.css';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('../dom.js').Child} Child
 * @typedef {import('../session/session.js').Item} Item
 * @typedef {import('../session/session.js').Session} Session
 * @typedef {import('../session/calls.js').Call} Call
 */

const INLINE_LINES_MAX = 8;
// What these tools answer says only that they worked.
const QUIET_TOOLS = new Set(['Edit', 'MultiEdit', 'Write', 'TodoWrite']);

/** @param {Call} call */
function resultView(call) {
  if (call.refusal) return h('div.refusal', h('b', refuserInWords(call.refusal.by)), outputBlock(call.refusal.reason, INLINE_LINES_MAX));
  if (call.state === 'waiting') {
    const asked = call.entries.findLast((entry) => entry.type === 'approval.requested');
    return h('p.warn', `${asked?.payload.reason} `, !isFile && link(pageAddress('approvals'), 'Answer it →'));
  }
  if (!call.result || (call.state === 'ok' && QUIET_TOOLS.has(call.tool))) return false;
  const content = () => contentView(call.result?.content, INLINE_LINES_MAX, call);
  const text = call.result.content?.length === 1 && call.result.content[0].text;
  return call.tool === 'Read' && call.state === 'ok' && text ? fold(count(text.trimEnd().split('\n').length, 'line'), content) : content();
}

/**
 * @param {Call} call
 * @param {Session} session
 * @returns {HTMLElement}
 */
function callView(call, session) {
  const input = briefInputView(call, INLINE_LINES_MAX);
  // A command that is shown in full needs no second telling.
  const gist = gistOf(input && call.input.command && call.input.description ? {input: {description: call.input.description}} : call, session);
  const hasFailedMod = call.entries.some(({type}) => type === 'handler.failed');
  return h(`div.call.${call.state}`,
    h('header', h('b', call.tool), set(h('code.cut', gist), {title: gist}), call.by && h('span.faint', `for ${call.by}`),
      isRewritten(call) && badge('rewritten', 'warn'), hasFailedMod && badge('a mod failed', 'warn'), stateBadge(call, session), call.ms !== undefined && set(h('span.took', duration(call.ms)), {title: call.turn?.isImported ? IMPORTED_TIMES : ''})),
    h('div.body', input, call.agents.map((agent) => agentView(agent, session)),
      call.nested.map((each) => h('div.cut', link(addressWith({call: each.id, at: each.asked.seq}), `↳ ${each.tool} ${gistOf(each, session)}`), ` for ${each.by} `, stateBadge(each, session))),
      resultView(call)));
}

/** @param {string[]} texts */
function contextView(texts = []) {
  return texts.map((text) => fold(`Also given to the model: ${text.slice(0, 200)}`, () => outputBlock(text, 60)));
}

/** @param {Fields} configured */
function systemView({system = '', tools = []}) {
  return fold(`System prompt · ${count(system.length, 'character')} · ${count(tools.length, 'tool')}`, () => [outputBlock(system, 200),
    ...tools.map((/** @type {Fields} */ tool) => fold(h('b', tool.name), () => outputBlock(tool.description ?? '')))]);
}

/** @param {Item} item */
function noteView({entry}) {
  const summaries = (entry.payload.parts ?? []).flatMap((/** @type {Fields} */ part) => part.message?.content ?? []);
  const tone = isTrouble(entry) ? 'bad' : 'faint';
  return [entry.moments.map(([label, text]) => h(`div.${tone}`, h(`span.badge.${tone}`, label), ` ${text}`)),
    summaries.length > 0 && fold('What the model reads in the place of the above', () => speechView(summaries))].flat();
}

/** @type {Record<Item['kind'], (item: Item, session: Session) => Child | Child[]>} */
const ITEM_VIEWS = {
  system: ({entry}) => systemView(entry.payload),
  context: ({entry}) => contextView(entry.payload.context),
  note: noteView,
  call: ({call}, session) => call && callView(call, session),
  agent: ({entry}, session) => agentView({id: entry.payload.agent_id, spawned: entry}, session),
  prompt: ({entry: {type, time, payload}}, session) => h('div.bubble',
    h('header', h('b', type === 'steer.queued' ? 'Steering' : payload.mod ? `The mod “${payload.mod}”` : session.summary?.agent ? 'Task' : 'Prompt'), h('span', moment(time))),
    markdown(`${payload.compacts ? '/compact ' : ''}${payload.prompt ?? payload.text ?? payload.fields?.text ?? ''}`, 30)),
  reply: ({entry, turn}) => {
    const speech = speechView(entry.payload.reply.content).filter(Boolean);
    return [h('header', h('b', `Turn ${number(turn?.number ?? 0)}`), entry.cost !== undefined && h('span', money(entry.cost))),
      ...(speech.length > 0 ? speech : [h('p.faint', entry.payload.reply.refusal ?? 'The model said nothing.')])];
  },
};

/**
 * A click chooses the item, unless it works a control or ends a selection of text.
 * @param {Item} item
 * @param {Session} session
 */
function itemView(item, session) {
  const element = h(`article.item.${item.kind}-item`, ITEM_VIEWS[item.kind](item, session));
  element.addEventListener('click', ({target}) => {
    const control = /** @type {HTMLElement} */ (target).closest('a, button, summary');
    // Choosing it before a subagent is opened lets Back return to this place.
    if (control ? control.closest('.agent') : getSelection()?.isCollapsed) pick(item);
  });
  return element;
}

/**
 * What a hook saw and a transcript tells too is shown once, in the transcript's place.
 * @param {Item} item
 * @param {Session} session
 */
function isTold({entry, call}, {isImported}) {
  return entry.type === 'event.raised' && (call ? call.isJoined : isImported);
}

/** @param {import('../views.js').TabContext} context */
export function conversationView(context) {
  const {session} = context;
  const versionOf = (/** @type {Item} */ {call}) => call && `${call.version} ${!call.result && session.summary?.live} ${call.agents.map(({id}) => session.family.get(id)?.records)}`;
  const list = new TallList('The conversation', (/** @type {Item} */ item) => itemView(item, session), versionOf);
  return stage(context, {
    element: list.element,
    rows: () => session.items.filter((item) => !isTold(item, session)),
    show: (items, emptyText, staysAtEnd) => list.show(items, emptyText, staysAtEnd),
    choose: (index, bringsIntoSight) => list.choose(index, bringsIntoSight),
    toEnd: () => list.toEnd(),
  });
}
