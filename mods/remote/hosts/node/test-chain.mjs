// Takes an event of a test through its hooks. The engine's bus cannot: it carries only the events
// and fields that modrail has, and has the engine beneath it, where a test has its stubs.

import {AssertionError} from 'node:assert';

import {covers, matches} from './matching.mjs';
import {flawOfAnswer, isStream} from './test-events.mjs';

export const TIERS = ['prepend', 'user', 'append', 'builtin', 'core'];
const BUDGET = Object.freeze({ms: 10_000, remainingMs: 10_000});

/**
 * @typedef {{name: string, root: string, tier: string, isTest?: boolean}} Owner
 * @typedef {(host: unknown, e: any, next: any) => any} Handler
 * @typedef {{owner: Owner, pattern: string, matcher?: unknown, run: Handler, recover?: Handler}} Hook
 * @typedef {AsyncGenerator<unknown, any>} Flow An event's chunks, if it has any, and then its answer.
 * @typedef {object} Raising
 * @property {string} event
 * @property {Hook[]} hooks From the outermost.
 * @property {{plugin: string, tier: string}} origin
 * @property {AbortSignal} signal
 * @property {(hook: Hook) => unknown} hostFor
 * @property {(e: any) => unknown} bottom
 * @property {(hook: Hook, error: unknown, failsTheTest: boolean) => void} report
 */

class WrongAnswer extends Error {}

/**
 * A copy of plain data, without the members that are undefined if `isEvent`, and then frozen.
 * @type {(value: any, isEvent?: boolean) => any}
 */
export function copied(value, isEvent = false) {
  if (typeof value !== 'object' || value === null) return value;
  if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) return value;
  const copy = Array.isArray(value)
    ? value.map((each) => copied(each, isEvent))
    : Object.fromEntries(
        Object.entries(value)
          .filter(([, each]) => !isEvent || each !== undefined)
          .map(([key, each]) => [key, copied(each, isEvent)]),
      );
  return isEvent ? Object.freeze(copy) : copy;
}

/** @type {(flow: Flow) => Promise<any>} */
export async function answerOf(flow) {
  for (;;) {
    const {done, value} = await flow.next();
    if (done) return value;
  }
}

/**
 * Gives the flow as hooks see it, with `result`: the promise of its answer. To ask for that without
 * reading the chunks drops them.
 * @param {Flow} flow
 */
export function streamOf(flow) {
  const {promise, resolve, reject} = /** @type {any} */ (Promise).withResolvers();
  promise.catch(() => {});
  let isRead = false;
  const stream = (async function* () {
    isRead = true;
    try {
      resolve(yield* flow);
    } catch (error) {
      reject(error);
    }
    return await promise;
  })();
  const get = () => {
    setImmediate(() => isRead || answerOf(stream).catch(() => {}));
    return promise;
  };
  return Object.defineProperty(stream, 'result', {get});
}

/** One hook's turn at an event. */
class Link {
  /** @type {Promise<any> | undefined} */
  #answer;
  /** @type {any} */
  #stream;
  /** @type {object[]} */
  #trace = [];

  /**
   * @param {Raising} raising
   * @param {number} index Of its hook.
   * @param {object} e
   */
  constructor(raising, index, e) {
    this.raising = raising;
    this.index = index;
    this.hook = raising.hooks[index];
    this.e = e;
  }

  /** @returns {Promise<any> | undefined} What the latest `next` gives. */
  get #beneath() {
    return this.#answer ?? this.#stream?.result;
  }

  /**
   * @param {object[]} trace Gains this link and those beneath it.
   * @returns {Flow}
   */
  async *run(trace) {
    const startedMs = performance.now();
    const {outcome, returned} = yield* this.#attempt();
    const {name: plugin, tier} = this.hook.owner;
    const {index, e: received} = this;
    const ms = performance.now() - startedMs;
    trace.push(
      {index, plugin, tier, event: this.raising.event, outcome, ms, received, returned},
      ...this.#trace,
    );
    return returned;
  }

  /** @returns {Flow} */
  async *#attempt() {
    const {hook, raising} = this;
    try {
      return {outcome: 'returned', returned: yield* this.#call(hook.run, this.#next())};
    } catch (error) {
      const isOwn = await (this.#beneath?.then(
        () => true,
        (cause) => cause !== error,
      ) ?? true);
      if (isOwn) this.#report(error);
      const caught = yield* this.#recover(error);
      if (caught) return {outcome: 'caught', returned: caught};
      if (this.#beneath) return {outcome: 'kept', returned: await this.#beneath};
      return {
        outcome: 'skipped',
        returned: yield* descend(raising, this.e, this.index + 1, this.#trace),
      };
    }
  }

  /**
   * @param {any} failure
   * @returns {Flow}
   */
  async *#recover(failure) {
    if (!this.hook.recover) return undefined;
    const error = {kind: 'throw', message: String(failure?.message ?? failure)};
    try {
      return yield* this.#call(this.hook.recover, this.#next(error));
    } catch (another) {
      return this.#report(another);
    }
  }

  /** @param {unknown} error */
  #report(error) {
    const isMistake = error instanceof AssertionError || error instanceof WrongAnswer;
    if (!this.raising.signal.aborted)
      this.raising.report(this.hook, error, isMistake && !!this.hook.owner.isTest);
  }

  /**
   * @param {Handler} handler
   * @param {unknown} next
   * @returns {Flow}
   */
  async *#call(handler, next) {
    const returned = handler(this.raising.hostFor(this.hook), this.e, next);
    const streams = returned?.[Symbol.asyncIterator];
    const answer = streams ? ((yield* returned) ?? (await this.#beneath)) : await returned;
    if (answer === undefined && handler === this.hook.recover) return undefined;
    const flaw = flawOfAnswer(this.raising.event, answer);
    if (flaw) throw new WrongAnswer(flaw);
    return copied(answer);
  }

  /**
   * @param {object | undefined} e
   * @param {number} from
   */
  #passOn(e, from) {
    if (e === undefined) return Promise.reject(new TypeError('next needs the event: next(e)'));
    const flow = descend(this.raising, e, from, (this.#trace = []));
    if (!isStream(this.raising.event)) return (this.#answer = answerOf(flow));
    return (this.#stream = streamOf(flow));
  }

  /** @param {object} [error] If it is for the hook's catch. */
  #next(error) {
    const {event, origin, signal, hooks} = this.raising;
    const earlier = this.#answer ?? this.#stream;
    const next = (/** @type {object} */ e) => earlier ?? this.#passOn(e, this.index + 1);
    /** @type {(e: object, tier: string) => unknown} */
    const to = (e, tier) => {
      const isBefore = (/** @type {Hook} */ {owner}) =>
        !owner.isTest && TIERS.indexOf(owner.tier) < TIERS.indexOf(tier);
      return this.#passOn(e, Math.max(this.index + 1, hooks.filter(isBefore).length));
    };
    const is = (/** @type {string} */ pattern) => covers(pattern, event);
    Object.assign(next, {event, origin, signal, error, is, to, called: !!earlier, budget: BUDGET});
    return Object.defineProperty(next, 'trace', {get: () => this.#trace});
  }
}

/**
 * @param {Raising} raising
 * @param {object} given
 * @param {number} from The index of the first hook that may take it.
 * @param {object[]} trace
 * @returns {Flow}
 */
export async function* descend(raising, given, from = 0, trace = []) {
  const e = copied(given, true);
  const index = raising.hooks.findIndex((hook, at) => at >= from && matches(hook.matcher ?? {}, e));
  return index < 0 ? await raising.bottom(e) : yield* new Link(raising, index, e).run(trace);
}
