// The `mock` of 'claude-code/testing': stubs that answer a whole noun from memory.

import {setImmediate as nextTurn, setTimeout as pause} from 'node:timers/promises';

/** @typedef {(event: string, hook: (host: any, e: any, next: any) => unknown) => unknown} On */

// A timer that repeats takes a turn of its own to wait again.
export async function settle() {
  await nextTurn();
  await nextTurn();
}

class Clock {
  #now;
  /** @type {Set<{dueMs: number, wake: () => void}>} */
  #waits = new Set();

  /** @param {number} now */
  constructor(now) {
    this.#now = now;
  }

  now = () => this.#now;

  /** @type {(ms: number, signal?: AbortSignal) => Promise<void>} */
  sleep = (ms, signal) =>
    new Promise((wake, reject) => {
      signal?.throwIfAborted();
      const wait = {dueMs: this.#now + Math.max(ms, 0), wake};
      this.#waits.add(wait);
      signal?.addEventListener('abort', () => this.#waits.delete(wait) && reject(signal.reason));
    });

  /** @type {(timeMs: number) => Promise<void>} */
  set = async (timeMs) => {
    if (!(timeMs >= this.#now))
      throw new TypeError(`the clock cannot go from ${this.#now} to ${timeMs}`);
    await settle();
    for (let wait; (wait = this.#firstDueBy(timeMs));) {
      this.#waits.delete(wait);
      this.#now = Math.max(this.#now, wait.dueMs);
      wait.wake();
      await settle();
    }
    this.#now = Math.max(this.#now, timeMs);
    await pause(); // For work on Node's other threads, such as a digest.
  };

  advance = (/** @type {number} */ ms) => this.set(this.#now + ms);

  settle = () => this.advance(0);

  /** @param {number} timeMs */
  #firstDueBy(timeMs) {
    let first;
    for (const wait of this.#waits) {
      if (first ? wait.dueMs < first.dueMs : wait.dueMs <= timeMs) first = wait;
    }
    return first;
  }
}

export const mock = {
  /** @type {(on: On, options?: {now?: number}) => Clock} */
  clock(on, {now = 0} = {}) {
    const clock = new Clock(now);
    on('clock.now', () => ({value: clock.now()}));
    for (const event of ['clock.sleep', 'clock.after', 'clock.every']) {
      on(event, async (_, {ms}, next) => ({value: await clock.sleep(ms, next.signal)}));
    }
    return clock;
  },

  /** @type {(on: On, entries?: Record<string, unknown>) => void} */
  store(on, entries = {}) {
    const store = new Map(Object.entries(entries));
    on('store.get', (_, {key}) => ({value: store.get(key)}));
    on('store.set', (_, {key, value}) => ({value: void store.set(key, value)}));
    on('store.delete', (_, {key}) => ({value: void store.delete(key)}));
    on('store.keys', () => ({value: [...store.keys()]}));
  },

  /** @type {(on: On, variables: Record<string, string>) => void} */
  env(on, variables) {
    on('env.get', (_, {name}) => ({
      value: Object.hasOwn(variables, name) ? variables[name] : undefined,
    }));
  },

  /** @type {(on: On) => {appended: () => object[]}} */
  session(on) {
    /** @type {object[]} */
    const rows = [];
    on('session.append', async (_, e, next) => {
      const stored = await next(e);
      rows.push({...e, message: stored.message});
      return stored;
    });
    return {appended: () => [...rows]};
  },
};
