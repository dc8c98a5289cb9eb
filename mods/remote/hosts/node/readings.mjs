// The clock and chance, which a mod reads without asking the host. A replay gives it the same.

import {createHash, webcrypto} from 'node:crypto';

const READINGS_MAX = 20_000;

/** @typedef {Record<string, unknown[]>} Readings By source, in the order of their taking. */

/** @type {Readings} Those that the engine has not been told of. */
const untold = {};

/** For the host's own use, which must not count among the mod's readings. */
export const ownClock = performance.now.bind(performance);

const nativeRandom = Math.random;

/**
 * Makes `Math.random()` follow from the seed, which the log has, so that a replay draws the same.
 * @param {string | undefined} seed
 */
export function seedRandom(seed) {
  let block = createHash('sha512').update(`${seed}`).digest();
  let offset = 0;
  const seeded = () => {
    if (offset === block.length) [block, offset] = [createHash('sha512').update(block).digest(), 0];
    offset += 8;
    return block.readUIntBE(offset - 8, 6) / 2 ** 48;
  };
  Math.random = seed === undefined ? nativeRandom : seeded;
}

/** @type {<T>(name: string, read: () => T, batches: Readings[]) => () => T} */
function noting(name, read, batches) {
  const recorded = /** @type {any[]} */ (batches.flatMap((batch) => batch?.[name] ?? []));
  let count = 0;
  return () => {
    if (count === READINGS_MAX) return read();
    const value = recorded[count++] ?? read();
    (untold[name] ??= []).push(value);
    return value;
  };
}

/**
 * Notes what `Date`, `performance.now()` and `crypto.randomUUID()` give from here on. They give `recorded` first.
 * @param {Readings[]} recorded
 */
export function noteReadings(recorded) {
  const now = (Date.now = noting('times', Date.now, recorded));
  Date.prototype.constructor = globalThis.Date = new Proxy(Date, {
    construct: (type, args, target) => Reflect.construct(type, args.length ? args : [now()], target),
    apply: (type) => `${new type(now())}`,
  });
  performance.now = noting('ticks', ownClock, recorded);
  const value = noting('ids', webcrypto.randomUUID.bind(webcrypto), recorded);
  Object.defineProperty(webcrypto, 'randomUUID', {value, writable: true, configurable: true});
}

/**
 * Gives the untold times, if there are any. The ids wait for the session's close, since one may
 * serve as a token, and only by then does the engine know which to mask.
 */
export function takeTimes() {
  const {times, ticks} = untold;
  if (!times && !ticks) return undefined;
  delete untold.times;
  delete untold.ticks;
  return {times, ticks};
}

export const readings = () => ({...takeTimes(), ...untold});
