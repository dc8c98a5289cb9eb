// The address holds all that is chosen, so links, Back and a reload all work.

/**
 * @typedef {{page: string, session: string, tab: string, query: Record<string, string>}} Place
 *   `page` is empty for the start page, and `session` for a session's tabs.
 * @typedef {Record<string, string | number | boolean | undefined>} Query Empty values are left out.
 */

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
  const [path, ...rest] = location.hash.replace(/^#\/?/, '').split('?');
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
  if (address === location.hash) return;
  if (replace) history.replaceState(null, '', address);
  else history.pushState(null, '', address);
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
