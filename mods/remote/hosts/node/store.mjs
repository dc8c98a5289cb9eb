// The store as Claude Code's mods know it. The engine's keeps the version of a key that was removed,
// and gives null for it.

/** @typedef {(method: string, args: any[]) => Promise<any>} Call */

/**
 * Only the keys tell a null that was stored from a value that was removed.
 * @param {Call} call
 * @param {string} key
 */
async function entryOf(call, key) {
  const {value = null, version} = await call('store.entry', [key]);
  const isThere = value !== null || (version > 0 && (await call('store.keys', [])).includes(key));
  return {isThere, value: isThere ? value : undefined, version};
}

/** @type {(call: Call, args: any[]) => Promise<unknown>} */
async function get(call, [key, options]) {
  const {isThere, value, version} = await entryOf(call, key);
  return options?.isVersioned ? {value, version: isThere ? version : 0} : value;
}

/** @type {(call: Call, args: any[]) => Promise<unknown>} The version 0 is that of any unset key. */
async function set(call, args) {
  const [key, value, options] = args;
  const change = await call('store.set', args);
  if (change.isSet || options?.ifVersion !== 0) return change;
  const {isThere, version} = await entryOf(call, key);
  return isThere ? change : call('store.set', [key, value, {ifVersion: version}]);
}

/** @type {(call: Call, args: any[]) => Promise<unknown>} */
async function remove(call, args) {
  const change = await call('store.delete', args);
  return args[1]?.ifVersion === undefined ? change : {...change, isDeleted: change.isSet};
}

/** Each in terms of the engine's own. */
export const storeMethods = new Map([
  ['store.get', get],
  ['store.set', set],
  ['store.delete', remove],
]);
