// A session as the page holds it: its records, and the calls, turns and conversation that they make.
import {get} from '../api.js';
import {Calls} from './calls.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('./calls.js').Call} Call
 * @typedef {import('./summaries.js').Summary} Summary
 * @typedef {[label: string, text: string]} Moment
 *
 * @typedef {object} Entry A record. debugger/feed.cpp sends `[time, type, payload, moments, cost]`.
 * @property {number} seq
 * @property {number} time
 * @property {string} type
 * @property {Fields} payload
 * @property {Moment[]} moments None if it only keeps the books.
 * @property {number | undefined} cost
 * @property {Call | undefined} call The innermost one that it belongs to.
 *
 * @typedef {object} Turn One request of the conversation, and the calls of its reply.
 * @property {number} seq Of the reply.
 * @property {number} number From 1.
 * @property {number} start
 * @property {string} model
 * @property {boolean} [isImported]
 * @property {Entry} entry
 * @property {Call[]} calls
 *
 * @typedef {object} Item A part of the conversation.
 * @property {'system' | 'prompt' | 'reply' | 'call' | 'context' | 'agent' | 'note'} kind
 * @property {number} seq
 * @property {Entry} entry
 * @property {Call} [call]
 * @property {Turn} [turn]
 */

const TROUBLE_LABELS = new Set(['refused', 'denied', 'failed', 'error', 'warning']);
const NOTED_TYPES = new Set(['model.failed', 'stop.blocked', 'run.suspended', 'run.resumed', 'context.compacted', 'command.answered',
  'notice.logged', 'handler.failed', 'cancel.requested', 'event.answered']);
const PROMPT_TYPES = new Set(['run.started', 'steer.queued', 'prompt.queued']);

/** @param {Entry} entry */
export function isTrouble({type, payload, moments}) {
  return moments.some(([label]) => TROUBLE_LABELS.has(label)) || (type === 'run.ended' && payload.status === 'failed');
}

/**
 * The index of the last item whose `seq` is at most `seq`, or -1.
 * @param {{seq: number}[]} items
 * @param {number} seq
 */
export function indexAt(items, seq) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].seq <= seq) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export class Session {
  /** @type {Entry[]} */ entries = [];
  /** @type {Turn[]} */ turns = [];
  /** @type {Item[]} */ items = [];
  /** Its own summary, its subagents' and its parent's. @type {Map<string, Summary>} */ family = new Map();
  /** It changes whenever `family` does. */
  familyVersion = '';
  /** The records with which a process took it up. @type {Entry[]} */ openings = [];
  calls = new Calls();
  /** Whether the end of its records has been reached. */
  isWhole = false;
  /** Whether reading has failed short of that end, as that of a damaged session does. */
  isStuck = false;
  /** Whether any of it comes from another program's transcript. */
  isImported = false;
  /** @type {Map<string, {start: number, model: string, isImported: boolean}>} */ #requests = new Map();
  /** @type {Promise<void> | undefined} */ #reading;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  get summary() {
    return this.family.get(this.id);
  }

  /** @param {AbortSignal} [signal] */
  async readFamily(signal) {
    /** @type {Summary[]} */
    const rows = await get(`sessions/${encodeURIComponent(this.id)}`, {}, signal);
    const version = rows.map((row) => `${row.records} ${row.live}`).join();
    if (version !== this.familyVersion) this.family = new Map(rows.map((row) => [row.session_id, row]));
    this.familyVersion = version;
  }

  /**
   * Reads the records that it lacks. A call made meanwhile joins the one under way.
   * @param {AbortSignal} [signal]
   * @param {() => unknown} [onPage]
   */
  catchUp(signal, onPage) {
    return (this.#reading ??= this.#read(signal, onPage).finally(() => {
      this.#reading = undefined;
      this.isStuck = !this.isWhole;
    }));
  }

  /**
   * @param {AbortSignal} [signal]
   * @param {() => unknown} [onPage]
   */
  async #read(signal, onPage) {
    const ask = (/** @type {number} */ after) => get(`records/${encodeURIComponent(this.id)}/${after}`, {}, signal);
    for (let page = await ask(this.entries.length); page.entries;) {
      const next = ask(page.last);
      // It is awaited below, but may fail before that.
      next.catch(() => {});
      for (const [time, type, payload, moments = [], cost] of JSON.parse(page.entries)) {
        this.#add({seq: this.entries.length + 1, time, type, payload, moments, cost, call: undefined});
      }
      await onPage?.();
      page = await next;
    }
    this.isWhole = true;
  }

  /** @param {Entry} entry */
  #add(entry) {
    const {seq, type, payload} = entry;
    this.entries.push(entry);
    if (type === 'session.opened') this.openings.push(entry);
    if (type === 'transcript.imported') this.isImported = true;
    if (type === 'model.requested' && !payload.requestedBy) this.#requests.set(payload.key, {start: this.startOfRequest(entry), model: payload.model, isImported: payload.digest === ''});
    const opened = this.calls.add(entry);
    if (opened && !opened.outer) this.items.push({kind: 'call', seq, entry, call: opened});
    if (entry.call) return;
    if (type === 'model.replied') return this.#addReply(entry);
    if (type === 'step.finished') return this.#addStep(entry);
    const kind = kindOf(entry);
    if (kind) this.items.push({kind, seq, entry});
  }

  /**
   * A transcript tells only when a reply came. It was asked for when the record before was written.
   * @param {Entry} request
   */
  startOfRequest({seq, time, payload}) {
    return payload.digest === '' ? Math.min(this.entries[seq - 2]?.time ?? time, time) : time;
  }

  /** @param {Entry} entry */
  #addReply(entry) {
    const request = this.#requests.get(entry.payload.key);
    this.#requests.delete(entry.payload.key);
    if (request) this.turns.push({seq: entry.seq, number: this.turns.length + 1, ...request, entry, calls: []});
  }

  /** @param {Entry} step */
  #addStep(step) {
    // A mod may answer in the model's place.
    if (step.payload.reply) this.turns.push({seq: step.seq, number: this.turns.length + 1, start: step.time, model: 'a mod', entry: step, calls: []});
    const turn = step.payload.reply ? this.turns.at(-1) : this.turns.findLast((each) => each.entry.payload.key === step.payload.from);
    if (!turn) return;
    /** @type {Fields[]} */
    const blocks = turn.entry.payload.reply.content ?? [];
    const seq = Math.max(turn.seq, this.items.at(-1)?.seq ?? 0);
    turn.calls = this.calls.addBatch(blocks.filter((block) => block.type === 'tool_use'), turn);
    if (turn.calls.length === 0 || blocks.some((block) => block.text?.trim() || block.type === 'image')) this.items.push({kind: 'reply', seq, entry: turn.entry, turn});
    for (const call of turn.calls) this.items.push({kind: 'call', seq, entry: turn.entry, call, turn});
  }

  /**
   * What an address chooses: by `call`, by `agent`, which names a subagent, or else by `at`.
   * @param {Record<string, string>} query
   * @returns {{entry?: Entry, call?: Call}}
   */
  chosenBy({at, call: id, agent}) {
    const entry = agent ? this.calls.agents.get(agent)?.spawned : this.entries[Number(at) - 1];
    if (!id || entry?.call?.id === id) return {entry, call: entry?.call};
    const call = this.calls.withId(id, entry?.seq ?? Infinity);
    return {entry: call ? call.entries[0] ?? call.asked : entry, call};
  }
}

/**
 * @param {Entry} entry One that belongs to no call.
 * @returns {Item['kind'] | undefined}
 */
function kindOf({type, payload, moments}) {
  if (moments.length === 0) return type === 'session.configured' ? 'system' : undefined;
  if (PROMPT_TYPES.has(type) || (type === 'event.raised' && payload.event === 'prompt.submit')) return 'prompt';
  if (type === 'agent.spawned') return 'agent';
  if (NOTED_TYPES.has(type) || (type === 'run.ended' && payload.status !== 'completed') || moments[0][0] === 'rewind') return 'note';
  return payload.context?.length > 0 ? 'context' : undefined;
}
