// The whole text of records and calls, in lower case, for the filter.

/**
 * @typedef {import('./session.js').Entry} Entry
 * @typedef {import('./calls.js').Call} Call
 */

const UNREAD_FIELDS = new Set(['digest', 'key', 'from', 'opaque', 'type']);

/** @type {WeakMap<object, string>} */
const texts = new WeakMap();

/**
 * @param {any} value
 * @param {boolean} [isInput] A tool's input is read whole, with its numbers.
 * @returns {string}
 */
function stringsOf(value, isInput = false) {
  if (typeof value === 'string' || (isInput && typeof value === 'number')) return `${value}\n`;
  if (typeof value !== 'object' || value?.type === 'image') return '';
  let text = '';
  for (const name in value) if (isInput || !UNREAD_FIELDS.has(name)) text += stringsOf(value[name], isInput || name === 'input');
  return text;
}

/**
 * @param {object} owner
 * @param {() => unknown} content
 */
function textFor(owner, content) {
  if (!texts.has(owner)) texts.set(owner, stringsOf(content()).toLowerCase());
  return texts.get(owner) ?? '';
}

/** @param {Call} call */
const requestText = (call) => textFor(call, () => [call.id, call.tool, {input: call.input}]);

/** @param {Entry} entry */
const ownText = (entry) => textFor(entry, () => [entry.type, entry.moments, entry.payload]);

/** @param {Entry} entry */
export function textOfEntry(entry) {
  return entry.call ? ownText(entry) + requestText(entry.call) : ownText(entry);
}

/**
 * @param {Call} call
 * @returns {string}
 */
export function textOfCall(call) {
  return requestText(call) + call.entries.map(ownText).join('') + call.nested.map(textOfCall).join('');
}
