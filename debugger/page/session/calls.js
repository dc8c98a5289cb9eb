// Sorts a session's records by call, as CallTracker does in the engine. modrail/engine/key.hpp has the grammar of keys.

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('./session.js').Entry} Entry
 * @typedef {import('./session.js').Turn} Turn
 * @typedef {{id: string, spawned: Entry, finished?: Entry}} Agent
 *
 * @typedef {object} Call
 * @property {string} id
 * @property {string} tool
 * @property {any} input As it was asked for.
 * @property {Entry} asked
 * @property {Entry[]} entries Its records, but for those of the calls beneath it.
 * @property {Call[]} nested
 * @property {Agent[]} agents
 * @property {'open' | 'running' | 'waiting' | 'ok' | 'failed' | 'refused'} state
 * @property {number} version The number of the last record that changed it, or a call beneath it.
 * @property {Call} [outer]
 * @property {Turn} [turn]
 * @property {string} [by] The mod, if it is an extension call.
 * @property {Fields} [result]
 * @property {{by: string, reason: string}} [refusal]
 * @property {number} [ms] How long its tool ran.
 * @property {boolean} [isHooked] Another agent made it, and its hook told of it.
 * @property {boolean} [isJoined] A transcript tells of it too.
 */

const STATION = /^r\d+\/call\d+(?:\+\d+)?\.(\d+)/;

/**
 * @param {Fields} use
 * @param {Entry} asked
 * @returns {Call}
 */
function newCall({id, name, input}, asked) {
  return {id, tool: name, input, asked, entries: [], nested: [], agents: [], state: 'open', version: asked.seq};
}

/**
 * @param {Call} call
 * @param {Fields} result
 */
function settle(call, result) {
  call.result = result;
  if (call.state !== 'refused') call.state = result.isError ? 'failed' : 'ok';
}

/**
 * @param {Call} call
 * @param {Entry} entry
 */
function note(call, {type, payload: p}) {
  if (type === 'tool.started') call.state = call.refusal ? 'refused' : 'running';
  if (type === 'approval.requested') call.state = 'waiting';
  if (type === 'approval.answered') call.state = 'open';
  if (type === 'tool.finished') call.ms = p.duration_ms;
  if (['tool.finished', 'call.answered'].includes(type) && p.result) settle(call, p.result);
  if (type === 'event.raised' && p.fields?.result?.content) settle(call, p.fields.result);
  if (type === 'event.raised' && p.event === 'classic.PostToolUseFailure') settle(call, {isError: true, content: [{text: p.fields.error}]});
  if (type === 'call.denied' || (type === 'event.answered' && p.event === 'tool.call' && p.verdict === 'deny')) {
    call.state = 'refused';
    if (!call.refusal || p.by !== 'transcript') call.refusal = {by: p.by ?? '', reason: p.reason ?? ''};
  }
}

export class Calls {
  /** @type {Map<string, Agent>} */ agents = new Map();
  /** @type {Map<string, Call[]>} */ #byId = new Map();
  /** @type {Map<string, Call>} */ #byKey = new Map();
  /** @type {Call[]} */ #batch = [];

  /**
   * The latest call with this id that was asked for by the record `seq`, or else the first.
   * @param {string} id
   * @param {number} seq
   */
  withId(id, seq) {
    const calls = this.#byId.get(id);
    return calls?.findLast((call) => call.asked.seq <= seq) ?? calls?.[0];
  }

  /**
   * @param {Fields[]} uses
   * @param {Turn} turn
   */
  addBatch(uses, turn) {
    this.#batch = uses.map((use) => {
      const hooked = this.withId(use.id, Infinity);
      const call = hooked?.isHooked && !hooked.isJoined ? Object.assign(hooked, {isJoined: true}) : this.#open(newCall(use, turn.entry));
      call.turn = turn;
      return call;
    });
    return this.#batch;
  }

  /**
   * Sets the entry's `call`. Gives that call if the entry is the one that asks for it.
   * @param {Entry} entry
   */
  add(entry) {
    const {type, payload: p} = entry;
    const opened = this.#openedBy(entry);
    const agent = type === 'agent.finished' ? this.agents.get(p.result.session_id) : undefined;
    const call = (entry.call = agent?.spawned.call ?? this.#atKey(p.key) ?? this.withId(p.tool_use_id, Infinity));
    if (agent) agent.finished = entry;
    if (type === 'agent.spawned' && !this.agents.has(p.agent_id)) {
      const spawned = {id: p.agent_id, spawned: entry};
      this.agents.set(spawned.id, spawned);
      call?.agents.push(spawned);
    }
    if (!call) return undefined;
    call.entries.push(entry);
    note(call, entry);
    for (let each = /** @type {Call | undefined} */ (call); each; each = each.outer) each.version = entry.seq;
    return opened;
  }

  /** @param {Call} call */
  #open(call) {
    if (!this.#byId.get(call.id)?.push(call)) this.#byId.set(call.id, [call]);
    return call;
  }

  /** @param {Entry} entry */
  #openedBy(entry) {
    const {type, payload: p} = entry;
    if (type === 'call.requested' && !this.#byKey.has(p.key)) {
      const outer = this.#atKey(p.key);
      const call = this.#open({...newCall({id: p.tool_use_id, name: p.tool, input: p.input}, entry), by: p.requestedBy, outer});
      outer?.nested.push(call);
      this.#byKey.set(p.key, call);
      return call;
    }
    if (type !== 'event.raised' || p.event !== 'tool.call') return undefined;
    const told = this.withId(p.tool_use_id, Infinity);
    const isTold = told?.turn && !told.isHooked;
    const call = isTold ? told : this.#open(newCall({id: p.tool_use_id ?? '', name: p.fields.tool, input: p.fields.input}, entry));
    this.#byKey.set(p.key, Object.assign(call, {isHooked: true, isJoined: Boolean(isTold)}));
    return isTold ? undefined : call;
  }

  /** @param {unknown} key */
  #atKey(key) {
    if (typeof key !== 'string') return undefined;
    for (let end = key.length; end > 0; end = key.lastIndexOf('/', end - 1)) {
      const call = this.#byKey.get(key.slice(0, end));
      if (call) return call;
    }
    const station = STATION.exec(key);
    const call = station ? this.#batch[Number(station[1]) - 1] : undefined;
    if (station && call) this.#byKey.set(station[0], call);
    return call;
  }
}
