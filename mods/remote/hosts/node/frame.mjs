// One running hook, and the `$` and `next` that it is given.

import {AsyncLocalStorage} from 'node:async_hooks';

import {elements} from './globals.mjs';
import {covers} from './matching.mjs';
import {request} from './peer.mjs';
import {programStream, stepStream, wholeStream} from './streams.mjs';
import {compileWasm} from './wasm.mjs';
import {ownClock} from './readings.mjs';

const MAY_BE_NULL = /^(session\.(repo|surface|authorize)|vcs\.detect)$/;
const NOTICES = new Set(['ui.log', 'ui.status', 'ui.toast']);
// These are synchronous too, and take any arguments.
const UNAWAITED = new Set(['ui.notice', 'ui.invalidate']);

// The engine refuses a frame's calls beyond 1,024, so further ones wait here.
const OPEN_CALLS_MAX = 1000;

/** @type {AsyncLocalStorage<Frame>} */
export const running = new AsyncLocalStorage();

/** @type {Map<number, () => unknown>} */
export const timers = new Map();
let timerCount = 0;

/** @type {Set<Promise<unknown>>} What `$.session.waitUntil` was given, until it has settled. */
export const awaitedWork = new Set();

/** @type {import('./nouns.mjs').Methods} Those of the nouns that the mod has added. */
export const ownMethods = new Map();

/** @type {<T>(value: T) => T} */
export function frozen(value) {
  if (value && typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** @type {<T>(promise: Promise<T>, signal: AbortSignal) => Promise<T>} */
const untilAborted = (promise, signal) =>
  new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });

/** @param {Error & {code?: string}} error */
function warn(error) {
  if (error.code !== 'refused' && error.code !== 'cancelled') console.error(error.message);
}

/** What `$.model.complete` gives when its signal aborts it. */
const aborted = () => ({
  isAnswered: false,
  reason: 'aborted',
  usage: {
    input_tokens: 0,
    output_tokens: 0,
    cache_read_input_tokens: 0,
    cache_creation_input_tokens: 0,
  },
});

export class Frame {
  ended = false;
  // Whether its hook takes a step's chunks as they arrive, and whether it looks at `next.trace`.
  streams = false;
  traces = false;
  /** @type {Promise<unknown> | undefined} What its latest `next` gives. */
  beneath;
  #nexts = 0;
  /** @type {AbortController | undefined} */
  #controller;
  #waits = 0;
  #calls = 0;
  /** @type {((value: unknown) => void)[]} */
  #queued = [];
  #spentMs = 0;
  #runningSince = ownClock();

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
    return this.#spentMs + (this.#waits > 0 ? 0 : ownClock() - this.#runningSince);
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  async ask(method, params) {
    this.#spentMs = this.ownTimeMs;
    this.#waits++;
    const isCall = method === 'call';
    if (isCall && ++this.#calls > OPEN_CALLS_MAX) await new Promise((go) => this.#queued.push(go));
    try {
      return await request(method, {frame: this.id, ...params});
    } finally {
      if (isCall && this.#calls-- > OPEN_CALLS_MAX) this.#queued.shift()?.(undefined);
      this.#waits--;
      this.#runningSince = ownClock();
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
    if (MAY_BE_NULL.test(method)) return frame.ask('call', {method, args}).then((v) => v ?? null);
    if (!cancellable) return frame.ask('call', {method, args});
    const options = {...args.at(-1), signal: undefined};
    const answer = signal.aborted
      ? Promise.reject(signal.reason)
      : untilAborted(frame.ask('call', {method, args: [...args.slice(0, -1), options]}), signal);
    if (!method.startsWith('model.')) return answer;
    return answer.catch((error) => (signal.aborted ? aborted() : Promise.reject(error)));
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
      this.#call(method, [args[0]?.toString(), typeof args[1] === 'object' ? args[1] : null]).catch(warn);
      return Promise.resolve();
    }
    if (UNAWAITED.has(method)) return this.#call(method, args).catch(warn);
    if (method === 'ui.resolve') return elements;
    if (method === 'wasm.compile') return compileWasm(args[0]);
    if (ownMethods.has(method)) return this.#callOwn(method, args);
    if (method === 'process.spawn') return programStream(this.#call.bind(this), args[0]);
    if (method === 'model.stream') return wholeStream(this.#call('model.complete', args));
    if (method === 'http.stream') {
      const [url, init, options] = args;
      return wholeStream(this.#call('http.fetch', [url, {...init, signal: options?.signal}]), options);
    }
    if (method === 'session.waitUntil') {
      const work = Promise.resolve(args[0]).catch(warn);
      awaitedWork.add(work);
      return void work.finally(() => awaitedWork.delete(work));
    }
    if (method === 'clock.after' || method === 'clock.every') {
      return this.#setTimer(method, args[0], args[1]);
    }
    return this.#call(method, args);
  }

  /**
   * The engine asks no hook about what that hook has led to, so it finds nobody to serve a call that
   * one of the mod's methods makes of another.
   * @param {string} method
   * @param {any[]} args
   */
  #callOwn(method, args) {
    return this.#call(method, args).catch((error) =>
      error.code === 'invalid_argument' && args.length <= 1
        ? ownMethods.get(method)?.(args[0] ?? {}, {signal: this.controller.signal})
        : Promise.reject(error),
    );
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
    /** @type {readonly unknown[]} */
    let trace = [];
    /** @type {(params: object, count: number) => Promise<any>} */
    const askTraced = async (params, count) => {
      const traced = await this.ask('next', {...params, trace: true});
      if (count === this.#nexts) trace = frozen(traced.trace);
      return traced.answer;
    };
    /** @type {(e: object, more?: object) => Promise<any>} */
    const ask = (e, more) => {
      if (e === undefined) return Promise.reject(new TypeError('next needs the event: next(e)'));
      const params = e === original ? {...more} : {...more, e};
      return this.traces ? askTraced(params, this.#nexts) : this.ask('next', params);
    };
    /** @type {(e: object, more?: object) => unknown} */
    const goOn = (e, more) => {
      const stream = ++this.#nexts;
      // However often a catch asks, nothing beneath runs twice.
      const asked = (/** @type {object | undefined} */ how) =>
        (this.beneath = (error && this.beneath) || ask(e, how));
      if (event !== 'turn.step') return asked(more);
      if (!this.streams) return stepStream(asked(more));
      const read = (/** @type {object} */ how) => this.ask('read', {stream, ...how});
      return stepStream(asked({...more, stream}), read);
    };
    const next = (/** @type {object} */ e) => goOn(e);
    const to = (/** @type {object} */ e, /** @type {string} */ tier) => goOn(e, {to: `${tier}`});
    const is = (/** @type {string} */ pattern) => covers(pattern, event);
    const failure = error && {...error, budget: budgetMs};
    Object.assign(next, {event, origin, is, to, error: failure, called: false});
    return Object.defineProperties(next, {
      signal: {get: () => this.controller.signal},
      trace: {get: () => trace},
      budget: {get: () => ({ms: budgetMs, remainingMs: Math.max(budgetMs - this.ownTimeMs, 0)})},
    });
  }
}
