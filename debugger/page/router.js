// The address holds all that is chosen, so links, Back and a reload all work.

/**
 * @typedef {{page: string, session: string, tab: string, query: Record<string, string>}} Place
 *   `page` is empty for the start page, and `session` for a session's tabs.
 * @typedef {Record<string, string | number | boolean | undefined>} Query Empty values are left out.
 */

// Browsers refuse a page that changes its address some hundred times in ten seconds, as a held key would.
const QUICK_WRITES_MAX = 40;
const QUICK_WRITES_MS = 10000;
const LATE_WRITE_MS = 300;

let quickWrites = 0;
/** The address, if it is ahead of the browser's. */
let unwritten = '';

function write() {
  if (unwritten) history.replaceState(null, '', unwritten);
  unwritten = '';
}

addEventListener('popstate', () => (unwritten = ''));
addEventListener('click', write);

/** @param {string} address */
function replaceAddress(address) {
  const isDue = Boolean(unwritten);
  unwritten = address;
  if (quickWrites < QUICK_WRITES_MAX) {
    ++quickWrites;
    setTimeout(() => --quickWrites, QUICK_WRITES_MS);
    write();
  } else if (!isDue) {
    setTimeout(write, LATE_WRITE_MS);
  }
}

/** @param {Query} query */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    (value === undefined || value === '' || value === false ? [] : [`${name}=${encodeURIComponent(value === true ? 1 : value)}`]));
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

/**
 * @param {string} page
 * @param {Query} [query]
 */
export function pageAddress(page, query = {}) {
  return `#/${page}${queryText(query)}`;
}

/**
 * @param {string} id
 * @param {string} [tab]
 * @param {Query} [query] Every tab takes `at`, a record's number, and `call`, a call's id.
 */
export function sessionAddress(id, tab = 'conversation', query = {}) {
  return pageAddress(`session/${encodeURIComponent(id)}/${tab}`, query);
}

/**
 * @param {string} sessionId
 * @param {string} toolUseId
 * @param {number} [seq] Of the record that asks for it, since a session may use one id twice.
 */
export function callAddress(sessionId, toolUseId, seq) {
  return sessionAddress(sessionId, 'conversation', {call: toolUseId, at: seq});
}

/** @returns {Place} */
export function currentPlace() {
  const [path, ...rest] = (unwritten || location.hash).replace(/^#\/?/, '').split('?');
  const [page, session = '', tab = ''] = path.split('/');
  // Unlike decodeURIComponent, this takes an address that was cut short.
  const id = new URLSearchParams(`id=${session}`).get('id') ?? '';
  return {page, session: id, tab: tab || (id && 'conversation'), query: Object.fromEntries(new URLSearchParams(rest.join('?')))};
}

/**
 * @param {string} address
 * @param {{replace?: boolean}} [options] With `replace`, Back does not return to the present address.
 */
export function go(address, {replace = false} = {}) {
  if (address === (unwritten || location.hash)) return;
  if (replace) {
    replaceAddress(address);
  } else {
    write();
    history.pushState(null, '', address);
  }
  dispatchEvent(new Event('hashchange'));
}

/**
 * The present address, with these changes to its query.
 * @param {Query} changes
 */
export function addressWith(changes) {
  const {page, session, tab, query} = currentPlace();
  return session ? sessionAddress(session, tab, {...query, ...changes}) : pageAddress(page, {...query, ...changes});
}

/**
 * Changes the query in place, as for typing or a step by key.
 * @param {Query} changes
 */
export function amend(changes) {
  go(addressWith(changes), {replace: true});
}
