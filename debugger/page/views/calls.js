// A search of the calls of all sessions.
import {get} from '../api.js';
import {badge, fill, h, link, searchBox, set} from '../dom.js';
import {amend, callAddress, go} from '../router.js';
import {RowList} from '../widgets/list.js';
import {ago, count, number} from '../words.js';
import './tables.css';

/** @typedef {import('../dom.js').Fields} Fields */

const TYPING_PAUSE_MS = 200;
const OUTCOMES = [['', 'Any outcome'], ['refused', 'Refused'], ['failed', 'Failed'], ['ok', 'Succeeded'], ['unknown', 'No result']];

/** @param {Fields} call */
const addressOf = (call) => callAddress(call.session_id, call.tool_use_id, call.seq);

/** @param {Fields} call */
const nameOf = (call) => `${call.session_id} ${call.seq} ${call.tool_use_id}`;

/**
 * @param {string} text
 * @param {string} filter
 */
function marked(text, filter) {
  const words = filter.split(' ').filter(Boolean).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return words.length === 0 ? [text] : text.split(new RegExp(`(${words.join('|')})`)).map((part, index) => (index % 2 ? h('mark', part) : part));
}

/**
 * @param {Fields} call
 * @param {string} filter
 */
function rowView(call, filter) {
  const outcome = call.may_be_refused ? 'failed or refused' : call.outcome === 'unknown' ? 'no result' : call.outcome;
  const about = [call.reason && `${call.refused_by}: ${call.reason}`, call.project.split('/').findLast(Boolean), call.session_id];
  const row = link(addressOf(call),
    h('span.main', h('span.headline', h('b', call.tool), h('code.cut', marked(call.text, filter)), outcome !== 'ok' && badge(outcome, call.outcome === 'unknown' && !call.may_be_refused ? 'faint' : 'bad')),
      h('small.cut.faint', about.filter(Boolean).join(' · '))), h('span.cell.updated', ago(call.time)));
  return set(row, {className: 'listed', onclick: () => amend({chosen: nameOf(call)})});
}

/**
 * @param {string} name The parameter of the address.
 * @param {string} label
 */
function choiceOf(name, label) {
  const select = set(document.createElement('select'), {ariaLabel: label});
  select.onchange = () => amend({[name]: select.value, chosen: ''});
  return select;
}

/**
 * @param {import('../shell.js').ViewContext} context
 * @returns {import('../shell.js').View}
 */
export function callsView({place, signal, fail}) {
  let {query} = place;
  let sought = '';
  let isSearching = false;
  let pause = 0;
  const list = new RowList('Calls', (/** @type {Fields} */ call) => rowView(call, query.q ?? ''));
  const box = searchBox('Search the inputs of all calls', query.q ?? '', (q) => amend({q, chosen: ''}));
  const tool = fill(choiceOf('tool', 'Tool'), new Option('Any tool', ''));
  const outcome = fill(choiceOf('outcome', 'Outcome'), OUTCOMES.map(([value, title]) => new Option(title, value)));
  const tally = h('span.faint.tally');
  const problems = h('div');
  const wanted = () => ({q: query.q, tool: query.tool, outcome: query.outcome});
  const choose = () => list.choose(list.items.findIndex((call) => nameOf(call) === query.chosen));

  /** @param {Fields} answer */
  function show({calls, total, tools, problems: unread}) {
    const counts = Object.entries({...(query.tool && {[query.tool]: 0}), ...tools}).sort((a, b) => b[1] - a[1]);
    fill(tool, new Option('Any tool', ''), counts.map(([name, found]) => new Option(`${name} (${number(found)})`, name))).value = query.tool ?? '';
    fill(tally, total > calls.length && `the newest ${number(calls.length)} of `, count(total, 'call'));
    fill(problems, unread.length > 0 && h('p.problem', `Not all could be searched: ${unread.slice(0, 3).join('; ')}`));
    list.element.scrollTop = 0;
    list.show(calls, query.q ? 'No call’s input has all of those words. Capital letters count.' : 'There is no such call in the log.');
    choose();
  }

  // A search reads the whole log, so only one runs at a time.
  async function search() {
    if (isSearching || signal.aborted || JSON.stringify(wanted()) === sought) return;
    const asked = JSON.stringify(wanted());
    isSearching = true;
    fill(tally, 'Searching…');
    const answer = await get('calls', wanted(), signal).finally(() => (isSearching = false, fill(tally)));
    sought = asked;
    show(answer);
    await search();
  }

  outcome.value = query.outcome ?? '';
  search().catch(fail);
  return {
    element: h('div.stack.found-calls', h('div.toolbar', box, tool, outcome, tally), problems, list.element),
    focus: list.element,
    update(next) {
      query = next.query;
      if (box.value !== (query.q ?? '')) box.value = query.q ?? '';
      outcome.value = query.outcome ?? '';
      choose();
      clearTimeout(pause);
      pause = setTimeout(() => search().catch(fail), TYPING_PAUSE_MS);
    },
    keys: {
      ...list.keys((call) => (amend({chosen: nameOf(call)}), list.element.focus())),
      Enter: () => list.items.length > 0 && go(addressOf(list.items[Math.max(list.chosen, 0)])),
    },
  };
}
