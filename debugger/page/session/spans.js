// Where a session's time went: a span for each request, call, hook and subagent.
import {gistOf} from './call-parts.js';
import {indexAt} from './session.js';

/**
 * @typedef {import('./session.js').Entry} Entry
 * @typedef {import('./session.js').Session} Session
 * @typedef {import('./calls.js').Call} Call
 * @typedef {import('./calls.js').Agent} Agent
 *
 * @typedef {object} Span
 * @property {'run' | 'model' | 'tool' | 'hook' | 'approval' | 'agent'} kind
 * @property {string} name
 * @property {() => string} gist
 * @property {number} start
 * @property {number} end
 * @property {number} depth
 * @property {Session} session Whose it is.
 * @property {Entry} entry
 * @property {Call} [call] If it stands for all of that call.
 * @property {string} [agentId]
 * @property {string} [untimed] What to say in the place of a time that the log does not tell.
 * @property {boolean} [holdsOthers] Its time is counted by the spans beneath it.
 */

export const IMPORTED_TIMES = 'An imported call’s time may include a wait for approval or for other calls.';
const IDLE_SHOWN_MAX_MS = 500;
const SUBAGENT_PAUSE_MIN_MS = 5000;

/**
 * From a call's first record to its last.
 * @param {Call} call
 * @param {Session} session
 * @returns {Pick<Span, 'start' | 'end' | 'untimed'>}
 */
function timesOfCall({entries, asked, turn, state, ms}, {openings, summary}) {
  const own = entries.filter(({type}) => !type.startsWith('agent.'));
  const [first = asked, last = first] = [own[0], own.at(-1)];
  if (turn?.isImported) return timesOfImportedCall(own, turn.entry.time, ms);
  if (state === 'running' && summary?.live) return {start: first.time, end: Date.now(), untimed: 'running'};
  // The time in which no process had the session is not the call's.
  const opening = openings[indexAt(openings, last.seq)];
  const latest = own.find(({seq}) => seq > (opening?.seq ?? 0)) ?? first;
  const isCutShort = ms === undefined && own.some(({type}) => type === 'tool.started');
  const untimed = state === 'waiting' ? 'waiting' : own.length === 0 ? 'not begun' : isCutShort ? 'unknown' : undefined;
  return {start: latest.time, end: last.time, untimed};
}

/**
 * A transcript's calls are logged one after another, so one that ended early bears the time of the one before it.
 * @param {Entry[]} own
 * @param {number} replied
 * @param {number | undefined} ms
 */
function timesOfImportedCall(own, replied, ms) {
  const [started, finished] = ['tool.started', 'tool.finished'].map((name) => own.findLast(({type}) => type === name));
  if (!finished || ms === undefined) return {start: replied, end: replied, untimed: 'unknown'};
  const start = finished.time > (started?.time ?? 0) ? finished.time - ms : replied;
  return {start, end: start + ms};
}

/** @param {Record<string, string>[]} [blocks] */
function gistOfReply(blocks = []) {
  const tools = blocks.flatMap((block) => (block.type === 'tool_use' ? [block.name] : []));
  return blocks.find((block) => block.type === 'text')?.text.slice(0, 300) || (tools.length > 0 ? `asks for ${tools.join(', ')}` : '');
}

/** Lists the spans of one session, each after the one that it lies beneath. */
class SpanLister {
  /**
   * @param {Session} session
   * @param {Span[]} spans
   * @param {Map<string, Session>} opened The subagents whose own spans are listed too.
   */
  constructor(session, spans, opened) {
    this.session = session;
    this.spans = spans;
    this.opened = opened;
    /** When each effect began, by its key. @type {Map<string, number>} */
    this.effectStarts = new Map();
  }

  /**
   * @param {Span['kind']} kind
   * @param {string} name
   * @param {() => string} gist
   * @param {Entry} entry
   * @param {number} depth
   * @param {number} [ms] How long before the record it began.
   */
  add(kind, name, gist, entry, depth, ms = 0) {
    /** @type {Span} */
    const span = {kind, name, gist, start: entry.time - ms, end: entry.time, depth, session: this.session, entry};
    this.spans.push(span);
    return span;
  }

  /** @param {number} depth */
  addSession(depth) {
    const {session} = this;
    const turns = new Map(session.turns.map((turn) => [turn.entry, turn]));
    /** @type {Map<string, Entry>} */
    const requests = new Map();
    /** @type {Span | undefined} */
    let run;
    for (const entry of session.entries) {
      const {type, payload, call} = entry;
      const inner = depth + (run ? 1 : 0);
      const first = this.spans.length;
      if (type === 'run.started' && depth === 0) run = Object.assign(this.add('run', 'Prompt', () => payload.prompt.slice(0, 300), entry, 0), {holdsOthers: true});
      if (type === 'model.requested') requests.set(payload.key, entry);
      if (call?.asked === entry && !call.outer && !call.turn) this.addCall(call, inner);
      if (call) continue;
      if (type === 'model.replied' || type === 'model.failed') this.addRequest(entry, requests.get(payload.key), turns.get(entry)?.number, inner);
      for (const each of turns.get(entry)?.calls ?? []) this.addCall(each, inner);
      this.addPart(entry, inner);
      for (let i = first; run && i < this.spans.length; ++i) run.end = Math.max(run.end, this.spans[i].end);
      if (type === 'run.ended') run = undefined;
    }
  }

  /**
   * @param {Entry} entry
   * @param {Entry | undefined} request
   * @param {number | undefined} turn
   * @param {number} depth
   */
  addRequest(entry, request, turn, depth) {
    const {reply, error} = entry.payload;
    const gist = () => error?.message ?? gistOfReply(reply.content);
    const ms = request ? Math.max(entry.time - this.session.startOfRequest(request), 0) : 0;
    this.add('model', turn ? `Turn ${turn}` : error ? 'Failed request' : `Request of ${request?.payload.requestedBy}`, gist, entry, depth, ms);
  }

  /**
   * @param {Entry} entry
   * @param {number} depth
   */
  addPart(entry, depth) {
    const {type, payload: p} = entry;
    if (type === 'effect.finished' && p.kind === 'hook' && p.value) this.add('hook', 'Hook', () => p.value.hook, entry, depth, p.value.duration_ms ?? 0);
    if (type === 'effect.started' && p.kind !== 'hook') this.effectStarts.set(p.key, entry.time);
    const effectStart = type === 'effect.finished' && this.effectStarts.get(p.key);
    if (effectStart) this.add('hook', `Mod ${p.mod}`, () => p.kind, entry, depth, entry.time - effectStart);
    // The time of the mod that runs the hooks is theirs.
    if (type.startsWith('handler.') && (type === 'handler.failed' || (p.own_time_ms > 0 && p.mod !== 'hooks'))) this.add('hook', `Mod ${p.mod}`, () => p.event, entry, depth, p.own_time_ms);
    const agent = type === 'agent.spawned' && this.session.calls.agents.get(p.agent_id);
    if (agent) this.addAgent(agent, depth);
    if (type !== 'approval.requested') return;
    const answer = entry.call?.entries.find((each) => each.type === 'approval.answered' && each.payload.request === entry.seq);
    Object.assign(this.add('approval', 'Approval', () => p.reason, entry, depth), answer ? {end: answer.time} : {untimed: 'no answer'});
  }

  /**
   * @param {Agent} agent
   * @param {number} depth
   */
  addAgent({id, spawned, finished}, depth) {
    const summary = this.session.family.get(id);
    const span = this.add('agent', 'Subagent', () => `${spawned.payload.type}: ${spawned.payload.prompt.slice(0, 300)}`, spawned, depth);
    Object.assign(span, {agentId: id, start: summary?.started ?? spawned.time, end: summary?.updated ?? finished?.time ?? spawned.time});
    // One that was suspended and taken up later did not work in between.
    if (summary && span.end - span.start > summary.work_ms + SUBAGENT_PAUSE_MIN_MS) span.end = span.start + summary.work_ms;
    const own = this.opened.get(id);
    if (own) new SpanLister(own, this.spans, new Map([...this.opened].filter(([each]) => each !== id))).addSession(depth + 1);
  }

  /**
   * @param {Call} call
   * @param {number} depth
   */
  addCall(call, depth) {
    const span = Object.assign(this.add('tool', call.tool, () => gistOf(call, this.session), call.asked, depth), {call}, timesOfCall(call, this.session));
    const first = this.spans.length;
    for (const entry of call.entries) this.addPart(entry, depth + 1);
    for (const each of call.nested) this.addCall(each, depth + 1);
    const finished = call.entries.find(({type}) => type === 'tool.finished');
    if (this.spans.length === first) return;
    if (finished && call.agents.length === 0) this.add('tool', 'The tool itself', () => '', finished, depth + 1, call.ms);
    span.holdsOthers = span.untimed !== 'running';
    for (let i = first; i < this.spans.length; ++i) {
      span.start = Math.min(span.start, this.spans[i].start);
      span.end = Math.max(span.end, this.spans[i].end);
    }
  }
}

/**
 * @param {Session} session
 * @param {Map<string, Session>} opened
 */
export function spansOf(session, opened) {
  /** @type {Span[]} */
  const spans = [];
  new SpanLister(session, spans, opened).addSession(0);
  return spans;
}

/**
 * The time of a turn's request and of its calls, with their hooks and without waits for approval.
 * @param {import('./session.js').Turn} turn
 * @param {Session} session
 */
export function timeOfTurn({start, entry, calls}, session) {
  /** @type {Span[]} */
  const spans = [];
  const lister = new SpanLister(session, spans, new Map());
  for (const call of calls) lister.addCall(call, 0);
  return Math.max(entry.time - start, 0) + timeCoveredBy(spans.filter(isWork));
}

/** @param {Span} span */
function isWork({holdsOthers, kind}) {
  return !holdsOthers && kind !== 'approval';
}

/**
 * The stretches of time that any of the spans cover, in order.
 * @param {{start: number, end: number}[]} spans
 */
function coveredBy(spans) {
  /** @type {{start: number, end: number}[]} */
  const stretches = [];
  for (const {start, end} of spans.toSorted((a, b) => a.start - b.start)) {
    const last = stretches.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else stretches.push({start, end});
  }
  return stretches;
}

/** @param {{start: number, end: number}[]} spans */
export function timeCoveredBy(spans) {
  return coveredBy(spans).reduce((sum, {start, end}) => sum + end - start, 0);
}

/**
 * A clock that all but stops while nothing works, so that a night's pause takes no room.
 * @param {Span[]} spans
 * @returns {(time: number) => number}
 */
export function workClock(spans) {
  const stretches = coveredBy(spans.filter(isWork));
  const offsets = [0];
  stretches.forEach(({start, end}, i) => offsets.push(offsets[i] + end - start + Math.min((stretches[i + 1]?.start ?? end) - end, IDLE_SHOWN_MAX_MS)));
  return (time) => {
    let [low, high] = [0, stretches.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (stretches[middle].start <= time) low = middle + 1;
      else high = middle;
    }
    return low === 0 ? 0 : Math.min(offsets[low - 1] + time - stretches[low - 1].start, offsets[low]);
  };
}
