// A generator on process.spawn, which reads a program's output and yields what its caller gets. On
// the bus that is the program's start, then an event for each read, and perhaps one that stops it.

import {constants} from 'node:os';

import {withResult} from './streams.mjs';

const STATUS_OF_SIGNALS = 128;
const SIGNALS = /** @type {Record<string, number>} */ (/** @type {unknown} */ (constants.signals));

/**
 * @typedef {(host: any, e: any, next: any) => any} Hook
 * @typedef {{code: number | null, signal: string | null}} Exit
 */

/** @type {(news: {exitCode: number, hasExited?: boolean}) => Exit} */
function exitOf({exitCode, hasExited}) {
  const signal = Object.keys(SIGNALS).find((name) => SIGNALS[name] + STATUS_OF_SIGNALS === exitCode);
  return signal && !hasExited ? {code: null, signal} : {code: exitCode, signal: null};
}

/** @type {(exit: Exit) => object} */
const newsOf = ({code, signal}) =>
  signal ? {exitCode: STATUS_OF_SIGNALS + SIGNALS[signal]} : {exitCode: code ?? 0, hasExited: true};

/** One call of the generator. */
class Run {
  /** @type {string | undefined} That of the program beneath, once it has started. */
  id;
  /** @type {Exit | undefined} */
  exit;
  /** @type {object[]} What it has yielded before that. */
  #early = [];
  #flow;
  /** @type {Promise<IteratorResult<any>> | undefined} The step that has begun, and was not taken. */
  #step;
  #announceStart = () => {};
  /** @type {(() => Promise<any>) | undefined} Set while a read is under way. */
  #read;
  /** @type {(() => void) | undefined} */
  #wake;

  /**
   * @param {Hook} hook
   * @param {Parameters<Hook>} given
   */
  constructor(hook, [host, e, next]) {
    const onward = (/** @type {object} */ request) => withResult(this.#beneath(() => next(request)));
    Object.defineProperties(onward, Object.getOwnPropertyDescriptors(next));
    this.#flow = /** @type {AsyncGenerator} */ (hook(host, e, onward));
  }

  /** @param {() => Promise<any>} start */
  async *#beneath(start) {
    const started = await start();
    if (started.deny !== undefined) return started;
    this.id = started.value;
    this.#announceStart();
    while (!this.exit) {
      if (!this.#read) await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
      const news = await this.#read?.();
      if (news.deny !== undefined) return news;
      if (news.value?.exitCode !== undefined) this.exit = exitOf(news.value);
      yield* news.value?.pieces ?? [];
    }
    return {value: this.exit};
  }

  /** Runs the generator until the program has started. If it ends first, gives its answer. */
  async begin() {
    const start = new Promise((resolve) => (this.#announceStart = () => resolve(undefined)));
    for (;;) {
      const step = await Promise.race([start, (this.#step = this.#flow.next())]);
      if (!step || step.done) return step?.value;
      this.#early.push(step.value);
    }
  }

  /**
   * The generator's next piece, or its answer.
   * @param {() => Promise<any>} read
   * @returns {Promise<IteratorResult<any>>}
   */
  async advance(read) {
    if (this.#early.length > 0) return {value: this.#early.shift()};
    this.#read = read;
    this.#wake?.();
    try {
      return await (this.#step ?? this.#flow.next());
    } finally {
      this.#read = this.#step = this.#wake = undefined;
    }
  }

  close() {
    this.#flow.return(undefined).catch(() => {});
  }
}

/** The programs that pass through one hook. */
export class ProgramRelay {
  /** @type {Map<string, Run>} */
  #runs = new Map();
  #count = 0;
  #name;

  /** @param {string} name One that no other hook has. */
  constructor(name) {
    this.#name = name;
  }

  /** @type {(hook: Hook) => Hook} */
  starting =
    (hook) =>
    async (...given) => {
      const run = new Run(hook, given);
      const answer = await run.begin();
      if (answer?.deny !== undefined) return {deny: answer.deny};
      const id = run.id ?? `${this.#name}:${++this.#count}`;
      this.#runs.set(id, run);
      return {value: id};
    };

  /** @type {(...args: Parameters<Hook>) => Promise<unknown>} The hook on process.read. */
  read = async (host, e, next) => {
    const run = this.#runs.get(e.id);
    if (!run) return next(e);
    const {done, value} = await run
      .advance(() => next(e))
      .catch((failure) => {
        this.#runs.delete(e.id);
        throw failure;
      });
    if (!done) return {value: {pieces: [value]}};
    this.#runs.delete(e.id);
    if (run.id && !run.exit) await host.process.stop(run.id);
    if (value?.deny !== undefined) return {deny: value.deny};
    return {value: {pieces: [], ...newsOf(value?.value ?? run.exit ?? {code: 0, signal: null})}};
  };

  /** @type {Hook} The hook on process.stop. */
  stop = (_, e, next) => {
    this.#runs.get(e.id)?.close();
    this.#runs.delete(e.id);
    return next(e);
  };
}
