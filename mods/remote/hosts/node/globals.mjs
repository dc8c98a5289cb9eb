// What mods find in Claude Code's own runtime, and Node 18 lacks.

import {webcrypto} from 'node:crypto';
import {types} from 'node:util';

/** @type {(target: any, members: Record<string, unknown>) => void} */
function supply(target, members) {
  for (const [name, value] of Object.entries(members)) {
    if (!(name in target)) {
      Object.defineProperty(target, name, {value, writable: true, configurable: true});
    }
  }
}

/** @type {(type: any, props: object | null, ...children: unknown[]) => unknown} */
function h(type, props, ...nested) {
  const children = nested.flat(Infinity);
  if (typeof type === 'function') return type({...props, children});
  return {type, props: props ?? {}, children};
}

/** @type {(type: string) => (props?: {children?: unknown}) => unknown} */
const element =
  (type) =>
  ({children = [], ...props} = {}) =>
    h(type, props, children);

/** What `$.ui.resolve` gives: each element by its name. They are plain data, and never drawn. */
export const elements = new Proxy(
  {},
  {get: (_, name) => (typeof name === 'string' && /^[A-Z]/.test(name) ? element(name) : undefined)},
);

/** @type {(items: Iterable<unknown>, keyOf: (item: unknown, index: number) => unknown) => Map<any, unknown[]>} */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const [index, item] of [...items].entries()) {
    const key = keyOf(item, index);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** @type {(method: (self: any, ...args: any[]) => unknown) => (this: any, ...args: any[]) => unknown} */
const asMethod = (method) =>
  function (...args) {
    return method(this, ...args);
  };

/** @type {(prototype: object, methods: Record<string, (self: any, ...args: any[]) => unknown>) => void} */
function supplyMethods(prototype, methods) {
  const entries = Object.entries(methods).map(([name, method]) => [name, asMethod(method)]);
  supply(prototype, Object.fromEntries(entries));
}

function supplyLists() {
  for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
    supplyMethods(prototype, {
      toSorted: (list, order) => list.slice().sort(order),
      toReversed: (list) => list.slice().reverse(),
      with(list, index, value) {
        const whole = Math.trunc(index) || 0;
        const place = whole < 0 ? list.length + whole : whole;
        if (!(place >= 0 && place < list.length)) throw new RangeError(`Invalid index: ${index}`);
        return Object.assign(list.slice(), {[place]: value});
      },
    });
  }
  supplyMethods(Array.prototype, {
    toSpliced(list, ...args) {
      const copy = list.slice();
      copy.splice(...args);
      return copy;
    },
  });
  supply(Array, {
    /** @type {(items: any, map?: (item: unknown, index: number) => unknown) => Promise<unknown[]>} */
    fromAsync: async (items, map = (item) => item) => {
      const list = [];
      const source = items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items);
      for await (const item of source) list.push(await map(item, list.length));
      return list;
    },
  });
  supply(Map, {groupBy});
  supply(Object, {
    /** @type {(...args: Parameters<typeof groupBy>) => object} */
    groupBy: (items, keyOf) => {
      const groups = groupBy(items, (item, index) => `${keyOf(item, index)}`);
      return Object.setPrototypeOf(Object.fromEntries(groups), null);
    },
  });
}

function supplySets() {
  /** @type {(set: any, other: any, isIn: boolean) => unknown[]} */
  const those = (set, other, isIn) => [...set.keys()].filter((each) => other.has(each) === isIn);
  supplyMethods(Set.prototype, {
    union: (set, other) => new Set([...set, ...other.keys()]),
    intersection: (set, other) => new Set(those(set, other, true)),
    difference: (set, other) => new Set(those(set, other, false)),
    symmetricDifference: (set, other) =>
      new Set([...those(set, other, false), ...those(other, set, false)]),
    isSubsetOf: (set, other) => those(set, other, false).length === 0,
    isSupersetOf: (set, other) => those(other, set, false).length === 0,
    isDisjointFrom: (set, other) => those(set, other, true).length === 0,
  });
}

/** @typedef {(item: any, index: number) => any} Visitor */

/** @type {(iterator: Iterable<unknown>, f: Visitor) => Generator<unknown>} */
function* flatMap(iterator, f) {
  let index = 0;
  for (const item of iterator) yield* f(item, index++);
}

/** @type {(iterator: Iterable<unknown>, f: Visitor) => Generator<unknown>} */
const filter = (iterator, f) => flatMap(iterator, (item, index) => (f(item, index) ? [item] : []));

/** @type {(iterator: Iterable<unknown>, count: number) => Generator<unknown>} */
function* take(iterator, count) {
  let taken = 0;
  for (const item of count > 0 ? iterator : []) {
    yield item;
    if (++taken >= count) return;
  }
}

/** @type {(iterator: Iterable<unknown>, f: Visitor) => unknown[]} It reads no further. */
const first = (iterator, f) => [...take(filter(iterator, f), 1)];

function supplyIterators() {
  const prototype = Object.getPrototypeOf(Object.getPrototypeOf([].values()));
  supplyMethods(prototype, {
    flatMap,
    filter,
    take,
    map: (iterator, f) => flatMap(iterator, (item, index) => [f(item, index)]),
    drop: (iterator, count) => filter(iterator, (_, index) => index >= count),
    find: (iterator, f) => first(iterator, f)[0],
    some: (iterator, f) => first(iterator, f).length > 0,
    every: (iterator, f) => first(iterator, (item, index) => !f(item, index)).length === 0,
    forEach: (iterator, f) => void first(iterator, (item, index) => void f(item, index)),
    reduce: (iterator, ...args) => /** @type {any} */ ([...iterator]).reduce(...args),
    toArray: (iterator) => [...iterator],
  });
  const Iterator = Object.assign(function Iterator() {}, {prototype});
  supply(Iterator, {
    *from(/** @type {any} */ source) {
      yield* source[Symbol.iterator] ? source : {[Symbol.iterator]: () => source};
    },
  });
  supply(globalThis, {Iterator});
}

function supplyTexts() {
  supply(Uint8Array, {
    fromBase64: (/** @type {string} */ text) => new Uint8Array(Buffer.from(text, 'base64')),
    fromHex: (/** @type {string} */ text) => new Uint8Array(Buffer.from(text, 'hex')),
  });
  supplyMethods(Uint8Array.prototype, {
    toHex: (bytes) => Buffer.from(bytes).toString('hex'),
    toBase64(bytes, {alphabet = 'base64', omitPadding = false} = {}) {
      const text = Buffer.from(bytes).toString('base64');
      const padded = omitPadding ? text.replace(/=+$/, '') : text;
      return alphabet === 'base64' ? padded : padded.replaceAll('+', '-').replaceAll('/', '_');
    },
  });
  supplyMethods(String.prototype, {
    isWellFormed: (text) => !/\p{Surrogate}/u.test(text),
    toWellFormed: (text) => text.replace(/\p{Surrogate}/gu, '\ufffd'),
  });
  supply(RegExp, {
    escape: (/** @type {string} */ text) =>
      text.replace(/[ -/:-@[-^`{-~]/g, (mark) => `\\x${mark.charCodeAt(0).toString(16)}`),
  });
}

function supplyPromises() {
  supply(Promise, {
    try: async (/** @type {Function} */ work, /** @type {unknown[]} */ ...args) => work(...args),
    withResolvers() {
      const ends = {};
      const promise = new Promise((resolve, reject) => Object.assign(ends, {resolve, reject}));
      return {promise, ...ends};
    },
  });
  supply(AbortSignal, {
    any(/** @type {AbortSignal[]} */ signals) {
      const controller = new AbortController();
      for (const signal of signals) {
        if (signal.aborted) controller.abort(signal.reason);
        signal.addEventListener('abort', () => controller.abort(signal.reason));
      }
      return controller.signal;
    },
  });
}

function supplyMaps() {
  for (const prototype of [Map.prototype, WeakMap.prototype]) {
    supplyMethods(prototype, {
      getOrInsert: (map, key, value) => (map.has(key) ? map : map.set(key, value)).get(key),
      getOrInsertComputed: (map, key, make) => (map.has(key) ? map : map.set(key, make(key))).get(key),
    });
  }
}

function supplyAddresses() {
  /** @type {(text: string, base?: string) => URL | null} */
  const parse = (text, base) => {
    try {
      return new URL(text, base);
    } catch {
      return null;
    }
  };
  supply(URL, {parse, canParse: (/** @type {[string]} */ ...args) => parse(...args) !== null});
}

export function addGlobals() {
  supply(globalThis, {h, Fragment: element('Fragment'), crypto: webcrypto});
  supplyLists();
  supply(Error, {isError: types.isNativeError});
  supplyMaps();
  supplySets();
  supplyIterators();
  supplyAddresses();
  supplyTexts();
  supplyPromises();
}
