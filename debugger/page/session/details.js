// The pane beside a list, which tells of the chosen call, turn or record.
import {button, fill, fold, h, link, set} from '../dom.js';
import {addressWith} from '../router.js';
import {jsonBlock} from '../widgets/code.js';
import {partList} from '../widgets/list.js';
import {outputBlock} from '../widgets/output.js';
import {number} from '../words.js';
import {callStory, stepView} from './call-story.js';
import {indexAt} from './session.js';
import {turnStory} from './turn-story.js';

/**
 * @typedef {import('./session.js').Entry} Entry
 * @typedef {import('./session.js').Session} Session
 * @typedef {import('./calls.js').Call} Call
 */

/** @param {Entry} entry */
function recordHeading({seq, type, time}) {
  return [h('h2', `Record ${number(seq)}`, h('code.faint', type)), h('div.faint', new Date(time).toISOString())];
}

export class DetailPane {
  #storyTab = link('');
  #rawTab = link('');
  #sheet = set(h('div.sheet'), {tabIndex: 0});
  #signal;
  #subject = '';
  #version = 0;

  /**
   * @param {AbortSignal} signal
   * @param {() => void} close
   */
  constructor(signal, close) {
    this.#signal = signal;
    this.close = close;
    this.element = set(h('aside.pane', h('header', h('nav.tabs', this.#storyTab, this.#rawTab), set(button('✕', close, 'quiet'), {ariaLabel: 'Close the details'})), this.#sheet), {ariaLabel: 'Details'});
    // While the pane has the focus, the keys that scroll are its own.
    this.#sheet.addEventListener('keydown', (event) => ['ArrowDown', 'ArrowUp', 'Home', 'End'].includes(event.key) && event.stopPropagation());
  }

  focus() {
    this.#sheet.focus();
  }

  /**
   * @param {Session} session
   * @param {{entry?: Entry, call?: Call}} choice
   * @param {Record<string, string>} query
   */
  show(session, {entry, call}, query) {
    const isLacking = !entry && !query.q && !query.trouble && session.isWhole && Boolean(query.at || query.call || query.agent);
    this.element.hidden = !entry && !isLacking;
    const isRaw = query.detail === 'raw';
    set(this.#storyTab, {href: addressWith({detail: ''}), text: call ? 'Why this call' : 'Details', ariaCurrent: isRaw ? null : 'page'});
    set(this.#rawTab, {href: addressWith({detail: 'raw'}), text: call ? 'Raw records' : 'Raw record', ariaCurrent: isRaw ? 'page' : null});
    const subject = `${session.id} ${entry?.seq} ${call?.id} ${isRaw} ${isLacking}`;
    if (subject === this.#subject && (call?.version ?? 0) === this.#version) return;
    if (!entry) fill(this.#sheet, isLacking && h('p.empty', `This session has no ${query.call ? `call ${query.call}` : query.agent ? `subagent ${query.agent}` : `record ${query.at}`}.`));
    else fill(this.#sheet, isRaw ? this.#raw(entry, call) : this.#story(session, entry, call));
    if (subject !== this.#subject) this.#sheet.scrollTop = 0;
    this.#subject = subject;
    this.#version = call?.version ?? 0;
  }

  /**
   * @param {Entry} entry
   * @param {Call} [call]
   */
  #raw(entry, call) {
    if (!call) return [...recordHeading(entry), jsonBlock(entry.payload, 200)];
    return [partList([...new Set([call.asked, ...call.entries])], (each) => fold(`${number(each.seq)} ${each.type}`, () => jsonBlock(each.payload, 200), each === entry))];
  }

  /**
   * @param {Session} session
   * @param {Entry} entry
   * @param {Call} [call]
   */
  #story(session, entry, call) {
    if (call) return callStory(call, session);
    const turn = session.turns[indexAt(session.turns, entry.seq)];
    if (turn?.entry === entry) return turnStory(turn, session, this.#signal);
    const {type, payload} = entry;
    if (type === 'session.configured') return [...recordHeading(entry), outputBlock(payload.system, 200)];
    return [...recordHeading(entry), type === 'run.started' ? outputBlock(payload.prompt, 200) : stepView(entry, session) || jsonBlock(payload, 200)];
  }
}
