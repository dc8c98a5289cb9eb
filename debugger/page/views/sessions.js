// The start page: every session of the log, with its length, its cost and its refusals.
import {isFile} from '../api.js';
import {button, checkBox, fill, h, link, searchBox, set} from '../dom.js';
import {amend, go, pageAddress, sessionAddress} from '../router.js';
import {costInWords, listing, statusBadge, statusOf, titleOf, withSubagents, workInWords} from '../session/summaries.js';
import {RowList} from '../widgets/list.js';
import {ago, count, matcher, moment, number} from '../words.js';
import {waitingNotice} from './approvals.js';
import './tables.css';

/**
 * @typedef {import('../session/summaries.js').Summary} Summary
 * @typedef {{summary: Summary, total: ReturnType<typeof withSubagents>}} Line
 */

const SECONDS_PER_LISTING = 3;

/** @type {{name: string, title: string, of: (line: Line) => number, cell: (line: Line) => HTMLElement | string}[]} */
const COLUMNS = [
  {name: 'updated', title: 'Updated', of: ({summary}) => summary.updated, cell: ({summary}) => set(h('span', ago(summary.updated)), {title: moment(summary.updated)})},
  {name: 'time', title: 'Time', of: ({summary}) => summary.work_ms, cell: ({summary}) => workInWords(summary)},
  {name: 'replies', title: 'Replies', of: ({total}) => total.replies, cell: ({total}) => number(total.replies)},
  {name: 'calls', title: 'Calls', of: ({total}) => total.calls, cell: ({total}) => number(total.calls)},
  {name: 'refusals', title: 'Refused', of: ({total}) => total.refusals, cell: ({total}) => (total.refusals > 0 ? h('span.badge.bad', number(total.refusals)) : h('span.faint', '–'))},
  {name: 'cost', title: 'Cost', of: ({total}) => total.cost, cell: ({total}) => h(total.unpriced > 0 ? 'span.faint' : 'span', costInWords(total))},
];

/** @param {Line} line */
function rowView(line) {
  const {summary, total} = line;
  const {session_id: id, agent, fork, project} = summary;
  const about = [agent && `↳ subagent of ${agent.parent_id}`, fork && `fork of ${fork.id}`, project?.split('/').findLast(Boolean), total.subagents > 0 && count(total.subagents, 'subagent'), id];
  const row = link(sessionAddress(id),
    h('span.main', h('span.headline', h('span.cut', titleOf(summary)), statusOf(summary) !== 'completed' && statusBadge(summary)), h('small.cut.faint', about.filter(Boolean).join(' · '))),
    COLUMNS.map(({name, cell}) => h(`span.cell.${name}`, cell(line))));
  // Choosing it first lets Back return to this place.
  return set(row, {className: 'listed', onclick: () => amend({chosen: id})});
}

/** @param {Record<string, string>} query */
function linesFor({q = '', sort = 'updated', rising, subagents}) {
  const {sessions, uncounted} = listing;
  const matches = matcher(q);
  const column = COLUMNS.find(({name}) => name === sort) ?? COLUMNS[0];
  // A subagent is counted under its parent, unless the log lacks that.
  const isListed = (/** @type {Summary} */ {agent}) => subagents || !agent || (uncounted === 0 && !sessions.has(agent.parent_id));
  return [...sessions.values()]
    .filter((each) => isListed(each) && (!q || matches(`${each.session_id} ${each.title ?? ''} ${each.prompt ?? ''} ${statusOf(each)} ${each.project} ${each.model}`.toLowerCase())))
    .map((summary) => ({summary, total: withSubagents(summary, sessions)}))
    .sort((a, b) => (rising ? 1 : -1) * (column.of(a) - column.of(b) || a.summary.updated - b.summary.updated));
}

/** @param {Record<string, string>} query */
function headingsFor({sort = 'updated', rising}) {
  return [h('span.main', 'Session'), ...COLUMNS.map(({name, title}) => {
    const isSorted = name === sort;
    const heading = button(`${title}${isSorted ? (rising ? ' ↑' : ' ↓') : ''}`, () => amend({sort: name, rising: isSorted && !rising, chosen: ''}), `quiet cell ${name}`);
    return set(heading, {ariaCurrent: isSorted ? 'true' : null, title: `Sort by ${title.toLowerCase()}`});
  })];
}

/** @param {string} filter */
function emptyView(filter) {
  if (listing.uncounted > 0) return 'Reading the log…';
  if (!filter) return h('span', 'The log has no sessions yet. Start one with ', h('code', 'modrail'), ', or bring in earlier ones with ', h('code', 'modrail import'), '.');
  return h('span', 'No session matches the filter. ', !isFile && link(pageAddress('calls', {q: filter}), 'Search the calls for it.'));
}

/**
 * @param {import('../shell.js').ViewContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
export async function sessionsView({place, signal, fail}) {
  let {query} = place;
  let drawnFor = '';
  let seconds = 0;
  const list = new RowList('Sessions', rowView);
  const headings = h('div.listed.headings');
  const tally = h('span.faint.tally');
  const filter = searchBox('Filter by prompt, project, model, status or id', query.q ?? '', (q) => amend({q, chosen: ''}));
  const subagents = checkBox('Subagents too', Boolean(query.subagents), (checked) => amend({subagents: checked}));

  function draw(bringsIntoSight = false) {
    const order = JSON.stringify({...query, chosen: undefined});
    if (`${order} ${listing.version} ${listing.uncounted}` !== drawnFor) {
      if (!drawnFor.startsWith(order)) {
        const focused = [...headings.children].indexOf(/** @type {Element} */ (document.activeElement));
        /** @type {HTMLElement | undefined} */ (fill(headings, headingsFor(query)).children[focused])?.focus();
        list.element.scrollTop = 0;
      }
      list.show(linesFor(query), emptyView(query.q));
      fill(tally, count(list.items.length, 'session'), listing.uncounted > 0 && ` so far; ${number(listing.uncounted)} to go`);
    }
    drawnFor = `${order} ${listing.version} ${listing.uncounted}`;
    list.choose(list.items.findIndex(({summary}) => summary.session_id === query.chosen), bringsIntoSight);
  }

  async function readAll() {
    do {
      await listing.read(signal);
      draw();
    } while (listing.uncounted > 0);
  }

  const isKnown = listing.sessions.size > 0;
  if (!isKnown) await listing.read(signal);
  draw(true);
  const reading = isKnown || listing.uncounted > 0 ? readAll().catch(fail) : undefined;
  return {
    element: h('div.stack.sessions', waitingNotice(signal), h('div.toolbar', filter, subagents, tally), headings, list.element),
    focus: list.element,
    update(next) {
      query = next.query;
      if (filter.value !== (query.q ?? '')) filter.value = query.q ?? '';
      /** @type {HTMLInputElement} */ (subagents.firstChild).checked = Boolean(query.subagents);
      draw(true);
    },
    async refresh() {
      await reading;
      if (++seconds % SECONDS_PER_LISTING === 0) await readAll();
    },
    keys: {
      ...list.keys(({summary}) => (amend({chosen: summary.session_id}), list.element.focus())),
      Enter: () => list.items.length > 0 && go(sessionAddress(list.items[Math.max(list.chosen, 0)].summary.session_id)),
    },
  };
}
