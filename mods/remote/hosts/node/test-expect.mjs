// The `expect` of 'claude-code/testing'.

import {AssertionError} from 'node:assert';
import {inspect} from 'node:util';

/** A value that stands inside an expected one, and matches by a rule. */
class Pattern {
  /**
   * @param {string} text
   * @param {(received: any) => boolean} matches
   */
  constructor(text, matches) {
    this.text = text;
    this.matches = matches;
  }

  [inspect.custom]() {
    return this.text;
  }
}

/** @type {(value: unknown) => string} */
const shown = (value) => inspect(value, {depth: 8, breakLength: Infinity, maxStringLength: 2000});

/** @type {(value: unknown) => value is Record<string, any>} */
const isObject = (value) => typeof value === 'object' && value !== null;

/** @type {(value: object) => string} */
const tagOf = (value) => Object.prototype.toString.call(value);

/** @type {(value: any) => any[]} */
const elementsOf = (value) => (value?.[Symbol.iterator] ? [...value] : []);

/**
 * @param {any} received
 * @param {any} expected
 * @param {'loose' | 'strict' | 'partial'} how
 * @param {object[]} above The objects on the way here, since one may hold itself.
 * @returns {boolean}
 */
function equals(received, expected, how = 'loose', above = []) {
  if (expected instanceof Pattern) return expected.matches(received);
  if (Object.is(received, expected)) return true;
  if (!isObject(received) || !isObject(expected)) return false;
  if (above.includes(expected)) return true;
  /** @type {(left: unknown, right: unknown) => boolean} */
  const same = (left, right) => equals(left, right, how, [...above, expected]);
  const kindOf = how === 'strict' ? Object.getPrototypeOf : tagOf;
  const takesAnyKind = how === 'partial' && tagOf(expected) === '[object Object]';
  if (!takesAnyKind && kindOf(received) !== kindOf(expected)) return false;
  if (expected instanceof Date) return Object.is(+received, +expected);
  if (expected instanceof RegExp) return `${received}` === `${expected}`;
  if (expected instanceof Set || expected instanceof Map) {
    const elements = elementsOf(received);
    const isThere = (/** @type {unknown} */ wanted) => elements.some((each) => same(each, wanted));
    return received.size === expected.size && elementsOf(expected).every(isThere);
  }
  if (Array.isArray(expected) && received.length !== expected.length) return false;
  const keys = Object.keys(how === 'partial' ? expected : {...received, ...expected});
  return keys.every(
    (key) =>
      (how === 'loose' || key in received === key in expected) &&
      same(received[key], Reflect.get(expected, key)),
  );
}

/** @type {(received: unknown, pattern: string | RegExp) => boolean} */
const hasText = (received, pattern) =>
  typeof received === 'string' &&
  (typeof pattern === 'string' ? received.includes(pattern) : received.search(pattern) >= 0);

/** @type {(received: any, path: string | string[], ...value: unknown[]) => boolean} */
function hasProperty(received, path, ...value) {
  let found = received;
  for (const key of Array.isArray(path) ? path : (path.match(/[^.[\]]+/g) ?? [])) {
    if (found === undefined || found === null || !(key in Object(found))) return false;
    found = found[key];
  }
  return value.length === 0 || equals(found, value[0]);
}

/** @type {(error: any, expected: any) => boolean} */
function isDescribedBy(error, expected) {
  const message = String(error?.message ?? error);
  if (expected === undefined) return true;
  if (typeof expected === 'function') return error instanceof expected;
  if (expected instanceof Pattern) return expected.matches(error);
  if (typeof expected === 'string' || expected instanceof RegExp) return hasText(message, expected);
  return message === expected.message;
}

/** @type {(received: unknown, expected: unknown) => boolean} */
function throws(received, expected) {
  if (typeof received !== 'function')
    throw new AssertionError({message: 'toThrow needs a function'});
  try {
    received();
    return false;
  } catch (error) {
    return isDescribedBy(error, expected);
  }
}

/** @typedef {Record<string, (received: any, ...expected: any[]) => boolean>} Checks */

/** @type {Checks} */
const CHECKS = {
  toBe: Object.is,
  toEqual: (received, expected) => equals(received, expected),
  toStrictEqual: (received, expected) => equals(received, expected, 'strict'),
  toMatchObject: (received, expected) => equals(received, expected, 'partial'),
  toContain: (received, item) =>
    (typeof received === 'string' ? received : elementsOf(received)).includes(item),
  toContainEqual: (received, item) => elementsOf(received).some((each) => equals(each, item)),
  toHaveLength: (received, length) => received?.length === length,
  toHaveProperty: hasProperty,
  toBeUndefined: (received) => received === undefined,
  toBeDefined: (received) => received !== undefined,
  toBeNull: (received) => received === null,
  toBeTruthy: (received) => !!received,
  toBeFalsy: (received) => !received,
  toBeNaN: Number.isNaN,
  toBeGreaterThan: (received, bound) => received > bound,
  toBeGreaterThanOrEqual: (received, bound) => received >= bound,
  toBeLessThan: (received, bound) => received < bound,
  toBeLessThanOrEqual: (received, bound) => received <= bound,
  toMatch: hasText,
  toStartWith: (received, start) => typeof received === 'string' && received.startsWith(start),
  toEndWith: (received, end) => typeof received === 'string' && received.endsWith(end),
  toBeInstanceOf: (received, type) => received instanceof type,
  toThrow: throws,
};

/** @type {(lead: string | undefined, problem: string) => never} */
function fail(lead, problem) {
  throw new AssertionError({message: lead ? `${lead}: ${problem}` : problem});
}

/**
 * Each check and, under `not`, its opposite.
 * @param {Checks} checks
 * @param {string | undefined} lead
 * @param {(judge: (received: unknown) => void) => unknown} withReceived
 */
function offer(checks, lead, withReceived) {
  /** @type {(name: string, wanted: boolean) => (...expected: unknown[]) => unknown} */
  const check =
    (name, wanted) =>
    (...expected) =>
      withReceived((received) => {
        if (checks[name](received, ...expected) === wanted) return;
        const call = `${wanted ? '' : 'not.'}${name}(${expected.map(shown).join(', ')})`;
        fail(lead, `${call} does not hold for ${shown(received)}`);
      });
  const all = (/** @type {boolean} */ wanted) =>
    Object.fromEntries(Object.keys(checks).map((name) => [name, check(name, wanted)]));
  return {...all(true), not: all(false)};
}

/**
 * @param {any} received
 * @param {string} [lead] Goes before the words of a failure.
 */
export function expect(received, lead) {
  const promise = async () => (typeof received === 'function' ? received() : received);
  /** @type {(how: string) => (value: unknown) => never} */
  const objectTo = (how) => (value) => fail(lead, `the promise was ${how} with ${shown(value)}`);
  return {
    ...offer(CHECKS, lead, (judge) => judge(received)),
    get resolves() {
      return offer(CHECKS, lead, (judge) => promise().then(judge, objectTo('rejected')));
    },
    get rejects() {
      const checks = {...CHECKS, toThrow: isDescribedBy};
      return offer(checks, lead, (judge) => promise().then(objectTo('fulfilled'), judge));
    },
  };
}

/** @type {Checks} */
const PATTERNS = {
  any: (received, type) =>
    received !== undefined &&
    received !== null &&
    (type === Object ? isObject(received) : Object(received) instanceof type),
  anything: (received) => received !== undefined && received !== null,
  stringContaining: hasText,
  stringMatching: (received, pattern) => hasText(received, new RegExp(pattern)),
  objectContaining: (received, shape) => equals(received, shape, 'partial'),
  arrayContaining: (received, items) =>
    Array.isArray(received) &&
    elementsOf(items).every((item) => CHECKS.toContainEqual(received, item)),
};

for (const [name, matches] of Object.entries(PATTERNS)) {
  /** @type {(...given: unknown[]) => Pattern} */
  const make = (...given) =>
    new Pattern(`${name}(${given.map(shown)})`, (received) => matches(received, ...given));
  Object.assign(expect, {[name]: make});
}
