// The engine keeps an object's keys sorted, and mods count on the order in which they added them.
// So that order is a note of its own beside the value, which other readers need not know of.

// As kOrderNotePrefix in shapes.hpp.
const PREFIX = 'modrail.order:';

/** @typedef {(method: string, args: unknown[]) => Promise<any>} Call */

/**
 * Stands for a key in a note, which is thus short and tells nothing that a hook has taken out.
 * @param {string} key
 */
function markOf(key) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ key.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** @type {(marks: string[]) => string} */
const kindOf = (marks) => [...marks].sort().join();

/**
 * The marks of each object that has several keys, from the outermost.
 * @param {unknown} value
 * @param {string[][]} orders
 */
function ordersIn(value, orders = []) {
  if (typeof value !== 'object' || value === null) return orders;
  const keys = Array.isArray(value) ? [] : Object.keys(value);
  if (keys.length > 1) orders.push(keys.map(markOf));
  for (const each of Object.values(value)) ordersIn(each, orders);
  return orders;
}

/**
 * The orders of the objects that have the same keys, by their kind.
 * @param {string[][]} orders
 */
function byKind(orders) {
  /** @type {Map<string, string[][]>} */
  const kinds = new Map();
  for (const marks of orders) {
    const kind = kindOf(marks);
    if (!kinds.get(kind)?.push(marks)) kinds.set(kind, [marks]);
  }
  return kinds;
}

/**
 * A text for each object. Objects of one kind share theirs if they all agree.
 * @param {unknown} value
 */
function noteOn(value) {
  const kinds = byKind(ordersIn(JSON.parse(JSON.stringify(value) ?? 'null')));
  return [...kinds.values()].flatMap((orders) => {
    const texts = orders.map((marks) => marks.join(' '));
    return new Set(texts).size === 1 ? [texts[0]] : texts;
  });
}

/**
 * The note may be of an earlier value, or a hook may have changed this one. Then an object follows
 * the longest order that has one of its keys, and the keys that are new come last.
 * @param {unknown} whole
 * @param {string[]} note
 */
function inOrder(whole, note) {
  const orders = note.map((text) => `${text}`.split(' '));
  const kinds = byKind(orders);
  kinds.forEach((alike) => alike.reverse());
  const places = new Map(
    orders
      .sort((a, b) => a.length - b.length)
      .flatMap((marks) => marks.map((mark, place) => [mark, place])),
  );
  /** @type {(keys: string[]) => string[]} */
  const sorted = (keys) => {
    const alike = kinds.get(kindOf(keys.map(markOf))) ?? [];
    const exact = alike.length > 1 ? alike.pop() : alike[0];
    const known = exact ? new Map(exact.map((mark, place) => [mark, place])) : places;
    const placeOf = (/** @type {string} */ key) => known.get(markOf(key)) ?? Number.MAX_VALUE;
    return keys.sort((a, b) => placeOf(a) - placeOf(b));
  };
  /** @type {(value: any) => unknown} */
  const restored = (value) => {
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(restored);
    return Object.fromEntries(sorted(Object.keys(value)).map((key) => [key, restored(value[key])]));
  };
  return restored(whole);
}

/** @type {(ref: any) => unknown} */
const placeOfNote = (ref) => (ref?.key === undefined ? PREFIX + ref : {...ref, key: PREFIX + ref.key});

// A value counts for more than its order, so nothing fails for the sake of a note.
const ignore = () => undefined;

/** @type {(call: Call, method: string, args: any[]) => Promise<unknown>} */
async function read(call, method, args) {
  const answer = await call(method, args);
  const isBare = method === 'store.get' && !args[1]?.isVersioned;
  const value = isBare ? answer : answer?.value;
  if (ordersIn(value).length === 0) return answer;
  const getter = method === 'state.get' ? method : 'store.entry';
  const note = (await call(getter, [placeOfNote(args[0])]).catch(ignore))?.value;
  if (!Array.isArray(note)) return answer;
  return isBare ? inOrder(value, note) : {...answer, value: inOrder(value, note)};
}

/** @type {(call: Call, method: string, args: any[]) => Promise<unknown>} */
async function write(call, method, args) {
  const [ref, value, options] = args;
  const note = noteOn(value);
  const change = call(method, args);
  if (note.length === 0) return change;
  if (options?.ifVersion !== undefined && !(await change)?.isSet) return change;
  return (await Promise.all([change, call(method, [placeOfNote(ref), note]).catch(ignore)]))[0];
}

/** @type {(call: Call, method: string, args: any[]) => Promise<unknown>} */
async function remove(call, method, args) {
  const change = call(method, args);
  if (args[1]?.ifVersion !== undefined && !(await change)?.isSet) return change;
  return (await Promise.all([change, call(method, [placeOfNote(args[0])]).catch(ignore)]))[0];
}

/** The methods that keep the order, each in terms of the engine's own. */
export const orderKeepers = new Map([
  ['state.get', read],
  ['store.get', read],
  ['store.entry', read],
  ['state.set', write],
  ['store.set', write],
  ['store.delete', remove],
]);
