// One running hook, and the `$` and `next` that it is given.

import {AsyncLocalStorage} from 'node:async_hooks';

import {request} from './peer.mjs';

const NOTICES = new Set(['ui.log', 'ui.status', 'ui.toast']);
const DRAWS = /^(ui\.(?!ask$)|audio\.|theme\.|telemetry\.)/;

/** @type {AsyncLocalStorage<Frame>} */
export const running = new AsyncLocalStorage();

/** @type {Map<number, () => unknown>} */
export const timers = new Map();
let timerCount = 0;

/** @type {<T>(value: T) => T} */
export function frozen(value) {
  if (value && typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** @type {(pattern: string, event: string) => boolean} */
function covers(pattern, event) {
  if (pattern.startsWith('!')) return !covers(pattern.slice(1), event);
  return pattern.endsWith('*') ? event.startsWith(pattern.slice(0, -1)) : event === pattern;
}

/** @type {<T>(promise: Promise<T>, signal: AbortSignal) => Promise<T>} */
const untilAborted = (promise, signal) =>
  new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason));
    promise.then(resolve, reject);
  });

/** @param {Error & {code?: string}} error */
function warn(error) {
  if (error.code !== 'refused' && error.code !== 'cancelled') console.error(error.message);
}

/**
 * The `next` of turn.step, which can be iterated for its chunks or awaited for its result.
 * @param {Promise<any>} result
 */
function streamOf(result) {
  result.catch(() => {});
  const stream = (async function* () {
    yield* (await result).chunks;
    return await result;
  })();
  return Object.assign(stream, {result, then: result.then.bind(result)});
}

export class Frame {
  ended = false;
  /** @type {AbortController | undefined} */
  #controller;
  #waits = 0;
  #spentMs = 0;
  #runningSince = performance.now();

  /**
   * @param {number} id
   * @param {boolean} ofTimer
   */
  constructor(id, ofTimer) {
    this.id = id;
    this.ofTimer = ofTimer;
  }

  // Few hooks ask for it, and making one costs more than the rest of a frame.
  get controller() {
    return (this.#controller ??= new AbortController());
  }

  get ownTimeMs() {
    return this.#spentMs + (this.#waits > 0 ? 0 : performance.now() - this.#runningSince);
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  async ask(method, params) {
    this.#spentMs = this.ownTimeMs;
    this.#waits++;
    try {
      return await request(method, {frame: this.id, ...params});
    } finally {
      this.#waits--;
      this.#runningSince = performance.now();
    }
  }

  /**
   * A `$` that was kept acts for whichever hook or timer is running.
   * @param {string} method
   * @param {any[]} args
   */
  #call(method, args) {
    const current = running.getStore();
    const frame = current && (this.ended || current.ofTimer) ? current : this;
    const signal = args.at(-1)?.signal;
    const cancellable = signal instanceof AbortSignal;
    const answer = frame.ask('call', {method, args: cancellable ? args.slice(0, 1) : args});
    return cancellable ? untilAborted(answer, signal) : answer;
  }

  /**
   * @param {string} method
   * @param {number} delayMs
   * @param {() => unknown} callback
   */
  #setTimer(method, delayMs, callback) {
    const id = ++timerCount;
    timers.set(id, () => {
      if (method === 'clock.after') timers.delete(id);
      return callback();
    });
    this.#call(method, [delayMs, id]).catch(warn);
    return {cancel: () => void (timers.delete(id) && this.#call('clock.cancel', [id]).catch(warn))};
  }

  /**
   * @param {string} method
   * @param {any[]} args
   */
  #invoke(method, args) {
    if (NOTICES.has(method)) {
      this.#call(method, [args[0]?.toString(), args[1]]).catch(warn);
      return Promise.resolve();
    }
    if (DRAWS.test(method)) return Promise.resolve({});
    if (method === 'clock.after' || method === 'clock.every') {
      return this.#setTimer(method, args[0], args[1]);
    }
    return this.#call(method, args);
  }

  /** @param {{name: string, root: string}} plugin */
  host(plugin) {
    /** @type {(member: (name: string) => unknown) => any} */
    const object = (member) =>
      new Proxy(
        {},
        {
          get: (_, name) =>
            typeof name === 'string' && name !== 'then' ? member(name) : undefined,
        },
      );
    /** @type {(method: string) => (...args: unknown[]) => unknown} */
    const method =
      (name) =>
      (...args) =>
        this.#invoke(name, args);
    return object((noun) =>
      noun === 'plugin' ? plugin : object((verb) => method(`${noun}.${verb}`)),
    );
  }

  /** @param {{event: string, e: object, origin: object, budgetMs: number, error?: object}} params */
  next({event, e: original, origin, budgetMs, error}) {
    /** @param {object} e */
    const next = (e) => {
      const answer =
        e === undefined
          ? Promise.reject(new TypeError('next needs the event: next(e)'))
          : this.ask('next', e === original ? {} : {e});
      return event === 'turn.step' ? streamOf(answer) : answer;
    };
    const is = (/** @type {string} */ pattern) => covers(pattern, event);
    Object.assign(next, {event, origin, is, error, called: false, trace: []});
    return Object.defineProperties(next, {
      signal: {get: () => this.controller.signal},
      budget: {get: () => ({ms: budgetMs, remainingMs: Math.max(budgetMs - this.ownTimeMs, 0)})},
    });
  }
}
