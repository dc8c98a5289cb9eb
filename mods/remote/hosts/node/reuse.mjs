// Puts the process back as it was before an opening, or finds that it cannot.

import {createHook} from 'node:async_hooks';
import {createRequire} from 'node:module';

const GROWTH_BYTES_MAX = 256 * 1024 * 1024;
// Node keeps what the compiler could not take in, with its variables.
const IMPORTS_LATE = /(?<![.\w$])import\((?!"(?:node:)?[a-z_/]+"\))/;

/** @typedef {Record<string, string | undefined>} Variables */
/** @typedef {{directory: string, environment?: Variables, followsEdits?: boolean, passes?: boolean}} Loan */

const required = createRequire(import.meta.url).cache;
const countListeners = () =>
  process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);

/**
 * Gives a function that puts back the members that `object` has now, and says whether it could.
 * @param {any} object
 */
function restorerOf(object) {
  const keys = new Set(Reflect.ownKeys(object));
  // To read a getter would load what is behind it. The listeners are counted apart.
  const values = [...keys]
    .filter((key) => Reflect.getOwnPropertyDescriptor(object, key)?.writable)
    .filter((key) => !String(key).startsWith('_events'))
    .map((key) => [key, object[key]]);
  return () =>
    Reflect.ownKeys(object).every((key) => keys.has(key) || Reflect.deleteProperty(object, key)) &&
    values.every(([key, was]) => Object.is(object[key], was) || Reflect.set(object, key, was));
}

export class Reuse {
  /** @type {Set<any>} */
  #timers = new Set();
  #isSpoilt;
  #touchesVariables;
  #firstGiven;
  #variables = {...process.env};
  #umask = process.umask();
  #restorers = [globalThis, process].map(restorerOf);
  #followsEdits;
  #required = new Set(Object.keys(required));
  #bytes = process.memoryUsage.rss();
  #listeners;
  #resources;

  /**
   * @param {string} source The mod's, with its imports.
   * @param {Loan} first Its environment is the one that this process was started with.
   */
  constructor(source, first) {
    this.#isSpoilt = IMPORTS_LATE.test(source);
    this.#touchesVariables = /\benv\b/.test(source);
    this.#firstGiven = first.environment ?? {};
    this.#followsEdits = first.followsEdits;
    // These open at their first use, and would then be taken for the mod's.
    void [process.stdout, process.stderr];
    this.#listeners = countListeners();
    this.#resources = process.getActiveResourcesInfo().filter((kind) => kind.endsWith('Wrap'));
    createHook({
      init: (_id, type, _trigger, resource) => {
        if (type === 'PROMISE' || type === 'Immediate') return;
        if (type === 'Timeout') this.#timers.add(resource);
        else if ('hasRef' in resource) this.#isSpoilt = true; // A socket, a child or a thread.
      },
    }).enable();
  }

  /** @param {Loan} loan */
  enter({directory, environment}) {
    process.chdir(directory);
    if (!environment && !this.#touchesVariables) return;
    // Only the differences, since a wrapper around Node may have set variables of its own.
    const wanted = {...this.#variables};
    for (const name of Object.keys({...this.#firstGiven, ...environment})) {
      if (environment?.[name] !== this.#firstGiven[name]) wanted[name] = environment?.[name];
    }
    for (const name of Object.keys({...process.env, ...wanted})) {
      if (wanted[name] === undefined) delete process.env[name];
      else if (process.env[name] !== wanted[name]) process.env[name] = wanted[name];
    }
  }

  /** Says whether nothing of the opening is left. */
  leave() {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#timers.clear();
    if (!this.#restorers.every((restore) => restore())) return false;
    process.umask(this.#umask);
    for (const path of Object.keys(required)) {
      if (this.#required.has(path)) continue;
      // Node remembers for good which file a name has led to.
      if (path.endsWith('.node') || this.#followsEdits) this.#isSpoilt = true;
      delete required[path];
    }
    // The one more is the turn in which this runs.
    return (
      !this.#isSpoilt &&
      countListeners() === this.#listeners &&
      process.getActiveResourcesInfo().length <= this.#resources.length + 1 &&
      process.memoryUsage.rss() < this.#bytes + GROWTH_BYTES_MAX
    );
  }
}
